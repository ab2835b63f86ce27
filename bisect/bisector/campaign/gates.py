"""Decides whether a load or a restart may go ahead now, and waits until it may."""

from collections.abc import Callable
from datetime import datetime

from bisector.boot.observer import Observer
from bisector.boot.rig import Rig
from bisector.campaign import costs
from bisector.campaign.window import next_span
from bisector.custody.pulse import Pulse
from bisector.journal.events import Noted, Waiting
from bisector.journal.journal import Journal
from bisector.model.durations import show_duration
from bisector.model.errors import Stop
from bisector.plan.plan import Plan

# A restore and a new boot cost two restarts, so a short wait is better spent flipped.
WAIT_FLIPPED = 180.0


class Pause(Stop):
    """Put everything back, then carry on: the wait that follows is spent as found."""

    def __init__(self, message: str) -> None:
        super().__init__("pause", message)


class Gatekeeper:
    def __init__(
        self,
        plan: Plan,
        journal: Journal,
        observer: Observer,
        pulse: Pulse,
        rig: Callable[[], Rig | None],
    ) -> None:
        self._plan, self._gates = plan, plan.gates
        self._journal = journal
        self._observer = observer
        self._pulse, self._clock = pulse, pulse.clock
        self._rig = rig
        self._closes_at = float("inf")
        self._reserve = 0.0  # what a restore would take now
        self._closed_since: float | None = None
        # A service that is bisect's own is only stopped at the end, not restarted.
        self._restores = int(any(not service.manager.owned for service in plan.services.values()))

    def time_left(self) -> float:
        return self._closes_at - self._clock.wall()

    def guard(self) -> None:
        """Called at every wait, to cut short work that has outlasted the window or the budget."""
        if self._rig():
            self._fit_budget(0.0)
            if self.time_left() < self._reserve:
                raise Pause("The window is closing.")

    def before_load(self) -> None:
        rig = self._rig()
        self._reserve = self._restart * self._restores if rig and rig.is_changed else 0.0
        self._fit_budget(self._run + self._reserve)
        self._fit_window(self._run + self._reserve)

    def before_restart(self) -> None:
        """Leaves room for the restore that must follow. Ask once before arming, and once after."""
        restarts = 1 + self._restores
        downtime = restarts * self._restart
        self._fit_budget(downtime + self._run, restarts, downtime)
        self._fit_window(downtime + self._run)
        rig = self._rig()
        # A service that is down has no users left to spare, and must not be kept waiting.
        if rig and not rig.down and self._wait_for_checks(rig):
            self._fit_window(downtime + self._run)
        self._reserve = self._restart * self._restores

    def abort_unless_well(self) -> None:
        if why := self._observer.failing(self._gates.abort_unless):
            raise Stop("abort", f"`abort_unless` does not hold ({why}).")

    @property
    def _restart(self) -> float:
        return costs.restart_seconds(self._plan, self._journal.state) or 0.0

    @property
    def _run(self) -> float:
        return costs.run_seconds(self._plan, self._journal.state) or 0.0

    def _fit_budget(self, seconds: float, restarts: int = 0, downtime: float = 0.0) -> None:
        state, budget = self._journal.state, self._gates.budget
        if state.began.command != "run":  # the budget is the search's, and its answer is in
            return
        since = 0.0 if state.waiting else self._clock.now() - state.timeline[-1][0]
        if restarts and state.restarts + restarts > budget.restarts:
            spent = f"{budget.restarts} restarts"
        elif state.elapsed + since + seconds > budget.time:
            spent = show_duration(budget.time)
        elif (
            restarts and budget.downtime is not None and state.downtime + downtime > budget.downtime
        ):
            spent = f"{show_duration(budget.downtime)} of downtime"
        else:
            return
        raise Stop(
            "budget", f"No more fits the budget of {spent}. Raise `gates.budget`, and resume."
        )

    def _fit_window(self, seconds: float) -> None:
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
            if self._rig():
                raise Pause("The next step would not fit the window.")
            when = f"{datetime.fromtimestamp(opens).astimezone():%a %H:%M %Z}"
            if opens - now > self._gates.wait:
                raise Stop("window", f"The window next opens on {when}, later than `wait` allows.")
            self._journal.add(Waiting(f"Waiting for the window, which opens on {when}."))
            while 0 < (left := opens - self._clock.wall()) <= opens - now:
                self._pulse.sleep(min(left, 10.0))
            if not -60 < left <= 0:  # the time was set, or this machine slept through the opening
                return self._fit_window(seconds)
            self._journal.add(Noted("The window is open."))
        self._closes_at = closes
        return None

    def _wait_for_checks(self, rig: Rig) -> bool:
        """True if it had to wait, so that what fitted before may no longer."""
        waited = False
        while why := self._observer.failing(self._gates.before_restart):
            self._closed_since = self._closed_since or self._clock.now()
            closed = self._clock.now() - self._closed_since
            if closed >= self._gates.wait:
                raise Stop(
                    "gate",
                    f"`before_restart` stayed closed for {show_duration(closed)} ({why}). "
                    "Resume at a quieter time.",
                )
            if closed > WAIT_FLIPPED and rig.is_changed:
                raise Pause(f"`before_restart` is staying closed ({why}).")
            if not waited:
                self._journal.add(Waiting(f"Waiting for `before_restart` ({why})."))
            waited = True
            self._pulse.sleep(min(10.0, 0.2 + closed / 10, self._gates.wait - closed))
        self._closed_since = None
        if waited:
            self._journal.add(Noted("`before_restart` is open."))
        return waited
