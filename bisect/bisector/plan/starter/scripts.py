"""Works out how a launch script starts its server."""

import re
import shlex
from contextlib import suppress
from itertools import pairwise

from bisector.editing.document import Document, EditError
from bisector.editing.script.picking import candidates, pick
from bisector.editing.script.syntax import Syntax
from bisector.editing.script.words import is_flag
from bisector.plan.starter.draft import is_secret
from bisector.plan.starter.machine import File

_SHEBANG = re.compile(r"#!.*?\b((?:ba|da|z|k)?sh)\b")
_STARTS_SOMETHING = re.compile(r"(?m)^[ \t]*(?:exec|nohup) \S")


def is_script(file: File) -> bool:
    text = file.document.text
    return bool(
        _SHEBANG.match(text)
        or re.search(r"\.(?:ba)?sh\b", file.name)
        or _STARTS_SOMETHING.search(text)
    )


def shell_of(file: File) -> str:
    shebang = _SHEBANG.match(file.document.text)
    return shebang[1] if shebang else "bash"


def run_line(file: File, *options: str, folder: str) -> str:
    path = file.seen_from(folder)
    return shlex.join([shell_of(file), *options, f"./{path}" if path.startswith("-") else path])


def guess_command(document: Document) -> str | None:
    """Text that picks the command with the most flags, if the script needs any to be given."""
    syntax = Syntax(document)
    try:
        pick(syntax, None)
    except EditError:
        calls = [launch.call for launch in reversed(candidates(syntax))]
        if not calls:
            raise
        call = max(calls, key=lambda each: sum(map(is_flag, each.arguments)))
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


def detaches(document: Document, command: str | None) -> bool:
    """Whether the script ends while its server runs on."""
    syntax = Syntax(document)
    waits = any(syntax.name(node) == "wait" for node in syntax.commands)
    return not waits and any(launch.in_background for launch in pick(syntax, command))
