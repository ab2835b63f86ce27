"""Stops and starts a service, so that no old copy is left to answer for the new one."""

from __future__ import annotations

import dataclasses
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from . import actions as a
from . import clock, disk, jobs, processes, sockets
from .copies import Copies, not_stopped, spawned_label
from .custody import LEASE, OPEN, Custody, ended
from .examine import examine, failing
from .layout import log_of, status_of
from .messages import Refused, Trouble
from .processes import Entry

_GOING_DOWN = 3.0  # a stop command often returns before the server has let go of its port
_IN_THE_FOREGROUND = 5.0  # a start command that still runs this long after ready is the server
_BENEFIT_OF_DOUBT = 15.0  # how long a process that may or may not be the old copy is waited for
_HELPERS_GRACE = 10.0  # from SIGTERM to SIGKILL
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
    """Starts a program that stays, such as a `process` service, and puts it on record."""
    path, label = log_of(custody.folder, action.name), spawned_label(action.name)
    disk.remove(path)
    program, status = action.program, status_of(custody.folder, action.name)
    if action.reports:
        disk.remove(status)
        program = dataclasses.replace(program, argv=(*program.argv, status, custody.path(LEASE)))
    with open(path, "ab") as log, jobs.as_input(program.stdin) as stdin:
        streams = {"stdin": stdin, "stdout": log, "stderr": log}
        process, job = jobs.start(program, context, label, True, **streams)
    if job not in jobs.recorded(custody.jobs, label).values():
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
        copies = self._copies
        copies.begin_restart()
        try:
            yield
        finally:
            copies.note_whether_found_went()
            copies.save()

    def halt(self, action: a.Halt) -> None:
        """Runs the stop command, and sees that the old copy is gone."""
        history, is_managed = self._history, self._service.main_pid is not None
        with self._stopping():
            servers = self._servers()
            is_first = not history.old and history.ready_falls is None and not is_managed
            suspects = self._copies.suspects() if is_first else []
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
            if action.probes:
                self._see_ready_fall(action, suspects)

    def _servers(self) -> list[Entry]:
        """Those of the old copy that a stop is meant for. The rest may be only helpers."""
        old, launched = self._history.old, self._copies.launched()
        listening = sockets.held_by(old, sockets.listeners())
        return [each for each in old if each in listening or each not in launched]

    def _end_old_copy(self, servers: list[Entry], asked: bool) -> None:
        """Waits for it to go, if it was `asked` to. What is left is ended, if we started it."""
        copies, history, patience = self._copies, self._history, self._service.patience
        grace = patience
        if asked and servers:
            # Either only helpers are left, or the servers have had their time.
            grace = _HELPERS_GRACE if self._gone(servers, patience) else 2.0
        if asked and not processes.alive(servers):
            self._gone(history.old, _GOING_DOWN)
        if left := processes.alive(history.old):
            names = ", ".join(sorted({processes.name_of(each.pid) for each in left}))
            self._custody.remark(
                f"The stop of {self._service.name} left {names} running. bisect ends what it "
                "started, by force if need be."
            )
        for record, job in copies.launches().items():
            if job.ticks < self._cutoff():
                jobs.end_record(record, job, min(grace, patience))
        if self._service.main_pid:
            ours = list(filter(copies.is_ours, history.old))
            processes.end(lambda: ours, min(grace, patience))
        for survivor in processes.alive(history.old):
            raise not_stopped(
                f"{processes.named(survivor)} of {self._service.name} is still running "
                f"{patience:g}s after it was told to stop. End it, and mend how it is stopped."
            )
        history.old_ended |= bool(history.old)

    def _cutoff(self) -> float:
        """Starts from this moment on belong to the new copy."""
        return self._history.start or float("inf")

    def _goes_down(self, probes: tuple[a.Probe, ...], seconds: float) -> bool:
        return bool(probes) and self._poll(lambda: bool(self._copies.failing(probes)), seconds)

    def _see_ready_fall(self, action: a.Halt, suspects: list[Entry]) -> None:
        """A copy that we did not start is known to be gone only once it no longer answers."""
        history = self._history
        # A check that is a command may not look at the server at all, and so never fail. With
        # `stopped` checks, other replicas may rightly go on answering.
        is_http = any(isinstance(probe.source, a.Fetch) for probe in action.probes)
        if action.timeout and (history.ready_falls or is_http):
            if not self._goes_down(action.probes, action.timeout):
                raise not_stopped(
                    f"{action.name} is still ready {action.timeout:g}s after "
                    f"`{action.stop.label}`. {_ADVICE}"
                )
            history.ready_falls = history.ready_fell = True
        elif history.ready_falls is None:
            self._wait_for_found_copy(suspects)
            history.ready_falls = history.ready_fell = self._goes_down(action.probes, _GOING_DOWN)
        elif history.ready_falls:
            history.ready_fell = self._goes_down(action.probes, _BENEFIT_OF_DOUBT)

    def _wait_for_found_copy(self, suspects: list[Entry]) -> None:
        """Waits for `ready` to fail, while anything here could be the copy that answers."""
        copies, patience = self._copies, self._service.patience
        if copies.answering():
            holders = sockets.holders(copies.answering())
            is_likely = not self._service.has_stopped_checks or {*holders} & {*suspects}
            seconds = patience if is_likely else min(patience, _BENEFIT_OF_DOUBT)
            self._goes_down(self._service.ready, seconds)
            return

        def fell_or_ended(count: int) -> bool:
            return len(suspects) - len(processes.alive(suspects)) >= count or bool(copies.failing())

        # Once one has ended, the stop has found its mark, and the others may be bystanders.
        self._poll(lambda: fell_or_ended(min(1, len(suspects))), patience)
        self._poll(lambda: fell_or_ended(len(suspects)), min(patience, _BENEFIT_OF_DOUBT))
        self._history.old_ended |= len(processes.alive(suspects)) < len(suspects)

    def launch(self, action: a.Launch) -> None:
        """Runs the start command, or the `restart` command that does both."""
        history = self._history
        with self._stopping() if action.restarts else nullcontext():
            servers = self._servers() if action.restarts else []
            suspects = self._copies.suspects() if action.restarts and not history.old else []
            self._note_start()
            self._run_start(action)
            has_started = bool(self._new())
            met_old_copy = bool(processes.alive(servers))
            if action.restarts and history.old and not self._hands_over(servers):
                self._end_old_copy(servers, asked=True)
            met_old_copy |= (
                self._wait_out_old_listener(action, has_started, suspects) and has_started
            )
        self._copies.save()
        if met_old_copy and not self._new() and not history.adopted:
            self._run_start(action)  # it found its port taken

    def _hands_over(self, servers: list[Entry]) -> bool:
        """True if the old copy has given up its ports, and may go on serving its connections.

        That is how a graceful `restart` works. The restore leaves no such copy behind.
        """
        history = self._history

        def has_let_go() -> bool:
            return not sockets.held_by(servers, sockets.listeners())

        is_ours = {*history.old} <= {*self._copies.launched()}
        if not (servers and is_ours and self._custody.has(OPEN) and self._new()):
            return False
        if not self._poll(has_let_go, _GOING_DOWN) or not processes.alive(servers):
            return False
        history.retiring += processes.alive(history.old)
        history.old, history.old_ended = [], True
        return True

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

    def _wait_out_old_listener(
        self, action: a.Launch, has_started: bool, suspects: list[Entry]
    ) -> bool:
        """A socket from before the stop may still be on the port that `ready` asks.

        It is the old copy's or a proxy's. This waits until it goes, and then returns True, or until
        `ready` has failed and passes again through it, which only a proxy does.
        """
        copies, history = self._copies, self._history
        # A command that starts nothing may return long before a supervisor has replaced the copy.
        is_slow = action.restarts and not has_started and (history.ready_falls or history.replaces)
        stale = copies.stale_listeners()
        if not stale or (history.is_proxied and not is_slow):
            return False
        earlier = sockets.holders(stale)
        behind = [each for each in suspects if each not in earlier]

        def is_decided() -> bool:
            if not copies.stale_listeners():
                return True
            if copies.failing():
                history.ready_falls = history.ready_fell = True
                return bool(history.is_proxied)
            if has_started:  # it may take the socket over, as HAProxy can
                return history.ready_fell or bool(sockets.held_by(self._new(), stale))
            if processes.alive(behind) != behind:
                history.replaces = history.old_ended = True
                return True
            return history.ready_fell or not {*sockets.holders(stale)} <= {*earlier}  # a reload

        patience = self._service.patience
        self._poll(is_decided, patience if has_started else min(patience, _BENEFIT_OF_DOUBT))
        if not copies.stale_listeners():
            history.old_ended = True
            return True
        is_explained = history.ready_fell or self._service.has_stopped_checks
        if self._new() or is_explained or (action.restarts and not has_started):
            history.is_proxied |= not copies.failing()
            return False
        raise not_stopped(
            f"what answered for {action.name} on port {stale[0].port} still does, and "
            f"`{action.start.label}` has left nothing running. {_ADVICE}"
        )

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

        found = self._copies.found
        # Under a shell of its own: a server that was our child would stay a zombie once stopped.
        start = dataclasses.replace(
            action.start,
            argv=("sh", "-c", '"$@"; exit', "sh", *action.start.argv),
            env={**self._copies.carried(action.flipped), **action.start.env},
        )
        context = self._context._replace(
            remember_as=spawned_label(action.name),
            has_served=has_served,
            output=found.output if found else "",
        )
        run_or_refuse(start, context)
        self._copies.disown_supervised()


def wait(action: a.Await, context: jobs.Context) -> None:
    """Waits until the probes pass."""
    if not clock.poll(lambda: not failing(action.probes, context), action.timeout):
        late = failing(action.probes, context)
        if late:
            kind: Trouble = "not_stopped" if action.is_stop else "failed"
            raise Refused(kind, f"{late.name} did not pass within {action.timeout:g}s.")
