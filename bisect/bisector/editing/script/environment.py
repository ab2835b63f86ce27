"""Reads and edits the environment of one launch.

Assignments in the command itself (`X=1 server`, `env X=1`, `docker run -e X=1`) have the last
word. The rest comes from the shell's variables, unless a wrapper shuts those out.
"""

import re
from itertools import pairwise

from bisector.editing.document import EditError, Splice
from bisector.editing.script.picking import Launch
from bisector.editing.script.syntax import NAME, Syntax
from bisector.editing.script.variables import Variable
from bisector.editing.script.words import Home, Word, delete, meaning, quote, refusal
from bisector.editing.script.wrappers import is_assignment

_ENGINES = ("docker", "podman", "nerdctl")


class Environment:
    def __init__(self, syntax: Syntax, launch: Launch) -> None:
        self._syntax = syntax
        self._document = syntax.document
        self._launch = launch
        self._call = call = launch.call
        self._in_container = call.name in _ENGINES
        if self._in_container:
            pairs = pairwise(call.arguments)
            self._given = [[flag, word] for flag, word in pairs if flag.value in ("-e", "--env")]
        else:
            self._given = [[word] for word in call.leading if is_assignment(word)]

    def names(self) -> list[str]:
        """The variables that the script is seen to pass on."""
        written = (name for step in self._launch.steps[:-1] for name in sorted(step.effects.writes))
        shell = [] if self._in_container else written
        own = [words[-1].known.partition("=")[0] for words in self._given]
        return list(dict.fromkeys([*shell, *own]))

    def read(self, name: str) -> str | None:
        if given := self._given_as(name):
            word = given[-1][-1]
            if word.literal:
                return word.known.partition("=")[2]
            return meaning(word.source.replace(f"{name}=", "", 1))
        return None if self._shuts_out(name) else self._variable(name).read()

    def set(self, name: str, value: str) -> tuple[Splice, ...]:
        given = self._given_as(name)
        barrier = self._shuts_out(name) or self._unseen_variables()
        if given and (self._in_container or not barrier or barrier.start < given[-1][0].start):
            return self._set_word(given[-1][-1], name, value)
        if not barrier:
            return self._variable(name).set(value)
        assignment = f"{name}={quote(value)}"
        if self._in_container:
            place = next((word for word in self._call.arguments if word.value == "run"), None)
            if place and place.home is not Home.STRING and not place.pinned:
                return self._document.change(place.end, place.end, f" -e {assignment}")
        elif self._call.wrappers[-1:] == ("env",) and self._call.program.home is Home.COMMAND:
            start = self._call.program.start
            return self._document.change(start, start, f"{assignment} ")
        raise self._refuse(barrier, f"{barrier.source} decides which variables the server gets")

    def remove(self, name: str) -> tuple[Splice, ...]:
        if unseen := self._unseen_variables():
            raise self._refuse(unseen, f"{unseen.source} may set {name}")
        given = self._given_as(name)
        deleted = tuple(splice for words in given for splice in self._delete(words))
        barrier = self._shuts_out(name)
        if barrier and barrier.value not in ("sudo", "doas"):
            return deleted
        return (*self._variable(name).remove(always=bool(given)), *deleted)

    def _variable(self, name: str) -> Variable:
        return Variable(self._syntax, self._launch, name)

    def _given_as(self, name: str) -> list[list[Word]]:
        if not re.fullmatch(NAME, name):
            raise EditError(
                f"{name!r} cannot be a shell variable. Use letters, digits and _, or a "
                "find/replace toggle."
            )
        for word in self._launch.words if self._in_container else self._call.leading:
            if word.known.startswith((f"{name}+=", f"--env={name}=", f"-e{name}=")):
                raise self._refuse(word, f"this way of setting {name} is not understood")
        return [words for words in self._given if words[-1].known.startswith(f"{name}=")]

    def _shuts_out(self, name: str) -> Word | None:
        """The last word that keeps the shell's variable from the server."""
        if self._in_container:
            passed_on = any(words[-1].value == name for words in self._given)
            return None if passed_on else self._call.program
        stoppers = {"sudo", "doas"}
        if "env" in self._call.wrappers:
            stoppers |= {"-i", "-", "--ignore-environment", name, f"--unset={name}", f"-u{name}"}
        if any(a.value == "exec" and b.value == "-c" for a, b in pairwise(self._call.leading)):
            stoppers.add("-c")
        return next((w for w in reversed(self._call.leading) if w.value in stoppers), None)

    def _unseen_variables(self) -> Word | None:
        """A word such as `$(cat .env)` after `env`."""
        if "env" not in self._call.wrappers:
            return None
        unseen = (word for word in reversed(self._call.leading) if word.source.startswith("$"))
        return next((word for word in unseen if word.spreads or "(" in word.source), None)

    def _set_word(self, word: Word, name: str, value: str) -> tuple[Splice, ...]:
        if word.pinned or not word.certain:
            raise self._refuse(word, word.pinned or f"{name} is only sometimes given here")
        if word.literal and word.known == f"{name}={value}":
            return ()
        if word.home is Home.STRING and quote(value) != value:
            raise self._refuse(word, "the value needs quotes, which a variable cannot carry")
        if word.source.startswith(head := f"{name}="):
            text = head + quote(value, like=word.source[len(head) :])
        else:
            text = quote(head + value, like=word.source)
        return self._document.change(word.start, word.end, text)

    def _delete(self, words: list[Word]) -> tuple[Splice, ...]:
        word, written = words[0], self._launch.written
        if word.pinned:
            raise self._refuse(word, word.pinned)
        if word.home is not Home.COMMAND or self._in_container:
            return delete(self._document, words)
        # It may be the command's first word, so it takes the blanks after it.
        following = next(other for other in written if other.start > word.start)
        end = following.start if following.gap == word.end else word.end
        return (Splice(word.start, end, ""),)

    def _refuse(self, word: Word, reason: str) -> EditError:
        return refusal(self._document, word.start, reason)
