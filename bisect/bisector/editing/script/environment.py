"""Reads and edits the environment of one command.

Assignments in the command itself (`X=1 server`, `env X=1`, `docker run -e X=1`) have the last
word. The rest is inherited, unless a wrapper shuts it out or may put something in its place.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from bisector.editing.document import EditError, Splice, Splices, refusal
from bisector.editing.script.command_line import CommandLine
from bisector.editing.script.words import NAME, Home, Word, delete, meaning
from bisector.editing.script.wrappers import ENGINES, MPI, SANDBOXES, Layer, is_assignment

_OTHER_HOSTS = re.compile(r"-x|-H|--?host(?:file)?|--?machinefile|-g?env")
_SRUN_EXPORT = re.compile(r"--export=(?!ALL$)|NONE$|ALL,")
_SBATCH_EXPORT = re.compile(r"(?m)^#SBATCH.*--export[= ](?!ALL\s*$)")
_PLAIN = re.compile(r"[\w.,:/=+-]+")
_SUDO = ("sudo", "doas")
_NEEDS_QUOTES = "the value needs quotes, which a variable cannot carry"


@dataclass(frozen=True)
class _Given:
    """`NAME=value` in the command, with the option before it, if it has one."""

    words: tuple[Word, ...]
    head: str  # what the last word has before the value, such as `NAME=` or `--env=NAME=`

    @property
    def value(self) -> str:
        word = self.words[-1]
        if word.literal:
            return word.known.removeprefix(self.head)
        return meaning(word.source.replace(self.head, "", 1))

    def copies(self, name: str) -> bool:
        """Whether it is `NAME=$NAME`, which passes on the script's own value."""
        return not self.words[-1].literal and self.value.strip('"') in (f"${name}", f"${{{name}}}")


@dataclass(frozen=True)
class _Barrier:
    """A wrapper past which an inherited value is not sure to get."""

    layer: Layer
    word: Word
    shuts_out: bool  # otherwise it may pass the value on, or put another in its place


