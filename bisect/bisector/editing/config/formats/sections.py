"""Files whose lines fall into sections: INI, my.cnf, systemd units and HAProxy."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from itertools import pairwise

from bisector.editing.config import layout, templates, values
from bisector.editing.config.formats.lines import LineFormat
from bisector.editing.config.tree import New, Node
from bisector.editing.document import EditError, Splice

_LINE = re.compile(r"^[ \t]*(\S(?:.*\S)?)", re.MULTILINE)
_HEADER = re.compile(r"\[+\s*(.*?)\s*\]+(?=\s*(?:[#;].*)?$)")


class Sectioned(LineFormat):
    """A format in which a header opens a section, and the next header ends it."""

    def open(self, root: Node, name: str, start: int, end: int) -> Node:
        """Adds a section, whose header has that span."""
        return root.adopt(Node(self, name, start, end, end, end, end, "map", style="header"))

    @abstractmethod
    def header(self, name: str) -> str:
        """The line that opens a new section."""

    def last_section(self) -> Node:
        last = self.root.children[-1] if self.root.children else None
        return last if last and last.kind == "map" else self.root

    def new(self, parent: Node, names: Sequence[str], value: str) -> New:
        if parent is not self.root or len(names) == 1:
            return super().new(parent, names, value)
        entry = self.new(self.whole(), names[1:], value)
        return New(names[0], children=[entry], line=self.header(names[0]))

    def rewrite(self, parent: Node, removed: Sequence[Node], added: Sequence[New]) -> list[Splice]:
        made = [layout.cut(self.text, node.start, node.end) for node in removed]
        settings = [node for node in parent.children if node.kind == "value"]
        examples = settings or [node for node in self.root.walk() if node.kind == "value"]
        indent = layout.indent_at(self.text, examples[-1].start) if examples else ""
        at = layout.next_line(self.text, settings[-1].end if settings else parent.key_end)
        at = templates.past_branches(self.text, at, parent.key_end)
        at = len(self.text) if parent is self.last_section() else at
        made += layout.insert_lines(self, at, [indent + e.line for e in added if not e.children])
        for section in (entry for entry in added if entry.children):
            lines = ["", section.line, *(indent + entry.line for entry in section.children)]
            made += layout.insert_lines(self, len(self.text), lines)
        return made


class Ini(Sectioned):
    """An INI file. A value may go on over lines that are indented further."""

    title = "INI"
    separator = " = "
    _SETTING = re.compile(r"(?:([^=]*?)[ \t]*=|([^\s:]+)[ \t]*:(?!\S*=)|(\S+))[ \t]*")
    _COLON_FIRST = re.compile(r"([^\s=:]+)[ \t]*:(?:[ \t]+|$)")
    _VALUE = re.compile(rf"(?:(?<!\w)(?:{values.QUOTED})|(?!(?<=\s)[#;]).)*")

    def parse(self) -> Node:
        section = root = self.whole()
        last: Node | None = None
        for line in _LINE.finditer(self.source):
            start, end = line.span(1)
            if line[1][0] in "#;!":
                continue
            if last and self._continues(last, start, line[1]):
                span = (last.value_start, end)
                last = section.children[-1] = self.entry(
                    last.name or "", last.start, last.key_end, span, end
                )
                last.parent = section
            elif header := _HEADER.match(line[1]):
                section, last = self.open(root, header[1], start, start + header.end()), None
                section.aliases = (header[1].replace('"', ""),)
            else:
                last = section.adopt(self._setting(start, end))
            if last and section is not root:
                section.end = last.end
        return root

    def _continues(self, last: Node, start: int, line: str) -> bool:
        if last.raw.endswith("\\") and not re.match(r"\[|[\w.-]+\s*=", line):
            return True
        depth, before = (len(layout.indent_at(self.text, at)) for at in (start, last.start))
        has_value = last.value_start > last.key_end
        # Samba and git indent keys freely, so a line that looks like a key is taken for one.
        is_key = re.match(r"\[|[\w. -]+=", line) and last.raw and not last.raw.endswith(",")
        return depth > before and has_value and ("\n" in last.raw or not is_key)

    def _setting(self, start: int, end: int) -> Node:
        source = self.source
        comment = re.compile(r"\s+[#;]").search(source, start, end)
        key_limit = comment.end() - 1 if comment else end
        head = self._COLON_FIRST.match(source, start, key_limit)
        head = head or self._SETTING.match(source, start, key_limit)
        assert head and head.lastindex
        value = self._value(head.end(), end)
        key_end = head.end(head.lastindex)
        if not value and not source[key_end : head.end()].strip():
            return self.entry(head[head.lastindex], start, key_end, (key_end, key_end), key_end)
        span = (head.end(), head.end() + len(value))
        return self.entry(head[head.lastindex], start, key_end, span, span[1])

    def _value(self, start: int, end: int) -> str:
        found = self._VALUE.match(self.source, start, end)
        return found[0].rstrip() if found else ""

    def header(self, name: str) -> str:
        return f"[{name}]"

    def fold(self, name: str) -> str:
        return name.lower()

    def is_one_name(self, parent: Node, pieces: Sequence[str]) -> bool:
        has_dots = any("." in (n.name or "") for n in parent.walk() if n.kind == "value")
        return parent is not self.root or has_dots or "php" in self.file

    def new(self, parent: Node, names: Sequence[str], value: str) -> New:
        if parent is self.root and len(names) > 2:
            names = [".".join(names[:-1]), names[-1]]
        return super().new(parent, names, value)


class MyCnf(Ini):
    """MySQL's option files. `-` and `_` are one in names, and `#` starts a comment anywhere."""

    title = "MySQL options"
    _VALUE = re.compile(rf"(?:{values.QUOTED}|[^#])*")

    def _continues(self, last: Node, start: int, line: str) -> bool:
        return False

    def fold(self, name: str) -> str:
        return name.lower().replace("-", "_").removeprefix("loose_")

    def is_one_name(self, parent: Node, pieces: Sequence[str]) -> bool:
        return parent is not self.root

    def bare(self, value: str, node: Node) -> str:
        return self.quoted(value, '"') if "#" in value else value

    def new(self, parent: Node, names: Sequence[str], value: str) -> New:
        if value or (parent is self.root and len(names) > 1):
            return super().new(parent, names, value)
        return self.checked(".".join(names), "", ".".join(names))

    def rewrite(self, parent: Node, removed: Sequence[Node], added: Sequence[New]) -> list[Splice]:
        if parent is self.root and any(not entry.children for entry in added):
            raise EditError("MySQL reads no option outside a group. Give a path, as in mysqld.KEY.")
        return super().rewrite(parent, removed, added)


