"""Profiles: data files that say what is known about a kind of LLM server.

The shipped ones are in `profiles/`. A user's file of the same name adds to one; under a new name
it describes another server.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from bisector.model.errors import UsageError
from bisector.parsing import limits
from bisector.parsing.decode import Unreadable, read_source
from bisector.parsing.field import Field
from bisector.parsing.node import YamlNode
from bisector.parsing.problems import Problems, listed, quoted, suggestion
from bisector.parsing.variables import Inputs
from bisector.parsing.yaml_tree import parse_yaml
from bisector.plan.files import top_field

SHIPPED = Path(__file__).with_name("profiles")

_ENDINGS = (".yaml", ".yml")
_REQUIRED = ("title", "checked", "command", "default_port")
_BY_NAME = ("release_signs", "settings", "cautions", "suspects")
_KEYS = (*_REQUIRED, *_BY_NAME, "package", "default_model", "conversations", "keep")
_SETTINGS = ("config", "address", "port", "prefix", "tls", "model", "api_key", "tools")
_LISTS = ("aliases", "replaces", "also_remove")
_SUSPECT = (
    "flag",
    "env",
    "to",
    "remove",
    "only_if_set",
    "costly",
    "releases",
    "read_back",
    *_LISTS,
)
_FLAG = re.compile(r"--?[A-Za-z][\w.-]*")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


@dataclass(frozen=True)
class JsonValue:
    """A read-back: the JSON at the server's `url` has the value `equals` at the path `json`."""

    url: str
    json: str
    equals: str


@dataclass(frozen=True)
class LogLine:
    """A read-back: each line of the log that matches `line` also matches `has`."""

    line: str
    has: str


@dataclass(frozen=True)
class Flip:
    """How some releases turn a suspect off. Without `to` or `remove`, a bare flag is added."""

    names: tuple[str, ...]  # the flag and its aliases, or the variable
    to: str | None
    remove: bool
    only_if_set: bool
    costly: bool  # the server is much slower for it
    replaces: tuple[str, ...]  # flags that say the opposite, whose removal alone changes nothing
    also_remove: tuple[str, ...]  # flags with which the server would not start
    releases: SpecifierSet
    read_back: JsonValue | LogLine | None

    @property
    def is_flag(self) -> bool:
        """Whether it changes a flag, and not a variable."""
        return self.names[0].startswith("-")


@dataclass(frozen=True)
class Profile:
    """One kind of server. docs/init.md explains each field."""

    title: str
    checked: tuple[Version, ...]
    command: re.Pattern[str]
    default_port: int
    package: str
    default_model: str
    conversations: int
    keep: tuple[str, ...]
    release_signs: Mapping[str, SpecifierSet]
    settings: Mapping[str, tuple[str, ...]]
    cautions: Mapping[str, str]
    suspects: Mapping[str, tuple[Flip, ...]]


@dataclass(frozen=True)
class ProfileChoice:
    """The profiles that `init` may use, and what the user said of the server."""

    profiles: tuple[Profile, ...]
    named: bool = False  # the first is to be used, whatever the command is
    release: Version | None = None

    def profile_for(self, command: str) -> Profile | None:
        """The profile of the server that this command starts."""
        fitting = (each for each in self.profiles if self.named or each.command.search(command))
        return next(fitting, None)


def choose_profiles(name: str | None, version: str | None) -> ProfileChoice:
    """Picks profiles by `--profile` (a name, a file or `none`) and `--release`."""
    try:
        known = release(version) if version is not None else None
    except ValueError as error:
        raise UsageError(f"--release cannot be {quoted(version or '')}. {error}") from None
    if name == "none":
        return ProfileChoice(())
    if name is None:
        return ProfileChoice(tuple(load_profiles().values()), release=known)
    files = [Path(name)] if "/" in name or name.endswith(_ENDINGS) else []
    profiles = load_profiles(files)
    name = files[0].stem if files else name
    if name not in profiles:
        advice = suggestion(name, profiles, f"Give {listed([*profiles, 'none'])}, or a file.")
        raise UsageError(f"There is no profile {quoted(name)}. {advice}")
    return ProfileChoice((profiles[name],), named=True, release=known)


def user_folder() -> Path:
    """Where the user's own profiles are."""
    base = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return Path(base, "bisect", "profiles")


def load_profiles(more: Sequence[Path] = ()) -> dict[str, Profile]:
    """All profiles by name, the user's first. Raises PlanError with each mistake in one."""
    files: dict[str, list[Path]] = {}
    for path in (*_files_in(SHIPPED), *_files_in(user_folder()), *more):
        files.setdefault(path.stem, []).append(path)
    return {name: _load(paths) for name, paths in reversed(files.items())}


def release(text: str) -> Version:
    """A release as people write it: `0.5.13`, `v0.19.0` or `b9222`."""
    try:
        return Version(text.removeprefix("b"))
    except InvalidVersion:
        raise ValueError("Give a release's number, as in 0.5.13.") from None


def _files_in(folder: Path) -> list[Path]:
    # A dot starts the names of editors' and file managers' side files.
    return sorted(path for path in folder.glob("[!.]*") if path.suffix in _ENDINGS)


