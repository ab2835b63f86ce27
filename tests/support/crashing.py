"""Runs `bisect` so that it is killed at a chosen durable write, wherever that write is made.

Every durable write ends in fsync. The trap replaces fsync in the controller, and is sent along
with the keeper's source, so the product has no hook for it.
"""

import multiprocessing
import os
import random
import signal
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.support.machine import is_alive
from tests.support.toy import CONF
from tests.support.waiting import eventually

CONTROLLER, KEEPER = "c", "k"  # who made a write. The watchdog counts as a keeper
_LONGEST_RUN = 240

_TRAP = """
import os, signal

def _started(pid):
    with open(f"/proc/{pid}/stat") as file:
        return file.read().rpartition(")")[2].split()[19]

def _fsync(descriptor):
    with open(TRAP + "/writes", "ab", buffering=0) as writes:
        writes.write(WRITER.encode())
        if writes.tell() != AT:
            return
    os.symlink(str(os.getpid()), TRAP + "/fired")
    with open(TRAP + "/pids") as file:
        others = [line.split() for line in file] if EVERYONE else []
    for pid, started in others:
        try:
            if int(pid) != os.getpid() and _started(pid) == started:
                os.kill(int(pid), signal.SIGKILL)
        except OSError:
            pass
    os.kill(os.getpid(), signal.SIGKILL)

with open(TRAP + "/pids", "a") as _file:
    _file.write(f"{os.getpid()} {_started(os.getpid())}\\n")
os.fsync = _fsync
"""

# A keeper spends most of its start compiling its source, and the methods of its dataclasses. These
# runs start thousands, so they share what they have compiled. The code that runs is the same.
_COMPILE_ONCE = """
import builtins, dataclasses, marshal, os, sys

_store = f"{COMPILED}.{sys.implementation.cache_tag}"
_code = marshal.loads(open(_store, "rb").read()) if os.path.exists(_store) else {}

def compile(source, name, mode):
    if (source, name) not in _code:
        _code[source, name] = builtins.compile(source, name, mode, dont_inherit=True)
        with open(f"{_store}.{os.getpid()}", "wb") as file:
            marshal.dump(_code, file)
        os.replace(file.name, _store)
    return _code[source, name]

dataclasses.exec = lambda text, *spaces: exec(compile(text, "<string>", "exec"), *spaces)
"""

# Imports cost more than a short campaign, so each command is forked from a process that has them.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *("bisector.cli.main", "bisector.cli.wiring", "jinja2", "jsonschema"),
        "bisector.api.campaign",
        __name__,  # and with it pytest, which each child would import to find `_child`
    ]
)


@dataclass(frozen=True)
class Crash:
    """SIGKILL at durable write number `at`, counted from 1. The default never fires.

    `everyone` kills controller, keepers and watchdog together, not only the writer.
    """

    at: int = 0
    everyone: bool = False


@dataclass(frozen=True)
class Trapped:
    """How a command ended under the trap."""

    code: int
    writers: str  # CONTROLLER or KEEPER, for each durable write in turn
    crashed: bool  # the trap fired, and its victim was seen dead


def _child(arguments, folder, environment, python, compiled, trap, crash):
    from bisector.cli.main import main
    from bisector.hosts import bundle

    def source(writer):
        values = (trap, writer, crash.at, crash.everyone)
        return f"TRAP, WRITER, AT, EVERYONE = {values!r}\n{_TRAP}"

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.executable = python
    log = os.open("bisect.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.stdout = sys.stderr = open(1, "w", closefd=False)  # noqa: SIM115
    exec(source(CONTROLLER), {})
    bundle._LOADER = f"COMPILED = {compiled!r}\n{_COMPILE_ONCE}{source(KEEPER)}{bundle._LOADER}"
    main(arguments)


@cache
def _compiled():
    return tempfile.TemporaryDirectory(prefix="bisect-compiled-")


def run(toy, arguments, crash):
    """Runs one command under the trap, and returns its `Trapped`."""
    toy.save_plan()
    # A folder for each command: a custody stores the trap with the keeper, and that copy must not
    # count a later command's writes.
    trap = Path(tempfile.mkdtemp(prefix="trap-", dir=toy.home))
    (trap / "writes").touch()
    setting = (
        str(toy.home),
        dict(os.environ),
        sys.executable,
        _compiled().name + "/code",
        str(trap),
    )
    child = _FORKS.Process(target=_child, args=(arguments, *setting, crash))
    child.start()
    try:
        child.join(_LONGEST_RUN)
        assert child.exitcode is not None, f"still running after {_LONGEST_RUN}s:\n{log_of(toy)}"
    finally:
        child.kill()
    crashed = (trap / "fired").is_symlink()
    if crashed:
        victim = int(os.readlink(trap / "fired"))
        eventually(lambda: not is_alive(victim))
        assert victim != child.pid or child.exitcode == -signal.SIGKILL
    return Trapped(child.exitcode, (trap / "writes").read_text(), crashed)


def finish(toy, arguments):
    """Runs a command that must succeed. Returns who made each of its durable writes."""
    done = run(toy, arguments, Crash())
    assert done.code == 0, log_of(toy)
    return done.writers


def survive(toy, arguments, crash, states=(CONF,)):
    """Like `run`, and asserts that file and server end in one of `states`."""
    done = run(toy, arguments, crash)
    if crash.everyone and done.code < 0:  # nobody is left, as after a reboot without systemd
        finish(toy, ["restore"])
    toy.wait_for_the_keeper()
    conf = toy.conf.read_bytes()
    assert conf in states, (crash, log_of(toy))
    assert f"cache {toy.running()['cache']}".encode() in conf, (crash, log_of(toy))
    assert not list(toy.folder.glob(".*.bisect-*")), crash
    assert "Traceback" not in log_of(toy), log_of(toy)
    return done


def log_of(toy):
    """All that the commands under the trap have printed."""
    return (toy.home / "bisect.log").read_text()


def every_crash(writers, seed):
    """A crash at each of a command's writes. Four in ten kill every process."""
    assert set(writers) == {CONTROLLER, KEEPER}, "the trap must reach both"
    rng = random.Random(seed)
    return [Crash(at, everyone=rng.random() < 0.4) for at in range(1, len(writers) + 1)]


def some_crashes(writers, seed):
    """Four crashes: at a write of the controller and of a keeper, each alone and with everyone."""
    rng = random.Random(seed)
    return [
        Crash(rng.choice([at for at, each in enumerate(writers, 1) if each == writer]), everyone)
        for writer in (CONTROLLER, KEEPER)
        for everyone in (False, True)
    ]
