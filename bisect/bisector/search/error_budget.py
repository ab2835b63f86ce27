"""The campaign's one allowance for blaming wrongly, and the wealth of each trial."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bisector.search.bet import Bet, Trial
from bisector.search.history import Boot
from bisector.search.problem import Problem

_FIRST_SHARE, _LATER_SHARE = 0.8, 0.5  # of what is left of the allowance


@dataclass
class _Account:
    """Trials that were opened together. One share covers them, since all must win to count."""

    share: float
    log_wealth: dict[Trial, float]

    def owed(self, trial: Trial) -> float:
        return max(-math.log(self.share) - self.log_wealth[trial], 0.0)

    @property
    def won(self) -> bool:
        return not any(self.owed(trial) for trial in self.log_wealth)


class ErrorBudget:
    """The wealth of each trial and what it must reach, from replaying every bet in the history."""

    def __init__(self, problem: Problem, history: Sequence[Boot]) -> None:
        self._allowance = max(1 - problem.confidence, 1e-12)
        self._accounts: list[_Account] = []
        self.bets: list[Bet] = []
        for boot in history:
            if boot.wager is None:
                continue
            self.bets.append(bet := Bet.from_wager(boot.wager))
            for account in self._accounts_for(bet.trials):
                if not any(account is known for known in self._accounts):
                    self._accounts.append(account)
                for trial in account.log_wealth:
                    if account.owed(trial):  # a trial that has won stops betting
                        payoff = bet.payoff(trial, boot, problem.metric)
                        account.log_wealth[trial] += math.log(payoff)

    @property
    def last(self) -> Bet | None:
        """The latest bet."""
        return self.bets[-1] if self.bets else None

    @property
    def trials(self) -> list[Trial]:
        """Every trial that has been bet on."""
        return list({trial: None for account in self._accounts for trial in account.log_wealth})

    def owed(self, trials: Sequence[Trial]) -> dict[Trial, float]:
        """The log wealth that each of a claim's trials still has to gain."""
        accounts = self._accounts_for(trials)
        return {trial: account.owed(trial) for account in accounts for trial in account.log_wealth}

    def _accounts_for(self, trials: Sequence[Trial]) -> list[_Account]:
        """The accounts that lie wholly within a claim, and a new one for the rest of it."""
        accounts, rest = [], set(trials)
        for account in self._accounts:
            if account.log_wealth.keys() <= rest:
                accounts.append(account)
                rest -= account.log_wealth.keys()
        if rest:
            # An account that has won gives its share back: it was either right, or the one error.
            held = sum(account.share for account in self._accounts if not account.won)
            share = max(self._allowance - held, 1e-300) * (_LATER_SHARE if held else _FIRST_SHARE)
            accounts.append(_Account(share, {trial: 0.0 for trial in trials if trial in rest}))
        return accounts
