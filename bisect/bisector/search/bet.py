"""The blind bet that confirms a toggle.

A confirming boot is drawn by lot from a claim's arms. A rule fixed beforehand reads its runs as
"shown" or "clean", and each contrast's wealth is multiplied by P(lot | outcome) / P(lot). For an
innocent toggle, lot and outcome are independent and that factor averages 1. Ville's inequality then
caps at a the chance that its wealth ever gets to 1 / a. A poor rule only slows the bet.
"""

from dataclasses import dataclass

import msgspec

from bisector.model.run import Metric
from bisector.search.history import Boot, Flips, Wager
from bisector.search.moves import Boundary, Causes
from bisector.search.rule import Rule

Arm = tuple[tuple[str, int], ...]


def arm(flips: Flips) -> Arm:
    """The flips in a form that can be compared and stored."""
    return tuple(sorted((name, at) for name, at in flips.items() if at))


@dataclass(frozen=True)
class Contrast:
    """The claim that one toggle alone makes the difference between two arms."""

    toggle: str
    fails: Arm
    passes: Arm

    @property
    def boundary(self) -> Boundary:
        """The toggle's position in each arm."""
        return Boundary(dict(self.fails).get(self.toggle, 0), dict(self.passes)[self.toggle])


class Bet(msgspec.Struct, frozen=True, omit_defaults=True, rename={"contrasts": "trials"}):
    """A confirming boot's claim, arms, lot and rule. Journals hold it, so its keys stay."""

    causes: Causes
    contrasts: tuple[Contrast, ...]
    arms: tuple[Arm, ...]
    chances: tuple[float, ...]
    lot: int
    rule: Rule
    # Of the allowance, if it opens an account on a replica. Bets before it may still be pending,
    # so a later replay could not tell what was known when it was drawn.
    share: float | None = None

    @classmethod
    def from_wager(cls, wager: Wager) -> "Bet":
        """The bet that a journal holds."""
        return msgspec.convert(dict(wager), cls)

    def as_wager(self) -> Wager:
        """The bet as JSON data, for the journal."""
        wager: Wager = msgspec.to_builtins(self)
        return wager

    @property
    def toggles(self) -> set[str]:
        """Every toggle that its claim or one of its arms names."""
        arms = (each for contrast in self.contrasts for each in (contrast.fails, contrast.passes))
        return {name for each in arms for name, _ in each}.union(*self.causes)

    def payoff(
        self, contrast: Contrast, boot: Boot, metric: Metric | None, hopeful: bool = False
    ) -> float:
        """What the contrast's wealth is multiplied by. It only bets between its own two arms.

        A pending bet pays the worse of its two payoffs, or the better if `hopeful`.
        """
        chance = dict(zip(self.arms, self.chances, strict=True))
        drawn = self.arms[self.lot]
        if drawn not in (contrast.fails, contrast.passes):
            return 1.0
        fails, passes = chance.get(contrast.fails, 0), chance.get(contrast.passes, 0)
        rule = self.rule
        either = (fails * rule.shown_if_fails + passes * rule.shown_if_passes) / (fails + passes)
        own = rule.shown_if_fails if drawn == contrast.fails else rule.shown_if_passes
        if_shown, if_clean = own / either, (1 - own) / (1 - either)
        shown, complete = rule.read(boot.runs, metric)
        if not complete and boot.status == "live" and hopeful:
            return max(if_shown, if_clean)
        if not complete and boot.status != "done":
            return min(if_shown, if_clean)  # the lot may be why it was cut short
        return shown * if_shown + (1 - shown) * if_clean
