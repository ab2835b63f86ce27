"""Where a running campaign stands. Nothing here passes over the boots, so it stays cheap."""

from dataclasses import dataclass

from bisector.journal import events as e
from bisector.journal import findings
from bisector.journal.rates import tally
from bisector.journal.state import BootRecord, State
from bisector.model.durations import show_duration
from bisector.views.document import Phrase, Table, joined, names, say, styled
from bisector.views.wording import settings
from bisector.views.wording.figures import count, word
from bisector.views.wording.symptoms import symptom_words
from bisector.views.wording.verdict import suspects


@dataclass(frozen=True)
class Standing:
    """The rows of the progress panel. It is a copy, so that another thread can show it."""

    rows: tuple[tuple[str, Phrase], ...]
    restarts: int
    elapsed: float
    is_waiting: bool
    budget: e.Began

    def table(self, since: float) -> Table:
        """The panel, `since` seconds after the last event."""
        elapsed = self.elapsed + (0 if self.is_waiting else max(since, 0))
        restarts, seconds = count(self.restarts, "restart"), show_duration(round(elapsed))
        if self.budget.budget_restarts:
            restarts = f"{self.restarts} of {count(self.budget.budget_restarts, 'restart')}"
        if self.budget.budget_seconds:
            seconds += f" of {show_duration(self.budget.budget_seconds)}"
        rows = (*self.rows, ("Budget", say("{}, {}", restarts, seconds)))
        return Table((), [(styled(label, "quiet"), text) for label, text in rows if text])


def standing(state: State) -> Standing:
    """The progress panel's rows for a state."""
    causes = joined(map(names, findings.causes(state)), "; ")
    label = "Putting back" if _is_restoring(state) else "Flipped"
    flipped = [(label, names(state.flipped, 6) or say("nothing"))]
    rows = (
        ("Step", _step(state)),
        *([(f"  {name}", _replica(state, name)) for name in state.in_use] or flipped),
        ("Cause", causes),
        ("Fix", settings.action(state.outline, fix) if (fix := findings.fix(state)) else ()),
        ("Suspects", suspects(state, 4)),
        ("Left", _left(state)),
    )
    return Standing(rows, state.restarts, state.elapsed, state.waiting is not None, state.began)


def _replica(state: State, name: str) -> Phrase:
    """What one replica is doing, and what is flipped on it."""
    own, habit = state.replica(name), state.habit(name)
    if own.lost:
        doing = word("lost")
    elif own.waiting:
        doing = say("{}: {}", styled("waiting", "warning"), own.waiting)
    elif own.is_restoring:
        doing = say("restoring")
    else:
        doing = _boot(state, state.boots.get(own.boot or "")) or say("idle")
    flipped = say("{} flipped", names(own.flipped, 2)) if own.flipped else ()
    return joined((doing, flipped, word(habit) if habit != "ordinary" else ()), "; ")


def _is_restoring(state: State) -> bool:
    if state.in_use:  # each has a row that says so
        return state.began.command == "restore"
    for _, event in reversed(state.timeline):
        if isinstance(event, e.Restoring | e.Restored | e.BootStarted | e.Sampled | e.Began):
            began = isinstance(event, e.Began) and event.command == "restore"
            return began or isinstance(event, e.Restoring)
    return False


def _step(state: State) -> Phrase:
    if state.waiting is not None:
        return say("{}: {}", styled("waiting", "warning"), state.waiting)
    if _is_restoring(state):
        return say("restoring")
    nodes, boot = state.outline.nodes, () if state.in_use else _boot(state, state.last_boot)
    node = state.current_node
    if node not in nodes or state.began.command != "run":
        return joined((styled(state.began.command), boot), ": ")
    place = f"{node} ({nodes.index(node) + 1} of {len(nodes)})"
    return joined((styled(place), boot), ": ")


def _boot(state: State, boot: BootRecord | None) -> Phrase:
    if boot is None or boot.status != "live":
        return ()
    start = boot.start
    if start.trigger:
        return settings.trigger_value(state, start.trigger, start.flips)
    doing = say("running" if start.found or boot.restarts or boot.is_reloaded else "starting")
    if boot.runs:
        doing = symptom_words(state).seen(tally(state, [boot]))
    return say("{}{}, {}", boot.id, ", confirming" if start.wager else "", doing)


def _left(state: State) -> Phrase:
    left = findings.restarts_left(state)
    if not left:
        return ()
    boots = state.restarts + state.reloads
    seconds = left * state.elapsed / boots if boots else 0
    time = f", or {show_duration(round(seconds / 60) * 60 or round(seconds))}" if seconds else ""
    return say("about {}{}", count(left, "boot" if state.reloads else "restart"), time)
