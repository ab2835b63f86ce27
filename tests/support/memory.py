"""A host, a service and a clock that exist only in memory, for testing the engine's rules.

It answers the keeper's requests in the plainest way. What a real keeper does is tested elsewhere.
"""

import json
import random
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial

import bisector
from bisector.engine.controller import Controller
from bisector.journal.redaction import Redactor
from bisector.model.cancel import CancelToken
from bisector.model.errors import Declined, LinkLost
from bisector.remote.keeper import actions as a
from bisector.remote.keeper import messages as m
from bisector.remote.keeper.disk import digest

CONF = "/srv/app/app.conf"
RESTART, RUN = 80.0, 40.0  # seconds


class FakeClock:
    def __init__(self, start=datetime(2027, 3, 1, 21, 0, tzinfo=UTC)):
        self.time = start.timestamp()

    def now(self):
        return self.time

    wall = now

    def sleep(self, seconds):
        self.time += seconds


class FastToken(CancelToken):
    """Sleeps in one step, since nothing happens meanwhile that it could notice."""

    def child(self):
        return FastToken(self.clock, self)

    def sleep(self, seconds):
        self.check()
        ends = [each.at + 0.001 for each in self.deadlines if not self._is_shielded]
        self.clock.time = min([self.clock.time + seconds, *ends])
        self.check()


def key(name, to="off", **more):
    return {"file": "app.conf", "key": name, "to": to, **more}


