"""The planted fault: which settings it needs, and how often it strikes."""

from __future__ import annotations

import json

from ..chat import Reply
from .settings import BF16_INDEX_K, MULTI_STREAM, Settings

DEFAULT_FAULT = f"{BF16_INDEX_K}=1,{MULTI_STREAM}=1,--disable-cuda-graph=0"
DEFAULT_RATE = 0.15
_RATE_WITHOUT_HICACHE = 0.4


def failure_rate(settings: Settings, fault: str, rate: float) -> float:
    """The share of batched conversations that are garbled.

    `fault` lists NAME=VALUE conditions. Commas join those needed together, and semicolons
    separate independent causes.
    """
    actual = settings.as_text()
    causes = [[_holds(part, actual) for part in cause.split(",")] for cause in fault.split(";")]
    if not settings.flags.enable_hierarchical_cache:
        rate *= _RATE_WITHOUT_HICACHE
    return 1 - (1 - rate) ** sum(all(cause) for cause in causes)


def garble(reply: Reply) -> Reply:
    """The call as the model's raw markup, which the server's parser should have consumed."""
    marker = "\uff5cDSML\uff5c"
    parameters = "".join(
        f'<{marker}parameter name="{name}">{value}</{marker}parameter>'
        for name, value in json.loads(reply.arguments).items()
    )
    return Reply(f'<{marker}tool_calls><{marker}invoke name="{reply.tool}">{parameters}')


def _holds(condition: str, actual: dict[str, str]) -> bool:
    name, equals, value = condition.strip().partition("=")
    if not equals or name not in actual:
        raise ValueError(
            f"LAB_FAULT holds {condition!r}; write NAME=VALUE, with one of: {' '.join(actual)}"
        )
    return actual[name] == value
