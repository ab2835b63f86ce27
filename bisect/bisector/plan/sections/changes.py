"""Reads one form of toggle, such as `{env: NAME, to: V}`, into the change that it makes."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from bisector.model.template import REFERENCE
from bisector.plan.field import MISSING, Field
from bisector.plan.source.problems import listed
from bisector.toggles.commands import CommandChange
from bisector.toggles.env import EnvChange
from bisector.toggles.flag import FlagChange
from bisector.toggles.git import GitChange
from bisector.toggles.key import KeyChange
from bisector.toggles.text import TextChange
from bisector.toggles.toggle import Change, Target

# Each form, by the key that marks it, with the other keys that it takes.
FORMS = {
    "env": ("to", "remove"),
    "flag": ("key", "to", "remove", "append"),
    "key": ("file", "to", "remove", "append", "host", "dir"),
    "find": ("file", "replace", "remove", "host", "dir"),
    "apply": ("revert", "to", "host", "dir"),
    "git": ("to", "build", "host", "dir"),
    "var": ("to",),
    "all": ("host", "dir"),
}
_DETAILS = tuple(dict.fromkeys(key for keys in FORMS.values() for key in keys))
_REQUIRED = {"key": "file", "find": "file", "apply": "revert", "git": "to", "var": "to"}
_VALUE_KEY = {"env": "to", "key": "to", "find": "replace"}  # the forms that need it, or `remove`


@dataclass(frozen=True)
class Part:
    """A toggle, or one entry of its `all`, as it applies to one target."""

    toggle: str
    field: Field
    target: Target
    timeout: float | None
    knows_command: bool = False  # the service's manager has its command line


def read_form(field: Field, toggle: str) -> str | None:
    """Which form `field` has. Reports keys that the form lacks, or does not take."""
    forms = [form for form in FORMS if form != "key" or not field["flag"]]  # a key in its JSON
    form = field.one_of(forms, f"The toggle {toggle}")
    if form is None:
        return None
    for key in _DETAILS:
        if key in field.declared and key != form and key not in FORMS[form]:
            owners = listed(other for other, keys in FORMS.items() if key in keys)
            field.refuse([key], f"goes with {owners}, not with `{form}`")
    if form in _REQUIRED and not field[_REQUIRED[form]]:
        field.lacks(f"The toggle {toggle} has `{form}` but no `{_REQUIRED[form]}`. Add it.")
    value, removes = field[_VALUE_KEY.get(form, "to")], field["remove"].boolean()
    if value and removes:
        value.error(f"The toggle {toggle} has both `{value.key}` and `remove`. Keep only one.")
    elif (form in _VALUE_KEY or field["key"]) and not value and not removes:
        field.lacks(f"The toggle {toggle} has no new value. Add `{value.key}`, or `remove: true`.")
    return form


def read_change(form: str, part: Part) -> Change:
    return _READERS[form](part)


def _env(part: Part) -> Change:
    field = part.field
    return EnvChange(part.target, field["env"].parsed(_env_name) or "", field["to"].text())


def _env_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise ValueError("Give the variable's name alone, and its value under `to`.")
    return text


def _flag(part: Part) -> Change:
    field, target = part.field, part.target
    if target.service is None:
        field["flag"].error(
            "A flag is edited in a service's command, and this plan has no service. "
            "Use `env`, or `file` with `find` and `replace`."
        )
    elif target.launch is None and not part.knows_command:
        field["flag"].error(
            f"A flag is edited in the launch script or unit, and {target.service} names none. "
            "Give that service `launch: {file: SCRIPT}`, or its unit's file in place of SCRIPT."
        )
    if not field["key"]:
        field.refuse(["append"], "has no use: a flag that is absent is always added")
    bare = not field["to"] and not field["remove"].boolean()
    key = _key_path(field["key"]) if field["key"] else None
    return FlagChange(target, field["flag"].parsed(_flag_name) or "", field["to"].text(), bare, key)


def _flag_name(text: str) -> str:
    if not re.fullmatch(r"[-+]+[^\s+-]\S*", text):
        raise ValueError("Give the flag alone, with plain dashes, and its value under `to`.")
    return text


def _key(part: Part) -> Change:
    field = part.field
    file, key = field["file"].filled() or "", _key_path(field["key"])
    return KeyChange(part.target, file, key, field["to"].text(), bool(field["append"].boolean()))


def _key_path(field: Field) -> str | tuple[str, ...]:
    """A dotted path as typed, or the parts of one that was given as a list."""
    if not (field.node and isinstance(field.node.value, list)):
        return field.filled() or ""
    if not field.each():
        field.error("The path is empty. List its parts, outermost first.")
    return tuple(part.filled() or "" for part in field.each())


def _find(part: Part) -> Change:
    field = part.field
    file, find = field["file"].filled() or "", field["find"].filled() or ""
    return TextChange(part.target, file, find, field["replace"].text() or "")


def _apply(part: Part) -> Change:
    field = part.field
    apply, revert = (
        field[key].command(part.timeout, bound=["value"]) or MISSING for key in ("apply", "revert")
    )
    reads_value = "value" in REFERENCE.findall(apply.template.text + revert.template.text)
    if reads_value and not field["to"]:
        field.lacks(f"The toggle {part.toggle} reads ${{{{ value }}}} but has none. Add `to`.")
    return CommandChange(part.target, part.toggle, apply, revert, field["to"].text())


def _git(part: Part) -> Change:
    field = part.field
    repo, to = field["git"].filled() or "", field["to"].parsed(_revision) or ""
    return GitChange(part.target, repo, to, field["build"].command(part.timeout))


def _revision(text: str) -> str:
    if not text.strip() or text.startswith("-"):
        raise ValueError("Give a commit, tag or branch.")
    return text


_READERS: dict[str, Callable[[Part], Change]] = {
    "env": _env,
    "flag": _flag,
    "key": _key,
    "find": _find,
    "apply": _apply,
    "git": _git,
}
