"""Taking a claim from "likely" to "confirmed": narrow it, bet on it, and bound what is left."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from bisector.search.analysis import DROP, Analysis
from bisector.search.bet import Arm, Bet, Contrast, arm
from bisector.search.bet_design import choose_chances
from bisector.search.error_budget import ErrorBudget
from bisector.search.history import Boot
from bisector.search.maths import Floats, stream
from bisector.search.moves import Boundary, Causes, Start, Wait
from bisector.search.rule import Rule
from bisector.search.symptoms.symptom import (
    CURED,
    FADED,
    FULL,
    LINGERING_MIX,
    REDUCED,
    SHARED,
)

_FAINT_BOOTS = 12  # at a boundary's passing end, after which a fainter failure is beyond reach
_LOTS = 0  # the random stream that nothing else draws from
_NEARLY_WON = 2.0  # log wealth still to gain: about three boots


class Confirmation:
    """How far a claim has got, and the boot that it needs next."""

    def __init__(self, analysis: Analysis, causes: Causes, seconds_left: float) -> None:
        """`seconds_left` is what remains of the campaign's budget of time."""
        self._at, self.causes, self._seconds_left = analysis, causes, seconds_left
        self.members = [toggle for cause in causes for toggle in cause]
        contrasts = (self._contrast(toggle) for toggle in self.members)
        self.contrasts = [contrast for contrast in contrasts if contrast]
        self.owed = analysis.budget.owed(self.contrasts)

    @property
    def is_possible(self) -> bool:
        """Whether all its arms may be booted."""
        return all(self._at.designer.allows(dict(contrast.passes)) for contrast in self.contrasts)

    @property
    def is_done(self) -> bool:
        """Whether every member has won its bet, and is shown to be a cure."""
        return (
            len(self.contrasts) == len(self.members)
            and not any(self.owed.values())
            and all(
                self._at.doubt(contrast) <= self._at.problem.cure_doubt
                for contrast in self.contrasts
            )
            and not any(map(self._may_be_fading, self.contrasts))
            and not (self.unendured and _has_time(self._at, self._seconds_left))
        )

    @property
    def unendured(self) -> list[Contrast]:
        """The contrasts whose passing arm has not yet lasted long enough to rule out a delay."""
        return [contrast for contrast in self.contrasts if not _has_endured(self._at, contrast)]

    @property
    def is_rejected(self) -> bool:
        """Whether the guards have turned down every cure that it offers."""
        return all(map(self._at.is_rejected, product(*self.causes)))

    def next_boot(self, replica: str) -> Start | Wait:
        """The next boot, on this replica, of a confirmation that is not done."""
        at, settled = self._at, {contrast.toggle for contrast in self.contrasts}
        for toggle in self.members:
            if toggle not in settled:
                position = at.narrowing(self.causes, toggle).best_position()
                if position is None:
                    return Wait()
                return Start(dict(arm({**at.company(self.causes, toggle), toggle: position})))
        for flips in (dict(contrast.passes) for contrast in self.contrasts):
            # A lot that does not start would lose its bet.
            if not at.obstacles.fewer_is_safe and all(boot.flips != flips for boot in at.history):
                return Start(flips)
        if at.is_doubted(replica) and (check := self.check_of(replica)):
            return check
        if any(self.owed.values()):
            owed = at.hopes.owed(self.contrasts)
            if not any(owed.values()):
                return Wait()
            return _draw(at, self.causes, self.contrasts, owed, self._rule(owed, replica), replica)
        if any(boot.wager for boot in at.pending):
            return Wait()
        contrast = max(self.contrasts, key=at.doubt)
        if at.doubt(contrast) > at.problem.cure_doubt:
            if at.problem.is_watched:  # only lots count there
                owed = {contrast: math.inf}
                return _draw(
                    at, self.causes, self.contrasts, owed, self._rule(owed, replica), replica
                )
            return Start(dict(_thinner_arm(at, contrast, *at.arms(contrast))))
        return Start(
            dict([*filter(self._may_be_fading, self.contrasts), *self.unendured][0].passes)
        )

    def check_of(self, replica: str) -> Start | None:
        """A boot of the cure with no bet, for a replica that may fail whatever is flipped."""
        flips = dict(self.contrasts[0].passes)
        tries = sum(b.replica == replica and b.flips == flips for b in self._at.history)
        return Start(flips) if tries < 2 else None

    def _may_be_fading(self, contrast: Contrast) -> bool:
        """Whether a faint failure may be left at the passing end of a boundary."""
        passes = contrast.boundary.passes
        if (
            passes == self._at.steps(contrast.toggle)
            or len(self._at.arms(contrast)[1]) >= _FAINT_BOOTS
        ):
            return False
        ended = self._at.narrowing(self.causes, contrast.toggle).expect(passes)[CURED]
        return bool(ended < 1 - self._at.problem.cure_doubt)

    def _contrast(self, toggle: str) -> Contrast | None:
        company = self._at.company(self.causes, toggle)

        def across(boundary: Boundary) -> Contrast:
            fails, passes = ({**company, toggle: at} for at in (boundary.fails, boundary.passes))
            return Contrast(toggle, arm(fails), arm(passes))

        whole = Boundary(0, self._at.steps(toggle))
        if whole.passes == 1:
            return across(whole)
        narrowing, last = self._at.narrowing(self.causes, toggle), self._at.last_bet
        under_way = [t.boundary for t in (last.contrasts if last else ()) if t.toggle == toggle]
        if under_way and narrowing.chance_of(under_way[0]) >= DROP:
            boundary: Boundary | None = under_way[0]
        else:
            boundary = narrowing.settled()
        # A bracket whose ends have proved too alike is widened until they are not.
        while boundary and boundary != whole and self._at.is_no_cure(across(boundary)):
            boundary = narrowing.wider(boundary)
        return across(boundary) if boundary else None

    def _rule(self, owed: Mapping[Contrast, float], replica: str) -> Rule:
        at, contrasts = self._at, [contrast for contrast, left in owed.items() if left]
        typical = at.seen.cells(
            at.belief.nuisances, flipped=any(contrast.fails for contrast in contrasts)
        )
        failing, passing = typical[FULL if len(self.causes) == 1 else SHARED], typical[CURED]
        if at.belief.blame("causes")[at.seen.index[self.members[0]]] < DROP:
            passing = self._as_seen(typical[REDUCED] + typical[FADED] + typical[CURED])
        elif at.belief.carry_over > 0.5:
            if at.seen.last_on(replica).keys() & self.members:
                failing = (failing + typical[SHARED]) / 2
            else:
                passing = LINGERING_MIX @ typical
        rule = at.symptom.rule(failing, passing, self._run_size(_arms(contrasts)), replica)
        # Less is staked on a replica that no flip has been seen to cure.
        hedge = at.belief.unmoved.get(replica, 0) * (rule.shown_if_fails - rule.shown_if_passes)
        return replace(rule, shown_if_passes=rule.shown_if_passes + hedge)

    def _as_seen(self, prior: Floats) -> Floats:
        """The mix of cells in the boots that had a member flipped."""
        boots = [boot for boot in self._at.seen.boots if boot.applied.keys() & self.members]
        each = np.array([prior * self._at.symptom.likelihood(boot) for boot in boots])
        return np.asarray((each / each.sum(1, keepdims=True)).mean(0))

    def _run_size(self, arms: Sequence[Arm]) -> int:
        """The attempts in a run of the arm whose runs are smallest."""
        seen = self._at.seen
        latest = [boots[-1] for each in arms if (boots := seen.exactly(dict(each)))]
        return max(round(min(boot.judged / len(boot.runs) for boot in latest or seen.boots)), 1)


