"""The stand-ins that `init` writes for what only the user knows, and how to find them again."""

import re
from collections.abc import Iterator

from bisector.model.errors import Diagnostic
from bisector.parsing.node import SourceFile, YamlNode
from bisector.parsing.problems import Problems
from bisector.parsing.yaml_tree import parse_yaml
from bisector.plan.plan import Plan

VALUE = "VALUE"

# The others stand in the draft's comments, from which people copy.
_WHOLE = frozenset((VALUE, "COMMAND", "UNIT", "OLD TEXT", "NEW TEXT"))
_INSIDE = re.compile(rf'Fill in \S+ in the plan|"model": "{VALUE}"')
_NAMES = ("env", "key", "var")  # a setting may well be called COMMAND


def unfilled(key: str) -> str:
    """A command that stands in for one of the user's. 127 is never read as a verdict."""
    return f"echo Fill in {key} in the plan. >&2; exit 127"


def left_in(plan: Plan) -> tuple[Diagnostic, ...]:
    """A warning for each placeholder in a plan or its site."""
    problems, origin = Problems(), plan.origin
    for secret in plan.secrets:
        problems.hide(secret)
    for path, text in ((origin.path, origin.text), (origin.site_path, origin.site_text)):
        for key, node in _scalars("", parse_yaml(SourceFile(str(path), text or ""), Problems())):
            if (node.value in _WHOLE and key not in _NAMES) or _INSIDE.search(str(node.value)):
                problems.warn(node.spot, f"`{key}` still holds a placeholder. Fill it in.")
    return problems.warnings()


def _scalars(key: str, node: YamlNode) -> Iterator[tuple[str, YamlNode]]:
    if isinstance(node.value, str):
        yield key, node
    for item in node.value if isinstance(node.value, list) else ():
        yield from _scalars(key, item)
    for name, entry in node.entries.items():
        yield from _scalars(name, entry)
