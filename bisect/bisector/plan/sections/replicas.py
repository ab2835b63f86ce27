"""Reads `replicas` and `canary`, and finds what exists once for each replica."""

import random
import socket
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import chain

from bisector.parsing import limits
from bisector.parsing.field import Field
from bisector.parsing.problems import quoted
from bisector.parsing.variables import REPLICA

Replicas = Mapping[str, Mapping[str, str]]
"""Each replica's own variables, by its name."""

# Below the ports that Linux gives to outgoing connections, which could take one during a restart.
_FREE_PORTS = range(20_000, 30_000)


def read_replicas(section: Field, count: int | None) -> Replicas:
    """The replicas to use, which are none without the key. `count` is from --replicas."""
    if not section.is_mapping:
        written = section.whole(1, limits.REPLICAS)
        return {
            str(number): {"name": str(number), "number": str(number)}
            for number in range(count or written or 0)
        }
    replicas = {}
    for number, entry in enumerate(section.named()):
        entry.refuse(["name", "number"], "is given to every replica by bisect")
        if entry["port"]:
            entry["port"].whole(1, 65535)
        replicas[entry.key] = {**entry.texts(), "name": entry.key, "number": str(number)}
    if not 1 <= len(replicas) <= limits.REPLICAS:
        section.error(f"There are {len(replicas)} replicas. List from 1 to {limits.REPLICAS}.")
    elif count and count > len(replicas):
        section.error(f"--replicas is {count}, and only {len(replicas)} are listed. List more.")
    return dict(list(replicas.items())[:count])


def read_canary(field: Field, replicas: Replicas) -> str | None:
    """The one replica that is flipped, if the plan names one."""
    if field and not replicas:
        field.error("`canary` names a replica, and there are none. Add `replicas`, or remove it.")
        return None
    name = field.filled()
    if name is not None and name not in replicas:
        shown = ", ".join(list(replicas)[:10])
        field.error(f"The canary {quoted(name)} is not among the replicas in use: {shown}.")
        return None
    return name


def free_ports(taken: Collection[str]) -> Iterator[str]:
    """Ports that nothing on this machine listens on, in an order that differs each time."""
    first = random.randrange(len(_FREE_PORTS))
    for port in chain(_FREE_PORTS[first:], _FREE_PORTS[:first]):
        if str(port) not in taken and _is_free(port):
            yield str(port)


def _is_free(port: int) -> bool:
    with suppress(OSError), socket.socket() as probe:
        probe.bind(("127.0.0.1", port))
        return True
    return False


class Mentions:
    """Tells which parts of a plan mention `replica`, themselves or through what they name."""

    def __init__(self, plan: Field) -> None:
        self._plan = plan

    def itself(self, entry: Field) -> bool:
        """Whether any value in it reads a variable of the replica's."""
        variables = self._plan.variables
        names = (name for value in entry.scalars() for name in variables.used_by(value.typed))
        return any(name.startswith(REPLICA) and name not in variables.declared for name in names)

    def _named(self, section: str, *names: Field) -> list[Field]:
        items = (item for field in names for item in field.scalars())
        return [self._plan[section][item.text() or ""] for item in items]

    def placed(self, entry: Field) -> bool:
        """The same for something that runs on a host, which may be the replica's own."""
        hosts = self._named("hosts", entry["host"]) or [self._plan["hosts"]["local"]]
        return self.itself(entry) or any(map(self.itself, hosts))

    def service(self, entry: Field) -> bool:
        """The same for a service, with its checks.

        `needs` does not count: a router needs every replica, and there is only one of it.
        """
        checks = self._named("checks", entry["ready"], entry["stopped"])
        return bool(entry["kubernetes"]) or self.placed(entry) or any(map(self.placed, checks))

    def check(self, entry: Field) -> bool:
        """The same for a check, which may read a service or run the repro."""
        services = self._named("services", entry["log"], entry["inside"])
        is_repro = bool(entry["repro"]) and self.repro()
        return self.placed(entry) or is_repro or any(map(self.service, services))

    def repro(self) -> bool:
        """The same for the repro, which may read counters."""
        entry = self._plan["repro"]
        services = self._named("services", entry["inside"])
        counters = self._named("checks", entry["watch"]["failed"])
        is_named = any(self.check(each) for each in counters if not each["repro"])
        return self.placed(entry) or is_named or any(map(self.service, services))


def check_repro(plan: Field, mentions: Mentions) -> None:
    """Reports a repro that could not tell one replica's failures from another's."""
    if plan["repro"] and not mentions.repro():
        what = "`failed` counts the errors of" if plan["repro"]["watch"] else "repro loads"
        plan["repro"].error(
            f"The {what} no replica in particular, so a failure cannot be put down to one boot. "
            "Use a variable such as ${{ replica.port }} in it, or name a `canary`."
        )
