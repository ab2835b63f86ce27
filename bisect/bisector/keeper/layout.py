"""Where the keeper's state lives on a host."""

from __future__ import annotations

import os

FORMAT = 1  # of a custody folder, a backup and a lock
RECORD = "custody.json"  # a custody exists exactly while its folder holds this


def state_root() -> str:
    """A private place that survives a reboot."""
    chosen = os.environ.get("BISECT_STATE_DIR")
    if chosen:
        return os.path.abspath(chosen)
    if os.geteuid() == 0:
        return "/var/lib/bisect"
    return os.path.expanduser("~/.local/state/bisect")


def lock_roots() -> list[str]:
    """Shared by every user of the host. The first outlives a reboot, but a small image lacks it."""
    return [f"{tmp}/bisect-locks" for tmp in ("/var/tmp", "/tmp") if os.path.isdir(tmp)]


def custodies() -> str:
    return os.path.join(state_root(), "custody")


def backup_of(custody: str) -> str:
    root, epoch = os.path.split(custody)
    return os.path.join(os.path.dirname(root), "backups", epoch)


def log_of(custody: str, name: str) -> str:
    return os.path.join(custody, "logs", name + ".log")
