"""Reads `gates`. Where the plan and the site both set one, both hold."""

import re
from collections.abc import Iterable, Sequence
from datetime import time
from typing import TypeVar

from bisector.parsing.field import Field
from bisector.parsing.problems import suggestion
from bisector.plan.plan import Budget, Gates, Window
from bisector.plan.sections.checks import Checks, instant_checks

T = TypeVar("T")
Amount = TypeVar("Amount", int, float)

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def read_gates(sections: Sequence[Field], checks: Checks) -> Gates:
    """Reads the `gates` of the plan and of its site into one."""

    def all_checks(key: str) -> tuple[str, ...]:
        return _distinct(name for gates in sections for name in instant_checks(gates[key], checks))

    budgets = [gates["budget"] for gates in sections]
    downtimes = _distinct(budget["downtime"].duration(may_be_zero=True) for budget in budgets)
    return Gates(
        windows=_distinct(_window(gates["window"]) for gates in sections),
        before_restart=all_checks("before_restart"),
        abort_unless=all_checks("abort_unless"),
        wait=_least((gates["wait"].duration(may_be_zero=True) for gates in sections), Gates.wait),
        budget=Budget(
            _least((budget["restarts"].whole() for budget in budgets), Budget.restarts),
            _least((budget["time"].duration() for budget in budgets), Budget.time),
            min(downtimes, default=None),
        ),
        lease=_least((gates["lease"].duration() for gates in sections), Gates.lease),
        max_down=min(_distinct(gates["max_down"].whole(1) for gates in sections), default=None),
        notify=_distinct(gates["notify"].command() for gates in sections),
    )


def _distinct(values: Iterable[T | None]) -> tuple[T, ...]:
    kept: list[T] = []
    for value in values:
        if value is not None and value not in kept:
            kept.append(value)
    return tuple(kept)


def _least(values: Iterable[Amount | None], default: Amount) -> Amount:
    return min((value for value in values if value is not None), default=default)


def _window(field: Field) -> Window | None:
    opens, closes = field["from"].parsed(_time), field["to"].parsed(_time)
    zone = field["zone"].parsed(_zone)
    days = _distinct(item.parsed(_day) for item in field["days"].each())
    if field["days"] and not field["days"].each():
        field["days"].error("With no `days`, the window never opens. Name some, or remove the key.")
    if opens is None or closes is None:
        return None
    return Window(opens, closes, zone, tuple(sorted(days)) or Window.days)


def _time(text: str) -> time:
    if text == "24:00":
        return time(0)
    found = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?", text)
    if not found:
        raise ValueError("Give a time on the 24-hour clock, as in 22:00.")
    return time(int(found[1]), int(found[2]), int(found[3] or 0))


def _day(text: str) -> int:
    for index, day in enumerate(_DAYS):
        if len(text) >= 3 and day.startswith(text.lower()):
            return index
    raise ValueError("List the days one by one, from mon, tue, wed, thu, fri, sat and sun.")


def _zone(text: str) -> str:
    import zoneinfo

    try:
        zoneinfo.ZoneInfo(text)
    except (KeyError, ValueError, OSError, ImportError, TypeError, RecursionError):
        known = sorted(zoneinfo.available_timezones())
        advice = suggestion(text, known, "Give a name such as Europe/Berlin or UTC.")
        raise ValueError(f"There is no such time zone. {advice}") from None
    return text
