"""The search's verdict in a sentence, and the few lines that back it."""

from collections.abc import Sequence
from itertools import islice, product

from bisector.journal import findings
from bisector.journal.rates import as_found, at_position, own_boots, tally
from bisector.journal.state import State
from bisector.search.moves import Verdict
from bisector.views.document import Phrase, joined, listed, names, say, styled
from bisector.views.wording import settings
from bisector.views.wording.failure import has_failed
from bisector.views.wording.figures import count, inverse, percent, times
from bisector.views.wording.symptoms import symptom_words

_MOST_CURES = 4
_EFFECTS = {
    "reduces": "It is worse while {}, but changing that does not end it",
    "delays": "It comes sooner while {}, but changing that only delays it",
    "worsens": "It gets worse if you {}",
}


def search_answer(state: State) -> list[Phrase]:
    """The lead first and, for a cause, what must be read with it. Any phrase may be empty."""
    verdict, before, words = state.verdict, as_found(state), symptom_words(state)
    is_told = has_failed(state) or not before.runs  # under "What failed"
    baseline = () if is_told else say("As found, {}.", words.seen_over(before))
    needs = verdict.start_with if verdict else {}
    company = [_starts_with(state, name, others) for name, others in needs.items()]
    if verdict and verdict.causes:
        at_the_fix = [_beyond_the_boundary(state, name) for name in verdict.boundaries]
        return [
            _causes(state),
            joined((_members(state), _proof(state), *at_the_fix)),
            *(settings.boundary(state, name) for name in verdict.boundaries),
            baseline,
            *(_watched(state, cure) for cure in _cures(verdict)),
            *company,
            *_triggers(state),
            *_effects(state),
            styled(verdict.note),
            _more_parts(state, verdict),
        ]
    if not (verdict and state.verdict_is_final):
        return [baseline]
    rest = [styled(verdict.note), *_triggers(state), *_effects(state)]
    if verdict.suspect:
        template = "The suspect is that {}. This is a best guess: it has had no blind test."
        lead = say(template, settings.condition(state.outline, verdict.suspect))
        flips = _with_company(verdict, verdict.suspect)
        return [lead, baseline, _watched(state, flips), *company, *rest]
    if partial := verdict.partial:
        lead = say(
            "There is only a partial cure: if you {}, {}.",
            settings.action(state.outline, partial.toggles),
            words.partly(partial.leaves),
        )
        proof = joined((baseline, _proof(state)))
        return [lead, proof, _watched(state, partial.toggles), *rest, *_not_ruled_out(state)]
    if verdict.outcome == "no_cure":
        return [*_no_cure(state), baseline, *rest, *_not_ruled_out(state)]
    if verdict.outcome == "not_reproduced":
        lead = say("The {} did not show as found, so nothing was searched.", words.noun)
        rest.insert(1, styled(state.outline.repro_hint))
    else:
        lead = say("No cause could be confirmed.")
    return [lead, baseline, *rest, () if findings.outcome(state) == "stopped" else suspected(state)]


def suspects(state: State, most: int) -> Phrase:
    """The likeliest toggles that are not confirmed, each with the search's belief in it."""
    ranked = findings.suspects(state).items()
    return listed([say("`{}` {}", name, f"{min(p, 0.99):.0%}") for name, p in ranked], most)


def suspected(state: State) -> Phrase:
    """The suspects as a sentence. Until something is flipped, no belief rests on evidence."""
    named = suspects(state, 6) if any(boot.start.flips for boot in state.boots.values()) else ()
    return say("Suspected, not confirmed: {}.", named) if named else ()


def _no_cure(state: State) -> list[Phrase]:
    noun = symptom_words(state).noun
    said = say("None of the toggles that were tried ends the {}.", noun)
    if unverified := findings.unverified(state):
        template = (
            "{} That rests on {}: no `applied_if` check showed that {} took effect, and a flip "
            "that the service ignores looks just the same."
        )
        said = say(template, said, count(len(unverified), "unverified flip"), names(unverified, 4))
    needed = [name for name, finding in findings.triggers(state).items() if finding == "needed"]
    if not needed:
        return [said]
    lead = say("The {} depends on the load: {}.", noun, _without(state, needed[0]))
    return [lead, said if state.outline.toggles else ()]


