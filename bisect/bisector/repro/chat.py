"""A repro that chats with an LLM server. `remote/load` is the program that it sends."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bisector.hosts.bundle import program
from bisector.model.errors import Stop
from bisector.model.place import Place
from bisector.model.template import Template
from bisector.remote.keeper.actions import Exec
from bisector.remote.load.kinds import DEFAULT_FAILS_IF

MAX_CONVERSATIONS = 5000


@dataclass(frozen=True)
class ChatLoad:
    """Its settings stay templates, because a trigger may change any of them."""

    url: Template
    model: Template
    conversations: Template = field(default_factory=lambda: Template("20"))
    rounds: Template = field(default_factory=lambda: Template("4"))
    max_tokens: Template | None = None
    fails_if: tuple[str, ...] = tuple(DEFAULT_FAILS_IF)
    headers: Mapping[str, Template] = field(default_factory=dict)
    requests: tuple[Mapping[str, Any], ...] = ()  # the user's own, parsed
    matches: Template | None = None

    def describe(self) -> str:
        return (
            f"{self.conversations.shown()} conversations of {self.rounds.shown()} rounds "
            f"with {self.model.shown()} at {self.url.shown()}"
        )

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
        # The load counts its own timeouts, so it is given time to report them.
        return program("bisector.remote.load", config, place.dir, timeout + 30, "the chat load")
