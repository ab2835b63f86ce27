"""The plan held against its targets. Any boot's setup is a pure function of this and its flips."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from bisector.boot.ground import HostGround
from bisector.boot.setup import Estate, Setup
from bisector.editing.document import EditError, Splice
from bisector.hosts.fleet import Fleet
from bisector.journal.redaction import Redactor
from bisector.model.errors import Diagnostic, PlanError, Stop
from bisector.plan.plan import Plan
from bisector.search.history import Flips
from bisector.toggles.ladder import ladder
from bisector.toggles.toggle import Effect, FileId, Reversible, Setting, Toggle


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
        self._ground = HostGround(plan, fleet, instead or {})
        self.toggles: dict[str, Surveyed] = {}  # triggers too
        locks = _service_locks(plan, fleet)
        _refuse_if_locked(fleet, locks)
        everything = {**plan.toggles, **plan.triggers}
        mistakes = [self._take(everything[name]) for name in (everything if only is None else only)]
        for file in (*self._ground.files, *(t for s in self.toggles.values() for t in s.trees)):
            locks[file.host].append(file.path)
        _refuse_if_locked(fleet, locks)
        for file in self._ground.files:
            redact.learn(self._ground.document(file).text)
        if any(mistakes):
            raise PlanError([mistake for mistake in mistakes if mistake])
        self.estate = self._estate(locks, fleet)

    def _take(self, toggle: Toggle) -> Diagnostic | None:
        ground = self._ground
        ground.latest = None
        try:
            settings = tuple(change.setting(ground) for change in toggle.changes)
            effects = tuple(change.effect(ground, change.to) for change in toggle.changes)
            values = ladder(toggle, settings[0])
            surveyed = self.toggles[toggle.name] = Surveyed(toggle, settings, effects, values)
            self.setup({toggle.name: surveyed.steps})  # its own parts must fit together
        except EditError as error:
            line = f":{error.line}" if error.line else ""
            where = f"{ground.latest.path}{line}: " if ground.latest else ""
            return Diagnostic(toggle.position, f"{toggle.name}: {where}{error.message}")
        return None

    def _estate(self, locks: Mapping[str, list[str]], fleet: Fleet) -> Estate:
        reads: dict[str, set[FileId]] = defaultdict(set)
        commands: dict[str, Reversible] = {}
        for name, surveyed in self.toggles.items():
            if name not in self._plan.triggers:
                setup = self.setup({name: surveyed.steps})
                commands.update(setup.commands)
                for service in setup.services:
                    reads[service].update(setup.files)
        return Estate(
            dict(self._ground.files),
            {service: frozenset(files) for service, files in reads.items()},
            commands,
            {host: tuple(dict.fromkeys(names)) for host, names in locks.items()},
            {
                name: service.manager.followers(fleet.reader(service.place.host))
                for name, service in self._plan.services.items()
            },
        )

    def full(self, names: Iterable[str]) -> Flips:
        return {name: self.toggles[name].steps for name in names}

    def setup(self, flips: Flips) -> Setup:
        splices: dict[FileId, list[Splice]] = defaultdict(list)
        env: dict[str | None, dict[str, str | None]] = defaultdict(dict)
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
                    effects = tuple(change.effect(self._ground, value) for change in changes)
            for index, (change, effect) in enumerate(zip(changes, effects, strict=True)):
                service = change.target.service
                if effect.file and effect.splices:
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
        files = {file: self._ground.document(file).render(edits) for file, edits in splices.items()}
        setup = Setup(
            files,
            dict(env),
            commands,
            variables,
            tuple(deliveries),
            frozenset(service for surveyed in chosen for service in surveyed.toggle.services),
            tuple(tree for surveyed in chosen for tree in surveyed.trees),
        )
        return self._with_env_files(setup)

    def _with_env_files(self, setup: Setup) -> Setup:
        """Moves a service's environment into a file, if its manager reads one."""
        files, env = dict(setup.files), dict(setup.env)
        for name, service in self._plan.services.items():
            if name in env and (path := service.manager.env_file()):
                file = self._ground.locate(service.place, path)
                found = self._ground.files[file]  # an earlier fix may have left one
                added = service.manager.env_text(env.pop(name)).encode()
                files[file] = found + b"\n" + added if found else added
        return replace(setup, files=files, env=env)


def _service_locks(plan: Plan, fleet: Fleet) -> dict[str, list[str]]:
    locks: dict[str, list[str]] = defaultdict(list)
    for service in plan.services.values():
        reader = fleet.reader(service.place.host)
        locks[service.place.host].append(service.manager.lock(reader, service.place))
    return locks


def _refuse_if_locked(fleet: Fleet, locks: Mapping[str, list[str]]) -> None:
    for host, names in locks.items():
        if holder := fleet.reader(host).holder(names):
            raise Stop("locked", f"On {host}, {holder}")
