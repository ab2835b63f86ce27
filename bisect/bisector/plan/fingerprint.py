"""Hashes what a plan means. Comments, layout, encoding and the files' paths do not count."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from bisector.plan.field import Field
from bisector.repro.chat import ChatLoad
from bisector.repro.repro import Repro

_LEFT_OUT = ("version", "site", "allow", "gates", "vars")
_IN_ORDER = ("services", "toggles", "hypotheses", "steps", "stages")


def plan_fingerprint(plan: Field, repro: Repro | None) -> str:
    """Of all but `allow`, `gates` and `search.goal`, which a campaign may change under way."""
    sections = {
        section.key: meaning
        for section in plan.entries()
        if section.key not in _LEFT_OUT and not section.key.startswith("x-")
        if (meaning := _meaning(section))
    }
    if sections.get("search", {}).pop("goal", None) is not None and not sections["search"]:
        del sections["search"]
    variables = {name: plan.variables.definition(name) for name in plan.variables.declared}
    requests = repro.load.requests if repro and isinstance(repro.load, ChatLoad) else ()
    return _hash([sections, variables, requests, _environment(plan, sections)])


def gates_fingerprint(plan: Field, gates: Sequence[Field]) -> str:
    """Of the rest: `allow` and `gates`."""
    sections = [_meaning(field) for field in (plan["allow"], *gates) if field]
    return _hash([sections, _environment(plan, sections)])


def _meaning(field: Field) -> Any:
    if not field.is_mapping:
        return field.node.plain() if field.node else None
    pairs = [(entry.key, _meaning(entry)) for entry in field.entries()]
    return pairs if field.key in _IN_ORDER else dict(pairs)


def _environment(plan: Field, meaning: Any) -> dict[str, str]:
    """The values that `meaning` takes from the environment."""
    used = plan.variables.env_used
    names = (name for text in _texts(meaning) for name in plan.variables.used_by(text))
    return {name: used[name] for name in names if name in used} if used else {}


def _texts(meaning: Any) -> list[str]:
    if isinstance(meaning, str):
        return [meaning]
    items = meaning.values() if isinstance(meaning, dict) else meaning or ()
    return [text for item in items for text in _texts(item)]


def _hash(meaning: Any) -> str:
    return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()
