"""The kind `differs`: after the load, sends its requests again one at a time, and compares.

They go afterwards, so that the load meets the caches as it would have without them.
"""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from .client import Client
from .config import Config, is_greedy
from .conversation import Exchange, Outcome, Trouble
from .judge import Flaw
from .kinds import DIFFERS, TIMEOUT
from .stream import NoReply, Reply, StreamParser

# So many lone replies must agree before the load is blamed. A server that tossed a coin between
# two replies would fool it for one request in 16.
LONE_REPLIES = 5


class LoneReplies:
    """What the server answers to each request alone. It is asked no more often than is needed."""

    def __init__(self, client: Client, deadline: float) -> None:
        self._client = client
        self._deadline = deadline
        self._replies: dict[str, list[Reply]] = {}

    def begin(self, requests: list[dict[str, Any]]) -> None:
        """Asks one of the requests to come out of order, so that each is asked after another.

        A server can answer otherwise when it still holds the whole prompt from just before, and
        the first request may be the one that the load ended with.
        """
        other = next((each for each in requests if each != requests[0]), None)
        if other:
            with suppress(NoReply):  # it is asked again in its turn
                self._replies[json.dumps(other)] = [self._ask(other)]

    def steady_reply(self, exchange: Exchange) -> Reply | None:
        """The lone reply to this request, or None if those differ among themselves."""
        replies = self._replies.setdefault(json.dumps(exchange.request), [])
        while not _differ(replies):
            if replies and (len(replies) == LONE_REPLIES or _same(replies[0], exchange.reply)):
                return replies[0]
            replies.append(self._ask(exchange.request))
        return None

    def is_unsteady(self, exchange: Exchange) -> bool:
        """Whether the lone replies to this request have differed so far."""
        return _differ(self._replies.get(json.dumps(exchange.request), []))

    def _ask(self, request: dict[str, Any]) -> Reply:
        parser = StreamParser()
        self._client.stream(request, parser, self._deadline)
        return parser.so_far()


def compare_with_alone(
    config: Config, client: Client, outcomes: list[Outcome], deadline: float
) -> list[Outcome]:
    """The outcomes, with `differs` judged. One that passed but could not be compared is dropped."""
    lone = LoneReplies(client, deadline)
    openings = (each.good[0].request for each in outcomes if not each.trouble)
    lone.begin(list(filter(is_greedy, openings)))
    judged = [each if each.trouble else _compare(config, lone, each) for each in outcomes]
    # A request can turn out to be unsteady after it has agreed with one conversation by chance.
    return [
        each
        for each in judged
        if each and (each.trouble or not all(map(lone.is_unsteady, each.good)))
    ]


def _compare(config: Config, lone: LoneReplies, outcome: Outcome) -> Outcome | None:
    if not is_greedy(outcome.good[0].request):
        return None
    for exchange in outcome.good:
        try:
            alone = lone.steady_reply(exchange)
        except NoReply as error:
            if error.kind == TIMEOUT:  # the run's time is used up, which is not the server's fault
                return None
            flaw = Flaw(error.kind, f"{error} (when it was sent again, alone)")
            unanswered = exchange._replace(reply=Reply())
            return outcome._replace(trouble=Trouble(flaw, flaw.kind in config.fails_if, unanswered))
        if alone and not _same(alone, exchange.reply):
            flaw = Flaw(DIFFERS, f"it is not the reply that came {LONE_REPLIES} times alone")
            return outcome._replace(trouble=Trouble(flaw, True, exchange, alone))
    return outcome


def _same(one: Reply, other: Reply) -> bool:
    return _said(one) == _said(other)


def _differ(replies: list[Reply]) -> bool:
    return len(set(map(_said, replies))) > 1


def _said(reply: Reply) -> tuple[str, ...]:
    """A reply without the ids of its calls, which servers draw at random."""
    calls = (text for call in reply.calls for text in (call.name, call.arguments))
    return (reply.content, reply.reasoning, *calls)
