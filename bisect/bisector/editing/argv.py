"""A command that is a list of words, as Compose, Kubernetes and /proc have it."""

import re
import shlex
from collections.abc import Sequence

from bisector.editing.document import Document, EditError, Splice, Splices, spliced
from bisector.editing.script.arguments import Expander
from bisector.editing.script.command_line import CommandLine
from bisector.editing.script.editor import Editor
from bisector.editing.script.launch import LaunchEditor
from bisector.editing.script.scope import Scope
from bisector.editing.script.syntax import Syntax
from bisector.editing.script.words import command_words, is_flag
from bisector.editing.script.wrappers import unwrap
from bisector.editing.servers import server_named

_SETS_UP = re.compile(r"entry[-_]?point[^/]*$", re.IGNORECASE)


class Argv(LaunchEditor):
    """Edits the flags in a list of literal words, also inside the text of a `sh -c`.

    Give `entry_point` if the words are only the arguments of a program. It may be an image's name,
    as it only tells which server this is. Variables are edited only where the words themselves
    decide them: see `overrides_env`.
    """

    def __init__(self, words: Sequence[str], entry_point: str = "") -> None:
        headless = entry_point or not words or words[0].startswith("-")
        self._head = [server_named(entry_point).name or "program"] if headless else []
        super().__init__(Document(shlex.join([*self._head, *words]), errors="surrogatepass"))

    def edited(self, splices: Sequence[Splice]) -> list[str]:
        """The list after any set of this object's edits."""
        words = command_words(Document(spliced(self.document.text, splices)), 0)
        return [word.known for word in words[len(self._head) :]]

    def words(self) -> list[str]:
        return super().words()[len(self._head) :]

    def _open(self, document: Document) -> Editor:
        written = command_words(document, 0)
        expander = Expander(Syntax(document), lambda name: "")
        call = unwrap(expander.expand(written, Scope())[0])
        if call is None or is_flag(call.program):
            raise EditError("the command runs no program.")
        return Editor([CommandLine(document, written, call, _Inherited())], None)


class ContainerCommand(Argv):
    """A container's entry point and command, edited as the one list that they are run as.

    An entry point that only sets things up, as those of official images do, is passed over.
    """

    def __init__(self, entrypoint: Sequence[str], command: Sequence[str], image: str) -> None:
        sets_up = bool(command and len(entrypoint) == 1 and _SETS_UP.search(entrypoint[0]))
        self._passed = tuple(entrypoint) if sets_up else ()
        self._entrypoint = tuple(entrypoint[len(self._passed) :])
        self._command_length = len(command)
        has_no_program = sets_up and command[0].startswith("-")
        super().__init__([*self._entrypoint, *command], entry_point=image if has_no_program else "")

    def edited_parts(self, splices: Sequence[Splice]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The entry point and command after these edits. A word added between is a command's."""
        words = self.edited(splices)
        border = len(shlex.join([*self._head, *self._entrypoint])) if self._entrypoint else 0
        count = len(self.edited([s for s in splices if s.start < border])) - self._command_length
        return (*self._passed, *words[:count]), tuple(words[count:])


class _Inherited:
    """Variables that are set elsewhere, such as in a container's `env`."""

    is_used = is_decided = is_local = is_unset = False

    def names(self) -> list[str]:
        return []

    def get(self, name: str) -> "_Inherited":
        return self

    def read(self) -> list[str | None]:
        return [None]

    def set(self, value: str) -> Splices:
        raise EditError("the command does not set this variable, so it is not edited there.")

    def remove(self, *, always: bool = False) -> Splices:
        return ()
