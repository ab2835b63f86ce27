"""Reads `toggles`, of which those with `var` are triggers."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from bisector.model.level import Activation, Level
from bisector.model.place import Place
from bisector.plan.field import Field
from bisector.plan.sections.changes import Part, read_change, read_form
from bisector.plan.sections.checks import Checks
from bisector.plan.sections.hosts import Hosts, read_place
from bisector.plan.sections.repro import read_override
from bisector.plan.source.problems import listed
from bisector.services.service import Service
from bisector.toggles.env import EnvChange
from bisector.toggles.flag import FlagChange
from bisector.toggles.toggle import Change, Target, Toggle
from bisector.toggles.variable import VariableChange

Toggles = Mapping[str, Toggle]


@dataclass(frozen=True)
class ToggleReader:
    plan: Field
    hosts: Hosts
    checks: Checks
    services: Mapping[str, Service]
    targets: Mapping[str, Target]  # by service
    repro_place: Place

    def read(self) -> tuple[Toggles, Toggles]:
        """The toggles, and the triggers."""
        toggles: dict[str, Toggle] = {}
        triggers: dict[str, Toggle] = {}
        for entry in self.plan["toggles"].named():
            (triggers if entry["var"] else toggles)[entry.key] = self._toggle(entry)
        return toggles, triggers

    def _toggle(self, entry: Field) -> Toggle:
        form = read_form(entry, entry.key)
        if form == "var":
            changes, default = self._trigger(entry), Level.load
        else:
            changes, default = tuple(self._changes(entry, form)), Level.restart
        takes_effect = self._takes_effect(entry, changes)
        if self.targets and form != "var" and takes_effect == Activation.restart:
            declared = entry["disruption"].level(Level.restart, "a change to a service")
        else:
            declared = entry["disruption"].level(Level.load, "running the repro")
        _check_order(entry, form)
        return Toggle(
            entry.key,
            changes,
            entry.key_spot.position,
            level=declared or default,
            applied_if=entry["applied_if"].names(self.checks, "check"),
            conflicts=self._conflicts(entry),
            by=entry["by"].parsed(_step),
            through=tuple(item.text() or "" for item in entry["through"].each()),
            start=entry["from"].text(),
            takes_effect=takes_effect,
        )

    def _takes_effect(self, entry: Field, changes: tuple[Change, ...]) -> Activation:
        field = entry["takes_effect"]
        how = Activation[field.choice(list(Activation.__members__)) or "restart"]
        if entry["var"]:
            entry.refuse(["takes_effect"], "has no use on a trigger, which changes only the repro")
        elif how < Activation.restart:
            if self.targets and any(isinstance(c, EnvChange | FlagChange) for c in changes):
                field.error(
                    "A process gets its variables and flags only when it starts. "
                    "Remove `takes_effect`."
                )
            for name in {change.target.service for change in changes if how == Activation.reload}:
                if name is None:
                    field.error("This plan has no service to reload. Write at_once, or add one.")
                elif not self.services[name].reload_step:
                    field.error(f"Nothing says how {name} is reloaded. Give it `reload: COMMAND`.")
        return how

    def _trigger(self, entry: Field) -> tuple[Change, ...]:
        entry["service"].names(self.targets, "service")
        name = entry["var"].filled()
        if name is None:
            return ()
        to = read_override(name, entry["var"].spot, entry["to"], self.plan, is_trigger=True)
        for item in entry["through"].each():
            read_override(name, entry["var"].spot, item, self.plan, is_trigger=True)
        found = self.plan.variables.value_of(name)
        return (VariableChange(Target(None, self.repro_place), name, found, to),)

    def _changes(self, entry: Field, form: str | None) -> Iterator[Change]:
        parts = [(entry, form)]
        if form == "all":
            parts = [(part, read_form(part, entry.key)) for part in entry["all"].each()]
            if not parts:
                entry["all"].error("`all` is empty. List the changes that go together.")
        for part, part_form in parts:
            if part_form == "var":
                part["var"].error("A trigger cannot be part of `all`. Make it a toggle of its own.")
            elif part_form and part_form != "all":
                timeout = (part["timeout"] or entry["timeout"]).duration()
                for target in self._targets(entry, part):
                    if part_form not in ("env", "flag"):  # these two belong to the service's start
                        place = read_place(entry, self.hosts, target.place)
                        target = replace(target, place=read_place(part, self.hosts, place))
                    knows = not self.plan["services"][target.service or ""]["commands"]
                    yield read_change(part_form, Part(entry.key, part, target, timeout, knows))

    def _targets(self, entry: Field, part: Field) -> list[Target]:
        named = part["service"] or entry["service"]
        if named.each():
            return [self.targets[name] for name in named.names(self.targets, "service")]
        if len(self.targets) > 1:
            entry.lacks(
                f"The toggle {entry.key} does not say which service it changes. "
                f"Add `service`, with {listed(list(self.targets)[:10])}."
            )
            return []
        return list(self.targets.values()) or [Target(None, self.repro_place)]

    def _conflicts(self, entry: Field) -> tuple[str, ...]:
        section = self.plan["toggles"]
        names = entry["conflicts"].names(section.declared, "toggle")
        # A toggle may name itself, so that a group can share one list. Triggers are tried alone.
        return tuple(name for name in names if name != entry.key and not section[name]["var"])


def _check_order(entry: Field, form: str | None) -> None:
    key = entry.one_of(("by", "through"), f"The toggle {entry.key}", required=False)
    if key is None or form is None:
        return
    end = entry["replace" if form == "find" else "to"]
    if form == "git":
        entry.refuse([key], "has no use with `git`, whose commits are the order")
    elif form == "all":
        entry.refuse([key], "orders the values of a single setting, and `all` has several")
    elif not end:
        entry.lacks(f"`{key}` gives the values on the way to `{end.key}`. Add `{end.key}`.")
    elif key == "by":
        for bound in (end, entry["from"]):
            bound.parsed(_bound)
        if form in ("apply", "find") and not entry["from"]:
            entry.lacks(f"`by` starts at the value as found, which `{form}` hides. Add `from`.")


def _step(text: str) -> str:
    if not re.search("[1-9]", text):
        raise ValueError("Give the step between two values, as in 1, 0.05 or 64mb.")
    return text


def _bound(text: str) -> None:
    if not re.search("[0-9]", text):
        raise ValueError("`by` steps through numbers. For other values, use `through`.")