def repeat_bet(at: Analysis) -> Start | None:
    """Repeats the last bet with a new lot, as long as its rule has guessed every lot right."""
    boot, bet = at.history[-1], at.last_bet
    if not (bet and at.relevance.bets([boot])) or boot.not_applied or at.problem.rejected:
        return None
    if at.problem.goal == "suspect" or not at.symptom.keeps_its_rule:
        return None
    if at.problem.replicas or at.problem.is_watched:  # the rule follows the replica and the hour
        return None
    if not all(map(at.is_whole, bet.contrasts)):
        return None
    passing = [contrast.passes for contrast in bet.contrasts]
    for each in (each for each in at.since_amendment if each.wager):
        if bool(each.failed) == (arm(each.flips) in passing) or not each.judged:
            return None
    owed = at.budget.owed(bet.contrasts)
    if not any(owed.values()) or at.seen.masking.has_hidden_any:
        return None
    return _draw(at, bet.causes, bet.contrasts, owed, bet.rule)


def _draw(
    at: Analysis,
    causes: Causes,
    contrasts: Sequence[Contrast],
    owed: Mapping[Contrast, float],
    rule: Rule,
    replica: str = "",
) -> Start:
    """A boot drawn by lot among the arms of the contrasts that have still to win."""
    owed = {contrast: left for contrast, left in owed.items() if left}
    arms = _arms(list(owed))
    chances = choose_chances(arms, owed, rule)
    lot = int(stream(at.problem.seed, _LOTS, len(at.campaign)).choice(len(arms), p=chances))
    share = at.budget.next_share if replica and at.budget.is_new(contrasts) else None
    bet = Bet(causes, tuple(contrasts), arms, chances, lot, rule, share)
    scope = frozenset(name for each in arms for name, _ in each)
    return Start(dict(arms[lot]), wager=bet.as_wager(), scope=scope)


