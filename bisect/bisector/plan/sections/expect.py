"""Reads a check's `expect`."""

import re

from bisector.checks.spec import Expect, Limit
from bisector.plan.field import Field, number
from bisector.plan.source.problems import listed

_WITH_TEXT = ("run", "http", "prometheus", "log")
_GOES_WITH = {
    "exit": ("run",),
    "status": ("http", "prometheus"),
    "matches": _WITH_TEXT,
    "lacks": _WITH_TEXT,
    "equals": _WITH_TEXT,
    "version": _WITH_TEXT,
    "clean": ("repro",),
    "max_errors": ("repro",),
}
_HOW_TO_READ = {"log": "`count`, `share` or `number`", "repro": "`metric`"}


def read_expect(check: Field, source: str | None, is_read: bool) -> Expect:
    """`is_read` says that the check has a reading."""
    expect = check["expect"]
    for key, sources in _GOES_WITH.items():
        if source and source not in sources:
            expect.refuse([key], f"suits only a check with {listed(sources)}")
    compared = expect["at_least"] or expect["at_most"]
    if compared and source in _HOW_TO_READ and not is_read:
        check.lacks(f"`{compared.key}` has no number to compare. Add {_HOW_TO_READ[source]}.")
    low, high = expect["at_least"].parsed(_limit), expect["at_most"].parsed(_limit)
    if low and high and low.of_baseline == high.of_baseline and low.value > high.value:
        compared.error("`at_least` is above `at_most`, so the check can never pass. Swap them.")
    codes = [
        *(item.whole(0, 255) for item in expect["exit"].each()),
        *(item.whole(100, 599) for item in expect["status"].each()),
    ]
    return Expect(
        codes=tuple(code for code in codes if code is not None),
        matches=expect["matches"].regex(),
        lacks=expect["lacks"].regex(),
        equals=expect["equals"].text(),
        version=expect["version"].parsed(_specifier),
        at_least=low,
        at_most=high,
        clean=expect["clean"].boolean() is not False,
        max_errors=expect["max_errors"].whole(),
    )


def _limit(text: str) -> Limit:
    if text == "baseline":
        return Limit(1.0, of_baseline=True)
    relative = re.fullmatch(r"(\S+ ?%) +of +(?:the +)?baseline", text)
    try:
        return Limit(number(relative[1] if relative else text), of_baseline=bool(relative))
    except ValueError:
        raise ValueError("Give a number with no unit, as in 0.8, or `95% of baseline`.") from None


def _specifier(text: str) -> str:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    if re.fullmatch(r"[0-9]+(\.[0-9]+)*", text):
        return f"=={text}.*"
    written = f"=={text}" if text[:1].isdigit() else text
    try:
        if len(SpecifierSet(written)):
            return written
    except InvalidSpecifier:
        pass
    raise ValueError('Give a version or a range, as in 3.6, ">=3.6" or ">=3.6,<4".')
