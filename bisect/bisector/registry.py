"""Finds the kinds of toggle, manager, repro, check source and host: built in, or from a plugin.

A plugin's kind is imported only when a plan has its key, so a broken one harms no other plan.
"""

import inspect
import json
import re
import sys
import traceback
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast

from bisector.model.errors import BisectError, PlanError, UsageError
from bisector.parsing.field import Field
from bisector.parsing.problems import listed
from bisector.parsing.schema import DEFINITIONS, Keys, Schema

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class Kind:
    """The base of every kind: one class declares its keys, reads them and has the behaviour."""

    keys: ClassVar[Keys] = {}  # the first marks an entry of a plan as being of this kind

    @classmethod
    def marker(cls) -> str:
        """The key that marks an entry as being of this kind."""
        return next(iter(cls.keys), "")

    def outside_data(self) -> Any:
        """What it has read from outside the plan, as JSON, so that a change of it is noticed."""
        return ()


K = TypeVar("K", bound=Kind)


class KindError(UsageError):
    """A kind is missing, broken or clashes with another. The message names its package."""


@dataclass(frozen=True)
class Registry(Generic[K]):
    """All the kinds of one sort, such as every kind of toggle."""

    noun: str
    group: str  # of the entry points. Each is named after its kind's marker
    base: type  # the class that each kind is a subclass of
    built_in: Mapping[str, str]  # by marker: `module:Class`, as an entry point would give it

    def offers(self) -> Mapping[str, Sequence["EntryPoint"]]:
        """What the installed plugins offer, by marker. Nothing is imported."""
        return _entry_points(tuple(sys.path)).get(self.group, {})

    def package(self, marker: str) -> str:
        """Where a kind comes from, for a message."""
        if marker in self.built_in:
            return "bisect itself"
        return " and ".join(map(_package, self.offers()[marker]))

    def load(self, marker: str) -> type[K]:
        """Imports a kind. Raises KindError."""
        if marker in self.built_in:
            return cast(type[K], resolve_name(self.built_in[marker]))
        offers, what = self.offers().get(marker, ()), f"The {self.noun} kind `{marker}`"
        if not offers:
            raise KindError(f"{what} is not installed. Install its plugin where bisect is.")
        if len(offers) > 1:
            raise KindError(f"{what} comes from both {self.package(marker)}. Uninstall one.")
        try:
            kind: type[K] = offers[0].load()
            self._check(kind, marker)
        except (Exception, SystemExit) as error:
            raise KindError(self.blame(marker, "cannot be loaded", error)) from error
        _FROM_PLUGINS[kind] = self
        return kind

    def blame(self, marker: str, trouble: str, error: BaseException) -> str:
        """The message for an exception in a plugin's code."""
        said = str(error).partition("\n")[0]
        return (
            f"The {self.noun} kind `{marker}` of {self.package(marker)} {trouble} "
            f"({type(error).__name__}: {said}). Mend or upgrade that package."
        )

    def _check(self, kind: Any, marker: str) -> None:
        from jsonschema import Draft202012Validator

        if self.base not in getattr(kind, "__mro__", ()):
            raise TypeError(f"it is not a subclass of {self.base.__name__}")
        if kind.marker() != marker:
            raise TypeError(f"the first of its `keys` is not {marker!r}")
        if inspect.isabstract(kind):
            raise TypeError(f"it lacks {listed(sorted(vars(kind)['__abstractmethods__']), 'and')}")
        for key, rules in kind.keys.items():
            Draft202012Validator.check_schema(dict(rules))
            if not rules.get("description"):
                raise TypeError(f"its key {key!r} has no description")
            for target in re.findall(r'"\$ref": "([^"]*)"', json.dumps(dict(rules))):
                if target.removeprefix("#/$defs/") not in DEFINITIONS:
                    raise TypeError(f"its key {key!r} refers to {target}, which is not defined")

    def select(self, common: Keys, entries: Iterable[Field] = ()) -> "Kinds[K]":
        """The built-in kinds, and the plugins' kinds that these entries of a plan name.

        `common` are the keys that every entry may have, whatever its kind.
        """
        kinds = built_in = Kinds(self, common, tuple(map(self.load, self.built_in)))
        named: dict[str, Field] = {}
        for entry in entries:
            for key in entry.declared:
                if key in self.offers():
                    named.setdefault(key, entry[key])
        errors = {}
        for marker, written in named.items():
            try:
                kinds = kinds.plus(marker)
            except KindError as error:
                errors[marker] = written, str(error)
        for marker, (written, message) in errors.items():
            if marker in built_in.properties:
                written.problems.warn(written.key_spot, message)
            elif marker not in kinds.properties:  # or else it is just a key of another plugin
                written.problems.fatal(written.key_spot, message)
        return kinds


