"""One run of the chat load, for a person."""

import json
from collections.abc import Mapping
from typing import Any

from bisector.views.document import harmless


def describe_load(result: Mapping[str, Any]) -> str:
    failed, errors, total = result["failed"], result["errors"], result["total"]
    lines = [f"Of {total} conversations, {failed} failed and {errors} ended in errors or timeouts."]
    lines += [f"  {kind:<20}{count:>8}" for kind, count in result["kinds"].items()]
    lines += [f"  {name:<20}{value:>8.1f}" for name, value in result["metrics"].items()]
    if result["transcripts"]:
        first = {key: value for key, value in result["transcripts"][0].items() if key != "messages"}
        lines += ["One that went wrong (--json has more):"]
        lines += [
            f"  {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in first.items()
        ]
    return "\n".join(map(harmless, lines))
