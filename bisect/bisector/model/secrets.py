"""Tells which settings are secrets."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ENDINGS = (
    *("token", "secret", "secrets", "password", "passwd", "passphrase", "credential"),
    *("credentials", "authorization", "cookie", "apikey", "accesskey", "secretkey", "privatekey"),
    *("requirepass", "masterauth"),
)
_LAST_WORDS = ("key", "pass", "pwd", "auth")
_DIRECTIVES = [[kind, "pass"] for kind in ("proxy", "fastcgi", "uwsgi", "grpc", "scgi")]  # nginx's
_ANYWHERE = ("secret", "password", "passwd", "passphrase")
# An LLM server's settings and logs are full of tokens that are words, not credentials.
_COUNTED = frozenset(("per", "max", "min", "num", "new", "cached", "first", "eos", "bos", "pad"))
_OF_DATA = frozenset(("index", "sort", "partition", "shard", "foreign"))  # kinds of key in a table
_SWITCH = re.compile(r"(?i)[01]|true|false|yes|no|on|off")
_HINT = re.compile(r"(?i)auth|pass|pwd|secret|cred|login|user|acl|psk|://\S*@|[\w+/=$-]{32}")


@lru_cache(maxsize=4096)  # a log repeats the same few names
def looks_secret(name: str) -> bool:
    """Whether a name suggests a secret: HF_TOKEN and --api-key do, --max-total-tokens does not."""
    words = [word.lower() for word in _WORD.findall(name)]
    if (
        not words
        or words[-2:] in _DIRECTIVES
        or (words[-1] == "token" and _COUNTED.intersection(words))
        or (words[-1] == "key" and len(words) > 1 and words[-2] in _OF_DATA)
    ):
        return False
    return (
        words[-1].endswith(_ENDINGS)
        or words[-1] in _LAST_WORDS
        or any(word in _ANYWHERE for word in words)
    )


def is_secret(name: str, value: str) -> bool:
    """Whether a setting's value must be hidden. A switch such as USE_AUTH=1 is no secret."""
    return looks_secret(name) and not _SWITCH.fullmatch(value)


def may_hold_secret(line: str) -> bool:
    """Whether a line might hold a secret. It errs towards yes far more than `is_secret`."""
    return bool(_HINT.search(line)) or any(map(looks_secret, re.findall(r"[\w.-]+", line)))
