"""A server's launch as a set of environment variables and flags."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from bisector.editing.config.file import ConfigFile
from bisector.editing.config.tree import Key
from bisector.editing.document import USE_FIND, Document, EditError, Splices, spliced
from bisector.editing.servers import Server

if TYPE_CHECKING:  # only plans that edit a launch pay for loading tree-sitter
    from bisector.editing.script.editor import Editor


class LaunchEditor(ABC):
    """Reads and edits how a server is started, wherever that is written.

    Every edit is worked out against the text as found, and any set of them composes. Each is read
    back from the edited text before it is returned.
    """

    def __init__(self, document: Document) -> None:
        self.document = document
        self._editor = self._open(document)

    @abstractmethod
    def _open(self, document: Document) -> "Editor":
        """The editor of this launch in `document`: the one as found, or an edited copy."""

    @property
    def server(self) -> Server:
        """The known server that is started, or `Server()`."""
        return self._editor.commands[0].server

    @property
    def runs(self) -> str:
        """What names the server: its module, its script, or else its program."""
        runs = self._editor.commands[0].line.call.runs
        return runs.likely or runs.value

    @property
    def runs_a_script(self) -> bool:
        """Whether `runs` is a shell script, which may start the server in a way of its own."""
        return self._editor.commands[0].line.call.runs_a_script

    def words(self) -> list[str]:
        """The whole command, wrappers included, with source text where a word is not literal."""
        return self._editor.words()

    def env_names(self) -> list[str]:
        """The variables that the server is seen to be given."""
        return list(dict.fromkeys(self._editor.env_names()))

    def flag_names(self) -> list[str]:
        """The server's own flags, and not those of its wrappers."""
        return list(dict.fromkeys(name for each in self._editor.commands for name in each.names()))

    def env_values(self, name: str) -> list[str | None]:
        """Each value that some run may give the variable. None stands for unset."""
        return list(dict.fromkeys(self._editor.env_values(name)))

    def flag_values(self, name: str) -> list[str | None]:
        """As `env_values`. A flag with no value has the empty string."""
        return list(dict.fromkeys(self._editor.flag_values(name)))

    def read_env(self, name: str) -> str | None:
        """The value as the program sees it if it is literal, else its source text."""
        return either(self.env_values(name), "unset", '""')

    def read_flag(self, name: str) -> str | None:
        """As `read_env`; a bare flag reads as the empty string."""
        return either(self.flag_values(name), "absent", "present")

    def overrides_env(self, name: str) -> bool:
        """Whether a value that is set from outside would be kept from the server, or replaced."""
        return self._editor.overrides_env(name)

    def stays_outside(self, name: str) -> bool:
        """Whether the variable only fills in a container's command, and stays outside it."""
        return self._editor.stays_outside(name)

    def is_local(self, name: str) -> bool:
        """Whether the script sets the variable, and does not export it."""
        return self._editor.is_local(name)

    def is_idle(self, name: str) -> bool:
        """Whether the script sets the variable, and neither exports nor reads it."""
        return self.is_local(name) and not self._editor.uses_env(name)

    def owner(self, flag: str) -> str:
        """The wrapper, such as `docker`, whose option the flag is. Empty if it is the server's."""
        return self._editor.owner(flag)

    def set_env(self, name: str, value: str | None) -> Splices:
        """The splices that give a variable this value. None removes it."""
        editor = self._editor
        splices = editor.remove_env(name) if value is None else editor.set_env(name, value)

        def holds(after: "Editor") -> bool:
            return set(after.env_values(name)) == {value} or (
                not value and after.stays_outside(name)
            )

        return self._checked(name, splices, holds)

    def set_flag(self, name: str, value: str | None) -> Splices:
        """The splices that give a flag this value. None removes the flag, with its value."""
        if value is not None:
            splices = self._editor.set_flag(name, value)
            # A value that starts with a dash reads as the next flag.
            wanted = {value, ""} if value.startswith("-") else {value}
            return self._checked(name, splices, lambda e: set(e.flag_values(name)) <= wanted)
        splices = self._editor.remove_flag(name)
        return self._checked(
            name,
            splices,
            lambda after: set(after.flag_values(name)) == {None} or bool(after.owner(name)),
        )

    def read_flag_key(self, name: str, key: Key) -> str | None:
        """As `read_flag`, for one key in the flag's JSON value. Strings have their quotes."""
        dotted = self._dotted(name, key)
        values = self.flag_values(dotted) if dotted else self._editor.key_values(name, key)
        return either(list(dict.fromkeys(values)), "absent", '""')

    def set_flag_key(self, name: str, key: Key, value: str | None) -> Splices:
        """Sets one key in the flag's JSON value, adding what is missing. None removes the key.

        Edits that add or remove keys of one flag do not compose with each other.
        """
        if dotted := self._dotted(name, key):
            return self.set_flag(dotted, value)
        if self.read_flag(name) is None:
            self.set_flag(name, None)  # refuses if it may be given unseen, with other keys
            if value is None:
                return ()
            return self.set_flag(name, ConfigFile.of_json("{}").edited([(key, value)], append=True))
        splices = self._editor.set_key(name, key, value)

        def holds(after: "Editor") -> bool:
            return all(same_json(found, value) for found in after.key_values(name, key) if found)

        return self._checked(name, splices, holds)

    def _dotted(self, name: str, key: Key) -> str | None:
        """vLLM's `--flag.key`, if any key is given so: it then ignores the flag's JSON."""
        server = self.server
        for spelled in self.flag_names() if server.dotted_keys else ():
            head, dot, _ = spelled.partition(".")
            if dot and server.usual(head) == server.usual(name):
                return f"{head}.{key if isinstance(key, str) else '.'.join(key)}"
        return None

    def add_flag(self, name: str) -> Splices:
        """Adds the flag with no value, unless every run has it."""
        splices = self._editor.set_flag(name, None)
        return self._checked(name, splices, lambda after: None not in after.flag_values(name))

    def _checked(self, name: str, splices: Splices, holds: Callable[["Editor"], bool]) -> Splices:
        """Refuses an edit after which the text does not read as it should."""
        if not splices:
            return ()
        after = self._reopen(splices)
        if after and not holds(after):
            raise EditError(
                f"{name} cannot be edited so that every run is sure to get the change. {USE_FIND}",
                self.document.line_of(splices[0].start),
            )
        return splices

    def _reopen(self, splices: Splices) -> "Editor | None":
        return self._open(Document(spliced(self.document.text, splices)))


