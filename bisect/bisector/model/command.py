"""A user's shell command.

A variable's value is never pasted into the script. It travels in the environment and the script
only names it, so no value can become code. The quoting around a reference decides how it is named.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bisector.model.place import Place
from bisector.model.template import REFERENCE, Template
from bisector.remote.keeper.actions import Exec

DEFAULT_TIMEOUT = 600.0

_HEREDOC = re.compile(r"""<<(-?)[ \t]*(?:'([^'\n]+)'|"([^"\n]+)"|\\(\w+)|(\w+))""")
_GROUP = "brackets in arithmetic"
_UNQUOTED = ('"', "((", _GROUP)  # where an expansion is one word as it stands
_CLOSERS = {"'": "'", '"': '"', "`": "`", "(": ")", "((": "))", _GROUP: ")", "#": "\n"}


@dataclass(frozen=True)
class Command:
    """A shell command from a plan, and its time limit."""

    template: Template
    timeout: float = DEFAULT_TIMEOUT

    def bind(self, values: Mapping[str, str]) -> "Command":
        """The command with these values for its variables."""
        return Command(self.template.bind(values), self.timeout)

    def __str__(self) -> str:
        return self.template.shown().strip()

    def at(self, place: Place, env: Mapping[str, str | None] | None = None) -> Exec:
        """The program that runs the command in that folder, with `env` added."""
        slots: dict[str, str] = {}
        script = _rewrite(
            self.template.text, lambda name: slots.setdefault(name, f"_bisect_{len(slots)}")
        )
        # Moved to unexported variables, so that a service does not inherit them.
        prelude = "".join(
            f"{slot}=${slot.upper()}; unset {slot.upper()}; " for slot in slots.values()
        )
        passed = {slot.upper(): self.template.value_of(name) for name, slot in slots.items()}
        return Exec(
            ("sh", "-c", prelude + script),
            place.dir,
            {**(env or {}), **passed},
            self.timeout,
            label=str(self),
        )


def _rewrite(text: str, slot: Callable[[str], str]) -> str:
    """Replaces each reference by an expansion that is literal in the quoting it stands in."""
    out: list[str] = []
    inside: list[str] = []
    heredocs: list[tuple[str, bool, bool]] = []
    at = 0
    while at < len(text):
        context = inside[-1] if inside else ""
        in_code = context in ("", "(", "`")
        if reference := REFERENCE.match(text, at):
            named = "${" + slot(reference[1]) + "}"
            word = named if context in _UNQUOTED else f'"{named}"'
            out.append(f"'{word}'" if context == "'" else word)
            at = reference.end()
        elif in_code and (opening := _HEREDOC.match(text, at)):
            word = next(group for group in opening.groups()[1:] if group)
            end, body_at = _delimiter(word), text.find("\n", at)
            quoted = opening[5] is None
            unquote = quoted and bool(REFERENCE.search(text, body_at)) and bool(end.search(text))
            heredocs.append((word, quoted, unquote))
            out.append(f"<<{opening[1]}{word}" if unquote else opening[0])
            at = opening.end()
        else:
            token = _step(text, at, inside, in_code)
            out.append(token)
            at += len(token)
            while token == "\n" and heredocs and (in_code or context == "#"):
                body, at = _heredoc(text, at, *heredocs.pop(0), slot)
                out.append(body)
    return "".join(out)


def _step(text: str, at: int, inside: list[str], in_code: bool) -> str:
    """The next token, with `inside` updated for any quoting that it opens or closes."""
    context, char = inside[-1] if inside else "", text[at]
    if context and text.startswith(_CLOSERS[context], at):
        return _CLOSERS[inside.pop()]
    if context in ("'", "#"):
        return char
    if char == "\\":
        return text[at : at + 2]
    for opener in ("$((", "$(", "`"):
        if text.startswith(opener, at):
            inside.append(opener.lstrip("$"))
            return opener
    starts_word = at == 0 or text[at - 1] in " \t\n;&|("
    if context in ("((", _GROUP) and char == "(":
        inside.append(_GROUP)
    elif in_code and (char in "'\"(" or (char == "#" and starts_word)):
        inside.append(char)
    return char


def _delimiter(word: str) -> re.Pattern[str]:
    return re.compile(rf"^\t*{re.escape(word)}$\n?", re.MULTILINE)


def _heredoc(
    text: str, at: int, word: str, quoted: bool, unquote: bool, slot: Callable[[str], str]
) -> tuple[str, int]:
    found = _delimiter(word).search(text, at)
    end = found.end() if found else len(text)
    if quoted and not unquote:
        return text[at:end], end
    pieces = REFERENCE.split(text[at:end])
    for index, piece in enumerate(pieces):
        if index % 2:
            pieces[index] = "${" + slot(piece) + "}"
        elif unquote:  # the delimiter lost its quotes, so the rest must be made literal by hand
            pieces[index] = re.sub(r"([\\$`])", r"\\\1", piece)
    return "".join(pieces), end