class Systemd(Ini):
    """A unit or a drop-in. A value runs to the end of its line, and `\\` continues it."""

    title = "a systemd unit"
    separator = "="
    _VALUE = re.compile(r".*")

    def _continues(self, last: Node, start: int, line: str) -> bool:
        between = self.source[last.end : start]
        return last.raw.endswith("\\") and not re.search(r"\n\s*?\n", between)

    def fold(self, name: str) -> str:
        return name

    def new(self, parent: Node, names: Sequence[str], value: str) -> New:
        variable = re.fullmatch(r"Environment[.=](\w+)", ".".join(names))
        if not variable and not re.fullmatch(r"[A-Z][\w-]*", names[-1]):
            raise EditError(
                f"systemd would ignore {names[-1]!r}, as it is no directive. For a variable, give "
                "Service.Environment.NAME; for a flag, use a `flag` toggle."
            )
        if not variable:
            return super().new(parent, names, value)
        assignment = f"{variable[1]}={values.unquoted(value)}"
        raw = (
            values.in_quotes(assignment, '"')
            if re.search(r"""[\s"']""", assignment)
            else assignment
        )
        return self.checked("Environment", raw, f"Environment={raw}")


class Haproxy(Sectioned):
    """haproxy.cfg. A section is named by its whole header, as in `backend api`."""

    title = "HAProxy"
    HEADER = re.compile(
        r"(?:global|defaults|frontend|backend|listen|resolvers|peers|userlist|mailers|program|cache"
        r"|ring|http-errors|fcgi-app|log-forward|crt-store|traces|log-profile|acme)(?=\s|$)"
    )
    _CODE = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|[^#"'\\])*""")

    def parse(self) -> Node:
        section = root = self.whole()
        for line in _LINE.finditer(self.source):
            start, code = line.start(1), self._CODE.match(line[1])
            if not code or line[1][code.end() : code.end() + 1] in ('"', "'"):
                raise self.error("a quote is not closed", start)
            words, end = code[0].split(), start + len(code[0].rstrip())
            if not words or words[0].startswith("."):
                continue
            if self.HEADER.match(code[0]):
                section = self.open(root, " ".join(words[:2]), start, end)
                section.aliases = tuple(words[:2])
                continue
            key_end = start + len(words[0])
            span = (min(layout.after_spaces(self.source, key_end), end), end)
            section.adopt(self.entry(words[0], start, key_end, span, end))
            if section is not root:
                section.end = end
        return root

    def is_one_name(self, parent: Node, pieces: Sequence[str]) -> bool:
        return parent is not self.root or (" " in pieces[0] and not self.HEADER.match(pieces[0]))

    def parameters(self, node: Node, words: list[re.Match[str]]) -> list[Node]:
        """Each keyword with a number after it, as in `server a 10.0.0.1:80 maxconn 32`."""
        skipped = {"server": 2, "bind": 1, "default-server": 0}.get(node.name or "", len(words))
        return [
            self.parameter(node, words[0], key.span(), value.span())
            for key, value in pairwise(words[skipped:])
            if key[0][0].isalpha() and value[0][0].isdigit()
        ]

    def new(self, parent: Node, names: Sequence[str], value: str) -> New:
        if parent is not self.root:
            names = [re.sub(r"^(timeout|option|stats)\.", r"\1 ", ".".join(names))]
        return super().new(parent, names, value)

    def header(self, name: str) -> str:
        raise EditError(f"there is no section {name!r}. Check the path.")

    def spell(self, node: Node, value: str) -> str:
        is_switch = (node.name or "").startswith("option ") or (node.end > 0 and not node.raw)
        if is_switch and values.truth(value) is not None:
            raise EditError(
                f"{node.name} is on by being there, and takes no {value}. Give `remove: true` to "
                'take it away, or `to: ""` to add it.'
            )
        return super().spell(node, value)
