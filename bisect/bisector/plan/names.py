"""Names become file names, git refs and words on a command line, so they are kept plain."""

import re
import unicodedata

from bisector.plan import limits

RULE = f"Use up to {limits.NAME_CHARACTERS} letters, digits and `_-.`, and do not start with . or -"


def is_safe(name: str) -> bool:
    return 0 < len(name) <= limits.NAME_CHARACTERS and name[0] not in ".-" and all(map(_fits, name))


def made_safe(text: str) -> str:
    name = "".join(char if _fits(char) else "-" for char in text[: limits.NAME_CHARACTERS])
    return text if is_safe(text) else re.sub("-+", "-", name).strip(".-") or "plan"


def _fits(char: str) -> bool:
    return char in "_-." or unicodedata.category(char)[0] in "LMN"
