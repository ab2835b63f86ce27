"""Decides whether a load or a restart may go ahead now, and waits until it may."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from bisector.deployment.deployment import Deployment
from bisector.engine import costs
from bisector.engine.controller import Ask
from bisector.engine.outages import Outages, Probe
from bisector.journal.events import Began, Noted, Waiting
from bisector.journal.journal import Journal
from bisector.model.cancel import CancelToken, Deadline
from bisector.model.durations import show_duration
from bisector.model.errors import Disrupted, Stop
from bisector.model.level import Activation, Level
from bisector.plan.plan import Plan, Window
from bisector.services.service import Pending

# A restore and a new boot cost two restarts, so a short wait is better spent flipped.
_WAIT_FLIPPED = 180.0
_UNTOLD = 10.0  # every copy is pending for a moment
_DAYS_AHEAD = 16  # windows repeat weekly, so this is far enough to find any

Span = tuple[float, float]


class Pause(Stop):
    """A stop after which the work goes on: it is restored first, so that it waits as found."""

    def __init__(self, message: str) -> None:
        super().__init__("pause", message)


class NoRoom(Disrupted):
    """The cluster has no room for this replica's copy, and others have theirs."""


class OverBudget(Stop):
    """The next step does not fit the budget. What other replicas have begun may still finish."""

    def __init__(self, limit: str) -> None:
        said = f"No more fits the budget of {limit}. Raise `gates.budget`, and resume."
        super().__init__("budget", said)


@dataclass
class Permission:
    """The most disruptive level that may run, and whom to ask for more. Replicas share it."""

    level: Level
    ask: Ask | None
    asking: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_attended(self) -> bool:
        """Whether someone may be asked, and has not said no."""
        return self.ask is not None


