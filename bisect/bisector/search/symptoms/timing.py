"""Learns when in a boot the failure shows: only after a warm-up, for good, or in bursts."""

import math
from collections.abc import Sequence
from itertools import takewhile

from bisector.search.history import Boot, blocks
from bisector.search.maths import excess

# A G statistic. Chance reaches it about once in a million, and it is looked at after every boot.
_BEYOND_CHANCE = 24.0
_FEWEST_BOOTS = 2  # failures that come in a burst can make one boot look like a warm-up


def warm_up(history: Sequence[Boot]) -> int:
    """The fewest attempts in which a restarted boot has failed, if all began clean; or else 0.

    Each boot is compared with itself, so boots with different rates do not look like a warm-up.
    """
    failing = [boot for boot in history if boot.failed and not boot.found]
    # A failure in some boot's first run ends the learning, but does not undo it.
    late = list(takewhile(lambda boot: boot.clean_spell, failing))
    for count in range(len(late), _FEWEST_BOOTS - 1, -1):
        boots = late[:count]
        clean = min(boot.clean_spell for boot in boots)
        if sum(excess(b.failed, b.judged - clean, 0, clean) for b in boots) >= _BEYOND_CHANCE:
            return min(b.clean_spell + next(r.judged for r in b.runs if r.failed) for b in boots)
    return 0


def never_recovers(history: Sequence[Boot]) -> bool:
    """Whether every attempt has failed after a boot's first failing run, as on a hung service."""
    later = [run for boot in history for run in boot.runs[len(boot.clean_runs) + 1 :]]
    return len(later) > 1 and all(run.failed == run.judged for run in later)


def young_runs(boot: Boot, attempts: int, seconds: float) -> int:
    """How many of the boot's runs ended within its first attempts, or its first seconds."""
    for count, run in enumerate(boot.runs):
        attempts, seconds = attempts - run.judged, seconds - run.seconds
        if attempts < 0 and seconds <= 0:
            return count
    return len(boot.runs)


def comes_in_bursts(history: Sequence[Boot], warm_up: int, soak: float) -> bool:
    """Whether the runs of a boot differ far more than chance allows, and many of them are clean.

    This is Pearson's test, with each boot compared with itself and its warm-up left out.
    """
    surplus = variance = degrees = clean = 0.0
    for boot in history:
        if not boot.failed:
            continue
        young = young_runs(boot, warm_up, soak)
        grown = blocks(boot.runs[young:]) if young else boot.blocks
        failed, judged = sum(each for each, _ in grown), sum(each for _, each in grown)
        if len(grown) < 2 or failed in (0, judged):
            continue
        rate = failed / judged
        spreads = [size * rate * (1 - rate) for _, size in grown]
        misses = [(some - size * rate) ** 2 for some, size in grown]
        surplus += sum(m / s for m, s in zip(misses, spreads, strict=True)) - (len(grown) - 1)
        variance += 2 * (len(grown) - 1)
        degrees += len(grown) - 1
        clean += sum(not some for some, _ in grown)
    # The statistic has a long tail where failures are few, hence the constant.
    return surplus > max(5 * math.sqrt(variance) + 10, degrees) and clean >= degrees / 4
