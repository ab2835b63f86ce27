"""Answers one request."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

from . import backups, disk, jobs, locks, logs, processes, watchdog
from . import messages as m
from .custody import ARMED, OPEN, Custody, ended
from .examine import examine
from .files import MAX_SIZE
from .layout import RECORD, custodies
from .lifecycle import run_or_refuse, spawned_label
from .perform import perform
from .restore import finish, hold, restore


def answer(request: object, program: str, gone: Callable[[], bool]) -> object:
    """`program` is the keeper's own source. `gone` tells whether the asker has hung up."""
    if isinstance(request, m.Examine):
        return _examine(request, gone)
    if isinstance(request, m.Keep):
        return backups.keep(Custody(request.custody))
    if isinstance(request, (m.Restore, m.Hold, m.Release)):
        return _wind_up(request)
    if isinstance(request, m.Arm):
        _arm(request, program)
    elif isinstance(request, m.Prove):
        _prove(request, gone)
    elif isinstance(request, m.Do):
        _do(request, gone)
    elif isinstance(request, m.Verify):
        _verify(request, gone)
    elif isinstance(request, m.Renew):
        custody = Custody(request.custody)
        custody.renew(request.lease)
        watchdog.ensure(custody)
    else:
        return _look(request)
    return None


def _examine(request: m.Examine, gone: Callable[[], bool]) -> m.Seen:
    context = jobs.Context(unwanted=gone)
    if request.custody:
        custody, context = _open(request.custody, gone)
        # Leased jobs run one at a time, so any other was orphaned by a link that went silent.
        jobs.end_recorded(custody.path("jobs"), "job", grace=2.0)
    return examine(request.source, context, request.patterns, request.keep, request.lasting)


def _look(request: object) -> object:
    if isinstance(request, m.Hello):
        return m.About(watchdog.user_name(), os.uname().nodename, watchdog.best_kind(), custodies())
    if isinstance(request, m.ReadFile):
        return _read_file(request.path)
    if isinstance(request, m.RealFolder):
        return os.path.realpath(disk.expand(request.path))
    if isinstance(request, m.Holder):
        return locks.holder(request.locks)
    if isinstance(request, m.MarkLog):
        return logs.mark(request.path)
    if isinstance(request, m.Spawned):
        return jobs.running(os.path.join(request.custody, "jobs"), spawned_label(request.name))
    if isinstance(request, m.Tree):
        return processes.describe_tree(request.pid, request.variables)
    assert isinstance(request, m.ReadBackup)
    return backups.read(request.custody)


def _read_file(name: str) -> m.FileSeen:
    path = os.path.realpath(disk.expand(name))
    if os.path.exists(path):
        if not os.path.isfile(path):
            raise m.Refused("denied", f"{path} is not a regular file.")
        if os.path.getsize(path) > MAX_SIZE:
            raise m.Refused("denied", f"{path} is over the limit of {MAX_SIZE >> 20} MB.")
    return m.FileSeen(path, disk.read(path))


def _arm(arm: m.Arm, program: str) -> None:
    if not sys.platform.startswith("linux"):
        raise m.Refused("denied", "the keeper needs Linux. Name a Linux host with `ssh`.")
    custody = Custody.create(arm, program, watchdog.best_kind())
    watchdog.ensure(custody)
    with custody.alone():
        locks.take(arm.locks, custody.folder, arm.holder)
        for file in custody.files.values():
            file.save()
        disk.mark(custody.path(ARMED))
        disk.mark(custody.path(OPEN))


def _open(folder: str, gone: Callable[[], bool]) -> tuple[Custody, jobs.Context]:
    custody = Custody(folder)
    if not custody.is_open():
        raise ended()
    return custody, custody.context(lambda: gone() or not custody.is_open())


def _prove(request: m.Prove, gone: Callable[[], bool]) -> None:
    custody, context = _open(request.custody, gone)
    with custody.alone():
        for path in request.files:
            custody.files[path].prove()
        for command in request.commands:
            try:
                run_or_refuse(command, context)
            except m.Refused as refusal:
                advice = "This user may not restart it. Set `sudo: true` on the host, or allow it."
                raise m.Refused("denied", f"{refusal} {advice}") from refusal


def _do(request: m.Do, gone: Callable[[], bool]) -> None:
    custody, context = _open(request.custody, gone)
    with custody.alone():
        for action in request.actions:
            if context.unwanted():
                raise ended()
            perform(action, custody, context)


def _verify(request: m.Verify, gone: Callable[[], bool]) -> None:
    custody, _ = _open(request.custody, gone)
    for path, expected in request.files.items():
        if disk.digest(disk.read(path)) != expected:
            _open(request.custody, gone)  # our own restore may have begun this instant
            raise m.Refused("edited", custody.files[path].edit_report())


def _wind_up(request: m.Restore | m.Hold | m.Release) -> m.Restored:
    folder = request.custody
    try:
        custody = Custody(folder)
        if isinstance(request, m.Restore):
            return restore(custody, request.only, request.again, request.accept_edits)
        if isinstance(request, m.Hold):
            hold(custody, request.owe)
            return m.Restored(held=True)
        finish(custody)
    except (m.Refused, FileNotFoundError):
        if os.path.exists(os.path.join(folder, RECORD)):
            raise
    watchdog.sweep(folder)
    return m.Restored(held=False)
