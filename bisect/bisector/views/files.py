"""The reports that a campaign's folder holds."""

import json

from bisector.journal.state import State
from bisector.views.html import html_report
from bisector.views.markdown import markdown_report
from bisector.views.result import result

REPORTS = ("result.json", "report.md", "report.html")


def result_text(state: State) -> str:
    """The text of result.json."""
    return json.dumps(result(state), indent=2) + "\n"


def report_files(state: State) -> dict[str, str]:
    """The text of each report, by the name of its file."""
    texts = (result_text(state), markdown_report(state), html_report(state))
    return dict(zip(REPORTS, texts, strict=True))
