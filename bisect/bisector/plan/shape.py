"""Validates a file against its JSON Schema: its keys, and what is a list or a mapping.

The schemas also describe each scalar, for editors. Here that is left to whatever reads the value,
because only then are its variables filled in.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from bisector.parsing.field import Field
from bisector.parsing.node import Spot, YamlNode
from bisector.parsing.problems import Problems, listed, quoted, suggestion
from bisector.plan.schemas import FileType, PlanKinds, entries_by_sort, file_schema, plan_kinds
from bisector.registry import Kinds

if TYPE_CHECKING:
    from jsonschema import Draft202012Validator

_WORDS = {"object": "a mapping (`key: value`)", "array": "a list", "string": "a single value"}


@lru_cache(maxsize=8)
def validator(file_type: FileType, kinds: PlanKinds) -> "Draft202012Validator":
    """The validator of a plan or a site that may use these kinds."""
    from jsonschema import Draft202012Validator
    from referencing import Registry, Resource

    plan: Resource[Any] = Resource.from_contents(file_schema("plan", kinds))
    registry: Registry[Any] = Registry().with_resource("plan.schema.json", plan)
    return Draft202012Validator(file_schema(file_type, kinds), registry=registry)


def check_shape(top: Field, file_type: FileType) -> None:
    """Reports unknown and missing keys in a file, and values that have the wrong shape."""
    root, problems = top.node, top.problems
    assert root is not None
    if not isinstance(root.value, dict):
        seen = "is empty" if root.value is None else "has no `key: value` lines at its top"
        problems.fatal(root.spot, f"This file {seen}. A {file_type} starts with `version: 1`.")
    kinds = plan_kinds(top)
    sorts: tuple[Kinds[Any], ...] = kinds
    unmarked = {  # the entries that may be meant for a plugin which is not there
        id(entry.node): sort
        for sort, entries in zip(sorts, entries_by_sort(top), strict=True)
        for entry in entries
        if not sort.marked(entry)
    }
    for error in validator(file_type, kinds).iter_errors(root.plain()):
        node, key_spot, label = root, root.spot, f"the {file_type}"
        for step in error.absolute_path:
            if isinstance(node.value, list):
                node = node.value[int(step)]
                key_spot, label = node.spot, f"an entry of {label}"
            else:
                key_spot, label = node.keys[str(step)], f"`{step}`"
                node = node.entries[str(step)]
        rules: Any = error.schema
        if error.validator == "type":
            spot = key_spot if node.value is None else node.spot
            problems.error(spot, _wrong_type(node, label, rules["type"]))
        elif error.validator in ("additionalProperties", "required"):
            _check_keys(node, key_spot, label, rules, problems, unmarked.get(id(node)))


def _check_keys(
    node: YamlNode,
    spot: Spot,
    label: str,
    rules: Mapping[str, Any],
    problems: Problems,
    sort: Kinds[Any] | None,
) -> None:
    known = rules.get("properties", {})
    for key in node.entries:
        if key not in known and not key.startswith("x-"):
            node.has_stray_key = True
            offered = sort.registry.offers() if sort else ()
            advice = suggestion(key, [*known, *offered], f"It takes {listed(known, 'and')}.")
            if sort:
                noun = sort.registry.noun
                advice += f" If it is a plugin's kind of {noun}, install that where bisect is."
            problems.error(node.keys[key], f"{quoted(key)} is not a key of {label}. {advice}")
    missing = [key for key in rules.get("required", ()) if key not in node.entries]
    if missing and not node.has_stray_key:
        advice = "Start it with `version: 1`." if missing == ["version"] else "Add what is missing."
        problems.error(spot, f"There is no {listed(missing)} in {label}. {advice}")


def _wrong_type(node: YamlNode, label: str, types: str | list[str]) -> str:
    label = label[0].upper() + label[1:]
    wanted = " or ".join(words for name, words in _WORDS.items() if name in types)
    if node.value is None:
        empty = ' For empty text, write "".' if "boolean" in types and "number" in types else ""
        return f"{label} has no value. Give it {wanted}, or remove it.{empty}"
    if isinstance(node.value, str):
        return f"{label} is a single value. Write it as {wanted}."
    seen = "a list" if isinstance(node.value, list) else "a mapping"
    advice = "If it is meant as text, put it in quotes." if "string" in types else "Rewrite it."
    return f"{label} is {seen}, and must be {wanted}. {advice}"
