"""Checks out another revision and builds it. `remote/worktree` is the program that it sends."""

import json
from dataclasses import dataclass
from typing import ClassVar, Self

from bisector.hosts.bundle import program
from bisector.model.command import DEFAULT_TIMEOUT, Command
from bisector.model.place import Place
from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.schema import Keys
from bisector.remote.keeper.actions import Exec
from bisector.toggles.toggle import (
    PLACE,
    TO,
    Change,
    Effect,
    Originals,
    Reversible,
    Setting,
    Target,
    ToggleContext,
)

_SHORT = 12


def worktree(place: Place, verb: str, **arguments: str) -> Exec:
    """One verb of the work-tree program, on the tree at `place`."""
    request = {"do": verb, "dir": ".", **arguments}
    label = " ".join(["git", verb, arguments.get("commit", "")[:_SHORT]]).strip()
    return program(
        "bisector.remote.worktree", request, place.dir, DEFAULT_TIMEOUT, f"{label} in {place.dir}"
    )


@dataclass(frozen=True)
class GitChange(Change):
    """The change that `{git: DIR, to: REV}` makes. Its values are the commits on the way."""

    keys: ClassVar[Keys] = {
        "git": schema.text("A git work tree in which the revision `to` is checked out."),
        "to": TO,
        "build": schema.command("A command that builds the checked-out revision."),
        **PLACE,
    }
    required = ("to",)
    ordered_by = "commits"

    target: Target
    repo: str
    to: str
    build: Command | None = None

    @classmethod
    def read(cls, entry: Field, context: ToggleContext) -> Self:
        repo, to = entry["git"].filled() or "", entry["to"].parsed(_revision) or ""
        return cls(context.target, repo, to, entry["build"].command(context.timeout))

    @property
    def _tree(self) -> Place:
        return Place(self.target.place.host, self.target.place.path(self.repo))

    def setting(self, originals: Originals) -> Setting:
        tree = json.loads(
            originals.output(self._tree.host, worktree(self._tree, "survey", to=self.to))
        )
        head, commits = tree["head"], tuple(tree["commits"])
        if tree["dirty"]:  # the uncommitted work is a step of its own, and may be the culprit
            head, commits = f"{head} with uncommitted work", (head, *commits)
        flipped = commits[-1] if commits else head
        label, subjects = f"git {self.repo}", tuple(tree["subjects"].items())
        return Setting(
            label, head, flipped, commits, tree["top"], newer=tree["onward"], subjects=subjects
        )

    def effect(self, originals: Originals, value: str | None) -> Effect:
        if not self.setting(originals).values:
            return Effect()
        build = (self.build.at(self.target.place),) if self.build else ()
        settle = worktree(self._tree, "settle")  # notes what the build changed, even if cut short
        return Effect(
            commands=Reversible(
                self._tree.host,
                prepare=(worktree(self._tree, "checkout", commit=value or self.to),),
                apply=build,
                always=(settle,),
                revert=(settle, worktree(self._tree, "restore"), *build),
                repeatable=True,
            )
        )


def _revision(text: str) -> str:
    if not text.strip() or text.startswith("-"):
        raise ValueError("Give a commit, tag or branch.")
    return text
