"""Runs the plan's DAG. Each stage takes up from the journal, so running it again resumes it."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from bisector.deployment.sampler import Sampler
from bisector.engine.replica import Replica
from bisector.engine.replicas import Replicas
from bisector.engine.searching import Searcher
from bisector.engine.trial import Trial, exposure, seed_for
from bisector.hosts.fleet import READS_AT_ONCE
from bisector.journal import events as e
from bisector.model.check_result import CheckResult
from bisector.model.errors import Stop
from bisector.model.level import Activation, Level
from bisector.plan.plan import ProposedChange, Step
from bisector.plan.schedule import Node, schedule
from bisector.remote.keeper import excerpts
from bisector.search.moves import Start
from bisector.targets.patch import diff_of
from bisector.targets.resolved import ResolvedPlan
from bisector.toggles.git import worktree


class Scheduler:
    """Runs the nodes that are not yet finished: audits, the plan's own steps, and the stages."""

    def __init__(self, resolved: ResolvedPlan, replicas: Replicas) -> None:
        self._resolved, self._replicas = resolved, replicas
        self._plan, self._journal = replicas.plan, replicas.journal
        self._state = replicas.journal.state
        self._searcher = Searcher(resolved, replicas)

    def run(self, only: Collection[str] | None = None) -> None:
        """Runs the nodes that are due. Each asks for permission once it knows what it needs."""
        nodes = [node for node in schedule(self._plan) if only is None or node.name in only]
        state = self._state
        stages = {  # `audits` and `report` only join branches. Reports are written at every ending
            "checkpoint": self._checkpoint,
            "baseline": self._baseline,
            "triggers": self._searcher.examine_triggers,
            "search": self._searcher.search,
            "guards": self._searcher.choose_fix,
            "change": self._change,
        }
        while due := [node for node in nodes if node.name not in state.finished]:
            self._replicas.lead.token.check()
            free = [n for n in due if n.kind == "audit" and state.finished.issuperset(n.needs)]
            if gentle := [node for node in free if node.level == Level.read_only]:
                self._audit_side_by_side(gentle)
                continue
            self._journal.add(e.NodeStarted((node := due[0]).name))
            if node.kind == "audit":
                self._audit_with_load(node)
            elif node.kind == "step":
                self._step(node.name)
            elif node.name in stages:
                stages[node.name]()
            self._journal.add(e.NodeFinished(node.name))
            self._journal.commit(node.name)

    def _audit_side_by_side(self, nodes: Sequence[Node]) -> None:
        with ThreadPoolExecutor(READS_AT_ONCE) as pool:
            for node in nodes:
                self._journal.add(e.NodeStarted(node.name))
            results = pool.map(self._audit, [node.check for node in nodes])
            for node, (answer, output) in zip(nodes, results, strict=True):
                self._record_audit(node, answer, output)
                self._journal.add(e.NodeFinished(node.name))
                self._journal.commit(f"{node.name}: {answer.status}")

    def _readers(self, check: str) -> list[Replica]:
        """The replicas on which an audit is read."""
        is_own = check in self._plan.own_checks
        return self._replicas.flipped if is_own else [self._replicas.lead]

    def _audit(self, check: str) -> tuple[CheckResult, str]:
        return _together({r.name: r.observer.check(check) for r in self._readers(check)})

    def _audit_with_load(self, node: Node) -> None:
        read = {}
        for replica in self._readers(node.check):
            deployment = replica.admit(node.level, f"the check {node.check}")
            read[replica.name] = CheckResult("unknown", "the service is down"), ""
            if not deployment.down:
                needs, seed = exposure(self._plan, self._state), seed_for(replica.journal)
                read[replica.name] = Sampler(deployment).check(node.check, seed, *needs)
        self._record_audit(node, *_together(read))

    def _record_audit(self, node: Node, answer: CheckResult, output: str) -> None:
        evidence = self._journal.evidence(f"audits/{node.check}.txt", output)
        self._journal.add(e.Checked(node.check, "audit", answer, evidence=evidence))

    def _checkpoint(self, after: str = "the audits") -> None:
        """Saves the uncommitted work of the plan's source trees under a ref."""
        name = re.sub(r"\.(?=\.|$|lock$)", "-", self._plan.name)  # what git refuses in a ref
        places = (place for each in self._plan.each.values() for place in each.checkpoints)
        for place in dict.fromkeys(places):
            program = worktree(place, "checkpoint", name=name, message=f"bisect: after {after}")
            seen = self._replicas.lead.observer.fleet.reader(place.host).examine(program)
            if seen.code != 0:
                raise Stop(
                    "checkpoint",
                    f"{place.dir} on {place.host} could not be checkpointed: "
                    f"{seen.problem or seen.errors.strip()} "
                    "Mend that, or drop it from `checkpoints`.",
                )
            commit = json.loads(seen.text)["commit"]
            event = e.Checkpointed(place.host, place.dir, f"refs/bisect-checkpoints/{name}", commit)
            if event not in self._state.checkpoints:
                self._journal.add(event)

    def _step(self, name: str) -> None:
        """Runs one of the plan's own steps, with the services as found."""
        replicas = self._replicas
        was_up = any(replica.deployment for replica in replicas.each.values())
        replicas.restore(
            [
                replica
                for replica in replicas.each.values()
                if replica.is_changed or (replica.name and replica.is_down)
            ]
        )
        for replica in replicas.flipped if name in self._plan.own_steps else [replicas.lead]:
            self._step_on(replica, replica.plan.steps[name], was_up)
        if "checkpoint" in self._state.finished:
            self._checkpoint(after=name)

    def _step_on(self, replica: Replica, step: Step, was_up: bool) -> None:
        program = step.command.at(step.place)
        if step.level >= Level.load or was_up:
            level = max(step.level, Level.load)
            deployment = replica.admit(
                level,
                f"the step {step.name}",
                Activation.restart if level >= Level.restart else None,
            )
            seen = deployment.lease.step(step.place.host, program)
            deployment.note_instances()  # it may have restarted something itself
            replica.gates.put_back(deployment)
        else:
            seen = replica.observer.fleet.reader(step.place.host).examine(program)
        name = f"{step.name}-{replica.name}" if step.name in self._plan.own_steps else step.name
        evidence = self._journal.evidence(f"steps/{name}.txt", seen.text + seen.errors)
        if seen.code != 0:
            said = excerpts.last_line(seen.errors or seen.text, 300)
            why = "; ".join(filter(None, [seen.problem or f"exit {seen.code}", said, evidence]))
            raise Stop("step", f"The step {step.name} failed ({why}). Mend it, and resume.")

    def _baseline(self) -> None:
        """Measures the services as they are running, and what later checks compare with."""
        if change := self._plan.change:
            with self._replicas.each[self._plan.replica].adopt() as trial:
                trial.inspect()
                trial.take_baselines(name for stage in change.stages.values() for name in stage)
        else:
            self._searcher.take_baselines(self._replicas.flipped)

    def _change(self) -> None:
        """Flips a change once and runs its stages in order. The first that fails rejects it."""
        change, resolved = self._plan.change, self._resolved
        if change is None or self._state.change:
            return
        flips = resolved.full(change.toggles)
        patch = resolved.patch(flips)
        diff = diff_of(resolved.snapshot, patch)
        if all(resolved.toggles[name].changes_nothing for name in flips):
            found = self._state.real_boots()[-1].id
            self._journal.add(e.ChangeJudged(False, found, None, "it would change nothing", diff))
            return
        with self._replicas.each[self._plan.replica].start("change", Start(flips), patch) as trial:
            stage, objection = _first_objection(trial, change)
            self._journal.add(e.ChangeJudged(not objection, trial.id, stage, objection, diff))


