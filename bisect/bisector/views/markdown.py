"""report.md, for pasting into a ticket."""

from bisector.journal.state import State
from bisector.views import findings


def markdown_report(state: State) -> str:
    return f"# {state.outline.name}\n\n{findings.outcome(state)}: {findings.causes(state)}\n"
