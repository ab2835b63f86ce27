"""Notices targets that have changed since the campaign began."""

import json
from collections.abc import Iterator
from contextlib import suppress

from bisector.boot.survey import Survey, service_locks
from bisector.campaign.diffs import changed_lines, line_prints
from bisector.campaign.outline import setting_outlines
from bisector.hosts.fleet import Fleet
from bisector.journal.journal import Journal
from bisector.journal.state import State
from bisector.plan.plan import Plan
from bisector.remote.keeper.disk import digest

_REVISIONS = "as checked out by"  # in the name of a hash that is not a file's
_PRINTS = "evidence/as-found.json"


def hashes(survey: Survey) -> dict[str, str | None]:
    found = {f"{file.host}:{file.path}": digest(data) for file, data in survey.estate.files.items()}
    for surveyed in survey.toggles.values():
        for tree in surveyed.trees:
            revisions = [(each.found, each.flipped) for each in surveyed.settings if each.tree]
            found[f"{tree.host}:{tree.path} {_REVISIONS} {surveyed.toggle.name}"] = digest(
                repr(revisions).encode()
            )
    return found


def files(state: State) -> list[tuple[str, str, str | None]]:
    """The host, the path and the hash as found of each target file."""
    named = ((name.partition(":"), found) for name, found in state.opened.files.items())
    return [(host, path, found) for (host, _, path), found in named if _REVISIONS not in path]


def locks_on(state: State, plan: Plan, fleet: Fleet) -> list[str]:
    """Who holds the campaign's services or files now, if anyone does."""
    names = service_locks(plan, fleet)
    for name in state.opened.files:
        host, _, path = name.partition(":")
        names[host].append(path.partition(f" {_REVISIONS} ")[0])
    held = {host: fleet.reader(host).holder(locks) for host, locks in names.items()}
    return [f"On {host}, {holder}" for host, holder in held.items() if holder]


def remember(survey: Survey, journal: Journal) -> None:
    prints = {f"{f.host}:{f.path}": line_prints(data) for f, data in survey.estate.files.items()}
    with suppress(OSError):  # it only makes a later message better
        journal.folder.write(_PRINTS, json.dumps(prints))


def changes(survey: Survey, journal: Journal) -> str:
    """What differs now, or nothing."""
    then = journal.state.opened.files
    data = {f"{file.host}:{file.path}": each for file, each in survey.estate.files.items()}
    prints = {}
    with suppress(OSError, ValueError):
        prints = json.loads((journal.folder.path / _PRINTS).read_text())
    said = []
    for name, now in hashes(survey).items():
        if name not in then or then[name] != now:
            said.append(f"{name} has changed since the campaign began.")
            if name in prints and name in data:
                said.append(changed_lines(prints[name], data[name]))
    return journal.redact("\n".join(filter(None, said or _changed_settings(survey, journal))))


def _changed_settings(survey: Survey, journal: Journal) -> Iterator[str]:
    """Settings that live in no file, such as a variable that someone has since exported."""
    for name, then in journal.state.outline.toggles.items():
        if name in survey.toggles:
            surveyed = survey.toggles[name]
            now = [journal.redact(each.found) for each in setting_outlines(surveyed)]
            found = [each.found for each in then.settings]
            is_in_a_file = any(effect.file or effect.commands for effect in surveyed.effects)
            if surveyed.changes_nothing != then.changes_nothing or (
                now != found and not is_in_a_file
            ):
                yield (
                    f"{', '.join(each.label for each in then.settings)} was {', '.join(found)} "
                    f"when the campaign began, and is {', '.join(now)} now."
                )