def _together(read: Mapping[str, tuple[CheckResult, str]]) -> tuple[CheckResult, str]:
    """One answer and its evidence from those of several replicas. Unless they agree, it is open."""
    answers = {name: answer for name, (answer, _) in read.items()}
    if len(read) == 1:
        return next(iter(read.values()))
    output = "".join(f"== {name}\n{text}\n" for name, (_, text) in read.items() if text)
    first = next(iter(answers.values()))
    if all(answer == first for answer in answers.values()):
        return first, output
    is_agreed = all(answer.status == first.status for answer in answers.values())
    alike: dict[str, list[str]] = {}
    for name, answer in answers.items():
        said = answer.detail if is_agreed else f"{answer.status}, {answer.detail}"
        alike.setdefault(said, []).append(name)
    detail = "; ".join(f"on {', '.join(names)}: {said}" for said, names in alike.items())
    return CheckResult(first.status if is_agreed else "unknown", detail), output


def _first_objection(trial: Trial, change: ProposedChange) -> tuple[str | None, str]:
    """The stage that rejects a change, if one does, and why it is rejected."""
    for stage, names in change.stages.items() if trial.is_live else ():
        for name in names:
            if not (answer := trial.check(name, "stage")).passed:
                return stage, f"{name}: {answer.detail}"
    if not trial.is_live:
        return None, trial.record.detail
    trial.deployment.verify()
    if dead := trial.deployment.find_dead(suspicious=True):
        return None, f"{', '.join(dead)} did not stay ready"
    verified = trial.inspect()  # last, since the proof may be in what the stages' load logged
    return None, f"it did not take effect: {verified.detail}" if verified.not_applied else ""
