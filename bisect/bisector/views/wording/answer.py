"""The answer in a sentence, and the few lines that back it."""

from bisector.journal.state import State
from bisector.views import findings
from bisector.views.document import (
    Paragraph,
    Phrase,
    Verbatim,
    joined,
    listed,
    names,
    say,
    styled,
    told,
)
from bisector.views.rates import Tally, as_found, cured
from bisector.views.wording import settings
from bisector.views.wording.figures import UNVERIFIED, count, percent, seen_over


def answer(state: State) -> list[Paragraph | Verbatim]:
    """The first is the lead."""
    said = _paragraphs(_change(state) if state.outline.change else _search(state))
    if state.change and not (state.change.accepted or _is_in_place(state)):
        said[1:1] = told("{}", state.change.detail) if state.change.detail else []
    if findings.outcome(state) == "stopped":
        said = _stopped(state) + said + _paragraphs(_so_far(state))
    else:
        said += cut_short(state)
    lead, *rest = said
    assert isinstance(lead, Paragraph)
    return [Paragraph(lead.text, "lead"), *rest]


def cut_short(state: State) -> list[Paragraph | Verbatim]:
    """Why a command stopped, on a campaign that has its answer."""
    stop = findings.stop(state)
    return told("`bisect {}` stopped early. {}", state.began.command, stop.message) if stop else []


def _paragraphs(phrases: list[Phrase]) -> list[Paragraph | Verbatim]:
    return [Paragraph(phrase) for phrase in phrases if phrase]


def _stopped(state: State) -> list[Paragraph | Verbatim]:
    stop = findings.stop(state)
    if stop is None:
        return [Paragraph(say("The campaign has not finished."))]
    return told("The campaign stopped early. {}", stop.message or f"({stop.reason})")


def _so_far(state: State) -> list[Phrase]:
    cleared = [name for name, said in findings.toggles(state).items() if said == "cleared"]
    unproven = len(findings.unverified(state))
    caveat = f" ({unproven} unverified)" if unproven else ""
    left = findings.restarts_left(state)
    return [
        say("Cleared so far{}: {}.", caveat, names(cleared, 12)) if cleared else (),
        UNVERIFIED if unproven else (),
        _suspected(state),
        say("It needs about {}.", count(left, "more restart")) if left else (),
    ]


def suspects(state: State, most: int) -> Phrase:
    ranked = findings.suspects(state).items()
    return listed([say("`{}` {}", name, f"{min(p, 0.99):.0%}") for name, p in ranked], most)


def _suspected(state: State) -> Phrase:
    named = suspects(state, 6)
    return say("Suspected, not confirmed: {}.", named) if named else ()


def _search(state: State) -> list[Phrase]:
    verdict, metric = state.verdict, state.outline.metric
    before = as_found(state)
    baseline = say("As found, {}.", seen_over(before, metric)) if before.runs else ()
    if verdict and verdict.causes:
        return [
            _causes(state),
            _members(state),
            *(settings.boundary(state, name) for name in verdict.boundaries),
            joined((baseline, _proof(state))),
            *_asides(state),
            styled(verdict.note),
        ]
    if not (verdict and state.verdict_is_final):
        return [baseline]
    symptom = "slowdown" if metric else "failure"
    lead = {
        "no_cure": f"None of the toggles that were tried ends the {symptom}.",
        "not_reproduced": f"The {symptom} did not show as found, so nothing was searched.",
    }.get(verdict.outcome, "No cause could be confirmed.")
    suspected = () if findings.outcome(state) == "stopped" else _suspected(state)
    return [styled(lead), baseline, styled(verdict.note), suspected, *_asides(state)]


def _causes(state: State) -> Phrase:
    metric = state.outline.metric
    fails = say("It fails")
    if metric:
        fails = say("`{}` is {}", metric.name, "high" if metric.higher_is_worse else "low")
    each = [settings.condition(state.outline, cause) for cause in findings.causes(state)]
    if len(each) == 1 and not findings.boundaries(state).keys() & findings.causes(state)[0]:
        # "Only" is for a cause with no other value that fails, and none of the failure left.
        how = "far more often" if _after(state).failed and not metric else "only"
        return say("{} {} while {}.", fails, how, each[0])
    return say("{} while {}.", fails, joined(each, "; and, independently, while "))


def _members(state: State) -> Phrase:
    causes = findings.causes(state)
    if len(causes) > 1:
        return say("These are {} causes, and each must be ended.", len(causes))
    if len(causes[0]) > 1:
        return say("These are needed together: changing any one of them ends it.")
    return ()


def _after(state: State) -> Tally:
    return Tally(tuple(boot for boot in state.real_boots() if boot.runs and cured(state, boot)))


def _proof(state: State) -> Phrase:
    after = _after(state)
    drawn = sum(boot.start.wager is not None for boot in state.real_boots())
    return joined(
        (
            say("With the cause ended, {}.", seen_over(after, state.outline.metric))
            if after.runs
            else (),
            say(
                "Confirmed at {}, blind, on {} drawn by lot.",
                percent(state.outline.confidence),
                count(drawn, "boot"),
            ),
        )
    )


def _asides(state: State) -> list[Phrase]:
    said = [
        settings.boundary(state, name)
        or say(
            "It needs the load as found: it ends if you {}.", settings.action(state.outline, [name])
        )
        for name, finding in findings.triggers(state).items()
        if finding == "needed"
    ]
    reducers = [name for name, finding in findings.toggles(state).items() if finding == "reduces"]
    if reducers:
        template = "It is worse while {}, but changing that does not end it (seen, not confirmed)."
        said.append(say(template, settings.condition(state.outline, reducers)))
    return said + (_not_ruled_out(state) if findings.outcome(state) == "no_cure" else [])


def _not_ruled_out(state: State) -> list[Phrase]:
    reasons = {
        "not_applied": "the flip did not take effect",
        "did_not_start": "the service did not start",
        "masks": "failures turned into errors",
    }
    found, said = findings.toggles(state), []
    for finding, reason in reasons.items():
        if untried := [name for name in found if found[name] == finding]:
            said.append(say("Not ruled out, because {}: {}.", reason, names(untried, 8)))
    if (most := state.outline.max_flips) and most < len(found):
        said.append(
            say(
                "`max_flips` allowed only {} at a time, and a cure may need more.",
                count(most, "toggle"),
            )
        )
    return said


def _change(state: State) -> list[Phrase]:
    change, outline = state.change, state.outline
    action = settings.action(outline, outline.change)
    if change is None:
        return [say("The change to verify: {}.", action)]
    if change.accepted:
        stages = count(len(outline.stages), "stage")
        return [say("The change is accepted: {}.", action), say("It passed its {}.", stages)]
    if _is_in_place(state):
        return [
            say("The change is already in place, so there was nothing to verify."),
            say("Flipping {} would change nothing.", names(outline.change)),
        ]
    if change.stage is None:
        lead = say("The change is rejected: it could not be put into effect.")
    else:
        answers = findings.stages(state).get(change.stage, {})
        failed = names(name for name, said in answers.items() if said and not said.passed)
        why = say(": {} did not pass", failed) if failed else ()
        lead = say("The change is rejected at the `{}` stage{}.", change.stage, why)
    return [lead, say("What was tried: {}.", action)]


def _is_in_place(state: State) -> bool:
    return all(state.outline.toggles[name].changes_nothing for name in state.outline.change)
