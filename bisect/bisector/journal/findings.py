"""What a campaign's state comes to, in the words of result.json. Every view asks here."""

from collections.abc import Mapping

from bisector.journal.events import SHARED, Amended, Began, CureTried, Ended, NodeFinished, Role
from bisector.journal.outline import HypothesisOutline
from bisector.journal.state import State
from bisector.model.check_result import CheckResult
from bisector.search.moves import Boundary, PartialCure, SymptomKind

SWITCHES = ("apply", "rollback")  # commands, and the purposes of their boots
_OPEN = ("inconclusive", "suspect_found")  # outcomes that leave suspects
_CANNOT_END_IT = ("cleared", "reduces", "delays", "worsens", "not_needed")
_NOT_TESTED = ("masks", "did_not_start", "not_applied")
_TRIGGER = {"cause": "needed", **dict.fromkeys(_CANNOT_END_IT, "not_needed")}


def outcome(state: State) -> str:
    """The word for how the campaign ended, such as `cause_found` or `stopped`."""
    # A failed restore stops the campaign short of its report, yet the answer stands.
    has_fix = state.fix and state.verdict_is_final
    answered = state.complete or (state.trouble and (has_fix or state.change))
    if answered and state.change:
        return "change_accepted" if state.change.accepted else "change_rejected"
    return state.verdict.outcome if answered and state.verdict else "stopped"


def exit_code(state: State) -> int:
    """What `bisect run` exits with."""
    if not state.as_found:
        return 4
    return {"cause_found": 0, "change_accepted": 0, "stopped": 3}.get(outcome(state), 1)


def toggles(state: State) -> dict[str, str]:
    """The finding for each toggle, such as `cause` or `cleared`."""
    found: dict[str, str] = dict(state.verdict.findings) if state.verdict else {}
    if state.change:
        boot = state.boots[state.change.boot]
        found = dict.fromkeys(boot.not_applied, "not_applied")
        if boot.refused:
            found = dict.fromkeys(boot.start.flips, "did_not_start")
    return {
        name: "not_applied" if toggle.changes_nothing else found.get(name, "untested")
        for name, toggle in state.outline.toggles.items()
    }


def unmeasured(state: State) -> list[str]:
    """Untested toggles that were flipped all the same, in a boot that was cut short."""
    flipped = {name for boot in state.real_boots() for name in boot.start.flips}
    return [name for name, said in toggles(state).items() if said == "untested" and name in flipped]


def unverified(state: State) -> list[str]:
    """Toggles that are cleared with no proof that their flip took effect."""
    proven = {name for b in state.real_boots() if b.verified for name in b.verified.applied}
    return [n for n, finding in toggles(state).items() if finding == "cleared" and n not in proven]


def triggers(state: State) -> dict[str, str]:
    """The finding for each trigger: `needed`, `not_needed` or `inconclusive`."""

    def finding(name: str) -> str:
        judged = state.triggers.get(name)
        said = judged.verdict.findings.get(name, "") if judged and judged.final else ""
        return _TRIGGER.get(said, "inconclusive")

    return {name: finding(name) for name in state.outline.triggers}


def passed_audits(state: State, checks: tuple[str, ...]) -> list[str]:
    """Those of these checks that passed as audits."""
    return [name for name in checks if name in state.audits and state.audits[name].answer.passed]


def hypotheses(state: State) -> dict[str, str]:
    """The finding for each hypothesis, from its audits and its toggles."""
    examined = {name: said for name, said in triggers(state).items() if name in state.triggers}
    helps = partial.toggles if (partial := partial_cure(state)) else ()
    known = {**toggles(state), **examined, **dict.fromkeys(helps, "inconclusive")}

    def finding(hypothesis: HypothesisOutline) -> str:
        if passed_audits(state, hypothesis.refuted_by):
            return "refuted"
        said = [known.get(name, "untested") for name in hypothesis.toggles]
        if "cause" in said or "needed" in said:
            return "confirmed"
        if said and all(word in _CANNOT_END_IT for word in said):
            return "refuted"
        audited = state.audits.keys() & {*hypothesis.refuted_by, *hypothesis.supported_by}
        tried = any(word != "untested" for word in said) if said else audited
        return "inconclusive" if tried else "untested"

    return {name: finding(hypothesis) for name, hypothesis in state.outline.hypotheses.items()}


def boundaries(state: State) -> dict[str, dict[str, str]]:
    """For each narrowed toggle or trigger, the values between which the failure ends."""
    outlines = {**state.outline.toggles, **state.outline.triggers}
    return {
        name: {"fails": outlines[name].values[at.fails], "passes": outlines[name].values[at.passes]}
        for name, at in narrowed(state).items()
    }


def brackets(state: State) -> list[str]:
    """Boundaries whose two values are not neighbours: the failure ends somewhere between them."""
    return [name for name, at in narrowed(state).items() if abs(at.passes - at.fails) > 1]


def narrowed(state: State) -> dict[str, Boundary]:
    """The boundary of each ordered toggle or trigger that has one, as positions."""
    outlines = {**state.outline.toggles, **state.outline.triggers}
    verdicts = [judged.verdict for judged in state.triggers.values()] + [state.verdict]
    return {
        name: boundary
        for verdict in verdicts
        if verdict
        for name, boundary in verdict.boundaries.items()
        if outlines[name].values
    }


def causes(state: State) -> list[list[str]]:
    """Each confirmed cause's toggles, sorted."""
    return sorted(map(sorted, state.verdict.causes)) if state.verdict else []


