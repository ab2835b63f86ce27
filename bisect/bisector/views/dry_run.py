"""The dry run, for a reviewer to approve from one read."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from posixpath import basename
from typing import Any

import msgspec
from rich.console import Console
from rich.text import Text

from bisector.journal.outline import STARTS_AS, Outline, ToggleOutline
from bisector.model.durations import show_duration
from bisector.model.level import Level
from bisector.views.diffs import diff_lines, round_the_change, shortened
from bisector.views.document import (
    Bullets,
    Paragraph,
    Phrase,
    Table,
    Tone,
    joined,
    names,
    say,
    styled,
)
from bisector.views.preview import Cost, Preview
from bisector.views.printing import (
    diff_line,
    print_blocks,
    print_heading,
    print_lines,
    print_verbatim,
)
from bisector.views.result import FORMAT
from bisector.views.wording import settings
from bisector.views.wording.figures import count

_LEVELS: dict[str, Tone] = {"read_only": "good", "load": "warning", "restart": "notable"}


def dry_run_json(preview: Preview) -> dict[str, Any]:
    """The dry run as `--json` prints it."""
    return {"format": FORMAT, **msgspec.json.decode(msgspec.json.encode(preview))}


def mermaid(preview: Preview) -> str:
    """The DAG as Mermaid's source. Nodes that the allowed level leaves out are dashed."""
    ids = {node.name: f"n{index}" for index, node in enumerate(preview.nodes)}
    lines = ["flowchart TD"]
    for node in preview.nodes:
        name = "".join(c if c.isalnum() or c in " _-:." else f"#{ord(c)};" for c in node.name)
        barred = "" if node.allowed else ":::not_allowed"
        lines.append(f'  {ids[node.name]}["{name}<br>{node.level}"]{barred}')
    lines += [f"  {ids[need]} --> {ids[n.name]}" for n in preview.nodes for need in n.needs]
    if not all(node.allowed for node in preview.nodes):
        lines.append("  classDef not_allowed stroke-dasharray: 4 4")
    return "\n".join(lines)


def print_dry_run(console: Console, preview: Preview) -> None:
    """Prints the whole dry run."""
    outline = preview.outline
    opening = say("Dry run of `{}`. Nothing was run or written.", outline.name)
    print_blocks(console, [Paragraph(opening, "lead")])
    if outline.question:
        print_blocks(console, [Paragraph(styled(outline.question))])
    _bullets(console, "The campaign so far", preview.earlier)
    _table(console, "Hosts", {name: styled(where) for name, where in preview.hosts.items()})
    _bullets(console, "Replicas", preview.replicas)
    _bullets(console, "Copies", preview.copies)
    _bullets(console, "Live traffic", preview.traffic, "warning")
    _order(console, preview)
    for service in preview.services:
        print_heading(console, f"One restart of {service.name}, on {service.host}")
        print_verbatim(console, "\n".join(service.restart), 2)
    claims = {
        name: joined((styled(h.claim), say("({})", names(h.toggles, 8)) if h.toggles else ()))
        for name, h in outline.hypotheses.items()
    }
    _table(console, "Hypotheses", claims)
    _toggles(console, "Triggers, which change only the load", preview, outline.triggers)
    changed = {name: outline.toggles[name] for name in outline.change or outline.toggles}
    _toggles(console, "The change" if outline.change else "Toggles", preview, changed)
    _bullets(console, "Gates", preview.gates)
    _bullets(console, "How it is put back", preview.restore)
    _bullets(console, "What a restore cannot bring back", preview.not_restored)
    _costs(console, preview)
    _bullets(console, "Warnings", preview.warnings, "warning")
    print_heading(console, "To approve")
    if Level[preview.allow] < Level[outline.needs]:
        goal = "verify the change" if outline.change else "reach the search"
        template = (
            "The command below cannot {}, which needs {}. "
            "To approve that, make the dry run again with `--allow {}`."
        )
        short = say(template, goal, _level(outline.needs), outline.needs)
        print_blocks(console, [Paragraph(short, "lead")], 2)
    template = "The digest is `{}`. This runs just what is shown here, at no more than {}:"
    print_blocks(console, [Paragraph(say(template, preview.digest, _level(preview.allow)))], 2)
    print_verbatim(console, preview.approve, 4, "bold")


def _level(level: str, width: int = 0) -> Phrase:
    return styled(level.ljust(width), _LEVELS.get(level, "bad"))


