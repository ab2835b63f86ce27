"""What a campaign's state comes to, in the contract's words. Every view agrees by asking here."""

from bisector.journal.outline import HypothesisOutline
from bisector.journal.state import State

_TRIGGER = {"cause": "needed", "cleared": "not_needed", "reduces": "not_needed"}
_CANNOT_END_IT = ("cleared", "reduces", "not_needed")


def outcome(state: State) -> str:
    # A failed restore stops the campaign short of its report, yet the answer stands.
    answered = state.complete or (state.trouble and (state.fix or state.change))
    if answered and state.change:
        return "change_accepted" if state.change.accepted else "change_rejected"
    return state.verdict.outcome if answered and state.verdict else "stopped"


def exit_code(state: State) -> int:
    if not state.as_found:
        return 4
    return {"cause_found": 0, "change_accepted": 0, "stopped": 3}.get(outcome(state), 1)


def toggles(state: State) -> dict[str, str]:
    found: dict[str, str] = dict(state.verdict.findings) if state.verdict else {}
    if state.change:
        boot = state.boots[state.change.boot]
        found = dict.fromkeys(boot.not_applied, "not_applied")
        if boot.status in ("no_start", "rejected"):
            found = dict.fromkeys(boot.start.flips, "did_not_start")
    return {
        name: "not_applied" if toggle.changes_nothing else found.get(name, "untested")
        for name, toggle in state.outline.toggles.items()
    }


def unverified(state: State) -> list[str]:
    """Toggles that are cleared with no proof that their flip took effect."""
    proven = {name for b in state.boots.values() if b.verified for name in b.verified.applied}
    return [n for n, finding in toggles(state).items() if finding == "cleared" and n not in proven]


def triggers(state: State) -> dict[str, str]:
    def finding(name: str) -> str:
        judged = state.triggers.get(name)
        said = judged.verdict.findings.get(name, "") if judged and judged.final else ""
        return _TRIGGER.get(said, "inconclusive")

    return {name: finding(name) for name in state.outline.triggers}


def passed_audits(state: State, checks: tuple[str, ...]) -> list[str]:
    return [name for name in checks if name in state.audits and state.audits[name].answer.passed]


def hypotheses(state: State) -> dict[str, str]:
    examined = {name: said for name, said in triggers(state).items() if name in state.triggers}
    known = {**toggles(state), **examined}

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
    verdicts = [judged.verdict for judged in state.triggers.values()] + [state.verdict]
    return {
        name: {"fails": values[boundary.fails], "passes": values[boundary.passes]}
        for verdict in verdicts
        if verdict
        for name, boundary in verdict.boundaries.items()
        if (values := outlines[name].values)
    }
