"""Evaluates a check once."""

from collections.abc import Callable, Sequence

from bisector.checks.expectations import as_number, misses, needs_value
from bisector.checks.readings import MAX_TEXT, NoReading, pattern_of, read, show
from bisector.checks.sources import RunSource
from bisector.checks.spec import Check, Count
from bisector.model.check_result import CheckResult
from bisector.remote.keeper import excerpts
from bisector.remote.keeper.actions import Exec, Fetch, Source, Text
from bisector.remote.keeper.examine import succeeded
from bisector.remote.keeper.messages import Output, Pattern, Tally

EVIDENCE = 65536  # how much of the output's end is kept

Examine = Callable[[Source, Sequence[Pattern], int], Output]


def judge(
    check: Check, source: Source, examine: Examine, gap: str = "", may_be_empty: bool = False
) -> tuple[CheckResult, str]:
    """Evaluates a check. Returns its result, and the end of the output as evidence.

    `gap` is why a log is not whole. A log `may_be_empty` if it is known to be the right one.
    """
    expect, tallied = check.expect, pattern_of(check)
    has_reading = bool(check.reading) or check.source.has_value
    regexes = [Pattern(regex) for regex in (expect.matches, expect.lacks) if regex]
    patterns = [tallied] if tallied else [] if has_reading else regexes
    whole = not tallied and (has_reading or needs_value(expect))
    seen = examine(source, patterns, MAX_TEXT if whole else EVIDENCE)
    gap = gap or seen.missing
    evidence = excerpts.end_of(seen.text + seen.errors, EVIDENCE)
    try:
        if check.source.log_of and not (seen.problem or may_be_empty):
            _refuse_empty_log(check.source.log_of, seen)
        said = _code(check, source, seen, reads_output=bool(patterns or whole))
        if isinstance(said, CheckResult):
            return said, evidence
        missed, number = [], None
        if tallied or whole:
            value, said = read(check, seen)
            missed, number = misses(expect, value), as_number(value)
            if has_reading and regexes:  # they then apply to the value, under the same time limit
                seen = examine(Text(value if isinstance(value, str) else show(value)), regexes, 1)
                if seen.problem:
                    raise NoReading(seen.problem)
        if gap and not _stands_on_a_part(check, seen.tallies):
            raise NoReading("it is not whole")
        if regexes:
            missed += _unmatched(check, seen.tallies)
            said = said if tallied or whole else _matched(check, seen.tallies)
    except NoReading as error:
        why = f"part of the log is missing: {gap}" if gap and not seen.problem else str(error)
        return CheckResult("unknown", why), evidence
    detail = "; ".join(filter(None, [said, *missed]))
    return CheckResult(
        "fail" if missed else "pass", detail, () if number is None else (number,)
    ), evidence


def _refuse_empty_log(service: str, seen: Output) -> None:
    if not seen.text.strip():
        raise NoReading(f"the log of {service} is empty or cannot be read")


def _stands_on_a_part(check: Check, tallies: Sequence[Tally]) -> bool:
    """True if no further lines could change the answer."""
    expect = check.expect
    if check.reading is None and not needs_value(expect):
        if expect.lacks:
            return bool(tallies[-1].count)
        return bool(expect.matches and tallies[0].count)
    if (
        not isinstance(check.reading, Count)
        or check.needs_baseline
        or expect.matches
        or expect.lacks
    ):
        return False
    if expect.at_most:
        return tallies[0].count > expect.at_most.value
    return bool(expect.at_least and not expect.equals and tallies[0].count >= expect.at_least.value)


def _code(check: Check, source: Source, seen: Output, reads_output: bool) -> CheckResult | str:
    """An answer if the exit or status already decides it, and otherwise how to say that code."""
    if seen.problem:
        if seen.refused and not reads_output:
            return CheckResult("fail", seen.problem)
        raise NoReading(seen.problem)
    if check.source.log_of:
        if seen.code:
            raise NoReading(f"the log of {check.source.log_of} cannot be read")
        return "the log was read"
    said = f"HTTP {seen.code}" if isinstance(source, Fetch) else f"exit {seen.code}"
    if succeeded(source, seen.code, check.expect.codes):
        return said
    complaint = excerpts.last_line(seen.errors.strip() or seen.text)
    said = f"{said}: {complaint}" if complaint else said
    is_inside = isinstance(check.source, RunSource) and check.source.inside
    first_reserved = 125 if is_inside else 126  # 125 says that the container was not entered
    could_not_run = isinstance(source, Exec) and not 0 <= (seen.code or 0) < first_reserved
    if could_not_run or (isinstance(source, Exec) and reads_output and seen.code):
        raise NoReading(said)
    if reads_output and not succeeded(source, seen.code, ()) and not check.expect.codes:
        raise NoReading(said)
    wanted = " or ".join(map(str, check.expect.codes))
    return CheckResult("fail", f"{said}; expected {wanted}" if wanted else said)


def _unmatched(check: Check, tallies: Sequence[Tally]) -> list[str]:
    matches, lacks = check.expect.matches, check.expect.lacks
    missed = []
    if matches and not tallies[0].count:
        missed.append(f"nothing matches {matches!r}")
    if lacks and tallies[-1].count:
        missed.append(f"{tallies[-1].count} found of {lacks!r}, first in: {tallies[-1].line}")
    return missed


def _matched(check: Check, tallies: Sequence[Tally]) -> str:
    if check.expect.matches:
        return f"found: {tallies[0].line}" if tallies[0].count else ""
    return "" if tallies[-1].count else f"nothing matches {check.expect.lacks!r}, as expected"
