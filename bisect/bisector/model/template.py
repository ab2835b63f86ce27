"""Text with `${{ name }}` references, filled in only when it is used."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

REFERENCE = re.compile(r"\$\{\{\s*([^\s{}]*)\s*\}\}")


@dataclass(frozen=True)
class Template:
    """A text, and the values of the variables that it refers to.

    `values` are taken as they are. `derived` are variables that refer to other variables.
    """

    text: str
    values: Mapping[str, str] = field(default_factory=dict, repr=False)
    derived: Mapping[str, str] = field(default_factory=dict, repr=False)

    def bind(self, values: Mapping[str, str]) -> "Template":
        """The template with these values added, or in place of its own."""
        return Template(self.text, {**self.values, **values}, self.derived) if values else self

    def value_of(self, name: str) -> str:
        """One variable's value, with its own references filled in."""
        if name in self.values:
            return self.values[name]
        return Template(self.derived[name], self.values, self.derived).plain()

    def plain(self) -> str:
        """The text with every reference filled in, secrets included."""
        return REFERENCE.sub(lambda found: self.value_of(found[1]), self.text)

    def shown(self) -> str:
        """Filled in for people to read: what comes from the environment stays a reference."""

        def show(found: re.Match[str]) -> str:
            name = found[1]
            if name in self.derived and name not in self.values:
                return Template(self.derived[name], self.values, self.derived).shown()
            return found[0] if name.startswith("env.") else self.values.get(name, found[0])

        return REFERENCE.sub(show, self.text)
