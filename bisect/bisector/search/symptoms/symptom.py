"""What the search needs to know of a symptom, and the statistics that all kinds share.

An explanation gives each boot a *level*. A *nuisance* is one guess at everything else about the
world, such as the rate and the share of lucky boots. Together they give the chance of each *cell*,
a narrow range of how bad that boot really is, and the cell gives the chance of what its runs saw.
Only a `Symptom` knows what a cell means, so one search serves every kind.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bisector.model.run import Run
from bisector.search.history import Boot, tally
from bisector.search.maths import Bools, Floats, entropy, failure_counts
from bisector.search.moves import Finding, Ratio, SymptomKind
from bisector.search.problem import Problem
from bisector.search.rule import BOLDEST, Rule

FULL = 0  # as bad as it was found
SHARED = 1  # some of several independent causes are ended
REDUCED = 2  # scaled down, not ended
CURED = 3
FADED = 4  # nearly gone, just short of an ordered toggle's threshold
LEVELS = 5
# The first boot of a cure when the boot before it carries over. It is this mix of the others.
LINGERING, LINGERING_MIX = LEVELS, np.array([0.12, 0, 0.48, 0.12, 0.28], dtype=np.float32)

CURE = 0.3  # a cause leaves less than this share of the failures
_ASSUMED_RATE = 0.15
MOST_RUNS = 1000  # on one boot, unless `min_attempts` or `soak` asks for more
BLIND_RUNS = 6  # runs that judge nothing before a boot is given up
MOST_CRASHES = 3  # on one boot, where they count as errors: each costs a restart
# Once an ordinary boot would have failed this often, boots differ by more than counting can settle.
AMPLE = 32
OVERDUE = 5  # a replica's clean baseline goes on until it should have had this many failures

# Any boot may do something that no nuisance foresees. This keeps one from deciding everything.
FREAK = 1e-3


@dataclass(frozen=True, eq=False)
class Nuisances:
    """The guesses at the world, and the chance of each cell under each."""

    log_prior: Floats
    as_found: Floats  # [level, nuisance, cell], for a boot with nothing flipped
    flipped: Floats  # the same where toggles outside the explanation may have side effects
    side_effects: Bools  # [nuisance]: whether it supposes that some toggle moves the rate
    unlucky: Floats  # [nuisance, cell], for a boot as found that is known not to be lucky
    wild: Bools  # [nuisance]: whether it supposes that boots differ too widely to compare

    def cells(self, flipped: bool) -> Floats:
        """[level, nuisance, cell]: the chances for a boot with some flips, or with none."""
        return self.flipped if flipped else self.as_found


class Symptom(ABC):
    """The statistics of one kind of symptom. The defaults suit one that is counted in attempts."""

    kind: ClassVar[SymptomKind]
    lessened: ClassVar[Finding] = "reduces"  # the word for a flip that helps, but is no cure
    # Whether the machine's own state, and most flips, move it a little. Then as found is measured
    # again now and then, and one flip's gain may be offset by another's loss.
    drifts: ClassVar[bool] = False
    keeps_its_rule: ClassVar[bool] = True  # whether a bet's rule that guesses right is used again
    soaks_every_boot: ClassVar[bool] = False  # or else a boot that shows it stops there
    patience: ClassVar[float] = 1.0  # scales the wait for a replica to fail, where that is slow

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.min_attempts = problem.min_attempts  # or more, if the boots have shown that
        # For each replica that is clearly unlike the others as found, how many times as bad it is.
        self.scales: dict[str, float] = {}

    def assumed_run(self, attempts: int) -> tuple[float, int]:
        """The failure rate and the size of a run that a forecast assumes, given the plan's size."""
        return _ASSUMED_RATE, max(attempts, 1)

    # What one boot has seen.

    def exposure(self, boot: Boot) -> int:
        """How many observations the boot has given."""
        return boot.judged

    def shows(self, boot: Boot) -> bool:
        """Whether the boot has measured the symptom."""
        return boot.failed > 0

    def is_masked(self, boot: Boot) -> bool:
        """Whether the boot cannot show the symptom, however long it is sampled."""
        return len(boot.runs) >= BLIND_RUNS and not boot.judged

    def errors(self, boots: Sequence[Boot]) -> Run:
        """The boots' attempts, with `errors` for those in which the symptom could not show."""
        return tally(boots)

    def harmless_errors(self, failure_rate: float) -> float:
        """The share of attempts that may end in errors without hiding much of the symptom."""
        return failure_rate / 4

    # How long to sample it.

    def is_too_young(self, boot: Boot) -> bool:
        """Whether it has had too few attempts, or too little time, to count as clean."""
        young = boot.judged < self.min_attempts or boot.seconds < self.problem.soak
        return young and not boot.failed

    def is_exhausted(self, boot: Boot) -> bool:
        """Whether more runs are pointless, or would cost a restart that is better spent anew."""
        if self.is_masked(boot) or boot.crashes >= (1 if boot.failed else MOST_CRASHES):
            return True
        soaked = boot.seconds >= 2 * self.problem.soak
        return soaked and len(boot.runs) >= MOST_RUNS + self.min_attempts

    @abstractmethod
    def baseline_wants_more(self, boot: Boot) -> bool:
        """Whether to go on with a boot as found, while the symptom has not been measured yet."""

    def wants_more_beside(self, boot: Boot, shown: Sequence[Boot]) -> bool:
        """The same for one replica's baseline, once boots on other replicas have `shown` it."""
        return self.baseline_wants_more(boot)

    def may_be_cold(self, history: Sequence[Boot]) -> bool:
        """Whether the last boot needs another run, in case the symptom takes time to show."""
        return False

    def needs_more(self, boot: Boot, typical: Floats) -> bool:
        """Whether an exploring boot is too short to read. `typical` is [level, cell]."""
        return not self.exposure(boot) or self.is_too_young(boot)

    def has_enough(self, boot: Boot, rate: float) -> bool:
        """Whether it can teach no more, if attempts fail at `rate` as found."""
        return self.exposure(boot) * rate >= AMPLE

    # The model.

    @property
    @abstractmethod
    def nuisances(self) -> Nuisances:
        """The guesses at the world that the belief weighs."""

    @abstractmethod
    def likelihood(self, boot: Boot) -> Floats:
        """How well each cell fits the boot's runs; the best has 1."""

    @abstractmethod
    def chances(self, failing: Floats, passing: Floats) -> Floats:
        """Each cell's chance that an attempt fails, when these two mixes are to be told apart."""

    def channel(self, typical: Floats) -> Floats:
        """[level, outcome]: what a boot that is sampled for the usual time will show."""
        chances = self.chances(typical[FULL], typical[CURED])
        return typical @ failure_counts(chances, round(12 / (typical[FULL] @ chances)))

    @abstractmethod
    def rule(self, failing: Floats, passing: Floats, run_size: int, replica: str) -> Rule:
        """The rule under which a bet is won fastest, for arms with these mixes of cells."""

    # Comparing boots.

    @abstractmethod
    def ratio(self, without: Sequence[Boot], flipped: Sequence[Boot]) -> Ratio:
        """The second boots over the first, with the boot as the unit."""

    def left(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> Ratio | None:
        """The share of the symptom that the second boots leave, if such a share has a meaning."""
        return self.ratio(failing, passing) if failing and passing else None

    @abstractmethod
    def doubt(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> float:
        """The chance that the step from the first boots to the second is too small for a cure."""

    @abstractmethod
    def is_no_cure(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> bool:
        """Whether that step has proved too small, or can no longer be expected to prove enough."""

    def bound_balance(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> float | None:
        """Which arm's runs lessen `doubt` most: below 1 the passing one. None if only boots do."""
        before, after = (sum(map(self.exposure, boots)) for boots in (failing, passing))
        # At the bound, the passing arm's failures are CURE times as frequent, so it needs more.
        return after / before * math.sqrt(CURE) if before and after else None

    def has_remainder(self, passing: Sequence[Boot]) -> bool:
        """Whether a cure's boots have failed often enough to look for another cause in them."""
        return False

    def seconds_to_endure(self, boot: Boot | None) -> float:
        """How much longer this boot of a cure, or a new one, must last to rule out a delay."""
        return 0.0

    def usual(self, boots: Sequence[Boot], among: Sequence[Boot]) -> float:
        """How bad these boots, `among` all, are when they show it. `worsening` starts from that."""
        return 0.0

    def worsening(self, boot: Boot, usual: float, margin: float) -> float:
        """How clearly the boot is worse than usual: about a squared z-score, or 0.

        Boots differ by themselves, so only what is beyond a margin counts; 1 is a wide one.
        """
        return 0.0

    # Comparing replicas.

    def expected(self, boots: Sequence[Boot], like: Sequence[Boot]) -> float:
        """The failures that these boots would have had at the rate of those others."""
        return 0.0

    def is_faint(self, replica: str, share: float) -> bool:
        """Whether the replica fails as found at under this share of the usual rate."""
        return False

    def is_well(self, replica: str) -> bool:
        """Whether the replica was free of the symptom as found, although it can be measured."""
        return False

    @property
    def note(self) -> str:
        """What the boots have shown of the symptom that the plan did not say."""
        return ""


def fastest_rule(
    problem: Problem,
    chances: Floats,
    arms: tuple[Floats, Floats],
    run_size: int,
    young: int = 0,
    most_failures: int = 24,
) -> Rule:
    """The count of attempts and of failures that wins most for its time.

    `arms` are the failing and the passing mix of cells. The `young` attempts come first, and may
    hold the passing arm's stray failures but none of the other's.
    """
    failing, passing = arms
    rate = float(failing @ chances)
    runs = np.minimum(np.ceil(np.geomspace(1, 40, 14) / rate / run_size), MOST_RUNS // 2)

    def at_least(attempts: int) -> Floats:
        return failure_counts(chances, attempts, most_failures)[:, :0:-1].cumsum(1)[:, ::-1]

    best, best_speed = Rule(1, 1, None, 0.5, 0.5), -1.0
    # Whole runs, unless a run is far more than is needed.
    for attempts in sorted({int(min(n * run_size, 40 / rate)) for n in runs.tolist()}):
        table = at_least(attempts)
        stray = at_least(attempts + young)[:, : table.shape[1]] if young else table
        shown = np.clip([failing @ table, passing @ stray], 1 - BOLDEST, BOLDEST)
        outcomes = np.stack([shown, 1 - shown], axis=-1)
        bits = (entropy(outcomes.mean(0)) - entropy(outcomes).mean(0)) * (shown[0] > shown[1])
        bar = int(bits.argmax())
        speed = bits[bar] / (problem.restart_in_runs + math.ceil((attempts + young) / run_size))
        if speed > best_speed:
            best_speed, (hit, false) = speed, shown[:, bar].tolist()
            best = Rule(attempts + young, bar + 1, None, hit, false)
    return best


def interval(log_ratio: float, variance: float) -> Ratio:
    """A ratio and its 95% interval, from its logarithm's mean and variance."""
    reach = 1.96 * math.sqrt(variance)
    return Ratio(*(math.exp(log_ratio + side * reach) for side in (0, -1, 1)))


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
