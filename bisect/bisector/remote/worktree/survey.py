"""Looks at a work tree before anything is changed. Writes nothing."""

from __future__ import annotations

from .repository import Refusal, Repository
from .saved import Saved

_MOST_SUBJECTS = 5000


def survey(repository: Repository, to: str) -> dict[str, object]:
    """Describes the tree: its HEAD, whether it is dirty, and the commits on the way to `to`."""
    saved = Saved.load(repository)
    if saved:
        raise Refusal(
            f"{repository.top} was never restored after an earlier campaign. Run `bisect restore` "
            f"for that campaign; the files as it found them are in {saved.files}."
        )
    repository.check_finished()
    head = repository.commit("HEAD")
    back, onward = _line(repository, head, repository.commit(to))
    return {
        "top": str(repository.top),
        "head": head,
        "dirty": bool(repository.changes()),
        "commits": back + onward,
        "onward": len(onward),
        "subjects": _subjects(repository, [head, *back, *onward]),
    }


def _subjects(repository: Repository, commits: list[str]) -> dict[str, str]:
    """Each commit's subject. A very long history goes without."""
    if len(commits) > _MOST_SUBJECTS:
        return {}
    listing = repository.git("rev-list", "--no-walk", "--format=%H %s", *commits, "--")
    pairs = (line.partition(" ")[::2] for line in listing.split("\n"))
    return {
        commit: subject if len(subject) <= 100 else f"{subject[:100]}..."
        for commit, subject in pairs
        if commit != "commit"  # the heading that rev-list gives each
    }


def _line(repository: Repository, head: str, to: str) -> tuple[list[str], list[str]]:
    """From next to `head` to `to` by first parents: back to where their lines meet, then on."""
    back, onward = (
        repository.git("rev-list", "--first-parent", tip, "--").split() for tip in (head, to)
    )
    depths = {commit: depth for depth, commit in enumerate(onward)}
    for steps, commit in enumerate(back):
        if commit in depths:
            return back[1 : steps + 1], onward[: depths[commit]][::-1]
    return [], [to]
