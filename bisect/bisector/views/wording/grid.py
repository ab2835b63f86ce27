"""The grid of boots against toggles."""

from statistics import fmean

from bisector.journal import findings
from bisector.journal.rates import Tally, as_found
from bisector.journal.state import BootRecord, State
from bisector.model.run import Metric
from bisector.views.document import Block, Grid, GridRow, Mark, Paragraph, Tone, say
from bisector.views.wording.evidence import by_interest

_MOST_BOOTS = 60
_MOST_TOGGLES = 60

_FAILED = Mark("✗", "bad", "some attempts failed")
_CLEAN = Mark("✓", "good", "none failed")
_SLOW = Mark("✗", "bad", "about as found, or worse")
_BETTER = Mark("✓", "good", "better than as found, by as much as matters")
_NO_START = Mark("!", "warning", "did not start")
_UNJUDGED = Mark("?", "quiet", "not measured")
_DRAWN = Mark("c", "plain", "confirming, drawn by lot")
_GUARD = Mark("g", "plain", "tried against the guards")
_FLIPPED = Mark("●", "plain", "flipped")
_PART_WAY = Mark("◐", "plain", "flipped part of the way")
_NO_EFFECT = Mark("○", "warning", "flipped, with no effect")
_BLANK = Mark("·", "quiet", "")
_LEGEND = (_FAILED, _CLEAN, _SLOW, _BETTER, _NO_START, _UNJUDGED, _DRAWN, _GUARD)
_ROW_TONES: dict[str, Tone] = {"cause": "notable", "reduces": "warning", "delays": "warning"}


def grid(state: State) -> list[Block]:
    """The grid, with a note if it is abridged."""
    every = [b for b in state.real_boots() if b.start.purpose not in findings.SWITCHES]
    half = _MOST_BOOTS // 2
    boots = every if len(every) <= _MOST_BOOTS else every[:half] + every[-half:]
    tried = {name for boot in boots for name in boot.start.flips}
    ranked = [(name, said) for name, said in by_interest(state).items() if name in tried]
    ranked += [(name, "") for name in state.other_toggles if name in tried]
    if not ranked:
        return []
    metric = state.outline.metric
    usual = as_found(state).metrics.get(metric.name, []) if metric else []
    summaries = [GridRow("result", "plain", [_result(boot, metric, usual) for boot in boots])]
    if set(purposes := list(map(_purpose, boots))) != {_BLANK}:
        summaries.append(GridRow("purpose", "plain", purposes))
    places = _places(state)
    if places:
        marks = [places.get(boot.start.replica, _BLANK) for boot in boots]
        summaries.insert(0, GridRow("replica", "plain", marks))
    toggles = [
        GridRow(name, _ROW_TONES.get(said, "plain"), [_flip(state, boot, name) for boot in boots])
        for name, said in ranked[:_MOST_TOGGLES]
    ]
    used = {mark for row in (*summaries, *toggles) for mark in row.marks}
    legend = [mark for mark in (*_LEGEND, _FLIPPED, _PART_WAY, _NO_EFFECT) if mark in used]
    legend += [mark for name, mark in places.items() if mark in used and mark.glyph != name]
    numbers = [boot.id.rpartition("-")[2].lstrip("0") or "0" for boot in boots]
    blocks: list[Block] = [Grid(numbers, summaries, toggles, legend)]
    if len(boots) < len(every) or len(toggles) < len(ranked):
        note = "This shows {} of {} boots and {} of {} toggles. `journal.jsonl` has them all."
        blocks.append(
            Paragraph(say(note, len(boots), len(every), len(toggles), len(ranked)), "note")
        )
    return blocks


def _places(state: State) -> dict[str, Mark]:
    """A mark for each replica: its name if all are short, and otherwise its number."""
    names = list(findings.replicas(state))
    are_short = all(len(name) <= 2 for name in names)
    return {
        name: Mark(name if are_short else str(number), "plain", f"replica {name}")
        for number, name in enumerate(names)
    }


def _result(boot: BootRecord, metric: Metric | None, usual: list[float]) -> Mark:
    tally = Tally((boot,))
    if boot.refused:
        return _NO_START
    if metric is None:
        return _FAILED if tally.failed else _CLEAN if tally.judged else _UNJUDGED
    if not (usual and metric.name in tally.metrics):
        return _UNJUDGED
    now, before = fmean(tally.metrics[metric.name]), fmean(usual)
    low, high = (now, before) if metric.higher_is_worse else (before, now)
    return _BETTER if high - low > metric.matters * abs(low) else _SLOW


def _purpose(boot: BootRecord) -> Mark:
    return _DRAWN if boot.start.wager else _GUARD if boot.start.purpose == "guard" else _BLANK


def _flip(state: State, boot: BootRecord, name: str) -> Mark:
    if name not in boot.start.flips:
        return _BLANK
    if name in boot.not_applied:
        return _NO_EFFECT
    last = len(state.toggle(name).values) - 1
    return _PART_WAY if boot.start.flips[name] < last else _FLIPPED