class Gatekeeper:
    """Holds a replica's loads and restarts to the permission, `max_down` and the other gates."""

    def __init__(
        self,
        plan: Plan,
        journal: Journal,
        token: CancelToken,
        began: Began,
        permission: Permission,
        outages: Outages,
        probe: Probe,
    ) -> None:
        self.closes_at = math.inf  # the time of day at which the present window closes
        self._plan, self._gates, self._journal = plan, plan.gates, journal
        self._token, self._clock = token, token.clock
        self._permission, self._outages, self._probe = permission, outages, probe
        self._has_budget = began.command in ("run", "try")  # `apply` is not held to it
        self._closed_since: float | None = None
        self._is_pending = False  # the journal has been told that a copy is waited for
        # A service that is bisect's own is only stopped at the end, not restarted.
        self._restores = int(any(not service.manager.owned for service in plan.services.values()))

    @property
    def allow(self) -> Level:
        """The most disruptive level that may run."""
        return self._permission.level

    def take_out(self, deployment: Deployment) -> None:
        """Waits until `max_down` lets the replica be stopped or drained."""
        self._outages.take(self._plan.replica, self._token, self._probe)
        if self._outages.is_limited:
            deployment.lease.tell_turn()

    def put_back(self, deployment: Deployment | None) -> None:
        """Lets another replica be taken out, unless this one is still down or drained."""
        if deployment and self._outages.is_limited:
            self._outages.give_back(self._plan.replica, deployment.lease.tell_turn)
        else:
            self._outages.give_back(self._plan.replica)

    def admit(
        self, level: Level, what: str, how: Activation | None, deployment: Deployment | None
    ) -> None:
        """Returns once a load, or a boot by the means `how`, may begin.

        It leaves room for a restore, and sets deadlines for the end of the budget and the window.
        Raises Pause if a wait must be spent as found. `deployment` is None before there is a lease.
        """
        self._token.check()
        self._token.deadlines, restarts = (), how == Activation.restart
        self._permit(max([level, *self._levels_of_checks(how is not None)]), what, deployment)
        if deployment and how:  # a reload may end a server too
            self.take_out(deployment)
        restart = costs.restart_seconds(self._plan, self._journal.state) or 0.0
        is_due = restarts or (deployment is not None and deployment.is_changed)
        count = restarts + is_due * self._restores
        reserve = is_due * self._restores * restart * self._outages.rounds
        run = costs.run_seconds(self._plan, self._journal.state) or 0.0
        seconds = restarts * restart + reserve + run
        with self._outages.lock:
            count += self._outages.restarts_due(but=self._plan.replica)
            downtime = 0.0 if self._plan.is_on_copies else count * restart
            self._fit_budget(seconds, count if restarts else 0, downtime)
            if deployment and restarts:
                self._outages.restarting.add(self._plan.replica)
        self._fit_window(seconds, reserve, deployment)
        if deployment and how:
            deployment.check_permissions()
            deployment.set_tries(costs.restore_tries(self._plan, self._journal.state))
            # A service that is down has no users left to spare, and must not be kept waiting.
            if not deployment.down:
                if restarts and self._wait_for_checks(deployment):
                    self._fit_window(seconds, reserve, deployment)
                deployment.abort_unless_well()
        if self._has_budget:
            spent = OverBudget(show_duration(self._gates.budget.time))
            self._token.deadlines += (Deadline(self._clock.now() + self._time_left(), spent),)

    def await_copy(self, pending: Pending | None, seconds: float) -> None:
        """Hears that a copy has been pending so long, or no longer is. Raises to end the wait."""
        name = self._plan.replica
        if pending is None:
            self._outages.has_room(name)
            if self._is_pending:
                self._journal.add(Noted("The copy is no longer waited for."))
            self._is_pending = False
            return
        why = pending.why.rstrip(".")
        if pending.room_after is not None:
            is_patient = seconds < pending.room_after
            if self._outages.lacks_room(name, is_patient):
                raise NoRoom(f"There is no room for its copy beside the others ({why}).")
        limit = self._gates.wait if pending.gives_up_after is None else pending.gives_up_after
        if seconds >= limit and (seconds > _UNTOLD or pending.gives_up_after is not None):
            raise Stop("cluster", f"A copy cannot be made: {why}. Mend that, and resume.")
        if seconds > _UNTOLD and not self._is_pending:
            self._is_pending = True
            self._journal.add(Waiting(f"Waiting for a copy: {why}."))

    def hold(self, seconds: float, message: str) -> None:
        """Waits with the boot left as it is. That uses no budget, and ends with the window."""
        self._token.deadlines = tuple(each for each in self._token.deadlines if each.is_wall)
        self._journal.add(Waiting(message))
        try:
            self._token.sleep(seconds)
        except Pause as pause:
            self._journal.add(Noted(f"The hold ends early. {pause}", warning=True))

    def _levels_of_checks(self, is_boot: bool) -> list[Level]:
        """The levels of the checks that are read on the way, which may declare their own."""
        gates, services = self._gates, self._plan.services.values()
        names = [name for service in services for name in service.ready]
        if is_boot:
            names += [*gates.before_restart, *gates.abort_unless]
            names += [name for service in services for name in service.stopped]
        return [self._plan.checks[name].level for name in names]

    def _permit(self, level: Level, what: str, deployment: Deployment | None) -> None:
        if level <= self.allow:
            return
        needs = f"Next comes {what}. That needs `{level}`, and only `{self.allow}` is allowed."
        if self._permission.is_attended:
            if deployment and deployment.is_changed:  # nobody may be there to answer
                raise Pause(f"Permission is needed for {what}.")
            with self._permission.asking:
                self._token.check()
                if level <= self.allow:  # for another replica, meanwhile
                    return
                self._journal.add(Waiting(f"Waiting for permission for {what}."))
                ask = self._permission.ask  # which another replica may have been refused by
                if ask is not None and ask(f"{needs}\nAllow `{level}` for the rest of this run?"):
                    self._permission.level = level
                    self._journal.add(Noted(f"`{level}` was allowed at the terminal."))
                    return
                self._permission.ask = None
        raise Stop("permission", f"{needs} Read the dry run, then give --allow {level} or more.")

    def _time_left(self) -> float:
        state = self._journal.state
        since = 0.0 if state.waiting else self._clock.now() - state.timeline[-1][0]
        return self._gates.budget.time - state.elapsed - since

    def _fit_budget(self, seconds: float, restarts: int, downtime: float) -> None:
        state, budget = self._journal.state, self._gates.budget
        if not self._has_budget:
            return
        if restarts and state.restarts + restarts > budget.restarts:
            raise OverBudget(f"{budget.restarts} restarts")
        if seconds > self._time_left():
            raise OverBudget(show_duration(budget.time))
        if restarts and budget.downtime is not None and state.downtime + downtime > budget.downtime:
            raise OverBudget(f"{show_duration(budget.downtime)} of downtime")

    def _fit_window(self, seconds: float, reserve: float, deployment: Deployment | None) -> None:
        """Waits for a window with `seconds` left in it. Its last `reserve` are for the restore."""
        now = self._clock.wall()
        span = next_span(self._gates.windows, now, seconds)
        if span is None:
            raise Stop(
                "window",
                f"The window is never open for the {show_duration(seconds)} that the next step and "
                "a restore need. Widen `gates.window`, and resume.",
            )
        opens, closes = span
        if opens > now:
            if deployment:
                raise Pause("The next step would not fit the window.")
            when = f"{datetime.fromtimestamp(opens).astimezone():%a %H:%M %Z}"
            if opens - now > self._gates.wait:
                raise Stop("window", f"The window next opens on {when}, later than `wait` allows.")
            self._journal.add(Waiting(f"Waiting for the window, which opens on {when}."))
            while 0 < (left := opens - self._clock.wall()) <= opens - now:
                self._token.sleep(min(left, 10.0))
            if not -60 < left <= 0:  # the time was set, or this machine slept through the opening
                return self._fit_window(seconds, reserve, deployment)
            self._journal.add(Noted("The window is open."))
        self.closes_at = closes
        self._token.deadlines = (Deadline(closes - reserve, Pause("The window is closing."), True),)
        if deployment:
            deployment.lease.not_after = closes
        return None

    def _wait_for_checks(self, deployment: Deployment) -> bool:
        """Waits until `before_restart` passes. Returns whether it had to wait."""
        waited = False
        while why := deployment.observer.failing(self._gates.before_restart):
            self._closed_since = self._closed_since or self._clock.now()
            closed = self._clock.now() - self._closed_since
            if closed >= self._gates.wait:
                raise Stop(
                    "gate",
                    f"`before_restart` stayed closed for {show_duration(closed)} ({why}). "
                    "Resume at a quieter time.",
                )
            if closed > _WAIT_FLIPPED and deployment.is_changed:
                raise Pause(f"`before_restart` is staying closed ({why}).")
            if not waited:
                self._journal.add(Waiting(f"Waiting for `before_restart` ({why})."))
            waited = True
            self._token.sleep(min(10.0, 0.2 + closed / 10, self._gates.wait - closed))
        self._closed_since = None
        if waited:
            self._journal.add(Noted("`before_restart` is open."))
        return waited


