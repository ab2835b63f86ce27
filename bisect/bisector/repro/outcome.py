"""Reads what one run of the repro printed, and how it ended."""

import json
import math
from dataclasses import replace
from typing import Any

from bisector.model.errors import Stop
from bisector.model.run import Run
from bisector.remote.keeper import excerpts
from bisector.remote.keeper.messages import Output
from bisector.repro.repro import Counts, Repro

MAX_RESULT = 1 << 20  # the end of the output that is looked at
_UNTESTABLE = 125
_RESULT_KEYS = {"failed", "total", "metrics"}  # other JSON is ordinary output
_EXAMPLE = '{"failed": 9, "total": 60}'


class BrokenRepro(Stop):
    """The repro could not be run, or its answer cannot be read."""

    def __init__(self, why: str, seen: Output) -> None:
        lines = (seen.text + seen.errors).strip().splitlines()[-8:]
        said = "\n".join(excerpts.start_of(line, 300) for line in lines)
        ending = f" Its output ends:\n{said}" if said else ""
        super().__init__("repro", f"The repro is broken: {why}. Mend it.{ending}")


def one_attempt(counts: Counts, kind: str) -> Run:
    """A run of a single attempt, which counts as a failure or as an error."""
    return Run(int(counts == "failed"), 1, int(counts == "error"), kinds={kind: 1})


def read_run(repro: Repro, seen: Output) -> Run:
    """The result of a run, from its output and exit code. Raises BrokenRepro."""
    if seen.timed_out:
        return one_attempt(repro.on_timeout, "timeout")
    if seen.code is None:
        raise BrokenRepro(f"it could not be run ({seen.problem})", seen)
    if not 0 <= seen.code <= _UNTESTABLE:
        signal = -seen.code if seen.code < 0 else seen.code - 128
        how = f"was ended by signal {signal}" if 0 < signal < 65 else f"exited with {seen.code}"
        raise BrokenRepro(f"it {how}", seen)
    try:
        return _read(repro, seen)
    except ValueError as error:
        raise BrokenRepro(str(error), seen) from error


def remark_on(seen: Output) -> str:
    """A warning about a run whose result may mislead, if there is one.

    A misspelt script looks like a failure, and counts in the wrong form like a pass.
    """
    if seen.code is None or seen.cut or not seen.size or _last_object(seen) is not None:
        return ""
    last = excerpts.last_line(seen.errors.strip() or seen.text)
    return (
        f"The repro's last line is not JSON like {_EXAMPLE}, so each run is one attempt, judged by "
        f"its exit code. The first exited with {seen.code}, and ended: {last}"
    )


def is_hang(repro: Repro, run: Run) -> bool:
    """Whether a timeout is the failure, and the run or every one of its attempts timed out."""
    return repro.on_timeout == "failed" and run.kinds.get("timeout", 0) >= run.total > 0


def after_crash(repro: Repro, run: Run | None) -> Run:
    """What a run counts as when the service died under it. Its passes no longer prove anything."""
    if run is None or not run.total:
        return one_attempt(repro.on_crash, "crash")
    if repro.on_crash == "failed":
        return Run(max(1, run.failed + run.errors), run.total, kinds={"crash": 1})
    return Run(0, run.total, run.total, kinds={"crash": 1})


def _read(repro: Repro, seen: Output) -> Run:
    result = _last_object(seen)
    if result is None:
        if repro.metric and seen.code == 0:
            raise ValueError(
                f'its last line should be like {{"metrics": {{"{repro.metric.name}": 31}}}}'
            )
        if repro.metric or seen.code == _UNTESTABLE:
            return Run(0, 1, 1)
        return Run(int(seen.code != 0), 1)
    if not repro.metric and not ("failed" in result and "total" in result):
        raise ValueError(f"its last line is a JSON object, but not one like {_EXAMPLE}")
    failed, total, errors = (
        _count(result.get(key, 0), key) for key in ("failed", "total", "errors")
    )
    if failed + errors > total:
        raise ValueError(f"{failed} failed and {errors} errors out of {total} makes no sense")
    run = Run(failed, total, errors, _metrics(result.get("metrics") or {}), kinds=_kinds(result))
    is_empty = result.get("total") == 0  # a quiet spell: no evidence, and no error
    if repro.metric and repro.metric.name not in run.metrics and not (failed or errors or is_empty):
        raise ValueError(f"its `metrics` has no number called {repro.metric.name!r}")
    timeouts = min(run.kinds.get("timeout", 0), errors) if repro.on_timeout == "failed" else 0
    left_out = max(int(given), 0) if _is_number(given := result.get("left_out", 0)) else 0
    return replace(run, failed=failed + timeouts, errors=errors - timeouts, left_out=left_out)


def _last_object(seen: Output) -> dict[str, Any] | None:
    before, _, line = seen.text.strip().rpartition("\n")
    if seen.cut and not before:
        raise ValueError(f"its last line is over the limit of {MAX_RESULT >> 20} MB")
    try:
        found = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) and found.keys() & _RESULT_KEYS else None


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300 and math.isfinite(value)


def _count(value: Any, name: str) -> int:
    if not _is_number(value) or not 0 <= value <= 1e15 or value != int(value):
        shown = excerpts.start_of(json.dumps(value), 40)
        raise ValueError(f"`{name}` is {shown}, which is no count")
    return int(value)


def _metrics(given: Any) -> dict[str, float]:
    if not isinstance(given, dict):
        raise ValueError("`metrics` should be an object of numbers")
    return {name: float(value) for name, value in given.items() if _is_number(value)}


def _kinds(result: dict[str, Any]) -> dict[str, int]:
    given = result.get("kinds")
    return {k: _count(n, k) for k, n in given.items()} if isinstance(given, dict) else {}
