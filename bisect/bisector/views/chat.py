"""One run of the chat load, for a person."""

import json
import re
from collections.abc import Mapping
from typing import Any

from bisector.views.document import harmless

_PAGE = re.compile(r"^(HTTP \d+): \s*<(?:!doctype|html).*", re.IGNORECASE | re.DOTALL)
_NO_SUCH_PATH = re.compile(r"HTTP 40[45]\b")
_CHECK_THE_URL = (
    "Check the URL and the model. The URL is the API's base, which usually ends in /v1."
)


def describe_load(result: Mapping[str, Any]) -> str:
    """The counts and metrics of a chat load's result, and one conversation that went wrong."""
    failed, errors, total = result["failed"], result["errors"], result["total"]
    lines = [f"Of {total} conversations, {failed} failed and {errors} ended in errors or timeouts."]
    lines += [f"  {kind:<20}{count:>8}" for kind, count in result["kinds"].items()]
    lines += [f"  {name:<20}{value:>8.1f}" for name, value in result["metrics"].items()]
    if result["transcripts"]:
        first = {key: value for key, value in result["transcripts"][0].items() if key != "messages"}
        first["detail"] = _PAGE.sub(r"\1: (a web page)", first["detail"])
        lines += ["One that went wrong (--json has more):"]
        lines += [
            f"  {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in first.items()
        ]
        if _NO_SUCH_PATH.match(first["detail"]):
            lines.append(_CHECK_THE_URL)
    return "\n".join(map(harmless, lines))
