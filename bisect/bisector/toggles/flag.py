"""Sets, adds or removes a flag of the server's command, or one key in its JSON value."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar, Self

from bisector.editing.config.paths import shown as shown_key
from bisector.editing.config.tree import Key
from bisector.editing.config.values import is_boolean
from bisector.editing.document import Document, EditError
from bisector.editing.script.launch import LaunchScript
from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.schema import Keys
from bisector.toggles.key import APPEND, KEY, read_key
from bisector.toggles.launch import EditableLaunch, open_launch
from bisector.toggles.toggle import (
    REMOVE,
    TO,
    Change,
    Delivery,
    Effect,
    Originals,
    Setting,
    Target,
    ToggleContext,
    shown,
)

_READS_ARGUMENTS = re.compile(
    r"\$\{?[@*1-9]|\bgetopts\b|\bfor \w+\s*(?:;|\bdo\b)|\bsource\b|^\s*\. ", re.M
)


@dataclass(frozen=True)
class FlagChange(Change):
    """The change that `{flag: F}` makes.

    `bare` adds the flag with no value. Otherwise a `to` of None removes it, or its `key`.
    """

    keys: ClassVar[Keys] = {
        "flag": schema.text(
            "A flag of the server's command: in `launch`, a unit's ExecStart, a container or "
            "a `process` command. With neither `to` nor `remove`, it is added bare."
        ),
        "key": KEY,
        "to": TO,
        "remove": REMOVE,
        "append": APPEND,
    }
    needs_restart = True

    target: Target
    flag: str
    to: str | None = None
    bare: bool = False
    key: Key | None = None

    @classmethod
    def read(cls, entry: Field, context: ToggleContext) -> Self:
        target = context.target
        if target.service is None:
            entry["flag"].error(
                "A flag is edited in a service's command, and this plan has no service. "
                "Use `env`, or `file` with `find` and `replace`."
            )
        elif target.launch is None and not context.knows_command:
            entry["flag"].error(
                f"A flag is edited in the launch script or unit, and {target.service} names none. "
                "Give that service `launch: {file: SCRIPT}`, or its unit's file in place of SCRIPT."
            )
        if not entry["key"]:
            entry.refuse(["append"], "has no use: a flag that is absent is always added")
        bare = not entry["to"] and not entry["remove"].boolean()
        key = read_key(entry["key"]) if entry["key"] else None
        return cls(target, entry["flag"].parsed(_flag_name) or "", entry["to"].text(), bare, key)

    @classmethod
    def needs_value(cls, entry: Field) -> bool:
        return bool(entry["key"])

    def subject(self) -> Hashable:
        return self.target, self.flag, self.key

    def setting(self, originals: Originals) -> Setting:
        launch = self._open(originals)
        editor = launch.editor
        identity = editor.server.usual(self.flag)
        if self.key is None:
            label, found = self.flag, editor.read_flag(self.flag)
        else:
            label = f"{self.flag}.{shown_key(self.key)}"
            found = editor.read_flag_key(self.flag, self.key)
            if found is not None and self.to is not None:  # other edits move the JSON's commas
                identity += label.removeprefix(self.flag)
        return Setting(
            label,
            "present" if found == "" else shown(launch.shown(found), "absent"),
            "present" if self.bare else shown(self.to, "absent"),
            warning=self._doubt(launch),
            identity=identity,
            is_exclusive=bool(self.key),
        )

    def effect(self, originals: Originals, value: str | None) -> Effect:
        launch = self._open(originals)
        editor = launch.editor
        if self.key is not None:
            splices = editor.set_flag_key(self.flag, self.key, value)
        elif self.bare:
            splices = editor.add_flag(self.flag)
        else:
            splices = editor.set_flag(self.flag, value)
        if editor.owner(self.flag):  # the server never gets it
            return launch.effect(splices, None)
        command = self.target.launch.command if self.target.launch else None
        given = "" if self.bare else value
        delivery = Delivery(self.flag, given, True, command, editor.runs, self.key)
        return launch.effect(splices, delivery)

    def _open(self, originals: Originals) -> EditableLaunch:
        launch = open_launch(originals, self.target)
        if script := self._script_given_it(launch):
            program, container = launch.editor.runs, originals.container(self.target)
            file = container.on_host(program) if container else None
            self._check_passed_on(script, program, file or program)
        return launch

    def _script_given_it(self, launch: EditableLaunch) -> Document | None:
        """The shell script that the command runs, if the flag would be new to it."""
        editor = launch.editor
        may_have_moved = self.target.launch and launch.file and not editor.runs.startswith("/")
        if editor.read_flag(self.flag) is not None or may_have_moved:
            return None
        return launch.originals.script(self.target, editor.runs)

    def _check_passed_on(self, script: Document, program: str, file: str) -> None:
        if not _READS_ARGUMENTS.search(script.text):
            reason = "which does not pass on its arguments"
        elif _sets_flag(script, self.flag):
            reason = f"which sets {self.flag} itself"
        else:
            return
        raise EditError(
            f"the command runs the script {program}, {reason}. "
            f"Give {self.target.service} `launch: {{file: {file}}}`."
        )

    def _doubt(self, launch: EditableLaunch) -> str | None:
        editor, flag = launch.editor, self.flag
        server, given = editor.server, editor.flag_values(flag)
        if owner := editor.owner(flag):
            return f"{flag} is edited as an option of {owner}, and not of the server."
        removes = self.to is None and not self.bare
        if removes and server.usual(flag) in server.on_by_default:
            return (
                f"{server.name} has {flag} on by default, so removing it may change nothing. "
                f"To turn it off, add --no-{server.usual(flag)[2:]}."
            )
        if given == [""] and self.key is None and is_boolean(self.to or ""):
            return (
                f"{flag} has no value now, and a server may reject {self.to} after it, or not read "
                "it. To take the flag away, give `remove: true`."
            )
        if given != [None]:
            in_a_branch = self.key is not None and None in given
            return (
                f"{flag} is given only in a branch, and is changed there." if in_a_branch else None
            )
        if editor.runs_a_script and not self._script_given_it(launch):
            return f"{flag} is handed to the script {editor.runs}. Check that it passes it on."
        elsewhere = re.search(
            rf"(?m)^[^#\n]*(?<![\w-]){re.escape(flag)}(?![\w.)|-])", editor.document.text
        )
        if elsewhere and flag.startswith("--"):
            line = editor.document.line_of(elsewhere.end())
            return (
                f"{flag} is on line {line}, but is not seen to reach {editor.runs}. Check the diff."
            )
        return None


def _sets_flag(script: Document, flag: str) -> bool:
    try:
        return LaunchScript(script, None).read_flag(flag) is not None
    except EditError:
        return False


def _flag_name(text: str) -> str:
    if not re.fullmatch(r"[-+]+[^\s+-]\S*", text):
        raise ValueError("Give the flag alone, with plain dashes, and its value under `to`.")
    return text
