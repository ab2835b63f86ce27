"""Hides secrets before anything is stored or shown. It is best effort."""

import base64
import json
import re
import shlex
from collections.abc import Iterable, Iterator
from os.path import commonprefix
from urllib.parse import quote

from bisector.model.secrets import is_secret, looks_secret
from bisector.remote.keeper.excerpts import CUT

HIDDEN = "[redacted]"
MIN_LENGTH = 4  # hiding every "1" or "60" would garble the evidence and give the value away

Span = tuple[int, int]

_NAME = r"(?P<name>[A-Za-z][\w.-]{1,80}+)"
# Each finds a name, and ends where its value begins. The value is read only once the name is known
# to be a secret's: reading every value would take quadratic time on text such as `a:b:c:...`.
_ASSIGNMENT = re.compile(rf"""(?<![\w.#-])-{{0,2}}{_NAME}\\?["']?[ \t]*+(?::-|[=:])[ \t]*+\\?""")
_FLAG = re.compile(r"(?<![\w-])--(?P<name>[\w.-]{2,80}+)(?:[ \t]++|[\"'], ?)(?![\"']?-)")
_DIRECTIVE = re.compile(rf"(?m)^[-+ \t#]*+{_NAME}[ \t]++")  # `name value`, alone on its line
_VALUE = re.compile(
    r"""(?:"[^"\n]++"|'[^'\n]++')"""
    r"""|["'][^"'\n]*(?=\.\.\.)"""  # cut before its closing quote
    r"""|(?:Bearer |Basic |Token )?[^\s"',;&]++"""
)
_LINE_END = re.compile(r"(?m);?[ \t\r]*+(?:$|#)")
_NO_VALUE = re.compile(
    r"""["']?(?:(?:Bearer |Basic |Token )?(?:\$|\[redacted)|(?:None|null)\b|[{\[])"""
)
# Alone, `key` and `pass` are ordinary words: `key: maxmemory` is how a plan names a setting.
_ORDINARY = frozenset(("key", "pass"))

_WORD = r"""("[^"\n]++"|'[^'\n]++'|[^\s"']++)"""
# Secrets that their place gives away, not their name. The last group that matched is the secret.
_PLACED = re.compile(
    "|".join(
        (
            r"(?<=://)[^\s/:@]*+:(?:([^\s/@]++)(?=@)|([^\s/@]+)(?=\.\.\.))",  # a URL's password
            r"\bBearer ([\w.~+/=-]{8,})",
            rf"\bsentinel[ \t]++auth-pass[ \t]++\S++[ \t]++{_WORD}",  # Redis Sentinel
            rf"\b(?:sentinel-pass|insecure-password)[ \t]++{_WORD}",
            rf"\buser[ \t]++\S++[ \t]++password[ \t]++{_WORD}",  # HAProxy's user lists
            rf"\b(?i:config[ \t]++set[ \t]++(?:requirepass|masterauth))[ \t]++{_WORD}",
            rf"\b(?:redis|valkey)-cli\b.{{0,200}}?[ \t](?:-a|--pass)[ \t]++{_WORD}",
            rf"\b(?:mysql|mariadb)\w*+.{{0,200}}?[ \t]-p{_WORD}",
            r"""\bAuthorization[ \t]++["']?(?:Basic|Token) ([^\s"']++)""",
            r"""(?:\bstats[ \t]++auth|\bcurl\b.{0,200}?[ \t](?:-u|--user))"""
            r"""[ \t]++["']?[^\s:]{1,200}+:([^\s"']++)""",
        )
    )
)
# A Redis ACL rule gives its passwords as >text, and their hashes as #hex.
_ACL_RULE = re.compile(r"(?i)\b(?:user|setuser)[ \t]++[^\s=:]++(?=[ \t]).*+")
_ACL_PASSWORD = re.compile(r"""(?<=[ \t"'])(?:[<>](?![/&>=])([^\s"']++)|[#!]([0-9a-f]{64}))""")


class Redactor:
    """Called on text, returns it with the secrets that it knows or can recognise hidden."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._spellings: list[str] = []
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        """Remembers values to hide, however they are quoted or encoded."""
        spellings = set(self._spellings)
        for secret in secrets:
            if len(secret) >= MIN_LENGTH:
                spellings.update(_spellings(secret))
        self._spellings = sorted(spellings, key=len, reverse=True)

    def learn(self, text: str) -> None:
        """Remembers the secrets that `text` names, so they are hidden where no name is near."""
        values = (text[start:end].strip("\"'}") for start, end in _recognised(text))
        self.add(value for value in values if len(value) >= 8)  # a shorter one may be a plain word

    def __call__(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, HIDDEN)
        if CUT in text:
            text = _hide(text, [span for s in self._spellings for span in _pieces(s, text)])
        return _hide(text, _recognised(text))


def _hide(text: str, spans: Iterable[Span]) -> str:
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            quote_mark = text[start] if text[start] in "\"'" else ""
            pieces.append(f"{text[done:start]}{quote_mark}{HIDDEN}{quote_mark}")
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _spellings(secret: str) -> set[str]:
    raw = secret.encode("utf-8", "replace")
    lines = {line for line in secret.splitlines() if len(line) >= 8}
    shell = shlex.quote(secret).strip("'") or secret
    return {
        secret,
        shell,
        json.dumps(secret)[1:-1],
        repr(secret)[1:-1],
        quote(raw, ""),
        base64.b64encode(raw).decode(),
        *lines,
    }


def _pieces(secret: str, text: str) -> Iterator[Span]:
    """Where the start of `secret` runs into a cut, or its end comes out of one."""
    yield from _starts(secret, text, (CUT, f" [{CUT}"))
    for start, end in _starts(secret[::-1], text[::-1], (CUT, f" ]{CUT}", f"\n{CUT}")):
        yield len(text) - end, len(text) - start


def _starts(secret: str, text: str, cuts: tuple[str, ...]) -> Iterator[Span]:
    at = text.find(secret[:MIN_LENGTH])
    while at >= 0:
        same = at + len(commonprefix([secret, text[at : at + len(secret)]]))  # noqa: RUF071
        # The secret may go on with the very characters that mark a cut.
        ends = range(same, max(at + MIN_LENGTH, same - len(CUT)) - 1, -1)
        if end := next((end for end in ends if text.startswith(cuts, end)), None):
            yield at, end
        at = text.find(secret[:MIN_LENGTH], at + 1)


def _recognised(text: str) -> list[Span]:
    """Where `text` holds a value that its name or its place shows to be a secret."""
    spans = [found.span(found.lastindex or 0) for found in _PLACED.finditer(text)]
    for rule in _ACL_RULE.finditer(text):
        if re.search(r"[ \t](?:on|off)\b|[ \t][+~&]", rule[0]):
            passwords = _ACL_PASSWORD.finditer(text, rule.start(), rule.end())
            spans += [found.span(found.lastindex or 0) for found in passwords]
    spans = [span for span in spans if not _NO_VALUE.match(text, span[0])]
    return spans + [span for s in (_ASSIGNMENT, _FLAG, _DIRECTIVE) for span in _named(s, text)]


def _named(shape: re.Pattern[str], text: str) -> Iterator[Span]:
    read_to = 0
    for found in shape.finditer(text):
        name, start = found["name"], found.end()
        if start < read_to or name in _ORDINARY or not looks_secret(name):
            continue
        if not _NO_VALUE.match(text, start) and (value := _VALUE.match(text, start)):
            read_to = value.end()
            is_whole = shape is not _DIRECTIVE or _LINE_END.match(text, read_to)
            if is_whole and is_secret(name, value[0].strip("\"'}")):
                yield value.span()
