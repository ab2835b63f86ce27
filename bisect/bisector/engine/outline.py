"""What a campaign remembers of its plan and its targets, and how they have changed since."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from bisector.engine.costs import MOST_TRIES
from bisector.hosts.fleet import Fleet
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.journal.outline import (
    STATES,
    HypothesisOutline,
    Outline,
    SettingOutline,
    ToggleOutline,
)
from bisector.journal.redaction import HIDDEN, Redactor
from bisector.journal.state import State
from bisector.model.durations import show_duration
from bisector.model.secrets import is_secret
from bisector.plan.plan import Plan
from bisector.plan.schedule import schedule
from bisector.remote.keeper.disk import digest
from bisector.targets.patch import changed_lines, diff_of, line_prints
from bisector.targets.resolved import ResolvedPlan, ResolvedToggle, service_locks
from bisector.toggles.toggle import FileId, Setting, Toggle


def outline(plan: Plan, resolved: ResolvedPlan | None) -> Outline:
    """What reports need to know of a plan. If no host could be read, toggles are only names."""
    nodes = schedule(plan)
    return Outline(
        name=plan.name,
        question=plan.question,
        nodes=tuple(node.name for node in nodes),
        services=tuple(plan.services),
        toggles={name: toggle_outline(toggle, resolved) for name, toggle in plan.toggles.items()},
        triggers={name: toggle_outline(toggle, resolved) for name, toggle in plan.triggers.items()},
        hypotheses={
            name: HypothesisOutline(h.claim, h.toggles, h.refuted_by, h.supported_by)
            for name, h in plan.hypotheses.items()
        },
        guards=plan.guards,
        change=plan.change.toggles if plan.change else (),
        stages=plan.change.stages if plan.change else {},
        metric=plan.repro.metric if plan.repro else None,
        confidence=plan.confidence,
        max_flips=plan.max_flips,
        needs=str(max(node.level for node in nodes)),
    )


def toggle_outline(toggle: Toggle, resolved: ResolvedPlan | None) -> ToggleOutline:
    """What reports need to know of one toggle."""
    if resolved is None:
        return ToggleOutline((), str(toggle.level))
    each, patch = resolved.toggles[toggle.name], resolved.patch(resolved.full([toggle.name]))
    environment = [
        f"unset {name}" if value is None else f"export {name}={value}"
        for env in patch.env.values()
        for name, value in env.items()
    ]
    environment += [f"start it as {start.shown().strip()}" for start in patch.starts.values()]
    commands = patch.commands.values()
    return ToggleOutline(
        settings=_setting_outlines(each),
        level=str(toggle.level),
        services=tuple(sorted(toggle.services)),
        values=each.values,
        diff=diff_of(resolved.snapshot, patch),
        commands=(*environment, *(step.label for c in commands for step in (*c.prepare, *c.apply))),
        reverts=tuple(step.label for each in commands for step in each.revert),
        changes_nothing=each.changes_nothing,
        takes_effect=str(toggle.takes_effect),
    )


def _setting_outlines(each: ResolvedToggle) -> tuple[SettingOutline, ...]:
    """What a toggle changes, with the values of secrets hidden."""
    return tuple(dict.fromkeys(_setting(each.toggle, one) for one in each.settings))


def _setting(toggle: Toggle, setting: Setting) -> SettingOutline:
    found, flipped = toggle.start or setting.found, setting.flipped
    if setting.is_name:
        found, flipped = (
            HIDDEN if value not in STATES and is_secret(setting.label, value) else value
            for value in (found, flipped)
        )
    return SettingOutline(setting.label, found, flipped, setting.is_name)


def warnings(resolved: ResolvedPlan) -> list[str]:
    """What a person should know before a run, for the dry run and the campaign's start."""
    plan = resolved.plan
    idle = [each.toggle for each in resolved.toggles.values() if each.changes_nothing]
    return [
        *map(str, plan.warnings),
        *(
            warning
            for service in plan.services.values()
            for warning in service.manager.warnings(service, plan.hosts[service.place.host])
        ),
        *(
            f"{name} fails to start at times, so a restore may need several starts of up to "
            f"{show_duration(service.ready_within)} each, with the service down. It makes as "
            f"many as the measured rate calls for, and at most {MOST_TRIES}."
            for name, service in plan.services.items()
            if plan.repro and plan.repro.on_no_start == "failed" and not service.manager.owned
        ),
        *(f"{t.position}: {t.name} would change nothing." for t in idle),
        *(
            f"{each.toggle.position}: {name}: {setting.warning}"
            for name, each in resolved.toggles.items()
            for setting in each.settings
            if setting.warning
        ),
    ]


_REVISIONS = "as checked out by"  # in the name of a hash that is not a file's
_PRINTS = "evidence/as-found.json"


def target_hashes(resolved: ResolvedPlan) -> dict[str, str | None]:
    """A hash of each file that a toggle may edit, and of each work tree's revisions."""
    found = {
        f"{file.host}:{file.path}": digest(data) for file, data in resolved.snapshot.files.items()
    }
    for each in resolved.toggles.values():
        for tree in each.trees:
            revisions = [(each.found, each.flipped) for each in each.settings if each.tree]
            found[f"{tree.host}:{tree.path} {_REVISIONS} {each.toggle.name}"] = digest(
                repr(revisions).encode()
            )
    return found


def target_files(state: State) -> dict[FileId, str | None]:
    """The hash as found of each target file."""
    named = ((name.partition(":"), found) for name, found in state.opened.files.items())
    return {FileId(host, path): found for (host, _, path), found in named if _REVISIONS not in path}


def locks_on(state: State, plan: Plan, fleet: Fleet) -> list[str]:
    """Who holds the campaign's services or files now, if anyone does."""
    names = service_locks(plan, fleet)
    for name in state.opened.files:
        host, _, path = name.partition(":")
        names[host].append(path.partition(f" {_REVISIONS} ")[0])
    held = {host: fleet.reader(host).holder(locks) for host, locks in names.items()}
    return [f"On {host}, {holder}" for host, holder in held.items() if holder]


def remember_lines(resolved: ResolvedPlan, journal: Journal) -> None:
    """Stores a print of each target's lines, to show later which of them were edited."""
    prints = {
        f"{f.host}:{f.path}": line_prints(data) for f, data in resolved.snapshot.files.items()
    }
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
    data = {f"{file.host}:{file.path}": each for file, each in resolved.snapshot.files.items()}
    old = [each for name, each in resolved.toggles.items() if name not in new]
    known = {f"{e.file.host}:{e.file.path}" for each in old for e in each.effects if e.file}
    prints = {}
    with suppress(OSError, ValueError):
        prints = json.loads((folder.path / _PRINTS).read_text())
    said = []
    for name, now in target_hashes(resolved).items():
        is_new = name.partition(f" {_REVISIONS} ")[2] in new or name not in {*then, *known}
        if not (new and is_new) and (name not in then or then[name] != now):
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
            outlines = _setting_outlines(each)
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