def _cures(verdict: Verdict) -> list[tuple[str, ...]]:
    return [_with_company(verdict, cure) for cure in islice(product(*verdict.causes), _MOST_CURES)]


def _with_company(verdict: Verdict, toggles: Sequence[str]) -> tuple[str, ...]:
    """The toggles, and the flips that they need for the service to start."""
    return (*toggles, *(other for name in toggles for other in verdict.start_with.get(name, ())))


def _has_remainder(state: State) -> bool:
    cures = _cures(state.verdict) if state.verdict else []
    return any(symptom_words(state).remains(own_boots(state, cure)) for cure in cures)


def _causes(state: State) -> Phrase:
    fails, causes = symptom_words(state).shows, findings.causes(state)
    each = [settings.condition(state.outline, cause) for cause in causes]
    ordered = findings.boundaries(state).keys() & causes[0]
    if len(causes) == 1 == len(causes[0]) and ordered:
        return settings.where_it_ends(state, causes[0][0], fails)
    if len(causes) == 1 and not ordered:
        return symptom_words(state).while_as_found(each[0], _has_remainder(state))
    return say("{} while {}.", fails, joined(each, "; and, independently, while "))


def _members(state: State) -> Phrase:
    causes = findings.causes(state)
    if len(causes) > 1:
        return say("These are {} causes, and each must be ended.", len(causes))
    if len(causes[0]) == 1:
        return ()
    ends = symptom_words(state).ends(_has_remainder(state))
    labels = {frozenset(s.label for s in state.outline.toggles[n].settings) for n in causes[0]}
    if len(labels) == 1:
        return say("{} are other values of that one setting, and each {}.", names(causes[0]), ends)
    return say("These are needed together: changing any one of them {}.", ends)


def _proof(state: State) -> Phrase:
    # One that another replica's answer cut short was not needed, and tells nothing.
    made = (
        b for b in state.real_boots() if b.runs or b.status != "interrupted" or not state.in_use
    )
    drawn = count(sum(boot.start.wager is not None for boot in made), "boot")
    confidence = percent(state.outline.confidence)
    return say("Confirmed at {}, blind, on {} drawn by lot.", confidence, drawn)


def _watched(state: State, cure: Sequence[str]) -> Phrase:
    """What a cure's own boots saw, how long they were watched, and what may be left."""
    own, words = own_boots(state, cure), symptom_words(state)
    if not own.runs:
        return ()
    left = words.what_is_left(own, as_found(state))
    ends = findings.boundaries(state)
    far = listed([say("`{}`", ends[name]["passes"]) for name in _short_of_to(state, cure)])
    how = say("flipped to {} or beyond", far) if far else say("flipped")
    return say("With {} {}, {}{}.", names(cure), how, words.seen_over(own), left)


def _short_of_to(state: State, toggles: Sequence[str]) -> list[str]:
    """Those whose boundary lies before their full flip."""
    ends, outlines = findings.narrowed(state), state.outline.toggles
    return [n for n in toggles if n in ends and ends[n].passes < len(outlines[n].values) - 1]


def _beyond_the_boundary(state: State, name: str) -> Phrase:
    """What was seen at `to`. A fix sets that, but the blind test was made at the boundary."""
    if not _short_of_to(state, [name]):
        return ()
    values = state.outline.toggles[name].values
    there, company = at_position(state, name, len(values) - 1), ""
    if not there.runs:
        boots = (b for b in state.telling_boots() if b.start.flips.get(name) == len(values) - 1)
        there = tally(state, (boot for boot in boots if boot.runs and name not in boot.not_applied))
        company = ", only beside other flips" if there.runs else ""
    saw = symptom_words(state).seen_over(there) if there.runs else "nothing was measured"
    said = say("At `{}`, the full flip of `{}`, {}{}.", values[-1], name, saw, company)
    nearest = say(
        "`bisect apply --nearest` stops at `{}`.", findings.boundaries(state)[name]["passes"]
    )
    return joined((said, nearest if state.toggle(name).can_be_kept else ()))


