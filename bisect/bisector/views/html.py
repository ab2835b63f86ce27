"""report.html: one file that needs no script and asks the network for nothing."""

from functools import cache
from typing import TYPE_CHECKING

from bisector.journal.state import State
from bisector.views.diffs import diff_lines
from bisector.views.document import harmless
from bisector.views.wording.report import report

if TYPE_CHECKING:
    from jinja2 import Template


def html_report(state: State) -> str:
    """The text of report.html."""
    return _template().render(report=report(state))


@cache
def _template() -> "Template":
    import jinja2  # slow to import, and only a report needs it

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("bisector.views"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(
        kind=lambda block: type(block).__name__,
        along=lambda share: f"{share:.1%}",
        diff_lines=diff_lines,
        harmless=harmless,
    )
    return templates.get_template("report.html")
