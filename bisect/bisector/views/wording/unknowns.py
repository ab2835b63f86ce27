"""What the campaign leaves open."""

from bisector.journal import findings
from bisector.journal.state import State
from bisector.views.document import Block, Bullets, Phrase, names, say

_MOST = 15
_TOGGLES = {
    "reduces": "{}: seen to lower the rate, but that was not confirmed.",
    "delays": "{}: seen to put the failure off, but that was not confirmed.",
    "worsens": "{}: seen to make it worse, but that was not confirmed.",
    "masks": "{}: attempts go wrong in another way, or are not made, which hides the failure.",
    "not_applied": "{}: the flip had no effect, so the setting was not tested.",
    "did_not_start": "{}: the service did not start, so the setting was not tested.",
    "inconclusive": "{}: neither ruled out nor confirmed.",
    "untested": "{}: never flipped.",
}
_UNVERIFIED = "{}: no cure, but unverified: no `applied_if` check showed that the flip took effect."
_BRACKET = "{}: the failure ends somewhere inside a bracket, at a value that is not known."


def unknowns(state: State) -> list[Block]:
    """The list of all that is untested, unverified or only bracketed."""

    def having(said: dict[str, str], *words: str) -> list[str]:
        return [name for name, finding in said.items() if finding in words]

    toggles = {} if state.outline.change else findings.toggles(state)
    cut_short = [] if state.outline.change else findings.unmeasured(state)
    toggles = {name: said for name, said in toggles.items() if name not in cut_short}
    if partial := findings.partial_cure(state):
        toggles = {name: said for name, said in toggles.items() if name not in partial.toggles}
    audits = {name: str(read.answer.status) for name, read in state.audits.items()}
    stages = {name: findings.stage_finding(said) for name, said in findings.stages(state).items()}
    open_ended = {
        "{}: neither confirmed nor refuted.": having(
            findings.hypotheses(state), "inconclusive", "untested"
        ),
        **{template: having(toggles, finding) for finding, template in _TOGGLES.items()},
        "{}: flipped, but never measured.": cut_short,
        _UNVERIFIED: findings.unverified(state),
        _BRACKET: findings.brackets(state),
        "{}: whether the failure needs it.": having(findings.triggers(state), "inconclusive"),
        "{}: the audit could not be read.": having(audits, "unknown"),
        "{}: not reached, so not checked.": having(stages, "not_reached"),
    }
    items = [say(template, names(these, _MOST)) for template, these in open_ended.items() if these]
    return [Bullets([*items, _limit(state)])]


def _limit(state: State) -> Phrase:
    if state.outline.change:
        return say("Whatever the stages do not check.")
    if findings.causes(state):
        return say(
            "Why these values fail. The experiments show which settings matter, under this repro; "
            "they do not show the mechanism, and the plan's list of settings may not be complete."
        )
    return say("Settings that the plan does not list, and loads other than this repro's.")
