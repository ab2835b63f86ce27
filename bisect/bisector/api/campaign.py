"""The calls that start from a campaign's folder."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from bisector.api.calling import Caller, FrontEnd, OnEvent, redacting_errors
from bisector.api.plans import (
    PathLike,
    Variables,
    checked_goal,
    checked_level,
    checked_replicas,
    checked_variables,
    preview_request,
    run_request,
)
from bisector.api.results import DryRun, RestoreResult, Result, Unfinished
from bisector.engine.applying import ApplyOptions, apply_or_roll_back
from bisector.engine.recovery import stop_and_restore
from bisector.engine.request import Request, latest_plan, stored_invocation
from bisector.journal.codec import read_state
from bisector.journal.folder import Folder, find, find_unfinished
from bisector.journal.redaction import Redactor
from bisector.model.goal import Goal
from bisector.model.level import Allow
from bisector.views.files import report_files


@dataclass(frozen=True)
class Campaign:
    """A campaign's folder. It holds nothing open, and each call reads the folder anew."""

    dir: Path
    front_end: FrontEnd | None = None

    @classmethod
    def open(
        cls,
        dir: PathLike | None = None,
        *,
        unfinished: bool = False,
        front_end: FrontEnd | None = None,
    ) -> Self:
        """The campaign in `dir`, or else the latest here. Raises UsageError if there is none.

        With `unfinished` and no `dir`, one that runs or is not restored is taken first.
        """
        found = (find_unfinished if unfinished else find)(None if dir is None else Path(dir))
        return cls(found.path if front_end else found.path.absolute(), front_end)

    @property
    def _folder(self) -> Folder:
        return Folder(self.dir)

    @property
    def is_running(self) -> bool:
        """Whether some process is working on it now."""
        return self._folder.controller() is not None

    def result(self) -> Result:
        """Its result so far, from the journal alone. No host is contacted."""
        return Result(read_state(self._folder.journal), self.dir)

    def reports(self) -> dict[str, str]:
        """The text of result.json, report.md and report.html, made anew from the journal."""
        return report_files(read_state(self._folder.journal))

    def resume(
        self,
        *,
        allow: Allow | None = None,
        vars: Variables | None = None,
        goal: Goal | None = None,
        amend: bool = False,
        replicas: int | None = None,
        on_event: OnEvent | None = None,
        cancel: threading.Event | None = None,
    ) -> Result:
        """Calls `run` with the plan and the options that it last had, and these on top."""
        caller = Caller(on_event, cancel, self.front_end)
        return run_request(self._request(allow, vars, goal, amend, replicas), caller)

    def dry_run(
        self,
        *,
        allow: Allow | None = None,
        vars: Variables | None = None,
        goal: Goal | None = None,
        amend: bool = False,
        replicas: int | None = None,
    ) -> DryRun:
        """Says what `resume` would do with the same options."""
        return preview_request(self._request(allow, vars, goal, amend, replicas))

    def _request(
        self,
        allow: Allow | None,
        vars: Variables | None,
        goal: Goal | None,
        amend: bool,
        replicas: int | None,
    ) -> Request:
        with redacting_errors(Redactor()):
            then = stored_invocation(self._folder, checked_variables(vars), checked_level(allow))
            count = checked_replicas(replicas) or then.replicas
            invocation = replace(then, goal=checked_goal(goal) or then.goal, replicas=count)
            plan = latest_plan(invocation, self._folder)
        return Request(plan, invocation, self._folder, amend=amend)

    def apply(
        self,
        *,
        allow: Allow | None = None,
        vars: Variables | None = None,
        nearest: bool = False,
        dry_run: bool = False,
        on_diff: Callable[[str], object] | None = None,
        on_event: OnEvent | None = None,
        cancel: threading.Event | None = None,
    ) -> Result:
        """Makes the fix permanent, with a backup. `on_diff` is shown the diff first.

        It returns only if the fix is in place, or with `dry_run`. Otherwise it raises a
        BisectError: UsageError if there is no fix, and Unfinished if it was stopped on the way.
        """
        settings, level = checked_variables(vars), checked_level(allow)
        options = ApplyOptions(False, settings, level, dry_run, on_diff, nearest)
        return self._apply_or_roll_back(options, Caller(on_event, cancel, self.front_end))

    def rollback(
        self,
        *,
        allow: Allow | None = None,
        vars: Variables | None = None,
        dry_run: bool = False,
        on_diff: Callable[[str], object] | None = None,
        on_event: OnEvent | None = None,
        cancel: threading.Event | None = None,
    ) -> Result:
        """Undoes `apply`, or a run with `keep`. It returns and raises as `apply` does."""
        options = ApplyOptions(
            True, checked_variables(vars), checked_level(allow), dry_run, on_diff
        )
        return self._apply_or_roll_back(options, Caller(on_event, cancel, self.front_end))

    def _apply_or_roll_back(self, options: ApplyOptions, caller: Caller) -> Result:
        state = caller.call(
            lambda controller: apply_or_roll_back(self._folder, controller, options)
        )
        if not (options.dry_run or (options.is_done(state) and state.as_found)):
            raise Unfinished(Result(state, self.dir))
        return Result(state, self.dir)

    def restore(
        self, *, accept_edits: bool = False, on_event: OnEvent | None = None
    ) -> RestoreResult:
        """Puts the service back as found, after stopping the campaign if it runs.

        Raises NotAsFound unless the restore is verified.
        """
        done = Caller(on_event, None, self.front_end).call(
            lambda controller: stop_and_restore(self._folder, controller, accept_edits)
        )
        return RestoreResult(done.state, self.dir, done.was_running, done.was_due)

    def stop(self) -> RestoreResult:
        """Stops the campaign, in whichever process or thread it runs, and waits for its restore."""
        return self.restore()
