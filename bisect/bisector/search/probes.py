"""Boots that each settle one kind of doubt. A probe gives None when its doubt does not arise."""

from itertools import compress

import numpy as np

from bisector.search.analysis import Analysis
from bisector.search.belief import Rivals
from bisector.search.bet import arm
from bisector.search.explanations import NOBODY
from bisector.search.masking import CLEARLY
from bisector.search.maths import Bools, Floats
from bisector.search.moves import Causes, Start, Wait
from bisector.search.obstacles import SURE
from bisector.search.symptoms.symptom import CURED, FULL, SHARED
from bisector.search.verdict import SEEN_TO_WORSEN

_DRIFT_BOOTS = 6  # where the symptom drifts, as found is measured again after this many
_ALL_FAILED = 3  # boots with flips
_OPINIONS = 3  # replicas on which flipping widely must have failed, for `no_cure`
_MOST_PAIRS = 400  # more are thinned out before a boot is designed for them
_WORTH_PAIRING = 0.2  # the share of them that a boot must bring together


def flip_widely(at: Analysis, replica: str) -> Start | None:
    """Flip as many toggles as may be: first of all, unless several replicas share the search."""
    return _flip_all_if_none_cures(at, replica) if at.is_side_by_side else _flip_the_untried(at)


def _flip_the_untried(at: Analysis) -> Start | None:
    """Flip all the toggles that no boot has: that may settle "none of them matters" at once.

    It is the first boot after each amendment. Later it is made only if no boot has been as wide.
    """
    tried = [boot for boot in at.relevance.plain_or_confounded if boot.runs or boot.refused]
    tried += at.pending
    move = at.designer.widest(at.weights * ~at.seen.matrix([boot.flips for boot in tried]).any(1))
    widest = max((len(boot.flips) for boot in at.since_amendment), default=0)
    return move if len(move.flips) > widest else None


def _flip_all_if_none_cures(at: Analysis, replica: str) -> Start | None:
    """Flip everything, once several boots side by side have all shown the failure.

    Until then halves tell more. A second replica may repeat it, since one may fail regardless.
    """
    flipped = [boot for boot in at.seen.boots if boot.applied]
    if sum(map(at.symptom.shows, flipped)) < _ALL_FAILED or any(map(at.seen.looks_cured, flipped)):
        return None
    move = at.designer.widest(at.weights)
    made = [boot.replica for boot in at.history if len(boot.flips) >= len(move.flips)]
    is_open = len(made) == 1 and replica not in made and at.belief.chance_of("causes") > 0.02
    return move if is_open or not made else None


def flip_widely_elsewhere(at: Analysis, replica: str) -> Start | Wait | None:
    """Flip widely on more replicas: those that were tried may fail whatever is flipped."""
    if len(at.trusted) < 2:
        return None
    move = at.designer.widest(at.weights)
    made = {boot.replica for boot in at.history if len(boot.flips) >= len(move.flips)}
    if len(made) >= _OPINIONS or at.trusted <= made:
        return None
    return Wait() if replica in made else move


def find_company(at: Analysis) -> Start | None:
    """Learn which other flip a toggle needs in order to start, unless it is cleared already."""
    any_refused = any(boot.refused for boot in at.history)
    for i in np.flatnonzero(~at.cleared) if any_refused else ():
        name = at.seen.names[i]
        flip = {name: at.steps(name)}
        if (company := at.obstacles.smaller_company(name)) is not None:
            return Start({**company, **flip})
        if at.obstacles.start.alone[i] >= SURE:
            tried = [boot for boot in at.history if flip.items() <= boot.flips.items()]
            if any(boot.runs for boot in tried) and all(boot.flips != flip for boot in tried):
                return Start(flip)
    return None


def halve_the_cures(at: Analysis) -> Start | Wait | None:
    """Flip half of the likely cures, where the goal needs only one of them."""
    chances = at.usable_cures
    if at.problem.goal == "causes" or at.belief.one_cause < 0.6 or chances.sum() < 0.5:
        return None
    if any(boot.refused for boot in at.history) or at.seen.masking.has_hidden_any:
        return None  # the likeliest toggles may be the very ones that waste a boot
    return at.designer.halving(chances, at.belief.rivals, _channel(at))


def needs_control(at: Analysis, no_cure: float) -> bool:
    """Whether the doubt is now about the service as found, which no flip can settle."""
    latest = at.history[-3:]
    if all(boot in at.seen.masking.masked + at.seen.masking.worsened for boot in latest):
        return True  # the machine may have got worse, not the toggles
    if at.symptom.drifts and all(boot.flips for boot in at.history[-_DRIFT_BOOTS:]):
        return True
    blame = at.belief.blame("reducer") + at.belief.blame("causes")
    leaders = {at.seen.names[i] for i in np.flatnonzero(blame > 0.8)}
    return no_cure > 0.1 and any(all(name in b.flips for b in latest) for name in leaders)


