"""Takes one value out of what a source gave."""

import json
from typing import Any

from bisector.checks.spec import Check, Count, JsonPath, Number, Share
from bisector.remote.keeper import excerpts
from bisector.remote.keeper.messages import Output, Pattern

MAX_TEXT = 16 << 20  # for readings that need the output whole

Value = float | str


class NoReading(Exception):
    """There is nothing to judge, so the answer is `unknown`."""


def pattern_of(check: Check) -> Pattern | None:
    """What the keeper must tally for this reading."""
    match check.reading:
        case Count(pattern=pattern):
            return Pattern(pattern)
        case Share(pattern=pattern, of=of):
            return Pattern(pattern, within=of)
        case Number(pattern=pattern):
            return Pattern(pattern, numeric=True)
    return None


def read(check: Check, seen: Output) -> tuple[Value, str]:
    """Takes the check's value from an output. Returns it, and its wording for a message."""
    match check.reading:
        case Count():
            count = seen.tallies[0].count
            return float(count), f"{count} found"
        case Share(of=of):
            tally = seen.tallies[0]
            if not tally.within:
                raise NoReading(f"no line matches {of!r}")
            share = tally.count / tally.within
            return share, f"{tally.count} of {tally.within} lines ({share:.0%})"
        case Number(pattern=pattern, take=take):
            tally = seen.tallies[0]
            if not tally.numbers:
                raise NoReading(f"no number matches {pattern!r}")
            number = tally.sum / tally.numbers if take == "mean" else float(getattr(tally, take))
            return number, show(number)
    if seen.cut:
        raise NoReading(f"the output is over the limit of {MAX_TEXT >> 20} MB")
    value: Value = (seen.text.strip() or seen.errors).strip()
    if check.source.has_value:
        try:
            given = check.source.value(seen.text)
        except ValueError as error:
            raise NoReading(str(error)) from error
        value = given if isinstance(given, str) else float(given)
    elif isinstance(check.reading, JsonPath):
        value = at_path(_document(seen.text), check.reading.path)
    return value, show(value)


def show(value: Value) -> str:
    """A value, shortened for a message."""
    if isinstance(value, str):
        return repr(excerpts.start_of(value, 120))
    return f"{value:.0f}" if value.is_integer() or abs(value) >= 1e4 else f"{value:.4g}"


def _document(text: str) -> Any:
    # Tools often print a banner before their JSON.
    for candidate in (text, text.strip().rpartition("\n")[2]):
        try:
            return json.loads(candidate)
        except (ValueError, RecursionError):
            continue
    raise NoReading("the output is not JSON")


def at_path(document: Any, path: str) -> str:
    """The value at a dotted path in parsed JSON. Raises NoReading if there is none."""
    rest = path
    while rest:
        key, _, after = rest.partition(".")
        if isinstance(document, dict) and rest in document:  # a key may itself hold dots
            document, rest = document[rest], ""
        elif isinstance(document, dict) and key in document:
            document, rest = document[key], after
        elif isinstance(document, list) and key.isdecimal() and int(key) < len(document):
            document, rest = document[int(key)], after
        else:
            raise NoReading(f"the JSON has no {path}")
    return document if isinstance(document, str) else json.dumps(document)
