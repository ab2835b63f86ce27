"""A long-context recall probe for any OpenAI-compatible server. Prints `recall: SHARE`."""

from __future__ import annotations

import argparse
import random

from .client import post, run_tool

_FILLER = "The tide came in and the tide went out. "
_TOKENS_A_FILLER = 10


def recalls(url: str, model: str, tokens: int, depth: float) -> bool:
    """Hide a number `depth` of the way into `tokens` of filler, and ask for it."""
    code = str(random.randrange(100_000, 1_000_000))
    fillers = tokens // _TOKENS_A_FILLER
    before = int(fillers * depth)
    prompt = (
        f"{_FILLER * before}The door code is {code}. {_FILLER * (fillers - before)}"
        "What is the door code?"
    )
    request = {"model": model, "messages": [{"role": "user", "content": prompt}], "temperature": 0}
    reply = post(f"{url}/chat/completions", request)
    return code in (reply["choices"][0]["message"]["content"] or "")


def main() -> None:
    """Runs the probes, and prints the share that were recalled."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", required=True, help="such as http://127.0.0.1:30000/v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--tokens", type=int, default=32_000)
    parser.add_argument("--probes", type=int, default=16)
    args = parser.parse_args()
    if args.probes < 1:
        parser.error("--probes must be 1 or more")
    depths = [number / args.probes for number in range(args.probes)]
    found = sum(recalls(args.url.rstrip("/"), args.model, args.tokens, depth) for depth in depths)
    print(f"recall: {found / args.probes:.2f} ({found} of {args.probes} at {args.tokens} tokens)")


if __name__ == "__main__":
    run_tool(main)