def leave_out_the_leader(at: Analysis, reducers: Floats) -> Start | None:
    """Boot without the likeliest reducer, if it has been in nearly every boot.

    Until then it cannot be told from a rate that is simply lower.
    """
    order = np.argsort(-reducers, kind="stable")
    flipped = at.seen.positions[order[:1]] > 0
    if flipped.sum() < 3 or flipped.mean() < 0.65:
        return None
    rivals = np.zeros(len(reducers))
    rivals[order[1::2]] = reducers[order[1::2]]
    return at.designer.widest(rivals)


def clear_the_rest(at: Analysis, causes: Causes) -> Start | Wait | None:
    """Test each toggle that only its low prior has kept out of suspicion."""
    rest = uncleared(at, causes)
    if not rest.any():
        return None
    partners = [at.seen.index[name] for cause in causes[:1] for name in cause]
    return most_telling(at, one_of(0.4 * rest / rest.sum(), partners, CURED))


def uncleared(at: Analysis, causes: Causes) -> Bools:
    """[toggle]: it is no part of these causes, and the failure has not shown with it flipped."""
    rest: Bools = (at.weights > 0) & ~at.cleared
    rest[[at.seen.index[name] for cause in causes for name in cause]] = False
    return rest


def pair_the_rest(at: Analysis) -> Start | Wait | None:
    """Flip together the toggles that never were, if few boots will do: a cure may need two."""
    pairs = at.unpaired[:: 1 + len(at.unpaired) // _MOST_PAIRS]
    if not len(pairs):
        return None
    toggles = np.vstack([pairs, [NOBODY, NOBODY]])[:, :, None]
    weights = np.append(np.full(len(pairs), 0.4 / len(pairs)), 0.6)
    channel = _channel(at)
    channel[SHARED] = channel[FULL]  # one flip of such a pair does nothing
    move = at.designer.best(Rivals(weights, toggles, np.full(len(weights), CURED)), channel)
    if not isinstance(move, Start):
        return move
    if any(move.flips == boot.flips for boot in at.history):
        return None
    met = (at.seen.matrix([move.flips])[pairs, 0] > 0).all(1)
    return move if met.mean() >= _WORTH_PAIRING else None


def name_the_harm(at: Analysis) -> Start | None:
    """Flip half of the toggles that may have made boots worse, to learn which one did."""
    chances = at.obstacles.harm.alone
    if at.problem.goal != "causes" or chances.sum() < 0.5 or chances.max() >= SEEN_TO_WORSEN:
        return None
    order = np.argsort(-chances, kind="stable")
    half = np.zeros(len(chances))
    half[order[: 1 + np.searchsorted(chances[order].cumsum(), 0.45 * chances.sum())]] = 1
    move = at.designer.widest(half)
    return move if all(move.flips != boot.flips for boot in at.history) else None


def repeat_the_clean(at: Analysis) -> Start | None:
    """Repeat the flips of a clean boot, before it is put down to luck."""
    seen = at.seen
    for boot in compress(seen.boots, seen.sound):
        once = sum(other.flips == boot.flips for other in at.history) == 1
        if boot.applied and once and seen.symptom.doubt(seen.as_found, [boot]) < 0.15:
            return Start(boot.flips)
    return None


def twice_in_a_row(at: Analysis, reducer: str) -> Start | None:
    """Boot a reducer twice in a row: a cure looks like one if the boot before carries over."""
    contrast = at.alone(reducer)
    first, second = at.first_and_second(contrast)
    tries = sum(arm(boot.flips) == contrast.passes for boot in at.history)
    if second or tries > 3 or not at.symptom.has_remainder(first):
        return None
    return Start(dict(contrast.passes))


def split_the_offsets(at: Analysis) -> Start | None:
    """Part the toggles that were always flipped together, if one's loss may hide one's gain."""
    usable = np.flatnonzero(at.weights)
    harm = any(at.seen.masking.worsening(boot, margin=0.4) > CLEARLY for boot in at.seen.boots)
    if len(usable) < 2 or not (harm or at.symptom.drifts):
        return None
    flipped = at.seen.positions[usable] > 0
    _, group, sizes = np.unique(flipped, axis=0, return_inverse=True, return_counts=True)
    half = np.zeros(len(at.weights))
    for together in np.flatnonzero(sizes > 1):
        half[usable[group.ravel() == together][::2]] = 1
    move = at.designer.widest(half)
    return move if move.flips and all(move.flips != boot.flips for boot in at.history) else None


def one_of(chances: Floats, partners: list[int], effect: int) -> Rivals:
    """The rivals in which one of the toggles, or else none, acts along with `partners`."""
    toggles = [[[*partners, toggle]] for toggle in (*np.flatnonzero(chances), NOBODY)]
    weights = np.append(chances[chances > 0], max(1 - chances.sum(), 0))
    return Rivals(weights, np.array(toggles), np.full(len(weights), effect))


def most_telling(at: Analysis, rivals: Rivals) -> Start | Wait | None:
    """The boot that best tells these rivals apart."""
    return at.designer.best(rivals, _channel(at))


def _channel(at: Analysis) -> Floats:
    return at.symptom.channel(at.seen.cells(at.belief.nuisances, flipped=True))
