"""Failures that are counted: attempts, bursts or starts. A cell is one boot's own failure rate."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import pairwise
from statistics import median, median_low
from typing import ClassVar

import numpy as np

from bisector.search.history import Boot, by_replica
from bisector.search.maths import Floats, excess, failure_counts, normalised
from bisector.search.moves import Ratio, SymptomKind
from bisector.search.problem import Problem
from bisector.search.rule import BOLDEST, Rule
from bisector.search.symptoms.symptom import (
    AMPLE,
    CURE,
    FULL,
    OVERDUE,
    Nuisances,
    Symptom,
    bell,
    combinations,
    fastest_rule,
    interval,
    with_luck,
)
from bisector.search.symptoms.timing import young_runs

_LOGITS = np.arange(-16, 7.1, 0.2)
# The two ends stand for "never" and "always", however many attempts there are.
_RATES = np.concatenate([[1e-10], 1 / (1 + np.exp(-_LOGITS[1:-1])), [1 - 1e-10]])
_LOG_FAIL, _LOG_PASS = np.log(_RATES), np.log1p(-_RATES)
# Beyond this many failures a boot's rate is known more finely than the cells can hold.
_SHARPEST = 80
_YOUNG_RATES = _RATES * np.array([[1e-4], [0.1], [0.35], [1]])  # what a cold service may show
_BOOT_SPREAD = 0.25  # of the log of the rate, which an interval allows for
_TOO_CLOSE = 50  # failures left in a passing arm, after which more are not worth their time

# A boot that has shown nothing is given this many attempts, or runs. Five such boots catch a rate
# of 0.6% with 20 attempts a run, and 2% with one, more than 99 times in 100.
_QUIET_ATTEMPTS, _QUIET_RUNS = 200, 50
_BASELINE_FAILURES = 20  # pins the rate to about a quarter of itself
_WATCHED_FAILURES = 8  # under live traffic it will have moved by more than that soon enough
_BASELINE_TOGETHER = 12  # on all replicas. None can start a boot until the last has finished
_BURSTS_MISSED = 4  # a boot that should have had this many bursts, and has had none, is clean
_LONG_LOOKS, _LONG_LOOK = 4, 12  # boots, and the runs of each
_BASELINE_RUNS = 6  # fewer could all lie within one burst
_UNLIKE = 1.3  # times the reach of the 95% interval: a replica that far out has a rate of its own
_DAILY_SWING = 30  # times: the rate under live traffic may rise this much with no flip to blame


class Rate(Symptom):
    """The statistics of attempts that fail independently. A young boot's rate may be lower."""

    kind: ClassVar[SymptomKind] = "rate"

    def __init__(self, problem: Problem, history: Sequence[Boot] = (), warm_up: int = 0) -> None:
        super().__init__(problem)
        long_looks = sum(len(boot.runs) >= _LONG_LOOK for boot in history if boot.flips)
        self._may_hide_bursts = bool(history) and long_looks < _LONG_LOOKS
        self._as_found = [boot for boot in history if boot.runs and not boot.applied]
        self.min_attempts = max(warm_up, problem.min_attempts)
        self.scales = self._fit_scales()

    def _fit_scales(self) -> dict[str, float]:
        """Compares each replica as found with those whose rate is near the middle one's."""
        # Only the boots that were found running are known to be warm, and of the same hour.
        are_alike = not (self.problem.is_watched or self.min_attempts or self.problem.soak)
        shown = (boot for boot in self._as_found if boot.failed and (boot.found or are_alike))
        if len(replicas := by_replica(shown)) < 2:
            return {}
        rates = {name: self._rate(boots) for name, boots in replicas.items()}
        middle = median_low(rates.values())
        usual = [b for name in rates if 0.5 <= rates[name] / middle <= 2 for b in replicas[name]]
        ratios = {name: self.ratio(usual, boots) for name, boots in replicas.items()}
        return {
            name: ratio.value
            for name, ratio in ratios.items()
            if abs(math.log(ratio.value)) > _UNLIKE * math.log(ratio.high / ratio.value)
        }

    def counts(self, boot: Boot) -> tuple[int, int]:
        """The failures that the boot has seen, and out of how many attempts on a usual replica."""
        return self._scaled(boot.failed, boot.judged, boot.replica)

    def _scaled(self, failed: int, judged: int, replica: str) -> tuple[int, int]:
        if replica not in self.scales:
            return failed, judged
        return failed, max(math.ceil(judged * self.scales[replica]), failed)

    def exposure(self, boot: Boot) -> int:
        """How many attempts of the boot count."""
        return self.counts(boot)[1]

    def baseline_wants_more(self, boot: Boot) -> bool:
        """Whether a boot as found has neither enough failures nor a long enough clean spell."""
        if self.is_exhausted(boot):
            return False
        if self.is_too_young(boot):
            return True
        (failed, judged), runs = self.counts(boot), len(boot.runs)
        patience = 4 if failed else 1
        if self.problem.may_be_fatal and not failed:  # a restart sets a slow leak back to nothing
            earlier = sum(b.id < boot.id and b.revision == boot.revision for b in self._as_found)
            patience = 2 ** min(earlier, 4)
        grown = boot.judged - self.min_attempts
        watched = grown >= patience * _QUIET_ATTEMPTS or min(runs, grown) >= patience * _QUIET_RUNS
        if self.problem.is_watched:  # any number of requests may pass in a calm minute
            watched = runs >= patience * _QUIET_RUNS
        if failed and runs < _BASELINE_RUNS:
            return True
        if watched and runs > 1:
            return False
        wanted = _WATCHED_FAILURES if self.problem.is_watched else _BASELINE_FAILURES
        return failed < max(4, wanted * (1 - failed / max(judged, 1)))

    def wants_more_beside(self, boot: Boot, shown: Sequence[Boot]) -> bool:
        """Whether the boot has had no fair chance to fail, or all together have too few."""
        if self.is_exhausted(boot):
            return False
        if boot.failed:
            # Each of the others will have had about as many runs by the time that it stops.
            together = [*shown, boot]
            runs = len(boot.runs) * len({each.replica for each in together})
            mean = sum(each.failed for each in together) / sum(len(each.runs) for each in together)
            return runs * mean < _BASELINE_TOGETHER and self.baseline_wants_more(boot)
        is_short = self.is_too_young(boot) or self.expected([boot], shown) < OVERDUE
        # The search waits for the boots that were found running, and not for a second look.
        return is_short or (not boot.found and self.baseline_wants_more(boot))

    def may_be_cold(self, history: Sequence[Boot]) -> bool:
        """Whether the last boot has had one clean run, while a warm-up is not ruled out."""
        # However large a run is, a warm-up can only be seen if some boots get a second one.
        boot = history[-1]
        if boot.found or len(boot.runs) > 1 or boot.failed or not boot.judged:
            return False
        return not any(each.failed and not (each.found or each.clean_spell) for each in history)

    def needs_more(self, boot: Boot, typical: Floats) -> bool:
        """Whether an exploring boot is too young, or too short to rule out bursts."""
        if self._may_hide_bursts and len(boot.runs) < _LONG_LOOK:
            # Where most boots seem lucky, a few are watched for longer: it may come in bursts.
            lucky = typical[FULL] @ (typical[FULL] @ _RATES > 8 * _RATES)
            if lucky > 0.36:
                return True
        return super().needs_more(boot, typical)

    def has_enough(self, boot: Boot, rate: float) -> bool:
        """Whether a boot as found would have failed amply in as many warm attempts."""
        return (self.exposure(boot) - self._young(boot)[1]) * rate >= AMPLE

    @property
    def nuisances(self) -> Nuisances:
        """The guesses at the rate, the background, lucky boots and the spread between boots."""
        return _nuisances(self.problem.is_watched)

    def likelihood(self, boot: Boot) -> Floats:
        """How well each rate fits the boot's counts. A boot that is too young fits them all."""
        if self.is_too_young(boot):
            return np.ones_like(_RATES)
        return _likelihood(*self.counts(boot), *self._young(boot))

    def _young(self, boot: Boot) -> tuple[int, int]:
        """The counts of the runs within `min_attempts` or `soak`, when the rate may be lower."""
        runs = boot.runs[: young_runs(boot, self.min_attempts, self.problem.soak)]
        failed, judged = sum(run.failed for run in runs), sum(run.judged for run in runs)
        if boot.replica not in self.scales:
            return failed, judged
        all_failed, all_judged = self.counts(boot)
        return failed, min(
            self._scaled(failed, judged, boot.replica)[1], all_judged - all_failed + failed
        )

    def chances(self, failing: Floats, passing: Floats) -> Floats:
        """Each cell's chance that an attempt fails, which is the cell's own rate."""
        return _RATES

    def rule(self, failing: Floats, passing: Floats, run_size: int, replica: str) -> Rule:
        """The fastest rule that counts failures, beyond `min_attempts` and `soak`."""
        problem = self.problem
        soak = math.ceil(problem.soak / max(problem.run_seconds, 1e-3)) * run_size
        rates = np.minimum(_RATES * self.scales.get(replica, 1), _RATES[-1])
        rule = fastest_rule(
            problem, rates, (failing, passing), run_size, max(self.min_attempts, soak)
        )
        return replace(rule, seconds=problem.soak)

    def ratio(self, without: Sequence[Boot], flipped: Sequence[Boot]) -> Ratio:
        """The pooled rate of the second boots over the first, allowing for spread between boots."""

        def log_rate(boots: Sequence[Boot]) -> tuple[float, float]:
            failed, judged = self._pooled(boots)
            rate = (failed + 0.5) / (judged + 0.5)
            return math.log(rate), (1 - rate) / (failed + 0.5) + _BOOT_SPREAD**2 / len(boots)

        (before, variance), (after, other_variance) = log_rate(without), log_rate(flipped)
        return interval(after - before, variance + other_variance)

    def doubt(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> float:
        """The chance that the second boots keep `CURE` or more of the first ones' pooled rate."""
        before, after = _rate_belief(*self._pooled(failing)), _rate_belief(*self._pooled(passing))
        enough = np.interp(CURE * _RATES, _RATES, after.cumsum() - after / 2)
        return float(1 - before @ enough)

    def is_no_cure(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> bool:
        """Whether too much is clearly left, or that is still in doubt after many failures."""
        if min(len(failing), len(passing)) < 4:  # fewer could all be lucky
            return False
        left, _ = self._pooled(passing)
        sampled_out = left >= _TOO_CLOSE or (len(passing) >= 12 and left >= 10)
        allowed = self.problem.cure_doubt
        return self.doubt(failing, passing) > (allowed if sampled_out else 1 - allowed)

    def has_remainder(self, passing: Sequence[Boot]) -> bool:
        """Whether a cure's boots have had a few failures between them."""
        return self._pooled(passing)[0] >= 3

    def usual(self, boots: Sequence[Boot], among: Sequence[Boot]) -> float:
        """The failure rate of those of the boots that have failed at all."""
        failed, judged = self._pooled([boot for boot in boots if boot.failed])
        if not failed:
            return 1.0
        # A few boots as found may all be mild ones, so others that are not far worse count too.
        rates = (some / tries for some, tries in map(self.counts, among) if some)
        return max(failed / judged, median(rate for rate in rates if rate < 2 * failed / judged))

    def worsening(self, boot: Boot, usual: float, margin: float) -> float:
        """How clearly the boot's rate is above the usual one by more than the margin."""
        margin *= _DAILY_SWING if self.problem.is_watched else 1
        # The margin already covers the doubt about the usual rate, so that is taken as well known.
        (failed, judged), limit = self.counts(boot), min((1 + margin) * usual, 1)
        # Sampling stops when failures come early, so a handful of them is never clearly worse.
        return min(excess(failed, judged, limit * 10 * judged, 10 * judged), 0.7 * failed)

    def expected(self, boots: Sequence[Boot], like: Sequence[Boot]) -> float:
        """The failures that these boots would have had at the pooled rate of those others."""
        return self._pooled(boots)[1] * self._rate(like)

    def is_faint(self, replica: str, share: float) -> bool:
        """Whether the replica fails as found at under this share of the usual rate."""
        return self.scales.get(replica, 1) < share

    @property
    def note(self) -> str:
        """A sentence on the warm-up, if one was learned."""
        if self.min_attempts == self.problem.min_attempts:
            return ""
        if self.problem.is_watched:
            return "It only showed once the service was warm. Set `soak` for later runs."
        return (
            "It only showed once the service was warm, so the search and the guards went on as if "
            f"`min_attempts` were {self.min_attempts}. Set that in the plan, for later runs."
        )

    def _rate(self, boots: Sequence[Boot]) -> float:
        failed, judged = self._pooled(boots)
        return failed / max(judged, 1)

    def _pooled(self, boots: Sequence[Boot]) -> tuple[int, int]:
        counts = [self.counts(boot) for boot in boots]
        return sum(failed for failed, _ in counts), sum(judged for _, judged in counts)


class Bursts(Rate):
    """The statistics of failures that come in bursts. Each burst counts as one failure."""

    kind = "bursts"

    def __init__(self, problem: Problem, history: Sequence[Boot]) -> None:
        super().__init__(problem)
        bursts, judged = self._pooled([boot for boot in history if boot.failed])
        self._gap = judged // bursts

    def counts(self, boot: Boot) -> tuple[int, int]:
        """The bursts that began in the boot, and the attempts in which one could have."""
        if not boot.failed:
            return 0, boot.judged
        pairs = pairwise([(0, 0), *boot.blocks])
        after_calm = [block for (before, _), block in pairs if not before]
        return sum(failed > 0 for failed, _ in after_calm), sum(size for _, size in after_calm)

    def has_enough(self, boot: Boot, rate: float) -> bool:
        """Whether the boot has had a burst, or has gone without for several gaps."""
        # One burst shows the failure, and telling rates apart would take dozens.
        return boot.failed > 0 or self.exposure(boot) * rate >= _BURSTS_MISSED

    def _young(self, boot: Boot) -> tuple[int, int]:
        return 0, min(boot.clean_spell, super()._young(boot)[1])

    def rule(self, failing: Floats, passing: Floats, run_size: int, replica: str) -> Rule:
        """The fastest rule that asks for one burst."""
        arms = (failing, passing)  # a rule counts failures, so it can only ask for a first burst
        rule = fastest_rule(self.problem, _RATES, arms, run_size, self.min_attempts, 1)
        return replace(rule, seconds=self.problem.soak)

    def worsening(self, boot: Boot, usual: float, margin: float) -> float:
        """Always 0: a boot that begins in a burst is no worse than the others."""
        return 0.0

    @property
    def note(self) -> str:
        """A sentence on the bursts and the gap between them."""
        gap = "" if self.problem.is_watched else f", about {self._gap:,} attempts apart"
        counted = "so the search counted bursts and watched each boot for longer"
        return f"It came in bursts{gap}, {counted}."


class FailedStarts(Rate):
    """The statistics of a service that sometimes does not come up. Each start is one attempt."""

    kind = "starts"

    def counts(self, boot: Boot) -> tuple[int, int]:
        """Whether its start failed, out of the one start or none that it tells of."""
        # A service that is found running did start, but one that had not would have been replaced.
        return int(boot.failed > 0), int(boot.failed > 0 or (boot.judged > 0 and not boot.found))

    def baseline_wants_more(self, boot: Boot) -> bool:
        """Whether the boot has still to have its one run."""
        return not boot.runs

    def wants_more_beside(self, boot: Boot, shown: Sequence[Boot]) -> bool:
        """Whether the boot has still to have its one run."""
        return not boot.runs

    def may_be_cold(self, history: Sequence[Boot]) -> bool:
        """Always false: a start has no warm-up."""
        return False

    def has_enough(self, boot: Boot, rate: float) -> bool:
        """Always true: further runs say nothing about the start."""
        return True

    def _young(self, boot: Boot) -> tuple[int, int]:
        return 0, 0

    def channel(self, typical: Floats) -> Floats:
        """[level, outcome]: the chance that the one start passes or fails."""
        return typical @ failure_counts(_RATES, 1)

    def rule(self, failing: Floats, passing: Floats, run_size: int, replica: str) -> Rule:
        """The rule that reads a boot by whether it started."""
        hit, false = np.clip([failing @ _RATES, passing @ _RATES], 1 - BOLDEST, BOLDEST).tolist()
        return Rule(1, 1, None, hit, false)

    def bound_balance(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> float | None:
        """No balance: only new starts help."""
        return None

    def has_remainder(self, passing: Sequence[Boot]) -> bool:
        """Always false: starts are too costly to search what a cure leaves."""
        return False

    def worsening(self, boot: Boot, usual: float, margin: float) -> float:
        """Always 0: one start cannot be clearly worse than usual."""
        return 0.0


@lru_cache(maxsize=4096)
def _likelihood(failed: int, judged: int, young_failed: int, young: int) -> Floats:
    passed, young_passed = judged - failed, young - young_failed
    logs = (failed - young_failed) * _LOG_FAIL + (passed - young_passed) * _LOG_PASS
    logs = logs + young_failed * np.log(_YOUNG_RATES) + young_passed * np.log1p(-_YOUNG_RATES)
    logs *= min(1, _SHARPEST / max(min(failed, passed), 1))
    fit: Floats = np.exp(np.maximum(logs - logs.max(), -60)).sum(0)
    return np.asarray(fit / fit.max())


def _rate_belief(failed: int, judged: int) -> Floats:
    """A pooled rate over the cells, from Jeffreys' prior."""
    return normalised((failed + 0.5) * _LOG_FAIL + (judged - failed + 0.5) * _LOG_PASS)


@cache
def _nuisances(is_watched: bool) -> Nuisances:
    logits = np.arange(-12, 4.1, 0.35)
    usual = np.where((logits > -5.3) & (logits < 1.3), 1, 0.25)  # 0.6% to 75% is most likely
    # Steady boots; boots that differ; steady, but other toggles move the rate; wild boots.
    tempers = np.array([0.65, 0.12, 0.2, 0.03])
    if is_watched:  # errors may be very rare, and boots differ by the time of day
        logits = np.arange(-15, 4.1, 0.35)
        usual, tempers = np.ones(len(logits)), np.array([0.15, 0.4, 0.05, 0.4])
    rates = np.append(1 / (1 + np.exp(-logits)), 1.0), np.append(usual, usual.sum() / 4)
    columns, log_prior = combinations(
        rates,
        (np.array([0, 0.05, 0.15]), np.array([0.76, 0.12, 0.12])),
        (np.array([0, 0.15, 0.3, 0.5]), np.array([0.8, 0.1, 0.075, 0.025])),
        (np.arange(4.0), tempers),
    )
    _, background, luck, temper = columns
    # Three oddities at once, or any beside wild boots, are too rare to be worth their time.
    wild = (temper == 3) & (not is_watched)
    kept = (background > 0).astype(int) + (luck > 0) + (temper > 0) + wild < 3
    rate, background, luck, temper = (column[kept] for column in columns)
    spread = np.array([0.2, 0.5, 0.2, 1.0])[temper.astype(int)]

    def around(centre: Floats, extra: float = 0) -> Floats:
        centre = np.clip(centre, 1e-12, 1 - 1e-12)
        return bell(_LOGITS, np.log(centre / (1 - centre)), np.hypot(spread, extra))

    full = around(rate)
    others = [
        around(1 - (1 - rate) ** 0.5, 0.25),  # if each cause always strikes, one left is as bad
        # With no cure there is no background, so that guess stands for the reducer's strength.
        around(np.interp(background, [0, 0.05, 0.15], [0.46, 0.62, 0.3]) * rate, 0.1),
        around(background * rate),
        around(0.12 * rate, 0.7),
    ]
    moved = 0.75 * around(0.4 * rate, 0.5) + 0.25 * around(1 - (1 - rate) ** 2, 0.3)
    side = np.where(temper == 2, 0.35, 0.0)[:, None]
    return Nuisances(
        log_prior[kept],
        with_luck([full, *others], luck),
        with_luck([full * (1 - side) + moved * side, *others], luck),
        temper == 2,
        full,
        (temper % 2 == 1) & (not is_watched),
    )
