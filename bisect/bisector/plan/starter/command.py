"""The command that starts a server, as far as it can be told without running anything."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from bisector.editing.document import EditError, Splice
from bisector.editing.script.launch import LaunchEditor
from bisector.plan.starter.draft import Form

_REFERENCE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?[-=]([^{}]*)|:?\?[^{}]*)?\})")
_UNKNOWN = re.compile(r"[$`]| or |^~")
_PYTHON = re.compile(r"(?:^|/)python[\d.]*$")
_DEPTH = 8  # of variables that name others


class ServerCommand:
    """A launch's flags and variables, with their values where its own text settles them."""

    def __init__(self, editor: LaunchEditor, environment: Mapping[str, str] = {}) -> None:
        """`environment` is what its manager sets."""
        self._editor = editor
        self._environment = environment
        self.text = editor.document.text
        self.words = [self.literal(word) or word for word in editor.words()]
        self.runs = self.literal(editor.runs) or editor.runs  # its module, script or program
        self.from_config: Mapping[str, str] = {}  # flags that a config file gives, by their names

    @property
    def program(self) -> str | None:
        """The executable that is the server, or the Python that runs it."""
        pythons = (word for word in self.words if _PYTHON.search(word))
        return self.literal(next(pythons, self.runs))

    @cached_property
    def flags(self) -> dict[str, str]:
        """Each flag's value as it is written. That of a bare flag is empty."""
        return {name: self._editor.read_flag(name) or "" for name in self._editor.flag_names()}

    @cached_property
    def variables(self) -> dict[str, str]:
        """Each variable that the launch itself sets, as it is written."""
        values = {name: self._variable(name) for name in self._editor.env_names()}
        return {name: value for name, value in values.items() if value and value[0] != "("}

    @cached_property
    def unexported(self) -> set[str]:
        """Those of its variables that are only the script's own."""
        return set(filter(self._editor.is_local, self.variables))

    def is_idle(self, variable: str) -> bool:
        """Whether the script sets the variable, and neither exports nor reads it."""
        return self._editor.is_idle(variable)

    def is_bare(self, flag: str) -> bool:
        """Whether the flag has no value, in any run that gives it."""
        return not any(self._editor.flag_values(flag))

    def present(self, flags: Iterable[str]) -> list[str]:
        """Those of these flags that the command has, as it spells them."""
        usual = self._editor.server.usual
        wanted = set(map(usual, flags))
        return [flag for flag in self.flags if usual(flag) in wanted]

    def setting(self, places: Iterable[str]) -> str | None:
        """The value in the first of these places that has one, or else its text.

        A place is a flag, a variable in capitals, or a word that the value follows.
        """
        for place in places:
            if place.startswith("-"):
                found = [self._first_value(flag) for flag in self.present([place])]
                value = found[0] if found else self.from_config.get(place.lstrip("-"))
            elif place.isupper():
                value = self.variables.get(place, self._environment.get(place))
            else:
                value = self._after(place)
            if value is not None:
                return self.literal(value) or value
        return None

    def literal(self, text: str, within: tuple[str, ...] = ()) -> str | None:
        """The text with its variables filled in, taking `${X:-1}` for 1. None if one is unknown."""

        def filled(reference: re.Match[str]) -> str:
            name = reference[1] or reference[2]
            own = None if name in within or len(within) > _DEPTH else self._variable(name)
            value = own or self._environment.get(name) or reference[3]
            known = None if value is None else self.literal(value, (*within, name))
            return "$" if known is None else known

        if "$" in text:
            text = _REFERENCE.sub(filled, text if text.startswith("{") else text.replace('"', ""))
        return None if _UNKNOWN.search(text) else text

    def published(self, port: str) -> str:
        """The host's port that `docker run -p` joins to this one, or else the same port."""
        pattern = rf"(?<!\S)(?:-p|--publish)[ =]?(?:[\d.]+:)?(\d+):{port}(?:/tcp)?(?!\S)"
        found = re.search(pattern, " ".join(self.words))
        return found[1] if found else port

    def edit(self, form: Form) -> tuple[Splice, ...]:
        """What an `env` or `flag` toggle changes. Raises EditError."""
        to = str(form["to"]) if "to" in form else None
        if "env" in form:
            return self._editor.set_env(str(form["env"]), to)
        if "key" in form:
            key = form["key"]
            path = key if isinstance(key, str) else tuple(map(str, key))
            return self._editor.set_flag_key(str(form["flag"]), path, to)
        if to is None and "remove" not in form:
            return self._editor.add_flag(str(form["flag"]))
        return self._editor.set_flag(str(form["flag"]), to)

    def refusal(self, form: Form) -> str:
        """Where and why that edit cannot be made, or nothing."""
        try:
            self.edit(form)
        except EditError as refusal:
            return f"(line {refusal.line}): {refusal.message}"
        return ""

    def _variable(self, name: str) -> str | None:
        try:
            given = [value for value in self._editor.env_values(name) if value]
        except EditError:  # such as `$1`, which is no variable
            return None
        # After `: ${X:=1}` the script has the value, even if the server is not given it.
        is_default = len(given) == 1 and given[0].startswith(f"${{{name}:=")
        return given[0] if is_default else self._editor.read_env(name)

    def _first_value(self, flag: str) -> str:
        value, first = self.flags[flag], self._after(flag)
        is_list = first and " or " not in value and value.startswith(f"{first} ")
        return first or "" if is_list else value

    def _after(self, word: str) -> str | None:
        for before, after in zip(self.words, self.words[1:], strict=False):
            if word in (before, before.rpartition(".")[2]) and not after.startswith("-"):
                return after
        return None
