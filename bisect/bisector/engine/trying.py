"""`bisect try`: one boot with flips that a person chose, under a campaign's gates and promises."""

import difflib
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import combinations

from bisector.engine.controller import Controller
from bisector.engine.opening import Opener
from bisector.engine.outline import container_warnings, toggle_outline
from bisector.engine.replicas import Replicas
from bisector.engine.request import Invocation, Request, stored_invocation
from bisector.engine.stages import Scheduler
from bisector.engine.trial import Trial, missing_baselines
from bisector.journal import events as e
from bisector.journal.state import State
from bisector.model.durations import show_duration
from bisector.model.errors import NotAsFound, Stop, UsageError
from bisector.model.secrets import is_secret
from bisector.plan.plan import Plan
from bisector.plan.schedule import dependants, prerequisites, schedule
from bisector.search.history import Flips
from bisector.search.moves import Start
from bisector.targets.replicas import resolve
from bisector.targets.resolved import ResolvedPlan, conflicts
from bisector.views.tried import Tried


@dataclass(frozen=True)
class TryOptions:
    """What `try` was asked to do."""

    flips: Mapping[str, str | None]  # each toggle's value. None is its full flip
    runs: int = 1
    hold: float = 0.0


@dataclass(frozen=True)
class _ChosenFlips:
    """The flips as the journal names them. A value that the plan lacks is a toggle of its own."""

    resolved: ResolvedPlan  # with those toggles
    flips: Flips
    names: Mapping[str, str]  # for each name in `flips`, the toggle that the person named


def try_flips(request: Request, options: TryOptions, controller: Controller) -> Tried:
    """Makes the boot, measures it and restores. Raises UsageError if nothing was touched."""
    plan = request.plan
    for name in options.flips:
        _check_name(plan, name)
    with ExitStack() as stack:
        opener = Opener(request, controller, stack)
        try:
            journal = opener.take_over()
            if journal and not journal.state.as_found:
                raise NotAsFound(journal.state.trouble)
            amended = opener.amendment()
            choice = _choose(opener, options, controller)
            is_new, journal = journal is None, opener.open()
        except (Stop, NotAsFound) as error:
            return Tried(opener.turn_away(error, e.Began("try")))
        resolved, budget = choice.resolved, plan.gates.budget
        began = e.Began("try", str(request.invocation.level(plan)), budget.restarts, budget.time)
        snapshots = {name: each.snapshot for name, each in resolved.replicas.items()}
        replicas = Replicas(
            resolved.plan, snapshots, journal, opener.fleet, controller, began, controller.ask
        )
        work = _Try(replicas, choice, options)
        with replicas.command():
            opener.record(amended, _for_resuming(request) if is_new or amended else None)
            if given := [resolved.plan.toggles[n] for n in choice.flips if n not in plan.toggles]:
                journal.add(e.ValuesGiven({t.name: toggle_outline(t, resolved) for t in given}))
            for warning in container_warnings(resolved):
                journal.add(e.Noted(warning, warning=True))
            replicas.persist(work.prepare)
            replicas.persist(work.make)
        return Tried(journal.state, work.id, choice.names)


def _check_name(plan: Plan, name: str) -> None:
    if name in plan.triggers:
        raise UsageError(
            f"--flip {name}: that is a trigger, which changes the load. To try another load, "
            "give --set for its variable and --dir for a campaign of its own."
        )
    if name not in plan.toggles:
        close = difflib.get_close_matches(name, plan.toggles, 1)
        advice = f"Did you mean {close[0]}?" if close else "A dry run lists those that it has."
        raise UsageError(f"--flip {name}: the plan has no such toggle. {advice}")


def _for_resuming(request: Request) -> Invocation:
    """The options to store. Permission for one boot by hand is not permission for a search."""
    given = replace(request.invocation, allow=None)
    with suppress(UsageError):
        then = stored_invocation(request.folder, given.settings, None)
        return replace(
            given,
            allow=then.allow,
            keep=then.keep,
            goal=then.goal,
            replicas=given.replicas or then.replicas,
        )
    return given


