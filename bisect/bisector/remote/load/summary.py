"""Turns a run's conversations into the repro's result."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

from .conversation import Outcome

MAX_TRANSCRIPTS = 5


def summarise(outcomes: list[Outcome], seconds: float) -> dict[str, Any]:
    """The repro's result for these conversations, which took `seconds` in all."""
    troubled = [outcome for outcome in outcomes if outcome.kind]
    failed = sum(outcome.failed for outcome in troubled)
    return {
        "failed": failed,
        "total": len(outcomes),
        "errors": len(troubled) - failed,
        "metrics": _metrics(outcomes, seconds),
        "kinds": dict(Counter(outcome.kind for outcome in troubled).most_common()),
        "transcripts": _examples(troubled),
    }


def _metrics(outcomes: list[Outcome], seconds: float) -> dict[str, float]:
    """Empty when no reply finished: a latency of 0 would read as an improvement."""
    timings = [timing for outcome in outcomes for timing in outcome.timings]
    if not timings:
        return {}
    whole = sorted(timing.whole for timing in timings)
    first_piece = sorted(timing.first_piece for timing in timings)
    return {
        "tokens_per_s": round(sum(outcome.tokens for outcome in outcomes) / seconds, 2),
        "p50_ms": _percentile_ms(whole, 0.5),
        "p95_ms": _percentile_ms(whole, 0.95),
        "ttft_p50_ms": _percentile_ms(first_piece, 0.5),
        "ttft_p95_ms": _percentile_ms(first_piece, 0.95),
    }


def _percentile_ms(ordered: list[float], share: float) -> float:
    return round(1000 * ordered[math.ceil(share * len(ordered)) - 1], 2)


def _examples(troubled: list[Outcome]) -> list[dict[str, Any]]:
    """One of each kind before a second of any, and failures before errors."""
    seen: Counter[str | None] = Counter()
    ranked = []
    for outcome in troubled:
        seen[outcome.kind] += 1
        if outcome.transcript:
            ranked.append(((seen[outcome.kind], not outcome.failed), outcome.transcript))
    ranked.sort(key=lambda pair: pair[0])
    return [transcript for _, transcript in ranked[:MAX_TRANSCRIPTS]]
