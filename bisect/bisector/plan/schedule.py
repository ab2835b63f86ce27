"""The DAG of a plan: its built-in stages and its own steps."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from bisector.model.level import Level
from bisector.plan.plan import Plan

STAGES = ("audits", "checkpoint", "baseline", "triggers", "search", "guards", "change", "report")

Kind = Literal["audit", "stage", "step"]


@dataclass(frozen=True)
class Node:
    """One stage, audit or step of a campaign, and the nodes that come before it."""

    name: str
    kind: Kind
    level: Level
    needs: tuple[str, ...]

    @property
    def check(self) -> str:
        """For an audit, the name of its check."""
        return self.name.removeprefix("audit:")


class ScheduleError(Exception):
    """A step's `needs` or `before` cannot be met."""

    def __init__(self, step: str, message: str) -> None:
        super().__init__(message)
        self.step = step


def schedule(plan: Plan) -> tuple[Node, ...]:
    """Every node, in the order of running: of those that are free to run, the gentlest first."""
    stages = _stage_levels(plan)
    nodes: dict[str, tuple[Kind, Level]] = {
        **{f"audit:{name}": ("audit", plan.checks[name].level) for name in plan.audits},
        **{name: ("stage", level) for name, level in stages.items()},
        **{name: ("step", step.level) for name, step in plan.steps.items()},
    }
    needs = (
        _with_steps(plan, nodes, tuple(stages)) if plan.steps else _in_a_row(plan, tuple(stages))
    )
    return tuple(Node(name, *nodes[name], its) for name, its in needs.items())


def _in_a_row(plan: Plan, stages: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """What each node waits for, in the order of running, if there are only audits and stages."""
    audits = sorted(plan.audits, key=lambda name: plan.checks[name].level)
    return {
        **{f"audit:{name}": () for name in audits},
        "audits": tuple(f"audit:{name}" for name in plan.audits),
        **{stage: (before,) for before, stage in pairwise(stages)},
    }


def _with_steps(
    plan: Plan, nodes: Mapping[str, tuple[Kind, Level]], stages: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """The same, with the plan's own steps wherever their `needs` and `before` put them."""
    import networkx as nx  # a third of a command's start-up, which most plans need not pay

    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(pairwise(stages))
    graph.add_edges_from((f"audit:{name}", "audits") for name in plan.audits)
    for step in plan.steps.values():
        for written in (*step.needs, *step.before):
            if _node(plan, written) not in nodes:
                raise ScheduleError(step.name, f"{step.name} names {written!r}, which is no step.")
        graph.add_edges_from((_node(plan, name), step.name) for name in step.needs)
        graph.add_edges_from((step.name, _node(plan, name)) for name in step.before)
    for step in plan.steps.values():
        if not nx.has_path(graph, "report", step.name):
            graph.add_edge(step.name, "report")
        if not step.needs and not nx.has_path(graph, step.name, "audits"):
            graph.add_edge("audits", step.name)
    if not nx.is_directed_acyclic_graph(graph):
        loop = [edge[0] for edge in nx.find_cycle(graph)]
        raise ScheduleError(
            next(name for name in loop if name in plan.steps),
            f"These wait for each other: {' -> '.join([*loop, loop[0]])}. "
            "Remove one `needs` or `before`.",
        )
    rank = {name: (level, index) for index, (name, (_, level)) in enumerate(nodes.items())}
    order = nx.lexicographical_topological_sort(graph, key=rank.__getitem__)
    return {name: tuple(graph.predecessors(name)) for name in order}


def _node(plan: Plan, written: str) -> str:
    is_audit = written in plan.audits and written not in plan.steps and written not in STAGES
    return f"audit:{written}" if is_audit else written


def _stage_levels(plan: Plan) -> dict[str, Level]:
    """The least that each stage needs. A search asks again before it flips an `outage` toggle."""

    def checks(names: Iterable[str]) -> Level:
        return max((plan.checks[name].level for name in names), default=Level.read_only)

    load = plan.repro.level if plan.repro else Level.load
    if any(each.manager.owned for each in (*plan.services.values(), *plan.shared.values())):
        load = max(load, Level.load)  # even watching has to start them
    levels = {"audits": Level.read_only, "checkpoint": Level.read_only}
    if plan.change:
        staged = checks(name for stage in plan.change.stages.values() for name in stage)
        levels["baseline"] = Level.load
        levels["change"] = max(staged, *(plan.toggles[name].level for name in plan.change.toggles))
    else:
        gentlest = min((toggle.level for toggle in plan.toggles.values()), default=load)
        levels["baseline"] = load
        levels["triggers"] = max([load, *(trigger.level for trigger in plan.triggers.values())])
        levels["search"] = max(load, gentlest)
        levels["guards"] = max(levels["search"], checks(plan.guards))
    return {**levels, "report": Level.read_only}


def dependants(nodes: Iterable[Node], names: Iterable[str]) -> set[str]:
    """These nodes, and all that wait for one of them. `nodes` are in the order of running."""
    found = set(names)
    for node in nodes:
        if found.intersection(node.needs):
            found.add(node.name)
    return found


def prerequisites(nodes: Sequence[Node], names: Iterable[str]) -> set[str]:
    """These nodes, and all that one of them waits for. `nodes` are in the order of running."""
    found = set(names)
    for node in reversed(nodes):
        if node.name in found:
            found.update(node.needs)
    return found
