"""The load's settings, checked. Named tuples, because importing dataclasses slows every run."""

from __future__ import annotations

import re
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from .kinds import DEFAULT_FAILS_IF, FAILURE_KINDS

DEFAULT_ROUNDS = 4
DEFAULT_TIMEOUT = 300.0


class ConfigError(ValueError):
    """A setting that the load cannot run with."""


class Endpoint(NamedTuple):
    """The parts of the server's URL."""

    secure: bool
    host: str
    port: int
    authority: str
    path: str


class Config(NamedTuple):
    """The settings of one run of the chat load."""

    endpoint: Endpoint
    model: str
    conversations: int
    rounds: int
    fails_if: frozenset[str]
    headers: dict[str, str]
    max_tokens: int | None
    requests: list[dict[str, Any]]
    matches: re.Pattern[str] | None
    timeout: float
    seed: str


def read_config(raw: dict[str, Any]) -> Config:
    """Check `raw` and fill in the defaults. A null value is the same as a missing key."""
    given = {key: value for key, value in raw.items() if value is not None}
    for key in ("url", "model", "conversations"):
        if key not in given:
            raise ConfigError(f"{key} is missing")
    return Config(
        endpoint=_endpoint(given["url"]),
        model=str(given["model"]),
        conversations=_count("conversations", given["conversations"]),
        rounds=_count("rounds", given.get("rounds", DEFAULT_ROUNDS)),
        fails_if=_kinds(given.get("fails_if", DEFAULT_FAILS_IF)),
        headers=_headers(given.get("headers", {})),
        max_tokens=_count("max_tokens", given["max_tokens"]) if "max_tokens" in given else None,
        requests=_requests(given.get("requests", [])),
        matches=_pattern(given["matches"]) if "matches" in given else None,
        timeout=_seconds(given.get("timeout", DEFAULT_TIMEOUT)),
        seed=str(given.get("seed", 0)),
    )


def _endpoint(url: str) -> Endpoint:
    wanted = "url must look like http://127.0.0.1:8000/v1"
    try:
        parts = urlsplit(url.strip())
        port = parts.port
    except ValueError as error:
        raise ConfigError(f"{wanted} ({error})") from None
    if parts.username is not None:
        raise ConfigError("url holds a login; send it as an Authorization header instead")
    if parts.scheme not in ("http", "https") or not parts.hostname or " " in parts.hostname:
        raise ConfigError(f"{wanted}, not {url!r}")
    path = parts.path.rstrip("/")
    if not path.endswith("/chat/completions"):
        path += "/chat/completions"
    if parts.query:
        path += "?" + parts.query
    secure = parts.scheme == "https"
    port = port or (443 if secure else 80)
    return Endpoint(secure, parts.hostname, port, parts.netloc, quote(path, "/?&=%:@+,;"))


def _count(key: str, value: object) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]*", str(value)):
        raise ConfigError(f"{key} must be a whole number from 1 up, not {value!r}")
    return int(str(value))


def _seconds(value: Any) -> float:
    try:
        if 0 < float(value) < 1e9:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise ConfigError(f"timeout must be a number of seconds above 0, not {value!r}")


def _kinds(names: list[str]) -> frozenset[str]:
    for name in names:
        if name not in FAILURE_KINDS:
            raise ConfigError(f"fails_if names {name!r}; choose from {', '.join(FAILURE_KINDS)}")
    return frozenset(names)


def _headers(headers: dict[str, Any]) -> dict[str, str]:
    for name, value in headers.items():
        # The value may be a secret, so the message leaves it out.
        if not re.fullmatch(r"[!-9;-~]+", name) or not re.fullmatch(r"[\t -~]*", str(value)):
            raise ConfigError(f"the header {name!r} must be one line of printable ASCII")
    return {name: str(value) for name, value in headers.items()}


def _requests(bodies: list[Any]) -> list[dict[str, Any]]:
    for number, body in enumerate(bodies, 1):
        if not isinstance(body, dict) or not _objects(body.get("messages")):
            raise ConfigError(f'request {number} must be a JSON object with a list of "messages"')
        if body.get("tools") and not _objects(body["tools"]):
            raise ConfigError(f'"tools" in request {number} must be a list of objects')
    return bodies


def _objects(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise ConfigError(f"matches is not a regular expression: {error}") from None
