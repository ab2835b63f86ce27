"""Resolves `${{ name }}`: which values a text needs, and whether they exist."""

import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from bisector.model.secrets import looks_secret
from bisector.model.template import REFERENCE, Template
from bisector.parsing import limits
from bisector.parsing.node import Spot, YamlNode
from bisector.parsing.problems import Problems, quoted, suggestion

ENV = "env."
REPLICA = "replica."
BUILT_IN = {"bisect.python": sys.executable}


@dataclass(frozen=True)
class Inputs:
    """What a plan is given from outside its files."""

    settings: Mapping[str, str]
    environ: Mapping[str, str]
    require_env: bool
    replica: Mapping[str, str] = field(default_factory=dict)  # the variables of the one being read


class _Unresolved(Exception):
    """A reference has no value, and that has been reported."""


class Variables:
    """A plan's variables: from `vars`, from --set and from the environment."""

    def __init__(
        self, declared: Mapping[str, YamlNode], inputs: Inputs, problems: Problems
    ) -> None:
        self.declared = declared
        self.env_used: dict[str, str] = {}  # by reference, as in `env.HOME`
        self._inputs = inputs
        self._problems = problems
        own = {REPLICA + key: value for key, value in inputs.replica.items()}
        own = {name: value for name, value in own.items() if name not in declared}
        self._values = {**BUILT_IN, **own, **inputs.settings}
        self._derived: dict[str, str] = {}
        self._sizes: dict[str, int | None] = {}  # None: it has no value
        self._heights: dict[str, int] = {}
        self._filled = 0
        for name, node in declared.items():
            text = node.value if isinstance(node.value, str) else ""
            if name not in inputs.settings:
                (self._derived if "${{" in text else self._values)[name] = text
        for name, value in self._values.items():
            if looks_secret(name):
                problems.hide(value)

    def template(self, text: str, spot: Spot, bound: Collection[str] = ()) -> Template | None:
        """The text with the values that it refers to. None if one is missing.

        `bound` are names that get their value later.
        """
        if "${{" not in text:
            return Template(text)
        try:
            self._filled += self._measure(text, spot, (), bound)
        except _Unresolved:
            return None
        if self._filled > limits.CHARACTERS:
            self._problems.fatal(
                spot,
                f"With its variables filled in, the plan passes the limit of "
                f"{limits.CHARACTERS // 2**20} MB here. Use shorter values, or fewer.",
            )
        used = self.used_by(text)
        return Template(
            text,
            {name: self._values[name] for name in used if name in self._values},
            {name: self._derived[name] for name in used if name in self._derived},
        )

    def definition(self, name: str) -> str:
        """A declared variable's text, from whichever of --set, site and plan has the last word."""
        return self._derived[name] if name in self._derived else self._values[name]

    def value_of(self, name: str) -> str:
        """A variable, filled in. Empty if it has no value."""
        if name not in self.declared:
            return ""
        template = self.template(f"${{{{ {name} }}}}", self.declared[name].spot)
        return template.plain() if template else ""

    def used_by(self, text: str) -> list[str]:
        """Every name that `text` refers to, directly or through other variables."""
        names = list(dict.fromkeys(REFERENCE.findall(text)))
        seen = set(names)
        for name in names:
            for other in REFERENCE.findall(self._derived.get(name, "")):
                if other not in seen:
                    seen.add(other)
                    names.append(other)
        return names

    def _measure(
        self, text: str, spot: Spot, path: tuple[str, ...], bound: Collection[str] = ()
    ) -> int:
        """The work of filling `text` in, found without doing it. References count as well."""
        if "${{" in REFERENCE.sub("", text):
            self._problems.error(
                spot, "A `${{` here is not a reference. Write one name in it, as in ${{ name }}."
            )
            raise _Unresolved
        names = [name for name in REFERENCE.findall(text) if name not in bound]
        sizes = [self._size(name, spot, path) for name in names]
        if None in sizes:
            raise _Unresolved
        return len(text) + sum(filter(None, sizes))

    def _size(self, name: str, spot: Spot, path: tuple[str, ...]) -> int | None:
        if name in self._values:
            return len(self._values[name])
        if name.startswith(ENV):
            return self._read_environment(name, spot)
        if name not in self._derived:
            self._problems.error(spot, self._undeclared(name))
            return None
        if name in path:
            loop = " -> ".join([*path[path.index(name) :], name])
            self._problems.error(
                spot, f"These variables refer to each other: {loop}. Break the loop."
            )
            return None
        if name not in self._sizes:
            self._sizes[name] = self._derive(name, path)
        return self._sizes[name]

    def _derive(self, name: str, path: tuple[str, ...]) -> int | None:
        text, spot = self._derived[name], self.declared[name].spot
        too_deep = f"Variables nest deeper than the limit of {limits.DEPTH} here. Use fewer."
        if len(path) > limits.DEPTH:
            self._problems.fatal(spot, too_deep)
        try:
            size = self._measure(text, spot, (*path, name))
        except _Unresolved:
            return None
        # `path` alone misses a chain whose lower links were measured earlier.
        self._heights[name] = 1 + max(self._heights.get(n, 0) for n in REFERENCE.findall(text))
        if self._heights[name] > limits.DEPTH:
            self._problems.fatal(spot, too_deep)
        if size > limits.VARIABLE_CHARACTERS:
            self._problems.fatal(
                spot,
                f"Filled in, the variable {quoted(name)} passes the limit of "
                f"{limits.VARIABLE_CHARACTERS:,} characters. Shorten it.",
            )
        if looks_secret(name):
            self._problems.hide(Template(text, self._values, self._derived).plain())
        return size

    def _read_environment(self, reference: str, spot: Spot) -> int | None:
        name = reference.removeprefix(ENV)
        value = self._inputs.environ.get(name)
        if value is None:
            report = self._problems.error if self._inputs.require_env else self._problems.warn
            report(spot, f"The environment variable {quoted(name)} is not set. Export it to run.")
            return None
        self._values[reference] = self.env_used[reference] = value
        self._problems.hide(value)
        return len(value)

    def _undeclared(self, name: str) -> str:
        if name == "value":
            return "${{ value }} exists only in a toggle's `apply` and `revert`. Use a variable."
        if name.startswith(REPLICA):
            key, own = name.removeprefix(REPLICA), self._inputs.replica
            if not own:
                return f"${{{{ {name} }}}} has no value here. Use it in a service or a check."
            advice = suggestion(key, own, "Give every replica that key, under `replicas`.")
            return f"The replica {quoted(own['name'])} has no {quoted(key)}. {advice}"
        advice = suggestion(name, [*self.declared, *BUILT_IN], "Declare it under `vars`.")
        if name in self._inputs.environ:
            advice = f"Did you mean 'env.{name}'?"
        return f"The variable {quoted(name)} is not declared. {advice}"
