"""Where the keeper's state lives on a host."""

from __future__ import annotations

import os

from .messages import Refused

CUSTODY_FORMAT = 2
FORMAT = 1  # of a backup and a lock
RECORD = "custody.json"  # a custody exists exactly while its folder holds this


def state_root() -> str:
    """The folder of the keeper's state. It is private, and survives a reboot."""
    chosen = os.environ.get("BISECT_STATE_DIR")
    if chosen:
        return os.path.abspath(chosen)
    if os.geteuid() == 0:
        return "/var/lib/bisect"
    home = os.path.expanduser("~")
    usual = os.path.join(home, ".local/state/bisect")
    if os.path.isabs(home) and (os.access(home, os.W_OK) or os.access(usual, os.W_OK)):
        return usual
    # A container's user may have no home. Anyone may make this name, so it must prove to be ours.
    shared = f"{os.path.dirname(lock_roots()[0])}/bisect-{os.geteuid()}"
    if os.path.lexists(shared) and os.lstat(shared).st_uid != os.geteuid():
        raise Refused("denied", f"{shared} is another user's. Set HOME or BISECT_STATE_DIR.")
    return shared


def lock_roots() -> list[str]:
    """The folders that may hold locks, best first.

    Shared by every user of the host. The first outlives a reboot, but a small image lacks it.
    """
    return [f"{tmp}/bisect-locks" for tmp in ("/var/tmp", "/tmp") if os.path.isdir(tmp)]


def custodies() -> str:
    """The folder that holds every custody."""
    return os.path.join(state_root(), "custody")


def outputs() -> str:
    """The folder for what is printed by the daemons that commands leave running."""
    return os.path.join(state_root(), "output")


def _beside(custody: str, kind: str) -> str:
    root, epoch = os.path.split(custody)
    return os.path.join(os.path.dirname(root), kind, epoch)


def backup_of(custody: str) -> str:
    """The folder of the backup that a custody leaves if its change is kept."""
    return _beside(custody, "backups")


def receipt_of(custody: str) -> str:
    """The file of a custody's receipt, which stays until a controller has read it."""
    return _beside(custody, "receipts") + ".json"


def own_log_of(custody: str) -> str:
    """The file of the keeper's log for a custody."""
    return _beside(custody, "receipts") + ".log"


def jobs_of(custody: str) -> str:
    """The folder that holds a record of each job that runs under a custody."""
    return os.path.join(custody, "jobs")


def status_of(custody: str, name: str) -> str:
    """The file in which a spawned program that reports says how it is doing."""
    return os.path.join(custody, "logs", name + ".status")


def mirror_of(custody: str) -> str:
    """The folder that stands for / in a custody's mirror."""
    return os.path.join(custody, "mirror")


def log_of(custody: str, name: str) -> str:
    """The file that takes the output of a spawned program."""
    return os.path.join(custody, "logs", name + ".log")
