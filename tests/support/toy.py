"""A toy service with a plan for it. Its failure needs `cache on`."""

import json
import os
import shlex
import shutil
import signal
from contextlib import suppress
from pathlib import Path

from tests.support.cli import Running, events
from tests.support.machine import processes_in
from tests.support.waiting import eventually

CONF = b"# The toy server\ncache on\nworkers 4\nstarts yes\n"
_START = "{python} -S server.py {port} >>server.log 2>&1 &\necho $! >server.pid\n"
_STOP = 'kill -9 "$(cat server.pid)"\n'


def key(name, to, **more):
    return {"file": "server.conf", "key": name, "to": to, **more}


class Toy:
    """`folder` is where this machine sees its files. `home` is where bisect is run from."""

    def __init__(self, folder, port, machine, home=None):
        self.folder, self.port, self.machine, self.home = folder, port, machine, home or folder
        self.dir = machine.inside(folder)
        self.conf = folder / "server.conf"
        self.campaign = self.home / ".bisect" / "toy"
        self._commands = []
        shutil.copytree(Path(__file__).with_name("toy_files"), folder)
        self.home.mkdir(exist_ok=True)
        self.conf.write_bytes(CONF)
        (folder / "start.sh").write_text(_START.format(python=machine.python, port=port))
        (folder / "stop.sh").write_text(_STOP)
        self.service = {
            "commands": {"start": "sh start.sh", "stop": "sh stop.sh"},
            "log": "server.log",
            "ready": ["answers"],
            "ready_within": "60s",
        }
        self.plan = {
            "version": 1,
            "name": "toy",
            "allow": "restart",
            "services": {"web": self.service},
            "checks": {"answers": {"http": f"http://127.0.0.1:{port}/"}},
            "repro": {},
            "toggles": {"cache": key("cache", "off"), "workers": key("workers", 1)},
            "search": {"confidence": 0.8},
            "gates": {},
        }
        self.fails_if("cache == 'on'")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        for command in self._commands:
            command.process.kill()
            command.process.wait(60)
        (self.folder / "hold").unlink(missing_ok=True)
        if (self.campaign / "custody.json").exists():  # or its locks would outlast the test
            (self.folder / "never-start").unlink(missing_ok=True)
            self.bisect("restore", "--accept-edits")
        self.stop()
        for pid in processes_in(self.folder):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def sh(self, script, check=True):
        return self.machine.sh(f"cd {shlex.quote(self.dir)} && {script}", check)

    def start(self):
        self.sh("sh start.sh")
        eventually(self.running)

    def stop(self):
        self.sh("sh stop.sh", check=False)
        eventually(lambda: not self.running())

    def running(self):
        """What the server itself says that it runs with, or None if it is down."""
        client = f"timeout 20 {self.machine.python} -S client.py {self.port}"
        return json.loads(self.sh(client, check=False) or "null") or None

    def fails_if(self, condition):
        client = f"{self.machine.python} -S client.py {self.port}"
        self.plan["repro"]["run"] = f"{client} {shlex.quote(condition)}"

    def over_ssh(self, **host):
        self.plan["hosts"] = {"far": {"dir": self.dir, **host}}
        self.service["host"] = self.plan["repro"]["host"] = "far"

    def save_plan(self):
        (self.home / "plan.yaml").write_text(json.dumps(self.plan, indent=1))

    def launch(self, *arguments, **options):
        self.save_plan()
        self._commands.append(Running(*arguments, cwd=self.home, **options))
        return self._commands[-1]

    def bisect(self, *arguments, **options):
        return self.launch(*arguments, **options).wait()

    def run(self, *arguments, **options):
        return self.bisect("run", "plan.yaml", "--json", "--seed", 1, *arguments, **options)

    def run_until_flipped(self, *arguments, **options):
        """Returns with the repro waiting on a server that runs with `cache off`."""
        (self.folder / "hold").touch()
        (self.folder / "holding").unlink(missing_ok=True)
        command = self.launch("run", "plan.yaml", "--json", "--seed", 1, *arguments, **options)
        eventually(lambda: self.holding() or command.process.poll() is not None)
        assert self.holding(), command.wait().said
        assert b"cache off" in self.conf.read_bytes()
        return command

    def holding(self):
        with suppress(FileNotFoundError, ValueError):
            return int((self.folder / "holding").read_text())

    def let_go(self):
        (self.folder / "hold").unlink()

    def events(self, kind=None):
        return events(self.campaign, kind)

    def starts(self):
        return (self.folder / "server.log").read_text().count("starting with")

    def custodies(self):
        return sorted(self.machine.custodies.glob("*"))

    def wait_for_the_keeper(self):
        eventually(lambda: not list(self.machine.custodies.glob("*/custody.json")))

    def assert_as_found(self, conf=CONF):
        assert self.conf.read_bytes() == conf
        running = self.running() or {}
        seen = {name: value for name, value in running.items() if name not in ("pid", "argv")}
        assert seen == {"cache": "on", "workers": "4", "starts": "yes"}, seen
        assert not list(self.folder.glob(".*.bisect-*"))

    def assert_finds_the_cause(self, *arguments):
        result = self.run(*arguments).exits(0).result
        assert (result["causes"], result["restored"]) == ([["cache"]], True), result
        self.assert_as_found()
        assert not self.custodies()
        return result