def _arms(contrasts: Sequence[Contrast]) -> tuple[Arm, ...]:
    return tuple(
        dict.fromkeys(each for contrast in contrasts for each in (contrast.fails, contrast.passes))
    )


def cure_wants_more(
    before: Analysis, boot: Boot, beside: Sequence[Boot], seconds_left: float
) -> bool:
    """Whether a contrast needs more of this boot's arm to show a cure. Those `beside` it are live.

    Sampling on is cheaper than coming back for it with another restart.
    """
    symptom, here = before.symptom, arm(boot.applied)
    if symptom.is_exhausted(boot) or not boot.judged or boot.runs[-1].fatal:
        return False
    last = next(iter(before.relevance.bets([boot])), before.last_bet)
    budget = before.budget
    if last and beside:
        others = sorted([*before.campaign, *beside], key=lambda each: each.id)
        budget = ErrorBudget(before.problem, others, hopeful=True)
    owed = budget.owed(last.contrasts) if last else {}
    is_oldest = not any(b.id < boot.id and b.flips == boot.flips for b in beside)
    if is_oldest and symptom.seconds_to_endure(boot) and _has_time(before, seconds_left):
        # With time to spare, a mere delay is best found out before a bet is spent on it.
        spare = seconds_left > 4 * symptom.seconds_to_endure(None)
        due = [contrast for contrast, left in owed.items() if spare or left <= _NEARLY_WON]
        if spare and len(here) == 1 and before.problem.goal != "suspect" and not boot.wager:
            due.append(before.alone(here[0][0]))
        if any(here == contrast.passes and not _has_endured(before, contrast) for contrast in due):
            return True
    for contrast, left in owed.items():
        if here not in (contrast.fails, contrast.passes) or left > _NEARLY_WON:
            continue
        own = (each.applied for each in reversed(before.history) if each.replica == boot.replica)
        is_first = here == contrast.passes != arm(next(own, {}))
        if is_first and before.carries_over(contrast):
            continue
        if before.problem.is_watched and not boot.wager:
            continue
        failing, passing = before.arms(contrast)
        failing += [each for each in beside if each.wager and arm(each.applied) == contrast.fails]
        passing += [each for each in beside if each.wager and arm(each.applied) == contrast.passes]
        earlier = failing if here == contrast.fails else passing
        # No one boot may outweigh the rest, since it may be a lucky one.
        fair = boot.judged <= sum(each.judged for each in earlier)
        earlier.append(boot)
        if symptom.is_no_cure(failing, passing):
            continue
        runs_help = symptom.bound_balance(failing, passing) is not None
        allowed = before.problem.cure_doubt
        if fair and runs_help and allowed / 2 < symptom.doubt(failing, passing) < 1 - allowed:
            return here == _thinner_arm(before, contrast, failing, passing, here)
    return False


def _has_endured(at: Analysis, contrast: Contrast) -> bool:
    boots = at.seen.exactly(dict(contrast.passes))
    return not all(at.symptom.seconds_to_endure(boot) for boot in (None, *boots))


def _has_time(at: Analysis, seconds_left: float) -> bool:
    """Whether the budget holds more than the guards and the restore will need."""
    return seconds_left > 4 * (at.problem.restart_seconds + at.problem.run_seconds)


def _thinner_arm(
    at: Analysis,
    contrast: Contrast,
    failing: Sequence[Boot],
    passing: Sequence[Boot],
    live: Arm | None = None,
) -> Arm:
    """The arm where more evidence tightens the bound most; the live one unless it is far behind."""
    balance = at.symptom.bound_balance(failing, passing)
    if balance is None:
        by_boot = at.symptom.doubt([*failing, *failing[-3:]], passing)
        helps_more = by_boot < at.symptom.doubt(failing, [*passing, *passing[-3:]])
        return contrast.fails if passing and (helps_more or not failing) else contrast.passes
    leeway = {contrast.fails: 0.5, contrast.passes: 3.0}.get(live, 1.0) if live is not None else 1.0
    return contrast.passes if balance < leeway else contrast.fails
