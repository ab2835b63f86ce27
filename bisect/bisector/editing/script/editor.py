"""The flags and variables of a server's command, through any shells that stand in between."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from bisector.editing.config.tree import Key
from bisector.editing.document import Document, Splice, Splices, refusal
from bisector.editing.embedded import Embedded
from bisector.editing.script import json_flags
from bisector.editing.script.command_line import CommandLine
from bisector.editing.script.environment import Environment
from bisector.editing.script.flags import Flags, fits
from bisector.editing.script.picking import candidates, holding, pick
from bisector.editing.script.syntax import Syntax
from bisector.editing.script.uses import FlagUses
from bisector.editing.script.wrappers import SHELLS

_KEEP_THEIR_OWN_ENVIRONMENT = ("ssh", "tmux", "su", "sbatch")


@dataclass(frozen=True)
class _Nested:
    """A command that hands text to a shell, and the editor of that text."""

    line: CommandLine
    script: Embedded
    editor: "Editor"

    @property
    def outer(self) -> Environment:
        return Environment(self.line)

    @property
    def is_apart(self) -> bool:
        """Whether the inner shell starts with an environment of its own."""
        call = self.line.call
        return call.program.name in _KEEP_THEIR_OWN_ENVIRONMENT or call.wrappers[-1:] == ("sudo",)

    def decides_inside(self, name: str) -> bool:
        return self.is_apart or self.editor.decides_env(name)


class Editor:
    """Reads and edits the commands that may start one server.

    Readings are lists, with an entry for each value that some run may have. None stands for absent.
    """

    def __init__(self, lines: Sequence[CommandLine], command: str | None) -> None:
        self._lines = lines
        self._direct = [line for line in lines if not line.inner_scripts]
        self._flags = Flags(self._direct)
        self._nested = [
            _Nested(line, script, _editor_of(line, script, command))
            for line in lines
            for script in line.inner_scripts
        ]
        for line in self._direct:
            call = line.call
            if call.program.name in SHELLS and not call.target and not call.image:
                reason = f"{call.name} reads the server's command from its input"
                raise refusal(line.document, call.program.start, reason)

    @classmethod
    def of_script(cls, document: Document, command: str | None) -> "Editor":
        """The editor of the command in a shell script that `command` picks."""
        return cls(pick(Syntax(document), command), command)

    @property
    def commands(self) -> list[FlagUses]:
        """The innermost commands: those that start the server itself."""
        return [*self._flags.commands, *(c for n in self._nested for c in n.editor.commands)]

    def words(self) -> list[str]:
        """The first variant of the whole command, wrappers included."""
        if self._direct:
            return [word.value for word in self._direct[0].words]
        nested = self._nested[0]
        outer = [word.value for word in nested.line.words if word not in nested.line.call.text]
        return outer + nested.editor.words()

    def env_names(self) -> list[str]:
        """The variables that are seen to be passed to the server."""
        outer = [name for line in self._lines for name in Environment(line).names()]
        return outer + [name for each in self._nested for name in each.editor.env_names()]

    def env_values(self, name: str) -> list[str | None]:
        """The values that the variable may have in the server."""
        values = [value for line in self._direct for value in Environment(line).read(name)]
        for each in self._nested:
            inner = each.editor.env_values(name)
            inherits = None in inner and not each.editor.clears_env(name)
            apart = each.line.call.program.name in _KEEP_THEIR_OWN_ENVIRONMENT
            outer = each.outer.read(name) if inherits and not apart else []
            values += outer + [value for value in inner if value is not None or not outer]
        return values

    def decides_env(self, name: str) -> bool:
        """Whether a value that is set from outside may fail to reach the server."""
        inside = any(each.decides_inside(name) for each in self._nested)
        return inside or any(Environment(line).decides(name) for line in self._lines)

    def overrides_env(self, name: str) -> bool:
        """As `decides_env`, but only for what is seen to happen, and not for a sourced file."""
        inside = any(each.is_apart or each.editor.overrides_env(name) for each in self._nested)
        return inside or any(Environment(line).overrides(name) for line in self._lines)

    def stays_outside(self, name: str) -> bool:
        """Whether the variable only fills in a container's command, and stays outside it."""
        inside = any(each.editor.stays_outside(name) for each in self._nested)
        return inside or any(Environment(line).stays_outside(name) for line in self._lines)

    def is_local(self, name: str) -> bool:
        """Whether a script sets the variable, and does not export it."""
        outer = (each for each in self._nested if not each.editor.decides_env(name))
        lines = [*self._direct, *(each.line for each in outer)]
        inside = any(each.editor.is_local(name) for each in self._nested)
        return inside or any(Environment(line).is_local(name) for line in lines)

    def uses_env(self, name: str) -> bool:
        """Whether a script reads the variable on its way to the server."""
        inside = any(each.editor.uses_env(name) for each in self._nested)
        return inside or any(line.variables.get(name).is_used for line in self._lines)

    def clears_env(self, name: str) -> bool:
        """Whether an inherited value is kept from the server."""
        inside = any(each.editor.clears_env(name) for each in self._nested)
        return inside or any(Environment(line).clears(name) for line in self._lines)

    def set_env(self, name: str, value: str) -> Splices:
        """Gives the variable a value."""
        splices = [s for line in self._direct for s in Environment(line).set(name, value)]
        for each in self._nested:
            variable = each.line.variables.get(name)
            if each.decides_inside(name):
                splices += each.script.outward(each.editor.set_env(name, value))
                splices += variable.set(value) if variable.is_used else ()
            else:
                splices += each.outer.set(name, value)
        return _once(splices)

    def remove_env(self, name: str, always: bool = False) -> Splices:
        """Keeps the variable from the server. With `always`, even if nothing here sets it."""
        splices = [s for line in self._direct for s in Environment(line).remove(name, always)]
        for each in self._nested:
            if each.decides_inside(name) or each.outer.may_set_unseen(name):
                splices += each.script.outward(each.editor.remove_env(name, always=True))
            else:
                splices += each.outer.remove(name, always)
        return _once(splices)

    def flag_values(self, name: str) -> list[str | None]:
        """The values that the flag may have. One that is given with no value has ""."""
        values = [value for each in self._flags.commands for value in each.values(name)]
        for each in self._nested:
            outer = self._wrapper_flags(each, name)
            values += outer.commands[0].values(name) if outer else each.editor.flag_values(name)
        return values

    def key_values(self, name: str, key: Key) -> list[str | None]:
        """The values that one key in the flag's JSON may have."""
        return [value for each in self.commands for value in json_flags.key_values(each, name, key)]

    def set_key(self, name: str, key: Key, value: str | None) -> Splices:
        """Sets one key in the flag's JSON, wherever the flag is given. None removes the key."""

        def edit(flags: Flags, nested: bool) -> Splices:
            return tuple(s for c in flags.commands for s in json_flags.set_key(c, name, key, value))

        return self._edit_flags(name, edit)

    def owner(self, name: str) -> str:
        """The wrapper whose option the flag is, if it is one and the server does not have it."""
        outer = (self._wrapper_flags(each, name) for each in self._nested)
        commands = [*self._flags.commands, *(flags.commands[0] for flags in outer if flags)]
        owners = [use.owner for each in commands for use in each.of(name)]
        owners += [each.editor.owner(name) for each in self._nested]
        return next(filter(None, owners), "")

    def set_flag(self, name: str, value: str | None, move: bool = False) -> Splices:
        """Gives the flag a value, or adds it with none. `move` forbids an edit in place."""
        # Variants of one text share its end, so a flag that moves in one of them moves in all.
        ends = [each.line.written[-1].end for each in self._nested]
        shared = len(set(ends)) < len(ends)
        stays = not shared or self.owner(name)
        inner_move = move or not (stays or all(fits(c, name, value) for c in self.commands))
        return self._edit_flags(
            name, lambda flags, nested: flags.set(name, value, inner_move if nested else move)
        )

    def remove_flag(self, name: str) -> Splices:
        """Removes the flag, with its value, wherever it is given."""
        return self._edit_flags(name, lambda flags, _: flags.remove(name))

    def _edit_flags(
        self, name: str, edit: Callable[[Flags, bool], Splices], nested: bool = False
    ) -> Splices:
        """Edits each command that may give the flag. `edit` is told if it is nested."""
        splices = list(edit(self._flags, nested)) if self._direct else []
        for each in self._nested:
            if outer := self._wrapper_flags(each, name):
                splices += edit(outer, nested)
            else:
                splices += each.script.outward(each.editor._edit_flags(name, edit, True))
        return _once(splices)

    def _wrapper_flags(self, nested: _Nested, name: str) -> Flags | None:
        """The outer command's flags, if this is a long option of one of its wrappers."""
        inner = nested.editor.commands
        if not name.startswith("--") or any(c.of(name) or c.server.has(name) for c in inner):
            return None
        flags = Flags([nested.line])
        return flags if any(use.owner for use in flags.commands[0].of(name)) else None


def _editor_of(line: CommandLine, script: Embedded, command: str | None) -> Editor:
    syntax = Syntax(script)
    picks_inside = command and holding(candidates(syntax), command)
    launches = pick(syntax, command if picks_inside else None)
    for launch in launches:
        program = launch.call.program
        unseen = all(p.expands or p.text == '"' for p in script.between(program.start, program.end))
        if unseen and (not launch.call.words[1:] or re.search(r"\s[|&>;]", program.origin)):
            reason = f"{line.call.name} runs {program.source}, whose text cannot be followed"
            raise refusal(script, program.start, reason)
    return Editor(launches, command if picks_inside else None)


def _once(splices: Iterable[Splice]) -> Splices:
    return tuple(dict.fromkeys(splices))
