"""Audits. The read-only ones run side by side."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from bisector.campaign.campaign import Campaign
from bisector.journal import events as e
from bisector.plan.schedule import Node

_AT_ONCE = 6  # sshd refuses an eleventh channel, and the lease needs one too


def read_only(campaign: Campaign, nodes: Sequence[Node]) -> None:
    journal = campaign.journal
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for node in nodes:
            journal.add(e.NodeStarted(node.name))
        results = pool.map(campaign.session.observer.check, [node.check for node in nodes])
        for node, (answer, output) in zip(nodes, results, strict=True):
            evidence = journal.evidence(f"audits/{node.check}.txt", output)
            journal.add(e.Checked(node.check, "audit", answer, evidence=evidence))
            journal.add(e.NodeFinished(node.name))
            journal.commit(f"{node.name}: {answer.status}")


def disruptive(campaign: Campaign, node: Node) -> None:
    campaign.measures.check(node.check, "audit")
