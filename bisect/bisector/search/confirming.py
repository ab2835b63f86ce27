"""Taking a claim from "likely" to "confirmed": narrow it, bet on it, and bound what is left."""

import math
from collections.abc import Sequence

from bisector.search.belief import Causes
from bisector.search.evidence import exposure
from bisector.search.history import Boot, tally
from bisector.search.maths import stream
from bisector.search.moves import Boundary, Start
from bisector.search.position import CURE_DOUBT, DROP, FINISH, Position
from bisector.search.rates import CURE
from bisector.search.sampling import is_exhausted
from bisector.search.scale import CURED, FULL, SHARED
from bisector.search.staking import choose_chances, choose_rule
from bisector.search.wager import Arm, Bet, Trial, arm

_FAINT_BOOTS = 12  # at a boundary's passing end, after which a fainter failure is beyond reach
_LOTS = 0  # the random stream that nothing else draws from


class Confirmation:
    def __init__(self, position: Position, causes: Causes) -> None:
        self._at, self.causes = position, causes
        self._members = [toggle for cause in causes for toggle in cause]
        trials = (self._trial(toggle) for toggle in self._members)
        self.trials = [trial for trial in trials if trial]
        self.owed = position.ledger.owed(self.trials)

    @property
    def is_possible(self) -> bool:
        """Whether all its arms may be booted."""
        return all(self._at.designer.allows(dict(trial.passes)) for trial in self.trials)

    @property
    def is_done(self) -> bool:
        return (
            len(self.trials) == len(self._members)
            and not any(self.owed.values())
            and all(self._at.doubt(trial) <= CURE_DOUBT for trial in self.trials)
            and not any(map(self._may_be_fading, self.trials))
        )

    def next_boot(self) -> Start:
        """The next boot of a confirmation that is not done."""
        on_trial = {trial.toggle for trial in self.trials}
        for toggle in self._members:
            if toggle not in on_trial:
                position = self._at.narrowing(self.causes, toggle).best_position()
                return Start(dict(arm({**self._at.company(self.causes, toggle), toggle: position})))
        if any(self.owed.values()):
            return self._bet()
        trial = max(self.trials, key=self._at.doubt)
        if self._at.doubt(trial) > CURE_DOUBT:
            return Start(dict(_thinner_arm(trial, *self._at.arms(trial))))
        return Start(dict(next(filter(self._may_be_fading, self.trials)).passes))

    def _may_be_fading(self, trial: Trial) -> bool:
        """Whether a faint failure may be left at the passing end of a boundary."""
        passes = trial.boundary.passes
        if passes == self._at.steps(trial.toggle) or len(self._at.arms(trial)[1]) >= _FAINT_BOOTS:
            return False
        return bool(self._at.narrowing(self.causes, trial.toggle).expect(passes)[CURED] < FINISH)

    def _trial(self, toggle: str) -> Trial | None:
        company = self._at.company(self.causes, toggle)

        def across(boundary: Boundary) -> Trial:
            fails, passes = ({**company, toggle: at} for at in (boundary.fails, boundary.passes))
            return Trial(toggle, arm(fails), arm(passes))

        whole = Boundary(0, self._at.steps(toggle))
        if whole.passes == 1:
            return across(whole)
        narrowing, last = self._at.narrowing(self.causes, toggle), self._at.ledger.last
        under_way = [t.boundary for t in (last.trials if last else ()) if t.toggle == toggle]
        if under_way and narrowing.chance_of(under_way[0]) >= DROP:
            boundary: Boundary | None = under_way[0]
        else:
            boundary = narrowing.settled()
        # A bracket whose ends have proved too alike is widened until they are not.
        while boundary and boundary != whole and self._at.is_no_cure(across(boundary)):
            boundary = narrowing.wider(boundary)
        return across(boundary) if boundary else None

    def _bet(self) -> Start:
        at, owed = self._at, {trial: owed for trial, owed in self.owed.items() if owed}
        typical = at.seen.cells(at.belief.nuisances, flipped=any(trial.fails for trial in owed))
        failing = typical[FULL if len(self.causes) == 1 else SHARED]
        arms = tuple(dict.fromkeys(each for t in owed for each in (t.fails, t.passes)))
        rule = choose_rule(at.seen, failing, typical[CURED], self._run_size(arms))
        chances = choose_chances(arms, owed, rule)
        lot = int(stream(at.problem.seed, _LOTS, len(at.history)).choice(len(arms), p=chances))
        bet = Bet(self.causes, tuple(self.trials), arms, chances, lot, rule)
        scope = frozenset(name for each in arms for name, _ in each)
        return Start(dict(arms[lot]), wager=bet.as_wager(), scope=scope)

    def _run_size(self, arms: Sequence[Arm]) -> int:
        """The attempts in a run of the arm whose runs are smallest."""
        seen = self._at.seen
        latest = [boots[-1] for each in arms if (boots := seen.exactly(dict(each)))]
        sizes = (exposure(boot, seen.problem) / len(boot.runs) for boot in latest or seen.boots)
        return max(round(min(sizes)), 1)


def bound_wants_more(before: Position, boot: Boot) -> bool:
    """Whether a trial that is nearly won needs more of this boot's arm to show a cure.

    Sampling on is cheaper than coming back for it with another restart.
    """
    last = Bet.from_wager(boot.wager) if boot.wager else before.ledger.last
    if before.problem.metric:  # its doubt lies between boots, so only another boot helps
        return False
    if last is None or is_exhausted(boot, before.problem) or not boot.judged:
        return False
    here = arm(boot.applied)
    for trial, owed in before.ledger.owed(last.trials).items():
        if here not in (trial.fails, trial.passes) or owed > 2:
            continue
        failing, passing = before.arms(trial)
        earlier = failing if here == trial.fails else passing
        # No one boot may outweigh the rest, since it may be a lucky one.
        fair = boot.judged <= tally(earlier).judged
        earlier.append(boot)
        doubt = before.seen.scale.doubt(failing, passing)
        if fair and CURE_DOUBT / 2 < doubt < 1 - CURE_DOUBT:
            return here == _thinner_arm(trial, failing, passing, here)
    return False


def _thinner_arm(
    trial: Trial, failing: Sequence[Boot], passing: Sequence[Boot], live: Arm | None = None
) -> Arm:
    """The arm where more attempts tighten the bound most; the live one unless it is far behind."""
    fails, passes = tally(failing), tally(passing)
    if not fails.judged or not passes.judged or not fails.failed:
        return trial.fails if len(failing) <= len(passing) else trial.passes
    # At the bound, the passing arm's failures are CURE times as frequent: it needs more attempts.
    ratio = passes.judged / fails.judged * math.sqrt(CURE)
    leeway = {trial.fails: 0.5, trial.passes: 3.0}.get(live, 1.0) if live is not None else 1.0
    return trial.passes if ratio < leeway else trial.fails
