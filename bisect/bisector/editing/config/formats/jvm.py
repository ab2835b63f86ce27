"""jvm.options and its like: the JVM's options, usually one on each line."""

import re
from collections.abc import Sequence

from bisector.editing.config import values
from bisector.editing.config.formats.lines import LineFormat
from bisector.editing.config.tree import New, Node
from bisector.editing.document import EditError, Splice

# Elasticsearch puts a range of Java versions first, as in `8-13:-XX:+UseConcMarkSweepGC`.
_LINE = re.compile(r"^[ \t]*(\d+(?:-\d*)?:)?(-\S(?:.*\S)?)", re.MULTILINE)
_OPTION = re.compile(rf"-(?:{values.QUOTED}|\S|[ \t]+(?![-#\s]))*")
_SWITCH = re.compile(r"-XX:([-+]?)(\w+)")
_JOINED = r"-X(?:mx|ms|mn|ss|maxf|minf)"
_NAME = re.compile(rf"({_JOINED})|(-XX:\w+|-D[^=]+|--[\w-]+)[= ]?|(-[^:=\s]+)[:= ]?")
_SIGNS = {True: "+", False: "-"}


class JvmOptions(LineFormat):
    """A file of JVM options.

    `-Xmx2g` is `-Xmx`, `-Da=1` is `-Da`, and `-XX:+UseZGC` is `-XX:UseZGC`, set to true.
    """

    title = "JVM options"

    def parse(self) -> Node:
        root = self.whole()
        for line in _LINE.finditer(self.source):
            for option in _OPTION.finditer(self.source, *line.span(2)):
                node = root.adopt(self._option(*option.span()))
                if line[1]:
                    node.start -= len(line[1]) * (option.start() == line.start(2))
                    node.aliases += (node.name or "", *(line[1] + each for each in node.aliases))
                    node.name = f"{line[1]}{node.name}"
                if self.source[option.end() : line.end()].lstrip().startswith("#"):
                    break
        return root

    def _option(self, start: int, end: int) -> Node:
        written = self.text[start:end]
        if (switch := _SWITCH.fullmatch(written)) and switch[1]:
            node = self.entry(f"-XX:{switch[2]}", start, start + 4, (start + 4, start + 5), end)
            node.value, node.style = str(switch[1] == "+").lower(), "switch"
            node.aliases = (written, switch[2])
            return node
        head = _NAME.match(written)
        name, size = (head[head.lastindex or 0], head.end()) if head else (written, len(written))
        node = self.entry(name, start, start + len(name), (start + size, end), end)
        node.aliases = (written, re.sub(r"^-(?:D|XX:)", "", name))
        return node

    def spell(self, node: Node, value: str) -> str:
        if node.style != "switch":
            return super().spell(node, value)
        meant = {"+": True, "-": False, "1": True, "0": False}.get(value, values.truth(value))
        if value and meant is None:
            raise EditError(f"{node.name} is a switch. Give `to: true` or `to: false`.", node.line)
        return node.raw if meant is None else _SIGNS[meant]

    def assign(self, node: Node, raw: str) -> list[Splice]:
        if node.value_start == node.key_end == node.end:
            raw = _separator(node.name or "") + raw
        return [Splice(node.value_start, node.value_end, raw)]

    def new(self, parent: Node, names: Sequence[str], value: str) -> New:
        name, meant = ".".join(names), values.truth(value)
        switch = _SWITCH.fullmatch(name)
        if switch and (switch[1] or meant is not None):
            if value and (meant is None or switch[1] == "-"):
                raise EditError(
                    f"{name} is a switch. Give `key: -XX:{switch[2]}` and true or false."
                )
            sign = switch[1] if meant is None else _SIGNS[meant]
            return New(f"-XX:{switch[2]}", sign, line=f"-XX:{sign}{switch[2]}")
        return self.checked(name, value, name + (_separator(name) + value if value else ""))

    def views(self, node: Node) -> list[Node]:
        return []


def _separator(name: str) -> str:
    if re.fullmatch(_JOINED, name) or name.endswith(("=", ":")):
        return ""
    return "=" if name.startswith(("-D", "-XX:", "--")) else ":"