@dataclass(frozen=True)
class Kinds(Generic[K]):
    """The kinds of one sort that a plan is read with."""

    registry: Registry[K] = field(compare=False)
    common: Keys = field(compare=False)
    classes: tuple[type[K], ...]

    def plus(self, marker: str) -> "Kinds[K]":
        """These kinds and a plugin's. Raises KindError if it is broken, or its keys clash."""
        registry = self.registry
        own = [kind for kind in self.classes if kind.marker() in registry.built_in]
        if marker in self.common or any(marker in kind.keys for kind in own):
            packages = " and ".join(map(_package, registry.offers()[marker]))
            raise KindError(
                f"The {registry.noun} kind `{marker}` of {packages} is not used, because that "
                "key is bisect's own. Uninstall that package, or have it rename the key."
            )
        added = registry.load(marker)
        for key, rules in added.keys.items():
            if key in self.properties and _shape(rules) != _shape(self.properties[key]):
                owners = (registry.package(k.marker()) for k in self.classes if key in k.keys)
                raise KindError(
                    f"The {registry.noun} kind `{marker}` of {registry.package(marker)} gives "
                    f"`{key}` another shape than {next(owners, 'bisect itself')} does. "
                    "Have it rename the key."
                )
        return Kinds(registry, self.common, (*self.classes, added))

    @cached_property
    def properties(self) -> Keys:
        """Every key that an entry may have. One that kinds share has all their descriptions."""
        merged: dict[str, Schema] = {}
        for keys in (*(kind.keys for kind in self.classes), self.common):
            for key, rules in keys.items():
                said = merged.setdefault(key, rules)["description"]
                if rules["description"] not in said:
                    merged[key] = {**merged[key], "description": f"{said} {rules['description']}"}
        return merged

    @property
    def stand_in(self) -> type[K]:
        """The kind that an entry is read as if `pick` found none, to find its other mistakes."""
        return self.classes[0]

    def marked(self, entry: Field) -> list[type[K]]:
        """The kinds that an entry has the marker of, but for markers that are another's keys."""
        found = [kind for kind in self.classes if kind.marker() in entry.declared]
        return [k for k in found if not any(k.marker() in o.keys for o in found if o is not k)]

    def pick(self, entry: Field, owner: str, required: bool = True) -> type[K] | None:
        """The kind of an entry. Reports one with none or several, and keys of other kinds."""
        marked = {kind.marker(): kind for kind in self.marked(entry)}
        marker = entry.one_of(list(marked) or [k.marker() for k in self.classes], owner, required)
        kind = marked.get(marker or "")
        if kind is None and (required or marked):
            return None
        for key in entry.declared:
            if key in self.common or (kind and key in kind.keys) or key not in self.properties:
                continue
            if self.properties[key].get("default") is False and not entry[key].boolean():
                continue
            owners = listed(other.marker() for other in self.classes if key in other.keys)
            why = f"goes with {owners}, not with `{marker}`"
            entry.refuse([key], why if kind else f"has no use without {owners}")
        return kind

    def read(self, kind: type[K], entry: Field, context: object) -> Any:
        """Has a kind read its entry. A plugin's fault becomes a mistake that names its package."""
        try:
            result = cast(Any, kind).read(entry, context)
            if result is None:
                raise TypeError("`read` returned None")
        except Exception as error:
            if isinstance(error, PlanError) or kind.marker() in self.registry.built_in:
                raise
            message = self.registry.blame(kind.marker(), "failed to read this", error)
            entry.problems.fatal(entry.key_spot, message)
        return result


_FROM_PLUGINS: dict[type[Kind], Registry[Any]] = {}  # the kinds that have been loaded


def plugin_fault(error: BaseException) -> str | None:
    """The message that names a plugin, if the exception was raised inside one of its kinds."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        owner = frame.f_locals.get("self", frame.f_locals.get("cls"))
        kind = owner if isinstance(owner, type) else type(owner)
        if registry := _FROM_PLUGINS.get(kind):
            return registry.blame(cast(type[Kind], kind).marker(), "failed", error)
    return None


@contextmanager
def blaming_plugins() -> Iterator[None]:
    """Turns an exception inside a plugin's kind into a KindError that names the plugin."""
    try:
        yield
    except BisectError:
        raise
    except Exception as error:
        if fault := plugin_fault(error):
            raise KindError(fault) from error
        raise


def _shape(rules: Schema) -> Schema:
    return {name: rule for name, rule in rules.items() if name != "description"}


def _package(offer: "EntryPoint") -> str:
    return f"the package {offer.dist.name if offer.dist else offer.module}"


@cache
def _entry_points(path: Collection[str]) -> Mapping[str, Mapping[str, list["EntryPoint"]]]:
    """Those of bisect's groups, by group and name."""
    from importlib.metadata import distributions

    found: dict[str, dict[str, list[EntryPoint]]] = {}
    seen = set()
    for package in distributions(path=list(path)):
        with suppress(Exception):  # any package's metadata may be damaged, and most are no plugin
            offers = [each for each in package.entry_points if each.group.startswith("bisector.")]
            if offers and package.name not in seen:  # of two copies, Python imports the first
                seen.add(package.name)
                for offer in offers:
                    found.setdefault(offer.group, {}).setdefault(offer.name, []).append(offer)
    return found
