"""Notices targets that have changed since the campaign began."""

import json
from contextlib import suppress

from bisector.boot.survey import Survey
from bisector.campaign.diffs import changed_lines, line_prints
from bisector.journal.journal import Journal
from bisector.keeper.disk import digest

REVISIONS = "as checked out by"  # in the name of a hash that is not a file's
_PRINTS = "evidence/as-found.json"


def hashes(survey: Survey) -> dict[str, str | None]:
    found = {f"{file.host}:{file.path}": digest(data) for file, data in survey.estate.files.items()}
    for surveyed in survey.toggles.values():
        for tree in surveyed.trees:
            revisions = [(each.found, each.flipped) for each in surveyed.settings if each.tree]
            found[f"{tree.host}:{tree.path} {REVISIONS} {surveyed.toggle.name}"] = digest(
                repr(revisions).encode()
            )
    return found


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
    return journal.redact("\n".join(filter(None, said)))
