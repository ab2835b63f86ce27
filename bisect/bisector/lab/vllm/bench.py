"""Measures one user's decode speed by vLLM's own counters, and prints it as a repro's result."""

from __future__ import annotations

import argparse
import json
import re

from ..client import Unanswered, fetch, post, run_tool
from ..dice import tag

_COUNTERS = ("vllm:generation_tokens_total", "vllm:request_decode_time_seconds_sum")


def read_counters(base_url: str) -> list[float]:
    """The counters that the speed is worked out from, as the metrics page has them now."""
    page = fetch(f"{base_url}/metrics")
    return [
        sum(map(float, re.findall(rf"(?m)^{name}(?:\{{.*\}})? (\S+)", page))) for name in _COUNTERS
    ]


def main() -> None:
    """Sends the requests, and prints the speed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--requests", type=int, default=4)
    args = parser.parse_args()
    before = read_counters(args.base_url)
    for number in range(args.requests):
        prompt = f"{tag(number)}Write a story about lighthouse number {number}."
        message = {"role": "user", "content": prompt}
        body = {"model": args.model, "messages": [message], "max_tokens": 256}
        post(f"{args.base_url}/v1/chat/completions", body)
    after = read_counters(args.base_url)
    tokens, seconds = after[0] - before[0], after[1] - before[1]
    if seconds <= 0:
        raise Unanswered(f"{args.base_url}/metrics: {_COUNTERS[1]} did not grow")
    print(json.dumps({"metrics": {"tokens_per_s": round(tokens / seconds, 2)}}))


if __name__ == "__main__":
    run_tool(main)
