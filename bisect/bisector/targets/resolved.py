"""Resolves a plan's toggles against their targets, and gives the patch for any set of flips."""

import posixpath
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from bisector.editing.document import Document, EditError, Splice, overlap
from bisector.editing.unit.files import Unit
from bisector.hosts.fleet import Fleet
from bisector.journal.redaction import Redactor
from bisector.model.errors import Diagnostic, PlanError, Stop
from bisector.model.level import Activation
from bisector.model.secrets import is_secret
from bisector.plan.plan import Plan
from bisector.search.history import Flips
from bisector.services.container import ContainerManager
from bisector.targets.containers import container_edit
from bisector.targets.originals import HostOriginals
from bisector.targets.patch import Patch, Snapshot, within
from bisector.targets.unread import check_read, check_seen_running
from bisector.toggles.ladder import ladder
from bisector.toggles.launch import edited_command
from bisector.toggles.toggle import (
    Change,
    Delivery,
    Effect,
    FileId,
    Reversible,
    Setting,
    Target,
    Toggle,
    shown,
)


@dataclass(frozen=True)
class ResolvedToggle:
    """A toggle, with what it finds on its targets and what it would change there."""

    toggle: Toggle
    settings: tuple[Setting, ...]  # one for each change
    effects: tuple[Effect, ...]  # of the full flip
    values: tuple[str, ...]  # by position, if it is ordered

    @property
    def steps(self) -> int:
        """The position of its full flip."""
        return max(1, len(self.values) - 1)

    @property
    def changes_nothing(self) -> bool:
        """Whether its targets already have the flipped value."""
        return all(effect.changes_nothing for effect in self.effects)

    @property
    def secrets(self) -> list[str]:
        """Its values that are secrets. In a plan, `to` does not say what it is the value of."""
        pairs = zip(self.toggle.changes, self.settings, strict=True)
        named = [(s.label, v) for c, s in pairs if s.is_name for v in (c.to, *self.toggle.through)]
        return [value for label, value in named if value and is_secret(label, value)]

    @property
    def trees(self) -> tuple[FileId, ...]:
        """The folders that it rewrites whole, as a checkout does."""
        pairs = zip(self.toggle.changes, self.settings, strict=True)
        return tuple(FileId(c.target.place.host, s.tree) for c, s in pairs if s.tree)


