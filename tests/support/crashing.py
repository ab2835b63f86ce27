"""Runs `bisect` so that it is killed at a chosen durable write, wherever that write is made.

Every durable write ends in fsync. The trap replaces fsync in the controller, and is sent along
with the keeper's source, so the product has no hook for it.
"""

import multiprocessing
import os
import random
import sys
from dataclasses import dataclass

from tests.support.toy import CONF

_TRAP = """
import os, signal

def _started(pid):
    with open(f"/proc/{pid}/stat") as file:
        return file.read().rpartition(")")[2].split()[19]

def _fsync(descriptor):
    with open(COUNTER, "ab", buffering=0) as counter:
        counter.write(b".")
        if counter.tell() != AT:
            return
    with open(COUNTER + ".pids") as file:
        others = [line.split() for line in file] if EVERYONE else []
    for pid, started in others:
        try:
            if int(pid) != os.getpid() and _started(pid) == started:
                os.kill(int(pid), signal.SIGKILL)
        except OSError:
            pass
    os.kill(os.getpid(), signal.SIGKILL)

with open(COUNTER + ".pids", "a") as _file:
    _file.write(f"{os.getpid()} {_started(os.getpid())}\\n")
os.fsync = _fsync
"""

_FORKS = multiprocessing.get_context("forkserver")  # the imports cost more than a short campaign
_FORKS.set_forkserver_preload(
    ["bisector.cli.main", "bisector.cli.wiring", "bisector.campaign.running"]
)


@dataclass(frozen=True)
class Crash:
    """`everyone` kills controller, keepers and watchdog together, not only the writer."""

    at: int = 0
    everyone: bool = False


def _child(arguments, folder, environment, crash):
    from bisector.cli.main import main
    from bisector.hosts import bundle

    os.chdir(folder)
    os.environ.update(environment)
    log = os.open("bisect.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.stdout = sys.stderr = open(1, "w", closefd=False)  # noqa: SIM115
    trap = f"COUNTER, AT, EVERYONE = {f'{folder}/writes'!r}, {crash.at}, {crash.everyone}\n{_TRAP}"
    exec(trap, {})
    bundle._LOADER = trap + bundle._LOADER
    main(arguments)


def run(toy, arguments, crash):
    """Returns the exit code, and how many durable writes were made."""
    toy.save_plan()
    for name in ("writes", "writes.pids"):
        (toy.home / name).write_bytes(b"")
    child = _FORKS.Process(target=_child, args=(arguments, str(toy.home), dict(os.environ), crash))
    child.start()
    child.join()
    return child.exitcode, (toy.home / "writes").stat().st_size


def survive(toy, arguments, crash, states=(CONF,)):
    """Asserts that file and server end in one of `states`. Returns the exit, and if it crashed."""
    code, writes = run(toy, arguments, crash)
    log = (toy.home / "bisect.log").read_text
    if crash.everyone and code < 0:  # nobody is left to restore, as after a reboot without systemd
        assert run(toy, ["restore"], Crash())[0] == 0, log()
    toy.wait_for_the_keeper()
    conf = toy.conf.read_bytes()
    assert conf in states, log()
    assert f"cache {toy.running()['cache']}".encode() in conf, log()
    assert not list(toy.folder.glob(".*.bisect-*"))
    assert "Traceback" not in log()
    return code, writes >= crash.at


def crashes(seed, points):
    rng = random.Random(seed)
    return [Crash(at, everyone=rng.random() < 0.4) for at in points]
