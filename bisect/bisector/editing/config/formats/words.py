"""Texts inside a value that are made of words: a command line, or a unit's variables."""

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise

from bisector.editing.config import layout, values
from bisector.editing.config.formats.lines import LineFormat
from bisector.editing.config.lists import FLAG, SEVERAL_WORDS, may_be_value, spellings
from bisector.editing.config.tree import New, Node
from bisector.editing.document import USE_FIND, EditError, Splice

_GAP = r"(?:\s|\\\r?\n)"
_WORD = re.compile(
    rf"""{_GAP}*+(?:\#.*|(\d?[<>]+&?\d?|[;&|]+)
    |((?:"(?:[^"\\]|\\[\s\S])*"|'[^']*'|\$\([^()]*\)|\$\{{[^{{}}]*\}}|\\[^\r\n]|[^\s;&|<>"'\\])+))""",
    re.VERBOSE,
)


class Words(LineFormat):
    """The base of the formats made of words. A word is removed with the space before it."""

    drops_empty_holder = True

    def words(self) -> list[re.Match[str]]:
        """Each word, in group 2, or operator, in group 1. Comments are left out."""
        found, at = [], 0
        while word := _WORD.match(self.source, at):
            found += [word] if word.lastindex else []
            at = word.end()
        if self.source[at:].strip(" \t\r\n\\"):
            raise self.error("a quote is not closed", at)
        return found

    def gap_before(self, node: Node) -> int:
        """Where the spaces and continued lines before the node begin."""
        at = len(self.text[: node.start].rstrip())
        while self.text[at - 1 : at] == "\\":
            at = len(self.text[: at - 1].rstrip())
        return at

    def rewrite(self, parent: Node, removed: Sequence[Node], added: Sequence[New]) -> list[Splice]:
        made: list[Splice] = []
        for index, node in enumerate(parent.children):
            if node not in removed:
                continue
            start, end = self.gap_before(node), node.end
            if all(each in removed for each in parent.children[:index]):
                following = parent.children[index + 1 : index + 2]
                start, end = node.start, following[0].start if following else end
            made.append(Splice(start, end, ""))
        return made

    def views(self, node: Node) -> list[Node]:
        return []


class Command(Words):
    """A command line, or a short script. Its flags are its settings.

    Its `file` is the quote of the value that holds it.
    """

    title = "a command line"

    def parse(self) -> Node:
        root = self.whole()
        self._commands: dict[Node, int] = {}  # which of the script's commands a word is in
        count = 0
        for word in self.words():
            start, end = word.span(word.lastindex or 0)
            last = root.children[-1] if root.children else None
            gap = self.source[last.end : start] if last else ""
            count += bool(word[1]) or ("\n" in re.sub(r"\\\r?\n", "", gap) and self._is_script)
            flag = FLAG.match(word[2] or "")
            follows_flag = last and last.name and self._commands[last] == count and word[2] != "--"
            is_bare = last and last.end == last.key_end
            if flag and word[2][flag.end() : flag.end() + 1] in ("", "="):
                key_end = start + flag.end()
                node = self.entry(flag[0], start, key_end, (min(key_end + 1, end), end), end)
                node.aliases = spellings(flag[0])
            elif last and follows_flag and is_bare and may_be_value(last.name or "", word[2]):
                node = self.entry(last.name or "", last.start, last.key_end, (start, end), end)
                node.aliases = root.children.pop().aliases
            else:
                is_spaced = last and not is_bare and self.text[last.key_end] != "="
                if last and follows_flag and is_spaced and "$@" not in word[0]:
                    last.refusal = SEVERAL_WORDS
                node = self.entry("", start, start, (start, end), end)
                node.name, node.style = None, "word"
            self._commands[root.adopt(node)] = count
        return root

    @property
    def _is_script(self) -> bool:
        """Whether a line break ends a command. Compose splits its `command` with no shell."""
        return self.file == "|" and not re.search(r"(?<![\\\s])[ \t]*\r?\n\s*--\w", self.source)

    def bare(self, value: str, node: Node) -> str:
        is_variable = re.fullmatch(r"[\w./:=-]*(?:\$(?:\w+|\(\w+\)|\{\w+\})[\w./:=-]*)+", value)
        return value if is_variable or (not value and not node.raw) else shlex.quote(value)

    def assign(self, node: Node, raw: str) -> list[Splice]:
        return [Splice(node.value_start, node.value_end, " " * (node.end == node.key_end) + raw)]

    def new(self, parent: Node, names: Sequence[str], value: str) -> New:
        name = ".".join(names)
        if not FLAG.fullmatch(name):
            raise EditError(f"{name} is no flag, so it cannot be added to a command line.")
        raw = self.spell(Node(self, name, 0, 0, 0, 0, 0), value)
        return New(name, raw, line=f"{name} {raw}".rstrip())

    def rewrite(self, parent: Node, removed: Sequence[Node], added: Sequence[New]) -> list[Splice]:
        made = super().rewrite(parent, removed, added)
        if not added:
            return made
        flags = [node for node in parent.children if (node.name or "").startswith("--")]
        words = flags or parent.children
        if not words or any(self._commands[a] != self._commands[b] for a, b in pairwise(words)):
            raise EditError(
                f"there are several commands, so it is unclear which gets the flag. {USE_FIND}"
            )
        last = words[-1]
        is_own_line = layout.starts_line(self.text, last.start) and self.gap_before(last)
        gap = self.text[self.gap_before(last) : last.start] if is_own_line else " "
        if last.refusal:
            return [*made, Splice(last.start, last.start, "".join(e.line + gap for e in added))]
        text = "".join(gap + entry.line for entry in added)
        is_first = len(removed) == len(parent.children)
        return [*made, Splice(last.end, last.end, text.lstrip() if is_first else text)]


class Assignments(Words):
    """The value of systemd's `Environment=`: `A=1 "B=two words"`."""

    title = "variables"
    _WORD = re.compile(
        r"""(?:"(?:[^"\\]|\\[\s\S])*"|'[^']*'|\\[^\r\n]|[^\s"'\\])+|^[ \t]*[#;].*""", re.M
    )

    def parse(self) -> Node:
        root = self.whole()
        for word in self._WORD.finditer(self.source):
            if not (named := re.match(r"""(["']?)(\w+)=""", word[0])):
                continue
            start, end = word.span()
            span = (start + named.end(), end - len(named[1]))
            node = root.adopt(self.entry(named[2], start, span[0] - 1, span, end))
            node.style, node.line_key = named[1], f"Environment={named[2]}"
            node.aliases = (node.line_key,)
        return root

    def spell(self, node: Node, value: str) -> str:
        if node.style:  # the quotes stand round the name too
            return values.in_quotes(values.unquoted(value), node.style)[1:-1]
        return super().spell(node, value)

    def bare(self, value: str, node: Node) -> str:
        return self.quoted(value, '"') if re.search(r"""[\s"']""", value) else value

    def assign(self, node: Node, raw: str) -> list[Splice]:
        return [Splice(node.value_start, node.value_end, raw)]