def _starts_with(state: State, name: str, others: Sequence[str]) -> Phrase:
    template = "With `{}` flipped, the service starts only if you also {}. That is not a cause."
    return say(template, name, settings.action(state.outline, others))


def _more_parts(state: State, verdict: Verdict) -> Phrase:
    if verdict.complete or state.goal != "fix" or not state.verdict_is_final:
        return ()
    return say(
        "The search stopped at its first cure, so the cause may have more parts. "
        "`--goal causes` carries on."
    )


def _triggers(state: State) -> list[Phrase]:
    needed = [name for name, finding in findings.triggers(state).items() if finding == "needed"]
    in_the_lead = needed[:1] if state.verdict and state.verdict.outcome == "no_cure" else []
    template = "It needs the load as found: {}."
    return [
        settings.boundary(state, name)
        or (() if name in in_the_lead else say(template, _without(state, name)))
        for name in needed
    ]


def _without(state: State, trigger: str) -> Phrase:
    """What the full flip of a needed trigger does, with the figures of what it left."""
    words, action = symptom_words(state), settings.action(state.outline, [trigger])
    seen = at_position(state, trigger, max(len(state.outline.triggers[trigger].values) - 1, 1))
    left = say(", though {}", words.seen(seen)) if words.remains(seen) else ()
    return say("it {} if you {}{}", words.goes(words.remains(seen)), action, left)


def _effects(state: State) -> list[Phrase]:
    partial, said = findings.partial_cure(state), []
    for name, finding in findings.toggles(state).items():
        if finding in _EFFECTS and not (partial and name in partial.toggles):
            words = settings.action if finding == "worsens" else settings.condition
            ratio = state.verdict.ratios.get(name) if state.verdict else None
            what = symptom_words(state).measure
            size = f" Flipped, the {what} was {times(ratio)} as high." if ratio else ""
            if ratio and finding == "delays":
                size = f" Flipped, it took {times(inverse(ratio))} as long to come."
            effect = say(_EFFECTS[finding], words(state.outline, [name]))
            said.append(say("{} (seen, not confirmed).{}", effect, size))
    return said


def _not_ruled_out(state: State) -> list[Phrase]:
    reasons = {
        "not_applied": "the flip did not take effect",
        "did_not_start": "the service did not start",
        "masks": "too few attempts could be judged",
    }
    found, said = findings.toggles(state), []
    for finding, reason in reasons.items():
        if untried := [name for name in found if found[name] == finding]:
            said.append(say("Not ruled out, because {}: {}.", reason, names(untried, 8)))
    if together := findings.never_failed_with(state):
        seen = symptom_words(state).seen_over(own_boots(state, together))
        said.append(say("Not ruled out: {} flipped together had {}.", names(together, 8), seen))
    if ordered := [name for name in found if _has_untried_values(state, name)]:
        said.append(say("Not ruled out: the values of {} that were not tried.", names(ordered, 8)))
    alone = {name for b in state.real_boots() if len(b.start.flips) == 1 for name in b.start.flips}
    if in_company := [name for name in found if found[name] == "cleared" and name not in alone]:
        template = "Not ruled out: a cure that another flip cancels. Never flipped alone: {}."
        said.append(say(template, names(in_company, 4)))
    if (most := state.outline.max_flips) and most < len(found):
        said.append(
            say(
                "`max_flips` allowed only {} at a time, and a cure may need more.",
                count(most, "toggle"),
            )
        )
    return said


def _has_untried_values(state: State, name: str) -> bool:
    tried = {boot.start.flips.get(name) for boot in state.real_boots() if boot.runs}
    return any(at not in tried for at in range(1, len(state.outline.toggles[name].values) - 1))
