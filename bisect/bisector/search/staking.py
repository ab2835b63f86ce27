"""Choosing a bet that is won in few boots. Nothing here can make a bet unsafe, only slow."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from bisector.search.evidence import Evidence
from bisector.search.maths import Floats, entropy, failure_counts
from bisector.search.sampling import MOST_RUNS, restart_in_runs
from bisector.search.wager import Arm, Rule, Trial

_BOLDEST = 0.985  # no outcome is taken as surer, so that one upset costs about five boots


def choose_chances(
    arms: Sequence[Arm], owed: Mapping[Trial, float], rule: Rule
) -> tuple[float, ...]:
    """The chance of drawing each arm, given the log wealth that each trial still has to gain."""
    if len(owed) == 1:
        fails = _lean(sum(owed.values()), rule)
        return fails, 1 - fails
    # An arm that m trials share is best drawn sqrt(m) times as often as each one's own.
    needs = [
        math.sqrt(
            sum(left + 0.2 for trial, left in owed.items() if each in (trial.fails, trial.passes))
        )
        for each in arms
    ]
    return tuple(need / sum(needs) for need in needs)


def _lean(owed: float, rule: Rule) -> float:
    """The chance of a lone trial's failing arm.

    Even lots win fastest but overshoot, as 7.2 boots become 8. A rarer arm pays more, so the
    failing one is made just rare enough that drawing it saves that last boot.
    """
    hit, false = rule.shown_if_fails, rule.shown_if_passes
    even_gain = math.log(2 * min(hit / (hit + false), (1 - false) / (2 - hit - false)))
    if hit < 0.9 or even_gain < 0.5 or owed < even_gain:
        return 0.5
    gain = even_gain + owed % even_gain + 0.002
    chance = (hit * math.exp(-gain) - false) / (hit - false)
    return chance if 0.33 < chance < 0.5 else 0.5


def choose_rule(seen: Evidence, failing: Floats, passing: Floats, run_size: int) -> Rule:
    """The rule under which wealth grows fastest, for arms with these mixes of cells."""
    chances, limit = seen.scale.chances(failing, passing)
    rate = float(failing @ chances)
    young = 0 if seen.problem.metric else seen.problem.min_attempts
    best, best_speed = Rule(1, 1, limit, 0.5, 0.5), -1.0
    for attempts in _lengths(rate, run_size):
        table = failure_counts(chances, attempts)[:, :0:-1].cumsum(1)[:, ::-1]
        shown = np.clip([failing @ table, passing @ table], 1 - _BOLDEST, _BOLDEST)
        outcomes = np.stack([shown, 1 - shown], axis=-1)
        bits = entropy(outcomes.mean(0)) - entropy(outcomes).mean(0)
        bar = int(bits.argmax())
        speed = bits[bar] / (restart_in_runs(seen.problem) + math.ceil(attempts / run_size))
        if speed > best_speed:
            best_speed = speed
            best = Rule(attempts + young, bar + 1, limit, *shown[:, bar].tolist())
    return best


def _lengths(rate: float, run_size: int) -> list[int]:
    """Attempts worth considering: whole runs, unless a run is far more than is needed."""
    wanted = np.geomspace(1, 40, 14) / rate
    runs = np.minimum(np.ceil(wanted / run_size), MOST_RUNS // 2)
    return sorted({int(min(n * run_size, 40 / rate)) for n in runs.tolist()})
