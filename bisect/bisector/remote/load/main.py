"""Runs all of a run's conversations at once, each on a thread of its own."""

from __future__ import annotations

import json
import resource
import sys
import threading
import time
from typing import Any

from .alone import compare_with_alone
from .client import Client
from .config import Config, ConfigError, read_config
from .conversation import Outcome, converse
from .dialogue import Dialogue, revisits
from .kinds import DIFFERS
from .summary import summarise

# Exits 1 to 124 would be read as the failure under study.
BROKEN_REPRO = 126
_SPARE_FILES = 64
# Every thread that waits for the interpreter wakes once an interval. At Python's 5 ms, hundreds
# of them do little else; and ours give way at each read without being asked.
_SWITCH_INTERVAL = 1.0


def main() -> None:
    """Reads one JSON config from standard input, and prints the result as one JSON line."""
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
    client = Client(checked)
    usual_interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    try:
        held, seconds = _converse_at_once(checked, client)
    finally:
        sys.setswitchinterval(usual_interval)
    judged = held
    if DIFFERS in checked.fails_if:
        deadline = time.monotonic() + checked.timeout - seconds
        judged = compare_with_alone(checked, client, held, deadline)
    return summarise(checked, held, judged, seconds)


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


def _converse_at_once(config: Config, client: Client) -> tuple[list[Outcome], float]:
    outcomes: dict[int, Outcome] = {}
    earlier = revisits(config)
    answered = [threading.Event() for _ in range(config.conversations)]
    crashes: list[Exception] = []
    go = threading.Event()
    began: float | None = None

    def attempt(number: int) -> None:
        go.wait()
        try:
            if began is not None:
                if number in earlier:  # the opening is not in a cache until it has been answered
                    answered[earlier[number]].wait()
                dialogue = Dialogue(config, number, earlier.get(number))
                deadline = began + config.timeout
                outcomes[number] = converse(
                    config, client, dialogue, deadline, answered[number].set
                )
        except Exception as error:  # raised below: a lost conversation must not shrink the total
            crashes.append(error)
        finally:
            answered[number].set()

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
    return [outcomes[number] for number in sorted(outcomes)], time.monotonic() - began
