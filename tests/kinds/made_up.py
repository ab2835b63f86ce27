"""A made-up plugin with a kind of each sort. Each leaves a mark that shows it was really used."""

import os
import sys
from dataclasses import dataclass
from typing import ClassVar

from bisector import kinds
from bisector.kinds import Exec, Keys, schema


def fail_if_asked(method):
    if os.environ.get("MADE_UP_FAILS") == method:
        raise RuntimeError(f"a bug in {method}")


@dataclass(frozen=True)
class SwitchOff(kinds.Change):
    """Turns `NAME on` into `NAME off` in the toy's configuration, and keeps a note meanwhile."""

    keys: ClassVar[Keys] = {"switch_off": schema.text("A setting that is on.")}
    target: kinds.Target
    name: str
    to: str = "off"

    @classmethod
    def read(cls, entry, context):
        fail_if_asked("read")
        return cls(context.target, entry["switch_off"].filled())

    def setting(self, originals):
        fail_if_asked("setting")
        return kinds.Setting(self.name, "on", "off")

    def effect(self, originals, value):
        place = self.target.place
        file, document = originals.file(place, "server.conf")
        at = document.text.index(f"{self.name} on") + len(self.name) + 1
        note, remove = Exec(("touch", "noted"), place.dir), Exec(("rm", "-f", "noted"), place.dir)
        commands = kinds.Reversible(place.host, (note,), (remove,))
        return kinds.Effect(file, document.change(at, at + 2, "off"), commands=commands)


@dataclass(frozen=True)
class Scripts(kinds.Manager):
    """Runs start.sh and stop.sh with the given shell."""

    keys: ClassVar[Keys] = {"scripts": schema.text("The shell that runs the scripts.")}
    shell: str

    @classmethod
    def read(cls, entry, context):
        return cls(entry["scripts"].filled())

    def describe(self):
        return ("the stop script", "the start script")

    def observes(self, service):
        return "The scripts are taken at their word."

    def lock(self, reader, place):
        return f"the scripts in {reader.real_folder(place.dir)}"

    def stop(self, service, ready):
        return (
            kinds.Halt(service.name, Exec((self.shell, "stop.sh"), service.place.dir), ready, 60),
        )

    def start(self, service, ready, env):
        fail_if_asked("start")
        env = {**env, "TOY_MANAGER": "scripts"}
        start = Exec((self.shell, "start.sh"), service.place.dir, env)
        return (kinds.Launch(service.name, start, ready),)


@dataclass(frozen=True)
class Ask(kinds.Load):
    """Asks the toy on this port, and fails while its cache is on."""

    keys: ClassVar[Keys] = {"ask": schema.whole("The toy's port.")}
    port: int

    @classmethod
    def read(cls, entry, context):
        return cls(entry["ask"].whole(1, 65535))

    def describe(self):
        return f"questions to port {self.port}"

    def program(self, place, variables, seed, timeout):
        if os.path.exists(place.path("noted")):  # so only once something is flipped
            fail_if_asked("program")
        argv = (sys.executable, "-S", "client.py", str(self.port), "cache == 'on'")
        return Exec(argv, place.dir, timeout=timeout)


@dataclass(frozen=True)
class Lines(kinds.CheckSource):
    """The number of lines in a file."""

    keys: ClassVar[Keys] = {"lines": schema.text("A file.")}
    has_value = True
    file: str

    @classmethod
    def read(cls, entry, context):
        return cls(entry["lines"].filled())

    def describe(self):
        return f"the length of {self.file}"

    def request(self, place, timeout):
        return Exec(("cat", self.file), place.dir)

    def value(self, output):
        if "cache off" in output:
            fail_if_asked("value")
        return len(output.splitlines())


class Zone(kinds.PrefixHost):
    """This machine, with a variable set."""

    keys: ClassVar[Keys] = {"zone": schema.text("The zone's name.")}

    @classmethod
    def prefix(cls, settings):
        path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
        return ("env", f"PATH={path}", f"TOY_ZONE={settings.get('zone')}")


class Tunnel(kinds.Host):
    """The same, with a way of its own to start Python."""

    keys: ClassVar[Keys] = {"tunnel": schema.text("The zone's name.")}

    def start_python(self, arguments):
        fail_if_asked("start_python")
        zone = f"TOY_ZONE={self.spec.settings['tunnel']}"
        return kinds.Pipes(["env", zone, sys.executable, *arguments])
