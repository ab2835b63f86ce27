"""nginx's configuration, split into words by the rules of its own reader."""

import re
from collections.abc import Sequence

from bisector.editing.config import layout, values
from bisector.editing.config.formats.lines import LineFormat
from bisector.editing.config.tree import New, Node
from bisector.editing.document import EditError, Splice

# Inside a word, `#`, `}` and quotes are ordinary characters, and so is the `{` of `${name}`.
_TOKEN = re.compile(
    r"""(?:\s|\#[^\n]*)*+
    ( [;{}] | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' | (?!["'])(?:\\.|\$\{|[^\s;{\\])+ | \Z )""",
    re.VERBOSE | re.DOTALL,
)
_LUA = re.compile(
    r"""(?:--)?\[(=*)\[(?s:.*?)\]\1\]|--.*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[{}]"""
)
_BLOCKS = re.compile(r"http|events|stream|mail|server|(?:location|upstream|map|if|geo) .*")


class Nginx(LineFormat):
    """An nginx config file. A block is named by its words, as in `location /api`."""

    title = "nginx"
    usual_style = ("", " ", ";")

    def parse(self) -> Node:
        block = root = self.whole()
        words: list[re.Match[str]] = []
        at = 0
        while (token := _TOKEN.match(self.source, at)) and token[1]:
            at = token.end()
            if token[1] not in ";{}":
                words.append(token)
                continue
            if (token[1] == "}") == bool(words) or (token[1] == "}" and not block.parent):
                raise self.error(f"unexpected `{token[1]}`", token.start(1))
            if token[1] == "}":
                block.value_end = block.end = at
                block = block.parent or root
            elif token[1] == ";":
                block.adopt(self._directive(words, at))
            elif words[0][1].endswith("_by_lua_block"):
                at = self._after_lua(at)
                block.adopt(self._directive(words, at)).refusal = "is a block of Lua"
            else:
                block = block.adopt(self._block(words, at))
            words = []
        if not token:
            raise self.error("a quote is not closed", at)
        if words or block is not root:
            raise self.error("a `;` or a `}` is missing at the end", at)
        return root

    def _directive(self, words: list[re.Match[str]], end: int) -> Node:
        start, key_end = words[0].span(1)
        span = (words[1].start(1), words[-1].end()) if words[1:] else (key_end, key_end)
        return self.entry(values.unquoted(self.text[start:key_end]), start, key_end, span, end)

    def _block(self, words: list[re.Match[str]], opened: int) -> Node:
        name = " ".join(self.text[word.start(1) : word.end()] for word in words)
        node = Node(self, name, words[0].start(1), words[-1].end(), opened - 1, 0, 0, "map")
        node.aliases = (words[0][1], " ".join(values.unquoted(word[1]) for word in words))
        node.style = "braces"
        return node

    def _after_lua(self, at: int) -> int:
        depth = 1
        for piece in _LUA.finditer(self.source, at):
            depth += (piece[0] == "{") - (piece[0] == "}")
            if not depth:
                return piece.end()
        raise self.error("a block of Lua is not closed", at)

    def bare(self, value: str, node: Node) -> str:
        return value if value or not node.raw else '""'

    def is_one_name(self, parent: Node, pieces: Sequence[str]) -> bool:
        is_table = (parent.name or "").startswith(("map ", "geo "))
        return is_table or (" " in pieces[0] and not _BLOCKS.fullmatch(pieces[0]))

    def new(self, parent: Node, names: Sequence[str], value: str) -> New:
        if len(names) > 1:
            raise EditError(f"there is no block {names[0]!r} there. Check the path.")
        return super().new(parent, names, value)

    def rewrite(self, parent: Node, removed: Sequence[Node], added: Sequence[New]) -> list[Splice]:
        if parent is self.root:
            return super().rewrite(parent, removed, added)
        text, brace = self.text, parent.end - 1
        made = [layout.cut(text, node.start, node.end) for node in removed]
        if not layout.starts_line(text, brace):
            space = "" if text[brace - 1].isspace() else " "
            inline = "".join(f"{entry.line} " for entry in added)
            return [*made, Splice(brace, brace, space + inline)] if added else made
        # Last in the block: `keepalive`, for one, must follow the balancing method.
        example = next((c for c in parent.children if layout.starts_line(text, c.start)), None)
        indent = layout.indent_at(text, example.start if example else brace)
        indent += "" if example else "    "
        lines = [indent + entry.line for entry in added]
        return made + layout.insert_lines(self, layout.line_start(text, brace), lines)
