"""Turns a run's conversations into the repro's result."""

from __future__ import annotations

import json
import math
from collections import Counter
from typing import Any

from .config import Config
from .conversation import Exchange, Outcome, Trouble
from .transcript import Transcriber

MAX_TRANSCRIPTS = 5
# A campaign keeps the last 64 KB of a run's output, and a result that is cut cannot be read again.
MAX_BYTES = 64_000


def summarise(
    config: Config, held: list[Outcome], judged: list[Outcome], seconds: float
) -> dict[str, Any]:
    """The repro's result. The conversations `held` took `seconds`, and those `judged` count."""
    troubles = [outcome.trouble for outcome in judged if outcome.trouble]
    failures = [trouble for trouble in troubles if trouble.failed]
    kinds = Counter(trouble.flaw.kind for trouble in troubles)
    typical = max(failures, key=lambda trouble: kinds[trouble.flaw.kind], default=None)
    transcriber = Transcriber(config.headers)
    transcripts = [transcriber.transcript(trouble) for trouble in _varied(troubles)]
    result = {
        "failed": len(failures),
        "total": len(judged),
        "errors": len(troubles) - len(failures),
        "left_out": len(held) - len(judged),
        "metrics": _metrics(held, seconds),
        "kinds": dict(kinds.most_common()),
        "example": transcriber.example(typical, _good(judged, typical)),
        "transcripts": transcripts,
    }
    while transcripts and len(json.dumps(result)) > MAX_BYTES:
        transcripts.pop()
    return result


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


def _good(outcomes: list[Outcome], failure: Trouble | None) -> Exchange | None:
    """An exchange of a conversation that passed: of the request that failed, if there is one."""
    passed = [outcome.good[0] for outcome in outcomes if not outcome.trouble]
    same = (each for each in passed if failure and each.request == failure.exchange.request)
    return next(same, passed[0] if passed else None)


def _varied(troubles: list[Trouble]) -> list[Trouble]:
    """One of each kind before a second of any, and failures before errors."""
    seen: Counter[str] = Counter()
    ranked = []
    for trouble in troubles:
        seen[trouble.flaw.kind] += 1
        ranked.append(((seen[trouble.flaw.kind], not trouble.failed), trouble))
    ranked.sort(key=lambda pair: pair[0])
    return [trouble for _, trouble in ranked[:MAX_TRANSCRIPTS]]
