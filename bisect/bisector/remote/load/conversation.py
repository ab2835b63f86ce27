"""One attempt: a conversation that goes on until its last round or its first trouble."""

from __future__ import annotations

from typing import Any, NamedTuple

from .client import Client, Timing
from .config import Config
from .dialogue import Dialogue
from .judge import Flaw, flaws
from .kinds import MATCHES
from .stream import NoReply, StreamParser
from .transcript import transcript


class Outcome(NamedTuple):
    """How one conversation ended.

    `kind` is None for a pass. With a kind, it is a failure if `failed` and else an error.
    """

    timings: list[Timing]
    tokens: int
    kind: str | None = None
    failed: bool = False
    transcript: dict[str, Any] | None = None


def converse(config: Config, client: Client, number: int, deadline: float) -> Outcome:
    """Holds conversation `number` with the server, and returns how it ended."""
    failing = config.fails_if | {MATCHES}
    dialogue = Dialogue(config, number)
    request = dialogue.opening()
    timings: list[Timing] = []
    tokens = 0
    for round_number in range(1, config.rounds + 1):
        parser = StreamParser()
        flaw: Flaw | None
        try:
            timings.append(client.stream(request, parser, deadline))
        except NoReply as trouble:
            reply, flaw = parser.so_far(), Flaw(trouble.kind, str(trouble))
        else:
            reply = parser.so_far()
            tokens += reply.tokens
            found = flaws(request, reply, config.matches)
            flaw = next((each for each in found if each.kind in failing), None)
        if flaw:
            evidence = transcript(flaw, round_number, request, reply, config.headers)
            return Outcome(timings, tokens, flaw.kind, flaw.kind in failing, evidence)
        following = dialogue.after(request, reply)
        if following is None:
            break
        request = following
    return Outcome(timings, tokens)