class World:
    """One service whose settings `s0`, `s1`, ... are all `on`, and a plan that flips the first few.

    `rate` gives the share of attempts that fail, from the settings that the service runs with.
    """

    def __init__(self, folder, settings=4, toggles=3, seed=0):
        self.folder, self.clock, self.random = folder, FakeClock(), random.Random(seed)
        self.found = "".join(f"s{n} on\n" for n in range(settings)).encode()
        self.files, self.running = {CONF: self.found}, None
        self.rate = lambda running: 0.5 if running["s0"] == "on" else 0.0
        self.commands = {}  # the plan's other commands, by their text: an exit code, or a function
        self.ran, self.starts, self.events = [], [], []
        self.on_event = lambda event, state: None
        self.fault = lambda request: None  # may raise, before a request is carried out
        self.can_start = lambda settings: True
        self.gpus = m.Output(problem="nvidia-smi: No such file or directory")
        self.answers = None  # of someone at a terminal, to each question in turn
        self.token = self.custody = None
        self._backups, self._receipts = {}, {}
        self._start()
        self.service = {"dir": "/srv/app", "commands": {"start": "start", "stop": "stop"}}
        self.service |= {"ready": ["up"], "restart_takes": "80s"}
        self.plan = {
            "version": 1,
            "name": "app",
            "allow": "restart",
            "services": {"app": self.service},
            "checks": {"up": {"http": "http://app.example/"}},
            "repro": {"run": "repro", "takes": "40s"},
            "toggles": {f"s{n}": key(f"s{n}") for n in range(toggles)},
            "search": {"confidence": 0.8},
            "gates": {},
        }

    # What a test calls

    def run(self, **options):
        options.setdefault("seed", 1)
        return bisector.run(self.plan, dir=self.folder, front_end=self.front_end, **options)

    def dry_run(self, monkeypatch, **options):
        """What a dry run says of the campaign so far."""
        controller = partial(Controller, new_link=lambda spec, *_: _Link(self, spec))
        monkeypatch.setattr("bisector.api.plans.Controller", controller)
        shown = bisector.dry_run(self.plan, dir=self.folder, **options)
        return " ".join(shown.to_dict()["earlier"])

    def try_flips(self, flips, **options):
        return bisector.try_flips(
            self.plan, flips, dir=self.folder, front_end=self.front_end, **options
        )

    @property
    def campaign(self):
        return bisector.Campaign.open(self.folder, front_end=self.front_end)

    @property
    def restarts(self):
        return len(self.starts) - 1

    def seen(self, kind):
        return [event for _, event in self.events if type(event).__name__ == kind]

    @property
    def is_as_found(self):
        is_back = self.files[CONF] == self.found and self.running == self._settings()
        return is_back and self.custody is None

    def edit(self, old, new):
        """Somebody changes the file for good, and restarts the service."""
        self.files[CONF] = self.found = self.found.replace(old, new)
        self.running = self._settings()

    def at_once(self, name, to="off"):
        """A toggle that changes the running service by a command, with an `applied_if`."""
        found = self.running[name]
        for value in (found, to):
            self.commands[f"set {name} {value}"] = partial(self._set, name, value)
        self.commands[f"has {name}"] = lambda: self.running[name] != to
        self.plan["checks"][f"has_{name}"] = {"run": f"has {name}"}
        commands = {"apply": f"set {name} {to}", "revert": f"set {name} {found}"}
        return {**commands, "takes_effect": "at_once", "applied_if": [f"has_{name}"]}

    @contextmanager
    def front_end(self):
        def listener(at, event, state):
            self.events.append((at, event))
            self.on_event(event, state)

        self.token = FastToken(self.clock)
        ask = None if self.answers is None else lambda question: self.answers.pop(0)
        yield Controller(self.token, Redactor(), listener, ask, lambda spec, *_: _Link(self, spec))

    # The service

    def _settings(self):
        return dict(line.split() for line in self.files[CONF].decode().splitlines())

    def _set(self, name, value):
        self.running[name] = value

    def _start(self):
        self.clock.sleep(RESTART * bool(self.starts))
        self.starts.append(self._settings())
        self.running = self._settings() if self.can_start(self._settings()) else None

    def _execute(self, program):
        name = program.label
        self.ran.append(name)
        if name.startswith("repro"):
            self.clock.sleep(RUN)
            rate = self.rate(self.running) if self.running else 1.0
            failed = sum(self.random.random() < rate for _ in range(60))
            return m.Output(0, json.dumps({"failed": failed, "total": 60}))
        answer = self.commands[name]
        answer = answer() if callable(answer) else answer
        return answer if isinstance(answer, m.Output) else m.Output(int(answer or 0))

    # The keeper

    def answer(self, request):
        self.fault(request)
        match request:
            case m.Hello():
                return m.About("ops", "memory", "system", "/state")
            case m.ReadFile(path):
                return m.FileSeen(path, self.files.get(path))
            case m.RealFolder(path):
                return path
            case m.Examine(source=a.Fetch()):
                return m.Output(200) if self.running else m.Output(problem="refused", refused=True)
            case m.Examine(source=a.Exec(argv=("nvidia-smi", *_))):
                return self.gpus
            case m.Examine(source=a.Exec() as program):
                return self._execute(program)
            case m.ReadBackup(custody):
                return self._backups.get(custody)
            case m.ReadReceipt(custody):
                return self._receipts.get(custody, m.Receipt())
            case m.Holder() | m.Spawned() | m.Prove() | m.Renew() | m.Hold() | m.DropReceipt():
                return None
        return self._answer_in_custody(request)

    def _answer_in_custody(self, request):
        if isinstance(request, m.Arm):
            self.custody, self._originals, self._owed = request.custody, dict(self.files), set()
            self._orders = {undo.name: undo.order for undo in request.undos}
            self._reverts = {}
            self._undrains = {u.name: u.steps for u in request.undos if "undrain" in u.name}
            return None
        if request.custody != self.custody:
            if isinstance(request, m.Restore | m.Release):
                return m.Restored(held=False)
            raise Declined("expired", "the lease has run out")
        match request:
            case m.Do():
                for action in request.actions:
                    self._do(action)
                return ()
            case m.Verify():
                if any(digest(self.files[path]) != its for path, its in request.files.items()):
                    raise Declined("edited", "someone else edited it")
            case m.Keep():
                backup = m.Backup(self.custody, self._originals, dict(self.files))
                self._backups[self.custody] = backup
                self._originals, self._owed, self._reverts = dict(self.files), set(), {}
                return backup.folder
            case m.Restore():
                return self._restore(request.only, request.again)
            case m.Release():
                self._receipts[self.custody], self.custody = m.Receipt(finished=True), None
        return None

    def _do(self, action):
        match action:
            case a.Write():
                self.files[action.path] = action.data
            case a.Owe():
                self._owed.add(action.undo)
                self._reverts |= {action.undo: action.steps} if action.steps else {}
            case a.Settle():
                for step in self._reverts.pop(action.undo, self._undrains.get(action.undo, ())):
                    self._execute(step)
            case a.Halt():
                self.running = None
            case a.Launch():
                self._start()
            case a.Exec() if self._execute(action).code:
                raise Declined("failed", f"`{action.label}` failed")

    def _restore(self, order, again=()):
        self.files = dict(self._originals)
        for name in [name for name in self._reverts if order in (None, self._orders[name])]:
            self._do(a.Settle(name))
        undo = "restart app"
        is_owed = undo in self._owed and self.running != self._settings()
        if order not in (None, self._orders[undo]) or not (is_owed or undo in again):
            return m.Restored(held=True)
        self._start()
        if self.running:
            return m.Restored(held=True, restarted=True)
        return m.Restored(True, (), ("app did not start.",), (undo,), restarted=True, tries=5)

    def expire(self):
        """The lease runs out, and the host restores itself."""
        restarts = self.restarts
        while self._restore(None).problems:
            continue
        self._receipts[self.custody] = m.Receipt(finished=True, restarts=self.restarts - restarts)
        self.custody = None

    def misbehave(self, seed, chance):
        """From now on, links drop, leases run out, starts fail and the service crashes, by lot."""
        dice = random.Random(seed)

        def fault(request):
            if isinstance(request, m.Do | m.Verify) and self.custody and dice.random() < chance:
                kind = dice.choice(("link", "lease", "crash"))
                self.ran.append(f"fault: {kind}")
                if kind == "link":
                    raise LinkLost("The link was lost.")
                if kind == "lease":
                    self.expire()
                else:
                    self.running = None

        self.fault, self.can_start = fault, lambda settings: dice.random() > chance


class _Link:
    is_impatient = False

    def __init__(self, world, spec):
        self._world, self.spec = world, spec

    def send(self, request, limit, token):
        if self.spec.name != "local" and isinstance(request, m.Arm | m.Do | m.Verify | m.Release):
            return ()  # any other host can be read, and only pretends to be changed
        if self.spec.name != "local" and isinstance(request, m.Restore):
            return m.Restored(held=True, undone=True)
        return self._world.answer(request)

    send_once = send

    def close(self):
        pass
