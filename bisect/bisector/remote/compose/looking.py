"""Reads a running container: its state and its log. Also runs a command in it."""

from __future__ import annotations

import os
import re
import subprocess
from datetime import datetime

from . import docker
from .docker import Container, Json

_LINE_COST = 40  # bytes that Docker stores with a line, besides its text and its time
_FIRST_LINE_WITHIN = 5.0
_WRAPPERS = ("sh", "bash", "dash", "ash", "docker-init", "tini", "dumb-init", "sleep", "tee")
_OUTPUTS = r"""
for process in /proc/[0-9]*; do
    read -r stat <$process/stat && printf '%s\t%s\n' "$stat" "$(readlink $process/fd/1)"
done
"""


def state(container: Container | None) -> Json:
    """Which container this is, and its state as `docker inspect` has it."""
    return {"Id": container.id, "State": container.state} if container else {}


def is_healthy(container: Container) -> bool:
    """Whether it runs, and passes its health check if it has one."""
    health = (container.state.get("Health") or {}).get("Status", "none")
    return container.runs and health in ("healthy", "none")


def _logs(container: Container) -> list[str]:
    # Where its restart policy has started it again, the lines before that tell of the crash.
    since = [] if container.shown["RestartCount"] else [f"--since={container.state['StartedAt']}"]
    return ["docker", "logs", *since, container.id]


def print_log(container: Container) -> int:
    """Prints what the container has, on both of its streams."""
    code = subprocess.call(_logs(container), stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)
    if container.state["OOMKilled"]:
        print("(Docker: a process of this container was killed for want of memory)")
    return code


def log_gap(container: Container, service: str) -> str:
    """Why the log may not be all that the server has written."""
    return _output_elsewhere(container, service) or _rotation(container)


def _output_elsewhere(container: Container, service: str) -> str:
    """Looks at the first process that is no wrapper. `service` is its name in the plan."""
    listing = docker.run(["docker", "exec", container.id, "sh", "-c", _OUTPUTS]).stdout
    rows = (re.match(r"(\d+) \((.*)\) \S (\d+) .*?\t(.*)", line) for line in listing.splitlines())
    family = {1}
    for row in sorted(filter(None, rows), key=lambda row: int(row[1])):
        pid, name, parent, output = row.groups()
        if family & {int(pid), int(parent)}:
            family.add(int(pid))
            if name not in _WRAPPERS:
                is_file = output.startswith("/") and not output.startswith("/dev/")
                advice = f"Give {service} `log: FILE`, with that file's path on the host"
                return f"the server writes to {output}. {advice}" if is_file else ""
    return ""


def _rotation(container: Container) -> str:
    """Docker does not say when it has dropped lines, so this goes by how much is left."""
    logging = container.shown["HostConfig"]["LogConfig"]
    defaults = {"max-size": "20m", "max-file": "5"} if logging["Type"] == "local" else {}
    options = {**defaults, **(logging["Config"] or {})}
    limit = re.match(r"([\d.]+) ?([kmg]?)", options.get("max-size", "").lower())
    if not limit:
        return ""
    done = docker.run([*_logs(container), "--timestamps"])
    lines = (done.stdout + done.stderr).splitlines()
    full_files = int(options.get("max-file", 1)) - 1
    kept_at_least = full_files * float(limit[1]) * 1000 ** " kmg".index(limit[2] or " ")
    if not lines or sum(len(line) + _LINE_COST for line in lines) < 0.8 * kept_at_least:
        return ""
    first, started = (
        datetime.strptime(text[:19], "%Y-%m-%dT%H:%M:%S")
        for text in (min(filter(_is_dated, lines)), container.state["StartedAt"])
    )
    if not full_files and (first - started).total_seconds() <= _FIRST_LINE_WITHIN:
        return ""
    return f"Docker may have dropped its start, at the `max-size` of {options['max-size']}"


def _is_dated(line: str) -> bool:
    return re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", line) is not None


def execute(container: Container, argv: list[str], variables: list[str]) -> int:
    """Runs a command in the container, with these of our variables. Its input ends when we do."""
    passed = [f"--env={name}" for name in variables if name in os.environ]
    command = ["docker", "exec", "--interactive", *passed, container.id, *argv]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as client:
        return client.wait()
