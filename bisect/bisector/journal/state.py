"""All that is known of a campaign: the fold of its events."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from bisector.journal import events as e
from bisector.journal.outline import Outline, ToggleOutline
from bisector.model.check_result import CheckResult
from bisector.model.goal import GOALS, Goal
from bisector.model.run import Run
from bisector.search.history import Boot, Status, renamed
from bisector.search.moves import Verdict


@dataclass(frozen=True)
class BootRecord:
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
class State:
    """Where a campaign stands after its events so far. Only `take` changes it."""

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
    baselines: dict[str, CheckResult] = field(default_factory=dict)
    found: dict[str, CheckResult] = field(default_factory=dict)  # `applied_if`, before any flip
    checkpoints: list[e.Checkpointed] = field(default_factory=list)
    boots: dict[str, BootRecord] = field(default_factory=dict)  # in order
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
    flipped: tuple[str, ...] = ()  # by the latest boot, unless restored since
    as_found: bool = True  # untouched, or verified after a restore; `kept` is apart
    with_edit: bool = False  # restored, but for an edit that a person chose to keep
    trouble: str = ""  # what a person must do about a restore that failed
    unobserved: tuple[str, ...] = ()  # by the latest restore that had anything to put back
    restarts: int = 0
    reloads: int = 0  # the switches that needed no restart
    downtime: float = 0.0
    elapsed: float = 0.0  # over all resumes, without waiting

    @property
    def outline(self) -> Outline:
        """The plan as it now stands."""
        return self.opened.outline

    @property
    def complete(self) -> bool:
        """Whether every node of the DAG has finished."""
        return self.finished.issuperset(self.outline.nodes)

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

    def history(self, trigger: str | None = None) -> list[Boot]:
        """What the search may know: of the toggles, or of one trigger."""
        purposes = ("trigger",) if trigger else ("baseline", "search", "try")
        chosen = [
            boot
            for boot in self.boots.values()
            if boot.start.purpose in purposes and boot.start.trigger == trigger
        ]
        return [
            Boot(
                index,
                b.start.flips,
                b.status,
                b.runs,
                b.start.found,
                b.not_applied,
                b.start.wager,
                b.start.base,
                b.revision,
                b.is_hint,
            )
            for index, b in enumerate(chosen)
        ]

    def take(self, at: float, event: e.Event) -> None:
        """Adds the next event."""
        if self.timeline and self.waiting is None and not isinstance(event, e.Began):
            self.elapsed += max(0.0, at - self.timeline[-1][0])
        self.waiting = event.message if isinstance(event, e.Waiting) else None
        self.timeline.append((at, event))
        self._take_plan(event)
        self._take_boot(at, event)
        self._take_finding(event)
        self._take_custody(event)

    def _take_plan(self, event: e.Event) -> None:
        match event:
            case e.Opened():
                self.opened = event
            case e.Began(seed=int(seed)):
                self.opened = replace(self.opened, seed=seed)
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
        for name in amended.stale_checks:
            self.baselines.pop(name, None)
            self.found.pop(name, None)
        self.audits = {n: read for n, read in self.audits.items() if f"audit:{n}" in self.finished}
        if amended.is_new_baseline:
            self.baselines, self.found, self.triggers = {}, {}, {}
        self.triggers = {name: each for name, each in self.triggers.items() if name not in names}
        cures = () if amended.stale_guards else self.cures
        self.cures = [cure for cure in cures if not names.keys() & cure.toggles]

    def _take_boot(self, at: float, event: e.Event) -> None:
        match event:
            case e.BootStarted():
                self.boots[event.boot] = BootRecord(event, at, revision=self.revision)
                if not (event.found or event.trigger):
                    self.flipped, self.as_found = tuple(event.flips), False
            case e.Restarted():
                boot = self.boots[event.boot]
                self.boots[boot.id] = replace(boot, restarts=(*boot.restarts, event))
                self.restarts += 1
                self.downtime += event.seconds
            case e.Reloaded():
                self.boots[event.boot] = replace(self.boots[event.boot], is_reloaded=True)
                self.reloads += 1
            case e.Sampled():
                boot = self.boots[event.boot]
                self.boots[boot.id] = replace(boot, runs=(*boot.runs, event.run))
            case e.Verified():
                self.boots[event.boot] = replace(self.boots[event.boot], verified=event)
            case e.Checked(boot=str(name)):
                self.boots[name] = replace(
                    self.boots[name], checks=(*self.boots[name].checks, event)
                )
            case e.BootEnded():
                boot = self.boots[event.boot]
                self.boots[boot.id] = replace(boot, status=event.status, detail=event.detail)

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
            case e.Checked(role="baseline"):
                self.baselines[event.check] = event.answer
            case e.Checked(role="found"):
                self.found[event.check] = event.answer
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
            case e.Ended():
                self.ended, self.node = event, None
            case e.Disturbing():
                self.as_found = False
            case e.Keeping():
                self.keeping = event
            case e.NotKept():
                self.keeping = None
            case e.Kept():
                self.keeping, self.rolled_back = None, event.rollback
                self.kept = None if event.rollback else event
            case e.Restored():
                if event.unobserved or not self.as_found:
                    self.unobserved = event.unobserved
                self.as_found, self.trouble = event.verified, event.message
                self.with_edit = event.with_edit
                self.restarts += event.restarts
                self.reloads += event.reloads
                self.downtime += event.seconds
                if event.verified:
                    self.flipped = ()
