"""Tells secrets by their names."""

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


@lru_cache(maxsize=4096)  # a log repeats the same few names
def looks_secret(name: str) -> bool:
    """True for HF_TOKEN, --api-key and dbPassword; false for --max-total-tokens."""
    words = [word.lower() for word in _WORD.findall(name)]
    if (
        not words
        or words[-2:] in _DIRECTIVES
        or (words[-1] == "token" and _COUNTED.intersection(words))
    ):
        return False
    return (
        words[-1].endswith(_ENDINGS)
        or words[-1] in _LAST_WORDS
        or any(word in _ANYWHERE for word in words)
    )
