"""The answer in a sentence, and the few lines that back it."""

from bisector.journal.state import State
from bisector.views import findings
from bisector.views.document import Paragraph, Phrase, joined, listed, names, say, styled
from bisector.views.rates import Tally, as_found, cured
from bisector.views.wording import settings
from bisector.views.wording.figures import count, percent, seen_over


def answer(state: State) -> list[Paragraph]:
    said = _change(state) if state.outline.change else _search(state)
    if findings.outcome(state) == "stopped":
        said = _stopped(state) + said + _so_far(state)
    elif stop := findings.stop(state):
        said.append(say("`bisect {}` stopped early. {}", state.began.command, stop.message))
    return [Paragraph(said[0], "lead"), *(Paragraph(text) for text in said[1:] if text)]


def _stopped(state: State) -> list[Phrase]:
    stop = findings.stop(state)
    if stop is None:
        return [say("The campaign has not finished.")]
    why, _, output = (stop.message or f"({stop.reason})").partition("\n")
    return [say("The campaign stopped early. {}", why), styled(output, "code")]


def _so_far(state: State) -> list[Phrase]:
    cleared = [name for name, said in findings.toggles(state).items() if said == "cleared"]
    unproven = len(findings.unverified(state))
    caveat = f" ({unproven} unverified)" if unproven else ""
    left = findings.restarts_left(state)
    return [
        say("Cleared so far{}: {}.", caveat, names(cleared, 12)) if cleared else (),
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
        ]
    if not (verdict and state.verdict_is_final):
        return [(), baseline]
    symptom = "slowdown" if metric else "failure"
    lead = {
        "no_cure": f"None of the toggles that were tried ends the {symptom}.",
        "not_reproduced": f"The {symptom} did not show as found, so nothing was searched.",
    }.get(verdict.outcome, "No cause could be confirmed.")
    suspected = () if findings.outcome(state) == "stopped" else _suspected(state)
    return [styled(lead), joined((styled(verdict.note), baseline)), suspected, *_asides(state)]


def _causes(state: State) -> Phrase:
    metric = state.outline.metric
    fails = say("It fails")
    if metric:
        fails = say("`{}` is {}", metric.name, "high" if metric.higher_is_worse else "low")
    each = [settings.condition(state.outline, cause) for cause in findings.causes(state)]
    if len(each) == 1:
        return say("{} only while {}.", fails, each[0])
    return say("{} while {}.", fails, joined(each, "; and, independently, while "))


def _members(state: State) -> Phrase:
    causes = findings.causes(state)
    if len(causes) > 1:
        return say("These are {} causes, and each must be ended.", len(causes))
    if len(causes[0]) > 1:
        return say("These are needed together: changing any one of them ends it.")
    return ()


def _proof(state: State) -> Phrase:
    after = Tally(tuple(b for b in state.real_boots() if b.runs and cured(state, b)))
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
    return said


def _change(state: State) -> list[Phrase]:
    change, outline = state.change, state.outline
    action = settings.action(outline, outline.change)
    if change is None:
        return [say("The change to verify: {}.", action)]
    if change.accepted:
        stages = count(len(outline.stages), "stage")
        return [say("The change is accepted: {}.", action), say("It passed its {}.", stages)]
    if change.stage is None:
        lead = say("The change is rejected: it could not be put into effect.")
    else:
        answers = findings.stages(state).get(change.stage, {})
        failed = names(name for name, said in answers.items() if said and not said.passed)
        why = say(": {} did not pass", failed) if failed else ()
        lead = say("The change is rejected at the `{}` stage{}.", change.stage, why)
    return [lead, styled(change.detail), say("What was tried: {}.", action)]
