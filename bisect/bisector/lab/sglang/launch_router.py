"""Starts the router, which takes each batch through prefill and then through decode."""

from __future__ import annotations

import argparse
import json
from functools import partial

from ..client import Unanswered, fetch, post
from ..httpd import Json, Request, Response, Server, error_response, json_response
from .worker import BATCHED_PATHS, log

_WORKER_TIMEOUT = 30.0


def forward(prefill: str, decode: str, requests: list[Request]) -> list[Response]:
    """Sends a batch to both workers in turn. If either does not answer, each request gets a 503."""
    try:
        kv = post(f"{prefill}/prefill", {"requests": requests}, _WORKER_TIMEOUT)
        answers = post(f"{decode}/decode", {"requests": requests, "kv": kv}, _WORKER_TIMEOUT)
    except Unanswered as error:
        log(f"No available worker: {error}")
        return [error_response(503, f"no available worker: {error}")] * len(requests)
    return [Response(*fields) for fields in answers]


def worker_info(url: str) -> list[Json]:
    """What the worker says of itself, in a list that is empty if it does not answer."""
    try:
        return [json.loads(fetch(f"{url}/server_info", timeout=_WORKER_TIMEOUT))]
    except Unanswered:
        return []


def main() -> None:
    """Runs the router."""
    parser = argparse.ArgumentParser(prog="sglang_router.launch_router", allow_abbrev=False)
    parser.add_argument("--pd-disaggregation", action="store_true", required=True)
    parser.add_argument("--prefill", required=True, metavar="URL")
    parser.add_argument("--decode", required=True, metavar="URL")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=30000)
    flags = parser.parse_args()
    server = Server(flags.host, flags.port)
    routes = {
        "GET /health": lambda _: Response(),
        "GET /server_info": lambda _: json_response({"decode": worker_info(flags.decode)}),
        "GET /metrics": lambda _: Response(f"sgl_router_running_requests {len(server.waiting)}\n"),
    }
    log(f"Router ready on {flags.host}:{flags.port}")
    server.serve(routes, BATCHED_PATHS, partial(forward, flags.prefill, flags.decode))


if __name__ == "__main__":
    main()
