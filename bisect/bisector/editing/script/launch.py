"""A launch script as a set of environment variables and flags."""

from collections.abc import Iterable

from bisector.editing.document import Document, Splice


class LaunchScript:
    """Every edit is worked out against the script as found, and any set of them composes.

    `command` is text in the server's command, which picks it among several. A script that starts
    the server in several branches has all of them edited.
    """

    def __init__(self, document: Document, command: str | None) -> None:
        # Here, so that only plans with a launch script pay for loading tree-sitter.
        from bisector.editing.script.environment import Environment
        from bisector.editing.script.flags import Flags
        from bisector.editing.script.picking import pick
        from bisector.editing.script.syntax import Syntax

        syntax = Syntax(document)
        launches = pick(syntax, command)
        self._environments = [Environment(syntax, launch) for launch in launches]
        self._flags = [Flags(document, launch) for launch in launches]

    def env_names(self) -> list[str]:
        return list(dict.fromkeys(name for env in self._environments for name in env.names()))

    def flag_names(self) -> list[str]:
        return list(dict.fromkeys(name for flags in self._flags for name in flags.names()))

    def read_env(self, name: str) -> str | None:
        """The value as the program sees it if it is literal, else its source text."""
        return _either(env.read(name) for env in self._environments)

    def read_flag(self, name: str) -> str | None:
        """As `read_env`; a bare flag reads as the empty string."""
        return _either(flags.read(name) for flags in self._flags)

    def set_env(self, name: str, value: str | None) -> tuple[Splice, ...]:
        """None removes the variable."""
        return _together(
            env.remove(name) if value is None else env.set(name, value)
            for env in self._environments
        )

    def set_flag(self, name: str, value: str | None) -> tuple[Splice, ...]:
        """None removes the flag, with its value."""
        return _together(
            flags.remove(name) if value is None else flags.set(name, value) for flags in self._flags
        )

    def add_flag(self, name: str) -> tuple[Splice, ...]:
        return _together(flags.add(name) for flags in self._flags)


def _either(readings: Iterable[str | None]) -> str | None:
    values = dict.fromkeys(value for value in readings if value is not None)
    return " or ".join(values) if values else None


def _together(edits: Iterable[tuple[Splice, ...]]) -> tuple[Splice, ...]:
    return tuple(dict.fromkeys(splice for edit in edits for splice in edit))
