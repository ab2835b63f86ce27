"""What is known of ordinary servers: how each is run, vetted and asked whether it is ready."""

import re
from dataclasses import dataclass

from bisector.plan.starter.draft import Form

# Any of these is the server's own answer. One that is still loading says 503, or nothing.
_ANSWERED = ("200", "204", "301", "302", "303", "307", "308", "400", "401", "403", "404", "405")


@dataclass(frozen=True)
class Daemon:
    """One kind of server. `{}` stands for its config file, or in `ping` for its port."""

    unit: str  # as Debian names it
    foreground: str = ""
    validate: str = ""
    port: str = ""
    ping: str = ""  # a command, for a server that does not speak HTTP
    pong: str = ""


# By a word in the config file's or the program's name.
_DAEMONS = {
    "redis": Daemon(
        "redis-server",
        "redis-server {} --daemonize no",
        port="6379",
        ping="redis-cli -p {} ping",
        pong="PONG|NOAUTH",
    ),
    "nginx": Daemon("nginx", "nginx -p . -c {} -g 'daemon off;'", "nginx -t -p . -c {}"),
    "haproxy": Daemon("haproxy", "haproxy -db -f {}", "haproxy -c -f {}"),
    "postgres": Daemon(
        "postgresql",
        "postgres -D . --config-file={}",
        port="5432",
        ping="pg_isready -h 127.0.0.1 -p {}",
    ),
    r"mysql|mariadb|\bmy\.cnf": Daemon(
        "mysql", port="3306", ping="mysqladmin -h 127.0.0.1 -P {} ping"
    ),
}


def daemon_named(name: str) -> Daemon | None:
    """The server that a file or program of this name belongs to."""
    return next((daemon for word, daemon in _DAEMONS.items() if re.search(word, name)), None)


def ready_check(daemon: Daemon | None, port: str) -> Form | None:
    """A check that waits for an answer: many servers open their port long before they can serve."""
    port = port or (daemon.port if daemon else "")
    if not port:
        return None
    if daemon and daemon.ping:
        expect = {"expect": {"matches": daemon.pong}} if daemon.pong else {}
        return {"run": daemon.ping.format(port), **expect}
    path = "/" if daemon else "/health"
    return {"http": f"http://127.0.0.1:{port}{path}", "expect": {"status": _ANSWERED}}
