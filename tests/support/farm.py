"""Several toy services as the replicas of one plan, and a count of how many were out at once."""

import threading
from contextlib import ExitStack

from tests.support.awkward import Commands
from tests.support.machine import ThisMachine
from tests.support.ports import held_port
from tests.support.toy import key

NAMES = "abcdefgh"


class Outages:
    """Polls `is_out(name)` from outside. `most` is how many were ever out together."""

    def __init__(self, names, is_out):
        self.most, self.ever = 0, set()
        self._names, self._is_out = list(names), is_out
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._poll, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self._thread.join()

    def _poll(self):
        while not self._over.wait(0.03):
            out = [name for name in self._names if self._is_out(name)]
            # Asked twice, or one that came back just as the next one went would count with it.
            self.most = max(self.most, sum(map(self._is_out, out)))
            self.ever.update(out)


class Farm:
    """Each replica has a folder of its own. The first one's `plan` and commands are the farm's."""

    def __init__(self, folder, count, manager=Commands, quirks=dict):
        self._stack, self.replicas = ExitStack(), {}
        for name in NAMES[:count]:
            port = self._stack.enter_context(held_port())
            each = manager(folder / name, port, ThisMachine(), folder / "home", **quirks())
            self.replicas[name] = each
        self.first = first = self.replicas["a"]
        self.plan, self.service, self.campaign = first.plan, first.service, first.campaign
        self.run, self.bisect, self.events = first.run, first.bisect, first.events
        self.plan["replicas"] = {
            n: {"port": r.port, "dir": r.dir} for n, r in self.replicas.items()
        }
        self.plan["toggles"] = {"cache": key("cache", "off"), "workers": key("workers", 1)}
        self.plan["search"]["confidence"] = 0.8
        self.service["dir"] = self.plan["repro"]["dir"] = "${{ replica.dir }}"
        for part in (self.plan["repro"], self.plan["checks"]["answers"], self.service):
            for name in {"run", "http", "process"} & part.keys():
                part[name] = part[name].replace(str(first.port), "${{ replica.port }}")

    def __enter__(self):
        with self._stack:
            for each in reversed(self.replicas.values()):  # the first restores, so it ends first
                self._stack.enter_context(each)
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def __getitem__(self, name):
        return self.replicas[name]

    def fails_if(self, condition):
        """The condition may also read `replica`, which is its name."""
        client = f"{self.first.machine.python} -S client.py ${{{{ replica.port }}}}"
        self.plan["repro"]["run"] = (
            f'''{client} "(lambda replica: {condition})('${{{{ replica.name }}}}')"'''
        )

    def drains(self):
        self.service |= {"drain": "touch drained", "undrain": "rm -f drained"}

    def outages(self):
        def is_out(name):
            return (self[name].folder / "drained").exists() or not self[name].running()

        return Outages(self.replicas, is_out)

    def flipped(self):
        """The replicas that now run with something flipped."""
        running = {name: each.running() or {} for name, each in self.replicas.items()}
        return [n for n, its in running.items() if its.get("cache") == "off"]

    def booted(self):
        return {each["replica"] for each in self.events("BootStarted") if not each["found"]}

    def assert_as_found(self):
        assert {n: r.faults() for n, r in self.replicas.items() if r.faults()} == {}
        assert not self.first.custodies()

    def assert_finds_the_cause(self, *arguments):
        result = self.run(*arguments).exits(0).result
        assert (result["causes"], result["restored"]) == ([["cache"]], True), result
        self.assert_as_found()
        return result
