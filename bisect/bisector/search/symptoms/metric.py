"""A slowdown, shown by a metric. A cell is one boot's typical figure, relative to as found.

Figures are logarithms of that ratio, signed so that higher is worse, which makes the unit and the
direction of the metric irrelevant. Single runs scatter round their boot's cell with heavy tails.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, pairwise
from statistics import NormalDist, median, median_high, median_low

import numpy as np

from bisector.model.run import Metric, Run
from bisector.search.history import Boot, by_replica
from bisector.search.maths import Floats
from bisector.search.moves import Ratio
from bisector.search.problem import Problem
from bisector.search.rule import Rule
from bisector.search.symptoms.drift import drift
from bisector.search.symptoms.symptom import (
    BLIND_RUNS,
    Nuisances,
    Symptom,
    bell,
    combinations,
    fastest_rule,
    interval,
    with_luck,
)

_REACH = 4.0  # a change of more than e^4, or 55 times, counts as 55 times
_ENOUGH = 0.6  # of `matters`, as a lower bound: a gain of exactly `matters` must be able to pass
_BASELINE_FIGURES, _FEWEST_FIGURES = 8, 3  # any one run may be a hiccup


class Slowdown(Symptom):
    """The statistics of a figure that each run gives, such as a latency, once `soak` is over."""

    kind = "metric"
    drifts = True
    keeps_its_rule = False  # its limit follows the drift
    soaks_every_boot = True

    def __init__(self, problem: Problem, metric: Metric, history: Sequence[Boot]) -> None:
        super().__init__(problem)
        self.metric = metric
        boots = [boot for boot in history if self.exposure(boot)]
        first = [boot for boot in boots if not boot.applied][:1] or boots[:1]
        finite = [v for boot in first for v in self._readings(boot) if math.isfinite(v)]
        self.anchor = median(finite or [1.0])
        self.offsets: dict[int, float] = {}  # the machine's drift, by boot id
        self.latest_offset = 0.0  # taken to hold for the next boot
        self._shifts: dict[str, float] = {}  # how much worse an unusual replica is as found
        self._fit_replicas([boot for boot in boots if not boot.applied])
        figures = [self._figures(boot) for boot in boots]
        # For normal noise, the median step between two runs is 0.95 standard deviations.
        steps = [abs(after - before) for each in figures for before, after in pairwise(each)]
        self.noise = max(median(steps or [0]), self._matters / 20)
        if boots:
            self._fit_drift(boots, np.array([median_low(each) for each in figures]))

    def _fit_replicas(self, as_found: Sequence[Boot]) -> None:
        """Machines differ, so each replica's figures are taken relative to its own baseline."""
        replicas = by_replica(as_found)
        if len(replicas) < 2:
            return
        own = {name: median_low(self._figures(boots[0])) for name, boots in replicas.items()}
        usual = median_high(own.values())
        alike = {name for name in own if abs(own[name] - usual) < self._matters / 3}
        self._shifts = {name: usual if name in alike else own[name] for name in own}
        self.scales = {name: math.exp(own[name] - usual) for name in own.keys() - alike}

    def _fit_drift(self, boots: Sequence[Boot], middles: Floats) -> None:
        setups: list[Hashable] = [frozenset(boot.applied.items()) for boot in boots]
        as_found = [i for i, boot in enumerate(boots) if not boot.applied]
        firsts = sorted({boots[i].replica: i for i in reversed(as_found)}.values())
        again = [i for i in as_found if i not in firsts][:2]
        if again and middles[again].max() < middles[firsts[0]] - self._matters:
            for first in firsts:
                setups[first] = None  # a restart may have ended the slowdown, and that is not drift
        offsets = drift(middles, setups, self._matters + self.noise).tolist()
        self.offsets = {boot.id: offset for boot, offset in zip(boots, offsets, strict=True)}
        self.latest_offset = offsets[-1]

    def assumed_run(self, attempts: int) -> tuple[float, int]:
        """One attempt a run, nearly always failing: that is how a slowdown is forecast."""
        return 0.9, 1

    def exposure(self, boot: Boot) -> int:
        """How many figures the boot has given since its soak."""
        return len(self._readings(boot))

    def shows(self, boot: Boot) -> bool:
        """Whether the boot has given two figures or more."""
        return self.exposure(boot) > 1

    def is_masked(self, boot: Boot) -> bool:
        """Whether several runs of the boot have given no figure at all."""
        silent = all(self.metric.reading(run) is None for run in boot.runs)
        return silent and len(boot.runs) >= BLIND_RUNS

    def errors(self, boots: Sequence[Boot]) -> Run:
        """Attempts that failed under a figure count too: a request that fails is often quick."""
        runs = (run for boot in boots for run in boot.runs if self.metric.name in run.metrics)
        counts = super().errors(boots)
        return replace(counts, errors=counts.errors + sum(run.failed for run in runs))

    def harmless_errors(self, failure_rate: float) -> float:
        """A fixed small share of errors, since there is no failure rate to compare with."""
        return 0.02

    def is_too_young(self, boot: Boot) -> bool:
        """Whether it is short of `min_attempts` or `soak`. Each figure counts as an attempt."""
        attempts = max(boot.judged, self.exposure(boot))
        return attempts < self.min_attempts or boot.seconds < self.problem.soak

    def baseline_wants_more(self, boot: Boot) -> bool:
        """Whether a boot as found has too few figures to tell the noise."""
        wanted = self.is_too_young(boot) or self.exposure(boot) < _BASELINE_FIGURES
        return wanted and not self.is_exhausted(boot)

    def needs_more(self, boot: Boot, typical: Floats) -> bool:
        """Whether an exploring boot has too few figures to outvote one stray run."""
        return self.exposure(boot) < _FEWEST_FIGURES or self.is_too_young(boot)

    @property
    def nuisances(self) -> Nuisances:
        """The guesses at the usual figure, a cure's gain, the spread of boots and lucky boots."""
        return _nuisances(self._matters)

    def likelihood(self, boot: Boot) -> Floats:
        """How well each cell fits the boot's figures, with heavy tails for stray runs."""
        cells = _cells(self._matters)
        spread = np.hypot(self.noise, np.gradient(cells))
        misses = (np.array(self._figures(boot))[:, None] - cells) / spread
        logs = -2.5 * np.log1p(misses**2 / 4).sum(0)  # Student's t, 4 degrees of freedom
        fit: Floats = np.exp(np.maximum(logs - logs.max(), -60))
        return fit

    def chances(self, failing: Floats, passing: Floats) -> Floats:
        """Each cell's chance that a run is worse than half-way between the two mixes."""
        beyond = _cells(self._matters) - self._between(failing, passing)
        return np.asarray(0.5 + 0.49 * np.tanh(0.8 * beyond / self.noise))

    def rule(self, failing: Floats, passing: Floats, run_size: int, replica: str) -> Rule:
        """The fastest rule that counts a run as failed if it is beyond that half-way figure."""
        rule = fastest_rule(self.problem, self.chances(failing, passing), (failing, passing), 1)
        middle = self._between(failing, passing) + self.latest_offset + self._shifts.get(replica, 0)
        limit = self.anchor + self._unit * math.expm1(self._sign * middle)
        return replace(rule, limit=limit, seconds=self.problem.soak)

    def _between(self, failing: Floats, passing: Floats) -> float:
        """The figure half-way between two mixes of cells. A run that is worse counts as failed."""
        cells = _cells(self._matters)
        high = cells[np.searchsorted(failing.cumsum(), 0.6 * failing.sum())]
        low = cells[np.searchsorted(passing.cumsum(), 0.5 * passing.sum())]
        return float(high + low) / 2

    def ratio(self, without: Sequence[Boot], flipped: Sequence[Boot]) -> Ratio:
        """The typical figure of the second boots over that of the first."""
        (before, error), (after, other_error) = self._typical(without), self._typical(flipped)
        between_boots = (0.3 * self._matters) ** 2 * (1 / len(without) + 1 / len(flipped))
        return interval(self._sign * (after - before), error**2 + other_error**2 + between_boots)

    def left(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> None:
        """No share: nothing says what the figure would be with no slowdown at all."""
        return

    def is_no_cure(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> bool:
        """Whether the gain is clearly too small, or still in doubt after many boots."""
        if min(len(failing), len(passing)) < 4:  # fewer could all be lucky
            return False
        allowed = self.problem.cure_doubt
        return self.doubt(failing, passing) > (allowed if len(passing) >= 16 else 1 - allowed)

    def bound_balance(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> None:
        """No balance: the doubt lies between boots, so only new boots help."""
        return

    def doubt(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> float:
        """The chance that the gain from the first boots to the second is too small to matter."""
        if not failing or not passing:
            return 0.5
        (high, high_error), (low, low_error) = self._typical(failing), self._typical(passing)
        gain = NormalDist(high - low, math.hypot(high_error, low_error))
        return gain.cdf(_ENOUGH * self._matters)

    def usual(self, boots: Sequence[Boot], among: Sequence[Boot]) -> float:
        """The typical figure of these boots, or the last one's if that is worse."""
        middles = [median_low(self._figures(boot)) for boot in boots]
        return max(median_high(middles), middles[-1])  # the machine may have slowed just now

    def worsening(self, boot: Boot, usual: float, margin: float) -> float:
        """How clearly the boot's typical figure is worse than usual by more than the margin."""
        figures = self._figures(boot)
        beyond = max(median_low(figures) - usual - margin * self._matters, 0)
        # However far out, one or two runs may be hiccups.
        return min((beyond / self.noise) ** 2, 2.5) * len(figures)

    def is_well(self, replica: str) -> bool:
        """Whether its figure as found was better than another replica's by what matters."""
        own = self._shifts.get(replica, math.inf)
        return own < max(self._shifts.values(), default=0) - self._matters

    def _typical(self, boots: Sequence[Boot]) -> tuple[float, float]:
        """The boots' median figure and its standard error."""
        figures = [self._figures(boot) for boot in boots]
        middles = [median_low(each) for each in figures]
        typical = median(middles)
        between = 1.5 * median(abs(middle - typical) for middle in middles) / len(middles) ** 0.5
        return typical, 1.25 * max(between, self.noise / math.sqrt(sum(map(len, figures))))

    def _readings(self, boot: Boot) -> list[float]:
        ends = accumulate(run.seconds for run in boot.runs)
        soaked = (
            run
            for run, end in zip(boot.runs, ends, strict=True)
            if end >= self.problem.soak or run.failed
        )
        return [value for run in soaked if (value := self.metric.reading(run)) is not None]

    def _figures(self, boot: Boot) -> list[float]:
        ratios = (1 + (value - self.anchor) / self._unit for value in self._readings(boot))
        logs = (min(math.log(max(ratio, math.exp(-_REACH))), _REACH) for ratio in ratios)
        offset = self.offsets.get(boot.id, self.latest_offset) + self._shifts.get(boot.replica, 0)
        return [self._sign * each - offset for each in logs]

    @property
    def _unit(self) -> float:
        return abs(self.anchor) or 1.0

    @property
    def _sign(self) -> int:
        return 1 if self.metric.higher_is_worse else -1

    @property
    def _matters(self) -> float:
        return min(math.log1p(max(self.metric.matters, 0.005)), _REACH / 2)


@cache
def _cells(matters: float) -> Floats:
    """Fine near the first boot's figure and coarse far from it."""
    end = math.asinh(_REACH / matters)
    return matters * np.sinh(np.linspace(-end, end, 121))


@cache
def _nuisances(matters: float) -> Nuisances:
    offsets = np.sinh(np.linspace(-2.4, 2.4, 25))
    gains = np.exp(np.arange(math.log(matters), math.log(_REACH) + 0.2, 0.27))
    (usual, gain, spread, luck), log_prior = combinations(
        (matters * offsets, 1 / (1 + offsets**2)),
        (gains, 1 / (1 + gains)),
        (matters * np.array([0.12, 0.3, 0.7, 1.6]), np.array([0.45, 0.3, 0.17, 0.08])),
        (np.array([0, 0.25]), np.array([0.9, 0.1])),
    )

    def around(left: float, blur: float) -> Floats:
        return bell(_cells(matters), usual - (1 - left) * gain, np.hypot(spread, blur * gain))

    # One of two causes must matter by itself, and a mere reducer must not.
    shared = np.where((gain > 1.8 * matters)[:, None], around(0.5, 0.15), around(0, 0.08))
    reduced = bell(_cells(matters), usual - 0.45 * matters, spread)
    levels = [around(1, 0), shared, reduced, around(0, 0.08), around(0.35, 0.1)]
    upset = bell(_cells(matters), usual, np.full(len(usual), 0.8))  # the machine was busy
    levels = [0.98 * level + 0.02 * upset for level in levels]
    # Most settings move a timing a little, and a few enough to hide a cure.
    moved = bell(_cells(matters), usual, np.hypot(spread, 0.6 * matters))
    flipped = [
        0.85 * levels[0] + 0.15 * moved,
        *(0.97 * each + 0.03 * moved for each in levels[1:]),
    ]
    return Nuisances(
        log_prior,
        with_luck(levels, luck),
        with_luck(flipped, luck),
        np.zeros(len(log_prior), dtype=bool),
        levels[0],
        spread > matters,
    )
