"""Unpacks what a release stored, so that today's code can be tried on it.

Each archive is the folder /srv/example of ops@host.example, byte for byte as the release left it:
the plan, the campaign folder `campaign`, the keeper's folder `state`, and a small HTTP server in
`app` that answers with the settings that it started with. They are archives because git stores
neither repositories, modes nor empty folders. `tar -tzf` lists one.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import zlib
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.support.cli import bisect, events
from tests.support.machine import processes_in
from tests.support.waiting import eventually


def relocate(folder):
    """Makes the records in `folder` name it, in place of /srv/example."""
    for file in folder.rglob("*.json*"):
        text = file.read_text().replace("/srv/example", str(folder))
        if file.suffix == ".jsonl":
            bodies = [line.rpartition(', "crc": ')[0] for line in text.splitlines()]
            text = "".join(f'{body}, "crc": {zlib.crc32(body.encode())}}}\n' for body in bodies)
        file.write_text(text)


class Sample:
    """One archive, unpacked in `folder`. On exit, all that runs there is ended."""

    def __init__(self, archive, folder):
        self.folder, self.app, self.campaign = folder, folder / "app", folder / "campaign"
        self.conf = self.app / "server.conf"
        folder.mkdir()
        unpack = ["tar", "--no-same-owner", "-xzf", Path(__file__).parent / archive, "-C", folder]
        subprocess.run(unpack, check=True, timeout=60)
        relocate(folder)
        (folder / "bin/python3").symlink_to(os.path.realpath(sys.executable))
        (self.app / "server.pid").unlink()  # it may be a stranger's id on this machine
        host, port = (self.app / "address").read_text().split()
        self._address = (host, int(port))
        self.environment = {
            "HOME": str(folder),
            "PATH": f"{folder}/bin:/usr/bin:/bin",
            "BISECT_STATE_DIR": str(folder / "state"),
        }

    def __enter__(self):
        # The address is part of the plan's fingerprint, so tests of one sample take turns with it.
        with ExitStack() as stack:
            turn = stack.enter_context(socket.socket(socket.AF_UNIX))
            eventually(lambda: _binds(turn, f"\0bisect-tests-{self._address}"), 280)
            with socket.socket() as trial:
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                assert _binds(trial, self._address), f"another program is on {self._address}"
            stack.enter_context(_cleaned_up(self.folder, turn))
            self._cleanups = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanups.close()

    def start(self, **variables):
        """Starts the server on the files as they lie, which may be flipped."""
        env = self.environment | variables
        subprocess.run(["sh", "start.sh"], cwd=self.app, env=env, check=True, timeout=60)
        return eventually(self.running)

    def running(self):
        """What the server says that it runs with, or None if it is down."""
        with suppress(ConnectionError), socket.create_connection(self._address, 60) as server:
            server.sendall(b"GET / HTTP/1.0\r\n\r\n")
            with server.makefile() as answer:
                return json.loads(answer.read().partition("\n\n")[2] or "null")

    def bisect(self, command, *flags):
        env = os.environ | self.environment
        return bisect(command, "campaign", *flags, cwd=self.folder, env=env)

    def events(self):
        return events(self.campaign)

    def assert_serves(self, cache):
        """The file and the server have this `cache` and all else as found, and nothing is held."""
        assert self.conf.read_text() == f"cache {cache}\nworkers 4\n"
        running = self.running() or {}
        wanted = {"cache": cache, "workers": "4", "traced": False, "mode": None}
        assert {name: running.get(name) for name in wanted} == wanted
        assert not list(self.folder.glob("state/custody/*"))
        assert not (self.campaign / "custody.json").exists()


def _binds(sock, address):
    try:
        sock.bind(address)
    except OSError:
        return False
    return True


def end_processes(folder):
    """Kills all that runs in `folder`, and whatever that starts in the meantime."""

    def none_left():
        left = processes_in(folder)
        for pid in left:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not left

    eventually(none_left)


@contextmanager
def _cleaned_up(folder, turn):
    """Ends the processes in `folder` on exit, and also if the tests themselves are killed.

    A server that outlived them would keep the sample's address from every later run.
    """
    on_eof = (
        "import os, sys; sys.stdin.read(); from tests.stored.samples import end_processes; "
        "end_processes(os.environ['SAMPLE'])"
    )
    with subprocess.Popen(
        [sys.executable, "-c", on_eof],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"SAMPLE": str(folder)},
        stdin=subprocess.PIPE,
        pass_fds=[turn.fileno()],
        start_new_session=True,
    ) as cleaner:
        try:
            yield
        finally:
            cleaner.kill()
            end_processes(folder)
