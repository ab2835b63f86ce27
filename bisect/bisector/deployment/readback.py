"""Reads a flip back from the running process, and picks the checks that show one taken back.

A server may be handed a value and ignore it, so this can disprove a flip but never prove one.
"""

import posixpath
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bisector.checks.spec import Check
from bisector.deployment.deployment import Deployment
from bisector.editing.config.paths import shown as shown_key
from bisector.editing.document import EditError
from bisector.editing.script.launch import same_json
from bisector.model.container import ContainerEdit
from bisector.model.level import Activation
from bisector.plan.plan import Plan
from bisector.remote.keeper.messages import ProcessSeen
from bisector.remote.keeper.processes import WRAPPERS
from bisector.services.container import ContainerManager
from bisector.toggles.toggle import Delivery, shown

if TYPE_CHECKING:
    from bisector.editing.argv import Argv

_INTERPRETER = re.compile(r"(?:python|pypy)[\d.]*")


def undelivered_flips(deployment: Deployment) -> dict[str, str]:
    """Each flipped toggle that a running service can be seen to lack, and how."""
    lacking: dict[str, str] = {}
    fleet = deployment.observer.fleet
    for name, service in deployment.plan.services.items():
        mine = [
            (toggle, delivery) for toggle, to, delivery in deployment.patch.deliveries if to == name
        ]
        host, pid = service.place.host, deployment.instances[name].pid
        tree: Sequence[ProcessSeen] = ()
        if isinstance(manager := service.manager, ContainerManager):
            for toggle, each in (pair for pair in mine if pair[1].is_document):
                edit = ContainerEdit(documents={each.name: each.value or ""})
                if why := manager.lacks(fleet.reader(host), edit):
                    lacking[toggle] = why
            if mine := [(toggle, each) for toggle, each in mine if not each.is_document]:
                tree = manager.processes(fleet.reader(host), [each.name for _, each in mine])
        elif mine and pid is None:
            # The server may have left its start command's session, and a helper stayed. So judge
            # only a process that is named, or a value that all of them were given.
            pid = fleet.reader(host).spawned(deployment.lease.custodies[host], name)
            told = deployment.patch.env.get(name, {})
            mine = [(toggle, each) for toggle, each in mine if each.command or each.name in told]
        if mine and pid:
            tree = fleet.reader(host).tree(pid, [each.name for _, each in mine])
        lacking |= {toggle: why for toggle, each in mine if (why := undelivered(each, tree))}
    return lacking


def undelivered(delivery: Delivery, tree: Sequence[ProcessSeen]) -> str | None:
    """What the server has instead, if it can be seen that it lacks the flip."""
    launcher = _launcher(delivery, tree)
    if launcher is None or launcher.env is None:  # a blanked environment means a rewritten argv too
        return None
    try:
        if delivery.is_flag:
            return _lacking_flag(delivery, launcher.argv)
        has = launcher.env.get(delivery.name)
        # A client such as `docker run -e X=0` has the server's value among its arguments.
        if (argv := _read(launcher.argv)) and argv.overrides_env(delivery.name):
            has = argv.read_env(delivery.name)
    except EditError:
        return None
    return None if has == delivery.value else f"the process has {delivery.name} {shown(has)}"


def _lacking_flag(delivery: Delivery, words: Sequence[str]) -> str | None:
    argv, name, value = _read(words), delivery.name, delivery.value
    is_server = _runs(delivery.program, words)
    if argv is None or (len(words) < 2 and not is_server):
        return None
    given = None if argv.owner(name) else argv.read_flag(name)
    if delivery.key is not None:
        name, flag_given = f"{name}.{shown_key(delivery.key)}", given is not None
        given = argv.read_flag_key(delivery.name, delivery.key)
        if same_json(given, value):
            return None
        is_server &= flag_given
    if value is None:
        return None if given is None else f"the process still has {name}"
    if given is None:  # another process may lack it because it is a wrapper that took it for itself
        return f"the process was not given {name}" if is_server else None
    # A word after the flag's value may be read as part of it.
    differs = value and given and not f"{given} ".startswith(f"{value} ")
    return f"the process has {name} {given}" if differs else None


def _read(words: Sequence[str]) -> "Argv | None":
    from bisector.editing.argv import Argv  # it loads tree-sitter

    try:
        return Argv(words)
    except EditError:
        return None


def _runs(program: str | None, words: Sequence[str]) -> bool:
    """Whether the process runs that program, script or module, by itself or in an interpreter."""
    if not program or not words:
        return False
    argv = _read(words) if _INTERPRETER.fullmatch(posixpath.basename(words[0])) else None
    runs = argv.runs if argv else words[0]
    return posixpath.basename(runs) == posixpath.basename(program)


def _launcher(delivery: Delivery, tree: Sequence[ProcessSeen]) -> ProcessSeen | None:
    servers = [p for p in tree if p.argv and posixpath.basename(p.argv[0]) not in WRAPPERS]
    if delivery.command:
        servers = [p for p in servers if delivery.command in " ".join(p.argv)]
    running = next((p for p in servers if _runs(delivery.program, p.argv)), None)
    if running or delivery.command:
        return running or next(iter(servers), None)
    # With nothing to pick it by, another program could be mistaken for the server.
    return servers[0] if len({p.argv for p in servers if p.env is not None}) == 1 else None


def restore_proofs(plan: Plan) -> dict[str, list[str]]:
    """For each toggle that is taken back with no restart, the `applied_if` that can show that."""

    def is_instant(check: Check) -> bool:
        return not (check.level or check.source.log_of or check.needs_baseline)

    return {
        name: [check for check in toggle.applied_if if is_instant(plan.checks[check])]
        for name, toggle in plan.toggles.items()
        if toggle.takes_effect < Activation.restart
        if any(not plan.services[service].manager.owned for service in toggle.services)
    }
