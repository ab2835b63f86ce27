"""The campaign folder's own git history. It holds copies: nothing is ever read back from it."""

import os
import subprocess
from pathlib import Path

_IDENTITY = {"NAME": "bisect", "EMAIL": "bisect@localhost"}


def commit(folder: Path, message: str, pack: bool = False) -> str | None:
    """Commits all that is in the folder. Returns what went wrong, if anything did."""
    # The user's hooks, signing, ignore rules and enclosing repository all stay out of it.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in _IDENTITY.items()}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": ".git"}
    git = ["git", "-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.excludesFile="]
    steps = [["add", "--all"], ["commit", "--quiet", "--allow-empty", "--message", message]]
    if not all((folder / ".git" / part).exists() for part in ("HEAD", "objects", "refs")):
        steps.insert(0, ["-c", "init.defaultBranch=main", "init", "--quiet", "--template="])
    if pack:
        steps.append(["repack", "-a", "-d", "-n", "--quiet"])
    try:
        # We hold the folder's lock, so these were left by a git that was killed.
        for stale in (*folder.glob(".git/*.lock"), *folder.glob(".git/refs/heads/*.lock")):
            stale.unlink(missing_ok=True)
        for step in steps:
            subprocess.run(
                [*git, *step],
                cwd=folder,
                env=env if "init" in step else {**env, "GIT_WORK_TREE": "."},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=True,
                timeout=10,
                start_new_session=True,  # Ctrl-C is for us, not for git
            )
    except subprocess.CalledProcessError as error:
        return str(error.stderr.decode(errors="replace")).strip().partition("\n")[0] or str(error)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return None
