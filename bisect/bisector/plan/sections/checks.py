"""Reads `checks`, and the lists that name them."""

import re
from collections.abc import Mapping
from functools import partial

from bisector.checks.spec import READINGS, Check, CheckContext, CheckSource, Expect, Limit, Share
from bisector.model.level import Level
from bisector.parsing.field import Field, number
from bisector.parsing.problems import listed
from bisector.plan.sections.hosts import Hosts, read_host
from bisector.plan.sections.repro import read_repro_value
from bisector.registry import Kinds
from bisector.repro.repro import Repro

Checks = Mapping[str, Check]


def read_checks(
    plan: Field, kinds: Kinds[CheckSource], hosts: Hosts, repro: Repro | None
) -> Checks:
    """Reads `checks`."""
    repro_value = partial(read_repro_value, plan, repro, is_trigger=False)
    checks = {}
    for entry in plan["checks"].named():
        context = CheckContext(entry.key, plan["services"].declared, repro_value, bool(repro))
        checks[entry.key] = _check(entry, kinds, context, hosts, repro)
    return checks


def audit_checks(field: Field, checks: Checks) -> tuple[str, ...]:
    """Names of checks that may run before there is a baseline."""
    for item in field.each():
        name = item.text() or ""
        if name in checks and checks[name].needs_baseline:
            item.error(
                f"{name} compares with the baseline, and `{field.key}` has none to compare with. "
                "Give the check a fixed limit, or name it under `guards`."
            )
    return field.names(checks, "check")


def instant_checks(field: Field, checks: Checks) -> tuple[str, ...]:
    """Names of checks that are asked again and again, until they pass."""
    for item in field.each():
        name = item.text() or ""
        if name in checks and checks[name].source.repro_variables is not None:
            item.error(
                f"{name} runs the repro, which `{field.key}` cannot do. "
                "Name a check with another source."
            )
    return audit_checks(field, checks)


def check_counters(watch: Field, checks: Checks) -> None:
    """Reports a `failed` or `total` of live traffic that cannot be a growing number."""
    for field in (watch["failed"], watch["total"]):
        for check in (checks[name] for name in instant_checks(field, checks)):
            if isinstance(check.reading, Share) or (check.source.log_of and not check.reading):
                field.error(f"{check.name} reads no growing number. Give it `count` or `number`.")


def _check(
    entry: Field,
    kinds: Kinds[CheckSource],
    context: CheckContext,
    hosts: Hosts,
    repro: Repro | None,
) -> Check:
    picked = kinds.pick(entry, f"The check {entry.key}")
    kind = picked or kinds.stand_in
    source: CheckSource = kinds.read(kind, entry, context)
    reading = kind.read_reading(entry)
    if picked:
        _check_fit(entry, picked, kinds)
    if source.repro_variables is not None:
        declared = entry["disruption"].level(Level.load, "running the repro")
        level = declared or max(repro.level if repro else Level.load, Level.load)
    else:
        level = entry["disruption"].level() or Level.read_only
    return Check(
        entry.key,
        source,
        reading,
        _expect(entry["expect"]),
        host=read_host(entry, hosts),
        dir=entry["dir"].filled(),
        level=level,
        timeout=entry["timeout"].duration(),
    )


def _check_fit(entry: Field, kind: type[CheckSource], kinds: Kinds[CheckSource]) -> None:
    """Reports keys and expectations that do not suit the check's source or its reading."""
    for key, reading in (("of", "share"), ("take", "number")):
        if not entry[reading]:
            entry.refuse([key], f"goes only with `{reading}`")
    expect = entry["expect"]
    for key in expect.declared:
        suited = [other.marker() for other in kinds.classes if key in other.expects]
        if suited and key not in kind.expects:
            expect.refuse([key], f"suits only a check with {listed(suited)}")
    compared = expect["at_least"] or expect["at_most"]
    is_read = any(entry[key] for key in (*READINGS, *kind.number_from))
    if compared and kind.number_from and not is_read:
        entry.lacks(f"`{compared.key}` has no number to compare. Add {listed(kind.number_from)}.")


def _expect(expect: Field) -> Expect:
    low, high = expect["at_least"].parsed(_limit), expect["at_most"].parsed(_limit)
    if low and high and low.of_baseline == high.of_baseline and low.value > high.value:
        expect["at_least"].error(
            "`at_least` is above `at_most`, so the check can never pass. Swap them."
        )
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
