"""Carries out the search's moves, tries its cures against the guards, and examines triggers."""

import math
import threading
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from itertools import product

from bisector.engine.costs import priors, problem, restart_seconds
from bisector.engine.gates import OverBudget
from bisector.engine.replica import Admitted, Replica
from bisector.engine.replicas import Replicas
from bisector.engine.silence import needs_a_look
from bisector.engine.trial import Trial, missing_baselines
from bisector.journal import events as e
from bisector.journal.findings import passed
from bisector.journal.rates import Tally, is_outdone, own_boots
from bisector.model.errors import Stop
from bisector.search.engine import Search
from bisector.search.history import Boot, Flips
from bisector.search.moves import Move, Start, Verdict
from bisector.search.problem import Candidate, for_trigger
from bisector.targets.patch import Patch, diff_of
from bisector.targets.resolved import ResolvedPlan, conflicts

_COMPARED = 3  # cures. A person may prefer another, so this many are tried even once one has passed
_POLL = 0.05


class Searcher:
    """The stages that ask the search what to do: `baseline`, `triggers`, `search` and `guards`.

    Each replica asks from a thread of its own, and one at a time.
    """

    def __init__(self, resolved: ResolvedPlan, replicas: Replicas) -> None:
        self._resolved, self._replicas = resolved, replicas
        self._plan, self._journal = replicas.plan, replicas.journal
        self._state = replicas.journal.state
        self._asking = threading.RLock()
        self._kept: tuple[object, Search] | None = None  # and what it was made for
        self._verdict: Verdict | None = None
        self._guarding: dict[str, set[str]] = {}  # by replica: the cure that its guards are judging

    @property
    def _search(self) -> Search:
        """The search, made anew when what it was told has changed. Hold `_asking` to use it."""
        state, left = self._state, frozenset(self._replicas.has_left)
        told = (len(state.cures), restart_seconds(self._plan, state) is None, left)
        if self._kept is None or self._kept[0] != told:
            self._kept = told, Search(problem(self._resolved, state, left))
        return self._kept[1]

    @property
    def _seconds_left(self) -> float:
        return self._plan.gates.budget.time - self._state.elapsed

    def _sample(self, replica: Replica, trial: Trial, is_timed: bool = True) -> None:
        """Runs the repro on a boot for as long as the search wants."""
        while trial.is_live:
            with self._asking:
                seconds = self._seconds_left if is_timed else math.inf
                if not self._search.wants_more(self._state.history(), seconds, replica.name):
                    return
            trial.sample()
            if self._plan.is_watched and needs_a_look(self._state, trial.record):
                trial.end("interrupted", "no request was counted on it")

    def take_baselines(self, replicas: Collection[Replica]) -> None:
        """Samples the boots that were found running, and reads what the guards compare with."""

        def take(replica: Replica) -> None:
            with replica.adopt() as trial:
                self._sample(replica, trial, is_timed=False)
                with self._asking:
                    found = self._search.interim_verdict(self._state.history())
                    self._journal.add(e.Judged(found, final=False))
                trial.take_baselines(self._plan.guards)

        self._kept = None
        self._replicas.side_by_side(replicas, take)

    def search(self) -> None:
        """Boots and samples as the search asks, until it has a verdict."""
        state, replicas = self._state, self._replicas
        if not state.verdict_is_final:
            self.take_baselines([each for each in replicas.flipped if self._has_joined(each)])
        while not state.verdict_is_final:
            self._verdict = None
            try:
                replicas.side_by_side(replicas.flipped, self._search_on)
            except OverBudget:
                if self._verdict is None:
                    raise
            verdict, tried = self._verdict, len(state.cures)
            assert verdict is not None
            if state.goal == "fix":
                self._try_cures()
            self._announce_fix()
            if len(state.cures) == tried:  # a rejected cure may change the next move
                self._journal.add(e.Judged(verdict, final=True))

    def _has_joined(self, replica: Replica) -> bool:
        """Whether a replica has come since the baseline was taken."""
        own = [b for b in self._state.real_boots() if b.start.replica == replica.name]
        is_measured = any(boot.start.found and boot.runs for boot in own)
        lacks = missing_baselines(replica.plan, self._state, self._plan.guards)
        return bool(replica.name) and bool(lacks or not is_measured)

    def _announce_fix(self) -> None:
        fix = self._state.fix
        if (choice := self._best_fix()).fix != (fix.fix if fix else None):
            self._journal.add(choice)

    def _search_on(self, replica: Replica) -> None:
        """Gives a replica one boot after another, until any of them is given the verdict."""
        while True:
            with self._asking:
                ended, move = self._progress(), self._next(replica)
            if isinstance(move, Verdict):
                return
            if isinstance(move, Start):
                self._boot(replica, move, ended)
                self._make_way(replica)
            else:
                self._idle(replica, ended)

    def _make_way(self, replica: Replica) -> None:
        """Restores a drained replica on which no flip has helped, so that another can be tried."""
        flipped = [boot for boot in self._state.real_boots() if boot.start.flips and boot.runs]
        own = [boot for boot in flipped if boot.start.replica == replica.name]
        untried = {*self._replicas.outages.waiting} - {boot.start.replica for boot in flipped}
        if replica.is_out and untried and own and len(Tally(tuple(own)).failing) == len(own):
            replica.restore()

    def _progress(self) -> tuple[int, ...]:
        """It changes whenever a boot begins or ends, or a replica leaves."""
        state = self._state
        return len(state.boots), len(state.live_boots), len(self._replicas.has_left)

    def _next(self, replica: Replica) -> Move:
        if self._verdict:
            return self._verdict
        history, seconds, search = self._state.history(), self._seconds_left, self._search
        move = search.next(history, seconds, replica.name)
        found = move if isinstance(move, Verdict) else search.interim_verdict(history, seconds)
        if found != self._state.verdict or not replica.name:
            self._journal.add(e.Judged(found, final=False))
        if isinstance(move, Verdict):
            self._verdict = move
            others = (each for each in self._replicas.flipped if each is not replica)
            busy = (each for each in others if each.name not in self._guarding)
            self._replicas.dismiss(busy, "The search has its answer.")
        else:
            self._announce_fix()
        return move

    def _idle(self, replica: Replica, since: tuple[int, ...]) -> None:
        """Waits for news. Meanwhile the replica is not left down, or flipped for nothing."""
        outages = self._replicas.outages
        while self._progress() == since and not self._verdict:
            is_odd = self._state.habit(replica.name) != "ordinary"
            is_in_the_way = replica.is_out and outages.waiting and not self._state.live_boots
            if replica.is_down or is_in_the_way or (is_odd and replica.is_changed):
                replica.restore()
            replica.token.sleep(_POLL)

    def _boot(self, replica: Replica, move: Start, asked_at: tuple[int, ...]) -> None:
        """Makes the search's boot. If that leaves a service down, at once makes one that starts."""
        with ExitStack() as stack:
            admitted: Admitted | None = replica.admit_boot(move)
            with self._asking:
                # The gates may have taken a while, and other replicas have gone on.
                now = move if self._progress() == asked_at else self._next(replica)
                if admitted and isinstance(now, Start):
                    move, admitted = now, replica.in_place_of(admitted, now)
                if admitted and isinstance(now, Start):
                    trial = stack.enter_context(replica.record("search", move))
            if not (admitted and isinstance(now, Start)):
                return replica.gates.put_back(replica.deployment)
            replica.boot(trial, admitted, self._patch(replica, move.flips))
            self._measure(replica, trial)
        if self._plan.is_watched and needs_a_look(self._state, trial.record):
            with replica.start("search", Start({}), self._patch(replica, {})) as trial:
                self._measure(replica, trial)
        fallback = Start(move.fallback, base=move.base if move.fallback else {})
        for start in (fallback, Start({}), None):
            # A boot that is `done` though it never started has shown the symptom under study.
            if not (replica.is_down and trial.record.refused):
                return None
            if start:
                with replica.start("search", start, self._patch(replica, start.flips)) as trial:
                    self._measure(replica, trial)
        raise Stop("no_start", "The service no longer starts, even with nothing flipped.")

    def _patch(self, replica: Replica, flips: Flips) -> Patch:
        return self._resolved.replicas[replica.name].patch(flips)

    def _measure(self, replica: Replica, trial: Trial) -> None:
        self._sample(replica, trial)
        flips = {*trial.record.start.flips}
        # The boot's outcome is on record, so what the guards do cannot touch its bet.
        with self._asking:
            is_free = flips not in self._guarding.values() and self._is_wanted(*flips)
            is_fit = trial.is_live and not replica.is_down
            if not (is_free and is_fit and self._state.habit(replica.name) == "ordinary"):
                return
            if not self._search.is_on_trial(self._state.history(), replica.name):
                return
            self._guarding[replica.name] = flips
        try:
            self._try_guards(trial)
        finally:
            with self._asking:
                del self._guarding[replica.name]

    def choose_fix(self) -> None:
        """Tries the cures that no confirming boot has tried, and records the best as the fix."""
        self._try_cures()
        self._journal.add(self._best_fix())

    def _is_wanted(self, *cure: str) -> bool:
        """Whether the guards should judge these flips."""
        tried = self._state.cures
        is_new = bool(self._plan.guards) and all({*each.toggles} != {*cure} for each in tried)
        return is_new and not (len(tried) >= _COMPARED and self._best_fix().fix)

    def _try_cures(self) -> None:
        """Gives each confirmed cure that the guards have not judged a boot of its own."""
        for cure in (cure for cure in self._cures() if self._is_wanted(*cure)):
            flips, replica = self._resolved.full(cure), self._replicas.lead
            with replica.start("guard", Start(flips), self._patch(replica, flips)) as trial:
                if trial.is_live:
                    trial.warm_up()  # guards read logs and counters that only a load fills
                if not trial.is_live:
                    self._journal.add(e.CureTried(cure, trial.id, (), trial.record.detail))
                elif (verified := trial.record.verified) and verified.not_applied:
                    why = f"it did not take effect: {verified.detail}"
                    self._journal.add(e.CureTried(cure, trial.id, (), why))
                else:
                    self._try_guards(trial)

    def _try_guards(self, trial: Trial) -> None:
        answers = trial.checks(self._plan.guards, "guard")
        failed = tuple(name for name, answer in answers.items() if not answer.passed)
        self._journal.add(e.CureTried(tuple(sorted(trial.record.start.flips)), trial.id, failed))

    def _best_fix(self) -> e.FixChosen:
        resolved, good = self._resolved, [c.toggles for c in self._state.cures if passed(c)]
        for cure in self._cures():
            if cure in good or not self._plan.guards:
                return e.FixChosen(
                    cure, diff_of(resolved.snapshot, resolved.patch(resolved.full(cure)))
                )
        return e.FixChosen(None)

    def _cures(self) -> list[tuple[str, ...]]:
        """Each way to flip one member of every cause, with the flips that it needs to start.

        The one whose own boots did best comes first, then the smallest, gentlest and likeliest.
        """
        plan, state, verdict = self._plan, self._state, self._state.verdict
        if not verdict or not verdict.causes:
            return []
        cures = {
            tuple(
                sorted({*choice, *(n for name in choice for n in verdict.start_with.get(name, ()))})
            )
            for choice in product(*verdict.causes)
        }
        members = {name: self._resolved.toggles[name] for cure in cures for name in cure}
        clashes, prior = conflicts(members), priors(plan, state, members)
        return sorted(
            (cure for cure in cures if not any(clashes[name].intersection(cure) for name in cure)),
            key=lambda cure: (
                own_boots(state, cure).rate or 0.0,
                is_outdone(state, cure, cures),
                len(cure),
                max(plan.toggles[name].level for name in cure),
                -sum(prior[name] for name in cure),
                cure,
            ),
        )

    def examine_triggers(self) -> None:
        """Asks of each trigger alone, by the same search, whether the failure needs it."""
        plan, state = self._plan, self._state
        if Search(problem(self._resolved, state)).has_shown(state.history()):
            for index, name in enumerate(priors(plan, state, plan.triggers), 1):
                done = name in state.triggers and state.triggers[name].final
                if not (done or self._resolved.toggles[name].changes_nothing):
                    self._examine(name, index)

    def _typical(self) -> Replica:
        """The replica with the middle rate, of those on which the failure has shown as found."""
        boots = [boot for boot in self._state.real_boots() if not boot.start.flips]
        rates = {
            each: Tally(tuple(boot for boot in boots if boot.start.replica == each.name)).rate
            for each in self._replicas.flipped
        }
        failing = sorted((each for each in rates if rates[each]), key=lambda r: rates[r] or 0.0)
        return failing[(len(failing) - 1) // 2] if failing else self._replicas.lead

    def _examine(self, name: str, index: int) -> None:
        whole = problem(self._resolved, self._state)
        candidate = Candidate(name, steps=self._resolved.toggles[name].steps)
        search = Search(for_trigger(replace(whole, replicas=()), candidate, whole.seed + index))
        replica = self._typical()

        def history() -> list[Boot]:
            as_found = (boot for boot in self._state.history() if not (boot.flips or boot.wager))
            both = [*(b for b in as_found if b.replica == replica.name), *self._state.history(name)]
            return [replace(boot, id=number, replica="") for number, boot in enumerate(both)]

        while isinstance(move := search.next(history()), Start):
            with replica.vary(name, move) as trial:
                while trial.is_live and search.wants_more(history()):
                    trial.sample(self._patch(replica, move.flips).variables)
        assert isinstance(move, Verdict)
        self._journal.add(e.Judged(move, final=True, trigger=name))
        self._journal.commit(f"trigger {name}")
