"""A repro that chats with an LLM server. `remote/load` is the program that it sends."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, NoReturn, Self

from bisector.hosts.bundle import program
from bisector.model.errors import Stop
from bisector.model.place import Place
from bisector.model.template import REFERENCE, Template
from bisector.parsing import limits, schema
from bisector.parsing.decode import Unreadable, read_source
from bisector.parsing.field import Field
from bisector.parsing.node import Spot
from bisector.parsing.problems import Problems
from bisector.parsing.schema import Keys
from bisector.remote.keeper.actions import Exec
from bisector.remote.load.config import ConfigError, check_request, idle_kind, revisit_share
from bisector.remote.load.kinds import DEFAULT_FAILS_IF, DIFFERS, FAILURE_KINDS
from bisector.repro.repro import Load, ReproContext

MAX_CONVERSATIONS = 5000
_MOST = {"conversations": MAX_CONVERSATIONS, "rounds": 10**9, "max_tokens": 10**9}
_EXAMPLE = '{"messages": [{"role": "user", "content": "Hello"}]}'
_KEYS = {
    "url": schema.text("The server's base URL, such as http://127.0.0.1:30000/v1."),
    "model": schema.text("The model's name, as the server knows it."),
    "conversations": schema.whole("How many conversations run at once. Default: 20."),
    "rounds": schema.whole("Turns in each conversation. Default: 4."),
    "max_tokens": schema.whole("The most tokens in one reply."),
    "fails_if": schema.names(
        f"What counts as the failure. Default: {', '.join(DEFAULT_FAILS_IF)}."
    ),
    "matches": schema.text("A regex. A reply that matches it is a failure."),
    "headers": schema.texts("Request headers."),
    "requests": schema.text("A JSON Lines file of your own requests, relative to the plan."),
    "revisit": schema.text(
        "The share of conversations that open as an earlier one did, as in 30%."
    ),
}


@dataclass(frozen=True)
class ChatLoad(Load):
    """The repro `chat`. Its settings stay templates, because a trigger may change any of them."""

    keys: ClassVar[Keys] = {
        "chat": schema.mapping(
            "Chats with an OpenAI-compatible server, in place of `run`.", _KEYS, ("url", "model")
        )
    }

    url: Template
    model: Template
    conversations: Template = field(default_factory=lambda: Template("20"))
    rounds: Template = field(default_factory=lambda: Template("4"))
    max_tokens: Template | None = None
    fails_if: tuple[str, ...] = tuple(DEFAULT_FAILS_IF)
    headers: Mapping[str, Template] = field(default_factory=dict)
    requests: tuple[Mapping[str, Any], ...] = ()  # the user's own, parsed
    matches: Template | None = None
    revisit: Template | None = None

    @classmethod
    def read(cls, entry: Field, context: ReproContext) -> Self:
        chat = entry["chat"]
        # The settings stay templates. Here they are only tried with the values as found.
        chat["url"].url()
        chat["model"].filled()
        chat["matches"].regex()
        chat["revisit"].parsed(_share)
        for key, most in _MOST.items():
            chat[key].whole(1, most)
        load = cls(
            chat["url"].template() or Template(""),
            chat["model"].template() or Template(""),
            max_tokens=chat["max_tokens"].template(),
            headers=chat["headers"].headers(),
            requests=_read_requests(chat["requests"], context.folder),
            matches=chat["matches"].template(),
            revisit=chat["revisit"].template(),
        )
        return replace(
            load,
            conversations=chat["conversations"].template() or load.conversations,
            rounds=chat["rounds"].template() or load.rounds,
            fails_if=_fails_if(chat, load.requests) if chat["fails_if"] else load.fails_if,
        )

    @classmethod
    def changeable(cls, entry: Field) -> list[Field]:
        chat = entry["chat"]
        settings = [chat[key] for key in ("url", "model", "matches", "revisit", *_MOST)]
        return [*chat["headers"].entries(), *settings]

    @classmethod
    def read_variable(cls, name: str, value: Field, users: Sequence[Field]) -> str:
        for user in users:
            if REFERENCE.sub(r"\1", user.typed) != name:
                continue
            if user.key in _MOST:
                return str(value.whole(1, _MOST[user.key]))
            if user.key == "revisit":
                value.parsed(_share)
        return value.text() or ""

    def outside_data(self) -> Any:
        return self.requests

    def describe(self) -> str:
        revisiting = f"; {self.revisit.shown()} revisit an opening" if self.revisit else ""
        again = "; then each request again, alone" if DIFFERS in self.fails_if else ""
        return (
            f"{self.conversations.shown()} conversations of {self.rounds.shown()} rounds "
            f"with {self.model.shown()} at {self.url.shown()}{revisiting}{again}"
        )

    def hint(self) -> str:
        ideas = []
        if not self.revisit:
            ideas.append("If it needs an old prefix to come back from a cache, set `revisit: 30%`.")
        if DIFFERS not in self.fails_if:
            ideas.append("If the replies are wrong but well formed, add `differs` to `fails_if`.")
        return " ".join(ideas)

    def attempts(self) -> int | None:
        size = self.conversations.plain()
        return int(size) if size.isdecimal() else None

    def program(
        self, place: Place, variables: Mapping[str, str], seed: int, timeout: float
    ) -> Exec:
        def text(template: Template) -> str:
            return template.bind(variables).plain()

        def whole(name: str, template: Template) -> int:
            value = text(template)
            if not (value.isascii() and value.isdigit() and int(value) > 0):
                raise Stop("repro", f"chat's `{name}` is {value!r}. Give a whole number above 0.")
            return int(value)

        config: dict[str, Any] = {
            "url": text(self.url),
            "model": text(self.model),
            "conversations": whole("conversations", self.conversations),
            "rounds": whole("rounds", self.rounds),
            "fails_if": self.fails_if,
            "headers": {name: text(value) for name, value in self.headers.items()},
            "requests": self.requests,
            "timeout": timeout,
            "seed": seed,
        }
        if self.max_tokens:
            config["max_tokens"] = whole("max_tokens", self.max_tokens)
        if self.matches:
            config["matches"] = text(self.matches)
        if self.revisit:
            config["revisit"] = text(self.revisit)
        # The load counts its own timeouts, so it is given time to report them.
        return program("bisector.remote.load", config, place.dir, timeout + 30, "the chat load")


def _share(text: str) -> float:
    try:
        return revisit_share(text)
    except ConfigError:
        raise ValueError("Write a share from 0% to 100%, such as 30%.") from None


def _fails_if(chat: Field, requests: Sequence[Mapping[str, Any]]) -> tuple[str, ...]:
    kinds = [kind for item in chat["fails_if"].each() if (kind := item.choice(FAILURE_KINDS))]
    if problem := idle_kind(kinds, requests, bool(chat["matches"])):
        chat.lacks(f"{problem}.")
    return tuple(dict.fromkeys(kinds))


def _read_requests(field: Field, folder: Path) -> tuple[Mapping[str, Any], ...]:
    written = field.filled()
    try:
        return requests_in(folder / os.path.expanduser(written), field.problems) if written else ()
    except Unreadable as error:
        field.error(str(error))
        return ()


def requests_in(path: Path, problems: Problems) -> tuple[Mapping[str, Any], ...]:
    """Reads a JSON Lines file of requests. Raises Unreadable; each bad line goes to `problems`."""
    source = read_source(path, limits.REQUESTS_BYTES, problems)
    if not source.text.strip():
        raise Unreadable(f"{source.name} is empty. Give it one request a line, such as {_EXAMPLE}.")
    requests = []
    for number, line in enumerate(source.text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            requests.append(_request(line))
        except (ValueError, RecursionError) as error:
            why = error.msg if isinstance(error, json.JSONDecodeError) else error
            problems.error(
                Spot(source, number, getattr(error, "colno", 1)),
                f"This is not a request ({why}). Write each on one line, such as {_EXAMPLE}.",
            )
    return tuple(requests)


def _request(line: str) -> dict[str, Any]:
    request: dict[str, Any] = json.loads(line, parse_constant=_refuse_constant)
    check_request(request)
    return request


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")
