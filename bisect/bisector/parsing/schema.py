"""Declares a key of a plan: its shape and its description, as JSON Schema.

A plan's scalars are read as text, after their variables are filled in. So each scalar's schema
allows text, and its pattern is only for editors.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bisector.model.level import Level

Schema = Mapping[str, Any]
Keys = Mapping[str, Schema]  # the keys of a mapping, by name

SCALAR = ["string", "number", "boolean"]
_TEXT = {"$ref": "#/$defs/text"}
_VARIABLE = {"$ref": "#/$defs/variable"}


def _typed(types: str | list[str], rule: Schema) -> Schema:
    return {"type": types, "anyOf": [rule, _VARIABLE]}


DEFINITIONS: Keys = {
    "variable": {"type": "string", "pattern": r"\$\{\{"},
    "text": {"type": SCALAR},
    "command": {"type": SCALAR},
    "duration": _typed("string", {"pattern": r"^([0-9]+(\.[0-9]+)? ?(ms|s|m|h|d) ?)+$"}),
    "boolean": _typed(
        ["boolean", "string"],
        {"pattern": "^([Tt]rue|TRUE|[Ff]alse|FALSE|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$"},
    ),
    "whole": _typed(["integer", "string"], {"pattern": "^[0-9][0-9_]*$"}),
    "number": _typed(["number", "string"], {"pattern": "^[-+]?[0-9.][-+0-9._eE]* ?%?$"}),
    "limit": _typed(
        ["number", "string"],
        {"pattern": "^([-+]?[0-9.][-+0-9._eE]* ?(%( of (the )?baseline)?)?|baseline)$"},
    ),
    "time": _typed(["string", "integer"], {"pattern": "^[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?$"}),
    "level": _typed("string", {"enum": list(Level.__members__)}),
    "names": {"type": ["array", *SCALAR, "null"], "items": _TEXT},
    "texts": {"type": ["object", "null"], "additionalProperties": _TEXT},
}


def defined(definition: str, description: str) -> Schema:
    """A key whose shape is one of the plan schema's `$defs`."""
    return {"description": description, "$ref": f"#/$defs/{definition}"}


def text(description: str) -> Schema:
    """A key that holds one value of any sort."""
    return defined("text", description)


def command(description: str) -> Schema:
    """A key that holds a shell command."""
    return defined("command", description)


def duration(description: str) -> Schema:
    """A key that holds a duration with its unit."""
    return defined("duration", description)


def boolean(description: str) -> Schema:
    """A key that holds true or false."""
    return defined("boolean", description)


def whole(description: str) -> Schema:
    """A key that holds a whole number."""
    return defined("whole", description)


def names(description: str) -> Schema:
    """A key that holds a list of values. One value stands for a list of one."""
    return defined("names", description)


def texts(description: str) -> Schema:
    """A key that holds a mapping from names of the user's choice to values."""
    return defined("texts", description)


def choice(description: str, options: Iterable[str]) -> Schema:
    """A key that holds one of a few words."""
    return {"description": description, **_typed("string", {"enum": list(options)})}


def mapping(
    description: str, keys: Keys, required: Sequence[str] = (), or_else: str | None = None
) -> Schema:
    """A key that holds a mapping of these keys. `or_else` is another JSON type that it may have."""
    return {
        **({"description": description} if description else {}),
        "type": ["object", or_else] if or_else else "object",
        "properties": dict(keys),
        **({"required": list(required)} if required else {}),
        "patternProperties": {"^x-": {}},
        "additionalProperties": False,
    }
