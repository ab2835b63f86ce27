"""The calls that start from a plan: `run`, `dry_run` and `try_flips`."""

import json
import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import yaml

from bisector.api.calling import Caller, FrontEnd, OnEvent, redacting_errors
from bisector.api.results import DryRun, Result, TryResult, Unfinished
from bisector.engine import running, trying
from bisector.engine.controller import Controller
from bisector.engine.opening import unopened
from bisector.engine.preview import preview
from bisector.engine.request import Invocation, Request
from bisector.journal.folder import Folder
from bisector.journal.redaction import Redactor
from bisector.model.cancel import CancelToken
from bisector.model.durations import parse_duration
from bisector.model.errors import Diagnostic, PlanError, Position, Stop, UsageError
from bisector.model.goal import GOALS, Goal
from bisector.model.level import Allow, Level
from bisector.parsing import limits

PathLike = str | os.PathLike[str]
PlanSource = PathLike | Mapping[str, Any]
"""A plan's file, or its content. Paths in a mapping start from the current folder."""
Variables = Mapping[str, str | int | float | bool | os.PathLike[str]]

_NO_FILE = "<plan>"
_LONGEST_HOLD = 7 * 86400.0
Word = TypeVar("Word", bound=str)


def run(
    plan: PlanSource,
    *,
    allow: Allow | None = None,
    dir: PathLike | None = None,
    site: PathLike | None = None,
    vars: Variables | None = None,
    seed: int | None = None,
    goal: Goal | None = None,
    amend: bool = False,
    fresh: bool = False,
    keep: bool = False,
    replicas: int | None = None,
    approve: str | None = None,
    on_event: OnEvent | None = None,
    cancel: threading.Event | None = None,
    front_end: FrontEnd | None = None,
) -> Result:
    """Runs a plan, resumes its campaign, or returns its result if it has finished.

    The options are those of `bisect run`. A campaign that stops early also has a result, so look at
    `outcome` and `restored`. Raises PlanError for a bad plan, and UsageError for a bad option or a
    change that needs `amend`. Nothing was touched then.
    """
    request = _request(
        plan, allow, dir, site, vars, seed, goal, amend, fresh, keep, replicas, approve
    )
    return run_request(request, Caller(on_event, cancel, front_end))


def dry_run(
    plan: PlanSource,
    *,
    allow: Allow | None = None,
    dir: PathLike | None = None,
    site: PathLike | None = None,
    vars: Variables | None = None,
    seed: int | None = None,
    goal: Goal | None = None,
    amend: bool = False,
    fresh: bool = False,
    keep: bool = False,
    replicas: int | None = None,
) -> DryRun:
    """Says what `run` would do with the same options. It reads the targets, and changes nothing.

    Raises as `run` does, and Unfinished if a target cannot be read.
    """
    return preview_request(
        _request(plan, allow, dir, site, vars, seed, goal, amend, fresh, keep, replicas)
    )


def try_flips(
    plan: PlanSource,
    flips: Iterable[str] | Mapping[str, str | int | float | bool | None],
    *,
    runs: int = 1,
    hold: float | str = 0.0,
    allow: Allow | None = None,
    dir: PathLike | None = None,
    site: PathLike | None = None,
    vars: Variables | None = None,
    amend: bool = False,
    replicas: int | None = None,
    on_event: OnEvent | None = None,
    cancel: threading.Event | None = None,
    front_end: FrontEnd | None = None,
) -> TryResult:
    """Makes one boot with these flips, measures it, waits for `hold` and restores: `bisect try`.

    `flips` names toggles, or maps each to its value, with None for its `to`. `hold` is in seconds,
    or a duration such as "10m". Raises as `run` does.
    """
    if not isinstance(flips, Mapping):
        flips = dict.fromkeys([flips] if isinstance(flips, str) else flips)
    values = {name: None if value is None else _text(value) for name, value in flips.items()}
    options = trying.TryOptions(values, _whole("runs", runs, 1), _seconds(hold))
    caller = Caller(on_event, cancel, front_end)
    request = _anchored(
        _request(plan, allow, dir, site, vars, amend=amend, replicas=replicas), caller
    )
    tried = caller.call(
        lambda controller: trying.try_flips(request, options, controller), request.plan.secrets
    )
    return TryResult(tried, request.folder.path)


