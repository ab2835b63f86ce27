"""A campaign against several replicas of a made-up service, each on its own time."""

import heapq
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Protocol

from bisector.search.engine import Search
from bisector.search.history import Boot, by_replica, pending
from bisector.search.maths import stream
from bisector.search.moves import Move, Start, Verdict
from bisector.search.problem import Problem
from bisector.search.world import WORLD, World

_JITTER = 0.15  # of the log of the time that a restart, or a run of a load, takes


class Method(Protocol):
    """A way to search on replicas, such as `Search`."""

    def next(self, history: Sequence[Boot], seconds_left: float, replica: str) -> Move:
        """The move of a replica that has no live boot."""

    def wants_more(self, history: Sequence[Boot], seconds_left: float, replica: str) -> bool:
        """Whether the replica's live boot should have another run."""

    def interim_verdict(self, history: Sequence[Boot], seconds_left: float) -> Verdict:
        """What is known so far."""


@dataclass(frozen=True)
class ReplicaCampaign:
    """A simulated campaign on replicas that has ended."""

    verdict: Verdict
    history: Sequence[Boot]
    restarts: int  # on all replicas, with failed starts, revivals and the final restores
    seconds: float  # on the clock, from the baselines to the end of the last restore
    boot_seconds: float  # the mean of a restart and its runs, over the boots that ran to their end

    @property
    def runs(self) -> int:
        """The runs of the repro, on all its boots."""
        return sum(len(boot.runs) for boot in self.history)

    @property
    def in_a_row(self) -> float:
        """The time on the clock, in boots of the mean length."""
        return self.seconds / self.boot_seconds


class ReplicaSimulator:
    """Boots and samples each replica as soon as it is free, as a campaign does."""

    def __init__(
        self, problem: Problem, worlds: Mapping[str, World], max_down: int | None = None
    ) -> None:
        """`worlds` has one for each replica, and `max_down` of them may restart at once."""
        self._problem, self._worlds = problem, worlds
        self._max_down = max_down or len(worlds)
        self._rng = stream(problem.seed, WORLD)
        self.history: list[Boot] = []
        self.now = 0.0
        self._steps: list[tuple[float, int, Callable[[], None]]] = []  # by when each will end
        self._down: set[str] = set()
        self._idle: list[str] = []
        self._rates: dict[str, tuple[float, float]] = {}  # the live boot's, and without carry-over
        self._began: dict[int, float] = {}
        self._lengths: list[float] = []
        self._method: Method = Search(problem)

    def play(self, method: Method | None = None, most_boots: float = math.inf) -> ReplicaCampaign:
        """Plays the campaign, until a verdict or `most_boots` beside the baselines."""
        self._method = method or self._method
        for replica in self._worlds:
            self.history.append(Boot(len(self.history), {}, "live", found=True, replica=replica))
            self._come_up(len(self.history) - 1)
        while self._steps:
            self._step()
        while not (verdict := self._ask()):
            if len(self.history) >= most_boots + len(self._worlds):
                return self._ending(self._method.interim_verdict(self.history, math.inf))
            if not self._steps:
                raise RuntimeError("Every replica waits, and no boot is live.")
            free = len(self._idle), len(self._down)
            # A replica that was told to wait asks again when a boot ends, or a place is free.
            while self._steps and free == (
                len(self._idle),
                len(self._down) if self._is_tight else free[1],
            ):
                self._step()
        return self._ending(verdict)

    @property
    def _is_tight(self) -> bool:
        return self._max_down < len(self._worlds)

    def _ask(self) -> Verdict | None:
        """Gives each idle replica its turn, the one that has just become free first."""
        for replica in self._idle[::-1]:
            if len(self._down) >= self._max_down:
                break
            move = self._method.next(self.history, math.inf, replica)
            if isinstance(move, Verdict):
                return move
            if isinstance(move, Start):
                self._idle.remove(replica)
                self._start(replica, move)
        return None

    def _start(self, replica: str, move: Start) -> None:
        index = len(self.history)
        self.history.append(
            Boot(index, move.flips, "live", wager=move.wager, base=move.base, replica=replica)
        )
        self._down.add(replica)
        self._began[index] = self.now

        def started() -> None:
            if (status := self._worlds[replica].status(move.flips)) == "live":
                self._down.remove(replica)
                return self._come_up(index)
            self.history[index] = replace(self.history[index], status=status)
            fallback = move.fallback if move.fallback != move.flips else {}
            return self._start(replica, Start(fallback, base=move.base if fallback else {}))

        self._after(self._restart_seconds(), index, started)

    def _come_up(self, index: int) -> None:
        boot = self.history[index]
        world = self._worlds[boot.replica]
        self.history[index] = boot = replace(boot, not_applied=world.not_applied(boot.flips))
        earlier = sum(each.replica == boot.replica for each in self.history[:index])
        own = world.boot_rate(boot.applied, earlier, self._rng)
        last = self._rates.get(boot.replica, (own, own))[1]
        rate = own + world.carry_over * (last - own) if world.carry_over else own
        self._rates[boot.replica] = rate, own
        self._sample(index)

    def _sample(self, index: int) -> None:
        boot = self.history[index]
        world = self._worlds[boot.replica].at(self.now)
        run = world.run(boot, self._rates[boot.replica][0], self._rng)
        if not run.seconds:
            run = replace(run, seconds=self._problem.run_seconds * self._jitter())
        revival = self._restart_seconds() if boot.runs and boot.runs[-1].fatal else 0

        def sampled() -> None:
            self.history[index] = replace(boot, runs=(*boot.runs, run))
            if self._method.wants_more(self.history, math.inf, boot.replica):
                return self._sample(index)
            self.history[index] = replace(self.history[index], status="done")
            self._lengths += [self.now - self._began[index]] if index in self._began else []
            return self._idle.append(boot.replica)

        self._after(revival + run.seconds, index, sampled)

    def _after(self, seconds: float, index: int, then: Callable[[], None]) -> None:
        heapq.heappush(self._steps, (self.now + seconds, index, then))

    def _step(self) -> None:
        self.now, _, then = heapq.heappop(self._steps)
        then()

    def _jitter(self) -> float:
        return self._rng.lognormal(-(_JITTER**2) / 2, _JITTER)

    def _restart_seconds(self) -> float:
        return self._problem.restart_seconds * self._jitter()

    def _ending(self, verdict: Verdict) -> ReplicaCampaign:
        """Lets each restart or run that is under way finish, and restores what is not as found."""
        busy = {self.history[index].replica: until for until, index, _ in self._steps}
        for boot in pending(self.history):
            self.history[boot.id] = replace(boot, status="done")
        last = {replica: boots[-1] for replica, boots in by_replica(self.history).items()}
        changed = [name for name, boot in last.items() if boot.flips or boot.crashes]
        places = [self.now] * self._max_down  # when each is next free
        for ready in sorted(busy.get(name, self.now) for name in changed):
            heapq.heapreplace(places, max(places[0], ready) + self._restart_seconds())
        started = [boot for boot in self.history if not boot.found and boot.status != "rejected"]
        revivals = sum(run.fatal for boot in self.history for run in boot.runs[:-1])
        return ReplicaCampaign(
            verdict,
            self.history,
            len(started) + revivals + len(changed),
            max(*places, *busy.values(), self.now),
            fmean(self._lengths or [self._problem.restart_seconds + self._problem.run_seconds]),
        )
