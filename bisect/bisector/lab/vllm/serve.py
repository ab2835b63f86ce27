"""Starts a vLLM-like server, whose log says little about whether CUDA graphs are in use."""

from __future__ import annotations

import argparse
import json
import random
import time

from .. import chat
from ..dice import are_tagged, dice_for
from ..httpd import Json, Request, Response, Server, answer

_EAGER_TOKENS_PER_S = 20.0
_GRAPH_TOKENS_PER_S = 43.0
_NGRAM_GAIN = 1.02
_NOISE = 0.015  # between boots, and again between requests
_ON_BY_DEFAULT = (
    "--async-scheduling",
    "--enable-chunked-prefill",
    "--enable-flashinfer-autotune",
    "--enable-prefix-caching",
)


def log(message: str) -> None:
    """Prints a line in the format of vLLM's log."""
    print(f"INFO {time.strftime('%m-%d %H:%M:%S')} {message}", flush=True)


class Engine:
    """The simulated inference engine. Its decode time is counted, and not waited for."""

    def __init__(self, flags: argparse.Namespace) -> None:
        speed = _EAGER_TOKENS_PER_S if flags.enforce_eager else _GRAPH_TOKENS_PER_S
        gain = _NGRAM_GAIN if flags.speculative_config else 1
        self._speed = speed * gain
        self._boot_noise = random.gauss(1, _NOISE)
        self._seeded = False
        self._tokens = 0
        self._seconds = 0.0

    def run_batch(self, requests: list[Request]) -> list[Response]:
        """Answers a batch of requests, in order."""
        bodies = [request.body for request in requests]
        if not self._seeded and are_tagged(*bodies):  # at the start there was no seed to follow
            self._boot_noise, self._seeded = dice_for("boot", *bodies).gauss(1, _NOISE), True
        speed = self._speed * self._boot_noise * dice_for("batch", *bodies).gauss(1, _NOISE)
        log(
            f"Engine 000: Avg generation throughput: {speed * len(requests):.1f} tokens/s, "
            f"Running: {len(requests)} reqs, Waiting: 0 reqs"
        )
        return [answer(lambda body: self._chat(body, speed), each.body) for each in requests]

    def metrics(self, running: int) -> Response:
        """The metrics page, in Prometheus's format."""
        return Response(
            f'vllm:num_requests_running{{engine="0"}} {running}\n'
            f'vllm:generation_tokens_total{{engine="0"}} {self._tokens}\n'
            f'vllm:request_decode_time_seconds_sum{{engine="0"}} {self._seconds}\n'
        )

    def _chat(self, request: Json, speed: float) -> Response:
        dice = dice_for(f"message {len(request['messages'])}", request)
        reply = chat.think(request, f"chatcmpl-tool-{dice.getrandbits(64):016x}")
        self._tokens += reply.tokens
        self._seconds += reply.tokens / speed
        return chat.render(request, reply, "reasoning")


def _read_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="vllm serve", allow_abbrev=False)
    parser.add_argument("model")
    parser.add_argument("--served-model-name")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--tensor-parallel-size", type=int, default=1)
    parser.add_argument("--gpu-memory-utilization", type=float, default=0.9)
    parser.add_argument("--tool-call-parser")
    parser.add_argument("--enable-auto-tool-choice", action="store_true")
    parser.add_argument("--enforce-eager", action="store_true")
    parser.add_argument("--speculative-config", type=json.loads)
    parser.add_argument("--disable-custom-all-reduce", action="store_true")
    for flag in _ON_BY_DEFAULT:
        parser.add_argument(flag, action=argparse.BooleanOptionalAction, default=True)
    return parser.parse_args()


def _log_start(flags: argparse.Namespace) -> None:
    log(
        f"Initializing a V1 LLM engine with config: model={flags.model!r}, "
        f"speculative_config={flags.speculative_config}, enforce_eager={flags.enforce_eager}, "
        f"disable_custom_all_reduce={flags.disable_custom_all_reduce}, "
        f"enable_prefix_caching={flags.enable_prefix_caching}, "
        f"enable_chunked_prefill={flags.enable_chunked_prefill}, "
        f"cudagraph_mode={'NONE' if flags.enforce_eager else 'FULL_AND_PIECEWISE'}"
    )
    # With speculation the graphs are captured in silence, which is what misleads a reader.
    if not flags.enforce_eager and not flags.speculative_config:
        for phase in ("mixed prefill-decode, PIECEWISE", "decode, FULL"):
            log(f"Capturing CUDA graphs ({phase}): 100%")
        log("Graph capturing finished in 41 secs, took 1.12 GiB")
    log("Application startup complete.")


def main() -> None:
    """Runs the server."""
    flags = _read_flags()
    server = Server(flags.host, flags.port)
    engine = Engine(flags)
    _log_start(flags)
    routes = {
        "GET /health": lambda _: Response(),
        "GET /metrics": lambda _: engine.metrics(len(server.waiting)),
    }
    server.serve(routes, (chat.CHAT_PATH,), engine.run_batch)


if __name__ == "__main__":
    main()
