"""The reports that a campaign's folder holds."""

import json

from bisector.journal.state import State
from bisector.views.html import html_report
from bisector.views.markdown import markdown_report
from bisector.views.result import result


def result_text(state: State) -> str:
    return json.dumps(result(state), indent=2) + "\n"


def report_files(state: State) -> dict[str, str]:
    return {
        "result.json": result_text(state),
        "report.md": markdown_report(state),
        "report.html": html_report(state),
    }
