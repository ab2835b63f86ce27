"""Writes a draft out as a commented plan."""

import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count

import yaml

from bisector.plan.starter.draft import Draft, Form, Offer, Value, printable
from bisector.plan.starter.placeholders import unfilled

SCHEMA = "plan.schema.json"
_STEPS = ("validate {}", "run {} --allow restart --dry-run", "run {} --allow restart")

_PLAIN = re.compile(r"(?!null$|-$)[\w./+-](?:[\w./+@= -]*[\w./+@=-])?", re.IGNORECASE)
_MANAGERS = """\
# A service has one manager:
#   systemd: UNIT                               add user_unit: true for a user unit
#   commands: {start: COMMAND, stop: COMMAND}   or {restart: COMMAND}
#   process: COMMAND                            bisect starts it, and stops it at the end
#   compose: {service: NAME, file: FILE}        a container of Docker Compose
#   kubernetes: {workload: KIND/NAME, port: N}  copies of its pod, which no user reaches"""
_REPRO = """\
# A command that provokes the failure. It exits 0 if all went well, and 1 if not. If it makes
# many attempts, it prints {"failed": 3, "total": 60} as its last line instead."""
_CHAT = """\
# Many conversations at once. Try it first with `bisect chat`: if it never fails, there is nothing
# to search for. `fails_if` says what counts as the failure, and `requests` gives your prompts."""
_FORMS = """\
# Each toggle is one change away from how things are now. More forms:
#   overlap: {env: USE_OVERLAP, to: 0}
#   batch: {flag: --max-batch, to: 64}
#   limit: {file: server.conf, key: cache.limit, to: 0}
#   retry: {file: server.conf, find: OLD TEXT, replace: NEW TEXT}"""
_HYPOTHESES = "# Of several cures, bisect prefers one from an earlier hypothesis."
_GUARDS = """\
# To reject a fix that costs speed, put this among the checks, and add `guards: [speed]`:
#   speed: {repro: {}, metric: tokens_per_s, expect: {at_least: 90% of baseline}}"""
_ALLOW = """\
# The most that bisect may do without asking: read_only, load, restart or outage.
# A search needs restart.
allow: read_only"""
_NO_CHECK = {"http": "http://127.0.0.1:8000/health"}


def tasks(draft: Draft) -> dict[str, str]:
    """What the user still has to do, by the key that it concerns."""
    no_check = "give a check that passes once the server answers, and name it in `ready`"
    needed = {
        "repro": draft.chat_doubt if draft.chat else "give the command that provokes the failure",
        "services": draft.manager_doubt,
        "checks": draft.ready_doubt if draft.ready else no_check,
        "toggles": "" if draft.toggles else "add some toggles",
    }
    return {key: task for key, task in needed.items() if task}