def _choose(opener: Opener, options: TryOptions, controller: Controller) -> _ChosenFlips:
    resolved, plan = opener.resolved, opener.resolved.plan
    taken = opener.journal.state.other_toggles if opener.journal else {}
    flips, names, values, extra = {}, {}, {}, {}
    for name, value in options.flips.items():
        each, own = resolved.toggles[name], name
        if value and any(s.is_name and is_secret(s.label, value) for s in each.settings):
            controller.redact.add([value])  # a command's line would not name it
        if value is None or {change.to for change in each.toggle.changes} == {value}:
            position = each.steps
        elif value in each.values:
            position = each.values.index(value)
        elif len({change.to for change in each.toggle.changes}) > 1:
            raise UsageError(f"--flip {name}: its parts have different values, so it takes none.")
        else:
            numbered = (f"{name} (by hand {number})" for number in range(1, len(taken) + 2))
            own, position = next(n for n in numbered if n not in taken), 1
            # Its `applied_if` was written for another value.
            extra[own], values[own] = replace(each.toggle, name=own, applied_if=()), value
        flips[own], names[own] = position, name
    if extra:
        plan = replace(plan, toggles={**plan.toggles, **extra})
        resolved = resolve(plan, opener.fleet, controller.redact, values=values)
    choice = _ChosenFlips(resolved, flips, names)
    _check_flips(choice)
    return choice


def _check_flips(choice: _ChosenFlips) -> None:
    toggles, names = choice.resolved.toggles, choice.names
    for own, name in names.items():
        if toggles[own].changes_nothing or not choice.flips[own]:
            raise UsageError(f"--flip {name} would change nothing: that is how it is now.")
        if own != name and toggles[own].effects == toggles[name].effects:
            raise UsageError(f"--flip {name}: a value makes no difference to it. Leave that out.")
    clashes = conflicts({name: toggles[name] for name in names.values()})
    for one, other in combinations(names.values(), 2):
        if other in clashes[one]:
            raise UsageError(f"{one} and {other} cannot be flipped together. Leave one out.")


class _Try:
    """The work of one `try`. After a pause or a lost link, each method may be called again."""

    def __init__(self, replicas: Replicas, choice: _ChosenFlips, options: TryOptions) -> None:
        self.id: str | None = None
        self._is_measured = False
        self._replicas, self._choice, self._options = replicas, choice, options
        self._plan, self._journal = replicas.plan, replicas.journal
        self._replica = replicas.each[self._plan.replica]  # the canary, or else the first

    @property
    def _state(self) -> State:
        return self._journal.state

    def prepare(self) -> None:
        """Runs what the plan puts before any boot, and reads what its checks are compared with."""
        plan, nodes = self._plan, schedule(self._plan)
        before = prerequisites(nodes, ["change" if plan.change else "search"])
        later = dependants(nodes, ["baseline"])
        if unrun := sorted((before & later & {*plan.steps}) - self._state.finished):
            said = f"These steps wait for the baseline, so they have not run: {', '.join(unrun)}."
            self._journal.add(e.Noted(said, warning=True))
        Scheduler(self._choice.resolved, self._replicas).run(only=before - later)
        if missing_baselines(plan, self._state, plan.guards):
            with self._replica.adopt() as trial:
                trial.take_baselines(plan.guards)

    def make(self) -> None:
        """Starts the boot, measures it, and holds it. One that was measured is not made again."""
        if self._is_measured:
            return
        flips = self._choice.flips
        with self._replica.start("try", Start(flips), self._choice.resolved.patch(flips)) as trial:
            self.id = trial.id
            self._measure(trial)
        self._is_measured = True
        if hold := self._options.hold:
            if self._replica.is_down or trial.record.status != "done":
                self._journal.add(e.Noted("There is no hold: the boot is not running.", True))
            else:
                said = f"Holding {trial.id} for {show_duration(hold)}. `bisect stop` ends that."
                self._replica.gates.hold(hold, said)

    def _measure(self, trial: Trial) -> None:
        for _ in range(self._options.runs if self._plan.repro else 0):
            if trial.is_live:
                trial.sample()
        if trial.is_live and not (trial.record.verified or self._replica.is_down):
            trial.inspect()
        if trial.is_live:
            trial.checks(self._plan.guards, "guard")
