"""Looking for the cause of what a cure leaves, by the same search with that cure held in place."""

from collections.abc import Sequence
from dataclasses import replace

from bisector.search.analysis import Analysis
from bisector.search.history import Boot, Flips
from bisector.search.moves import Start, Verdict


class Remainder:
    """Translates between the campaign and a search for which the boots of `base` are as found."""

    def __init__(self, first: Analysis, verdict: Verdict, base: Flips) -> None:
        """`first` and `verdict` are of the search that found the cure."""
        self._verdict, self._base = verdict, base
        self._causes = verdict.causes or ((verdict.partial.toggles,) if verdict.partial else ())
        held = {*base, *(name for cause in self._causes for name in cause)}
        self._unmoved = first.unmoved
        problem, most = first.problem, first.problem.max_flips
        self._problem = replace(
            problem,
            candidates=tuple(
                each
                for each in problem.candidates
                if not (each.name in held or each.last_resort or each.conflicts & base.keys())
            ),
            max_flips=most and most - len(base),
            seeks_reducers=False,
            replicas=tuple(filter(first.is_usable, problem.replicas)) or problem.replicas,
            min_attempts=first.symptom.min_attempts,
            rejected=frozenset(cure - {*base} for cure in problem.rejected if cure > {*base}),
        )

    @classmethod
    def of(cls, at: Analysis, verdict: Verdict) -> "Remainder | None":
        """The search that should follow this verdict, if its cure's own boots still fail."""
        if verdict.partial:
            toggle = verdict.partial.toggles[0]
        elif len(verdict.causes) == 1 and at.problem.goal == "causes":
            # With a cleaner cure among the members, what this one leaves is not another cause.
            contrasts = [at.alone(name) for name in verdict.causes[0]]
            if not all(at.symptom.has_remainder(at.arms(contrast)[1]) for contrast in contrasts):
                return None
            toggle = contrasts[0].toggle
        else:
            return None
        contrast = at.alone(toggle)
        room = (at.problem.max_flips or len(at.problem.candidates)) > len(contrast.passes)
        if verdict.boundaries or not (room and at.symptom.has_remainder(at.arms(contrast)[1])):
            return None
        return cls(at, verdict, dict(contrast.passes))

    def analysis(self, history: Sequence[Boot]) -> Analysis:
        """The analysis of those boots that had the cure in place."""
        names = {*self._base, *(each.name for each in self._problem.candidates)}
        boots = [
            self.seen_from_base(boot)
            for boot in history
            if self._base.items() <= boot.applied.items() and boot.flips.keys() <= names
            if boot.replica not in self._unmoved
        ]
        return Analysis(self._problem, boots, history)

    def seen_from_base(self, boot: Boot) -> Boot:
        """The boot without the flips that are held, and without a bet that did not hold them."""
        flips = {name: at for name, at in boot.flips.items() if name not in self._base}
        return replace(
            boot, flips=flips, wager=boot.wager if boot.base == self._base else None, base={}
        )

    def start(self, move: Start) -> Start:
        """The boot that the campaign must make for this move."""
        flips, fallback = ({**self._base, **each} for each in (move.flips, move.fallback))
        return replace(move, flips=flips, fallback=fallback, base=self._base)

    def verdict(self, found: Verdict) -> Verdict:
        """The first verdict, with any further causes that this one has confirmed."""
        first = self._verdict
        if not found.causes:
            return replace(first, complete=first.complete and found.outcome != "inconclusive")
        causes = (*self._causes, *found.causes)
        members = {name for cause in causes for name in cause}
        return replace(
            first,
            outcome="cause_found",
            findings={n: "cause" if n in members else word for n, word in first.findings.items()},
            causes=causes,
            boundaries=found.boundaries,
            complete=found.complete,
            partial=None,
            ratios={name: ratio for name, ratio in first.ratios.items() if name not in members},
            start_with={**first.start_with, **found.start_with},
        )
