"""A service's container as found, and how a boot changes it."""

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from bisector.remote.keeper.actions import Exec

POD_SPEC = "the pod's spec"  # among a container's documents


def configmap_file(configmap: str, key: str) -> str:
    """The name among a container's documents of one key of a ConfigMap."""
    return f"configmap/{configmap}/{key}"


@dataclass(frozen=True)
class Container:
    """What a container runs, with whatever its image adds filled in."""

    image: str  # as its definition names it
    image_id: str = ""
    entrypoint: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    folder: str = "/"  # its working folder
    mounts: Mapping[str, str] = field(default_factory=dict)  # the host's real path, by its own
    files: tuple[str, ...] = ()  # those on the host that define it, in order
    fingerprint: str = ""  # changes with its definition or its image
    warnings: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()  # variables that fill in those files, from outside it
    details: Mapping[str, object] = field(default_factory=dict, repr=False)  # its manager's own
    # Texts that define it and are no file on the host, by name.
    documents: Mapping[str, str] = field(default_factory=dict, repr=False)
    remarks: tuple[str, ...] = ()  # for the dry run

    def on_host(self, path: str) -> str | None:
        """Where a file of the container lies on the host, if it is mounted from there."""
        path = posixpath.normpath(posixpath.join(self.folder, path))
        inner = (at for at in self.mounts if f"{path}/".startswith(f"{at.rstrip('/')}/"))
        at = max(inner, key=len, default=None)
        return None if at is None else self.mounts[at] + path.removeprefix(at.rstrip("/"))


@dataclass(frozen=True)
class ContainerEdit:
    """How a container differs from as found. What is None, or not named, stays."""

    image: str | None = None
    entrypoint: tuple[str, ...] | None = None
    command: tuple[str, ...] | None = None
    environment: Mapping[str, str | None] = field(default_factory=dict)  # None unsets
    is_in_files: bool = False  # the files that define it are edited to say this
    documents: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Inside:
    """The container of a service, as a place to run commands in."""

    service: str
    enter: Callable[[Exec], Exec] = field(compare=False, repr=False)  # the same program, in there
