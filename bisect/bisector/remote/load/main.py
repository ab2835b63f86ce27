"""Runs all of a run's conversations at once, each on a thread of its own."""

from __future__ import annotations

import json
import resource
import sys
import threading
import time
from typing import Any

from .client import Client
from .config import Config, ConfigError, read_config
from .conversation import Outcome, converse
from .summary import summarise

# Exits 1 to 124 would be read as the failure under study.
BROKEN_REPRO = 126
_SPARE_FILES = 64
# Every thread that waits for the interpreter wakes once an interval. At Python's 5 ms, hundreds
# of them do little else; and ours give way at each read without being asked.
_SWITCH_INTERVAL = 1.0


def main() -> None:
    """Read one JSON config from standard input, and print the result as one JSON line."""
    try:
        result = run_load(json.loads(sys.stdin.buffer.read()))
    except Exception as error:
        reason = error if isinstance(error, ConfigError) else repr(error)
        print(f"The chat load cannot run: {reason}", file=sys.stderr)
        sys.exit(BROKEN_REPRO)
    print(json.dumps(result))


def run_load(config: dict[str, Any]) -> dict[str, Any]:
    """Runs the conversations, and returns the result. A bad `config` raises ConfigError first."""
    checked = read_config(config)
    _allow_open_files(checked.conversations + _SPARE_FILES)
    usual_interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    try:
        return summarise(*_converse_at_once(checked))
    finally:
        sys.setswitchinterval(usual_interval)


def _allow_open_files(needed: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
    except (ValueError, OverflowError, OSError):
        raise ConfigError(
            f"it needs {needed} open files and may have {hard}; "
            "lower conversations or raise `ulimit -Hn`"
        ) from None


def _converse_at_once(config: Config) -> tuple[list[Outcome], float]:
    client = Client(config)
    outcomes: list[Outcome] = []
    crashes: list[Exception] = []
    go = threading.Event()
    began: float | None = None

    def attempt(number: int) -> None:
        go.wait()
        try:
            if began is not None:
                outcomes.append(converse(config, client, number, began + config.timeout))
        except Exception as error:  # raised below: a lost conversation must not shrink the total
            crashes.append(error)

    # Daemon threads, so that Ctrl-C does not wait for the server.
    threads = [
        threading.Thread(target=attempt, args=(number,), daemon=True)
        for number in range(config.conversations)
    ]
    try:
        for thread in threads:
            thread.start()
        began = time.monotonic()
    except RuntimeError:
        raise ConfigError(
            f"this host will not start {len(threads)} threads; lower conversations"
        ) from None
    finally:
        go.set()
    for thread in threads:
        thread.join()
    if crashes:
        raise crashes[0]
    return outcomes, time.monotonic() - began
