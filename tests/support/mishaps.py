"""One seeded trial: awkward services or replicas, and kills of controller and keeper.

An observer that does not use bisect checks two things. Whenever bisect says that all is restored,
it is. And since nobody else does any damage, `bisect restore` always gets there.
"""

import json
import os
import random
import signal
import threading
from contextlib import ExitStack, suppress

from bisector.journal.codec import replay
from bisector.remote.keeper import processes
from bisector.views.result import result
from tests.support import crashing
from tests.support.awkward import ON_THIS_MACHINE
from tests.support.farm import Farm
from tests.support.machine import ThisMachine
from tests.support.ports import held_port
from tests.support.sshd import Sshd
from tests.support.toy import key
from tests.support.waiting import eventually

RUN = ["run", "plan.yaml", "--seed", "1"]
_WRITES = {1: 75, 2: 130}  # about how many durable writes a run makes, by its number of hosts
_REPRO = """echo "{\\"failed\\": $(bash ask.sh | grep -c 'cache.: .on')0, \\"total\\": 20}" """


class FalseClaim(AssertionError):
    """bisect said that all was as found, and it was not."""


class NotReached(AssertionError):
    """`bisect restore` did not get back to as found."""


def _quirks(rng):
    habits = {"drains": 0.3, "deaf": True, "detaches": True, "leaves_a_worker": True}
    quirks = {name: value for name, value in habits.items() if rng.random() < 0.3}
    if rng.random() < 0.25:
        quirks["hangs_at"] = [number for number in range(1, 7) if rng.random() < 0.35]
    return quirks


class Trial:
    """`facts` lists what the seed chose and what then happened, for counting."""

    def __init__(self, seed, folder, ssh_share=0.0):
        self.rng, self.folder, self.facts = random.Random(seed), folder, []
        self._over_ssh = self.rng.random() < ssh_share
        self._stack = ExitStack()

    def __enter__(self):
        with self._stack:
            self._build()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _build(self):
        rng, count = self.rng, 2 if self._over_ssh else self.rng.choice([1, 2])
        self.services = []
        for name in ("web", "store")[:count]:
            port, manager = self._stack.enter_context(held_port()), rng.choice(ON_THIS_MACHINE)
            service = manager(self.folder / name, port, ThisMachine(), **_quirks(rng))
            self.services.append(self._stack.enter_context(service))
            service.service |= {"ready_within": "3s", "drain": "touch drained"}
            service.service["undrain"] = "rm -f drained"
            self.facts += [manager.__name__, *service.quirks]
        self.web = web = self.services[0]
        everyone = ["web", "store"][:count]
        knob = {"apply": "touch knobs/flag", "revert": "sleep 0.2; rm -f knobs/flag"}
        web.plan["toggles"] = {
            "cache": key("cache", "off", service=everyone),
            "mode": {"env": "TOY_MODE", "to": 1, "service": rng.choice(everyone)},
            "flag": {**knob, "service": "web", "dir": web.dir},
        }
        web.plan["gates"] = {"budget": {"restarts": 3}, "lease": "5s"}
        web.plan["repro"] = {"run": _REPRO, "on_no_start": "failed"}
        if count == 2:
            self._add_host(self.services[1])
        self.facts.append("over SSH" if self._over_ssh else f"{count} host(s)")

    def _add_host(self, store):
        plan, login = self.web.plan, {}
        if self._over_ssh:
            sshd = Sshd(self.folder / "sshd", self._stack.enter_context(held_port()))
            login = {**self._stack.enter_context(sshd).host(), "client": "openssh"}
        plan["hosts"] = {"far": {**login, "dir": store.dir}}
        plan["checks"]["store_answers"] = store.plan["checks"]["answers"]
        plan["services"]["store"] = {**store.service, "host": "far", "ready": ["store_answers"]}
        plan["toggles"]["flag"]["host"] = "far"

    def run(self):
        """Raises FalseClaim or NotReached."""
        self.command(RUN, is_killed=True)
        was_killed = any(fact.startswith("killed") for fact in self.facts)
        assert was_killed or self.web.events("Restarted"), self._story("nothing was tried")
        if self.rng.random() < 0.8:
            self._wait_for_the_keepers()
        if self.rng.random() < 0.3:
            self.command(self.rng.choice([RUN, ["restore"]]), is_killed=True)
        code = self.command(["restore"])
        # With exit 2 there is no campaign: it was killed before it had made its folder.
        if code not in (0, 2) or self._faults() or self._custodies():
            raise NotReached(self._story(f"restore exited with {code}"))

    def command(self, arguments, is_killed=False):
        """Runs one command, checks whatever it claims, and returns its exit code."""
        rng, crash, timer = self.rng, crashing.Crash(), None
        most = self._writes(arguments)
        earlier = set(self.web.home.glob("trap-*"))
        if is_killed and rng.random() < 0.7:
            crash = crashing.Crash(rng.randint(1, most), everyone=rng.random() < 0.4)
        elif is_killed:  # between writes: in the middle of a stop, a start or a wait
            whom = rng.choice([slice(0, 1), slice(1, None), slice(None)])
            timer = threading.Timer(rng.uniform(0.5, 6), self._kill, (earlier, whom))
            timer.start()
        try:
            done = crashing.run(self.web, arguments, crash)
        finally:
            if timer:
                timer.cancel()
                timer.join()
        self.facts += ["killed at a write"] * done.crashed
        if any(service.faults() for service in self.services):
            self.facts.append("not as found when the controller ended")
        self._check_claims(done.code in (0, 1, 3), f"{arguments[0]} exited with {done.code}")
        return done.code

    def _writes(self, arguments):
        return _WRITES[len(self.services)] if arguments == RUN else 15

    def _kill(self, earlier, whom):
        """`whom` picks among the command's processes: the controller first, then its keepers."""
        for trap in set(self.web.home.glob("trap-*")) - earlier:
            with suppress(FileNotFoundError):
                listed = [
                    map(int, line.split()) for line in (trap / "pids").read_text().splitlines()
                ]
                living = [pid for pid, ticks in listed[whom] if processes.runs(pid, ticks)]
                for pid in living:
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                self.facts += ["killed between writes"] * bool(living)

    def _custodies(self):
        return list(self.web.machine.custodies.glob("*/custody.json"))

    def _wait_for_the_keepers(self):
        """Until each has finished, has given up, or is seen to be dead."""

        def is_at_work(custody):
            keeper = str(custody.with_name("keeper.py"))
            return any(keeper in processes.argv_of(each.pid) for each in processes.table())

        had_work = bool(self._custodies())
        eventually(lambda: not any(map(is_at_work, self._custodies())), 200)
        if had_work and not self._custodies():
            self.facts.append("restored by the keepers alone")
            self._check_claims(True, "the keepers let go")

    def _check_claims(self, is_claimed, when):
        """It can claim so by its exit code, in the journal, or in result.json."""
        campaign, claims = self.web.campaign, [is_claimed]
        if state := replay(campaign / "journal.jsonl")[0]:
            claims.append(result(state)["restored"])
        with suppress(FileNotFoundError):
            claims.append(json.loads((campaign / "result.json").read_text())["restored"])
        # A killed keeper may leave a hidden, empty file. Only the restore has to have removed it.
        if any(claims) and any(faults.keys() - {"litter"} for faults in self._faults()):
            raise FalseClaim(self._story(f"{when}, and the claims were {claims}"))

    def _faults(self):
        return [faults for service in self.services if (faults := service.faults())]

    def _story(self, when):
        return f"{when}: {self._faults()}\n{self.facts}\n{crashing.log_of(self.web)[-6000:]}"


