"""Putting the replicas into words: the habit of each."""

from collections.abc import Iterable
from dataclasses import replace

from bisector.search.analysis import Analysis
from bisector.search.moves import Habit, Verdict


def with_habits(at: Analysis, verdict: Verdict) -> Verdict:
    """The verdict, with what the boots have shown of each replica."""
    if not any(boot.replica for boot in at.history):
        return verdict
    habits: dict[str, Habit] = dict.fromkeys(at.baselines.showing, "ordinary")
    habits |= dict.fromkeys(at.baselines.silent, "never_fails")
    for replica in at.unmoved:
        # A figure has no "never": one that no cure moves, and that is good already, stands for it.
        is_well = at.symptom.is_well(replica)
        habits[replica] = "never_fails" if is_well else "always_fails"
    if verdict.outcome == "no_cure" and at.baselines.silent:
        tried = {boot.replica for boot in at.seen.boots if boot.applied and boot.failed}
        habits |= dict.fromkeys(tried & at.baselines.showing, "always_fails")
    habits = {name: habits[name] for name in sorted(habits) if name}
    note = " ".join(filter(None, (verdict.note, _note(habits, verdict))))
    return replace(verdict, replicas=habits, note=note)


def _note(habits: dict[str, Habit], verdict: Verdict) -> str:
    always, never = (
        _listed(name for name in habits if habits[name] == habit)
        for habit in ("always_fails", "never_fails")
    )
    if not always:
        return f"It never showed on {never}, so the search ran on the others." if never else ""
    follows = f"On {always} it follows the replica, not a setting"
    if verdict.outcome == "no_cure" and never:
        return f"{follows}: no flip ended it there, and it never showed on {never}."
    quiet = f" It never showed on {never}." if never else ""
    return f"{follows}: it showed there with flips that ended it elsewhere.{quiet}"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
