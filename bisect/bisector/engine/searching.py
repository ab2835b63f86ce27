"""Carries out the search's moves, tries its cures against the guards, and examines triggers."""

from dataclasses import replace
from itertools import product

from bisector.engine.costs import priors, problem, restart_seconds
from bisector.engine.replica import Replica
from bisector.engine.trial import Trial
from bisector.journal import events as e
from bisector.journal.findings import passed
from bisector.journal.rates import is_outdone, own_boots
from bisector.model.errors import Stop
from bisector.search.engine import Search
from bisector.search.history import Boot
from bisector.search.moves import Start, Verdict
from bisector.search.problem import Candidate, for_trigger
from bisector.targets.patch import diff_of
from bisector.targets.resolved import ResolvedPlan, conflicts

_COMPARED = 3  # cures. A person may prefer another, so this many are tried even once one has passed


class Searcher:
    """The stages that ask the search what to do: `triggers`, `search` and `guards`."""

    def __init__(self, resolved: ResolvedPlan, replica: Replica) -> None:
        self._resolved, self._replica = resolved, replica
        self._plan, self._journal = replica.plan, replica.journal
        self._state = replica.journal.state

    def _new_search(self) -> Search:
        return Search(problem(self._resolved, self._state))

    @property
    def _seconds_left(self) -> float:
        return self._plan.gates.budget.time - self._state.elapsed

    def sample_baseline(self, trial: Trial) -> None:
        """Samples the boot that was found running, for as long as the search wants."""
        search = self._new_search()
        while trial.is_live and search.wants_more(self._state.history()):
            trial.sample()
        self._journal.add(e.Judged(search.interim_verdict(self._state.history()), final=False))

    def search(self) -> None:
        """Boots and samples as the search asks, until it has a verdict."""
        state, search = self._state, self._new_search()
        while not state.verdict_is_final:
            history, tried = state.history(), len(state.cures)
            move = search.next(history, self._seconds_left)
            is_final = isinstance(move, Verdict)
            found = search.interim_verdict(history, self._seconds_left) if not is_final else move
            assert isinstance(found, Verdict)
            self._journal.add(e.Judged(found, final=False))
            if is_final and state.goal == "fix":
                self._try_cures()
            if (choice := self._best_fix()).fix != (state.fix.fix if state.fix else None):
                self._journal.add(choice)
            if isinstance(move, Start):
                search = self._boot(search, move)
            elif len(state.cures) == tried:
                self._journal.add(e.Judged(found, final=True))
            if len(state.cures) > tried:  # a rejected cure may change the next move
                search = self._new_search()

    def _boot(self, search: Search, move: Start) -> Search:
        """Makes the search's boot. If that leaves a service down, at once makes one that starts."""
        state, fallback = self._state, Start(move.fallback, base=move.base if move.fallback else {})
        for start in (move, fallback, Start({})):
            is_guessed = restart_seconds(self._plan, state) is None
            with self._replica.start("search", start, self._resolved.patch(start.flips)) as trial:
                search = self._new_search() if is_guessed else search
                while trial.is_live and search.wants_more(state.history(), self._seconds_left):
                    trial.sample()
                # The boot's outcome is on record, so what the guards do cannot touch its bet.
                is_up = trial.is_live and not self._replica.is_down
                if is_up and self._is_wanted(*start.flips) and search.is_on_trial(state.history()):
                    self._try_guards(trial)
            # A boot that is `done` though it never started has shown the symptom under study.
            if not (self._replica.is_down and trial.record.status in ("no_start", "rejected")):
                return search
        raise Stop("no_start", "The service no longer starts, even with nothing flipped.")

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
            flips = self._resolved.full(cure)
            with self._replica.start("guard", Start(flips), self._resolved.patch(flips)) as trial:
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
        if self._new_search().has_shown(state.history()):
            for index, name in enumerate(priors(plan, state, plan.triggers), 1):
                done = name in state.triggers and state.triggers[name].final
                if not (done or self._resolved.toggles[name].changes_nothing):
                    self._examine(name, index)

    def _examine(self, name: str, index: int) -> None:
        whole = problem(self._resolved, self._state)
        candidate = Candidate(name, steps=self._resolved.toggles[name].steps)
        search = Search(for_trigger(whole, candidate, whole.seed + index))

        def history() -> list[Boot]:
            as_found = (boot for boot in self._state.history() if not (boot.flips or boot.wager))
            both = [*as_found, *self._state.history(name)]
            return [replace(boot, id=number) for number, boot in enumerate(both)]

        while isinstance(move := search.next(history()), Start):
            with self._replica.vary(name, move) as trial:
                while trial.is_live and search.wants_more(history()):
                    trial.sample(self._resolved.patch(move.flips).variables)
        assert isinstance(move, Verdict)
        self._journal.add(e.Judged(move, final=True, trigger=name))
        self._journal.commit(f"trigger {name}")
