"""Which boots still bear on the plan, once it has been amended or boots have been made by hand."""

from collections.abc import Sequence

from bisector.search.bet import Bet
from bisector.search.history import Boot
from bisector.search.problem import Problem


class Relevance:
    """Sorts boots by what they can say about the problem's candidates.

    - A *plain* boot flipped nothing but candidates, and is evidence in full.
    - A *confounded* one also flipped something else, to which a clean run, a failed start or an
      error may be owed. All that it can show is that the candidates in it are no cure.
    - A hint is no evidence. A boot with a `base` belongs to the search for what a cure leaves.
    """

    def __init__(self, problem: Problem, boots: Sequence[Boot]) -> None:
        self._names = names = {each.name for each in problem.candidates}
        valid = [boot for boot in boots if not boot.is_hint]
        self.plain = [boot for boot in valid if self.is_plain(boot)]
        self.since_amendment = [boot for boot in self.plain if boot.revision == problem.revision]
        self.plain_or_confounded = [
            boot
            for boot in valid
            if self.is_plain(boot) or (boot.flips.keys() - names and boot.applied.keys() & names)
        ]
        self.flipped = {name for boot in valid for name in boot.flips} & names
        self._hints = [boot for boot in boots if boot.is_hint]

    def is_plain(self, boot: Boot) -> bool:
        """Whether the boot is evidence in full."""
        return not (boot.is_hint or boot.base) and boot.flips.keys() <= self._names

    def bets(self, boots: Sequence[Boot]) -> list[Bet]:
        """The bets of these boots that could be made again: they name nothing but candidates."""
        bets = (Bet.from_wager(boot.wager) for boot in boots if boot.wager)
        return [bet for bet in bets if bet.toggles <= self._names]

    @property
    def hinted(self) -> set[str]:
        """The candidates that the last bet among the hints was about."""
        wagers = [boot.wager for boot in self._hints if boot.wager]
        causes = Bet.from_wager(wagers[-1]).causes if wagers else ()
        return {name for cause in causes for name in cause} & self._names