class ResolvedPlan:
    """A plan with its targets read once, as found. Every patch is spliced from that reading."""

    def __init__(
        self,
        plan: Plan,
        fleet: Fleet,
        redact: Redactor,
        only: Iterable[str] | None = None,
        instead: Mapping[FileId, bytes | None] | None = None,
        values: Mapping[str, str] = {},
    ) -> None:
        """Raises Stop if another campaign holds a target, which may then be flipped.

        `only` names the toggles to resolve, and `values` gives some another value than their `to`.
        """
        self.plan = plan
        self.replicas: dict[str, ResolvedPlan] = {plan.replica: self}  # `resolve` adds the others
        self._originals = HostOriginals(plan, fleet, instead or {})
        self.toggles: dict[str, ResolvedToggle] = {}  # triggers too
        locks = service_locks(plan, fleet)
        _refuse_if_locked(fleet, locks)
        self._originals.survey_containers()
        everything = {**plan.toggles, **plan.triggers}
        names = everything if only is None else only
        mistakes = [self._take(everything[name], values.get(name)) for name in names]
        for file in (*self._originals.files, *(t for s in self.toggles.values() for t in s.trees)):
            locks[file.host].append(file.path)
        _refuse_if_locked(fleet, locks)
        for text in self._originals.texts:
            redact.learn(text)
        redact.add(value for each in self.toggles.values() for value in each.secrets)
        if any(mistakes):
            raise PlanError([mistake for mistake in mistakes if mistake])
        self.snapshot = self._snapshot(locks, fleet)

    def _take(self, toggle: Toggle, value: str | None) -> Diagnostic | None:
        originals = self._originals
        originals.latest = None
        try:
            settings = tuple(change.setting(originals) for change in toggle.changes)
            effects = tuple(
                c.effect(originals, c.to if value is None else value) for c in toggle.changes
            )
            settings = tuple(map(self._if_read, toggle.changes, settings, effects))
            for change, effect in zip(toggle.changes, effects, strict=True):
                check_seen_running(originals.container(change.target), toggle, effect)
            _check_distinct(toggle, settings)
            if value is not None:
                settings = tuple(replace(each, flipped=shown(value)) for each in settings)
            values = ladder(toggle, settings[0]) if value is None else ()
            resolved = self.toggles[toggle.name] = ResolvedToggle(toggle, settings, effects, values)
            self.patch({toggle.name: resolved.steps})  # its own parts must fit together
        except EditError as error:
            line = f":{error.line}" if error.line else ""
            where = f"{originals.latest.path}{line}: " if originals.latest else ""
            return Diagnostic(toggle.position, f"{toggle.name}: {where}{error.message}")
        return None

    def _if_read(self, change: Change, setting: Setting, effect: Effect) -> Setting:
        """Raises EditError if the service does not read the edit, or adds a warning."""
        service = self.plan.services.get(change.target.service or "")
        doubt = check_read(self._originals, service, change.target, effect) if service else None
        return replace(setting, warning=" ".join(filter(None, [setting.warning, doubt])) or None)

    def _snapshot(self, locks: Mapping[str, list[str]], fleet: Fleet) -> Snapshot:
        reads: dict[str, set[FileId]] = defaultdict(set)
        commands: dict[str, Reversible] = {}
        at_once: dict[str, frozenset[str]] = {}
        delivered: dict[str, list[Delivery]] = defaultdict(list)
        images: dict[str, tuple[str, ...]] = defaultdict(tuple)
        for name, resolved in self.toggles.items():
            if name not in self.plan.triggers:
                patch = self.patch({name: resolved.steps})
                for service, edit in patch.containers.items():
                    images[service] += (edit.image,) if edit.image else ()
                commands.update(patch.commands)
                if resolved.toggle.takes_effect == Activation.at_once:
                    at_once |= dict.fromkeys(patch.commands, resolved.toggle.services)
                for _, service, delivery in patch.deliveries:
                    delivered[service].append(delivery)
                for service in patch.services:
                    reads[service].update(patch.files)
        return Snapshot(
            dict(self._originals.files),
            {service: frozenset(files) for service, files in reads.items()},
            commands,
            {host: tuple(dict.fromkeys(names)) for host, names in locks.items()},
            {
                name: service.manager.followers(fleet.reader(service.place.host))
                for name, service in self.plan.services.items()
            },
            dict(delivered),
            {service: tuple(self._computed(service)) for service in delivered},
            self._originals.links,
            at_once,
            self._originals.containers,
            dict(images),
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
        """The flips that take each of these toggles all the way."""
        return {name: self.toggles[name].steps for name in names}

    def patch(self, flips: Flips) -> Patch:
        """What a boot with these flips puts in place."""
        splices: dict[FileId, list[Splice]] = defaultdict(list)
        env: dict[str | None, dict[str, str | None]] = defaultdict(dict)
        handed: dict[Target, list[Effect]] = defaultdict(list)
        commands: dict[str, Reversible] = {}
        variables: dict[str, str] = {}
        deliveries = []
        chosen = [resolved for name, resolved in self.toggles.items() if name in flips]
        for resolved in chosen:
            name, changes = resolved.toggle.name, resolved.toggle.changes
            effects = resolved.effects
            if resolved.values:
                value = resolved.values[flips[name]]
                if flips[name] < resolved.steps or resolved.trees:  # a branch's name may move
                    effects = tuple(change.effect(self._originals, value) for change in changes)
            for index, (change, effect) in enumerate(zip(changes, effects, strict=True)):
                service = change.target.service
                if effect.by_manager or effect.image:
                    handed[change.target] += [effect] if effect.splices or effect.image else []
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
        patch = Patch(
            files,
            dict(env),
            commands,
            variables,
            tuple(deliveries),
            activations(resolved.toggle for resolved in chosen),
            tuple(tree for resolved in chosen for tree in resolved.trees),
        )
        early = [r.toggle.name for r in chosen if r.toggle.takes_effect > Activation.at_once]
        if len(early) < len(chosen):
            patch = replace(patch, early_files=self.patch({n: flips[n] for n in early}).files)
        return _hand_to_managers(self.plan, self._originals, patch, handed, splices)

    def in_files(self, patch: Patch) -> Patch:
        """The patch with each container's edit written into the files that define it.

        Raises EditError if one cannot be. `snapshot_with` has those files as found.
        """
        files = dict(patch.files)
        for name, edit in patch.containers.items():
            service = self.plan.services[name]
            assert isinstance(service.manager, ContainerManager)
            found = self._originals.containers[name]
            ids = {path: self._originals.locate(service.place, path) for path in found.files}
            documents = {
                path: Document.decode(files.get(file) or self._originals.files[file] or b"")
                for path, file in ids.items()
            }
            edited = service.manager.edited_files(documents, found, edit)
            files |= {ids[path]: data for path, data in edited.items()}
        containers = {n: replace(edit, is_in_files=True) for n, edit in patch.containers.items()}
        return replace(patch, files=files, containers=containers)

    def snapshot_with(self, patch: Patch) -> Snapshot:
        """The snapshot, with those files of a patch that no toggle edits in place."""
        more = {f: self._originals.files[f] for f in patch.files if f not in self.snapshot.files}
        locks = {
            host: (*names, *(file.path for file in more if file.host == host))
            for host, names in self.snapshot.locks.items()
        }
        reads = {
            name: files.union(more if name in patch.containers else ())
            for name, files in self.snapshot.reads.items()
        }
        return replace(
            self.snapshot, files={**self.snapshot.files, **more}, locks=locks, reads=reads
        )


def _check_distinct(toggle: Toggle, settings: Iterable[Setting]) -> None:
    """Refuses a toggle whose parts cannot be made together, as two keys added to one flag."""
    pairs = zip(toggle.changes, settings, strict=True)
    named = [(change.target, each.identity) for change, each in pairs if each.is_exclusive]
    if twice := next((each[1] for each in named if named.count(each) > 1), None):
        raise EditError(
            f"it adds or removes several keys of {twice}. Give its whole value instead."
        )


def service_locks(plan: Plan, fleet: Fleet) -> dict[str, list[str]]:
    """The name of each service's lock, by host."""
    locks: dict[str, list[str]] = defaultdict(list)
    for service in plan.services.values():
        reader = fleet.reader(service.place.host)
        locks[service.place.host].append(service.manager.lock(reader, service.place))
    return locks


def _refuse_if_locked(fleet: Fleet, locks: Mapping[str, list[str]]) -> None:
    for host, names in locks.items():
        if holder := fleet.reader(host).holder(names):
            raise Stop("locked", f"On {host}, {holder}")


def _hand_to_managers(
    plan: Plan,
    originals: HostOriginals,
    patch: Patch,
    effects: Mapping[Target, Sequence[Effect]],
    in_place: Mapping[FileId, Sequence[Splice]],
) -> Patch:
    """Puts `effects` and each service's variables into a drop-in, a start command or a container.

    `in_place` are the boot's other edits. A drop-in repeats those that it would otherwise hide.
    """
    files, env = dict(patch.files), dict(patch.env)
    starts, drop_ins = {}, {}
    containers = {}
    for name, container in originals.containers.items():
        own = [each for target, mine in effects.items() if target.service == name for each in mine]
        if own or name in env:
            containers[name] = container_edit(container, own, env.pop(name, {}))
            manager = plan.services[name].manager
            assert isinstance(manager, ContainerManager)
            manager.check(containers[name])
    for target, mine in effects.items():
        if mine and (command := originals.command(target)):
            splices = [splice for effect in mine for splice in effect.splices]
            starts[str(target.service)] = edited_command(command, splices)
        elif mine and (unit := originals.loaded_unit(target)):
            path = plan.services[str(target.service)].manager.env_file()
            drop_ins[target.service] = _drop_in(unit, str(path), target, mine, in_place)
    for name, service in plan.services.items():
        if (name in env or name in drop_ins) and (path := service.manager.env_file()):
            file = originals.locate(service.place, path)
            variables = service.manager.env_text(env.pop(name)) if name in env else ""
            added = (variables + drop_ins.get(name, "")).encode(errors="surrogateescape")
            found = originals.files[file]  # an earlier fix may have left one
            files[file] = found + b"\n" + added if found else added
    return replace(patch, files=files, env=env, starts=starts, containers=containers)


def _drop_in(
    unit: Unit,
    path: str,
    target: Target,
    effects: Sequence[Effect],
    in_place: Mapping[FileId, Sequence[Splice]],
) -> str:
    def edited(more: Sequence[Effect]) -> Unit:
        return unit.edited(
            lambda file: [
                *in_place.get(FileId(target.place.host, file.path), ()),
                *(s for e in more if e.file and e.file.path == file.path for s in e.splices),
            ]
        )

    for effect in effects:
        own = effect.file.path if effect.file else ""
        if own.endswith(".conf") and posixpath.basename(own) > posixpath.basename(path):
            raise EditError(
                f"systemd reads this drop-in after {posixpath.basename(path)}, so it would win. "
                f"Give {target.service} `launch: {{file: {own}}}`, to edit it in place."
            )
    return edited(()).drop_in(edited(effects))


def conflicts(toggles: Mapping[str, ResolvedToggle]) -> dict[str, frozenset[str]]:
    """The toggles never flipped with each: those that it names, or that edit the same setting."""
    by_setting: dict[Hashable, list[str]] = defaultdict(list)
    by_file: dict[FileId, list[tuple[str, tuple[Splice, ...]]]] = defaultdict(list)
    for name, each in toggles.items():
        parts = zip(each.toggle.changes, each.settings, each.effects, strict=True)
        for change, setting, effect in parts:
            if setting.is_name:
                where = effect.file or change.target
                by_setting[setting.tree or (where, setting.identity or setting.label)].append(name)
            if effect.file and effect.splices:
                by_file[effect.file].append((name, effect.splices))
    pairs = [(name, other) for name, s in toggles.items() for other in s.toggle.conflicts]
    pairs += [pair for names in by_setting.values() for pair in combinations(names, 2)]
    for file, edits in by_file.items():
        pairs += [(a, b) for (a, one), (b, two) in combinations(edits, 2) if overlap(one, two)]
        # At another revision the file may not be what its edits were made for.
        checkouts = [n for n, s in toggles.items() if any(within(file, tree) for tree in s.trees)]
        pairs += [(checkout, name) for checkout in checkouts for name, _ in edits]
    found: dict[str, set[str]] = {name: set() for name in toggles}
    for a, b in pairs:
        if a != b and a in found and b in found:
            found[a].add(b)
            found[b].add(a)
    return {name: frozenset(others) for name, others in found.items()}


def gentlest_toggles(plan: Plan) -> list[Toggle]:
    """The toggles of the least disruptive level, with which a search begins."""
    level = min((toggle.level for toggle in plan.toggles.values()), default=None)
    return [toggle for toggle in plan.toggles.values() if toggle.level == level]


def activations(toggles: Iterable[Toggle]) -> dict[str, Activation]:
    """For each service that these toggles change, the strongest means that one of them needs."""
    ordered = sorted(toggles, key=lambda toggle: toggle.takes_effect)
    return {name: toggle.takes_effect for toggle in ordered for name in toggle.services}