class Environment:
    """The variables that one command's program is given."""

    def __init__(self, line: CommandLine) -> None:
        self._line = line
        self._document = line.document
        self._call = line.call

    def names(self) -> list[str]:
        """The variables that are seen to be passed on."""
        contained = any(layer.name in ENGINES for layer in self._call.layers)
        own = [given.head.split("=")[-2] for given in self._all_given]
        passed = [word.value for _, word in self._options if re.fullmatch(NAME, word.value)]
        inherited = [n for n in self._line.variables.names() if not contained or n in passed]
        return list(dict.fromkeys([*inherited, *(re.sub("^-e", "", name) for name in own)]))

    def read(self, name: str) -> list[str | None]:
        """The values that the program may get. None stands for not set."""
        values = inherited = self._line.variables.get(name).read()
        for event in self._events(name):
            if isinstance(event, _Given):
                given: list[str | None] = [event.value]
                given = inherited if event.copies(name) and any(inherited) else given
                values = given if event.words[-1].certain else [*values, *given]
            elif event.shuts_out:
                values = [None]
            elif listed := re.search(rf"[,=]{name}=([^,]*)", event.word.value):
                values = [listed[1]]
        return values

    def is_local(self, name: str) -> bool:
        """Whether it is only a variable of the script, which is not seen to be passed on."""
        return self._line.variables.get(name).is_local and not any(
            isinstance(event, _Given) for event in self._events(name)
        )

    def decides(self, name: str) -> bool:
        """Whether a value that is set from outside may fail to reach the program."""
        return bool(self._events(name)) or self._line.variables.get(name).is_decided

    def overrides(self, name: str) -> bool:
        """Whether a value from outside is seen to be replaced, or kept from the program."""
        events, variable = self._events(name), self._line.variables.get(name)
        past_sudo = any(isinstance(e, _Given) or e.layer.name not in _SUDO for e in events)
        return past_sudo or (variable.is_decided and variable.read() != [None])

    def clears(self, name: str) -> bool:
        """Whether an inherited value is kept from the program."""
        shut = any(isinstance(event, _Barrier) and event.shuts_out for event in self._events(name))
        return shut or self._line.variables.get(name).is_unset

    def stays_outside(self, name: str) -> bool:
        """Whether it is used as in `docker run IMAGE --size $SIZE`, and not given by `-e`."""
        if not any(layer.name in ENGINES for layer in self._call.layers):
            return False
        named = [given.head for given in self._all_given] + [w.value for _, w in self._options]
        if any(re.fullmatch(rf"(?:--env=|-e=?)?{name}=?", each) for each in named):
            return False
        used = (f"{word.source} {word.origin}" for word in self._call.words if not word.literal)
        return any(re.search(rf"\$\{{?{name}\b", text) for text in used)

    def may_set_unseen(self, name: str) -> bool:
        """Whether a wrapper may set the variable from a file or an image."""
        return any(isinstance(e, _Barrier) and not e.shuts_out for e in self._events(name))

    def set(self, name: str, value: str) -> Splices:
        """Gives the value to the program, and to the script's own uses of the variable."""
        events, variable = self._events(name), self._line.variables.get(name)
        barriers = [at for at, event in enumerate(events) if isinstance(event, _Barrier)]
        after = events[barriers[-1] + 1 :] if barriers else events
        given = [event for event in after if isinstance(event, _Given)]
        edited = [each for each in given if not (each.copies(name) and _PLAIN.fullmatch(value))]
        splices = [splice for each in edited for splice in self._set_word(each, value)]
        settled = any(each.words[-1].certain for each in given)
        if barriers and not settled:
            barrier = events[barriers[-1]]
            assert isinstance(barrier, _Barrier)
            splices += self._pass(barrier, name, value)
        if variable.is_used or not (barriers or settled):
            splices += variable.set(value)
        return tuple(splices)

    def remove(self, name: str, always: bool = False) -> Splices:
        """The splices that unset it. With `always`, even if nothing here is seen to set it."""
        events = self._events(name)
        barriers = [event for event in events if isinstance(event, _Barrier)]
        given = [event for event in events if isinstance(event, _Given)]
        deleted = tuple(splice for each in given for splice in self._delete(each.words))
        if not barriers:
            return (*self._line.variables.get(name).remove(always=always or bool(given)), *deleted)
        last = barriers[-1]
        if last.shuts_out:
            return deleted
        if last.layer.name in ("env", *ENGINES) or self._is_entry_point:
            raise self._refuse(last.word, f"{last.word.source} may set {name}")
        return (*deleted, *self._insert(self._call.program, ["env", "-u", name]))

    @cached_property
    def _options(self) -> list[tuple[Word, Word]]:
        """Each option that names a variable, with the word after it."""
        return [
            (option, word)
            for layer in self._call.layers
            for option, word in zip(layer.options, layer.options[1:], strict=False)
            if option.value in _env_options(layer)
        ]

    @cached_property
    def _all_given(self) -> list[_Given]:
        given = [
            _Given(words, words[-1].known.partition("=")[0] + "=")
            for words in [*((x.word,) for x in self._call.layers if not x.name), *self._options]
            if is_assignment(words[-1])
        ]
        for layer in self._call.layers:
            for word in layer.options if "--env" in _env_options(layer) else ():
                if joined := re.match(rf"(?:--env=|-e=?){NAME}=", word.known):
                    given.append(_Given((word,), joined[0]))
        return given

    def _events(self, name: str) -> list[_Given | _Barrier]:
        """What the command does to the variable, in the order in which it takes effect."""
        if not re.fullmatch(NAME, name):
            raise EditError(
                f"{name!r} cannot be a shell variable. Use letters, digits and _, or a "
                "find/replace toggle."
            )
        named = re.compile(rf"(?:--env=|-e=?)?{name}=")
        events: list[_Given | _Barrier] = []
        for layer in self._call.layers:
            if layer.word.known.startswith(f"{name}+="):
                raise self._refuse(layer.word, f"this way of setting {name} is not understood")
            events += self._barriers(layer, name, shut=any(isinstance(e, _Barrier) for e in events))
            words = (layer.word, *layer.options)
            events += [
                g for g in self._all_given if named.fullmatch(g.head) and g.words[0] in words
            ]
        return events

    def _barriers(self, layer: Layer, name: str, shut: bool) -> Iterator[_Barrier]:
        """Those that one wrapper puts up. `shut` says that an outer one has put up some."""
        options = {word.known.partition("=")[0]: word for word in layer.options}
        kind, word = layer.name, layer.word
        if kind in ENGINES:
            passed = any(each.value == name and each in layer.options for _, each in self._options)
            if not self.stays_outside(name) and (shut or not passed):
                file = options.get("--env-file")
                yield _Barrier(layer, file or word, shuts_out=not file)
        elif kind == "env":
            clearing = ("-i", "-", "--ignore-environment", name, f"--unset={name}", f"-u{name}")
            yield from (_Barrier(layer, w, True) for w in layer.options if w.value in clearing)
        elif not kind and not is_assignment(word):
            if word.spreads or "(" in word.source:  # such as $(cat .env)
                yield _Barrier(Layer("env", word), word, False)
        elif (kind == "exec" and "-c" in options) or (
            kind in _SUDO and not {"-E", "--preserve-env"} & set(options)
        ):
            yield _Barrier(layer, word, True)
        elif kind in MPI:
            passed = any(each.known.partition("=")[0] == name for _, each in self._options)
            if not passed and any(map(_OTHER_HOSTS.fullmatch, options)):
                yield _Barrier(layer, word, False)  # Open MPI sends other hosts only what is named
        elif kind == "srun":
            listed = [word for word in layer.options if _SRUN_EXPORT.match(word.value)]
            image = options.get("--container-image") or options.get("--container-name")
            if listed or image or _SBATCH_EXPORT.search(self._document.text):
                yield _Barrier(layer, listed[-1] if listed else word, False)
        elif kind == "systemd-run" and "--scope" not in options:
            yield _Barrier(layer, word, False)
        elif kind in SANDBOXES:
            yield _Barrier(layer, word, False)  # the image's own value wins over the host's

    @property
    def _is_entry_point(self) -> bool:
        runs = any(x.name in SANDBOXES and x.word.value == "run" for x in self._call.layers)
        return self._call.program is self._call.image or runs

    def _pass(self, barrier: _Barrier, name: str, value: str) -> Splices:
        """Adds what takes the value past the last barrier."""
        layer, call = barrier.layer, self._call
        if layer.name in _SUDO:
            raise self._refuse(layer.word, f"{layer.name} decides which variables the server gets")
        if layer.name in ENGINES or (layer.name in SANDBOXES and self._is_entry_point):
            option = "-e" if layer.name in ENGINES else "--env"
            passed = [word for _, word in self._options if word.value == name]
            if passed:  # a later `-e NAME` would win
                return self._set_word(_Given((passed[-1],), f"{name}="), value)
            return self._insert(layer.word, [option, f"{name}="], value, after=True)
        has_env = call.wrappers[-1:] == ("env",) and layer.name == "env"
        return self._insert(call.program, [*([] if has_env else ["env"]), f"{name}="], value)

    def _insert(
        self, word: Word, plain: list[str], value: str | None = None, after: bool = False
    ) -> Splices:
        """Writes words beside `word`. `value` completes the last of them."""
        spelled = "" if value is None else word.spell(value)
        if word.pinned or spelled is None:
            raise self._refuse(word, word.pinned or _NEEDS_QUOTES)
        text = word.space.join(plain) + spelled
        if after:
            return self._document.change(word.end, word.end, word.space + text)
        return self._document.change(word.start, word.start, text + word.space)

    def _set_word(self, given: _Given, value: str) -> Splices:
        word = given.words[-1]
        if word.literal and word.known == given.head + value:
            return ()
        text = word.with_value(given.head, value)
        if word.pinned or text is None:
            raise self._refuse(word, word.pinned or _NEEDS_QUOTES)
        return self._document.change(word.start, word.end, text)

    def _delete(self, words: Sequence[Word]) -> Splices:
        word = words[0]
        if word.pinned:
            raise self._refuse(word, word.pinned)
        if word.home is not Home.COMMAND or word.known.startswith("-"):
            return delete(self._document, words)
        # It may be the command's first word, so it takes the blanks after it.
        following = next(other for other in self._line.written if other.start > word.start)
        end = following.start if following.gap == word.end else word.end
        return (Splice(word.start, end, ""),)

    def _refuse(self, word: Word, reason: str) -> EditError:
        return refusal(self._document, word.start, reason)


def _env_options(layer: Layer) -> tuple[str, ...]:
    if layer.name in ENGINES:
        return ("-e", "--env")
    return ("-x",) if layer.name in MPI else ("--env",) if layer.name in SANDBOXES else ()
