"""Learns from the boots that a service which has just started cannot fail yet."""

from collections.abc import Sequence
from itertools import takewhile

from bisector.search.history import Boot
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


def may_be_cold(history: Sequence[Boot]) -> bool:
    """Whether the last boot has had one clean run, and no restarted boot has failed that early.

    However large a run is, a warm-up can only be seen if some boots get a second one.
    """
    boot = history[-1]
    if boot.found or len(boot.runs) > 1 or boot.failed or not boot.judged:
        return False
    return not any(each.failed and not (each.found or each.clean_spell) for each in history)
