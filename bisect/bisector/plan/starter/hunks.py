"""Turns the text that differs between two files into find/replace toggles.

Comments, blank lines, spacing, and the spans that other toggles already explain do not count.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise, product

from bisector.editing.document import Splice, overlap
from bisector.plan.starter.draft import names_secret

Span = tuple[int, int]
_Hunk = tuple[int, int, int, int]  # a range of the old, and of the new

_LINE = re.compile(r"(?:[^\n\\]|\\\n?)*\n|.+", re.DOTALL)
_TOKEN = re.compile(r"""(?:"[^"\n]*"|'[^'\n]*'|\\.|[^\s\\])+""")
_STRUCTURE = re.compile(r"[{}\[\]]|[:,]$")


@dataclass(frozen=True)
class _Line:
    """One line of a file, split into tokens."""

    start: int
    end: int
    tokens: Sequence[re.Match[str]]
    is_shell: bool

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(token[0] for token in self.tokens)

    @property
    def opens(self) -> int:
        """How many more blocks it opens than it closes."""
        text, words = "".join(self.words), [word.rstrip(";") for word in self.words]
        opened = text.count("{") + sum(map(words.count, ("if", "do", "case"))) * self.is_shell
        closed = text.count("}") + sum(map(words.count, ("fi", "done", "esac"))) * self.is_shell
        return opened - closed


@dataclass(frozen=True)
class Side:
    """One of the two files. `explained` are the spans that other toggles account for."""

    text: str
    explained: Sequence[Span] = ()

    def lines(self, is_shell: bool) -> list[_Line]:
        """Its lines as tokens, without the explained spans."""
        characters = list(self.text.replace("\r", " "))
        for start, end in self.explained:
            characters[start:end] = ("\n" if char == "\n" else " " for char in self.text[start:end])
        masked = "".join(characters)
        lines = []
        for line in _LINE.finditer(self.text):
            tokens: list[re.Match[str]] = []
            for token in _TOKEN.finditer(masked, *line.span()):
                if token[0].startswith("#") or (token[0].startswith((";", "//")) and not tokens):
                    break
                tokens.append(token)
            if tokens:
                lines.append(_Line(*line.span(), tokens, is_shell))
        return lines


def differences(bad: Side, good: Side, is_script: bool) -> Iterator[Splice]:
    """The changes that turn the bad text into the good one. Each makes sense by itself."""
    old, new = bad.lines(is_script), good.lines(is_script)
    for i, j, k, m in _balanced(old, new, _line_changes(old, new)):
        gone, come = old[i:j], new[k:m]
        position = gone[0].start if gone else old[i - 1].end if i else old[0].start if old else 0
        if len(gone) == len(come) and (
            is_script or all(a.words[0] == b.words[0] for a, b in zip(gone, come, strict=True))
        ):
            for before, after in zip(gone, come, strict=True):
                yield from _within_line(before, after, good.text)
        elif is_script or any(_STRUCTURE.search(" ".join(line.words)) for line in gone + come):
            text = good.text[come[0].start : come[-1].end] if come else ""
            yield _as_lines(bad.text, position, gone[-1].end if gone else position, text)
        else:
            yield from (Splice(line.start, line.end, "") for line in gone)
            end = gone[-1].end if gone else position
            yield from (_as_lines(bad.text, end, end, good.text[n.start : n.end]) for n in come)


def separated(text: str, changes: Sequence[Splice], taken: Sequence[Splice]) -> list[Splice]:
    """The changes, each widened until its text occurs once. Those that then meet become one."""
    pending = sorted(changes, key=lambda change: (change.start, change.end))
    done: list[Splice] = []
    firsts: list[list[Splice]] = []  # the changes that each of `done` was made from
    while pending:
        group = [pending.pop(0)]
        while True:
            wider = _anchored(text, _as_one(text, group), [*taken, *done, *pending])
            if done and wider.start < done[-1].end:
                done.pop()
                group = [*firsts.pop(), *group]
            elif pending and pending[0].start < wider.end:
                group.append(pending.pop(0))
            else:
                break
        done.append(wider)
        firsts.append(group)
    return done


