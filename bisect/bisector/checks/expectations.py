"""Holds a value against what a check expects of it."""

import re

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from bisector.checks.readings import NoReading, Value, show
from bisector.checks.spec import Expect
from bisector.remote.keeper.scan import to_number

_VERSION = re.compile(r"(?<![\w.])v?(\d+(?:\.\d+)+[\w.+]*)|^v?(\d+)$")


def needs_value(expect: Expect) -> bool:
    """Whether the expectation compares a value, which must then be read from the output."""
    return any(
        x is not None for x in (expect.equals, expect.version, expect.at_least, expect.at_most)
    )


def as_number(value: Value) -> float | None:
    """The value as a number. None if it is text that holds none."""
    return to_number(value) if isinstance(value, str) else value


def misses(expect: Expect, value: Value, baseline: float | None = None) -> list[str]:
    """Each expectation that the value does not meet. Without `baseline`, those on it are left."""
    missed = []
    if expect.equals is not None and not _equal(value, expect.equals):
        missed.append(f"expected {expect.equals!r}")
    if expect.version and not SpecifierSet(expect.version).contains(_version(value), True):
        missed.append(f"expected version {expect.version}")
    for words, limit, sign in (("at least", expect.at_least, 1), ("at most", expect.at_most, -1)):
        if limit is None:
            continue
        number = as_number(value)
        if number is None:
            raise NoReading(f"{show(value)} is not a number")
        bound, basis = limit.value, ""
        if limit.of_baseline:
            if baseline is None:
                continue
            bound, basis = limit.value * baseline, f" ({limit.value:.0%} of baseline)"
        if sign * (number - bound) < -1e-12 * abs(bound):
            missed.append(f"expected {words} {show(float(bound))}{basis}")
    return missed


def _equal(value: Value, wanted: str) -> bool:
    if isinstance(value, float):
        return value == to_number(wanted)
    if value in ("true", "false"):
        return value == wanted.strip().lower()
    # JSON may spell 96 as 96.0. Otherwise it is text: 1.10 is not 1.1.
    return wanted.strip() in (value.strip(), value.removesuffix(".0"))


def _version(value: Value) -> Version:
    text = value if isinstance(value, str) else show(value)
    found = _VERSION.search(text)
    try:
        return Version((found[1] or found[2]).rstrip(".") if found else text)
    except InvalidVersion:
        raise NoReading(f"{show(text)} is not a version that can be compared") from None
