"""Files with one setting on each line: redis.conf, postgresql.conf, .env, .properties."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from bisector.editing.config import layout, values
from bisector.editing.config.formats import scanner
from bisector.editing.config.tree import Format, New, Node
from bisector.editing.document import USE_FIND, EditError, Splice

_WORD = re.compile(rf"""(?:{values.QUOTED}|\S)+""")
_ASSIGNED = re.compile(r"[A-Za-z_][\w.-]*=")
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
        if ending := "" if node.suffix else self.text[node.value_end : node.end].strip():
            value = value.removesuffix(ending)
        if node.quote and value == node.value:
            return node.raw
        if not self._separator_of(node).strip():  # nginx, Redis and sshd know no `true`
            value = values.in_words_of(node.value, value)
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
        if re.match(r"server \S+ \S", name):
            raise EditError(f"a parameter cannot be added to a server's line. {USE_FIND}")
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
        """Keys that take in the start of a value, and the parameters among a value's words."""
        found = []
        for child in node.children:
            if child.name and child.kind == "value" and not (child.quote or child.inner):
                words = list(_WORD.finditer(self.source, child.value_start, child.value_end))
                parameters = self.parameters(child, words)
                first = min((each.start for each in parameters), default=child.end)
                plain = [word for word in words[:_MOST_WORDS_IN_KEY] if word.start() < first]
                found += [*self._longer_keys(child, plain), *parameters]
        return found

    def parameters(self, node: Node, words: list[re.Match[str]]) -> list[Node]:
        """Each `name=value` among several words, as in `server a weight=2 max_fails=1`."""
        found = [(word, _ASSIGNED.match(word[0])) for word in words]
        assigned = [(word.start(), word.end(), name.end()) for word, name in found if name]
        if len(assigned) == 1 and assigned[0][0] == node.value_start:
            return []  # it is all that the line sets, so it is a longer key
        return [
            self.parameter(node, words[0], (start, start + size - 1), (start + size, end))
            for start, end, size in assigned
        ]

    def parameter(
        self, node: Node, first: re.Match[str], key: tuple[int, int], value: tuple[int, int]
    ) -> Node:
        """A view that is named by the line's key, its first word, and the parameter."""
        name, lead = self.text[slice(*key)], self.text[first.start() : first.end()]
        view = self._view(node, f"{node.name} {name}", key[1], value)
        view.start, view.style = key[0], "parameter"
        view.aliases = (
            f"{node.name} {lead} {name}",
            " ".join(self.text[node.start : key[1]].split()),
        )
        return view

    def _longer_keys(self, node: Node, words: list[re.Match[str]]) -> list[Node]:
        """`timeout connect`, `proxy_set_header Host`, `env = MODE=fast`."""
        found = []
        for word in words:
            assigned = _ASSIGNED.match(word[0])
            key_end = word.start() + assigned.end() - 1 if assigned else word.end()
            start = key_end + 1 if assigned else layout.after_spaces(self.text, key_end)
            rest = " ".join(self.text[node.value_start : key_end].split())
            span = (min(start, node.value_end), node.value_end)
            found.append(self._view(node, f"{node.name} {rest}", key_end, span))
            if "=" in self._separator_of(node):
                found[-1].aliases = (f"{node.name}={rest}",)
        return found

    def _view(self, node: Node, name: str, key_end: int, value: tuple[int, int]) -> Node:
        view = self.entry(name, node.start, key_end, value, node.end)
        view.parent, view.members, view.style = node.parent, (node,), "longer key"
        view.prefix = self.text[node.value_start : value[0]] + " " * (value[0] == key_end)
        view.suffix = self.text[value[1] : node.value_end]
        return view


class Lines(LineFormat):
    """Any file of `key value`, `key = value` or `key: value` lines."""

    title = "lines of settings"

    def parse(self) -> Node:
        root = self.whole()
        for found in scanner.scan_lines(self.source):
            span = (found.value_start, found.value_end)
            node = root.adopt(self.entry(found.key, found.start, found.key_end, span, found.end))
            if found.block:
                node.refusal = "opens a block, or its value goes on over several lines"
        return root

    def new(self, parent: Node, names: Sequence[str], value: str) -> New:
        block = parent.child(".".join(names).partition(".")[0])
        if (block and block.refusal) or self.text.lstrip().startswith("<?xml"):
            raise EditError(
                f"the file's format is not known, so no key can be put in a block of it. {USE_FIND}"
            )
        return super().new(parent, names, value)

    def alone(self, line: str) -> Node:
        # Whether `;` ends a setting depends on the file's other lines.
        root = super().alone(line)
        for node in root.children:
            if scanner.has_directives(self.text) and node.raw.endswith(";"):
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