def whole(bad: str, good: str) -> Splice:
    """One change, from the first line that differs to the last."""
    old, new = bad.splitlines(keepends=True), good.splitlines(keepends=True)
    changes = _changes(old, new)
    (i, _, k, _), (_, j, _, m) = changes[0], changes[-1]
    return Splice(len("".join(old[:i])), len("".join(old[:j])), "".join(new[k:m]))


def _as_one(text: str, changes: Sequence[Splice]) -> Splice:
    between = [text[a.end : b.start] for a, b in pairwise(changes)]
    joined = "".join(c.text + gap for c, gap in zip(changes, [*between, ""], strict=True))
    return Splice(changes[0].start, changes[-1].end, joined)


def _anchored(text: str, change: Splice, taken: Sequence[Splice]) -> Splice:
    """The change, widened until its text occurs once; if it can, clear of other toggles' text."""
    for boundary in (r"^|$", r"(?<!\S)(?=\S)|(?<=\S)(?!\S)"):
        edges = [edge.start() for edge in re.finditer(boundary, text, re.MULTILINE)]
        starts = [edge for edge in reversed(edges) if edge <= change.start][:8] or [change.start]
        ends = [edge for edge in edges if edge >= change.end][:8] or [change.end]
        for start, end in sorted(product(starts, ends), key=lambda span: span[1] - span[0]):
            wider = _widened(text, change, start, end)
            if (
                _once(text, wider)
                and not overlap([wider], taken)
                and not names_secret(text[start:end])
            ):
                return wider
    wider = change
    while not _once(text, wider) and (wider.start or wider.end < len(text)):
        start = text.rfind("\n", 0, max(wider.start - 1, 0)) + 1
        wider = _widened(text, change, start, text.find("\n", wider.end) + 1 or len(text))
    return wider


def _line_changes(old: Sequence[_Line], new: Sequence[_Line]) -> Iterator[_Hunk]:
    """Within a stretch that differs, lines that begin alike are taken for each other."""
    for i, j, k, m in _changes([line.words for line in old], [line.words for line in new]):
        if any(_STRUCTURE.search(line.words[-1]) for line in (*old[i:j], *new[k:m])):
            yield i, j, k, m
            continue
        heads = [line.words[0] for line in old[i:j]], [line.words[0] for line in new[k:m]]
        for _, a, b, c, d in SequenceMatcher(None, *heads, autojunk=False).get_opcodes():
            yield i + a, i + b, k + c, k + d


def _balanced(old: Sequence[_Line], new: Sequence[_Line], hunks: Iterable[_Hunk]) -> list[_Hunk]:
    """Joins a hunk that opens a block to the one that closes it."""
    joined: list[_Hunk] = []
    depth = 0
    for i, j, k, m in hunks:
        first = joined.pop() if depth else (i, j, k, m)
        joined.append((first[0], j, first[2], m))
        depth += sum(line.opens for line in new[k:m]) - sum(line.opens for line in old[i:j])
    return joined


def _changes(old: Sequence[object], new: Sequence[object]) -> list[_Hunk]:
    opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [opcode[1:] for opcode in opcodes if opcode[0] != "equal"]


def _within_line(before: _Line, after: _Line, good: str) -> Iterator[Splice]:
    old, new = before.tokens, after.tokens
    for i, j, k, m in _changes(before.words, after.words):
        text = good[new[k].start() : new[m - 1].end()] if m > k else ""
        if j > i:
            yield Splice(old[i].start(), old[j - 1].end(), text)
        elif i:
            yield Splice(old[i - 1].end(), old[i - 1].end(), f" {text}")
        else:
            yield Splice(old[0].start(), old[0].start(), f"{text} ")


def _as_lines(bad: str, start: int, end: int, text: str) -> Splice:
    """Either file's last line may lack its line end."""
    opening = "\n" if start and bad[start - 1] != "\n" else ""
    return Splice(start, end, opening + text.removesuffix("\n") + "\n" if text else "")


def _widened(text: str, change: Splice, start: int, end: int) -> Splice:
    return Splice(start, end, text[start : change.start] + change.text + text[change.end : end])


def _once(text: str, splice: Splice) -> bool:
    find = text[splice.start : splice.end]
    return bool(find.strip()) and text.find(find) == text.rfind(find)
