"""All that is known of a campaign: the fold of its events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from bisector.journal import events as e
from bisector.journal.outline import Outline, ToggleOutline
from bisector.model.check_result import CheckResult
from bisector.model.goal import GOALS, Goal
from bisector.model.run import Run
from bisector.search.history import Boot, BootOutcome, Status, renamed
from bisector.search.moves import Habit, Verdict


@dataclass(frozen=True)
class BootRecord(BootOutcome):
    """All that the journal has on one boot."""

    start: e.BootStarted
    at: float
    status: Status = "live"
    detail: str = ""
    runs: tuple[Run, ...] = ()
    restarts: tuple[e.Restarted, ...] = ()  # more than one if the service crashed under the repro
    is_reloaded: bool = False  # it was taken up with no restart
    verified: e.Verified | None = None
    checks: tuple[e.Checked, ...] = ()
    examples: tuple[e.Example, ...] = ()
    logs: Mapping[str, e.LogSeen] = field(default_factory=dict)  # by service
    revision: int = 0  # how often the plan had been amended when it started
    is_hint: bool = False  # what it was measured under has changed since

    @property
    def id(self) -> str:
        """Its name, such as boot-07."""
        return self.start.boot

    @property
    def not_applied(self) -> frozenset[str]:
        """The flips that were seen to have no effect."""
        return frozenset(self.verified.not_applied if self.verified else ())

    @property
    def is_unready(self) -> bool:
        """Whether it never became ready. One of the blind test does not count: its loss stands."""
        return self.status == "no_start" and self.start.wager is None

    def after(self, amended: e.Amended, names: Mapping[str, str]) -> "BootRecord":
        """What is left of it under an amended plan. `names` are those of the retired toggles."""
        start, verified = self.start, self.verified
        start = replace(
            start,
            flips={names.get(name, name): at for name, at in start.flips.items()},
            base={names.get(name, name): at for name, at in start.base.items()},
            wager=start.wager and renamed(start.wager, names),
        )
        verified = verified and replace(
            verified,
            applied=tuple(names.get(n, n) for n in verified.applied if n not in amended.unproven),
            not_applied=tuple(names.get(name, name) for name in verified.not_applied),
        )
        is_stale = amended.is_new_baseline or (amended.stale_starts and self.is_unready)
        return replace(
            self,
            start=start,
            verified=verified,
            checks=tuple(read for read in self.checks if read.check not in amended.stale_checks),
            is_hint=self.is_hint or is_stale or start.trigger in names,
        )


@dataclass
class ReplicaState:
    """Where one replica stands. A plan without replicas has one, whose name is empty."""

    fingerprint: str = ""  # of its variables, since the plan was last amended
    baselines: dict[str, CheckResult] = field(default_factory=dict)
    found: dict[str, CheckResult] = field(default_factory=dict)  # `applied_if`, before any flip
    survey: e.Surveyed | None = None
    boot: str | None = None  # its latest
    waiting: str | None = None
    is_restoring: bool = False
    lost: str = ""  # why the campaign went on without it
    flipped: tuple[str, ...] = ()  # by the latest boot, unless restored since
    as_found: bool = True  # untouched, or verified after a restore; a kept change is apart
    with_edit: bool = False  # restored, but for an edit that a person chose to keep
    trouble: str = ""  # what a person must do about a restore that failed
    unobserved: tuple[str, ...] = ()  # by the latest restore that had anything to put back


@dataclass
class State:
    """Where a campaign stands after its events so far. Only `take` changes it.

    `boots` and `replicas` are replaced when they grow, so that another thread may go through them.
    """

    opened: e.Opened  # as amended since
    timeline: list[tuple[float, e.Event]] = field(default_factory=list)  # each with its time
    revision: int = 0  # how often an amendment has opened it again
    # Toggles that boots flipped and the plan lacks: retired ones, and values given by hand.
    other_toggles: dict[str, ToggleOutline] = field(default_factory=dict)
    began: e.Began = field(default_factory=lambda: e.Began("run"))
    ended: e.Ended | None = None  # None while a controller runs, and after one was killed
    node: str | None = None  # the one under way
    finished: set[str] = field(default_factory=set)
    waiting: str | None = None
    audits: dict[str, e.Checked] = field(default_factory=dict)
    replicas: dict[str, ReplicaState] = field(default_factory=dict)  # all that were ever used
    in_use: tuple[str, ...] = ()  # the replicas of the latest command that named any
    max_down: int = 1
    checkpoints: list[e.Checkpointed] = field(default_factory=list)
    boots: dict[str, BootRecord] = field(default_factory=dict)  # in order
    log_lines: dict[str, str] = field(default_factory=dict)  # one of each shape
    goal: Goal = "causes"
    verdict: Verdict | None = None
    verdict_is_final: bool = False
    triggers: dict[str, e.Judged] = field(default_factory=dict)
    cures: list[e.CureTried] = field(default_factory=list)
    fix: e.FixChosen | None = None
    change: e.ChangeJudged | None = None
    keeping: e.Keeping | None = None  # begun, and not known to have ended
    kept: e.Kept | None = None  # the change that is in place now
    rolled_back: bool = False
    restarts: int = 0
    reloads: int = 0  # the switches that needed no restart
    downtime: float = 0.0
    elapsed: float = 0.0  # over all resumes, without waiting

    @property
    def outline(self) -> Outline:
        """The plan as it now stands."""
        return self.opened.outline

    def replica(self, name: str) -> ReplicaState:
        """Where a replica stands, even one that no event has named yet."""
        return self.replicas.get(name) or ReplicaState()

    @property
    def as_found(self) -> bool:
        """Whether every replica is untouched, or verified after a restore. `kept` is apart."""
        return all(each.as_found for each in self.replicas.values())

    @property
    def flipped(self) -> tuple[str, ...]:
        """The toggles that any replica's latest boot flipped, unless it was restored since."""
        return tuple(dict.fromkeys(n for each in self.replicas.values() for n in each.flipped))

    @property
    def with_edit(self) -> bool:
        """Whether a restore left an edit that a person chose to keep."""
        return any(each.with_edit for each in self.replicas.values())

    @property
    def trouble(self) -> str:
        """What a person must do about each restore that failed."""
        troubles = ((name, each.trouble) for name, each in self.replicas.items() if each.trouble)
        return "\n".join(about(name, trouble) for name, trouble in troubles)

    @property
    def unobserved(self) -> tuple[str, ...]:
        """What the latest restores could not see."""
        return tuple(dict.fromkeys(n for each in self.replicas.values() for n in each.unobserved))

    @property
    def live_boots(self) -> list[BootRecord]:
        """The boots that have not ended."""
        latest = (self.boots[each.boot] for each in self.replicas.values() if each.boot)
        return [boot for boot in latest if boot.status == "live"]

    @property
    def complete(self) -> bool:
        """Whether every node of the DAG has finished."""
        return self.finished.issuperset(self.outline.nodes)

    @property
    def current_node(self) -> str | None:
        """The node under way. Audits run side by side, so one may be when another has finished."""
        due = (name for name in self.outline.nodes if name not in self.finished)
        return self.node or next(due, None)

    @property
    def holds_a_change(self) -> bool:
        """Whether a change was kept and is still in place, or may be."""
        return bool(self.kept or self.keeping)

    @property
    def has_unweighed_boots(self) -> bool:
        """Whether a boot was made by hand after the search's final verdict."""
        for _, event in reversed(self.timeline) if self.verdict_is_final else ():
            if isinstance(event, e.Judged) or getattr(event, "purpose", None) == "try":
                return isinstance(event, e.BootStarted)
        return False

    @property
    def last_boot(self) -> BootRecord | None:
        """The boot that began last."""
        return next(reversed(self.boots.values()), None)

    def toggle(self, name: str) -> ToggleOutline:
        """Any toggle or trigger that a boot may name."""
        outline = self.outline
        return outline.toggles.get(name) or outline.triggers.get(name) or self.other_toggles[name]

    def is_reopened_by(self, goal: Goal) -> bool:
        """Whether the search stopped at a lesser goal than this, with more still to find."""
        verdict = self.verdict if self.verdict_is_final else None
        is_short = verdict and not verdict.complete and (verdict.causes or verdict.suspect)
        return bool(is_short) and GOALS.index(goal) > GOALS.index(self.goal)

    def real_boots(self) -> list[BootRecord]:
        """The boots that are evidence on the toggles: no hints, and no triggers' groups of runs."""
        return [b for b in self.boots.values() if b.start.trigger is None and not b.is_hint]

    def habit(self, replica: str) -> Habit:
        """What the search has seen a replica do whatever is flipped."""
        return self.verdict.replicas.get(replica, "ordinary") if self.verdict else "ordinary"

    def telling_boots(self) -> list[BootRecord]:
        """The real boots, without those of a replica that fails, or never does, by itself."""
        return [b for b in self.real_boots() if self.habit(b.start.replica) == "ordinary"]

    def history(self, trigger: str | None = None) -> list[Boot]:
        """What the search may know: of the toggles, or of one trigger."""
        purposes = ("trigger",) if trigger else ("baseline", "search", "try")
        chosen = [
            boot
            for boot in self.boots.values()
            if boot.start.purpose in purposes and boot.start.trigger == trigger
        ]
        excused = _excused_starts(chosen)
        return [
            Boot(
                index,
                b.start.flips,
                "interrupted" if b.id in excused else b.status,
                b.runs,
                b.start.found,
                b.not_applied,
                b.start.wager,
                b.start.base,
                b.revision,
                b.is_hint,
                b.start.replica,
            )
            for index, b in enumerate(chosen)
        ]

    def take(self, at: float, event: e.Event) -> None:
        """Adds the next event."""
        if self.timeline and self.waiting is None and not isinstance(event, e.Began):
            self.elapsed += max(0.0, at - self.timeline[-1][0])
        self.timeline.append((at, event))
        self._take_plan(event)
        self._take_boot(at, event)
        self._take_finding(event)
        self._take_custody(event)
        self._take_wait(event)

    def _own(self, replica: str) -> ReplicaState:
        if replica not in self.replicas:
            self.replicas = {**self.replicas, replica: ReplicaState()}
        return self.replicas[replica]

    def _take_wait(self, event: e.Event) -> None:
        """The campaign waits while a replica does, and no boot is running on another."""
        whose = getattr(event, "replica", None)
        for name, each in self.replicas.items():
            if name in ("", whose) or isinstance(event, e.Began | e.Ended):
                each.waiting = None
        if isinstance(event, e.Waiting):
            self._own(event.replica).waiting = event.message
        waits = {name: each.waiting for name, each in self.replicas.items() if each.waiting}
        is_busy = waits and any(boot.start.replica not in waits for boot in self.live_boots)
        self.waiting = None if is_busy else next(iter(waits.values()), None)

    def _take_plan(self, event: e.Event) -> None:
        match event:
            case e.Opened():
                self.opened = event
            case e.Began(seed=int(seed)):
                self.opened = replace(self.opened, seed=seed)
            case e.ReplicasSet():
                self.in_use, self.max_down = tuple(event.replicas), event.max_down
                self.opened = replace(self.opened, files={**event.files, **self.opened.files})
                for name, fingerprint in event.replicas.items():
                    self._own(name).fingerprint, self._own(name).lost = fingerprint, ""
            case e.ReplicaLost():
                self._own(event.replica).lost = event.message
            case e.ValuesGiven():
                self.other_toggles |= event.toggles
            case e.Amended():
                if event.reopens:
                    self._reopen(event)
                self.opened = replace(
                    self.opened,
                    outline=event.outline,
                    fingerprint=event.fingerprint,
                    files=event.files,
                    parts=event.parts,
                )

    def _reopen(self, amended: e.Amended) -> None:
        """Drops the conclusions, and keeps the measurements that still mean what they did."""
        self.revision += 1
        names = {name: f"{name} (before amendment {self.revision})" for name in amended.retired}
        self.other_toggles |= {new: self.toggle(name) for name, new in names.items()}
        self.boots = {name: boot.after(amended, names) for name, boot in self.boots.items()}
        self.finished = self.finished.intersection(amended.outline.nodes).difference(amended.redo)
        self.verdict, self.verdict_is_final, self.fix, self.change = None, False, None, None
        self.rolled_back = False
        for each in self.replicas.values():
            each.fingerprint = ""
            for read in (each.baselines, each.found):
                for name in list(read) if amended.is_new_baseline else amended.stale_checks:
                    read.pop(name, None)
        self.audits = {n: read for n, read in self.audits.items() if f"audit:{n}" in self.finished}
        if amended.is_new_baseline:
            self.triggers = {}
        self.triggers = {name: each for name, each in self.triggers.items() if name not in names}
        cures = () if amended.stale_guards else self.cures
        self.cures = [cure for cure in cures if not names.keys() & cure.toggles]

    def _take_boot(self, at: float, event: e.Event) -> None:
        match event:
            case e.BootStarted():
                boot, own = BootRecord(event, at, revision=self.revision), self._own(event.replica)
                self.boots = {**self.boots, boot.id: boot}
                own.boot, own.is_restoring = boot.id, False
                if not (event.found or event.trigger):
                    own.flipped, own.as_found = tuple(event.flips), False
            case e.Restarted():
                boot = self.boots[event.boot]
                self.boots[boot.id] = replace(boot, restarts=(*boot.restarts, event))
                self.restarts += 1
                self.downtime += 0.0 if self.outline.is_on_copies else event.seconds
            case e.Reloaded():
                self.boots[event.boot] = replace(self.boots[event.boot], is_reloaded=True)
                self.reloads += 1
            case e.Sampled():
                boot = self.boots[event.boot]
                runs, examples = (*boot.runs, event.run), (*boot.examples, *event.examples)
                self.boots[boot.id] = replace(boot, runs=runs, examples=examples)
            case e.Verified():
                self.boots[event.boot] = replace(self.boots[event.boot], verified=event)
            case e.Checked(boot=str(name)):
                self.boots[name] = replace(
                    self.boots[name], checks=(*self.boots[name].checks, event)
                )
            case e.BootEnded():
                boot = self.boots[event.boot]
                self.boots[boot.id] = replace(
                    boot, status=event.status, detail=event.detail, logs=event.logs
                )
                for log in event.logs.values():
                    self.log_lines.update(log.lines)

    def _take_finding(self, event: e.Event) -> None:
        match event:
            case e.GoalSet():
                self.goal, self.verdict_is_final = event.goal, False
                self.finished -= {"search", "guards", "report"}
            case e.NodeStarted():
                self.node = event.node
            case e.NodeFinished():
                self.node = None
                self.finished.add(event.node)
            case e.Checked(role="audit"):
                self.audits[event.check] = event
            case e.Checked(role="baseline" | "found"):
                own = self._own(self.boots[event.boot].start.replica if event.boot else "")
                (own.found if event.role == "found" else own.baselines)[event.check] = event.answer
            case e.Surveyed():
                self._own(event.replica).survey = event
            case e.Checkpointed():
                self.checkpoints.append(event)
            case e.Judged(trigger=str(name)):
                self.triggers[name] = event
            case e.Judged():
                self.verdict, self.verdict_is_final = event.verdict, event.final
            case e.CureTried():
                self.cures.append(event)
            case e.FixChosen():
                self.fix = event
            case e.ChangeJudged():
                self.change = event

    def _take_custody(self, event: e.Event) -> None:
        match event:
            case e.Began():
                self.began, self.ended = event, None
                for each in self.replicas.values():
                    each.is_restoring = False
            case e.Ended():
                self.ended, self.node = event, None
            case e.Disturbing():
                self._own(event.replica).as_found = False
            case e.Restoring():
                self._own(event.replica).is_restoring = True
            case e.Keeping():
                self.keeping = event
            case e.NotKept():
                self.keeping = None
            case e.Kept():
                self.keeping, self.rolled_back = None, event.rollback
                self.kept = None if event.rollback else event
            case e.Restored():
                own = self._own(event.replica)
                if event.unobserved or not own.as_found:
                    own.unobserved = event.unobserved
                own.as_found, own.trouble = event.verified, event.message
                own.with_edit, own.is_restoring = event.with_edit, False
                self.restarts += event.restarts
                self.reloads += event.reloads
                self.downtime += 0.0 if self.outline.is_on_copies else event.seconds
                if event.verified:
                    own.flipped = ()


def _excused_starts(boots: Sequence[BootRecord]) -> set[str]:
    """The failed starts that say nothing of their flips: the replica then failed as found too."""
    broken, excused = set[str](), set[str]()
    for boot in reversed(boots):
        if boot.status != "no_start":
            broken.discard(boot.start.replica)
        elif not boot.start.flips:
            broken.add(boot.start.replica)
        elif boot.start.replica in broken:
            excused.add(boot.id)
    return excused


def about(replica: str, message: str) -> str:
    """A message, led by the name of the replica that it is about."""
    return f"Replica {replica}: {message}" if replica not in ("", e.SHARED) else message
