"""Reads `toggles`, of which those with `var` are triggers."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from bisector.model.level import Activation, Level
from bisector.model.place import LOCAL, Place
from bisector.parsing.field import Field
from bisector.parsing.problems import listed
from bisector.plan.sections.checks import Checks
from bisector.plan.sections.hosts import Hosts, read_place
from bisector.plan.sections.repro import read_repro_value
from bisector.registry import Kinds
from bisector.repro.repro import Repro
from bisector.services.container import ContainerManager
from bisector.services.service import Service
from bisector.toggles.toggle import Change, Group, Target, Toggle, ToggleContext

Toggles = Mapping[str, Toggle]


@dataclass(frozen=True)
class ToggleReader:
    """Reads `toggles`, against the parts of the plan that have been read before it."""

    plan: Field
    kinds: Kinds[Change]
    hosts: Hosts
    checks: Checks
    services: Mapping[str, Service]
    targets: Mapping[str, Target]  # by service
    repro: Repro | None
    shared: Collection[str] = ()  # the services of no replica, which are not among `targets`

    def read(self) -> tuple[Toggles, Toggles]:
        """The toggles, and the triggers."""
        toggles: dict[str, Toggle] = {}
        triggers: dict[str, Toggle] = {}
        for entry in self.plan["toggles"].named():
            (triggers if self._is_trigger(entry) else toggles)[entry.key] = self._toggle(entry)
        return toggles, triggers

    def _is_trigger(self, entry: Field) -> bool:
        return any(kind.is_trigger for kind in self.kinds.marked(entry))

    def _toggle(self, entry: Field) -> Toggle:
        kind = self._kind(entry, entry.key)
        changes: tuple[Change, ...]
        if kind and kind.is_trigger:
            entry["service"].names(self.targets, "service")
            changes, default = (self._change(kind, entry.key, entry, self._on_repro),), Level.load
        else:
            changes, default = tuple(self._changes(entry, kind)), Level.restart
        takes_effect = self._takes_effect(entry, changes)
        if self.targets and default == Level.restart and takes_effect == Activation.restart:
            declared = entry["disruption"].level(Level.restart, "a change to a service")
        else:
            declared = entry["disruption"].level(Level.load, "running the repro")
        _check_order(entry, kind)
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
        if self._is_trigger(entry):
            entry.refuse(["takes_effect"], "has no use on a trigger, which changes only the repro")
        elif how < Activation.restart:
            if self.targets and (at_start := [c.marker() for c in changes if c.needs_restart]):
                field.error(
                    f"A process takes up `{at_start[0]}` only when it starts. "
                    "Remove `takes_effect`."
                )
            for name in {change.target.service for change in changes if how == Activation.reload}:
                if name is None:
                    field.error("This plan has no service to reload. Write at_once, or add one.")
                elif not self.services[name].reload_step:
                    field.error(f"Nothing says how {name} is reloaded. Give it `reload: COMMAND`.")
        return how

    def _kind(self, entry: Field, toggle: str) -> type[Change] | None:
        """The kind of a toggle, or of one part of it. Reports keys that the kind lacks."""
        kind = self.kinds.pick(entry, f"The toggle {toggle}")
        if kind is None:
            return None
        for key in kind.required:
            if not entry[key]:
                entry.lacks(f"The toggle {toggle} has `{kind.marker()}` but no `{key}`. Add it.")
        value, removes = entry[kind.value_key], entry["remove"].boolean()
        if value and removes:
            value.error(f"The toggle {toggle} has both `{value.key}` and `remove`. Keep only one.")
        elif kind.needs_value(entry) and not value and not removes:
            entry.lacks(
                f"The toggle {toggle} has no new value. Add `{value.key}`, or `remove: true`."
            )
        return kind

    def _changes(self, entry: Field, kind: type[Change] | None) -> Iterator[Change]:
        parts = [(entry, kind)]
        if kind is Group:
            parts = [(part, self._kind(part, entry.key)) for part in entry["all"].each()]
            if not parts:
                entry["all"].error("`all` is empty. List the changes that go together.")
        for part, part_kind in parts:
            if part_kind and part_kind.is_trigger:
                part[part_kind.marker()].error(
                    "A trigger cannot be part of `all`. Make it a toggle of its own."
                )
            elif part_kind and part_kind is not Group:
                timeout = (part["timeout"] or entry["timeout"]).duration()
                for target in self._targets(entry, part):
                    if "host" in part_kind.keys:
                        place = read_place(entry, self.hosts, target.place)
                        target = replace(target, place=read_place(part, self.hosts, place))
                    yield self._change(part_kind, entry.key, part, target, timeout)

    def _change(
        self,
        kind: type[Change],
        toggle: str,
        part: Field,
        target: Target,
        timeout: float | None = None,
    ) -> Change:
        service = self.services.get(target.service or "")
        knows_command = service is not None and service.manager.knows_command
        repro_value = partial(read_repro_value, self.plan, self.repro, is_trigger=True)
        is_container = service is not None and isinstance(service.manager, ContainerManager)
        is_copy = service is not None and service.manager.is_copy
        context = ToggleContext(
            toggle, target, timeout, knows_command, repro_value, is_container, is_copy
        )
        change: Change = self.kinds.read(kind, part, context)
        return change

    @property
    def _on_repro(self) -> Target:
        return Target(None, self.repro.place if self.repro else Place(LOCAL, self.hosts[LOCAL].dir))

    def _targets(self, entry: Field, part: Field) -> list[Target]:
        named = part["service"] or entry["service"]
        if shared := [item for item in named.each() if item.text() in self.shared]:
            shared[0].error(
                f"All replicas share {shared[0].text()}, so it cannot be toggled. To give each its "
                "own, use a variable such as ${{ replica.port }} in that service."
            )
            return []
        if named.each():
            return [self.targets[name] for name in named.names(self.targets, "service")]
        if len(self.targets) > 1:
            entry.lacks(
                f"The toggle {entry.key} does not say which service it changes. "
                f"Add `service`, with {listed(list(self.targets)[:10])}."
            )
            return []
        return list(self.targets.values()) or [self._on_repro]

    def _conflicts(self, entry: Field) -> tuple[str, ...]:
        section = self.plan["toggles"]
        names = entry["conflicts"].names(section.declared, "toggle")
        # A toggle may name itself, so that a group can share one list. Triggers are tried alone.
        return tuple(
            name for name in names if name != entry.key and not self._is_trigger(section[name])
        )


def _check_order(entry: Field, kind: type[Change] | None) -> None:
    key = entry.one_of(("by", "through"), f"The toggle {entry.key}", required=False)
    if key is None or kind is None:
        return
    end, marker = entry[kind.value_key], kind.marker()
    if kind.ordered_by:
        entry.refuse([key], f"has no use with `{marker}`, whose {kind.ordered_by} are the order")
    elif kind is Group:
        entry.refuse([key], "orders the values of a single setting, and `all` has several")
    elif not end:
        entry.lacks(f"`{key}` gives the values on the way to `{end.key}`. Add `{end.key}`.")
    elif key == "by":
        for bound in (end, entry["from"]):
            bound.parsed(_bound)
        if kind.hides_found and not entry["from"]:
            entry.lacks(f"`by` starts at the value as found, which `{marker}` hides. Add `from`.")


def _step(text: str) -> str:
    if not re.search("[1-9]", text):
        raise ValueError("Give the step between two values, as in 1, 0.05 or 64mb.")
    return text


def _bound(text: str) -> None:
    if not re.search("[0-9]", text):
        raise ValueError("`by` steps through numbers. For other values, use `through`.")
