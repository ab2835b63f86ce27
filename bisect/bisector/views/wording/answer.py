"""The answer in a sentence, and the few lines that back it."""

from bisector.journal import findings
from bisector.journal.state import State
from bisector.views.document import (
    Paragraph,
    Phrase,
    Verbatim,
    names,
    say,
    told,
)
from bisector.views.wording import settings
from bisector.views.wording.figures import UNVERIFIED, count
from bisector.views.wording.replicas import replica_remarks
from bisector.views.wording.verdict import search_answer, suspected


def answer(state: State) -> list[Paragraph | Verbatim]:
    """The answer's paragraphs, but for its `grounds`. The first is the lead."""
    said = _paragraphs(_change(state) if state.outline.change else search_answer(state))
    said = said[:2] if _has_cause(state) else said
    if state.change and not (state.change.accepted or _is_in_place(state)):
        said[1:1] = told("{}", state.change.detail) if state.change.detail else []
    said += _paragraphs(replica_remarks(state))
    if findings.outcome(state) == "stopped":
        said = _stopped(state) + said + _paragraphs(_so_far(state))
    else:
        said += cut_short(state)
    lead, *rest = said
    assert isinstance(lead, Paragraph)
    return [Paragraph(lead.text, "lead"), *rest]


def grounds(state: State) -> list[Paragraph | Verbatim]:
    """What a cause rests on. It is long, and comes after what to do."""
    return _paragraphs(search_answer(state))[2:] if _has_cause(state) else []


def _has_cause(state: State) -> bool:
    return findings.outcome(state) == "cause_found" and bool(findings.causes(state))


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
        say("No cure by itself, so far{}: {}.", caveat, names(cleared, 12)) if cleared else (),
        UNVERIFIED if unproven else (),
        suspected(state),
        say("It needs about {}.", count(left, "more restart")) if left else (),
    ]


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
