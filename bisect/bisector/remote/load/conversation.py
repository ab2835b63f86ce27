"""One attempt: a conversation that goes on until its last round or its first trouble."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from .client import Client, Timing
from .config import Config
from .dialogue import Dialogue
from .judge import Flaw, flaws
from .kinds import DIFFERS
from .stream import NoReply, Reply, StreamParser


class Exchange(NamedTuple):
    """One request of a conversation, and as much of its reply as came."""

    round: int
    request: dict[str, Any]
    reply: Reply


class Trouble(NamedTuple):
    """What ended a conversation. It is a failure if `failed`, and else an error."""

    flaw: Flaw
    failed: bool
    exchange: Exchange
    alone: Reply | None = None  # for `differs`: the reply to that request by itself


class Outcome(NamedTuple):
    """How one conversation ended. With no trouble, it passed."""

    timings: list[Timing]
    tokens: int
    good: list[Exchange]  # the first that had no flaw; for `differs`, all that had none
    trouble: Trouble | None = None


def converse(
    config: Config,
    client: Client,
    dialogue: Dialogue,
    deadline: float,
    on_reply: Callable[[], None],
) -> Outcome:
    """Holds a conversation with the server, and returns how it ended."""
    request, expected = dialogue.opening(), dialogue.expected()
    timings: list[Timing] = []
    good: list[Exchange] = []
    tokens = 0
    for round_number in range(1, config.rounds + 1):
        parser = StreamParser()
        flaw: Flaw | None
        try:
            timings.append(client.stream(request, parser, deadline))
        except NoReply as error:
            reply, flaw = parser.so_far(), Flaw(error.kind, str(error))
        else:
            reply = parser.so_far()
            tokens += reply.tokens
            found = flaws(request, reply, config.matches, expected if round_number == 1 else None)
            flaw = next((each for each in found if each.kind in config.fails_if), None)
        on_reply()
        exchange = Exchange(round_number, request, reply)
        if flaw:
            failed = flaw.kind in config.fails_if
            return Outcome(timings, tokens, good, Trouble(flaw, failed, exchange))
        if not good or DIFFERS in config.fails_if:
            good.append(exchange)
        following = dialogue.after(request, reply)
        if following is None:
            break
        request = following
    return Outcome(timings, tokens, good)
