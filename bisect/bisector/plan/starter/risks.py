"""Tells, from a setting's name, whether `init` may flip it unasked.

These are guesses, so each errs toward leaving the toggle commented out.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_WORD = re.compile(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*|\d+")


def _phrases(text: str) -> re.Pattern[str]:
    """Matches any of these regexes as whole words of a name; `_` stands between two words."""
    return re.compile(rf"\b(?:{'|'.join(text.split()).replace('_', ' ')})\b")


@dataclass(frozen=True)
class _Risk:
    """A reason not to flip settings whose names match a pattern."""

    reason: str
    names: re.Pattern[str]
    harmful_when: bool | None  # on, off, or either way


_STARTING = "it changes how the service is started and stopped"
_SECURITY = "it bears on security"
_TELEMETRY = "it bears on telemetry"
_RISKS = (
    _Risk(
        _STARTING,
        _phrases(
            r"\w*daemon\w* foreground detach\w* supervised systemd fork\w* master_(process|worker) "
            r"auto_?(re)?start restart (auto)?reload headless interactive tty stdin_open pid_?file "
            r"background$ dry_run help$ version$ cluster_enabled$ nofork ^init$ "
            r"health_?check (live|readi)ness_?probe startup_?probe"
        ),
        None,
    ),
    _Risk(
        _SECURITY,
        _phrases(
            r"insecure unsafe untrusted trust\w* privilege[ds]? anonymous guest admin public cors "
            r"allow\w* permit\w* expose\w* autoindex server_tokens dev_mode debug$ debug_command "
            r"module_command host_(network|pid|ipc) automount\w* local_infile symbolic_links "
            r"skip_grant\w* as_root custom_logit_processor mcp_proxy bind_all listen_all "
            r"ingress webhooks? pprof web_?ui sign_?up ^(gradio_)?share$ sudo noauth\w* "
            r"noverify nossl host_users share_process_namespace show_database"
        ),
        True,
    ),
    _Risk(
        _SECURITY,
        _phrases(
            r"protect\w* secur\w* m?ssl\w* m?tls\w* https hsts auth(?!ors?\b)\w* oauth\w* sasl "
            r"rbac verif(y|ication) certs? certificates? encrypt\w* csrf xsrf sandbox\w* selinux "
            r"seccomp apparmor chroot login read_?only non_root http_?only skip_networking "
            r"acls? permissions? audit\w* firewall strict_host \w+verify deny safe_mode "
            r"weights_only (local|localhost|loopback)_only network_?polic(y|ies) "
            r"same_?site sanitize\w* redact\w* hide_user_data require_?peer"
        ),
        False,
    ),
    _Risk(
        _TELEMETRY,
        _phrases(
            r"\w*telemetry analytics usage_(stats|statistics|report\w*|data) track$ tracking "
            r"otel otlp sentry wandb phone_home (crash|error)_report\w* reporting metrics "
            r"check_for_updates update_check \w*monitor(ing)? prometheus grafana graphite collectd "
            r"statsd opentsdb datadog ^dd tracing jaeger zipkin posthog langsmith new_?relic"
        ),
        True,
    ),
    _Risk("it lets the service reach the network", _phrases("offline"), False),
    _Risk(_TELEMETRY, _phrases("donottrack"), False),
)
_NEGATION = _phrases(r"no not skip disabled? ignore without bypass")
_DATA = _phrases(
    r"\w*fsync appendonly doublewrite full_page_writes synchronous_commit sync_binlog "
    r"flush_log_at\w* \w*checksums? stop_writes del_sync_files zero_damaged_pages force_recovery "
    r"skip_log_bin skip_(slave|replica)_start"
)
# Many servers take these for "go to the background" or "stay in the foreground". `-c` is sh's.
_SHORT_START_FLAGS = frozenset(("-c", "-d", "-D", "-f", "-F", "-db", "-W", "-Ws"))

_AMOUNT = _phrases(
    r"^n num max min size$ count$ port$ id$ rank$ level$ version$ timeout$ limit$ interval$ "
    r"cnt$ [pe]?[ug]id$ \w*seed$ n(gpu|cpu|gl|node|thread|worker)$ "
    r"devices?$ (ms|secs?|seconds|[kmg]b|bytes)$"
)
_SWITCH = _phrases(r"use enabled? disabled? no is has with skip force allow")
_QUANTITY = _phrases(
    r"(tp|dp|pp|ep|np|db|gpu|cpu|seed|ttl|memory|delay|node|parallel\w*|concurren\w*|top_?[kp])$ "
    r"(batch|depth|width|len|length|factor|ratio|rate|index|idx|nproc|degree|priority|weight)$ "
    r"(backlog|retry|temp|temperature|scale|threshold|worker|thread|replica|shard|pool)$ "
    r"(\w+pool|step|replication|buffer|queue|slot|core|epoch|iter|dev|tc|sl|u?mask)$ "
    r"\w*[^\Wsui]s$ per"
)
_FEATURE = _phrases(
    r"\w{2,}(ing|ed)$ cache$ debug$ trace$ fusion$ overlap$ async$ lazy$ eager$ gzip$ compress$ "
    r"jit$ log$ doublewrite$ nodelay$"
)
# `off` or `no` is one of several values here, and its opposite is not among them.
_CHOICES = _phrases(
    r"\w+_log$(?<!slow_query_log)(?<!general_log)(?<!rewrite_log) expires$ "
    r"(proxy|fastcgi|uwsgi|scgi)_(cache|redirect|store|next_upstream|bind|cookie_\w+)$ "
    r"(open_file|open_log_file|session)_cache$ gzip_proxied$ if_modified_since$ charset$ "
    r"lingering_close$ dav_methods$ mirror$ directio$ log_bin$ diskless_load$ policy$ backend$ "
    r"gtid_mode$"
)
_PINNED = re.compile(
    r"(?i)(?:#|//|;).*\b(?:must (?:stay|remain|be kept)|"
    r"(?:do not|don't|never) (?:remove|change|touch|delete|drop))"
)


def _spaced(name: str) -> str:
    return " ".join(_WORD.findall(name)).lower()


def risk_of(path: Sequence[str]) -> str:
    """Why a switch is not to be flipped either way, or nothing. `path` ends in its name."""
    if path[-1] in _SHORT_START_FLAGS:
        return _STARTING
    if _DATA.search(_spaced(path[-1])) or "persistence" in path[-2:]:
        return "it guards data"
    return next((risk.reason for risk, _ in _matches(path)), "")


def harm_of(path: Sequence[str], turned_on: bool) -> str:
    """As `risk_of`, but only if this direction loosens security, or the like."""
    if path[-1] in _SHORT_START_FLAGS:
        return _STARTING
    for risk, negated in _matches(path)[:1]:
        if risk.harmful_when in (None, turned_on != negated):
            return risk.reason
    return ""


def _matches(path: Sequence[str]) -> list[tuple[_Risk, bool]]:
    """Each risk that the name or a section near it bears, and whether the name negates it."""
    found = []
    name = _spaced(path[-1])
    for risk in _RISKS:
        if match := risk.names.search(name):
            around = f"{name[: match.start()]} {'disabled' * name.endswith(' disabled')}"
            found.append((risk, len(_NEGATION.findall(around)) % 2 == 1))
    # In `tls.enabled` the section says what is switched. A list's item is named by its owner.
    sections = [_spaced(part) for part in path[-3:-1] if "=" not in part and " " not in part]
    outer = [_spaced(part) for part in path[:-3] if "=" not in part and " " not in part]
    for risk in _RISKS:
        guards = risk.reason == _SECURITY and not risk.harmful_when  # `auth` covers all below it
        if any(map(risk.names.search, sections + outer * guards)):
            found.append((risk, bool(_NEGATION.search(name))))
    return found


def is_switch(name: str, among_words: bool = False) -> bool:
    """Whether a 0 or 1 under this name means off or on, and is not a count.

    Variables are mostly switches. A flag or key has to read like one, and `among_words`, in a file
    that writes its switches as yes and no, it has to say so outright.
    """
    words = _spaced(name)
    if _AMOUNT.search(words):
        return False
    if _SWITCH.search(words):
        return True
    is_variable = name.isupper() and not name.startswith("-")
    is_feature = not among_words and bool(_FEATURE.search(words))
    return (is_variable or is_feature) and not _QUANTITY.search(words)


def is_choice(name: str) -> bool:
    """Whether `off` is one of several values of this setting, none of which is `on`."""
    return bool(_CHOICES.search(_spaced(name)))


def pinned(text: str) -> set[str]:
    """The names on each line whose comment says that something must stay."""
    lines = filter(_PINNED.search, text.splitlines())
    return {name for line in lines for name in re.findall(r"[\w-]+", line)}
