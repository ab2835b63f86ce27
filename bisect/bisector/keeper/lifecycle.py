"""Stops and starts a service, so that no old copy is left to answer for the new one."""

from __future__ import annotations

import dataclasses
import os
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from . import actions as a
from . import clock, disk, jobs, own_log, processes, sockets
from .copies import Copies, not_stopped, spawned_label
from .custody import Custody, ended
from .examine import examine, failing
from .layout import log_of
from .messages import Refused, Trouble
from .processes import Entry
from .readback import Portrait

_GOING_DOWN = 3.0  # a stop command often returns before the server has let go of its port
_IN_THE_FOREGROUND = 5.0  # a start command that still runs this long after ready is the server
_BENEFIT_OF_DOUBT = 15.0  # how long a process that may or may not be the old copy is waited for
_ADVICE = "Mend that command. If something else answers for it, give the service `stopped` checks."


def run_or_refuse(program: a.Exec, context: jobs.Context) -> None:
    """Runs a command that may leave something running. Raises unless it exits with 0."""
    seen = examine(program, context, keep=4096, lasting=True)
    if seen.code != 0:
        said = "\n".join((seen.text + seen.errors).strip().splitlines()[-12:])
        why = seen.problem or f"exit {seen.code}"
        raise Refused(
            "failed", f"`{program.label}` failed ({why})" + (f": {said}" if said else ".")
        )


def spawn(action: a.Spawn, custody: Custody, context: jobs.Context) -> None:
    """Starts a service that is bisect's own."""
    path, label = log_of(custody.folder, action.name), spawned_label(action.name)
    disk.remove(path)
    with open(path, "ab") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process, job = jobs.start(action.program, context, label, True, **streams)
    if job not in jobs.recorded(custody.path("jobs"), label).values():
        os.killpg(process.pid, signal.SIGKILL)
        raise Refused("broken", f"{action.name} could not be put on record. Is the disk full?")


