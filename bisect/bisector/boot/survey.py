"""The plan held against its targets. Any boot's setup is a pure function of this and its flips."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from bisector.boot.managers import hand_to_managers
from bisector.boot.originals import HostOriginals
from bisector.boot.setup import Estate, Setup
from bisector.boot.unread import check_read
from bisector.editing.document import EditError, Splice
from bisector.hosts.fleet import Fleet
from bisector.journal.redaction import Redactor
from bisector.model.errors import Diagnostic, PlanError, Stop
from bisector.plan.plan import Plan
from bisector.search.history import Flips
from bisector.toggles.flag import FlagChange
from bisector.toggles.ladder import ladder
from bisector.toggles.toggle import (
    Change,
    Delivery,
    Effect,
    FileId,
    Reversible,
    Setting,
    Target,
    Toggle,
)


@dataclass(frozen=True)
class Surveyed:
    toggle: Toggle
    settings: tuple[Setting, ...]  # one for each change
    effects: tuple[Effect, ...]  # of the full flip
    values: tuple[str, ...]  # by position, if it is ordered

    @property
    def steps(self) -> int:
        return max(1, len(self.values) - 1)

    @property
    def changes_nothing(self) -> bool:
        return all(effect.changes_nothing for effect in self.effects)

    @property
    def trees(self) -> tuple[FileId, ...]:
        pairs = zip(self.toggle.changes, self.settings, strict=True)
        return tuple(FileId(c.target.place.host, s.tree) for c, s in pairs if s.tree)


class Survey:
    def __init__(
        self,
        plan: Plan,
        fleet: Fleet,
        redact: Redactor,
        only: Iterable[str] | None = None,
        instead: Mapping[FileId, bytes | None] | None = None,
    ) -> None:
        """Raises Stop if another campaign holds a target, which may then be flipped."""
        self._plan = plan
        self._originals = HostOriginals(plan, fleet, instead or {})
        self.toggles: dict[str, Surveyed] = {}  # triggers too
        locks = service_locks(plan, fleet)
        _refuse_if_locked(fleet, locks)
        everything = {**plan.toggles, **plan.triggers}
        mistakes = [self._take(everything[name]) for name in (everything if only is None else only)]
        for file in (*self._originals.files, *(t for s in self.toggles.values() for t in s.trees)):
            locks[file.host].append(file.path)
        _refuse_if_locked(fleet, locks)
        for text in self._originals.texts:
            redact.learn(text)
        if any(mistakes):
            raise PlanError([mistake for mistake in mistakes if mistake])
        self.estate = self._estate(locks, fleet)

    def _take(self, toggle: Toggle) -> Diagnostic | None:
        originals = self._originals
        originals.latest = None
        try:
            settings = tuple(change.setting(originals) for change in toggle.changes)
            effects = tuple(change.effect(originals, change.to) for change in toggle.changes)
            settings = tuple(map(self._if_read, toggle.changes, settings, effects))
            _check_distinct(toggle, settings)
            values = ladder(toggle, settings[0])
            surveyed = self.toggles[toggle.name] = Surveyed(toggle, settings, effects, values)
            self.setup({toggle.name: surveyed.steps})  # its own parts must fit together
        except EditError as error:
            line = f":{error.line}" if error.line else ""
            where = f"{originals.latest.path}{line}: " if originals.latest else ""
            return Diagnostic(toggle.position, f"{toggle.name}: {where}{error.message}")
        return None

    def _if_read(self, change: Change, setting: Setting, effect: Effect) -> Setting:
        """Raises EditError if the service does not read the edit, or adds a warning."""
        service = self._plan.services.get(change.target.service or "")
        doubt = check_read(self._originals, service, change.target, effect) if service else None
        return replace(setting, warning=" ".join(filter(None, [setting.warning, doubt])) or None)

    def _estate(self, locks: Mapping[str, list[str]], fleet: Fleet) -> Estate:
        reads: dict[str, set[FileId]] = defaultdict(set)
        commands: dict[str, Reversible] = {}
        delivered: dict[str, list[Delivery]] = defaultdict(list)
        for name, surveyed in self.toggles.items():
            if name not in self._plan.triggers:
                setup = self.setup({name: surveyed.steps})
                commands.update(setup.commands)
                for _, service, delivery in setup.deliveries:
                    delivered[service].append(delivery)
                for service in setup.services:
                    reads[service].update(setup.files)
        return Estate(
            dict(self._originals.files),
            {service: frozenset(files) for service, files in reads.items()},
            commands,
            {host: tuple(dict.fromkeys(names)) for host, names in locks.items()},
            {
                name: service.manager.followers(fleet.reader(service.place.host))
                for name, service in self._plan.services.items()
            },
            dict(delivered),
            {service: tuple(self._computed(service)) for service in delivered},
            self._originals.links,
        )

    def _computed(self, service: str) -> Iterator[str]:
        """The variables and flags whose value as found is an expansion, such as $RANDOM."""
        for each in self.toggles.values():
            for change, setting, effect in zip(
                each.toggle.changes, each.settings, each.effects, strict=True
            ):
                if (
                    change.target.service == service
                    and effect.delivery
                    and {*"$`"} & {*setting.found}
                ):
                    yield effect.delivery.name

    def full(self, names: Iterable[str]) -> Flips:
        return {name: self.toggles[name].steps for name in names}

    def setup(self, flips: Flips) -> Setup:
        splices: dict[FileId, list[Splice]] = defaultdict(list)
        env: dict[str | None, dict[str, str | None]] = defaultdict(dict)
        handed: dict[Target, list[Effect]] = defaultdict(list)
        commands: dict[str, Reversible] = {}
        variables: dict[str, str] = {}
        deliveries = []
        chosen = [surveyed for name, surveyed in self.toggles.items() if name in flips]
        for surveyed in chosen:
            name, changes = surveyed.toggle.name, surveyed.toggle.changes
            effects = surveyed.effects
            if surveyed.values:
                value = surveyed.values[flips[name]]
                if flips[name] < surveyed.steps or surveyed.trees:  # a branch's name may move
                    effects = tuple(change.effect(self._originals, value) for change in changes)
            for index, (change, effect) in enumerate(zip(changes, effects, strict=True)):
                service = change.target.service
                if effect.by_manager:
                    handed[change.target] += [effect] if effect.splices else []
                elif effect.file and effect.splices:
                    splices[effect.file] += effect.splices
                if effect.env:
                    env[service].update(effect.env)
                # Services that share a folder share one run of a toggle's commands.
                if effect.commands and effect.commands not in [e.commands for e in effects[:index]]:
                    commands[f"revert {name}" + (f" ({index + 1})" if index else "")] = (
                        effect.commands
                    )
                if effect.delivery and service:
                    deliveries.append((name, service, effect.delivery))
                variables.update(effect.variables)
        files = {
            file: self._originals.document(file).render(edits) for file, edits in splices.items()
        }
        setup = Setup(
            files,
            dict(env),
            commands,
            variables,
            tuple(deliveries),
            frozenset(service for surveyed in chosen for service in surveyed.toggle.services),
            tuple(tree for surveyed in chosen for tree in surveyed.trees),
        )
        return hand_to_managers(self._plan, self._originals, setup, handed, splices)


def _check_distinct(toggle: Toggle, settings: Iterable[Setting]) -> None:
    """Keys that are added to one flag's JSON, or removed from it, cannot be made together."""
    pairs = zip(toggle.changes, settings, strict=True)
    named = [(c.target, s.identity) for c, s in pairs if isinstance(c, FlagChange) and c.key]
    if twice := next((each[1] for each in named if named.count(each) > 1), None):
        raise EditError(
            f"it adds or removes several keys of {twice}. Give its whole value instead."
        )


def service_locks(plan: Plan, fleet: Fleet) -> dict[str, list[str]]:
    locks: dict[str, list[str]] = defaultdict(list)
    for service in plan.services.values():
        reader = fleet.reader(service.place.host)
        locks[service.place.host].append(service.manager.lock(reader, service.place))
    return locks


def _refuse_if_locked(fleet: Fleet, locks: Mapping[str, list[str]]) -> None:
    for host, names in locks.items():
        if holder := fleet.reader(host).holder(names):
            raise Stop("locked", f"On {host}, {holder}")
