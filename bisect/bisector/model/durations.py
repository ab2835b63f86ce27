"""Durations as plans write them: 500ms, 80s, 1h30m."""

import re

_UNITS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(ms|d|h|m|s) ?")


def parse_duration(text: str) -> float:
    """Parses a duration into seconds. Raises ValueError if a unit is missing or unknown."""
    if not text or _PART.sub("", text):
        raise ValueError(f"{text!r} is not a duration. Give a unit, as in 500ms, 80s, 5m or 1h30m.")
    return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))


def show_duration(seconds: float) -> str:
    """A duration as a plan would write it, rounded to two units at most."""
    if 0 < seconds < 0.9995:
        return f"{round(seconds * 1000)}ms"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        parts = ((minutes, "m"), (rest, "s"))
    else:
        parts = ((minutes // 60, "h"), (minutes % 60, "m"))
    return "".join(f"{number}{unit}" for number, unit in parts if number) or "0s"
