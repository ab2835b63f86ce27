"""The report, in the order in which a colleague needs it."""

from bisector.journal import findings
from bisector.journal.state import State
from bisector.views.document import Block, Bullets, Paragraph, Report, Section, say, styled
from bisector.views.wording import ending, evidence
from bisector.views.wording.answer import answer, grounds
from bisector.views.wording.chart import chart
from bisector.views.wording.failure import what_failed
from bisector.views.wording.figures import headline
from bisector.views.wording.grid import grid
from bisector.views.wording.logs import log_differences
from bisector.views.wording.narration import timeline
from bisector.views.wording.replicas import replica_table
from bisector.views.wording.symptoms import symptom_words
from bisector.views.wording.unknowns import unknowns
from bisector.views.wording.where import where


def report(state: State) -> Report:
    """The report's content, with each section that has anything to say."""
    outline = state.outline
    seen = evidence.Evidence(state)
    searched = not outline.change
    summary: dict[str, list[Block]] = {
        "What failed": [*what_failed(state)],
        "Where": [Paragraph(place)] if (place := where(state)) else [],
        "What to do": [*ending.fix(state), *_service(state)],
    }
    sections: dict[str, list[Block]] = {
        "The fix" if searched else "The change": [*ending.diff(state)],
        "Evidence": [*grounds(state)],
        "Logs": log_differences(state),
        "Cures tried": [*ending.cures(state, briefly=False)],
        "Stages": [*ending.stages(state, briefly=False)],
        "Replicas": replica_table(state),
        "Hypotheses": seen.hypotheses(),
        symptom_words(state).scale.section: chart(state),
        "Boots against toggles": grid(state) if searched else [],
        "Toggles": seen.toggles() if searched else [],
        "Triggers": evidence.triggers(state),
        "Audits": evidence.audits(state),
        "Amendments": _amendments(state),
        "Timeline": timeline(state),
        "What remains unknown": unknowns(state),
    }
    return Report(
        styled(outline.name),
        styled(outline.question),
        headline(state)[0],
        answer(state),
        ending.cost(state),
        _filled(summary),
        _filled(sections),
    )


def _filled(sections: dict[str, list[Block]]) -> list[Section]:
    return [Section(title, blocks) for title, blocks in sections.items() if blocks]


def _amendments(state: State) -> list[Block]:
    said = [styled(each.message) for each in findings.amendments(state)]
    return [Bullets(said)] if said else []


def _service(state: State) -> list[Block]:
    blocks: list[Block] = [*ending.service(state)]
    if step := ending.next_command(state, "."):
        blocks.append(Paragraph(say("{}, run `{}` in the campaign's folder.", *step)))
    return [*blocks, *ending.if_edited(state)]
