"""How big a plan may be, and what a name may hold. Each limit is far above real use."""

import re
import unicodedata

FILE_BYTES = 2 * 2**20
REQUESTS_BYTES = 16 * 2**20
DEPTH = 40  # of YAML collections, and of variables that refer to variables
VALUES = 60_000  # keys, values and collections, with every alias written out
CHARACTERS = 16 * 2**20  # with every alias written out; again, with every variable filled in
VARIABLE_CHARACTERS = 2**17  # one variable, filled in: as much as Linux passes to a command
TOGGLES = 5_000
STEPS = 500
REPLICAS = 256
NAME_CHARACTERS = 100
DIAGNOSTICS = 100

NAME_RULE = f"Use up to {NAME_CHARACTERS} letters, digits and `_-.`, and do not start with . or -"


def is_safe_name(name: str) -> bool:
    """Whether a name can also be a file name, a git ref and a word on a command line."""
    return 0 < len(name) <= NAME_CHARACTERS and name[0] not in ".-" and all(map(_fits, name))


def safe_name(text: str) -> str:
    """The safe name that is closest to `text`."""
    name = "".join(char if _fits(char) else "-" for char in text[:NAME_CHARACTERS])
    return text if is_safe_name(text) else re.sub("-+", "-", name).strip(".-") or "plan"


def _fits(char: str) -> bool:
    return char in "_-." or unicodedata.category(char)[0] in "LMN"
