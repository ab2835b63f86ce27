"""Says what a YAML syntax error means for the person who typed it."""

import re

import yaml

from bisector.plan import limits
from bisector.plan.source.node import Source, Spot
from bisector.plan.source.problems import ODD_SPACES

TOO_DEEP = f"This is nested deeper than the limit of {limits.DEPTH} levels. Flatten it."

_FALSE_KEY = re.compile(rf"[ -]*+[\w.-]+:[{ODD_SPACES}]")
_QUOTE = "Put the whole value in single quotes."
_ADVICE = (  # by the parser's own words; the first that fits
    ("escape", "Inside double quotes a backslash starts an escape. Use single quotes for a regex."),
    ("quoted scalar", "A quote that opens here is never closed. Close it."),
    (
        "mapping values are not allowed",
        "Check the indentation, and that the key above has `: `. Quote a value that holds `: `.",
    ),
    ("block scalar", f"YAML reads a leading > or | as the start of a block. {_QUOTE}"),
    ("alias|anchor|tag|any token", f"A value cannot start with this character. {_QUOTE}"),
    (
        "flow",
        "Close each { and [, put commas between entries, and quote a value that holds any of "
        "{ } [ ] or a comma.",
    ),
    ("simple key", "Each key needs a colon and a space after it."),
)
_OTHERWISE = (
    "Check that this line is indented like its neighbours. If a value starts with a quote, "
    "[ or {, and goes on after it, quote all of it."
)


def explain(error: yaml.MarkedYAMLError, source: Source) -> tuple[Spot, str]:
    words = " ".join(filter(None, (error.problem, error.context)))
    seen, begun = (
        Spot(source, mark.line + 1, mark.column + 1) if mark else Spot(source)
        for mark in (error.problem_mark, error.context_mark or error.problem_mark)
    )
    if "nesting depth" in words:  # the parser reads ahead, and may meet its own limit first
        return seen, TOO_DEEP
    if re.match(r"[ -]*\t", seen.text) and not seen.text[: seen.column - 1].strip(" -\t"):
        return seen, "This line is indented with a tab, which YAML does not allow. Use spaces."
    if seen.text.startswith("```"):
        return seen, "This is a Markdown code fence, which is no part of the plan. Delete the line."
    # The parser takes such a key for the start of a long value, and stumbles only on the next.
    for line in range(seen.line - 1, 0, -1):
        if found := _FALSE_KEY.match(source.line(line)):
            return Spot(source, line, found.end()), "A key needs a plain space after its colon."
        if source.line(line).partition("#")[0].strip():
            break
    if "flow" in words and seen.text.startswith("${{", max(seen.column - 2, 0)):
        return seen, (
            'Inside {...} or [...], YAML needs quotes round a value with a variable: "${{ x }}".'
        )
    # These are noticed only later, often at the end of the file.
    noticed_late = re.search("end of stream|document indicator|simple key", words)
    spot = begun if noticed_late or not seen.text.strip() else seen
    advice = next((text for sign, text in _ADVICE if re.search(sign, words)), _OTHERWISE)
    if "flow" in words and begun.line != spot.line:
        advice = f"The bracket on line {begun.line} is still open. {advice}"
    return spot, f"This is not valid YAML ({error.problem}). {advice}"
