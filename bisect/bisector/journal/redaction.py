"""Hides secrets before anything is stored or shown. It is best effort."""

import base64
import json
import re
import shlex
from collections.abc import Iterable
from urllib.parse import quote

from bisector.model.secrets import looks_secret

HIDDEN = "[redacted]"
MIN_LENGTH = 4  # hiding every "1" or "60" would garble the evidence and give the value away

_VALUE = r"""(?P<value>"[^"\n]+"|'[^'\n]+'|(?:Bearer |Basic )?[^\s"',;&]+)"""
_NAME = r"(?<![\w.#-])-{0,2}(?P<name>[A-Za-z][\w.-]{1,80})"
# Each looks ahead at the value, so that a name inside another name's value is found too.
_SHAPES = (
    re.compile(rf"""{_NAME}(?=\\?["']?[ \t]*(?::-|[=:])[ \t]*\\?{_VALUE})"""),  # NAME=x, "name": x
    re.compile(rf"(?<![\w-])--(?P<name>[\w.-]{{2,80}})(?=[ \t]+(?!-){_VALUE})"),  # --name x
    re.compile(rf"(?m)^[-+ \t#]*(?P<name>[A-Za-z][\w.-]{{1,80}})(?=[ \t]+{_VALUE};?[ \t\r]*$)"),
)
_LITERALS = re.compile(r"(?<=://)[^\s/:@]*:([^\s/@]+)(?=@)|\bBearer ([\w.~+/=-]{8,})")
_NO_VALUE = re.compile(r"""["']?(?:(?:Bearer |Basic )?(?:\$|\[redacted)|(?:None|null)\b|[{\[])""")
# Alone, `key` and `pass` are ordinary words: `key: maxmemory` is how a plan names a setting.
_ORDINARY = frozenset(("key", "pass"))


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._spellings: list[str] = []
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        spellings = set(self._spellings)
        for secret in secrets:
            if len(secret) >= MIN_LENGTH:
                spellings.update(_spellings(secret))
        self._spellings = sorted(spellings, key=len, reverse=True)

    def learn(self, text: str) -> None:
        """Remembers the secrets that `text` names, so they are hidden where no name is near."""
        values = (text[start:end].strip("\"'}") for start, end in _named(text))
        self.add(value for value in values if len(value) >= 8)  # a shorter one may be a plain word

    def __call__(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, HIDDEN)
        pieces, done = [], 0
        for start, end in _named(text):
            if start >= done:
                mark = text[start] if text[start] in "\"'" else ""
                pieces.append(f"{text[done:start]}{mark}{HIDDEN}{mark}")
                done = end
        return "".join([*pieces, text[done:]])


def _spellings(secret: str) -> set[str]:
    raw = secret.encode("utf-8", "replace")
    lines = {line for line in secret.splitlines() if len(line) >= 8}
    shell = shlex.quote(secret).strip("'") or secret
    return {
        secret,
        shell,
        json.dumps(secret)[1:-1],
        quote(raw, ""),
        base64.b64encode(raw).decode(),
        *lines,
    }


def _named(text: str) -> list[tuple[int, int]]:
    spans = [found.span(found.lastindex or 0) for found in _LITERALS.finditer(text)]
    for shape in _SHAPES:
        spans += [
            found.span("value")
            for found in shape.finditer(text)
            if looks_secret(found["name"]) and found["name"] not in _ORDINARY
        ]
    return sorted(span for span in spans if not _NO_VALUE.match(text, span[0]))
