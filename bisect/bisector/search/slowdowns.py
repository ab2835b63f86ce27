"""The scale for a slowdown: a cell is one boot's typical figure, relative to the first boot's.

Figures are logarithms of that ratio, signed so that higher is worse, which makes the unit and the
direction of the metric irrelevant. Single runs scatter round their boot's cell with heavy tails.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from statistics import NormalDist, median, median_high, median_low

import numpy as np

from bisector.model.run import Metric, Run
from bisector.search.drift import drift
from bisector.search.history import Boot
from bisector.search.maths import Floats
from bisector.search.scale import Nuisances, bell, combinations, with_luck

_REACH = 4.0  # a change of more than e^4, or 55 times, counts as 55 times
_ENOUGH = 0.6  # of `matters`, as a lower bound: a gain of exactly `matters` must be able to pass


def reading(run: Run, metric: Metric) -> float | None:
    """The run's figure. One that failed without giving any, as a hang does, is as bad as can be."""
    value = run.metrics.get(metric.name, math.nan)
    if not math.isnan(value):
        return value
    if run.failed:
        return math.inf if metric.higher_is_worse else -math.inf
    return None


def readings(boot: Boot, metric: Metric) -> list[float]:
    return [value for run in boot.runs if (value := reading(run, metric)) is not None]


@dataclass(frozen=True)
class Slowdowns:
    metric: Metric
    anchor: float  # the first boot's median
    noise: float = 0.0  # the scatter of runs within a boot
    offsets: Mapping[int, float] = field(default_factory=dict)  # the machine's drift, by boot id
    latest_offset: float = 0.0  # taken to hold for the next boot

    @classmethod
    def fitted(cls, metric: Metric, boots: Sequence[Boot]) -> "Slowdowns":
        """The scale for these boots, each of which has a reading."""
        finite = [v for boot in boots[:1] for v in readings(boot, metric) if math.isfinite(v)]
        raw = cls(metric, median(finite or [1.0]))
        figures = [raw._figures(boot) for boot in boots]
        # For normal noise, the median step between two runs is 0.95 standard deviations.
        steps = [abs(after - before) for each in figures for before, after in pairwise(each)]
        noise = max(median(steps or [0]), raw._matters / 20)
        if not boots:
            return replace(raw, noise=noise)

        middles = np.array([median_low(each) for each in figures])
        setups: list[Hashable] = [frozenset(boot.applied.items()) for boot in boots]
        again = [i for i, boot in enumerate(boots) if i and not boot.applied][:2]
        if again and middles[again].max() < middles[0] - raw._matters:
            setups[0] = None  # a restart may have ended the slowdown, and that is not drift
        offsets = drift(middles, setups, raw._matters + noise).tolist()
        by_id = {boot.id: offset for boot, offset in zip(boots, offsets, strict=True)}
        return cls(metric, raw.anchor, noise, by_id, offsets[-1])

    @property
    def nuisances(self) -> Nuisances:
        return _nuisances(self._matters)

    def likelihood(self, boot: Boot) -> Floats:
        cells = _cells(self._matters)
        spread = np.hypot(self.noise, np.gradient(cells))
        misses = (np.array(self._figures(boot))[:, None] - cells) / spread
        logs = -2.5 * np.log1p(misses**2 / 4).sum(0)  # Student's t, 4 degrees of freedom
        fit: Floats = np.exp(np.maximum(logs - logs.max(), -60))
        return fit

    def chances(self, failing: Floats, passing: Floats) -> tuple[Floats, float]:
        cells = _cells(self._matters)
        high = cells[np.searchsorted(failing.cumsum(), 0.6 * failing.sum())]
        low = cells[np.searchsorted(passing.cumsum(), 0.5 * passing.sum())]
        middle = float(high + low) / 2
        above = 0.5 + 0.49 * np.tanh(0.8 * (cells - middle) / self.noise)
        return above, self.anchor + self._unit * math.expm1(
            self._sign * (middle + self.latest_offset)
        )

    def doubt(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> float:
        if not failing or not passing:
            return 0.5
        (high, high_error), (low, low_error) = self._typical(failing), self._typical(passing)
        gain = NormalDist(high - low, math.hypot(high_error, low_error))
        return gain.cdf(_ENOUGH * self._matters)

    def usual(self, boots: Sequence[Boot]) -> float:
        middles = [median_low(self._figures(boot)) for boot in boots]
        return max(median_high(middles), middles[-1])  # the machine may have slowed just now

    def worsening(self, boot: Boot, usual: float, margin: float) -> float:
        figures = self._figures(boot)
        beyond = max(median_low(figures) - usual - margin * self._matters, 0)
        # However far out, one or two runs may be hiccups.
        return min((beyond / self.noise) ** 2, 2.5) * len(figures)

    def _typical(self, boots: Sequence[Boot]) -> tuple[float, float]:
        """The boots' median figure and its standard error."""
        figures = [self._figures(boot) for boot in boots]
        middles = [median_low(each) for each in figures]
        typical = median(middles)
        between = 1.5 * median(abs(middle - typical) for middle in middles) / len(middles) ** 0.5
        return typical, 1.25 * max(between, self.noise / math.sqrt(sum(map(len, figures))))

    def _figures(self, boot: Boot) -> list[float]:
        ratios = (1 + (value - self.anchor) / self._unit for value in readings(boot, self.metric))
        logs = (min(math.log(max(ratio, math.exp(-_REACH))), _REACH) for ratio in ratios)
        offset = self.offsets.get(boot.id, self.latest_offset)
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
    )
