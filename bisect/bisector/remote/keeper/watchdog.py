"""The process that outlives the controller, and restores when the lease runs out."""

from __future__ import annotations

import fcntl
import getpass
import itertools
import os
import shutil
import subprocess
import sys
import time
import traceback
from contextlib import suppress

from . import clock, disk, locks, outputs, own_log
from .actions import FILES
from .custody import Custody, turn_of
from .layout import RECORD
from .messages import Refused, Restore, Restored
from .perform import Performer
from .restore import finish, hold, restore

NEEDS_A_PERSON = 4
OTHERS_ARE_DONE = "--others-are-restored"

_FLAGS = ("-I", "-S", "-B", "-X", "utf8")  # the host's own packages and locale stay out of it
_UNIT = """[Unit]
Description=bisect keeper: restores this host if its controller goes away
After=network.target
StartLimitIntervalSec=0

[Service]
ExecStart={python} {flags} {program} watch
Restart=always
RestartSec=1
RestartPreventExitStatus=0 4
# A daemon that a restore starts must outlive this unit.
KillMode=process

[Install]
WantedBy={target}
"""


def best_kind() -> str:
    """How a watchdog can run here: as a "system" or "user" unit, or as a plain "process"."""
    if not os.path.isdir("/run/systemd/system"):
        return "process"
    if os.geteuid() == 0:
        return "system"
    # Without lingering, a user's manager ends with the last login.
    return "user" if os.path.exists(f"/var/lib/systemd/linger/{user_name()}") else "process"


def user_name() -> str:
    """The name of the user that the keeper runs as, or else the id."""
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return str(os.getuid())


def _unit_file(folder: str) -> str:
    root = "/etc/systemd/system" if os.geteuid() == 0 else "~/.config/systemd/user"
    return os.path.expanduser(f"{root}/bisect-keeper-{os.path.basename(folder)}.service")


def _systemctl(*words: str) -> str:
    """Runs systemctl for this user. Returns its complaint, if it fails."""
    scope = [] if os.geteuid() == 0 else ["--user"]
    env = {"XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}", **os.environ}
    done = subprocess.run(
        ["systemctl", *scope, *words], env=env, stdin=subprocess.DEVNULL, capture_output=True
    )
    return done.stderr.decode(errors="replace").strip() if done.returncode else ""


def _quoted(path: str) -> str:
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("%", "%%"), ("$", "$$")):
        path = path.replace(special, escaped)
    return f'"{path}"'


def _liveness_file(folder: str) -> int:
    """The watchdog holds a lock on this file for as long as it lives."""
    return os.open(os.path.join(folder, "watchdog"), os.O_RDWR | os.O_CREAT, 0o600)


