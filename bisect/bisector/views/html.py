"""report.html, one self-contained file."""

from markupsafe import escape

from bisector.journal.state import State
from bisector.views.markdown import markdown_report


def html_report(state: State) -> str:
    return f"<!doctype html><pre>{escape(markdown_report(state))}</pre>"