def replicas(state: State) -> dict[str, str]:
    """The word for each replica that the campaign has used."""
    return {
        name: "lost" if each.lost else state.habit(name)
        for name, each in state.replicas.items()
        if name not in ("", SHARED)
    }


def symptom(state: State) -> SymptomKind:
    """The kind of symptom that the search has taken the failure for."""
    return state.verdict.symptom if state.verdict else "rate"


def is_complete(state: State) -> bool:
    """Whether the campaign has finished, and no further part of a cause may exist."""
    verdict = state.verdict
    if verdict and not verdict.causes:
        is_hidden = any(finding in _NOT_TESTED for finding in verdict.findings.values())
        if is_hidden or never_failed_with(state):
            return False
    return outcome(state) != "stopped" and (verdict is None or verdict.complete)


def never_failed_with(state: State) -> list[str]:
    """The fewest flips, a delay among them, that were booted together and never seen to fail.

    A second flip may end a failure that only shows once the first has ended an earlier one.
    """
    delays = {name for name, finding in toggles(state).items() if finding == "delays"}
    boots = [boot for boot in state.telling_boots() if any(run.judged for run in boot.runs)]
    failed = [boot.start.flips for boot in boots if any(run.failed for run in boot.runs)]
    clean = (
        sorted(flips)
        for flips in (boot.start.flips for boot in boots if not boot.not_applied)
        if len(flips) > 1 and delays & flips.keys()
        if not any(flips.keys() <= other.keys() for other in failed)
    )
    return min(clean, key=len, default=[])


def is_restored(state: State) -> bool:
    """Whether the targets are untouched or verified as found, with nothing left on purpose."""
    return state.as_found and not (state.kept or state.with_edit)


def amendments(state: State) -> list[Amended]:
    """The amendments that opened the campaign again, oldest first."""
    return [event for _, event in state.timeline if isinstance(event, Amended) and event.reopens]


def finished_at(state: State) -> float | None:
    """When the last node of the DAG finished, if all have."""
    times = (at for at, event in reversed(state.timeline) if isinstance(event, NodeFinished))
    return next(times, None) if state.complete else None


def partial_cure(state: State) -> PartialCure | None:
    """The flips whose effect is confirmed, if they leave too much to be a cure."""
    return state.verdict.partial if state.verdict else None


def cures(state: State) -> list[CureTried]:
    """The cures that the guards judged, without suspects that have since proved to be none."""
    found, fixing = toggles(state), {name for cause in causes(state) for name in cause}
    return [
        cure
        for cure in state.cures
        if fixing.intersection(cure.toggles)
        or (not passed(cure) and any(found[name] == "inconclusive" for name in cure.toggles))
    ]


def fix(state: State) -> list[str] | None:
    """The toggles of the accepted change, or of the best cure that passed the guards."""
    if state.change:
        return sorted(state.outline.change) if state.change.accepted else None
    return sorted(state.fix.fix) if state.fix and state.fix.fix else None


def suspects(state: State) -> dict[str, float]:
    """The search's belief in each toggle that it has not confirmed, highest first."""
    if not state.verdict or (state.verdict_is_final and state.verdict.outcome not in _OPEN):
        return {}
    found = state.verdict.findings
    return {name: p for name, p in state.verdict.suspects.items() if found.get(name) != "cause"}


def restarts_left(state: State) -> int | None:
    """About how many more the search needs, if it is under way."""
    searching = state.verdict and not state.verdict_is_final
    return (state.verdict.boots_left or None) if state.verdict and searching else None


def stop(state: State) -> Ended | None:
    """Why the latest command ended early. A controller that was killed gave no reason."""
    for _, event in reversed(state.timeline):
        if isinstance(event, Ended) and event.reason:
            return event
        # A restore that succeeded does not finish the campaign, so the earlier reason stands.
        if isinstance(event, Began) and (event.command != "restore" or state.complete):
            break
    return None


def passed(cure: CureTried) -> bool:
    """Whether a cure passed every guard."""
    return not (cure.rejected_by or cure.detail)


def guard_answers(state: State, cure: CureTried) -> dict[str, CheckResult]:
    """What each guard said of a cure."""
    return _answers(state, cure.boot, "guard")


def _answers(state: State, boot: str, role: Role) -> dict[str, CheckResult]:
    return {read.check: read.answer for read in state.boots[boot].checks if read.role == role}


def stages(state: State) -> dict[str, dict[str, CheckResult | None]]:
    """Each stage of a change with its checks' answers. None is a check that was not reached."""
    now = (boot for boot in state.boots.values() if boot.revision == state.revision)
    tried = [boot.id for boot in now if boot.start.purpose == "change"]
    answers = _answers(state, tried[-1], "stage") if tried else {}
    return {
        stage: {name: answers.get(name) for name in checks}
        for stage, checks in state.outline.stages.items()
    }


def stage_finding(answers: Mapping[str, CheckResult | None]) -> str:
    """The word for a stage with these answers: `passed`, `failed` or `not_reached`."""
    if any(answer and not answer.passed for answer in answers.values()):
        return "failed"
    return "passed" if all(answers.values()) else "not_reached"


def value_at(state: State, name: str, position: int) -> str:
    """What a toggle or trigger sets when it is flipped that far."""
    toggle = state.toggle(name)
    if toggle.values:
        return toggle.values[position]
    return ", ".join(setting.flipped for setting in toggle.settings)
