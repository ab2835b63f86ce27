"""Remembers a campaign's targets as found, and tells how they have changed since."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from bisector.engine.outline import setting_outlines
from bisector.hosts.fleet import Fleet
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.journal.redaction import Redactor
from bisector.journal.state import State
from bisector.plan.plan import Plan
from bisector.remote.keeper.disk import digest
from bisector.targets.patch import changed_lines, line_prints
from bisector.targets.resolved import ResolvedPlan, service_locks
from bisector.toggles.toggle import FileId

_REVISIONS = "as checked out by"  # in the name of a hash that is not a file's
_PRINTS = "evidence/as-found.json"


def _contents(resolved: ResolvedPlan) -> dict[str, bytes | None]:
    """What each target of any replica holds, by the name under which the journal has its hash."""
    files = (item for each in resolved.replicas.values() for item in each.snapshot.files.items())
    return {f"{file.host}:{file.path}": data for file, data in files}


def target_hashes(resolved: ResolvedPlan) -> dict[str, str | None]:
    """A hash of each file that a toggle may edit, each container, and each tree's revisions."""
    found = {name: digest(data) for name, data in _contents(resolved).items()}
    for replica, its in resolved.replicas.items():
        for name, container in its.snapshot.containers.items():  # these names have no host
            where = f" of {replica}" if replica else ""
            found[f"The container {name}{where}"] = container.fingerprint
    for each in (toggle for its in resolved.replicas.values() for toggle in its.toggles.values()):
        for tree in each.trees:
            revisions = [(each.found, each.flipped) for each in each.settings if each.tree]
            found[f"{tree.host}:{tree.path} {_REVISIONS} {each.toggle.name}"] = digest(
                repr(revisions).encode()
            )
    return found


def target_files(state: State) -> dict[FileId, str | None]:
    """The hash as found of each target file."""
    named = ((name.partition(":"), found) for name, found in state.opened.files.items())
    return {
        FileId(host, path): found
        for (host, _, path), found in named
        if path and _REVISIONS not in path
    }


def locks_on(state: State, plan: Plan, fleet: Fleet) -> list[str]:
    """Who holds the campaign's services or files now, if anyone does."""
    names: dict[str, list[str]] = defaultdict(list)
    for host, locks in (
        i for each in plan.each.values() for i in service_locks(each, fleet).items()
    ):
        names[host] += locks
    for name in state.opened.files:
        host, _, path = name.partition(":")
        names[host].append(path.partition(f" {_REVISIONS} ")[0])
    held = {
        host: fleet.reader(host).holder(locks)
        for host, locks in names.items()
        if host in fleet.specs
    }
    return [f"On {host}, {holder}" for host, holder in held.items() if holder]


def remember_lines(resolved: ResolvedPlan, journal: Journal) -> None:
    """Stores a print of each target's lines, to show later which of them were edited."""
    prints = {name: line_prints(data) for name, data in _contents(resolved).items()}
    with suppress(OSError):  # it only makes a later message better
        journal.folder.write(_PRINTS, json.dumps(prints))


def changed_targets(
    resolved: ResolvedPlan,
    state: State,
    folder: Folder,
    redact: Redactor,
    new: Collection[str] = (),
) -> str:
    """How the targets differ from what the campaign found. Empty if they do not.

    `new` are the toggles that the plan has gained or redefined since, which may read other targets.
    """
    then = state.opened.files
    data, replicas = _contents(resolved), resolved.replicas
    # A replica that has joined since brings targets of its own.
    met = [its for name, its in replicas.items() if not name or state.replica(name).fingerprint]
    old = [each for its in met for name, each in its.toggles.items() if name not in new]
    has_joined = len(met) < len(replicas)
    known = {f"{e.file.host}:{e.file.path}" for each in old for e in each.effects if e.file}
    prints = {}
    with suppress(OSError, ValueError):
        prints = json.loads((folder.path / _PRINTS).read_text())
    said = []
    for name, now in target_hashes(resolved).items():
        is_new = name.partition(f" {_REVISIONS} ")[2] in new or name not in {*then, *known}
        is_brought = has_joined and name not in {*then, *known}
        if not (new and is_new) and not is_brought and (name not in then or then[name] != now):
            said.append(f"{name} has changed since the campaign began.")
            if name in prints and name in data:
                said.append(changed_lines(prints[name], data[name]))
    return redact("\n".join(filter(None, said or _changed_settings(resolved, state, redact, new))))


def _changed_settings(
    resolved: ResolvedPlan, state: State, redact: Redactor, new: Collection[str]
) -> Iterator[str]:
    """Settings that live in no file, such as a variable that someone has since exported."""
    for name, then in state.outline.toggles.items():
        if each := resolved.toggles.get(name):
            outlines = setting_outlines(each)
            now, found = [redact(s.found) for s in outlines], [s.found for s in then.settings]
            is_in_a_file = any(effect.file or effect.commands for effect in each.effects)
            if name in new:
                is_alike = [redact(s.label) for s in outlines] == [s.label for s in then.settings]
                is_alike &= tuple(sorted(each.toggle.services)) == then.services
                differs = is_alike and now != found and (bool(each.trees) or not is_in_a_file)
            else:
                differs = each.changes_nothing != then.changes_nothing
                differs |= now != found and not is_in_a_file
            if differs:
                yield (
                    f"{', '.join(each.label for each in then.settings)} was {', '.join(found)} "
                    f"when the campaign began, and is {', '.join(now)} now."
                )
            # A kind may read its order from the target, and boots are stored by position in it.
            elif (
                name not in new
                and any(setting.values for setting in each.settings)
                and then.values != tuple(map(redact, each.values))
            ):
                yield f"The values of {name} are not those that the campaign began with."


def changed_files(files: Mapping[FileId, str | None], fleet: Fleet) -> list[str]:
    """A sentence for each of these files that no longer has its hash."""
    return [
        f"{file.host}:{file.path} has changed."
        for file, then in files.items()
        if file.host in fleet.specs and digest(fleet.reader(file.host).file(file.path).data) != then
    ]
