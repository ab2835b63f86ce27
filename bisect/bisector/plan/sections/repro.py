"""Reads `repro`, and the changes that triggers and checks make to its variables."""

from dataclasses import replace
from pathlib import Path

from bisector.model.level import Level
from bisector.model.run import Metric
from bisector.model.template import REFERENCE, Template
from bisector.plan.field import MISSING, Field, number
from bisector.plan.sections.headers import read_headers
from bisector.plan.sections.hosts import Hosts, read_place
from bisector.plan.sections.requests import read_requests
from bisector.plan.source.node import Spot
from bisector.plan.source.problems import quoted, suggestion
from bisector.remote.load.kinds import FAILURE_KINDS, MATCHES
from bisector.repro.chat import MAX_CONVERSATIONS, ChatLoad
from bisector.repro.command import CommandLoad
from bisector.repro.repro import Counts, Load, Repro

_COUNTS: tuple[Counts, ...] = ("error", "failed")
_MOST = {"conversations": MAX_CONVERSATIONS, "rounds": 10**9, "max_tokens": 10**9}
_DEFAULT_MATTERS = 0.1


def read_repro(entry: Field, hosts: Hosts, folder: Path) -> Repro | None:
    if not entry:
        return None
    load: Load
    if entry.one_of(("run", "chat"), "The repro") == "chat":
        load = _chat(entry["chat"], folder)
    else:
        load = CommandLoad((entry["run"].command() or MISSING).template)
    return Repro(
        load,
        read_place(entry, hosts),
        takes=entry["takes"].duration(),
        timeout=entry["timeout"].duration() or Repro.timeout,
        on_timeout=entry["on_timeout"].choice(_COUNTS) or Repro.on_timeout,
        on_crash=entry["on_crash"].choice(_COUNTS) or Repro.on_crash,
        on_no_start=entry["on_no_start"].choice(_COUNTS) or Repro.on_no_start,
        min_attempts=entry["min_attempts"].whole() or 0,
        soak=entry["soak"].duration() or 0.0,
        metric=_metric(entry["metric"]),
        level=entry["disruption"].level(Level.load, "the repro") or Level.load,
    )


def read_override(name: str, spot: Spot, value: Field, plan: Field, is_trigger: bool) -> str:
    """The value that a trigger or a check gives to the repro's variable `name`."""
    variables, repro = plan.variables, plan["repro"]
    chat = repro["chat"]
    changeable = [repro["run"], *chat["headers"].entries()]
    changeable += [chat[key] for key in ("url", "model", "matches", *_MOST)]
    users = [field for field in changeable if name in variables.used_by(field.typed)]
    if name not in variables.declared:
        advice = suggestion(name, variables.declared, "Declare it under `vars`.")
        plan.problems.error(spot, f"The variable {quoted(name)} is not declared. {advice}")
    elif not users and any(changeable):
        report = plan.problems.error if is_trigger else plan.problems.warn
        report(
            spot,
            f"The repro does not use the variable {quoted(name)}, so changing it would do nothing. "
            f"Write ${{{{ {name} }}}} in the repro.",
        )
    for user in users:
        if user.key in _MOST and REFERENCE.sub(r"\1", user.typed) == name:
            return str(value.whole(1, _MOST[user.key]))
    return value.text() or ""


def _chat(chat: Field, folder: Path) -> ChatLoad:
    # The settings stay templates. Here they are only tried with the values as found.
    chat["url"].url()
    chat["model"].filled()
    chat["matches"].regex()
    for key, most in _MOST.items():
        chat[key].whole(1, most)
    load = ChatLoad(
        chat["url"].template() or Template(""),
        chat["model"].template() or Template(""),
        max_tokens=chat["max_tokens"].template(),
        headers=read_headers(chat["headers"]),
        requests=read_requests(chat["requests"], folder),
        matches=chat["matches"].template(),
    )
    return replace(
        load,
        conversations=chat["conversations"].template() or load.conversations,
        rounds=chat["rounds"].template() or load.rounds,
        fails_if=_fails_if(chat) if chat["fails_if"] else load.fails_if,
    )


def _fails_if(chat: Field) -> tuple[str, ...]:
    kinds = [item.choice((*FAILURE_KINDS, MATCHES)) for item in chat["fails_if"].each()]
    if MATCHES in kinds and not chat["matches"]:
        chat.lacks("`fails_if` names `matches`, and there is no such regex. Add `matches`.")
    return tuple(dict.fromkeys(kind for kind in kinds if kind and kind != MATCHES))


def _metric(field: Field) -> Metric | None:
    if not field:
        return None
    return Metric(
        field["name"].filled() or "",
        higher_is_worse=field["worse"].choice(("higher", "lower")) == "higher",
        matters=field["matters"].parsed(_matters) or _DEFAULT_MATTERS,
    )


def _matters(text: str) -> float:
    value = number(text)
    if value <= 0 or (value > 1 and not text.endswith("%")):
        raise ValueError("Give a percentage above zero, as in 20%.")
    return value
