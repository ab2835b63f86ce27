"""Looks past `exec`, `env`, `nohup` and their like to the program that they start."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from posixpath import basename

from bisector.editing.script.arguments import is_flag
from bisector.editing.script.syntax import NAME
from bisector.editing.script.words import Word

_ASSIGNMENT = re.compile(rf"{NAME}\+?=")
_PYTHON = re.compile(r"python[\d.]*|pypy[\d.]*|.*\$\{?PY.*")


@dataclass(frozen=True)
class _Wrapper:
    valued: str = ""  # its options that take the next word
    operands: int = 0  # the words between its options and the program


_WRAPPERS = {
    "exec": _Wrapper("-a"),
    "command": _Wrapper(),
    "time": _Wrapper("-f -o"),
    "env": _Wrapper("-u --unset -C --chdir"),
    "nohup": _Wrapper(),
    "setsid": _Wrapper(),
    "nice": _Wrapper("-n --adjustment"),
    "ionice": _Wrapper("-c -n --class --classdata"),
    "stdbuf": _Wrapper("-i -o -e"),
    "prlimit": _Wrapper(),
    "tini": _Wrapper(),
    "dumb-init": _Wrapper(),
    "numactl": _Wrapper(
        "-N -m -C -i -p --cpunodebind --membind --physcpubind --interleave --preferred"
    ),
    "taskset": _Wrapper(operands=1),
    "chrt": _Wrapper(operands=1),
    "timeout": _Wrapper("-s -k --signal --kill-after", operands=1),
    "flock": _Wrapper("-w -E --timeout", operands=1),
    "gosu": _Wrapper(operands=1),
    "sudo": _Wrapper("-u -g -D --user --group --chdir"),
    "doas": _Wrapper("-u"),
    "uv": _Wrapper("-p --python --with --project --directory --extra --group", operands=1),
    "poetry": _Wrapper(operands=1),
    "conda": _Wrapper("-n -p --name --prefix --cwd", operands=1),
}


@dataclass(frozen=True)
class Invocation:
    """A command's words, cut at the program."""

    leading: tuple[Word, ...]  # assignments, wrappers and their options
    wrappers: tuple[str, ...]
    program: Word
    target: tuple[Word, ...]  # an interpreter's options and its module or script
    arguments: tuple[Word, ...]

    @property
    def name(self) -> str:
        return basename(self.program.value.strip('"'))


def is_assignment(word: Word) -> bool:
    return _ASSIGNMENT.match(word.known) is not None


def unwrap(words: Sequence[Word]) -> Invocation | None:
    """None if no program is run, as in `exec >log`."""
    wrappers: list[str] = []
    index = 0
    while index < len(words):
        word = words[index]
        name = basename(word.value)
        if is_assignment(word) or (wrappers[-1:] == ["env"] and _lists_variables(word)):
            index += 1
        elif name in _WRAPPERS:
            wrappers.append(name)
            index = _after_options(words, index + 1, _WRAPPERS[name])
        else:
            first = _after_target(words, index)
            leading, target = tuple(words[:index]), tuple(words[index + 1 : first])
            return Invocation(leading, tuple(wrappers), word, target, tuple(words[first:]))
    return None


def _lists_variables(word: Word) -> bool:
    return word.spreads or bool(
        re.match(r"\$\((?!which|command)|\$\{?\w*(ENV|VARS)\b", word.source)
    )


def _after_options(words: Sequence[Word], index: int, wrapper: _Wrapper) -> int:
    operands = wrapper.operands
    while index < len(words):
        word = words[index]
        if word.known.startswith("-"):
            index += 2 if word.value in wrapper.valued.split() else 1
        elif operands:
            index, operands = index + 1, operands - 1
        else:
            break
    return index


def _after_target(words: Sequence[Word], program: int) -> int:
    """Where the server's own arguments begin."""
    name, index = basename(words[program].value.strip('"')), program + 1
    if name in ("npm", "cargo"):
        dashes = [at for at in range(index, len(words)) if words[at].value == "--"]
        return dashes[0] + 1 if dashes else index
    if not _PYTHON.fullmatch(name):
        return index
    while index < len(words) and is_flag(words[index]):
        index += 2 if words[index].value in ("-W", "-X") else 1
    return index + 1
