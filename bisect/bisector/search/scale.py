"""How bad a boot is, whether the symptom is a failure rate or a slowdown.

An explanation gives each boot a *level*. A *nuisance* is one guess at everything else about the
world, such as the rate and the share of lucky boots. Together they give the chance of each *cell*,
a narrow range of how bad that boot really is, and the cell gives the chance of what its runs saw.
Only a `Scale` knows what a cell means, so one search serves both kinds of symptom.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bisector.search.history import Boot
from bisector.search.maths import Bools, Floats

FULL = 0  # as bad as it was found
SHARED = 1  # some of several independent causes are ended
REDUCED = 2  # scaled down, not ended
CURED = 3
FADED = 4  # nearly gone, just short of an ordered toggle's threshold
LEVELS = 5

# Any boot may do something that no nuisance foresees. This keeps one from deciding everything.
FREAK = 1e-3


@dataclass(frozen=True, eq=False)
class Nuisances:
    log_prior: Floats
    as_found: Floats  # [level, nuisance, cell], for a boot with nothing flipped
    flipped: Floats  # the same where toggles outside the explanation may have side effects
    side_effects: Bools  # [nuisance]: whether it supposes that some toggle moves the rate
    unlucky: Floats  # [nuisance, cell], for a boot as found that is known not to be lucky

    def cells(self, flipped: bool) -> Floats:
        return self.flipped if flipped else self.as_found


class Scale(Protocol):
    @property
    def nuisances(self) -> Nuisances: ...

    def likelihood(self, boot: Boot) -> Floats:
        """How well each cell fits the boot's runs; the best has 1."""

    def chances(self, failing: Floats, passing: Floats) -> tuple[Floats, float | None]:
        """Each cell's chance that an attempt fails, and for a metric the limit that says so.

        `failing` and `passing` are the two mixes of cells that are to be told apart.
        """

    def doubt(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> float:
        """The chance that the step from the first boots to the second is too small for a cure."""

    def usual(self, boots: Sequence[Boot]) -> float:
        """How bad these boots are when they show the symptom, for `worsening` to start from."""

    def worsening(self, boot: Boot, usual: float, margin: float) -> float:
        """How clearly the boot is worse than usual: about a squared z-score, or 0.

        Boots differ by themselves, so only what is beyond a margin counts; 1 is a wide one.
        """


def bell(cells: Floats, centres: Floats, spreads: Floats | float) -> Floats:
    """[nuisance, cell]: a normal curve round each centre, never narrower than a cell."""
    widths = np.gradient(cells)
    centres = np.clip(centres, cells[0], cells[-1])
    spread = np.maximum(spreads, np.interp(centres, cells, widths) / 2)
    curve = np.exp(-0.5 * ((cells - centres[:, None]) / spread[:, None]) ** 2) * widths
    return np.asarray(curve / curve.sum(1, keepdims=True))


def combinations(*axes: tuple[Floats, Floats]) -> tuple[list[Floats], Floats]:
    """Every combination of (values, priors) axes: a column for each, and the log prior."""
    columns = np.meshgrid(*(values for values, _ in axes), indexing="ij")
    priors = np.meshgrid(*(prior / prior.sum() for _, prior in axes), indexing="ij")
    return [column.ravel() for column in columns], np.log(np.prod(priors, axis=0)).ravel()


def with_luck(levels: Sequence[Floats], luck: Floats) -> Floats:
    """Stack the levels, given that a share of boots look cured whatever is flipped."""
    cells = np.stack(levels) * (1 - luck[:, None]) + levels[CURED] * luck[:, None]
    return np.asarray(cells * (1 - FREAK) + FREAK / cells.shape[-1], dtype=np.float32)
