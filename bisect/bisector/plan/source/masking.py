"""Hides secrets in a line of a plan. The line keeps its length, so that a caret still fits."""

import re
from collections.abc import Iterable

from bisector.model.secrets import looks_secret

_SHORTEST = 4  # hiding every `1` would hide nothing and spoil the message
_NAME = re.compile(r"""(?<![\w-])([\w-]+)(["']?\s{0,9}[:=]\s*|\s+)""")
_VALUE = re.compile(r"""\$\{\{.*?\}\}|"[^"]*"?|'[^']*'?|(?:(?:Bearer|Basic) +)?[^\s,{}"']+""")
_URL_PASSWORD = re.compile(r"(?<=://)([^\s/:@]*:)([^\s/@]+)(?=@)")
_SETTING_KEYS = ("env", "flag", "key", "var")
_VALUE_KEYS = ("to", "from")


def mask_known(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, "*" * len(secret))
    return text


def mask_line(line: str) -> str:
    """For secrets known only by their names, as in a file that does not even parse."""
    pairs = [
        (name[1], value)
        for name in _NAME.finditer(line)
        if (name[2].strip() or name[1].startswith("-"))
        and (value := _VALUE.match(line, name.end()))
    ]
    flips_secret = any(name in _SETTING_KEYS and looks_secret(value[0]) for name, value in pairs)
    masked = list(line)
    for name, value in pairs:
        secret = flips_secret if name in _VALUE_KEYS else name != "key" and looks_secret(name)
        if secret and "${{" not in line[value.start() : value.end() + 2]:
            masked[value.start() : value.end()] = "*" * len(value[0])
    return _URL_PASSWORD.sub(lambda found: found[1] + "*" * len(found[2]), "".join(masked))
