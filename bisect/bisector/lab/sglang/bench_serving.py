"""A throughput benchmark with the flags and last lines of SGLang's own.

It sends its prompts in batches and times them by the server's `e2e_latency`, so a busy machine
does not move the figure. With short prompts and long outputs it is a pure-decode load.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import time

from ..client import fetch, post, run_tool
from ..httpd import Json


def strict_worker(base_url: str) -> Json | None:
    """The decode worker's `/server_info`, if it stands for a real release."""
    info = json.loads(fetch(f"{base_url}/server_info"))
    return next((each for each in info.get("decode", [info]) if each.get("lab_strict")), None)


def load_tokenizer(name: str | None, worker: Json) -> None:
    """Exits as the real benchmark does with no tokenizer. By default it tries the served name."""
    name = name or worker["served_model_name"] or worker["model_path"]
    if name != worker["model_path"] and not os.path.exists(name):
        sys.exit(f"OSError: no tokenizer: {name} is neither a folder nor a published model")


def main() -> None:
    """Runs the benchmark, and prints its figures."""
    parser = argparse.ArgumentParser(prog="sglang.bench_serving", description=__doc__)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--tokenizer")
    parser.add_argument("--output-file")
    parser.add_argument("--dataset-name", choices=("random", "random-ids"), default="random-ids")
    parser.add_argument("--num-prompts", type=int, default=64)
    parser.add_argument("--max-concurrency", type=int, default=32)
    parser.add_argument("--random-input-len", type=int, default=256)
    parser.add_argument("--random-output-len", type=int, default=256)
    parser.add_argument("--random-range-ratio", type=float, choices=(1.0,), default=1.0)
    args = parser.parse_args()
    if min(args.num_prompts, args.max_concurrency) < 1:
        parser.error("--num-prompts and --max-concurrency must be 1 or more")
    if worker := strict_worker(args.base_url):
        load_tokenizer(args.tokenizer, worker)

    prompts = [f"{number} " + "word " * args.random_input_len for number in range(args.num_prompts)]
    sampling = {"max_new_tokens": args.random_output_len, "ignore_eos": True}
    batches = []
    for start in range(0, len(prompts), args.max_concurrency):
        body = {"text": prompts[start : start + args.max_concurrency], "sampling_params": sampling}
        metas = [result["meta_info"] for result in post(f"{args.base_url}/generate", body)]
        batches.append(
            (sum(m["completion_tokens"] for m in metas), max(m["e2e_latency"] for m in metas))
        )
    tokens, seconds = sum(t for t, _ in batches), sum(s for _, s in batches)
    print(" Serving Benchmark Result ".center(50, "="))
    for label, value in {
        "Successful requests:": len(prompts),
        "Benchmark duration (s):": f"{seconds:.2f}",
        "Total generated tokens:": tokens,
        "Output token throughput (tok/s):": f"{tokens / seconds:.2f}",
        "Peak output token throughput (tok/s):": f"{max(t / s for t, s in batches):.2f}",
    }.items():
        print(f"{label:<40} {value}")
    print("=" * 50)
    if worker:  # the real one always leaves a file, by default in the working folder
        default = f"sglang_{time.strftime('%m%d')}_{args.num_prompts}.jsonl"
        with open(args.output_file or default, "a") as file:
            print(
                json.dumps({"server_info": worker, "output_throughput": tokens / seconds}),
                file=file,
            )


if __name__ == "__main__":
    run_tool(main)
