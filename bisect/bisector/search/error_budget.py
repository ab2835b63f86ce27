"""The campaign's one allowance for blaming wrongly, and the wealth of each contrast."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bisector.search.bet import Bet, Contrast
from bisector.search.history import Boot
from bisector.search.problem import Problem

_FIRST_SHARE, _LATER_SHARE = 0.8, 0.5  # of what is left of the allowance


@dataclass
class _Account:
    """The wealth of contrasts that were opened together. All must win, so one share covers them."""

    share: float
    log_wealth: dict[Contrast, float]
    frozen_in: int | None  # for bets on boots that are now hints, the revision of those boots

    def owed(self, contrast: Contrast) -> float:
        """The log wealth that it still has to gain."""
        return max(-math.log(self.share) - self.log_wealth[contrast], 0.0)

    @property
    def won(self) -> bool:
        """Whether all its contrasts have won."""
        return not any(self.owed(contrast) for contrast in self.log_wealth)


class ErrorBudget:
    """Each contrast's wealth and what it must reach, from replaying every bet of the campaign.

    They are replayed in order of start, since failing boots end sooner. A pending one counts as
    lost, so what has won stays won. A `hopeful` budget counts it as won, and is only for planning.

    Bets on boots that are now hints confirm nothing, but one that was open holds its share for
    good. They are replayed a revision at a time, since any amendment may have frozen those before.
    """

    def __init__(self, problem: Problem, history: Sequence[Boot], hopeful: bool = False) -> None:
        self._allowance = max(1 - problem.confidence, 1e-12)
        self._accounts: list[_Account] = []
        for boot in history:
            if boot.wager is None:
                continue
            bet = Bet.from_wager(boot.wager)
            frozen_in = boot.revision if boot.is_hint else None
            accounts = self._accounts_for(bet.contrasts, frozen_in, bet.share)
            self._accounts += [account for account in accounts if not self._has(account)]
            if boot.is_hint and bet.rule.limit is not None:
                continue  # it was read by a metric that may have changed, so it is taken as open
            for account in accounts:
                for contrast in account.log_wealth:
                    if account.owed(contrast):  # a contrast that has won stops betting
                        metric = None if boot.is_hint else problem.metric
                        payoff = bet.payoff(contrast, boot, metric, hopeful)
                        account.log_wealth[contrast] += math.log(payoff)

    def owed(self, contrasts: Sequence[Contrast]) -> dict[Contrast, float]:
        """The log wealth that each of a claim's contrasts still has to gain."""
        return {
            contrast: account.owed(contrast)
            for account in self._accounts_for(contrasts, None)
            for contrast in account.log_wealth
            if contrast in contrasts
        }

    @property
    def next_share(self) -> float:
        """The share of the allowance that a new account would get."""
        # An account that has won gives its share back: it was either right, or the one error.
        held = sum(account.share for account in self._accounts if not account.won)
        return max(self._allowance - held, 1e-300) * (_LATER_SHARE if held else _FIRST_SHARE)

    def is_new(self, contrasts: Sequence[Contrast]) -> bool:
        """Whether a bet on this claim would open an account."""
        return not all(map(self._has, self._accounts_for(contrasts, None)))

    def _has(self, account: _Account) -> bool:
        return any(account is each for each in self._accounts)

    def _accounts_for(
        self, contrasts: Sequence[Contrast], frozen_in: int | None, share: float | None = None
    ) -> list[_Account]:
        """The accounts that a claim draws on, and a new one for the rest of it.

        An open account must lie wholly within the claim. One that has won vouches for each of its
        contrasts, so these stay confirmed when another of them leaves the plan.
        """
        accounts, rest = [], set(contrasts)
        for account in self._accounts:
            own = account.log_wealth.keys()
            if account.frozen_in == frozen_in and (own <= rest or (own & rest and account.won)):
                accounts.append(account)
                rest -= own
        if rest:
            wealth = {contrast: 0.0 for contrast in contrasts if contrast in rest}
            accounts.append(_Account(share or self.next_share, wealth, frozen_in))
        return accounts