def next_span(windows: Sequence[Window], now: float, seconds: float) -> Span | None:
    """The first stretch from `now` on, at least `seconds` long, in which every window is open."""
    spans = [(now, float("inf"))]
    for window in windows:
        spans = [(max(a, c), min(b, d)) for a, b in spans for c, d in _spans(window, now)]
        spans = [(start, end) for start, end in spans if end - start > seconds]
    return min(spans, default=None)


def _spans(window: Window, now: float) -> list[Span]:
    zone = ZoneInfo(window.zone) if window.zone else None
    today = datetime.fromtimestamp(now, zone).date()

    def readings(day: date, at: time) -> list[float]:
        """A clock change makes an hour happen twice, or not at all. The narrower reading holds."""
        return [datetime.combine(day, at.replace(fold=fold), zone).timestamp() for fold in (0, 1)]

    spans: list[Span] = []
    for day in (today + timedelta(days) for days in range(-1, _DAYS_AHEAD)):
        if day.weekday() in window.days:
            last_day = day + timedelta(1 if window.closes <= window.opens else 0)
            start, end = max(readings(day, window.opens)), min(readings(last_day, window.closes))
            if spans and spans[-1][1] >= start:  # open round the clock
                start = spans.pop()[0]
            spans.append((start, end))
    return spans
