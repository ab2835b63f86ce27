"""Hashes what a plan means. Comments, layout, encoding and the files' paths do not count."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from bisector.parsing.field import Field
from bisector.plan.plan import Plan
from bisector.registry import Kind

_LEFT_OUT = ("version", "site", "allow", "gates", "vars", "replicas", "canary")
_IN_ORDER = ("services", "toggles", "hypotheses", "steps", "stages")  # their order has a meaning
# The sections that are one part, and those of which each entry is a part.
_WHOLE = ("audits", "record", "guards", "checkpoints", "change")
_BY_NAME = ("hosts", "services", "toggles", "hypotheses", "checks", "steps")
_FREE = ("claim", "timeout", "ready_within", "restart_takes", "takes")  # no evidence rests on these
_EXPOSURE = ("min_attempts", "soak")
_ABOUT_A_FLIP = ("applied_if", "conflicts", "disruption")


def plan_fingerprint(plan: Field, loaded: Plan) -> str:
    """A hash of all but `allow`, `gates`, the goal and the replicas, which may change under way."""
    sections = {
        section.key: meaning
        for section in plan.entries()
        if section.key not in _LEFT_OUT and not section.key.startswith("x-")
        if (meaning := _meaning(section))
    }
    if sections.get("search", {}).pop("goal", None) is not None and not sections["search"]:
        del sections["search"]
    variables = {name: plan.variables.definition(name) for name in plan.variables.declared}
    meaning = [sections, variables, _repro_data(loaded), _environment(plan, sections)]
    outside = _outside_data(loaded)
    return _hash([*meaning, outside] if outside else meaning)


def part_fingerprints(plan: Field, loaded: Plan) -> dict[str, str]:
    """A hash of each part that evidence rests on, such as `repro` or `toggles.eager`.

    Wording and time limits are left out. `flips.NAME` covers only what a toggle does to its target,
    and `proofs.NAME` its `applied_if`.
    """
    parts: dict[str, Any] = {key: _meaning(plan[key]) for key in _WHOLE}
    for section in _BY_NAME:
        for entry in plan[section].entries():
            parts[f"{section}.{entry.key}"] = _without(entry, _FREE)
    for entry in plan["toggles"].entries():
        parts[f"flips.{entry.key}"] = _without(entry, (*_FREE, *_ABOUT_A_FLIP))
        parts[f"proofs.{entry.key}"] = _meaning(entry["applied_if"])
    parts |= {key: _meaning(plan["repro"][key]) for key in _EXPOSURE}
    parts |= {f"search.{e.key}": _meaning(e) for e in plan["search"].entries() if e.key != "goal"}
    repro = [_without(plan["repro"], (*_FREE, *_EXPOSURE)), _repro_data(loaded)]
    parts["repro"] = loaded.repro and repro
    outside = _outside_data(loaded)
    return {
        name: _hash([part, _used(plan, part), *outside.get(name, ())])
        for name, part in parts.items()
        if part
    }


def _without(field: Field, keys: Sequence[str]) -> Any:
    """A part's meaning. It is never empty, so that the part is known to be there."""
    own = {each.key: _meaning(each) for each in field.entries() if each.key not in (*keys, "all")}
    return [own, *(_without(part, keys) for part in field["all"].each())]


def _used(plan: Field, meaning: Any) -> dict[str, str]:
    """The variables that `meaning` refers to, with those from the environment."""
    variables = plan.variables
    names = {name for text in _texts(meaning) for name in variables.used_by(text)}
    own = {name: variables.definition(name) for name in names if name in variables.declared}
    return own | _environment(plan, meaning)


def _repro_data(loaded: Plan) -> Any:
    return loaded.repro.load.outside_data() if loaded.repro else ()


def _outside_data(loaded: Plan) -> dict[str, list[Any]]:
    """What the kinds of managers, checks and toggles have read from outside, by part."""
    kinds: dict[str, Sequence[Kind]] = {
        **{f"services.{name}": [each.manager] for name, each in loaded.services.items()},
        **{f"checks.{name}": [each.source] for name, each in loaded.checks.items()},
        **{
            f"{section}.{name}": each.changes
            for name, each in {**loaded.toggles, **loaded.triggers}.items()
            for section in ("toggles", "flips")
        },
    }
    data = {part: [kind.outside_data() for kind in each] for part, each in kinds.items()}
    return {part: each for part, each in data.items() if any(each)}


def gates_fingerprint(plan: Field, gates: Sequence[Field]) -> str:
    """A hash of `allow` and `gates`."""
    sections = [_meaning(field) for field in (plan["allow"], *gates) if field]
    return _hash([sections, _environment(plan, sections)])


def replica_fingerprint(variables: Mapping[str, str]) -> str:
    """A hash of what a replica was given. Its number moves when another one is left out."""
    return _hash({key: value for key, value in variables.items() if key != "number"})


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
    if not isinstance(meaning, dict | list | tuple):
        return []
    items = meaning.values() if isinstance(meaning, dict) else meaning
    return [text for item in items for text in _texts(item)]


def _hash(meaning: Any) -> str:
    return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()
