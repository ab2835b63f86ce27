"""Tells a quiet spell of live traffic from a flip that turns the counters off, or the users away.

A flipped boot that hears nothing is given up for one as found. If traffic is back there at once,
the flips are suspected, and from then on silence under any of them is an error.
"""

from itertools import groupby, pairwise

from bisector.journal.state import BootRecord, State

_WINDOWS = 6  # with no request, before a flipped boot is given up


def _is_silent(boot: BootRecord, windows: int = _WINDOWS) -> bool:
    is_heard = any(run.judged or run.fatal for run in boot.runs)
    return bool(boot.start.flips) and len(boot.runs) >= windows and not is_heard


def _patience(state: State) -> int:
    """How many quiet windows in a row mean something: well over any seen to end by themselves."""
    heard = (b.runs for b in state.real_boots() if any(run.judged for run in b.runs))
    spells = (groupby(runs, lambda run: not run.total) for runs in heard)
    longest = max(
        (len([*runs]) for each in spells for is_quiet, runs in each if is_quiet), default=0
    )
    return max(_WINDOWS, 3 * longest)


def needs_a_look(state: State, boot: BootRecord) -> bool:
    """Whether a boot has been silent for so long that traffic should be looked for as found."""
    is_known = any(run.errors for run in boot.runs)
    return _is_silent(boot) and not is_known and len(boot.runs) >= _patience(state)


def is_silenced(state: State, boot: BootRecord) -> bool:
    """Whether the silence of this boot's latest window can be put down to its flips."""
    if not (_is_silent(boot, _WINDOWS - 1) and len(boot.runs) + 1 >= _patience(state)):
        return False
    boots = state.real_boots()
    for replica in {each.start.replica for each in boots}:
        own = (each for each in boots if each.start.replica == replica)
        for silent, after in pairwise(own):
            is_back = not after.start.flips and after.runs and after.runs[0].judged
            if is_back and _is_silent(silent) and silent.start.flips.keys() & boot.start.flips:
                return True
    return False
