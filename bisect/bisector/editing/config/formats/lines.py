"""Files with one setting on each line: redis.conf, postgresql.conf, .env, .properties."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from bisector.editing import keylines
from bisector.editing.config import layout, values
from bisector.editing.config.tree import Format, New, Node
from bisector.editing.document import USE_FIND, EditError, Splice

_WORD = re.compile(rf"""(?:{values.QUOTED}|[^\s=])+""")
_MOST_WORDS_IN_KEY = 8


class LineFormat(Format):
    """A format whose values are plain text after a key. Subclasses find the settings."""

    separator = " "  # where the file gives no example

    def entry(self, name: str, start: int, key_end: int, value: tuple[int, int], end: int) -> Node:
        """A setting, whose value has that span."""
        node = Node(self, name, start, key_end, *value, end)
        node.value, node.quote = values.unquoted(node.raw), values.quote_of(node.raw)
        return node

    def spell(self, node: Node, value: str) -> str:
        if "\n" in value or "\r" in value:
            raise EditError(f"the value for {node.name} has a line break. {USE_FIND}")
        if ending := self.text[node.value_end : node.end].strip():
            value = value.removesuffix(ending)
        if node.quote and value == node.value:
            return node.raw
        # Redis writes an empty list as `""`, and any other as several words.
        is_list = not node.value and " " in value and not self._separator_of(node).strip()
        if node.quote and values.keeps_quotes(node.value, value) and not is_list:
            return self.quoted(value, node.quote)
        return value if values.quote_of(value) else self.bare(value, node)

    def quoted(self, value: str, quote: str) -> str:
        """The value in quotes, of that kind if they can hold it."""
        if quote == "'" and "'" not in value:
            return f"'{value}'"
        return values.in_quotes(value, '"')

    def bare(self, value: str, node: Node) -> str:
        """The value where the old one had no quotes."""
        return value

    def assign(self, node: Node, raw: str) -> list[Splice]:
        if node.raw or not raw:
            return super().assign(node, raw)
        # With no value to replace, the spaces that set one apart may be missing too.
        separator = self._separator_of(node) or self.usual_style[1]
        if separator != "=" and not separator[-1].isspace():
            separator += " "
        before_comment = " " if self.text.startswith(("#", "; "), node.end) else ""
        return [Splice(node.key_end, node.value_end, separator + raw + before_comment)]

    def _separator_of(self, node: Node) -> str:
        return self.text[node.key_end : node.value_start]

    @cached_property
    def usual_style(self) -> tuple[str, str, str]:
        """What most lines have before the key, before the value, and after it."""
        styles = Counter(
            (
                "export " if self.text.startswith("export ", node.start) else "",
                re.sub(r"\s+", " ", self._separator_of(node)),
                self.text[node.value_end : node.end].strip(),
            )
            for node in self.root.walk()
            if node.kind == "value" and node.raw
        )
        if styles:
            return styles.most_common(1)[0][0]
        # A stock file may have nothing but commented-out defaults.
        hint = re.search(r"^[#; ]*[\w.-]+( ?= ?|: )\S", self.text, re.MULTILINE)
        return "", hint[1] if hint else self.separator, ""

    def new(self, parent: Node, names: Sequence[str], value: str) -> New:
        name = ".".join(names)
        prefix, separator, ending = self.usual_style
        blank = Node(self, name, 0, 0, 0, 0, 0)
        raw = self.spell(blank, value.removesuffix(ending))
        line = f"{prefix}{name}{separator}{raw}".rstrip() + ending
        return self.checked(name, raw, line)

    def checked(self, name: str, raw: str, line: str) -> New:
        """The entry for a new line, which must read as that one setting and nothing else."""
        found = [node for node in self.alone(line).walk() if node.kind == "value"]
        if len(found) != 1 or not found[0].raw.endswith(raw) or line[found[0].end :].strip():
            raise EditError(f"`{line}` would not be read as one setting of {name}. {USE_FIND}")
        return New(found[0].name, found[0].raw, line=line)

    def alone(self, line: str) -> Node:
        """The tree of a file that has only that line."""
        return self.again(line + "\n", None).root

    def rewrite(self, parent: Node, removed: Sequence[Node], added: Sequence[New]) -> list[Splice]:
        made = [layout.cut(self.text, node.start, node.end) for node in removed]
        return made + layout.insert_lines(self, len(self.text), [entry.line for entry in added])

    def views(self, node: Node) -> list[Node]:
        """Keys that take in the start of a value: `timeout connect`, `proxy_set_header Host`."""
        return [view for child in node.children if child.name for view in self._longer_keys(child)]

    def _longer_keys(self, node: Node) -> list[Node]:
        if node.kind != "value" or node.quote or node.inner:
            return []
        found, words = [], []
        for word in islice(
            _WORD.finditer(self.source, node.value_start, node.value_end), _MOST_WORDS_IN_KEY
        ):
            key_end = word.end()
            words.append(self.text[word.start() : key_end])
            is_assigned = self.text.startswith("=", key_end)
            start = key_end + 1 if is_assigned else layout.after_spaces(self.text, key_end)
            span = (min(start, node.value_end), node.value_end)
            view = self.entry(
                " ".join([node.name or "", *words]), node.start, key_end, span, node.end
            )
            view = replace(view, parent=node.parent, members=(node,), style="longer key")
            view.prefix = self.text[node.value_start : span[0]] + " " * (span[0] == key_end)
            view.aliases = (
                (f"{node.name}={' '.join(words)}",) if "=" in self._separator_of(node) else ()
            )
            found.append(view)
            if is_assigned:
                break
        return found


class Lines(LineFormat):
    """Any file of `key value`, `key = value` or `key: value` lines."""

    title = "lines of settings"

    def parse(self) -> Node:
        root = self.whole()
        for found in keylines.scan_lines(self.source):
            span = (found.value_start, found.value_end)
            node = root.adopt(self.entry(found.key, found.start, found.key_end, span, found.end))
            if found.block:
                node.refusal = "opens a block, or its value goes on over several lines"
        return root

    def alone(self, line: str) -> Node:
        # Whether `;` ends a setting depends on the file's other lines.
        root = super().alone(line)
        for node in root.children:
            if keylines.has_directives(self.text) and node.raw.endswith(";"):
                node.value_end -= 1
        return root


class Env(Lines):
    """A `.env` file, or shell variables."""

    title = "variables"
    separator = "="

    def bare(self, value: str, node: Node) -> str:
        # Docker and systemd read a value to the end of its line; only a shell stops at a space.
        is_shell = self.usual_style[0] or self.text.startswith("export ", node.start)
        splits = is_shell and re.search(r"[\s;&|<>()]", value) and "$(" not in value
        if splits or re.search(r"\s[#;]|\s// |^#", value):
            return values.in_quotes(value, '"') if "$" in value else shlex.quote(value)
        return value


class Postgresql(Lines):
    """postgresql.conf, in which anything but a number or a simple word needs quotes."""

    title = "PostgreSQL settings"
    separator = " = "

    def fold(self, name: str) -> str:
        return name.lower()

    def quoted(self, value: str, quote: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def bare(self, value: str, node: Node) -> str:
        is_simple = re.fullmatch(r"[-+]?\d+[A-Za-z]*|[A-Za-z_][\w:/-]*", value)
        return value if is_simple or values.is_number(value) else self.quoted(value, "'")


class Properties(LineFormat):
    """Java's .properties. Quotes and `#` in a value are part of it."""

    title = "Java properties"
    separator = "="
    _ENTRY = re.compile(
        r"^[ \t]*(?![#!\s])((?:\\.|[^\s=:\\])+)[ \t]*[=:]?[ \t]*((?:\\\r?\n|\\.|[^\r\n\\])*)",
        re.MULTILINE,
    )

    def parse(self) -> Node:
        root = self.whole()
        for found in self._ENTRY.finditer(self.source):
            start, end = found.start(2), found.start(2) + len(found[2].rstrip())
            name = re.sub(r"\\([ =:])", r"\1", found[1])
            root.adopt(self.entry(name, *found.span(1), (start, end), end))
        return root
