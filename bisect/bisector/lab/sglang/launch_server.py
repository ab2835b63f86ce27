"""Starts a prefill or decode worker."""

from __future__ import annotations

import os
import sys

from ..httpd import Response, Server, json_response
from . import gpu
from .fault import DEFAULT_FAULT, DEFAULT_RATE, failure_rate
from .releases import release_named
from .settings import Settings, read_flags, read_switches
from .worker import BATCHED_PATHS, Worker, log


def main() -> None:
    """Runs a worker."""
    try:
        release = release_named(os.environ.get("LAB_RELEASE", ""))
        flags = read_flags(sys.argv[1:], release)
        server = Server(flags.host, flags.port)
        settings = Settings(flags, read_switches(os.environ, log), release)
        fault = os.environ.get("LAB_FAULT") or DEFAULT_FAULT
        rate = failure_rate(settings, fault, _number("LAB_RATE", DEFAULT_RATE, most=1))
        free_gb = _number("LAB_FREE_GB", gpu.DEFAULT_FREE_GB, most=1000)
    except ValueError as error:
        sys.exit(str(error))

    _log_settings(settings)
    decodes = flags.disaggregation_mode == "decode"
    if decodes and settings.captures_graphs:
        _capture_graphs(settings, free_gb)
    worker = Worker(settings, rate if decodes else 0)
    info = {**settings.reported(), "version": release.version, "lab_strict": release.strict}
    routes = {
        "GET /health": lambda _: Response(),
        "GET /server_info": lambda _: json_response(info),
        f"POST /{flags.disaggregation_mode}": worker.decode if decodes else worker.prefill,
    }
    if flags.enable_metrics:
        routes["GET /metrics"] = lambda _: _metrics(settings, len(server.waiting))
    log("The server is fired up and ready to roll!")
    server.serve(routes, BATCHED_PATHS, worker.run_batch)


def _number(name: str, default: float, most: float) -> float:
    text = os.environ.get(name) or str(default)
    if not text.replace(".", "", 1).isdecimal() or float(text) > most:
        raise ValueError(f"{name} must be a number from 0 to {most}, not {text!r}")
    return float(text)


def _log_settings(settings: Settings) -> None:
    release, fields = settings.release, settings.reported()
    phase = f"decode=PhaseConfig(backend='full', max_bs={settings.flags.cuda_graph_max_bs})"
    arguments = [f"{name}={value!r}" for name, value in fields.items()]
    if release.has_phases or not release.strict:
        arguments.append(f"cuda_graph_config=CudaGraphConfig({phase})")
    shown = fields if release.logs_a_dict else f"ServerArgs({', '.join(arguments)})"
    log(f"server_args={shown}")
    if not release.strict:
        log("Kernel switches: " + " ".join(f"{n}={int(on)}" for n, on in settings.switches.items()))


def _capture_graphs(settings: Settings, free_gb: float) -> None:
    flags, needed = settings.flags, gpu.graph_gb(settings)
    captured = settings.release.captured.format(flags.cuda_graph_max_bs * 0.16, needed)
    for rank in range(flags.tp_size):
        log(f"Capture cuda graph begin. avail mem={free_gb:.2f} GB", rank)
        if needed > free_gb:
            log(f"Capture cuda graph failed: CUDA out of memory. Needed {needed:.2f} GB.", rank)
            sys.exit(1)
        log(f"{captured}avail mem={free_gb - needed:.2f} GB.", rank)


def _metrics(settings: Settings, running: int) -> Response:
    labels = f'{{engine_type="{settings.flags.disaggregation_mode}",tp_rank="0"}}'
    gauges = {"sglang:num_running_reqs": running, "sglang:num_queue_reqs": 0}
    return Response("".join(f"# TYPE {n} gauge\n{n}{labels} {v:.1f}\n" for n, v in gauges.items()))


if __name__ == "__main__":
    main()
