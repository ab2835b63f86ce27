"""Compares a plan with the one that its campaign has run, and works out what is still evidence."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from bisector.engine.drift import changed_files, changed_targets, target_files, target_hashes
from bisector.engine.outline import outline
from bisector.engine.request import Request, means_the_same, stored_invocation, stored_plan
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.redaction import HIDDEN, Redactor
from bisector.journal.state import State
from bisector.model.errors import UsageError
from bisector.model.place import Place
from bisector.plan.plan import Plan
from bisector.plan.schedule import dependants, schedule
from bisector.search.bet import Bet
from bisector.targets.resolved import ResolvedPlan

_MOST_NAMED = 12
_UNKNOWN = "the plan"  # stands for all parts, if those of the earlier plan are not known
_JUDGING = ("guards", "min_attempts", "soak")  # the parts on which a guard's answer rests


class Changes:
    """How a request's plan differs from its campaign's. Wording and time limits do not count."""

    def __init__(self, request: Request, state: State, redact: Redactor) -> None:
        self._request, self._plan, self._state, self._redact = request, request.plan, state, redact
        self._now = self._plan.origin.parts
        self._then = _earlier_parts(request, state)
        names = dict.fromkeys([*self._now, *self._then] if self._then else ())
        self.parts = [n for n in names if self._then.get(n) != self._now.get(n)]
        self.parts += [] if self._then else [_UNKNOWN]

    def earlier_plan(self) -> Plan | None:
        """The plan that the campaign has run so far. None if it can no longer be loaded."""
        if not self.parts and self._plan.each.keys() >= {*self._state.in_use}:
            return self._plan
        if plan := _stored_plan(self._request, self._state):
            self._redact.add(plan.secrets)
        return plan

    def _named(self, section: str) -> set[str]:
        """The entries of a section that were added, changed or removed."""
        split = (part.partition(".") for part in self.parts)
        return {name for its, _, name in split if its == section}

    def _changed(self, section: str, places: Mapping[str, Iterable[Place]]) -> set[str]:
        """The entries that `_named` gives, and those that act on a host which has changed."""
        hosts = self._named("hosts")
        moved = {name for name, its in places.items() if any(_written(p) in hosts for p in its)}
        return self._named(section) | moved

    @cached_property
    def _checks(self) -> set[str]:
        """The checks whose earlier answers no longer hold."""
        plan = self._plan
        return self._changed("checks", {n: [plan.place_of(c)] for n, c in plan.checks.items()})

    @cached_property
    def _flips(self) -> set[str]:
        """The toggles that are new or gone, or now do something else."""
        toggles = self._plan.toggles.items()
        return self._changed("flips", {n: [c.target.place for c in t.changes] for n, t in toggles})

    @property
    def _is_ready_redefined(self) -> bool:
        return any(self._checks & {*service.ready} for service in self._plan.services.values())

    def describe(self) -> str:
        """The parts that differ, in the plan's own keys."""
        said = [
            part if part == _UNKNOWN else f"`{part}` ({self._how(part)})"
            for part in self.parts
            if not part.startswith(("flips.", "proofs."))
        ]
        more = len(said) - _MOST_NAMED
        return ", ".join(said[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")

    def _how(self, part: str) -> str:
        if part in self._then and part in self._now:
            return "changed"
        return "added" if part in self._now else "removed"

    def check(self) -> None:
        """Raises UsageError if the request cannot be for this campaign, whatever its targets."""
        request, state, origin = self._request, self._state, self._plan.origin
        is_copy = origin.path.parent.resolve() == request.folder.path.resolve()
        if self.parts and is_copy and HIDDEN in origin.text + (origin.site_text or ""):
            raise UsageError(
                f"{origin.path} has its secrets hidden, so it cannot stand in for the plan. "
                "Run the plan itself."
            )
        if self.parts and (state.holds_a_change or not request.amend):
            raise self._refusal()
        for name, its in self._plan.each.items():
            if state.replica(name).fingerprint not in ("", its.origin.replica_fingerprint):
                raise UsageError(
                    f"The replica {name} has other variables than when its boots in "
                    f"{request.folder.path} were made. Give it a new name, or undo the change."
                )
        has_run = any(isinstance(x, e.Began) and x.command == "run" for _, x in state.timeline)
        if has_run and request.seed not in (None, state.opened.seed):
            raise UsageError(
                f"This campaign has the seed {state.opened.seed}. Leave out --seed, or start "
                "a new campaign: bisect run PLAN --fresh"
            )

    def leaves_nothing_to_run(self, amendment: Callable[[], e.Amended | None]) -> bool:
        """Whether `run` has only a result to print. `amendment` is called only if it matters."""
        request, state = self._request, self._state
        if not state.complete or request.must_keep(state) or state.is_reopened_by(request.goal):
            return False
        amended = amendment() if request.amend and not state.holds_a_change else None
        return not (amended and amended.reopens)

    def amendment(self, resolved: ResolvedPlan, fleet: Fleet) -> e.Amended | None:
        """What must go on record before another boot. Raises UsageError if there may be none."""
        request, state = self._request, self._state
        if state.holds_a_change:  # which may be in no file, and would pass for as found
            raise self._refusal(f"The campaign in {request.folder.path} can make no more boots.")
        if request.amend:
            return self._reopening(resolved, fleet) or self.rewording()
        if targets := changed_targets(resolved, state, request.folder, self._redact):
            raise self._refusal(targets)
        return self.rewording()

    def _refusal(self, what: str = "") -> UsageError:
        """The error for a campaign that cannot go on. `what` says why, unless it is the plan."""
        folder, is_hint = self._request.folder.path, what or self._is_other_experiment
        what = what or (
            f"The plan, its site or its variables have changed since the campaign in {folder} "
            f"began: {self.describe()}."
        )
        if self._state.holds_a_change:
            return UsageError(
                f"{what}\nThe change that it kept is in place. Take that back first (bisect "
                f"rollback {folder}), or start a new campaign: bisect run PLAN --fresh"
            )
        kept = "the boots so far as only a hint" if is_hint else "every boot as evidence"
        return UsageError(
            f"{what}\nAdd --amend to go on, with {kept}. "
            "Or undo the change, or start a new campaign with --fresh."
        )

    @property
    def _is_other_experiment(self) -> bool:
        """Whether the repro or a service, or the host that one is on, is not what it was."""
        plan = self._plan
        everything = {**plan.services, **plan.shared}.items()
        services = self._changed("services", {n: [s.place] for n, s in everything})
        if services or {"repro", _UNKNOWN} & {*self.parts}:
            return True
        if plan.repro and plan.repro.on_no_start == "failed" and self._is_ready_redefined:
            return True  # `ready` is then what tells the failure
        return plan.repro is not None and _written(plan.repro.place) in self._named("hosts")

    def rewording(self) -> e.Amended | None:
        """The event for a plan that means the same, if it is not the very same."""
        origin, opened = self._plan.origin, self._state.opened
        if origin.fingerprint == opened.fingerprint:
            return None
        now = outline(self._plan, None)
        reworded = replace(
            opened.outline, name=now.name, question=now.question, hypotheses=now.hypotheses
        )
        message = "The plan differs only in wording, order or time limits, so it carries on."
        return e.Amended(reworded, origin.fingerprint, opened.files, origin.parts, message)

    def _reopening(self, resolved: ResolvedPlan, fleet: Fleet) -> e.Amended | None:
        """The event that takes up every change, the targets' too. None if there is none."""
        plan = self._plan
        targets = self._changed_targets(resolved, fleet)
        if not (self.parts or targets or self._state.has_unweighed_boots):
            return None
        is_new_baseline = self._is_other_experiment or bool(targets)
        checks = self._checks
        amended = e.Amended(
            outline(plan, resolved),
            plan.origin.fingerprint,
            target_hashes(resolved),
            plan.origin.parts,
            reopens=True,
            is_new_baseline=is_new_baseline,
            retired=tuple(self._retired(resolved)),
            unproven=tuple(self._unproven()),
            stale_checks=tuple(sorted(checks)),
            stale_guards=is_new_baseline
            or bool({*_JUDGING} & {*self.parts} or checks & {*plan.guards}),
            redo=self._redo(is_new_baseline),
            stale_starts=self._is_ready_redefined,
        )
        return replace(amended, message="\n".join(self._explain(amended, targets)))

    def _changed_targets(self, resolved: ResolvedPlan, fleet: Fleet) -> str:
        state, folder = self._state, self._request.folder
        new = self._flips if self._then else resolved.toggles.keys()
        read = {file for each in resolved.replicas.values() for file in each.snapshot.files}
        dropped = {file: found for file, found in target_files(state).items() if file not in read}
        return changed_targets(resolved, state, folder, self._redact, new) or "\n".join(
            changed_files(dropped, fleet)
        )

    def _unproven(self) -> Iterator[str]:
        """The toggles whose `applied_if` is not what vouched for their earlier flips."""
        checks, before = self._checks, self._state.outline.toggles
        for name, toggle in self._plan.toggles.items():
            if name in before and (name in self._named("proofs") or checks & {*toggle.applied_if}):
                yield name

    def _retired(self, resolved: ResolvedPlan) -> Iterator[str]:
        """The toggles and triggers whose earlier flips cannot stand for what they are now."""
        state, now = self._state, outline(self._plan, resolved)
        boots, unproven, redefined = state.real_boots(), {*self._unproven()}, self._flips
        ignored = {name for boot in boots for name in boot.not_applied}
        wagers = (boot.start.wager for boot in boots if boot.start.wager)
        bet_on = {name for wager in wagers for name in Bet.from_wager(wager).toggles}
        pairs = ((state.outline.toggles, now.toggles), (state.outline.triggers, now.triggers))
        for before, after in pairs:
            for name, then in before.items():
                is_same = bool(self._then) and name in after and name not in redefined
                is_same = is_same and then.values == tuple(map(self._redact, after[name].values))
                # A new proof is worth a boot, but not the bets that the toggle has won or lost.
                needs_boot = name in unproven and (
                    name in ignored or (self._plan.toggles[name].applied_if and name not in bet_on)
                )
                if needs_boot or not is_same:
                    yield name

    def _redo(self, is_new_baseline: bool) -> tuple[str, ...]:
        """The nodes that run again: the changed ones, the baseline, and all that follows it."""
        nodes = schedule(self._plan)
        steps = {name: [step.place] for name, step in self._plan.steps.items()}
        again = dependants(nodes, ["baseline"]) | self._changed("steps", steps)
        again |= {"checkpoint"} if is_new_baseline or "checkpoints" in self.parts else set()
        checks = self._plan.audits if is_new_baseline else self._checks
        again |= {f"audit:{name}" for name in checks}
        return tuple(node.name for node in nodes if node.name in again)

    def _explain(self, amended: e.Amended, targets: str) -> Iterator[str]:
        """What an amendment changes and keeps, for the dry run and the record."""
        state = self._state
        if self.parts:
            yield f"The plan has changed: {self.describe()}."
        elif not targets:
            yield "The boots made by hand since the verdict are now weighed too."
        yield from targets.splitlines()[:1]
        boots = state.real_boots()
        flipped = {name for boot in boots for name in boot.start.flips}
        if amended.is_new_baseline:
            yield f"Earlier boots ({len(boots)}) are only a hint. The baseline is measured again."
        else:
            yield f"Earlier boots ({len(boots)}) are kept as evidence."
            if retired := [name for name in amended.retired if name in flipped]:
                yield f"Their flips of {_listed(retired)} are not credited to the plan's toggles."
            if amended.stale_starts and any(boot.is_unready for boot in boots):
                yield "Those that did not become ready are left out, since `ready` has changed."
        if steps := [n for n in amended.redo if n in state.finished and n in self._plan.steps]:
            yield f"These steps run again: {_listed(steps)}."
        if state.cures and amended.stale_guards:
            yield "The guards judge each cure again."
        yield f"The allowance for error and the budget carry on. Restarts so far: {state.restarts}."


def _earlier_parts(request: Request, state: State) -> Mapping[str, str]:
    """The parts of the campaign's plan. A journal that lacks them has the plan's copy beside it."""
    if request.plan.origin.fingerprint == state.opened.fingerprint:
        return request.plan.origin.parts
    if state.opened.parts:
        return state.opened.parts
    stored = _stored_plan(request, state)
    return stored.origin.parts if stored else {}


def _stored_plan(request: Request, state: State) -> Plan | None:
    """The folder's copy of the plan, if it loads and is the one that the journal has."""
    with suppress(UsageError):
        given = request.invocation.settings
        invocation = stored_invocation(request.folder, given, None, only_secrets=True)
        if means_the_same(plan := stored_plan(invocation, request.folder), state.opened):
            return plan
    return None


def _written(place: Place) -> str:
    """The name of its host in the plan, without the replica's."""
    return place.host.partition("@")[0]


def _listed(names: Collection[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
