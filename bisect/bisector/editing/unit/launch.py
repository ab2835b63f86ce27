"""A unit's `ExecStart` and environment as a launch that can be edited."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

from bisector.editing.document import Document, EditError, Splices, refusal
from bisector.editing.embedded import Embedded, Piece
from bisector.editing.script.command_line import CommandLine
from bisector.editing.script.editor import Editor
from bisector.editing.script.launch import LaunchEditor
from bisector.editing.script.words import NAME, Home, Word, is_flag
from bisector.editing.script.wrappers import unwrap
from bisector.editing.unit import words
from bisector.editing.unit.files import Unit
from bisector.editing.unit.words import Directive

_PREFIXES = re.compile(r"[-@:+!|]*")
_HELD_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\\.|\S)+""", re.DOTALL)
_REFERENCE = re.compile(rf"\$(?:({NAME})|\{{({NAME})\}})")


class UnitLaunch(LaunchEditor):
    """Edits a unit. Its splices are of the whole `Unit`: see `Unit.own_splices`."""

    def __init__(self, unit: Unit, command: str | None = None) -> None:
        self.unit = unit
        self._command = command
        super().__init__(unit)

    def _open(self, document: Document) -> Editor:
        assert isinstance(document, Unit)
        return Editor([_command_line(document, _start(document, self._command))], self._command)

    def _reopen(self, splices: Splices) -> Editor | None:
        return self._open(self.unit.after(splices))


def _start(unit: Unit, command: str | None) -> Directive:
    starts = unit.in_force("ExecStart")
    if not starts:
        raise EditError("the unit has no ExecStart, so it has no flags to edit.")
    if len(starts) > 1 and command:
        starts = [each for each in starts if command in unit.value(each)] or starts
    if len(starts) > 1:
        raise refusal(unit, starts[0].start, "the unit has several ExecStart lines")
    return starts[0]


def _command_line(unit: Unit, start: Directive) -> CommandLine:
    prefixes = _PREFIXES.match(unit.text, start.value_start)
    assert prefixes is not None
    dollars = ":" not in prefixes[0]
    found = words.read_words(unit, prefixes.end(), start.end, dollars)
    written = [_word(unit, *each, dollars) for each in found]
    if separator := next((word for word in written if word.source == ";"), None):
        raise refusal(unit, separator.start, "ExecStart holds several commands")
    given = written[:1] + written[2:] if "@" in prefixes[0] else written  # @ names argv[0]
    call = unwrap([part for word in given for part in _expand(unit, word)])
    if call is None:
        raise refusal(unit, start.start, "ExecStart runs no program")
    return CommandLine(unit, written, call, _Variables(unit, start))


def _word(unit: Unit, gap: int, start: int, end: int, pieces: list[Piece], dollars: bool) -> Word:
    text = "".join(piece.text for piece in pieces)
    source = unit.text[start:end]
    whole = dollars and re.fullmatch(rf"""["']?\${NAME}["']?""", source) is not None
    first = 0 if whole else next((at for at, p in enumerate(pieces) if p.expands), len(pieces))
    names = [a or b for a, b in _REFERENCE.findall(text)]
    values = [unit.assignments[name].value for name in names if name in unit.assignments]
    return Word(
        *(start, end, source, gap),
        known="".join(piece.text for piece in pieces[:first]),
        literal=first == len(pieces),
        spreads=whole,
        origin="\n".join([text, *values]),
        likely=values[0] if values and _REFERENCE.fullmatch(text) else "",
        quoting=partial(words.quote, dollars=dollars),
        texts=lambda wanted: [_filled(unit, pieces, wanted)],
    )


def _expand(unit: Unit, word: Word) -> list[Word]:
    """`$OPTS` as a word of its own is split at blanks. `${OPTS}` stays one word."""
    held = unit.assignments.get(word.source.strip("\"'$")) if word.spreads else None
    if held is None:
        return [word]
    found = list(_split(unit, held.pieces))
    if len(found) == 1 and not is_flag(found[0]):
        return [replace(word, spreads=False, likely=found[0].value)]
    return found


def _split(unit: Unit, pieces: Sequence[Piece]) -> Iterator[Word]:
    """The words of a variable's value. Unlike a shell, systemd honours the quotes in it."""
    value = Embedded.of(unit, pieces)
    gap = pieces[0].start if pieces else 0
    for found in _HELD_WORD.finditer(value.text):
        written = value.between(*found.span())
        own = list(_unquoted(written))
        start, end = written[0].start, written[-1].end
        known = "".join(piece.text for piece in takewhile(lambda p: not p.expands, own))
        yield Word(
            *(start, end, unit.text[start:end], gap, known),
            literal=not any(piece.expands for piece in own),
            home=Home.STRING,
            quoting=partial(_quote_held, written[0]),
            texts=partial(_as_it_is, own),
        )
        gap = end


