"""What was seen of each replica."""

from bisector.journal import findings
from bisector.journal.rates import Tally, cured, tally
from bisector.journal.state import State
from bisector.views.document import BREAK, Block, Phrase, Table, joined, names, say, styled
from bisector.views.wording.figures import word
from bisector.views.wording.symptoms import symptom_words

_MOST = 8
_ODD = {
    "always_fails": "On {}, it showed whatever was flipped: {}.",
    "never_fails": "On {}, it did not show, even as found: {}.",
}


def _boots_on(state: State, *replicas: str) -> Tally:
    return tally(state, (b for b in state.real_boots() if b.runs and b.start.replica in replicas))


def replica_remarks(state: State) -> list[Phrase]:
    """Where a cure was seen, and each replica that was unlike the others or was lost."""
    every, words, said = findings.replicas(state), symptom_words(state), []
    cures = (boot for boot in state.telling_boots() if boot.runs and cured(state, boot))
    seen = {boot.start.replica for boot in cures}
    if len(every) > 1 and (on := [name for name in every if name in seen]):
        rest = [name for name in every if name not in seen and state.habit(name) == "ordinary"]
        untried = say(", and not tried on {}", names(rest, _MOST)) if rest else ()
        said.append(say("The cure was measured on {}{}.", names(on, _MOST), untried))
    for habit, template in _ODD.items():
        if odd := [name for name in every if state.habit(name) == habit]:
            saw = words.seen_over(_boots_on(state, *odd))
            left_out = say("Those boots are in no other figure.")
            said.append(joined((say(template, names(odd, _MOST), saw), left_out)))
    flipped = {boot.start.replica for boot in state.real_boots() if boot.runs and boot.start.flips}
    if flipped and not seen and (spared := [name for name in every if name not in flipped]):
        said.append(say("No flip was measured on {}.", names(spared, _MOST)))
    if lost := [name for name, said in every.items() if said == "lost"]:
        said.append(say("Lost on the way, and left out from then on: {}.", names(lost, _MOST)))
    return said


def replica_table(state: State) -> list[Block]:
    """The table of replicas."""
    words, rows = symptom_words(state), []
    for name, said in findings.replicas(state).items():
        boots = _boots_on(state, name).boots
        as_found = tally(state, (boot for boot in boots if not boot.start.flips))
        with_cure = tally(state, (boot for boot in boots if cured(state, boot)))
        seen = (words.seen_over(each) if each.boots else () for each in (as_found, with_cure))
        finding = joined((word(said), styled(state.replica(name).lost)), BREAK)
        rows.append((styled(name, "code"), finding, say("{}", len(boots)), *seen))
    return [Table(("Replica", "Finding", "Boots", "As found", "With a cure"), rows)] if rows else []
