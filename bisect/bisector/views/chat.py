"""One run of the chat load, for a person."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from bisector.remote.load.kinds import DIFFERS
from bisector.views.document import harmless

_PAGE = re.compile(r"^(HTTP \d+): \s*<(?:!doctype|html).*", re.IGNORECASE | re.DOTALL)
_NO_SUCH_PATH = re.compile(r"HTTP 40[45]\b")
_CHECK_THE_URL = (
    "Check the URL and the model. The URL is the API's base, which usually ends in /v1."
)


def describe_load(result: Mapping[str, Any], settings: Mapping[str, Any] | None = None) -> str:
    """The counts and metrics of a chat load's result, and one conversation that went wrong.

    Given the run's `settings`, it says what else to try if nothing did.
    """
    failed, errors, total = result["failed"], result["errors"], result["total"]
    lines = [f"Of {total} conversations, {failed} failed and {errors} ended in errors or timeouts."]
    if left_out := result.get("left_out"):
        lines += [
            f"Another {left_out} could not be compared: their lone replies varied, their",
            "temperature is above 0, or the time ran out.",
        ]
    lines += [f"  {kind:<20}{count:>8}" for kind, count in result["kinds"].items()]
    lines += [f"  {name:<20}{value:>8.1f}" for name, value in result["metrics"].items()]
    example = result.get("example", {})
    if "failing" in example or result["transcripts"]:
        lines += _went_wrong(example.get("failing") or result["transcripts"][0])
        if failed and (good := example.get("good")):
            lines += ["The same request, alone:" if good["alone"] else "One that passed:"]
            lines += _fields(good, "reply") if good["alone"] else _fields(good, "prompt", "reply")
    elif total and settings:
        if not settings.get("revisit"):
            lines.append("If the fault needs an old prefix from a cache, try --revisit 30%.")
        if DIFFERS not in settings["fails_if"]:
            lines.append("If its replies are wrong but well formed, try --fails-if differs.")
    return "\n".join(map(harmless, lines))


def _went_wrong(record: Mapping[str, Any]) -> Iterator[str]:
    detail = _PAGE.sub(r"\1: (a web page)", record["detail"])
    yield "One that went wrong (--json has more):"
    yield from _fields({**record, "detail": detail}, "kind", "detail", "round", "prompt", "reply")
    if _NO_SUCH_PATH.match(detail):
        yield _CHECK_THE_URL


def _fields(record: Mapping[str, Any], *keys: str) -> list[str]:
    return [f"  {k}: {json.dumps(record[k], ensure_ascii=False)}" for k in keys if k in record]
