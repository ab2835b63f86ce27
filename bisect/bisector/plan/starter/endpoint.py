"""Where an LLM server listens and what it serves, and from that its ready check and its repro."""

import json
import re
from dataclasses import dataclass

from bisector.plan.starter.command import ServerCommand
from bisector.plan.starter.compose import ContainerService
from bisector.plan.starter.draft import Draft, Form, Value, fits_a_plan
from bisector.plan.starter.placeholders import VALUE
from bisector.plan.starter.profile import Profile

_ANY_ADDRESS = ("", "0.0.0.0", "::", "*")
_LOADS_WITHIN = "20m"  # large models take ten minutes
_PLAIN_FAILURES = ("markup_leak", "repetition", "http_error", "stream_error", "cut_off")
_TOPICS = ("a tide", "a rainbow", "a compiler", "an eclipse", "a glacier", "a sundial")
_ASKS = ("Explain in three sentences how {} works.", "List five facts about {}.")


@dataclass(frozen=True)
class Endpoint:
    """An OpenAI-compatible server, as seen from its own host."""

    url: str
    model: str  # a placeholder if it is not known
    key_variable: str  # the variable that is to hold its API key, if it wants one
    calls_tools: bool
    doubts: tuple[str, ...]  # what the user must fill in
    own_port: str  # on which the server itself listens

    @classmethod
    def of(
        cls, profile: Profile, command: ServerCommand, service: ContainerService | None
    ) -> "Endpoint":
        """The endpoint as the launch sets it, or else by the profile's defaults.

        `service` is the container that it runs in, if it runs in one.
        """

        def given(setting: str) -> str | None:
            return command.setting(profile.settings.get(setting, ()))

        def literal(setting: str) -> str:
            return command.literal(given(setting) or "") or ""

        port = literal("port") if given("port") else str(profile.default_port)
        doubts = [] if port.isdigit() else ["check the port, which the launch does not spell out"]
        own_port = port if port.isdigit() else str(profile.default_port)
        port = command.published(own_port)
        if service and not service.published(port):
            doubts.append(
                f"publish port {port} of {service.name}, or give an address that leads to it"
            )
        port = (service and service.published(port)) or port
        address = literal("address")
        if address in _ANY_ADDRESS or not re.fullmatch(r"[\w.:-]+", address):
            address = "127.0.0.1"
        scheme = "https" if given("tls") else "http"
        authority = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
        model = literal("model") or profile.default_model
        if not model or not fits_a_plan(model):
            model = VALUE
            doubts.append("give the model's name, here and in checks.answers")
        key = given("api_key")
        variable = re.fullmatch(r'"?\$\{?(\w+)(?:[:?}-].*)?"?', key or "")
        return cls(
            f"{scheme}://{authority}{literal('prefix').rstrip('/')}",
            model,
            "" if not key else variable[1] if variable else "API_KEY",
            calls_tools="tools" not in profile.settings or given("tools") is not None,
            doubts=tuple(doubts),
            own_port=own_port,
        )

    def get(self, path: str) -> dict[str, Value]:
        """The keys of a check that asks for this path."""
        return {"http": self.url + path, **self._headers}

    def add_to(self, draft: Draft, conversations: int) -> None:
        """Sets the draft's ready check and its repro."""
        messages = [{"role": "user", "content": "Hello"}]
        body = {"model": self.model, "messages": messages, "max_tokens": 8}
        draft.ready = {
            **self.get("/v1/chat/completions"),
            "post": json.dumps(body, ensure_ascii=False),
            "expect": {"matches": "finish_reason"},
        }
        draft.ready_doubt, draft.ready_within = "", _LOADS_WITHIN
        chat = {"url": f"{self.url}/v1", "model": self.model, "conversations": str(conversations)}
        draft.chat, draft.chat_doubt = {**chat, **self._headers}, "; ".join(self.doubts)
        if self.key_variable:
            draft.remarks.append(f"The server wants an API key: export it as {self.key_variable}.")
        if not self.calls_tools:
            draft.chat = {**draft.chat, "max_tokens": "256", "fails_if": _PLAIN_FAILURES}
            draft.requests = _plain_requests()
            draft.remarks.append(
                "The launch does not turn on tool calls, so the repro asks plain questions. "
                "Requests of your own that have failed would serve better."
            )

    @property
    def _headers(self) -> Form:
        bearer = f"Bearer ${{{{ env.{self.key_variable} }}}}"
        return {"headers": {"Authorization": bearer}} if self.key_variable else {}


def _plain_requests() -> str:
    prompts = (ask.format(topic) for ask in _ASKS for topic in _TOPICS)
    bodies = ({"messages": [{"role": "user", "content": prompt}]} for prompt in prompts)
    return "".join(f"{json.dumps(body)}\n" for body in bodies)
