"""Notices what other people did to the work tree while it was away from as found."""

from __future__ import annotations

from typing import Sequence

from . import files
from .repository import NeedsPerson
from .saved import Saved


def unexplained_files(saved: Saved) -> list[str]:
    """Paths whose content is not HEAD's, nor one that bisect found or made."""
    repository, versions = saved.repository, saved.state.versions
    suspects = set(repository.changes()) | (versions.keys() - repository.files("HEAD").keys())
    return [
        path
        for path in sorted(suspects)
        if files.fingerprint(repository.top, path) not in versions.get(path, ())
    ]


def check_history(saved: Saved) -> None:
    """Raises NeedsPerson if somebody has moved HEAD or the branch, or begun a merge or the like."""
    repository, state = saved.repository, saved.state
    head, branch = repository.resolve("HEAD"), repository.branch()
    operation = repository.unfinished()
    if operation:
        raise needs_person(saved, f"somebody started a {operation}", "Finish or abort it")
    if state.branch and repository.resolve(state.branch) != state.head:
        raise needs_person(
            saved,
            f"somebody moved {state.branch}",
            f"Keep its commits (git branch rescued {state.branch}), put it back "
            f"(git checkout --detach {state.head} && git update-ref {state.branch} {state.head})",
        )
    if head not in (state.head, *state.commits) or branch not in (None, state.branch):
        raise needs_person(
            saved,
            f"somebody committed or checked out {branch or head}",
            f"Keep that work (git branch rescued), go back (git checkout --detach {state.head})",
        )


def check_files(saved: Saved) -> None:
    """Raises NeedsPerson if somebody else has changed or staged a file."""
    repository = saved.repository
    edited = unexplained_files(saved)
    if not edited and saved.index_digest(repository.index) not in saved.state.indexes:
        edited = [path for path, status in repository.changes().items() if status[0] != " "]
    if edited:
        raise needs_person(
            saved,
            f"{_some(edited)} changed, and not through bisect or a build that it saw finish",
            "Set the changes aside (git stash; move away any that git does not track)",
        )


def needs_person(saved: Saved, what: str, remedy: str) -> NeedsPerson:
    """The error for a tree that is left as it is, with what happened and what to do."""
    state = saved.state
    return NeedsPerson(
        f"In {saved.repository.top}, {what}, so the tree was left as it is. {remedy}, then run "
        f"`bisect restore`. It was found at {state.branch or state.head}; its files as they were "
        f"then, uncommitted work included, are in {saved.files}."
    )


def _some(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - 5} more" if len(paths) > 5 else ""
    return ", ".join(map(repr, paths[:5])) + more
