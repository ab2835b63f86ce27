"""Finds files that a container has, and that a new one would be given in another version."""

from __future__ import annotations

import io
import os
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import suppress

from . import docker
from .docker import Container, Json
from .project import literal


def copied_paths(definition: Json) -> dict[str, Json]:
    """The configs and secrets that Compose writes into a container, by their paths there."""
    paths = {}
    for kind, folder in (("configs", "/"), ("secrets", "/run/secrets")):
        for use in definition["service"].get(kind, ()):
            entry = definition[kind][use["source"]]
            if {"environment", "content"} & entry.keys():
                paths[os.path.join(folder, use.get("target") or use["source"])] = entry
    return paths


def stale_copies(
    container: Container, definition: Json, variables: dict[str, str]
) -> Iterator[str]:
    """Those that Compose would now write otherwise. Its hash leaves them out."""
    for path, entry in copied_paths(definition).items():
        variable = entry.get("environment")
        wanted = variables[variable] if variable else literal(entry["content"])
        if _copied_out(container, path) != wanted.encode():
            yield f"its {path}" + (f", which comes from ${variable}" if variable else "")


def _copied_out(container: Container, path: str) -> bytes | None:
    argv = ["docker", "cp", "--follow-link", f"{container.id}:{path}", "-"]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        return None
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        file = archive.extractfile(archive.getmembers()[0])
        return file.read() if file else None


def stale_mounts(container: Container) -> Iterator[str]:
    """A mount holds on to a file or folder after its path has come to mean another, or none."""
    sources = {m["Destination"]: m["Source"] for m in container.mounts if m["Type"] == "bind"}
    if not sources:
        return
    listing = docker.run(["docker", "exec", container.id, "stat", "-Lc", "%d %i %n", *sources])
    for row in (line.split(" ", 2) for line in listing.stdout.splitlines()):
        if row[2:] and row[2] in sources:
            source = sources[row[2]]
            with suppress(OSError):  # what we may not read shows nothing
                if _is_stale(container, row[2], source, int(row[0]), int(row[1])):
                    yield f"{source} has been replaced or removed since it was mounted"


def _is_stale(container: Container, path: str, source: str, device: int, inode: int) -> bool:
    # Only numbers of one device can be compared: the engine may see other files than we do.
    try:
        now = os.stat(source)
    except FileNotFoundError:
        return os.stat(os.path.dirname(source)).st_dev == device
    if now.st_dev != device or now.st_ino == inode:
        return False
    if not os.path.isfile(source):
        return os.path.isdir(source)
    with open(source, encoding="utf-8", errors="replace") as file:
        held = docker.run(["docker", "exec", container.id, "cat", path])
        return held.returncode == 0 and held.stdout != file.read()
