"""The values of an ordered toggle."""

import re
from decimal import Decimal

from bisector.editing.document import EditError
from bisector.toggles.toggle import Setting, Toggle

MAX_STEPS = 100_000
# With its quotes and unit, but not inside `${N:-8}`, or words such as "unset, or 1".
_NUMBER = re.compile(r"([^\d\s${}]*?)(-?\d+(?:\.\d+)?)( ?[A-Za-z%/]*[\"']?)")


def ladder(toggle: Toggle, setting: Setting) -> tuple[str, ...]:
    """From as found to the full flip. Empty for a toggle that is not ordered."""
    found, to = toggle.start or setting.found, toggle.changes[0].to or setting.flipped
    if toggle.by:
        return (found, *_between(found, to, toggle.by), to)
    if toggle.through:
        return (found, *(value for value in toggle.through if value not in (found, to)), to)
    one_setting = all(change.to == to for change in toggle.changes)
    return (found, *setting.values) if setting.values and one_setting else ()


def _between(found: str, to: str, by: str) -> list[str]:
    first, last, step = (_NUMBER.fullmatch(text) for text in (found, to, by))
    if not first:
        raise EditError(f"`by` counts from the value as found, which is {found!r}. Give `from`.")
    if not last or not step or not Decimal(step[2]):
        raise EditError(f"`by: {by}` and `to: {to}` must be numbers. Or list values in `through`.")
    units = {m[3].strip("\"'").lower() for m in (first, last) if Decimal(m[2])}
    if len(units | ({step[3].lower()} - {""})) > 1:
        raise EditError(f"{found}, {to} and {by} differ in unit. List the values in `through`.")
    start, end, size = Decimal(first[2]), Decimal(last[2]), abs(Decimal(step[2]))
    steps = int((abs(end - start) / size).to_integral_value("ROUND_CEILING"))
    if steps > MAX_STEPS:
        raise EditError(f"`by: {by}` makes {steps} steps, and the limit is {MAX_STEPS}.")
    style, size = last if last[3] else first, size.copy_sign(end - start)
    return [f"{style[1]}{start + size * n:f}{style[3]}" for n in range(1, steps)]
