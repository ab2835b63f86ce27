"""Carries out actions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import actions as a
from . import copies, jobs, lifecycle, own_log, wire
from .containers import Containers
from .custody import Custody
from .lifecycle import Restart
from .messages import Refused


class Performer:
    """Carries out actions under one custody, and writes each to the keeper's log."""

    def __init__(self, custody: Custody, context: jobs.Context) -> None:
        self._custody = custody
        self._context = context
        self._ways: dict[type, Callable[[Any], object]] = {
            a.Exec: lambda action: lifecycle.run_or_refuse(action, context),
            a.Spawn: lambda action: lifecycle.spawn(action, custody, context),
            a.Launch: lambda action: Restart(action.name, custody, context).launch(action),
            a.Halt: lambda action: Restart(action.name, custody, context).halt(action),
            a.Await: lambda action: lifecycle.wait(action, context),
            a.Owe: lambda action: custody.owe(action.undo, action.steps),
            a.Forgive: lambda action: custody.forgive(action.undo),
            a.Vouch: lambda action: self.copies(action.name).vouch(),
            a.Doubt: lambda action: copies.doubt(custody, action.name),
            a.Tries: lambda action: custody.set_tries(action.count),
            a.Kill: self._kill,
            a.Write: self._write,
            a.Settle: self._settle,
            a.Confirm: lambda action: self.copies(action.name).confirm(action),
            a.Attempt: self._attempt,
        }

    def copies(self, name: str) -> copies.Copies:
        """The copies of this service, as the custody knows them."""
        service = self._custody.service(name)
        kind = Containers if service.container else copies.Copies
        return kind(self._custody, service, self._context)

    def perform(self, action: a.Action) -> None:
        """Carries out one action. Raises Refused or OSError if it fails."""
        own_log.write(self._custody.folder, wire.summary(action))
        try:
            self._ways[type(action)](action)
        except (Refused, OSError) as error:
            own_log.write(self._custody.folder, f"  failed: {error}")
            raise

    def run_steps(self, undo: a.Undo) -> None:
        """Runs an undo's steps. It does not record that the undo is no longer owed."""
        not_stopped = None
        for step in self._custody.steps_of(undo):
            try:
                self.perform(step)
            except Refused as refusal:
                if refusal.kind != "not_stopped":
                    raise not_stopped or refusal from None
                # Start it all the same: what answers may be something else.
                not_stopped = not_stopped or refusal
        if not_stopped:
            raise not_stopped

    def _kill(self, action: a.Kill) -> None:
        label = copies.spawned_label(action.name)
        if any(service.name == action.name for service in self._custody.arm.services):
            self.copies(action.name).disown_supervised()
        jobs.end_recorded(self._custody.jobs, label, action.grace)

    def _write(self, action: a.Write) -> None:
        self._custody.files[action.path].write(
            action.data, lambda: self._custody.unmark_all(copies.UNTOUCHED)
        )

    def _settle(self, action: a.Settle) -> None:
        if self._custody.owes_any((action.undo,)):
            self.run_steps(self._custody.undos[action.undo])
            self._custody.forgive(action.undo)

    def _attempt(self, action: a.Attempt) -> None:
        try:
            self.perform(action.action)
        except Refused:  # which is in the log
            if action.otherwise:
                self.perform(action.otherwise)