def _lives(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    return False


def _becomes(descriptor: int, alive: bool, seconds: float) -> bool:
    return clock.poll(lambda: _lives(descriptor) == alive, seconds)


def ensure(custody: Custody) -> None:
    """Starts the custody's watchdog unless it runs. Raises Refused if it does not start."""
    descriptor = _liveness_file(custody.folder)
    try:
        if not _lives(descriptor):
            complaint = _launch(custody)
            if complaint or not _becomes(descriptor, True, 20):
                raise Refused("broken", f"the keeper's watchdog does not start. {complaint}")
    finally:
        os.close(descriptor)


def _launch(custody: Custody) -> str:
    """Starts the watchdog as a process or a unit. Returns systemd's complaint, if it has one."""
    program = custody.path("keeper.py")
    if custody.watchdog == "process":
        null = subprocess.DEVNULL
        argv = [sys.executable, *_FLAGS, program, "watch"]
        with open(own_log.open_log(custody.folder), "ab") as log:
            subprocess.Popen(
                argv, stdin=null, stdout=null, stderr=log, cwd="/", start_new_session=True
            )
        return ""
    unit = _unit_file(custody.folder)
    text = _UNIT.format(
        python=_quoted(sys.executable),
        flags=" ".join(_FLAGS),
        program=_quoted(program),
        target="multi-user.target" if custody.watchdog == "system" else "default.target",
    )
    os.makedirs(os.path.dirname(unit), exist_ok=True)
    disk.replace(unit, text.encode(), 0o644)
    return _systemctl("enable", "--now", os.path.basename(unit))


def sweep(folder: str, wait: bool = True) -> None:
    """Removes what a finished custody leaves. Safe to repeat, and to run twice at once."""
    locks.drop(folder)
    outputs.tidy(folder)
    unit = _unit_file(folder)
    if wait:
        with suppress(OSError):
            descriptor = _liveness_file(folder)
            _becomes(descriptor, False, 5)
            os.close(descriptor)
    if os.path.exists(unit):
        _systemctl("disable", "--no-reload", os.path.basename(unit))
        disk.remove(unit)
        _systemctl("daemon-reload")
        _systemctl("reset-failed", os.path.basename(unit))
    shutil.rmtree(folder, ignore_errors=True)


def watch(folder: str) -> int:
    """Runs the watchdog: waits for the lease to run out, and then restores."""
    descriptor = _liveness_file(folder)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    with suppress(Refused):  # the custody is over
        custody = Custody(folder)
        while custody.has(RECORD) and not custody.is_held and not custody.lapsed():
            time.sleep(0.1)
        if custody.has(RECORD) and custody.is_held:
            return NEEDS_A_PERSON
        _await_turn(custody)
    return restore_alone(folder, may_wait=True)


def _await_turn(custody: Custody) -> None:
    """Puts the files back, and lets other replicas restart first while this one serves."""
    turn = turn_of(custody.folder)
    names = [undo.service for undo in custody.owed() if undo.service]
    if not (turn and names) or custody.kept:
        return
    own_log.write(custody.folder, f"waiting {turn:.0f}s for the turn of this replica")
    performer, until = Performer(custody, custody.context()), clock.uptime() + turn

    def is_due() -> bool:
        judged = (performer.copies(name) for name in names if custody.service(name).ready)
        return not (custody.has(RECORD) and all(each.is_serving() for each in judged))

    with suppress(OSError):  # the restore itself will meet it again, and say so
        custody.end_lease()
        restore(custody, Restore(custody.folder, only=FILES))
        while (left := until - clock.uptime()) > 0 and not is_due():
            time.sleep(min(left, 1.0))


def restore_alone(folder: str, may_wait: bool, others_are_done: bool = False) -> int:
    """Restores with no controller. Returns the exit code."""
    try:
        custody = Custody(folder)
        own_log.write(folder, "restoring with no controller")
        custody.end_lease()
        os.environ.update(custody.env)  # so that `~` and `.` mean what they did when it was armed
        with suppress(OSError):
            os.chdir(custody.login)
        problems = _restore_fully(custody, may_wait, others_are_done)
        if problems:
            hold(custody)
            own_log.write(folder, "left for a person")
            print("\n".join(problems), file=sys.stderr)
            return NEEDS_A_PERSON
        finish(custody)
    except Exception as error:
        is_over = not os.path.exists(os.path.join(folder, RECORD))  # a controller finished it
        if not (is_over and isinstance(error, (Refused, FileNotFoundError))):
            own_log.write(folder, traceback.format_exc())
            raise
    sweep(folder, wait=False)
    return 0


def _restore_fully(custody: Custody, may_wait: bool, others_are_done: bool) -> list[str]:
    """Returns what keeps the host from being known to be as found."""
    undone = tuple(custody.arm.peers) if others_are_done else ()

    def with_tries(can_wait: bool) -> Restored:
        request = Restore(custody.folder, undone=undone, can_wait=can_wait)
        for number in itertools.count(1):
            # Afresh each time: a controller may have been at work in between.
            restored = restore(Custody(custody.folder), request, is_last=not can_wait)
            if not restored.failed or number >= restored.tries:
                break
        return restored

    def awaited() -> list[str]:
        hosts = {host for undo in custody.owed() for host in undo.hosts}
        return sorted(host for host in hosts - {*undone} if not custody.sees_undone(host))

    restored = with_tries(can_wait=may_wait)
    if may_wait and restored.waiting:
        own_log.write(custody.folder, f"waiting for {', '.join(awaited())}")
        theirs = max((undo.hosts_take for undo in custody.owed()), default=0.0)
        clock.poll(lambda: not awaited(), theirs)
        restored = with_tries(can_wait=False)
    if restored.waiting and not restored.problems:
        hosts = ", ".join(awaited()) or "other hosts"
        return [
            f"`{restored.waiting[0]}` has run, but must come after the undos on {hosts}, which "
            "cannot be seen from here. Run `bisect restore`. Or restore those hosts, and run "
            f"this with {OTHERS_ARE_DONE}."
        ]
    return list(restored.problems)