class LaunchScript(LaunchEditor):
    """A shell script that starts a server.

    `command` is text in the server's command, which picks it among several. A script that starts
    the server in several branches has all of them edited.
    """

    def __init__(self, document: Document, command: str | None) -> None:
        self._command = command
        super().__init__(document)

    def _open(self, document: Document) -> "Editor":
        from bisector.editing.script.editor import Editor

        return Editor.of_script(document, self._command)

    def _reopen(self, splices: Splices) -> "Editor | None":
        edited, command = spliced(self.document.text, splices), self._command
        if command and edited.count(command) != self.document.text.count(command):
            return None  # the edit changes the very text that picks the command
        return super()._reopen(splices)


def same_json(written: str | None, value: str | None) -> bool:
    """Whether a key's value as it is written is the one that a plan gives, quotes aside."""
    if written is None or value is None:
        return written == value
    first, second = (re.sub(r"""[\s"'\\]""", "", text).lower() for text in (written, value))
    return first == second


def either(values: Sequence[str | None], absent: str, empty: str) -> str | None:
    """One value as it is, and several in words, such as `unset, or 1 in a branch`."""
    if len(values) == 1:
        return values[0]
    given = " or ".join(value or empty for value in values if value is not None)
    return f"{absent}, or {given} in a branch" if None in values else given
