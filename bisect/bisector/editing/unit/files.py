"""A unit with its drop-ins and environment files, read as systemd reads them."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from bisector.editing.document import (
    Document,
    EditError,
    Splice,
    Splices,
    refusal,
    spliced,
)
from bisector.editing.embedded import Piece
from bisector.editing.script.words import NAME
from bisector.editing.unit import words
from bisector.editing.unit.words import Directive


@dataclass(frozen=True)
class UnitFile:
    """One of the files that make up a unit."""

    path: str
    document: Document
    is_environment: bool = False  # an EnvironmentFile


@dataclass(frozen=True)
class Assignment:
    """The place that gives a variable its value."""

    start: int  # of the whole `NAME=value` word; in an EnvironmentFile, of the value
    end: int
    pieces: Sequence[Piece]  # of the value
    in_file: bool = False

    @property
    def value(self) -> str:
        """The value, with its quoting taken off."""
        return "".join(piece.text for piece in self.pieces)


@dataclass(frozen=True)
class Unit(Document):
    """The files as one text, so that one edit can be worked out across them.

    A line number is that within the file which holds `ExecStart`.
    """

    files: Sequence[UnitFile] = field(kw_only=True)
    name: str = field(kw_only=True)  # such as `vllm.service`

    @classmethod
    def of(cls, name: str, files: Sequence[UnitFile]) -> "Unit":
        """The unit that these files make up. They are in the order in which systemd reads them."""
        return cls(
            "".join(f"{file.document.text}\n\n" for file in files), files=tuple(files), name=name
        )

    @classmethod
    def load(
        cls, name: str, files: Sequence[UnitFile], read: Callable[[str], UnitFile | None]
    ) -> "Unit":
        """The unit called `name`, with each `EnvironmentFile` that `read` can find."""
        unit, stem = cls.of(name, files), name.removesuffix(".service")
        prefix, _, instance = stem.partition("@")
        specifiers = {"i": instance, "I": instance, "p": prefix, "N": stem, "n": name, "h": "~"}
        paths = (
            re.sub(r"%(\w)", lambda found: specifiers.get(found[1], found[0]), unit.value(each))
            for each in unit.in_force("EnvironmentFile")
        )
        found = (read(path.lstrip("-")) for path in paths)
        return cls.of(name, [*files, *(replace(f, is_environment=True) for f in found if f)])

    def _spans(self) -> Iterator[tuple[UnitFile, int, int]]:
        start = 0
        for file in self.files:
            end = start + len(file.document.text)
            yield file, start, end
            start = end + 2

    def file_at(self, offset: int) -> tuple[UnitFile, int]:
        """The file that holds `offset`, and where it begins."""
        return [(file, start) for file, start, _ in self._spans() if start <= offset][-1]

    def line_of(self, offset: int) -> int:
        starts = self.in_force("ExecStart")
        if starts and self.file_at(offset) != self.file_at(starts[-1].start):
            offset = starts[-1].start
        file, start = self.file_at(offset)
        return file.document.line_of(offset - start)

    @cached_property
    def directives(self) -> list[Directive]:
        """All of its directives, in force or not."""
        return [
            directive
            for file, start, end in self._spans()
            if not file.is_environment
            for directive in words.directives(self, start, end)
        ]

    def value(self, directive: Directive) -> str:
        """The directive's value as it is written."""
        return self.text[directive.value_start : directive.end]

    def in_force(self, key: str) -> list[Directive]:
        """The directives of this key that no later, empty one resets."""
        found: list[Directive] = []
        for directive in self.directives:
            if directive.key == key:
                found = [*found, directive] if self.value(directive) else []
        return found

    @cached_property
    def assignments(self) -> dict[str, Assignment]:
        """Each variable's assignment. An `EnvironmentFile` always wins over `Environment=`."""
        found = {}
        for each in self.in_force("Environment"):
            for _, start, end, pieces in self._assigning_words(each):
                pieces = [piece for piece in pieces if piece.text]
                if named := re.match(rf"({NAME})=", "".join(piece.text for piece in pieces)):
                    found[named[1]] = Assignment(start, end, pieces[named.end() :])
        for file, first, last in self._spans():
            lines = words.environment_lines(self, first, last) if file.is_environment else ()
            for name, start, end, pieces in lines:
                found[name] = Assignment(start, end, pieces, in_file=True)
        return found

    def _assigning_words(self, line: Directive) -> Iterator[tuple[int, int, int, list[Piece]]]:
        with suppress(EditError):  # systemd skips the rest of a line whose quote is not closed
            yield from words.read_words(self, line.value_start, line.end, False)

    @cached_property
    def unset(self) -> list[str]:
        """The variables that `UnsetEnvironment=` takes away."""
        return [
            name for each in self.in_force("UnsetEnvironment") for name in self.value(each).split()
        ]

    def own_splices(self, splices: Sequence[Splice]) -> tuple[UnitFile, Splices]:
        """The one file that the splices change, and the same splices within that file."""
        places = dict.fromkeys(self.file_at(splice.start) for splice in splices)
        if len(places) > 1:
            paths = " and ".join(file.path for file, _ in places)
            raise refusal(self, 0, f"the edit would change both {paths}")
        file, start = next(iter(places))
        own = (file.document.change(s.start - start, s.end - start, s.text) for s in splices)
        return file, tuple(splice for each in own for splice in each)

    def edited(self, splices: Callable[[UnitFile], Sequence[Splice]]) -> "Unit":
        """The unit after each file has had its own splices made."""
        texts = (Document(spliced(file.document.text, splices(file))) for file in self.files)
        return Unit.of(
            self.name, [replace(f, document=t) for f, t in zip(self.files, texts, strict=True)]
        )

    def after(self, splices: Sequence[Splice]) -> "Unit":
        """The unit after splices of its whole text."""
        changed, own = self.own_splices(splices)
        return self.edited(lambda file: own if file is changed else ())

    def drop_in(self, wanted: "Unit") -> str:
        """The text of a drop-in that makes this unit start as `wanted` would. Empty if it does."""
        lines = [f"UnsetEnvironment={name}" for name in wanted.unset if name not in self.unset]
        for name, new in wanted.assignments.items():
            old = self.assignments.get(name)
            if not new.in_file and (old is None or old.value != new.value):
                lines.append(f"Environment={wanted.text[new.start : new.end]}")
        before, after = ([u.value(d) for d in u.in_force("ExecStart")] for u in (self, wanted))
        if before != after:
            lines += [f"ExecStart={value}".replace("\r\n", "\n") for value in ("", *after)]
        return "\n".join(["[Service]", *lines, ""]) if lines else ""


def is_unit(document: Document) -> bool:
    """Whether the text is a service unit or a drop-in, and not a script that writes one."""
    first = re.search(r"(?m)^[ \t]*([^#;\s].*)", document.text)
    has_section = re.search(r"(?m)^[ \t]*\[Service\][ \t]*\r?$", document.text)
    return bool(
        first and first[1].startswith("[") and first[1].rstrip().endswith("]") and has_section
    )