class Restart:
    """The steps of one service's restart. A boot and a restore take the same ones."""

    def __init__(self, name: str, custody: Custody, context: jobs.Context) -> None:
        self._service = custody.service(name)
        self._copies = Copies(custody, self._service, context)
        self._history = self._copies.history
        self._custody = custody
        self._context = context

    def _poll(self, done: Callable[[], bool], seconds: float) -> bool:
        def unless_unwanted() -> bool:
            if self._context.unwanted():
                raise ended()
            return done()

        return clock.poll(unless_unwanted, seconds)

    def _gone(self, family: list[Entry], seconds: float) -> bool:
        return self._poll(lambda: not processes.alive(family), seconds)

    @contextmanager
    def _stopping(self) -> Iterator[None]:
        """Surrounds the command that stops the old copy."""
        copies, history = self._copies, self._history
        copies.begin_restart()
        is_first = history.stop == history.first_stop and copies.found_runs()
        try:
            yield
        finally:
            history.found_is_sure |= is_first and not copies.found_runs()
            copies.save()

    def halt(self, action: a.Halt) -> None:
        """Runs the stop command, and sees that the old copy is gone."""
        history, is_managed = self._history, self._service.main_pid is not None
        with self._stopping():
            servers = self._servers()
            is_known = history.old or history.ready_falls is not None or not action.timeout
            suspects = [] if is_known else self._copies.suspects()
            try:
                run_or_refuse(action.stop, self._context)
            except Refused as refusal:
                if refusal.kind != "failed":
                    raise
                # No fault if it was down already, or if the old copy goes all the same. Traffic to
                # a socket cancels systemd's stop job, but not the stop.
                self._end_old_copy(servers, asked=is_managed)
                cannot_tell = not is_managed and (not action.probes or history.ready_falls is False)
                if not (history.old or cannot_tell or self._goes_down(action.probes, _GOING_DOWN)):
                    raise
            else:
                self._end_old_copy(servers, asked=True)
            self._see_ready_fall(action, suspects)

    def _servers(self) -> list[Entry]:
        """Those of the old copy that a stop is meant for. The rest may be only helpers."""
        old, launched = self._history.old, self._copies.launched()
        listening = sockets.held_by(old, sockets.listeners())
        return [each for each in old if each in listening or each not in launched]

    def _end_old_copy(self, servers: list[Entry], asked: bool) -> None:
        """Waits for it to go, if it was `asked` to. What is left is ended, if we started it."""
        copies, history, patience = self._copies, self._history, self._service.patience
        in_time = self._gone(servers, patience if asked else 0.0)
        if in_time:
            self._gone(history.old, _GOING_DOWN)
        grace = 2.0 if asked and not in_time else patience
        earlier = {p: job for p, job in copies.launches().items() if job.ticks < self._cutoff()}
        left = processes.alive(history.old)
        if left:
            ending = ", ".join(sorted({processes.name_of(each.pid) for each in left}))
            remark = f"The stop of {self._service.name} left {ending} running."
            self._custody.remarks.append(
                f"{remark} bisect ends what it started, by force if need be."
            )
            own_log.write(self._custody.folder, remark)
        for record, job in earlier.items():
            jobs.end_record(record, job, grace)
        if self._service.main_pid:
            processes.end(lambda: processes.alive(filter(copies.is_ours, history.old)), grace)
        for survivor in processes.alive(history.old):
            raise not_stopped(
                f"{processes.named(survivor)} of {self._service.name} is still running "
                f"{patience:g}s after it was told to stop. End it, and mend how it is stopped."
            )
        history.old_is_gone |= bool(history.old)

    def _cutoff(self) -> float:
        """Starts from this moment on belong to the new copy."""
        return self._history.start or float("inf")

    def _goes_down(self, probes: tuple[a.Probe, ...], seconds: float) -> bool:
        return bool(probes) and self._poll(lambda: bool(self._copies.failing(probes)), seconds)

    def _see_ready_fall(self, action: a.Halt, suspects: list[Entry]) -> None:
        """A copy that we did not start is known to be gone only once it no longer answers."""
        history = self._history
        if not action.timeout or not action.probes:
            history.old_is_gone |= self._service.has_stopped_checks
            return
        # A check that is a command may not look at the server at all, and so never fail.
        if history.ready_falls or any(isinstance(p.source, a.Fetch) for p in action.probes):
            if not self._goes_down(action.probes, action.timeout):
                raise not_stopped(
                    f"{action.name} is still ready {action.timeout:g}s after "
                    f"`{action.stop.label}`. {_ADVICE}"
                )
            history.ready_falls = True
        elif history.ready_falls is None:
            is_local = bool(self._copies.answering())
            self._wait_for_found_copy([] if is_local else suspects, is_local, action.timeout)
            history.ready_falls = self._goes_down(action.probes, _GOING_DOWN)
        history.old_is_gone |= history.ready_falls

    def _wait_for_found_copy(self, suspects: list[Entry], is_local: bool, seconds: float) -> None:
        """Waits for `ready` to fail, as long as there is anything here that could be answering."""

        def fell_or(enough: int) -> bool:
            gone = len(suspects) - len(processes.alive(suspects))
            return bool(self._copies.failing()) or (not is_local and gone >= enough)

        suspects = list(dict.fromkeys(suspects))
        # Once one has ended, the stop has found its mark, and the others may be bystanders.
        self._poll(lambda: fell_or(min(1, len(suspects))), seconds)
        self._poll(lambda: is_local or fell_or(len(suspects)), min(seconds, _BENEFIT_OF_DOUBT))
        self._history.old_is_gone |= len(processes.alive(suspects)) < len(suspects)

    def launch(self, action: a.Launch) -> None:
        """Runs the start command, or the `restart` command that does both."""
        history = self._history
        with self._stopping() if action.restarts else nullcontext():
            servers = self._servers() if action.restarts else []
            self._note_start()
            self._run_start(action)
            if action.restarts and history.old:
                overlapped = bool(processes.alive(servers))
                self._end_old_copy(servers, asked=True)
            else:
                overlapped = self._outwait_answerer(action)
        self._copies.save()
        if overlapped and not self._new() and not history.adopted:
            self._run_start(action)  # it found its port taken

    def _note_start(self) -> None:
        """Marks the moment from which processes belong to the new copy."""
        # The kernel dates processes in ticks, so the old copy's last must have passed.
        clock.poll(lambda: all(e.ticks < clock.ticks() for e in self._history.old), 1.0)
        self._history.start = clock.ticks()
        self._copies.save()

    def _new(self) -> list[Entry]:
        launches = self._copies.launches().values()
        ours = (job for job in launches if job.ticks >= self._cutoff())
        return [member for job in ours for member in processes.members(job)]

    def _outwait_answerer(self, action: a.Launch) -> bool:
        """What held the port before the stop may still hold it, and be the old copy, or a proxy.

        Waits until that is clear. True if it was the old copy, and the new one met it.
        """
        copies, history, was_left = self._copies, self._history, bool(self._new())
        is_clear = history.old or history.answerer_stays or self._service.has_stopped_checks
        stale = (
            [] if is_clear or (history.ready_falls and not was_left) else copies.stale_listeners()
        )
        if not stale:
            return False
        before = sockets.holders(stale)

        def is_a_proxy() -> bool:
            if history.ready_falls and not copies.failing():
                return True
            if was_left:
                return bool(sockets.held_by(self._new(), sockets.listeners()))
            return any(each not in before for each in sockets.holders(stale))  # or has reloaded

        patience = self._service.patience if was_left else _BENEFIT_OF_DOUBT
        if action.restarts or was_left:
            self._poll(
                lambda: not copies.stale_listeners() or is_a_proxy(),
                min(patience, self._service.patience),
            )
        if not copies.stale_listeners():
            history.old_is_gone = True
            return was_left
        if self._new() or (action.restarts and not was_left):
            history.answerer_stays = True
        elif not history.ready_falls:
            raise not_stopped(
                f"what answered for {action.name} on port {stale[0].port} still does, and "
                f"`{action.start.label}` has left nothing running. {_ADVICE}"
            )
        return False

    def _run_start(self, action: a.Launch) -> None:
        was_down = bool(self._copies.failing(action.probes))
        began = last_down = last_asked = clock.uptime()

        def has_served() -> bool:
            nonlocal last_down, last_asked, was_down
            now = clock.uptime()
            if now - last_asked < min(5.0, 1 + (now - began) / 10):
                return False
            if self._copies.failing(action.probes):
                was_down, last_down = True, clock.uptime()
            last_asked = clock.uptime()
            return was_down and now - last_down > _IN_THE_FOREGROUND

        found = self._history.found if self._history.found_is_sure else None
        # Under a shell of its own: a server that was our child would stay a zombie once stopped.
        start = dataclasses.replace(
            action.start,
            argv=("sh", "-c", '"$@"; exit', "sh", *action.start.argv),
            env={**_variables_as_found(found, self._service, action), **action.start.env},
        )
        context = self._context._replace(
            remember_as=spawned_label(action.name),
            has_served=has_served,
            output=found.output if found else "",
        )
        run_or_refuse(start, context)


def _variables_as_found(
    found: Portrait | None, service: a.Watched, action: a.Launch
) -> dict[str, str | None]:
    """The login that runs `start` may have other values than the service was found with."""
    if found is None or found.env is None:
        return {}
    values = {name: found.env.get(name) for name in service.variables if name not in action.flipped}
    # A script may add to a list such as PATH, and would then do so twice.
    return {name: value for name, value in values.items() if not set(value or "") & {":", " "}}


def wait(action: a.Await, context: jobs.Context) -> None:
    """Waits until the probes pass."""
    if not clock.poll(lambda: not failing(action.probes, context), action.timeout):
        late = failing(action.probes, context)
        if late:
            kind: Trouble = "not_stopped" if action.is_stop else "failed"
            raise Refused(kind, f"{late.name} did not pass within {action.timeout:g}s.")