def _load(paths: Iterable[Path]) -> Profile:
    problems = Problems()
    first, *added = (_open(path, problems) for path in paths)
    for root in added:
        for key, node in root.entries.items():
            if key in _BY_NAME and key in first.entries:
                own = first.entries[key]
                node = replace(node, value=own.entries | node.entries, keys=own.keys | node.keys)
            first.entries[key], first.keys[key] = node, root.keys[key]
    top = top_field(first, Inputs({}, {}, False), problems)
    if missing := [key for key in _REQUIRED if not top[key].each()]:
        top.error(f"This profile lacks {listed(missing, 'and')}. Add what is missing.")
    profile = Profile(
        title=top["title"].typed,
        checked=tuple(sorted(filter(None, (f.parsed(release) for f in top["checked"].each())))),
        command=re.compile(top["command"].regex() or ""),
        default_port=top["default_port"].whole(1, 65535) or 0,
        package=top["package"].typed,
        default_model=top["default_model"].typed,
        conversations=top["conversations"].whole(1, 5000) or 20,
        keep=_flags(top["keep"]),
        release_signs={each.key: _releases(each) for each in top["release_signs"].entries()},
        settings={each.key: _texts(each) for each in top["settings"].entries()},
        cautions={each.key: each.typed for each in top["cautions"].entries()},
        suspects={each.key: tuple(map(_flip, each.each())) for each in top["suspects"].named()},
    )
    problems.raise_errors()
    return profile


def _open(path: Path, problems: Problems) -> YamlNode:
    """One file, with the shape of its top checked."""
    try:
        root = parse_yaml(read_source(path, limits.FILE_BYTES, problems), problems)
    except Unreadable as error:
        raise UsageError(f"{path}: {error}") from None
    if root.value is None:
        problems.fatal(root.spot, "This profile is empty. Give it some `suspects`, or remove it.")
    top = top_field(root, Inputs({}, {}, False), problems)
    _check_shape(top, "A profile", _KEYS, nested=(*_BY_NAME, "checked", "keep"))
    _check_shape(top["settings"], "`settings`", _SETTINGS, nested=_SETTINGS)
    for key in ("release_signs", "cautions"):
        _check_shape(top[key], f"`{key}`", [*top[key].declared])
    suspects = [*top["suspects"].declared]
    _check_shape(top["suspects"], "`suspects`", suspects, nested=suspects)
    problems.raise_errors()
    return root


def _check_shape(field: Field, what: str, keys: Sequence[str], nested: Sequence[str] = ()) -> None:
    """`field` must be a mapping of `keys`, with single values but for the `nested` ones."""
    if field and not field.is_mapping:
        field.error(f"{what} must be a mapping (`key: value`).")
    for entry in field.entries():
        if entry.key not in keys and not entry.key.startswith("x-"):
            advice = suggestion(entry.key, keys, f"It takes {listed(keys, 'and')}.")
            field.problems.error(entry.key_spot, f"{quoted(entry.key)} is not known. {advice}")
        elif entry.key in keys and entry.key not in nested and not entry.typed:
            entry.error(f"`{entry.key}` needs a single value. Give it one, or remove it.")


def _flip(entry: Field) -> Flip:
    _check_shape(entry, "A suspect", _SUSPECT, nested=("read_back", *_LISTS))
    kind = entry.one_of(("flag", "env"), "A suspect")
    entry.one_of(("to", "remove"), "A suspect", required=kind == "env")
    if kind == "env":
        entry.refuse(_LISTS, "is for flags")
        if not _VARIABLE.fullmatch(entry["env"].typed):
            entry["env"].error("This is not a variable's name. Give one such as USE_GRAPHS.")
    names = _flags(entry["flag"]) + _flags(entry["aliases"]) or (entry["env"].typed,)
    return Flip(
        names,
        entry["to"].text(),
        remove=bool(entry["remove"].boolean()),
        only_if_set=bool(entry["only_if_set"].boolean()),
        costly=bool(entry["costly"].boolean()),
        replaces=_flags(entry["replaces"]),
        also_remove=_flags(entry["also_remove"]),
        releases=_releases(entry["releases"]),
        read_back=_read_back(entry["read_back"]),
    )


def _read_back(field: Field) -> JsonValue | LogLine | None:
    _check_shape(field, "`read_back`", ("url", "json", "equals", "line", "has"))
    given = {key for key in field.declared if not key.startswith("x-")}
    if given == {"line", "has"}:
        return LogLine(field["line"].regex() or "", field["has"].regex() or "")
    if given == {"url", "json", "equals"} and field["url"].typed.startswith("/"):
        return JsonValue(field["url"].typed, field["json"].typed, field["equals"].typed)
    field.lacks(
        "Give `read_back` a `url` such as /info with `json` and `equals`, or `line` and `has`."
    )
    return None


def _texts(field: Field) -> tuple[str, ...]:
    for item in field.each():
        if not item.typed:
            item.error(f"`{field.key}` takes a list of names.")
    return tuple(item.typed for item in field.each())


def _flags(field: Field) -> tuple[str, ...]:
    for item in field.each():
        if not _FLAG.fullmatch(item.typed):
            item.error(f"{quoted(item.typed)} is not a flag. Give its name alone, as in --eager.")
    return tuple(item.typed for item in field.each())


def _releases(field: Field) -> SpecifierSet:
    try:
        return SpecifierSet(field.typed, prereleases=True)
    except InvalidSpecifier:
        field.error(f'{quoted(field.typed)} is not a range of releases. Write one like ">=1.2,<2".')
        return SpecifierSet()