def run_request(request: Request, caller: Caller) -> Result:
    """Runs a request whose plan is loaded."""
    request = _anchored(request, caller)
    ran = caller.call(lambda controller: running.run(request, controller), request.plan.secrets)
    return Result(ran.state, request.folder.path, ran.notice)


def _anchored(request: Request, caller: Caller) -> Request:
    """The request with whole paths, since another program may change its current folder."""
    if caller.front_end:
        return request
    given = request.invocation
    given = replace(given, site=given.site and str(Path(given.site).absolute()))
    return replace(request, invocation=given, folder=Folder(request.folder.path.absolute()))


def preview_request(request: Request) -> DryRun:
    """Makes the dry run of a request whose plan is loaded."""
    quiet = Controller(CancelToken(), Redactor(request.plan.secrets), lambda *_: None)
    try:
        with redacting_errors(quiet.redact):
            shown = preview(request, quiet)
    except Stop as stop:
        raise Unfinished(Result(unopened(request.plan, stop, quiet), request.folder.path)) from None
    return DryRun(shown.digest, shown.warnings, shown)


def _request(
    plan: PlanSource,
    allow: Allow | None,
    dir: PathLike | None,
    site: PathLike | None,
    vars: Variables | None,
    seed: int | None = None,
    goal: Goal | None = None,
    amend: bool = False,
    fresh: bool = False,
    keep: bool = False,
    replicas: int | None = None,
    approve: str | None = None,
) -> Request:
    if amend and fresh:
        raise UsageError("--amend goes on with a campaign, and --fresh starts another. Give one.")
    path, text = (_NO_FILE, _as_yaml(plan)) if isinstance(plan, Mapping) else (plan, None)
    invocation = Invocation(
        os.fspath(path),
        os.fspath(site) if site else None,
        checked_variables(vars),
        checked_level(allow),
        keep,
        goal=checked_goal(goal),
        replicas=checked_replicas(replicas),
    )
    with redacting_errors(Redactor()):
        loaded = invocation.load(text)
    folder = Folder(Path(dir) if dir else invocation.default_folder(loaded))
    seed = None if seed is None else _whole("seed", seed, 0)
    return Request(loaded, invocation, folder, seed, fresh, approve, amend)


def _as_yaml(plan: Mapping[str, Any]) -> str:
    """The plan as its folder stores it. The lines that its mistakes name are of this text."""

    def plain(value: Any) -> Any:
        return dict(value) if isinstance(value, Mapping) else os.fspath(value)

    try:
        content = json.loads(json.dumps(plan, default=plain))
        return yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=2**20)
    except (TypeError, ValueError, RecursionError) as error:
        message = f"A plan holds only text, numbers, booleans, paths, lists and mappings ({error})."
        raise PlanError([Diagnostic(Position(_NO_FILE), message)]) from None


def checked_variables(given: Variables | None) -> dict[str, str]:
    """A caller's `vars`, as `--set` would give them."""
    return {name: _text(value) for name, value in (given or {}).items()}


def checked_level(allow: Allow | None) -> str | None:
    """A caller's `allow`. Raises UsageError if it is no level."""
    return _one_of("allow", allow, Level.__members__)


def checked_goal(goal: Goal | None) -> Goal | None:
    """A caller's `goal`. Raises UsageError if it is none."""
    return _one_of("goal", goal, GOALS)


def checked_replicas(count: int | None) -> int | None:
    """A caller's `replicas`. Raises UsageError if there cannot be so many."""
    if count is not None and _whole("replicas", count, 1) > limits.REPLICAS:
        raise UsageError(f"`replicas` is {count:,}. Give at most {limits.REPLICAS}.")
    return count


def _one_of(option: str, given: Word | None, words: Iterable[str]) -> Word | None:
    if given is not None and given not in tuple(words):
        raise UsageError(f"`{option}` is {given!r}. Give one of {', '.join(words)}.")
    return given


def _text(value: object) -> str:
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _whole(option: str, given: int, least: int) -> int:
    if not isinstance(given, int) or given < least:
        raise UsageError(f"`{option}` is {given!r}. Give a whole number, {least} or more.")
    return given


def _seconds(hold: float | str) -> float:
    try:
        seconds = parse_duration(hold) if isinstance(hold, str) else float(hold)
    except ValueError as error:
        raise UsageError(f"--hold: {error}") from None
    if not 0 <= seconds <= _LONGEST_HOLD:
        raise UsageError(f"--hold is {hold!r}. Give a duration of up to 7d.")
    return seconds