def _order(console: Console, preview: Preview) -> None:
    print_heading(console, f"Order, allowed up to {preview.allow}")
    previous: tuple[str, ...] = ()
    for number, node in enumerate(preview.nodes, 1):
        after = say("after {}", names(node.needs, 6)) if node.needs not in ((), previous) else ()
        barred = () if node.allowed else styled("not allowed: it asks, or stops here", "bad")
        level = say("{}. {}", f"{number:>2}", _level(node.level, len("read_only")))
        what = joined((styled(node.name, "code"), after, barred), ", ")
        print_blocks(console, [Table((), [(level, what)])], 1)
        if node.commands:
            print_verbatim(console, "\n".join(node.commands), 7)
        previous = (node.name,)


def _toggles(
    console: Console, title: str, preview: Preview, toggles: Mapping[str, ToggleOutline]
) -> None:
    outline, restarts = preview.outline, {each.name: each.restart for each in preview.services}
    if toggles:
        print_heading(console, title)
    files = _short_names(toggles.values())
    for path in files:
        print_verbatim(console, f"edits {path}", 2, "dim")
    for name, toggle in toggles.items():
        how = styled(toggle.takes_effect.replace("_", " ") * (toggle.takes_effect != "restart"))
        level = joined((_level(toggle.level), how), ", ")
        cost = joined((level, styled(", ".join(toggle.services))), ": ")
        print_blocks(console, [Bullets([say("`{}` ({}) {}", name, cost, _flip(outline, name))])], 2)
        _changed_lines(console, toggle.diff, files)
        found = [line for name in toggle.services for line in restarts.get(name, ())]
        for command in toggle.commands:
            print_verbatim(console, f"does: {_start_in_brief(command, found)}", 6)
        for command in toggle.reverts:
            print_verbatim(console, f"undo: {command}", 6)


def _start_in_brief(command: str, restart: Sequence[str]) -> str:
    """A service's edited command line, without what the dry run has shown of it already."""
    if not (command.startswith(STARTS_AS) and restart):
        return command
    start = command.removeprefix(STARTS_AS)
    return STARTS_AS + min((round_the_change(start, found) for found in restart), key=len)


def _flip(outline: Outline, name: str) -> Phrase:
    toggle = outline.toggles.get(name) or outline.triggers[name]
    if toggle.changes_nothing:
        return styled("changes nothing, so it is never flipped", "warning")
    between = say("through {}", names(toggle.values[1:-1], 6)) if toggle.values[1:-1] else ()
    return joined((settings.action(outline, [name]), between), ", ")


def _changed_lines(console: Console, diff: str, files: Mapping[str, str]) -> None:
    """Without their context, which would bury them: most toggles edit the same few files."""
    changed = [line for line in diff_lines(diff) if line.kind in ("added", "removed")]
    for file, lines in groupby(changed, lambda line: line.file):
        these = shortened(list(lines))
        line = f":{these[0].number}" if "/" in file else ""  # a container has no lines
        place = Text(files[file] + line, "dim")
        print_lines(console, (Text(" " * 6) + row for row in (place, *map(diff_line, these))))


def _short_names(toggles: Iterable[ToggleOutline]) -> dict[str, str]:
    """Each edited file's name, or its whole path if the name alone would be ambiguous."""
    paths = {line.file for toggle in toggles for line in diff_lines(toggle.diff) if line.file}
    taken = Counter(map(basename, paths))
    return {path: basename(path) if taken[basename(path)] == 1 else path for path in sorted(paths)}


def _costs(console: Console, preview: Preview) -> None:
    print_heading(console, "Cost")
    costs = {"expected": preview.expected, **preview.scenarios, "worst case": preview.worst}
    rows = [(styled(name), *_cost(cost)) for name, cost in costs.items()]
    print_blocks(console, [Table((), rows), Paragraph(styled(preview.cost_basis), "note")], 2)


def _cost(cost: Cost) -> tuple[Phrase, ...]:
    return (
        styled(count(round(cost.restarts), "restart")),
        say("{} down", show_duration(cost.downtime)),
        say("{} in all", show_duration(cost.time)),
    )


def _table(console: Console, title: str, rows: Mapping[str, Phrase]) -> None:
    if rows:
        print_heading(console, title)
        print_blocks(console, [Table((), [(styled(k, "code"), v) for k, v in rows.items()])], 2)


def _bullets(console: Console, title: str, items: tuple[str, ...], tone: Tone = "plain") -> None:
    if items:
        print_heading(console, title)
        print_blocks(console, [Bullets([styled(item, tone) for item in items])], 2)
