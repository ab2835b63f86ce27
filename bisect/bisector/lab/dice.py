"""The lab's random numbers, which follow the campaign's seed.

A server never sees that seed. But each run of a repro gets its own from it, and the chat load opens
every conversation with a tag drawn from that. So the tags seed the dice.
"""

from __future__ import annotations

import json
import os
import random
import re

from .httpd import Json

_TAG = re.compile(r"Desk [\w-]+\.")


def tag(number: int) -> str:
    """The words that open a lab tool's prompt `number`; none unless it runs as a repro."""
    seed = os.environ.get("BISECT_SEED")
    return f"Desk {seed}-{number}. " if seed else ""


def dice_for(purpose: str, *requests: Json) -> random.Random:
    """A random generator that is the same for one purpose and set of conversations.

    Without a tag it is unseeded: a request that is sent again must not always meet one fate.
    """
    if not are_tagged(*requests):
        return random.Random()
    return random.Random(json.dumps([purpose, sorted(map(_opening, requests))]))


def are_tagged(*requests: Json) -> bool:
    """Whether these requests carry a seed."""
    return all(map(_opening, requests))


def _opening(request: Json) -> str:
    """A tagged conversation's first words, which are the same in each of its rounds."""
    try:
        texts = [str(message["content"]) for message in request["messages"][:2]]
        return "\n".join(texts) if _TAG.match(texts[0]) else ""
    except (LookupError, TypeError):
        return ""
