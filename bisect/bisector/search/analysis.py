"""All that follows from one history, each part worked out when it is first needed."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bisector.search.baselines import Baselines
from bisector.search.belief import Belief
from bisector.search.bet import Arm, Bet, Contrast, arm
from bisector.search.design import Designer
from bisector.search.error_budget import ErrorBudget
from bisector.search.evidence import Evidence
from bisector.search.history import Boot, Flips, pending
from bisector.search.masking import CLEARLY
from bisector.search.maths import Bools, Floats, Ints, normalised
from bisector.search.moves import Boundary, Causes, PartialCure, Ratio
from bisector.search.narrowing import Narrowing
from bisector.search.obstacles import Obstacles
from bisector.search.problem import Problem
from bisector.search.relevance import Relevance
from bisector.search.sampling import StoppingRule
from bisector.search.symptoms import symptom_of
from bisector.search.symptoms.symptom import REDUCED

TAKE_UP, DROP, FINISH = 0.85, 0.3, 0.99  # beliefs in a claim
_FIRST_CURE = 0.92  # given that some toggle is a cure, the belief in one that starts its bet
_FIRST_CURE_BESIDE = 0.72  # the same while boots are pending, when the other choice is to wait
SEEN_TO_REDUCE = 0.7
# Beliefs that no flip moves a replica: at which it draws no lot, and at which it is left alone.
_DOUBTED, _UNMOVED = 0.25, 0.9
_CARRIED = 0.4  # of a first boot's rate: a second boot with less shows carry-over
_CLEARED = np.log(0.05)  # a cause would have let the failure show this rarely
# A flip that is no cure is still worth a bet if it leaves about a quarter. That bet is kept up
# while it leaves about a third or less, for this many boots.
_STRONG, _STILL_STRONG, _EFFECT_BETS = 0.31, 0.34, 20


class Analysis:
    """What the boots so far say: the belief, the obstacles, the bets and the claim to confirm."""

    def __init__(
        self, problem: Problem, history: Sequence[Boot], campaign: Sequence[Boot] | None = None
    ) -> None:
        """Analyses `history`. If that is only what bears on a remainder, `campaign` is all."""
        self.problem = problem
        self.relevance = Relevance(problem, history)
        self.symptom = symptom_of(problem, self.relevance.plain)
        self.baselines = Baselines(self.symptom, self.relevance.plain)
        if aside := self.baselines.set_aside:
            self.relevance = Relevance(problem, [b for b in history if b.replica not in aside])
            self.symptom = symptom_of(problem, self.relevance.plain)
        self.history = self.relevance.plain
        self.since_amendment = self.relevance.since_amendment
        self.is_of_remainder = campaign is not None
        self.campaign = campaign or history
        self.pending = pending(self.history)
        shown = [boot for boot in self.history if not boot.applied and self.symptom.shows(boot)]
        self.has_shown = bool(shown)
        # Whether it has shown as found since the plan was last amended.
        self.still_shows = any(b.revision == problem.revision or campaign for b in shown)
        self.has_baseline = not all(map(self.symptom.baseline_wants_more, shown))
        self._narrowings: dict[tuple[Causes, str], Narrowing] = {}
        self._stopping_rules: dict[Arm, StoppingRule] = {}

    @cached_property
    def seen(self) -> Evidence:
        """The boots as arrays."""
        return Evidence(self.problem, self.symptom, self.relevance)

    @cached_property
    def obstacles(self) -> Obstacles:
        """The flips that waste a boot."""
        return Obstacles(self.seen)

    @cached_property
    def budget(self) -> ErrorBudget:
        """The allowance for error, after the bets of the whole campaign."""
        return ErrorBudget(self.problem, self.campaign)

    @cached_property
    def hopes(self) -> ErrorBudget:
        """The same, if every pending bet is won."""
        return (
            ErrorBudget(self.problem, self.campaign, hopeful=True) if self.pending else self.budget
        )

    @cached_property
    def boots_made(self) -> int:
        """The boots that have ended since the last amendment. The replicas' baselines are one."""
        ended = [boot for boot in self.since_amendment if boot.status != "live"]
        return len(ended) - max(len({boot.replica for boot in ended if boot.found}) - 1, 0)

    @cached_property
    def unmoved(self) -> list[str]:
        """The replicas on which the failure has outlasted flips that end it on others."""
        chances = self.belief.unmoved if self.has_shown and self.seen.unproven else {}
        return [replica for replica, chance in chances.items() if chance >= _UNMOVED]

    @cached_property
    def is_side_by_side(self) -> bool:
        """Whether three or more replicas share a search that starts from nothing."""
        is_fresh = not (self.problem.revision or self.is_of_remainder)
        return is_fresh and sum(map(self.baselines.is_fit, self.problem.replicas)) > 2

    def is_doubted(self, replica: str) -> bool:
        """Whether the replica may well fail whatever is flipped."""
        return replica in self.seen.unproven and self.belief.unmoved[replica] > _DOUBTED

    @cached_property
    def trusted(self) -> set[str]:
        """The usable replicas, but for those never cured that failed with what cured another."""
        seen = self.seen
        cures = [boot.applied for boot in seen.boots if boot.applied and seen.looks_cured(boot)]
        at_odds = {
            boot.replica
            for boot in seen.boots
            if boot.replica in seen.unproven and self.symptom.shows(boot)
            if any(cure.items() <= boot.applied.items() for cure in cures)
        }
        return set(filter(self.is_usable, self.problem.replicas)) - at_odds

    def is_usable(self, replica: str) -> bool:
        """Whether a boot on this replica would tell anything about its flips."""
        is_listed = replica in self.problem.replicas or not self.problem.replicas
        return is_listed and self.baselines.is_fit(replica) and replica not in self.unmoved

    @cached_property
    def bets(self) -> list[Bet]:
        """The bets that are about this problem's candidates, and not frozen."""
        return self.relevance.bets(self.history)

    @property
    def last_bet(self) -> Bet | None:
        """The latest of `bets`."""
        return self.bets[-1] if self.bets else None

    @cached_property
    def held_back(self) -> Bools:
        """[toggle]: it is a last resort that has never been flipped."""
        flipped, candidates = self.relevance.flipped, self.problem.candidates
        return np.array([c.last_resort and c.name not in flipped for c in candidates], dtype=bool)

    @cached_property
    def weights(self) -> Floats:
        """[toggle]: its prior as a cause; 0 if it is out of the search."""
        weights: Floats = np.array([max(each.weight, 1e-6) for each in self.problem.candidates])
        hinted = [self.seen.index[name] for name in sorted(self.relevance.hinted)]
        weights[hinted] += weights.sum() / max(len(hinted), 1)  # half of the prior
        weights = weights * self.obstacles.usable(self.seen.names) * ~self.held_back
        weights[[self.seen.index[t.toggle] for t in self.fell_short if self.masks(t)]] = 0
        return weights

    @cached_property
    def fell_short(self) -> list[Contrast]:
        """Contrasts of a full flip that has proved to be no cure, whatever the belief says."""
        tried = dict.fromkeys(contrast for bet in self.bets for contrast in bet.contrasts)
        return [
            contrast for contrast in tried if self.is_whole(contrast) and self.is_no_cure(contrast)
        ]

    @cached_property
    def belief(self) -> Belief:
        """The posterior, without the cures that their own contrasts have refuted."""
        refuted = np.zeros((len(self.weights), 2), dtype=bool)
        for contrast in self.fell_short:
            refuted[
                self.seen.index[contrast.toggle], int(contrast != self.alone(contrast.toggle))
            ] = True
        # Side by side, a whole round is spent before a wrong guess of one part can show.
        is_even = self.is_side_by_side and self.problem.goal == "fix"
        return Belief(self.seen, self.weights, refuted, is_even)

    @cached_property
    def designer(self) -> Designer:
        """The designer, which chooses flips among the toggles that are still in the search."""
        return Designer(self.seen, self.obstacles, self.weights > 0)

    @cached_property
    def claim(self) -> Causes | None:
        """The causes worth confirming. One under way is kept until it is clearly losing."""
        if not self.has_shown or self.problem.goal == "suspect":
            return None
        claims, last = self.belief.claims, self.last_bet
        # Boots part-way along a toggle say little about the claim, so it may sag while they run.
        narrowing = any(at < self.steps(name) for name, at in self.history[-1].flips.items())
        first_cure = _FIRST_CURE_BESIDE if self.pending else _FIRST_CURE
        bar, cure_bar = (0.5, 0.5) if narrowing else (TAKE_UP, first_cure)
        under_way = last.causes if last and claims.get(last.causes, 0) >= DROP else None
        # What several parts have won together does not count for one of them alone.
        is_joint = last and under_way and len(last.contrasts) > 1
        if (
            self.problem.goal == "fix"
            and not is_joint
            and (cure := self._first_cure(bar, cure_bar))
        ):
            return ((cure,),)
        if under_way:
            return under_way
        likely = (causes for causes, chance in claims.items() if chance >= bar)
        return next(likely, None) or self._strong_effect()

    def _first_cure(self, bar: float, cure_bar: float) -> str | None:
        """A toggle that ends the failure by itself, whatever other parts its cause has."""
        chances, last = self.usable_cures, self.last_bet
        for contrast in last.contrasts if last and len(last.causes) == 1 else ():
            if chances[self.seen.index[contrast.toggle]] >= DROP:
                return contrast.toggle
        some = self.belief.one_cause
        found = chances.size and some >= bar and chances.max() >= cure_bar * some
        return self.seen.names[int(chances.argmax())] if found else None

    def _strong_effect(self) -> Causes | None:
        """A toggle that ends most of the failure, so is worth a bet though it may be no cure."""
        last, reducers = self.last_bet, self.belief.blame("reducer")
        under_way = [t.toggle for t in last.contrasts] if last and len(last.contrasts) == 1 else []
        named = [self.seen.names[i] for i in np.flatnonzero(reducers >= SEEN_TO_REDUCE)]
        for name in (*under_way, *named):
            contrast = self.alone(name)
            arms = self.arms(contrast)
            is_alone = name not in named and all(arms)
            ratio = self.symptom.ratio(*arms) if is_alone else self.ratio(name)
            flipped = [boot for boot in self.seen.boots if name in boot.applied]
            if not (ratio and self.symptom.has_remainder(flipped)) or self.masks(contrast):
                continue
            bets = sum(contrast in bet.contrasts for bet in self.bets)
            is_open = bets < _EFFECT_BETS if self.owes(contrast) else not self.is_no_cure(contrast)
            if is_open and ratio.value < (_STILL_STRONG if bets else _STRONG):
                return ((name,),)
        return None

    @cached_property
    def usable_cures(self) -> Floats:
        """[toggle]: the chance that flipping it alone ends the failure; 0 if a guard rejects it."""
        chances = self.belief.cures.copy()
        for name in {name for cure in self.problem.rejected for name in cure} & {*self.seen.names}:
            chances[self.seen.index[name]] *= not self.is_rejected([name])
        return chances

    def is_rejected(self, cure: Sequence[str]) -> bool:
        """Whether a guard has turned down these flips, with what they need in order to start."""
        flips = {*cure, *self.obstacles.lacking(dict.fromkeys(cure, 1))}
        return flips in self.problem.rejected

    @cached_property
    def partial(self) -> PartialCure | None:
        """Of the flips that have won their bet and proved to be no cure, the one that does most."""
        found = [
            PartialCure((contrast.toggle,), left)
            for contrast in self.fell_short
            if contrast == self.alone(contrast.toggle)
            and not (self.owes(contrast) or self.masks(contrast))
            if (left := self.symptom.left(*self.arms(contrast))) and left.value < 1
        ]
        return min(found, key=lambda cure: cure.leaves.value, default=None)

    @cached_property
    def cleared(self) -> Bools:
        """[toggle]: the failure has shown with it fully flipped."""
        flipped = self.seen.positions == self.seen.steps[:, None]
        if self.seen.unproven and self.belief.chance_of("causes") > 0.5:
            return np.asarray(self.seen.against_each(flipped) < _CLEARED)
        return np.asarray(flipped @ self.seen.against < _CLEARED)

    @cached_property
    def unpaired(self) -> Ints:
        """[pair, 2]: toggles that may be flipped together, and never were in a sound boot."""
        flipped = (self.seen.positions[:, self.seen.sound] > 0).astype(np.float32)
        open_pairs = self.designer.compatible & (flipped @ flipped.T == 0)
        for boot in self.history:
            if boot.refused and len(boot.flips) == 2:
                first, second = sorted(self.seen.index[name] for name in boot.flips)
                open_pairs[first, second] = False
        return np.argwhere(np.triu(open_pairs, 1))

    def steps(self, toggle: str) -> int:
        """The position of its full flip."""
        return int(self.seen.steps[self.seen.index[toggle]])

    def is_whole(self, contrast: Contrast) -> bool:
        """Whether it is about a full flip, and not a step along an ordered toggle."""
        return contrast.boundary == Boundary(0, self.steps(contrast.toggle))

    def owes(self, contrast: Contrast) -> bool:
        """Whether the contrast, as a claim by itself, has still to win its bet."""
        return any(self.budget.owed([contrast]).values())

    def alone(self, toggle: str) -> Contrast:
        """The contrast of this toggle's full flip as a cure by itself."""
        company = self.company((), toggle)
        return Contrast(toggle, arm(company), arm({**company, toggle: self.steps(toggle)}))

    def company(self, causes: Causes, toggle: str) -> Flips:
        """The flips that end every cause but this toggle's own, and that let all of them start."""
        others = {cause[0]: self.steps(cause[0]) for cause in causes if toggle not in cause}
        return {**others, **self.obstacles.lacking({**others, toggle: 1})}

    def narrowing(self, causes: Causes, toggle: str) -> Narrowing:
        """Where along an ordered member of these causes the failure ends."""
        if (causes, toggle) not in self._narrowings:
            narrowing = Narrowing(self.seen, causes, toggle, self.company(causes, toggle))
            self._narrowings[causes, toggle] = narrowing
        return self._narrowings[causes, toggle]

    def stopping_rule(self, flips: Flips) -> StoppingRule:
        """How long to sample a next boot with these flips."""
        if (key := arm(flips)) not in self._stopping_rules:
            odds = self.belief.expect(flips)
            for name, at in flips.items():
                if at < self.steps(name) and self.claim and any(name in c for c in self.claim):
                    odds = self.narrowing(self.claim, name).expect(at)
            self._stopping_rules[key] = StoppingRule(self.belief, odds, bool(flips))
        return self._stopping_rules[key]

    def reducers(self, causes: Causes) -> Floats:
        """[toggle]: the chance that it lowers the rate, beside these confirmed causes if any."""
        if not causes:
            return self.belief.blame("reducer")
        seen, count = self.seen, len(self.seen.names)
        members = [name for cause in causes for name in cause]
        telling = seen.leaving_alone(members)
        flipped = np.vstack([seen.positions[:, telling] > 0, np.zeros(telling.sum(), dtype=bool)])
        # Nuisances that already suppose a reducer would explain away the one being looked for.
        plain = ~seen.symptom.nuisances.side_effects[seen.kept]
        logs = seen.score(REDUCED * flipped, telling)[:, plain]
        if not logs.size:
            return np.zeros(count)
        prior = np.append(np.full(count, 0.2 / count), 0.8)
        chances: Floats = normalised(logs + np.log(prior)[:, None]).sum(1)[:-1]
        chances[[seen.index[name] for name in members]] = 0
        return chances

    def ratio(self, toggle: str, without: Sequence[str] = ()) -> Ratio | None:
        """The toggle flipped over not flipped, among the boots that left these others alone."""
        seen = self.seen
        telling = seen.sound & seen.leaving_alone(name for name in without if name != toggle)
        telling &= np.array([boot.replica not in self.unmoved for boot in seen.boots], dtype=bool)
        flipped = seen.positions[seen.index[toggle]] > 0
        sides = [[seen.boots[i] for i in np.flatnonzero(telling & s)] for s in (~flipped, flipped)]
        return self.symptom.ratio(*sides) if all(sides) else None

    def arms(self, contrast: Contrast) -> tuple[list[Boot], list[Boot]]:
        """The boots made of the contrast's failing arm and of its passing arm.

        If the passing arm is clearly cleaner when it is booted twice in a row, the boot before
        carries over, and only those second boots count. Live traffic changes by the hour, so there
        only boots that were drawn by lot count.
        """
        failing, passing = map(self.seen.exactly, (dict(contrast.fails), dict(contrast.passes)))
        if self.seen.unproven and passing:
            failing = self._on_the_same_replicas(failing, passing)
        if self.problem.is_watched:
            return [b for b in failing if b.wager], [b for b in passing if b.wager]
        if self.carries_over(contrast):
            kept = {boot.id for boot in self.first_and_second(contrast)[1]}
            return failing, [boot for boot in passing if boot.id in kept]
        return failing, passing

    def _on_the_same_replicas(self, failing: list[Boot], passing: list[Boot]) -> list[Boot]:
        """The failing boots, without those of a replica that may have a fault of its own."""
        doubted = self.seen.unproven.keys() - {boot.replica for boot in passing}
        return [boot for boot in failing if boot.replica not in doubted]

    def carries_over(self, contrast: Contrast) -> bool:
        """Whether the contrast's flip does far better in its second boot than in its first."""
        first, second = self.first_and_second(contrast)
        if self.problem.is_watched or not (second and self.symptom.has_remainder(first)):
            return False
        is_clean = not any(boot.failed for boot in second)
        return is_clean or self.symptom.ratio(first, second).value < _CARRIED

    def first_and_second(self, contrast: Contrast) -> tuple[list[Boot], list[Boot]]:
        """The boots that brought in the flips of the passing arm, and those that kept them.

        A clean boot with further flips is not among the second, since those may be what cured it.
        """

        def has(boot: Boot) -> bool:
            return all(boot.applied.get(name, 0) >= at for name, at in contrast.passes)

        sides: tuple[list[Boot], list[Boot]] = [], []
        boots, unproven = self.seen.boots, self.seen.unproven
        doubted = (
            unproven if unproven and any(map(self.seen.looks_cured, filter(has, boots))) else {}
        )
        for boot, before in zip(boots, (boots[i] for i in self.seen.previous), strict=True):
            if before is boot or boot.replica in doubted:
                continue
            is_telling = boot.failed or not has(before) or arm(boot.applied) == contrast.passes
            if has(boot) and is_telling and self.relevance.is_plain(boot):
                sides[has(before)].append(boot)
        return sides

    def doubt(self, contrast: Contrast) -> float:
        """The chance that the toggle only lessens the failure."""
        return self.symptom.doubt(*self.arms(contrast))

    def masks(self, contrast: Contrast) -> bool:
        """Whether the passing arm's boots, taken together, have traded failures for errors."""
        boots = [boot for boot in self.history if boot.applied == dict(contrast.passes)]
        return self.seen.masking.error_excess(boots) > 2 * CLEARLY

    def is_no_cure(self, contrast: Contrast) -> bool:
        """Whether the bound on what is left has been missed, or cannot be expected any more."""
        failing, passing = self.arms(contrast)
        if self.masks(contrast):
            return True
        first, second = self.first_and_second(contrast)
        may_carry_over = self.symptom.has_remainder(first) and not second
        return not may_carry_over and self.symptom.is_no_cure(failing, passing)
