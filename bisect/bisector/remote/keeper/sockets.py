"""Finds the listening TCP sockets that a check talks to, and the processes that hold them."""

from __future__ import annotations

import ipaddress
import re
import socket
import struct
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, takewhile
from typing import NamedTuple
from urllib.parse import urlsplit

from . import clock, processes
from .actions import Exec, Fetch, Probe
from .processes import Entry

_LISTENING = "0A"
_LOOKS = 4  # with and without a check running, to tell its connections from other traffic
_ANY_ADDRESS = ("0.0.0.0", "::")


class Listener(NamedTuple):
    """One listening socket. A server that starts anew makes one with another inode."""

    address: str
    port: int
    inode: int


def _rows(only_listening: bool = False) -> Iterator[list[str]]:
    for name in ("tcp", "tcp6"):
        with suppress(FileNotFoundError), open(f"/proc/net/{name}") as table:
            rows = map(str.split, islice(table, 1, None))
            # Listeners come first, and a busy host may have a million connections after them.
            yield from takewhile(lambda row: row[3] == _LISTENING, rows) if only_listening else rows


def _endpoint(text: str) -> tuple[str, int]:
    digits, _, port = text.partition(":")
    words = (int(digits[at : at + 8], 16) for at in range(0, len(digits), 8))
    address = ipaddress.ip_address(b"".join(struct.pack("=I", word) for word in words))
    return str(getattr(address, "ipv4_mapped", None) or address), int(port, 16)


def listeners() -> list[Listener]:
    """Every listening socket of this host. Any user may see them, though not who holds them."""
    return [Listener(*_endpoint(row[1]), int(row[9])) for row in _rows(only_listening=True)]


def reached_at(endpoints: Iterable[tuple[str, int]]) -> list[Listener]:
    """The listeners that would take a connection to one of these addresses and ports."""
    wanted = list(endpoints)
    return [
        found
        for found in (listeners() if wanted else ())
        if any(
            port == found.port and (found.address in (address, *_ANY_ADDRESS) or not address)
            for address, port in wanted
        )
    ]


def held_by(family: Iterable[Entry], sockets: Collection[Listener]) -> dict[Entry, list[Listener]]:
    """Those of `family` that hold any of `sockets`, oldest first, each with the ones it holds."""
    by_link = {f"socket:[{each.inode}]": each for each in sockets}
    holders = {}
    for member in processes.by_age(family) if by_link else ():
        held = [by_link[link] for link in processes.open_files(member.pid) if link in by_link]
        if held:
            holders[member] = held
    return holders


def holders(sockets: Collection[Listener]) -> list[Entry]:
    """The processes that hold any of `sockets`, oldest first, as far as this user may see."""
    # For socket activation, systemd holds the socket too, and it is not the server.
    found = held_by(processes.table(), sockets) if sockets else {}
    return [each for each in found if processes.name_of(each.pid) != "systemd"]


class Contacts(NamedTuple):
    """The endpoints on this host that some checks talk to. An empty address stands for any."""

    sure: list[tuple[str, int]]
    possible: list[tuple[str, int]]  # they took connections meanwhile, but perhaps from others


def contacts(
    probes: Iterable[Probe], run: Callable[[Probe], object], likely: list[Entry]
) -> Contacts:
    """Finds the endpoints that these probes talk to.

    A URL says where it leads. A command is run, to see which listener gets a connection.

    `likely` are processes that seem to be the service for other reasons.
    """
    found = Contacts([], [])
    for probe in probes:
        if isinstance(probe.source, Fetch):
            found.sure.extend(_local_endpoints(probe.source.url))
        elif isinstance(probe.source, Exec):
            text = " ".join([*probe.source.argv, *filter(None, probe.source.env.values())])
            numbers = {int(number) for number in re.findall(r"(?<![\w.])\d{2,5}\b", text)}
            named = {each.port for each in listeners()} & numbers
            held = {each.port for its in held_by(likely, listeners()).values() for each in its}
            touched, busy = _connections(partial(run, probe), enough=named | held)
            # A connection that is reset leaves no trace, but a high port is not named by chance.
            sure = (touched & (named | held)) or {port for port in named if port >= 1024}
            sure = sure or touched - busy
            found.sure.extend(("", port) for port in sorted(sure))
            found.possible.extend(("", port) for port in sorted(() if sure else touched))
    return found


def _connections(run: Callable[[], object], enough: set[int]) -> tuple[set[int], set[int]]:
    """The ports that get a connection whenever `run` is called, and those that others use."""
    touched = {each.port for each in listeners()}
    busy: set[int] = set()
    for _ in range(_LOOKS):
        began = clock.uptime()
        touched &= _connected_during(run)
        if not touched or touched & enough:
            break
        busy |= _connected_during(partial(time.sleep, min(2 * (clock.uptime() - began), 2.0)))
    return touched, busy


def _connected_during(run: Callable[[], object]) -> set[int]:
    """A closed connection stays in the kernel's table for a minute, at one end or the other."""
    before = {(row[1], row[2]) for row in _rows()}
    run()
    ports = set()
    for row in _rows():
        if row[3] != _LISTENING and (row[1], row[2]) not in before:
            (near, near_port), (far, far_port) = _endpoint(row[1]), _endpoint(row[2])
            if near == far or ipaddress.ip_address(far).is_loopback:
                ports |= {near_port, far_port}
    return ports


def _local_endpoints(url: str) -> list[tuple[str, int]]:
    endpoints = []
    with suppress(OSError, ValueError):  # the check itself will say what is wrong with it
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
        for family, *_, address in socket.getaddrinfo(parts.hostname, 0, type=socket.SOCK_STREAM):
            with suppress(OSError), socket.socket(family) as sock:
                sock.bind(address)  # which only an address of this host allows
                endpoints.append((str(address[0]), port))
    return endpoints
