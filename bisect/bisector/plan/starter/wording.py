"""Writes a draft out as a commented plan."""

import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count

import yaml

from bisector.plan.names import made_safe
from bisector.plan.starter.draft import Draft, Form, Offer, printable, unfilled

SCHEMA = "plan.schema.json"
_STEPS = ("validate {}", "run {} --allow restart --dry-run", "run {} --allow restart")

_PLAIN = re.compile(r"(?!null$|-$)[\w./+-](?:[\w./+@= -]*[\w./+@=-])?", re.IGNORECASE)
_MANAGERS = """\
# A service has one manager:
#   systemd: UNIT                               add user_unit: true for a user unit
#   commands: {start: COMMAND, stop: COMMAND}   or {restart: COMMAND}
#   process: COMMAND                            bisect starts it, and stops it at the end"""
_REPRO = """\
# A command that provokes the failure. It exits 0 if all went well, and 1 if not. If it makes
# many attempts, it prints {"failed": 3, "total": 60} as its last line instead."""
_FORMS = """\
# Each toggle is one change away from how things are now. More forms:
#   overlap: {env: USE_OVERLAP, to: 0}
#   batch: {flag: --max-batch, to: 64}
#   limit: {file: server.conf, key: maxmemory, to: 0}
#   retry: {file: server.conf, find: OLD TEXT, replace: NEW TEXT}"""
_ALLOW = """\
# The most that bisect may do without asking: read_only, load, restart or outage.
# A search needs restart.
allow: read_only"""
_CONNECTS = "python3 -c \"import socket; socket.create_connection(('localhost', {}), 5)\""


def tasks(draft: Draft) -> dict[str, str]:
    """What the user still has to do, by the key that it concerns."""
    needed = {
        "repro": "give the command that provokes the failure",
        "services": draft.manager_doubt,
        "checks": "" if draft.port else "give a check that passes once the server answers",
        "toggles": "" if draft.toggles else "add some toggles",
    }
    return {key: task for key, task in needed.items() if task}


def plan_text(draft: Draft, file: str, host: Form) -> str:
    """`host` says where the service is; `file` is how the user will name the plan."""
    todo = {key: f"# TODO: {task}." for key, task in tasks(draft).items()}
    name = made_safe(draft.name or "service")
    place = ["host: server"] if host else []
    repro = [
        *(place if "ssh" in host else []),
        todo["repro"],
        f"run: {_scalar(unfilled('repro.run'))}",
    ]
    sections = [
        _heading(draft, file),
        ["version: 1", f"name: {_scalar(name)}", "question: Which setting causes the failure?"],
        [_ALLOW],
        ["hosts:", f"  server: {_value(host)}"] if host else [],
        [_MANAGERS, "services:", f"  {_scalar(name)}:", *_under(_service(draft, place, todo), 2)],
        _checks(draft, place, todo),
        [_REPRO, "repro:", *_under(repro)],
        [_FORMS, *_toggles(draft.offers, todo)],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _heading(draft: Draft, file: str) -> list[str]:
    origin = f", drafted from {draft.source}" if draft.source else ""
    lines = [f"# yaml-language-server: $schema={SCHEMA}", "#"]
    lines += _comment(f"A first plan{origin}. Finish the lines marked TODO, then:")
    lines += [f"#   bisect {printable(step.format(file))}" for step in _STEPS]
    for remark in draft.notes:
        lines += ["#", *_comment(remark)]
    return lines


def _service(draft: Draft, place: Sequence[str], todo: Mapping[str, str]) -> Iterator[str]:
    yield from place
    if "services" in todo:
        yield todo["services"]
    for key, value in {**draft.manager, "launch": draft.launch, "validate": draft.validate}.items():
        if key == "commands" and isinstance(value, Mapping):
            yield "commands:"
            yield from _under([f"{verb}: {_scalar(command)}" for verb, command in value.items()])
        elif value:
            yield f"{key}: {_value(value)}"
    yield "ready: [answers]" if draft.port else "# ready: [answers]"


def _checks(draft: Draft, place: Sequence[str], todo: Mapping[str, str]) -> list[str]:
    if not draft.port:
        body = ["checks:", "  answers:", *_under([*place, "http: http://127.0.0.1:8000/health"], 2)]
        return [todo["checks"], "# Name it in `ready` above.", *(f"# {line}" for line in body)]
    advice = "# An open port proves little. If you can, make a real request here."
    run = f"run: {_CONNECTS.format(draft.port)}"
    return ["checks:", "  answers:", *_under([*place, advice, run], 2)]


def _toggles(offers: Sequence[Offer], todo: Mapping[str, str]) -> Iterator[str]:
    yield "toggles:"
    if "toggles" in todo:
        yield f"  {todo['toggles']}"
    names: set[str] = set()
    for offer in sorted(offers, key=lambda each: bool(each.withheld)):
        base = _name_for(offer.label)
        numbered = (f"{base}_{number}" for number in count(2))
        name = next(name for name in chain([base], numbered) if name not in names)
        names.add(name)
        notes = [f"now {printable(offer.found)[:40]}" if offer.found else "", offer.withheld]
        note = "  # " + "; ".join(filter(None, notes)) if any(notes) else ""
        yield f"  {'# ' if offer.withheld else ''}{_scalar(name)}: {_value(offer.form)}{note}"


def _name_for(label: str) -> str:
    """`-M` is not `-m`. Its name says so in words, since some file systems ignore case."""
    spelled = re.sub(r"^-([A-Z])$", r"capital_\1", label)
    return re.sub(r"\W+", "_", spelled).strip("_").lower()[:60] or "toggle"


def _under(lines: Iterable[str], depth: int = 1) -> list[str]:
    return ["  " * depth + line for line in lines]


def _value(value: str | Form) -> str:
    if isinstance(value, str):
        return _scalar(value)
    return "{" + ", ".join(f"{key}: {_scalar(text)}" for key, text in value.items()) + "}"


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