def plan_text(draft: Draft, file: str, host: Form, requests: str) -> str:
    """The text of the plan for a draft.

    `host` says where the service is. `file` and `requests` name the plan and its prompts.
    """
    todo = {key: [f"# TODO: {task}."] for key, task in tasks(draft).items()}
    place = {"host": "server"} if host else {}
    remote = place if "ssh" in host else {}
    offers = _named(draft.offers)
    service = _service(draft, place, todo.get("services", ()))
    sections = [
        _heading(draft, file),
        [
            "version: 1",
            f"name: {_scalar(draft.name)}",
            "question: Which setting causes the failure?",
        ],
        [_ALLOW],
        ["hosts:", f"  server: {_value(host)}"] if host else [],
        [_MANAGERS, "services:", f"  {_scalar(draft.name)}:", *_under(service, 2)],
        _repro(draft, remote, todo.get("repro", ()), requests),
        [_FORMS, "toggles:", *_under([*todo.get("toggles", ()), *_toggles(offers)])],
        _hypotheses(draft.hypotheses, offers),
        _checks(draft, place, todo.get("checks", ()), offers),
        [_GUARDS] if draft.chat else [],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _heading(draft: Draft, file: str) -> list[str]:
    origin = f", drafted from {draft.source}" if draft.source else ""
    finish = "Finish the lines marked TODO" if tasks(draft) else "Read it"
    lines = [f"# yaml-language-server: $schema={SCHEMA}", "#"]
    lines += _comment(f"A first plan{origin}. {finish}, then:")
    lines += [f"#   bisect {printable(step.format(file))}" for step in _STEPS]
    for remark in draft.notes:
        lines += ["#", *_comment(remark)]
    return lines


def _service(draft: Draft, place: Form, todo: Sequence[str]) -> Iterator[str]:
    yield from _block(place)
    yield from todo
    for key, value in {**draft.manager, "launch": draft.launch, "validate": draft.validate}.items():
        if key == "commands" and isinstance(value, Mapping):
            yield from ["commands:", *_under(_block(value))]
        elif value:
            yield f"{key}: {_value(value)}"
    yield "ready: [answers]" if draft.ready else "# ready: [answers]"
    if draft.ready_within:
        yield f"ready_within: {draft.ready_within}"


def _repro(draft: Draft, place: Form, todo: Sequence[str], requests: str) -> list[str]:
    if draft.chat is None:
        body = [f"run: {_scalar(unfilled('repro.run'))}"]
    else:
        own = {"requests": requests} if draft.requests else {}
        body = ["chat:", *_under(_block({**draft.chat, **own}))]
    return [_CHAT if draft.chat else _REPRO, "repro:", *_under([*_block(place), *todo, *body])]


def _hypotheses(claims: Mapping[str, str], offers: Mapping[str, Offer]) -> list[str]:
    lines = []
    for key, claim in claims.items():
        names = [name for name, o in offers.items() if o.hypothesis == key and not o.withheld]
        wrapped = textwrap.wrap(f"toggles: {_value(names)}", 96, subsequent_indent="  ")
        lines += [f"{key}:", *_under([f"claim: {claim}", *wrapped])] if names else []
    return [_HYPOTHESES, "hypotheses:", *_under(lines)] if lines else []


def _checks(
    draft: Draft, place: Form, todo: Sequence[str], offers: Mapping[str, Offer]
) -> list[str]:
    ready = ["checks:", "  answers:", *_under(_block({**place, **(draft.ready or _NO_CHECK)}), 2)]
    if not draft.ready:
        return [*todo, *(f"# {line}" for line in ready)]
    proofs = [
        f"{'# ' * bool(offer.withheld)}{_scalar(f'{name}_applied')}: "
        + _value(offer.applied_if if "log" in offer.applied_if else {**place, **offer.applied_if})
        for name, offer in offers.items()
        if offer.applied_if
    ]
    heading = ["# What the server itself reports, as proof that a flip took effect."] * bool(proofs)
    return [*todo, *ready, *_under([*heading, *proofs])]


def _named(offers: Sequence[Offer]) -> dict[str, Offer]:
    """The live ones first, each under a name of its own."""
    named: dict[str, Offer] = {}
    for offer in sorted(offers, key=lambda each: bool(each.withheld)):
        base = _name_for(offer.name or offer.label)
        numbered = (f"{base}_{number}" for number in count(2))
        named[next(name for name in chain([base], numbered) if name not in named)] = offer
    return named


def _toggles(offers: Mapping[str, Offer]) -> Iterator[str]:
    for name, offer in offers.items():
        notes = [f"now {printable(offer.found)[:40]}" if offer.found else "", offer.withheld]
        note = "  # " + "; ".join(filter(None, notes)) if any(notes) else ""
        form = {**offer.form, **({"applied_if": [f"{name}_applied"]} if offer.applied_if else {})}
        yield f"{'# ' if offer.withheld else ''}{_scalar(name)}: {_value(form)}{note}"


def _name_for(label: str) -> str:
    """`-M` is not `-m`. Its name says so in words, since some file systems ignore case."""
    spelled = re.sub(r"^-([A-Z])$", r"capital_\1", label)
    return re.sub(r"\W+", "_", spelled).strip("_").lower()[-60:].strip("_") or "toggle"


def _under(lines: Iterable[str], depth: int = 1) -> list[str]:
    return ["  " * depth + line for line in lines]


def _block(form: Form) -> list[str]:
    return [f"{key}: {_value(value)}" for key, value in form.items()]


def _value(value: Value) -> str:
    if isinstance(value, str):
        return _scalar(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(_block(value)) + "}"
    return "[" + ", ".join(map(_value, value)) + "]"


def _scalar(text: str) -> str:
    if _PLAIN.fullmatch(text) and not text.startswith("- "):
        return text
    style = "'" if '"' in text and text.isprintable() else '"'
    return yaml.dump(text, default_style=style, allow_unicode=True, width=sys.maxsize).strip()


def _comment(text: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        96,
        initial_indent="# ",
        subsequent_indent="# ",
        break_on_hyphens=False,
        break_long_words=False,
    )
