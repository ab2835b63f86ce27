"""All that follows from one history, each part worked out when it is first needed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bisector.search.belief import Belief, Causes
from bisector.search.design import Designer
from bisector.search.evidence import Evidence, has_shown
from bisector.search.history import Boot, Flips, tally
from bisector.search.ledger import Ledger
from bisector.search.maths import Bools, Floats, normalised
from bisector.search.moves import Boundary
from bisector.search.narrowing import Narrowing
from bisector.search.obstacles import Obstacles
from bisector.search.problem import Problem
from bisector.search.sampling import Sampler
from bisector.search.scale import REDUCED
from bisector.search.spoilage import CLEARLY
from bisector.search.wager import Arm, Trial, arm
from bisector.search.warming import warm_up

TAKE_UP, DROP, FINISH = 0.92, 0.3, 0.99  # beliefs in a claim
CURE_DOUBT = 0.01
_CLEARED = np.log(0.05)  # a cause would have let the failure show this rarely
_TOO_CLOSE = 150  # failures left in a passing arm, after which more will not settle its bound


class Position:
    def __init__(self, problem: Problem, history: Sequence[Boot]) -> None:
        learned = 0 if problem.metric else warm_up(history)
        self.warm_up = learned if learned > problem.min_attempts else 0  # beyond the plan's own
        self.problem = replace(problem, min_attempts=self.warm_up or problem.min_attempts)
        self.history = history
        self.seen = Evidence(self.problem, history)
        self._narrowings: dict[tuple[Causes, str], Narrowing] = {}
        self._samplers: dict[Arm, Sampler] = {}

    @cached_property
    def obstacles(self) -> Obstacles:
        return Obstacles(self.seen)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.problem, self.history)

    @cached_property
    def held_back(self) -> Bools:
        """[toggle]: last resorts, until the search has turned to them."""
        last = {each.name for each in self.problem.candidates if each.last_resort}
        if any(last & boot.flips.keys() for boot in self.history):
            last = set()
        return np.array([name in last for name in self.seen.names], dtype=bool)

    @cached_property
    def weights(self) -> Floats:
        """[toggle]: its prior as a cause; 0 if it is out of the search."""
        weights: Floats = np.array([max(each.weight, 1e-6) for each in self.problem.candidates])
        weights = weights * self.obstacles.usable(self.seen.names) * ~self.held_back
        weights[[self.seen.index[t.toggle] for t in self.fell_short if self.masks(t)]] = 0
        return weights

    @cached_property
    def fell_short(self) -> list[Trial]:
        """Trials of a full flip that has proved to be no cure, whatever the belief says."""
        return [
            trial
            for trial in self.ledger.trials
            if trial.boundary == Boundary(0, self.steps(trial.toggle)) and self.is_no_cure(trial)
        ]

    @cached_property
    def belief(self) -> Belief:
        refuted = np.zeros((len(self.weights), 2), dtype=bool)
        for trial in self.fell_short:
            refuted[self.seen.index[trial.toggle], int(bool(trial.fails))] = True
        return Belief(self.seen, self.weights, refuted)

    @cached_property
    def designer(self) -> Designer:
        return Designer(self.seen, self.obstacles, self.weights > 0)

    @cached_property
    def claim(self) -> Causes | None:
        """The causes worth confirming. One under way is kept until it is clearly losing."""
        if not has_shown(self.history, self.problem):
            return None
        claims, last = self.belief.claims, self.ledger.last
        if last and claims.get(last.causes, 0) >= DROP:
            return last.causes
        # Boots part-way along a toggle say little about the claim, so it may sag while they run.
        narrowing = any(at < self.steps(name) for name, at in self.history[-1].flips.items())
        bar = 0.5 if narrowing else TAKE_UP
        return next((causes for causes, chance in claims.items() if chance >= bar), None)

    @cached_property
    def cleared(self) -> Bools:
        """[toggle]: the failure has shown with it fully flipped."""
        flipped = self.seen.positions == self.seen.steps[:, None]
        return np.asarray(flipped @ self.seen.against < _CLEARED)

    def steps(self, toggle: str) -> int:
        return int(self.seen.steps[self.seen.index[toggle]])

    def company(self, causes: Causes, toggle: str) -> Flips:
        """The flips that end every cause but this toggle's own."""
        return {cause[0]: self.steps(cause[0]) for cause in causes if toggle not in cause}

    def narrowing(self, causes: Causes, toggle: str) -> Narrowing:
        if (causes, toggle) not in self._narrowings:
            narrowing = Narrowing(self.seen, causes, toggle, self.company(causes, toggle))
            self._narrowings[causes, toggle] = narrowing
        return self._narrowings[causes, toggle]

    def sampler(self, flips: Flips) -> Sampler:
        """For a next boot with these flips."""
        if (key := arm(flips)) not in self._samplers:
            odds = self.belief.expect(flips)
            for name, at in flips.items():
                if at < self.steps(name) and self.claim and any(name in c for c in self.claim):
                    odds = self.narrowing(self.claim, name).expect(at)
            self._samplers[key] = Sampler(self.belief, odds, bool(flips))
        return self._samplers[key]

    def reducers(self, causes: Causes) -> Floats:
        """[toggle]: the chance that it lowers the rate, beside these confirmed causes if any."""
        if not causes:
            return self.belief.blame("reducer")
        seen, count = self.seen, len(self.seen.names)
        members = [name for cause in causes for name in cause]
        telling = seen.leaving_alone(members)
        flipped = np.vstack([seen.positions[:, telling] > 0, np.zeros(telling.sum(), dtype=bool)])
        # Nuisances that already suppose a reducer would explain away the one being looked for.
        plain = ~seen.scale.nuisances.side_effects[seen.kept]
        logs = seen.score(REDUCED * flipped, telling)[:, plain]
        if not logs.size:
            return np.zeros(count)
        prior = np.append(np.full(count, 0.2 / count), 0.8)
        chances: Floats = normalised(logs + np.log(prior)[:, None]).sum(1)[:-1]
        chances[[seen.index[name] for name in members]] = 0
        return chances

    def arms(self, trial: Trial) -> tuple[list[Boot], list[Boot]]:
        """The boots made of the trial's failing arm and of its passing arm."""
        return self.seen.exactly(dict(trial.fails)), self.seen.exactly(dict(trial.passes))

    def doubt(self, trial: Trial) -> float:
        """The chance that the toggle only lessens the failure."""
        return self.seen.scale.doubt(*self.arms(trial))

    def masks(self, trial: Trial) -> bool:
        """Whether the passing arm's boots, taken together, have traded failures for errors."""
        boots = [boot for boot in self.history if boot.applied == dict(trial.passes)]
        return self.seen.spoilage.error_excess(boots) > 2 * CLEARLY

    def is_no_cure(self, trial: Trial) -> bool:
        """Whether the bound on what is left has been missed, or cannot be expected any more."""
        failing, passing = self.arms(trial)
        if self.masks(trial):
            return True
        if min(len(failing), len(passing)) < 4:  # fewer could all be lucky
            return False
        left = tally(passing).failed
        lingers = len(passing) >= 16 and (left >= 10 or self.problem.metric is not None)
        sampled_out = lingers or left >= _TOO_CLOSE
        return self.doubt(trial) > (CURE_DOUBT if sampled_out else 1 - CURE_DOUBT)
