"""Says what a YAML syntax error means for the person who typed it."""

import re

import yaml

from bisector.plan.source.node import Source, Spot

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
    if re.match(r"[ -]*\t", seen.text) and not seen.text[: seen.column - 1].strip(" -\t"):
        return seen, "This line is indented with a tab, which YAML does not allow. Use spaces."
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
