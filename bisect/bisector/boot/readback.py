"""Reads a flip back from the running process.

A server may be handed a value and ignore it, so this can disprove a flip but never prove one.
"""

import posixpath
from collections.abc import Sequence

from bisector.boot.rig import Rig
from bisector.hosts.fleet import Fleet
from bisector.keeper.messages import ProcessSeen
from bisector.plan.plan import Plan
from bisector.toggles.toggle import Delivery, shown

# They stand between a manager and the server, and may hold values that the server never gets.
_WRAPPERS = frozenset(
    (
        "sh",
        "bash",
        "dash",
        "zsh",
        "ksh",
        "sudo",
        "su",
        "runuser",
        "timeout",
        "flock",
        "tee",
        "sleep",
    )
)


def undelivered_flips(plan: Plan, rig: Rig, fleet: Fleet) -> dict[str, str]:
    """Each flipped toggle that a running service can be seen to lack, and how."""
    lacking: dict[str, str] = {}
    for name, service in plan.services.items():
        mine = [(toggle, delivery) for toggle, to, delivery in rig.setup.deliveries if to == name]
        host, pid = service.place.host, rig.instances[name].pid
        if mine and pid is None:
            # The server may have left its start command's session, and a helper stayed. So judge
            # only a process that is named, or a value that all of them were given.
            pid = fleet.reader(host).spawned(rig.lease.ledger.holdings[host].custody, name)
            told = rig.setup.env.get(name, {})
            mine = [(toggle, each) for toggle, each in mine if each.command or each.name in told]
        if mine and pid:
            tree = fleet.reader(host).tree(pid, [each.name for _, each in mine])
            lacking |= {toggle: why for toggle, each in mine if (why := undelivered(each, tree))}
    return lacking


def undelivered(delivery: Delivery, tree: Sequence[ProcessSeen]) -> str | None:
    """What the server has instead, if it can be seen that it lacks the flip."""
    launcher = _launcher(delivery.command, tree)
    if launcher is None or launcher.env is None:  # a blanked environment means a rewritten argv too
        return None
    if not delivery.is_flag:
        has = launcher.env.get(delivery.name)
        return None if has == delivery.value else f"the process has {delivery.name} {shown(has)}"
    if len(launcher.argv) < 2:
        return None
    given = _values(delivery.name, launcher.argv)
    if delivery.value is None:
        return f"the process still has {delivery.name}" if given else None
    # It may be absent because a wrapper took it for itself, so only another value counts.
    if delivery.value and given and given[-1] != delivery.value:
        return f"the process has {delivery.name} {given[-1]}"
    return None


def _launcher(command: str | None, tree: Sequence[ProcessSeen]) -> ProcessSeen | None:
    servers = [p for p in tree if p.argv and posixpath.basename(p.argv[0]) not in _WRAPPERS]
    if command:
        return next((p for p in servers if command in " ".join(p.argv)), None)
    # With nothing to pick it by, another program could be mistaken for the server.
    return servers[0] if len({p.argv for p in servers if p.env is not None}) == 1 else None


def _values(flag: str, argv: Sequence[str]) -> list[str]:
    following = [*argv[1:], ""]
    return [
        after if word == flag else word[len(flag) + 1 :]
        for word, after in zip(argv, following, strict=True)
        if word == flag or word.startswith(f"{flag}=")
    ]
