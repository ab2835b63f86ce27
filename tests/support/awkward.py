"""An awkward service under each kind of manager, and an observer of it that does not use bisect."""

import fcntl
import json
import os
import socket

from tests.support.toy import CONF, Toy, key
from tests.support.waiting import eventually

AS_FOUND = {"cache": "on", "workers": "4", "starts": "yes", "argv": []}
_ASK = "exec 3<>/dev/tcp/127.0.0.1/{port} && echo GET >&3 && grep cache <&3\n"


class Awkward(Toy):
    """The server in toy_files/awkward.py. Subclasses say how it is managed."""

    is_found_running = True  # otherwise bisect starts it, and as found means stopped

    def __init__(self, folder, port, machine, home=None, **quirks):
        super().__init__(folder, port, machine, home)
        for name in ("copies", "knobs"):
            (folder / name).mkdir()
        self.set_quirks(**quirks)
        self.command = f"{machine.python} -S awkward.py {port}"
        (folder / "start.sh").write_text(f"{self.command} >>server.log 2>&1 &\n")
        (folder / "stop.sh").write_text('kill "$(cat server.pid)"\n')
        (folder / "ask.sh").write_text(_ASK.format(port=port))
        self.service["ready_within"] = "20s"
        self.plan["toggles"] = {"cache": key("cache", "off")}
        self.plan["search"]["confidence"] = 0.6
        self.manage()

    def set_quirks(self, **quirks):
        self.quirks = quirks
        (self.folder / "quirks").write_text(json.dumps(quirks))

    def manage(self):
        """Changes the plan's service to suit the manager."""

    def stop(self):
        """`Toy.__exit__` ends whatever is left."""

    def copies(self):
        """What each copy that still has a process was started with."""
        living = []
        for path in sorted((self.folder / "copies").iterdir()):
            with path.open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    living.append(json.loads(file.read() or "{}"))
        return living

    def starts(self):
        return len(list((self.folder / "copies").iterdir()))

    def faults(self):
        """Every way in which it is not as found now."""
        wanted = [AS_FOUND] * self.is_found_running
        answer = self.running()
        seen = {
            "file": (self.conf.read_bytes(), CONF),
            "knobs": (list((self.folder / "knobs").iterdir()), []),
            "copies": (self.copies(), wanted),
            "answer": ([{k: v for k, v in answer.items() if k != "pid"}] if answer else [], wanted),
            "drained": ((self.folder / "drained").exists(), False),
            "litter": (list(self.folder.glob(".*.bisect-*")), []),
        }
        return {what: now for what, (now, right) in seen.items() if now != right}

    def assert_as_found(self):
        assert self.faults() == {}

    def assert_each_run_met_its_own_boot(self):
        """No run was answered by the copy of an earlier boot."""
        flips = {event["boot"]: event["flips"] for event in self.events("BootStarted")}
        seen = {(bool(flips[run["boot"]]), run["run"]["failed"]) for run in self.events("Sampled")}
        assert seen == {(True, 0), (False, 30)}


class Commands(Awkward):
    """`start` and `stop`, where the stop only sends a signal, and an `http` ready check."""

    def running(self):
        try:
            with socket.create_connection(("127.0.0.1", self.port), 20) as server:
                server.sendall(b"GET / HTTP/1.0\r\n\r\n")
                return json.loads(server.makefile().read().partition("\n\n")[2] or "null")
        except OSError:
            return None


class CommandsWithRunCheck(Commands):
    """The same, with a ready check that is a command and does not name the port."""

    def manage(self):
        self.plan["checks"]["answers"] = {"run": "bash ask.sh"}


class RestartCommand(Commands):
    """One `restart` command, which does not wait for the old copy."""

    def manage(self):
        self.service["commands"] = {"restart": "sh stop.sh; sh start.sh"}


class Process(Commands):
    is_found_running = False

    def manage(self):
        del self.service["commands"], self.service["log"]
        self.service["process"] = self.command

    def start(self):
        """That is for bisect."""


class Systemd(Awkward):
    """A unit in a box, over SSH. It stops only its main process, as some units do."""

    def manage(self):
        del self.service["commands"], self.service["log"]
        self.service["systemd"] = "toy"
        self.over_ssh(**self.machine.host())
        self.plan["gates"]["lease"] = "6s"

    def start(self):
        lines = [f"WorkingDirectory={self.dir}", f"ExecStart={self.command}", "TimeoutStopSec=3"]
        forking = ["Type=forking", f"PIDFile={self.dir}/server.pid"]
        lines += forking if self.quirks.get("detaches") else ["KillMode=process"]
        self.machine.add_unit("toy", "\n".join(lines))
        eventually(self.running)


class Compose(Commands):
    """A container, with the toy's folder mounted."""

    def __init__(self, folder, port, machine, docker, **quirks):
        self._docker = docker
        super().__init__(folder, port, machine, **quirks)

    def manage(self):
        del self.service["commands"], self.service["log"]
        self.service["compose"] = {"service": "toy"}

    def start(self):
        command = f"python3 -S awkward.py {self.port}"
        toy = {
            "image": self._docker.python_image(),
            "command": f"sh -c '{command}; sleep 600'" if self.quirks.get("detaches") else command,
            "init": True,
            "network_mode": "host",
            "working_dir": "/srv",
            "volumes": [".:/srv"],
            "stop_grace_period": "1500ms",
        }
        project = {"name": f"toy-{os.urandom(4).hex()}", "services": {"toy": toy}}
        (self.folder / "compose.yaml").write_text(json.dumps(project))
        self._docker("compose", "up", "--detach", cwd=self.folder)
        eventually(self.running)

    def stop(self):
        self._docker("compose", "down", "--timeout", 0, cwd=self.folder)


ON_THIS_MACHINE = (Commands, CommandsWithRunCheck, RestartCommand, Process)