def _unquoted(pieces: Sequence[Piece]) -> Iterator[Piece]:
    mark, rest = "", iter(pieces)
    for piece in rest:
        if piece.text in ((mark,) if mark else ("'", '"')):
            mark = "" if mark else piece.text
            continue
        if piece.text == "\\":
            piece = replace(next(rest, piece), start=piece.start)
        yield replace(piece, escape=partial(_escape_held, piece, mark))


def _escape_held(place: Piece, mark: str, text: str) -> str:
    return place.escape(re.sub(rf"[\\{mark}]" if mark else r"""[\\'"\s]""", r"\\\g<0>", text))


def _quote_held(place: Piece, value: str, like: str) -> str:
    if re.fullmatch(r"""[^\\'"\s]+""", value):
        return place.escape(value)
    mark = '"' if "'" in value else "'"
    return place.escape(mark + re.sub(rf"[\\{mark}]", r"\\\g<0>", value) + mark)


def _as_it_is(pieces: list[Piece], wanted: re.Pattern[str]) -> list[list[Piece]]:
    return [pieces]


def _filled(unit: Unit, pieces: Sequence[Piece], wanted: re.Pattern[str]) -> list[Piece]:
    """Fills in variables whose text is wanted, whether systemd or a shell expands them."""
    filled: list[Piece] = []
    at = 0
    while at < len(pieces):
        found = _REFERENCE.match("".join(piece.text for piece in pieces[at : at + 100]))
        held = found and pieces[at].text and unit.assignments.get(found[1] or found[2])
        if not (found and held):
            filled.append(pieces[at])
            at += 1
            continue
        count = 1 if pieces[at].expands else len(found[0])
        first, last = pieces[at], pieces[at + count - 1]
        whole = replace(first, text=found[0], end=last.end, expands=True, origin=f"={held.value}")
        # A shell does not read the quotes in a variable that it expands itself.
        same = first.expands or not re.search(r"""['"\\;&|<>()$`#]""", held.value)
        if same and wanted.search(held.value):
            inner = [replace(p, depth=1) for p in held.pieces]
            if not first.expands:
                inner = [replace(p, escape=partial(_plain_only, p)) for p in inner]
            before = Piece("", first.start, first.start, first.escape)
            after = Piece("", last.end, last.end, first.escape, closes=True)
            filled += [before, *inner, after]
        else:
            filled.append(whole)
        at += count
    return filled


def _plain_only(piece: Piece, text: str) -> str:
    if re.search(r"""['"\\]""", text):
        raise ValueError("the value needs quotes, which a variable cannot carry")
    return piece.escape(text)


class _Variables:
    """The variables that the unit gives its command."""

    def __init__(self, unit: Unit, start: Directive) -> None:
        self.unit = unit
        self.start = start

    def names(self) -> list[str]:
        return list(self.unit.assignments)

    def get(self, name: str) -> "_Variable":
        return _Variable(self.unit, self.start, name)


class _Variable:
    """One variable of a unit."""

    def __init__(self, unit: Unit, start: Directive, name: str) -> None:
        self._unit = unit
        self._start = start
        self._name = name
        self._assignment = unit.assignments.get(name)
        self.is_local = False
        self.is_unset = name in unit.unset
        self.is_used = re.search(rf"\$\{{?{name}\b", unit.value(start)) is not None
        self.is_decided = self.is_used or bool(self._assignment and self._assignment.in_file)

    def read(self) -> list[str | None]:
        return [self._assignment.value if self._assignment and not self.is_unset else None]

    def set(self, value: str) -> Splices:
        unit, given = self._unit, self._assignment
        if self.is_unset:
            raise refusal(unit, self._start.start, f"UnsetEnvironment= takes {self._name} away")
        if given is None:
            return self._add(f"Environment={words.quote(f'{self._name}={value}', '', False)}")
        if given.value == value:
            return ()
        like = unit.text[given.start : given.end]
        if given.in_file:
            return unit.change(given.start, given.end, words.environment_value(value))
        return unit.change(
            given.start, given.end, words.quote(f"{self._name}={value}", like, False)
        )

    def remove(self, *, always: bool = False) -> Splices:
        if self.is_unset or not (self._assignment or always):
            return ()
        return self._add(f"UnsetEnvironment={self._name}")

    def _add(self, line: str) -> Splices:
        """Goes before ExecStart, unless a later line would reset it."""
        key = line.partition("=")[0]
        resets = [d for d in self._unit.directives if d.key == key and not self._unit.value(d)]
        file, _ = self._unit.file_at(self._start.start)
        if resets and resets[-1].start > self._start.start:
            return self._unit.change(resets[-1].end, resets[-1].end, file.document.newline + line)
        return self._unit.change(self._start.start, self._start.start, line + file.document.newline)
