"""Reads the HTTP headers of a check or of the chat load."""

import re

from bisector.model.secrets import looks_secret
from bisector.model.template import Template
from bisector.plan.field import Field
from bisector.plan.source.problems import quoted

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def read_headers(section: Field) -> dict[str, Template]:
    headers = {}
    for entry in section.entries():
        headers[entry.key] = entry.template() or Template("")
        value = headers[entry.key].plain()
        if looks_secret(entry.key):
            entry.problems.hide(value)
            entry.problems.hide(value.partition(" ")[2])  # the token after `Bearer`
        if not _NAME.fullmatch(entry.key):
            entry.error(f"{quoted(entry.key)} cannot name a header. Use letters, digits and -.")
        if "\n" in value or "\r" in value:
            entry.error(f"The header {quoted(entry.key)} holds a line break. Remove it.")
    return headers
