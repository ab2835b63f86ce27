"""The odds of a bet's lot, set to win in few boots. They can make a bet slow, but never unsafe."""

import math
from collections.abc import Mapping, Sequence

from bisector.search.bet import Arm, Contrast
from bisector.search.rule import Rule


def choose_chances(
    arms: Sequence[Arm], owed: Mapping[Contrast, float], rule: Rule
) -> tuple[float, ...]:
    """The chance of drawing each arm, given the log wealth that each contrast still has to gain."""
    if len(owed) == 1:
        fails = _lean(sum(owed.values()), rule)
        return fails, 1 - fails
    # An arm that m contrasts share is best drawn sqrt(m) times as often as each one's own.
    needs = [
        math.sqrt(
            sum(
                left + 0.2
                for contrast, left in owed.items()
                if each in (contrast.fails, contrast.passes)
            )
        )
        for each in arms
    ]
    return tuple(need / sum(needs) for need in needs)


def _lean(owed: float, rule: Rule) -> float:
    """The chance of a lone contrast's failing arm.

    Even lots win fastest but overshoot, as 7.2 boots become 8. A rarer arm pays more, so the
    failing one is made just rare enough that drawing it saves that last boot.
    """
    hit, false = rule.shown_if_fails, rule.shown_if_passes
    even_gain = math.log(2 * min(hit / (hit + false), (1 - false) / (2 - hit - false)))
    if hit < 0.9 or even_gain < 0.5 or not even_gain <= owed < math.inf:
        return 0.5
    gain = even_gain + owed % even_gain + 0.002
    chance = (hit * math.exp(-gain) - false) / (hit - false)
    return chance if 0.33 < chance < 0.5 else 0.5