class TrialOnReplicas(Trial):
    """The same on two to four replicas, each with quirks of its own. Some may be behind SSH."""

    def _build(self):
        rng = self.rng
        count, manager = rng.choice([2, 3, 4]), rng.choice(ON_THIS_MACHINE)
        farm = self._stack.enter_context(Farm(self.folder, count, manager, lambda: _quirks(rng)))
        self.web, self.services = farm.first, list(farm.replicas.values())
        farm.service["ready_within"] = "3s"
        if rng.random() < 0.5:
            farm.drains()
        farm.plan["toggles"] = {
            "cache": key("cache", "off"),
            "mode": {"env": "TOY_MODE", "to": 1},
            "flag": {"apply": "touch knobs/flag", "revert": "sleep 0.2; rm -f knobs/flag"},
        }
        max_down = rng.randint(1, count)
        farm.plan["gates"] = {"budget": {"restarts": 2 * count}, "lease": "5s"}
        farm.plan["gates"]["max_down"] = max_down
        farm.plan["repro"] |= {"run": _REPRO, "on_no_start": "failed"}
        if self._over_ssh:
            sshd = Sshd(self.folder / "sshd", self._stack.enter_context(held_port()))
            login = {**self._stack.enter_context(sshd).host(), "client": "openssh"}
            farm.plan["hosts"], farm.service["host"] = {"far": login}, "${{ replica.box }}"
            for name, its in farm.plan["replicas"].items():
                its["box"] = "far" if name == "b" else "local"
        self.facts += [manager.__name__, f"{count} replicas", *["over SSH"] * self._over_ssh]
        self.facts += ["held to max_down"] * (max_down < count)
        self.facts += [quirk for each in self.services for quirk in each.quirks]

    def _writes(self, arguments):
        return (60 if arguments == RUN else 15) * len(self.services)
