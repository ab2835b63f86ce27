"""The load's settings, checked. Named tuples, because importing dataclasses slows every run."""

from __future__ import annotations

import re
from typing import Any, Iterable, Mapping, NamedTuple, Sequence
from urllib.parse import quote, urlsplit

from .kinds import DEFAULT_FAILS_IF, DIFFERS, FAILURE_KINDS, MATCHES, PATTERN_KINDS, UNEXPECTED

DEFAULT_ROUNDS = 4
DEFAULT_TIMEOUT = 300.0
EXPECT = "x-expect"


class ConfigError(ValueError):
    """A setting that the load cannot run with."""


class Endpoint(NamedTuple):
    """The parts of the server's URL."""

    secure: bool
    host: str
    port: int
    authority: str
    chat_path: str
    completions_path: str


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
    revisit: float
    timeout: float
    seed: str


def read_config(raw: dict[str, Any]) -> Config:
    """Checks `raw` and fills in the defaults. A null value is the same as a missing key."""
    given = {key: value for key, value in raw.items() if value is not None}
    for key in ("url", "model", "conversations"):
        if key not in given:
            raise ConfigError(f"{key} is missing")
    named = _kinds(given.get("fails_if", DEFAULT_FAILS_IF))
    requests = _requests(given.get("requests", []))
    problem = idle_kind(named, requests, "matches" in given)
    if problem:
        raise ConfigError(problem)
    return Config(
        endpoint=_endpoint(given["url"]),
        model=str(given["model"]),
        conversations=_count("conversations", given["conversations"]),
        rounds=_count("rounds", given.get("rounds", DEFAULT_ROUNDS)),
        fails_if=named.union(PATTERN_KINDS),
        headers=_headers(given.get("headers", {})),
        max_tokens=_count("max_tokens", given["max_tokens"]) if "max_tokens" in given else None,
        requests=requests,
        matches=_pattern("matches", given["matches"]) if "matches" in given else None,
        revisit=revisit_share(given.get("revisit", 0)),
        timeout=_seconds(given.get("timeout", DEFAULT_TIMEOUT)),
        seed=str(given.get("seed", 0)),
    )


def check_request(body: object) -> None:
    """Raises ConfigError if this is not a line for a `requests` file."""
    if not isinstance(body, dict):
        raise ConfigError("it is not a JSON object")
    if "messages" in body or "prompt" not in body:
        if not _objects(body.get("messages")):
            raise ConfigError("it has no list of `messages`, and no `prompt` in their place")
    elif not (body["prompt"] and isinstance(body["prompt"], (str, list))):
        raise ConfigError("its `prompt` is empty, or neither a text nor a list")
    if body.get("tools") and not _objects(body["tools"]):
        raise ConfigError("its `tools` are not a list of objects")
    if EXPECT in body:
        _pattern(f"its `{EXPECT}`", body[EXPECT])


def is_greedy(request: Mapping[str, Any]) -> bool:
    """Whether `differs` can judge this request: its temperature is 0, or is left to the load."""
    return request.get("temperature") in (0, None)


def idle_kind(
    fails_if: Iterable[str], requests: Sequence[Mapping[str, Any]], has_matches: bool
) -> str | None:
    """Says so if `fails_if` names a kind that could never be seen, and would pass every run."""
    lacking = {
        MATCHES: not has_matches and "there is no such regex. Add `matches`",
        UNEXPECTED: not any(EXPECT in each for each in requests)
        and f"no line of `requests` has an `{EXPECT}`. Add one",
        DIFFERS: bool(requests)
        and not any(map(is_greedy, requests))
        and "every request has a temperature above 0. Set it to 0, or leave it out",
    }
    kind = next((kind for kind in fails_if if lacking.get(kind)), None)
    return kind and f"`fails_if` names `{kind}`, and {lacking[kind]}"


def revisit_share(value: object) -> float:
    """Reads `revisit`, written as 30% or 0.3. Raises ConfigError."""
    found = re.fullmatch(r"([0-9]*\.?[0-9]+) ?(%?)", str(value).strip())
    share = float(found[1]) / (100 if found[2] else 1) if found else -1
    if not 0 <= share <= 1:
        raise ConfigError(f"revisit must be a share from 0% to 100%, such as 30%, not {value!r}")
    return share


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
    base = re.sub(r"(/chat)?/completions$", "", parts.path.rstrip("/"))
    query = parts.query and "?" + parts.query
    chat, completions = (
        quote(base + path + query, "/?&=%:@+,;") for path in ("/chat/completions", "/completions")
    )
    secure = parts.scheme == "https"
    port = port or (443 if secure else 80)
    return Endpoint(secure, parts.hostname, port, parts.netloc, chat, completions)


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
        try:
            check_request(body)
        except ConfigError as error:
            raise ConfigError(f"request {number} must be mended: {error}") from None
    return bodies


def _objects(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _pattern(key: str, text: object) -> re.Pattern[str]:
    if not isinstance(text, str):
        raise ConfigError(f"{key} is not a regular expression in quotes")
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ConfigError(f"{key} is not a regular expression: {error}") from None
