"""Works out how a launch script starts its server."""

import re
import shlex
from contextlib import suppress
from itertools import pairwise

from bisector.editing.document import Document, EditError
from bisector.editing.script.picking import Launch, candidates, pick
from bisector.editing.script.syntax import Syntax
from bisector.editing.script.words import is_flag
from bisector.plan.starter.draft import is_secret
from bisector.plan.starter.machine import File

_SHEBANG = re.compile(r"#!.*?\b((?:ba|da|z|k)?sh)\b")
_DETACH = re.compile(r"--detach|-[it]*d[it]*")
_CLIENT = re.compile(r"bench|client|test|eval")
_STARTS_SOMETHING = re.compile(r"(?m)^[ \t]*(?:exec|nohup) \S")


def is_script(file: File) -> bool:
    """Whether a file is a shell script, going by its first line, its name or its commands."""
    text = file.document.text
    return bool(
        _SHEBANG.match(text)
        or re.search(r"\.(?:ba)?sh\b", file.name)
        or _STARTS_SOMETHING.search(text)
    )


def shell_of(file: File) -> str:
    """The shell that its first line names, or else bash."""
    shebang = _SHEBANG.match(file.document.text)
    return shebang[1] if shebang else "bash"


def run_line(file: File, *options: str, folder: str) -> str:
    """The shell command that runs the script from `folder`."""
    path = file.seen_from(folder)
    return shlex.join([shell_of(file), *options, f"./{path}" if path.startswith("-") else path])


def guess_command(document: Document) -> str | None:
    """Text that picks the likeliest server, if the script has several commands that could be."""
    syntax = Syntax(document)
    try:
        pick(syntax, None)
    except EditError:
        launches = candidates(syntax)[::-1]
        if not launches:
            raise
        call = max(launches, key=_likeness).call
        texts = [word.value for word in call.target[-1:]] + [call.name]
        texts += [
            f"{flag.value} {word.value}"
            for flag, word in pairwise(call.arguments)
            if word.value.isdigit() and not is_secret(flag.value)
        ]
        for text in texts:
            with suppress(EditError):
                pick(syntax, text)
                return text
        raise
    return None


def _likeness(launch: Launch) -> tuple[bool, bool, int]:
    """A known server comes first, then one that is not named like a client, then the most flags."""
    is_client = _CLIENT.search(launch.call.runs.name) is not None
    return bool(launch.server), not is_client, sum(map(is_flag, launch.call.arguments))


def detaches(document: Document, command: str | None) -> bool:
    """Whether the script ends while its server runs on."""
    syntax = Syntax(document)
    waits = any(syntax.name(node) == "wait" for node in syntax.commands)
    launches = pick(syntax, command)
    return any(map(_in_container, launches)) or (
        not waits and any(launch.in_background for launch in launches)
    )


def _in_container(launch: Launch) -> bool:
    """Whether it is `docker run -d`, or the like."""
    options = (word.value for word in launch.call.leading)
    return launch.call.image is not None and any(map(_DETACH.fullmatch, options))
