"""Writes a change of a container into the Compose files that define it.

The change is known only as the container gets it, with `${VARIABLES}` filled in. So it is carried
over to the text as written piece by piece, and all that it does not touch keeps its spelling.
"""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import SequenceMatcher

import yaml

from bisector.editing.config.file import ConfigFile
from bisector.editing.document import Document, EditError, Splice, spliced
from bisector.model.container import Container, ContainerEdit

_SHELL_WORD = re.compile(r"""(?:\$\{[^}]*\}|"(?:\\.|[^"\\])*"|'[^']*'|\\.|\S)+""", re.DOTALL)
_TOKEN = re.compile(r"\$\{[^}]*\}|\s+|[\w./-]+|.", re.DOTALL)
_PLAIN = re.compile(r"-{0,2}[A-Za-z/_][\w./=:@+-]*(?<!:)")

Span = tuple[int, int]


class ComposeFiles:
    """One service in the files of a project, given in the order in which Compose merges them."""

    def __init__(self, documents: Mapping[str, Document], service: str) -> None:
        self._documents = dict(documents)
        self._service = service

    def edited(self, found: Container, edit: ContainerEdit) -> dict[str, bytes]:
        """The new bytes of each file that must change. Raises EditError."""
        before = dict(self._documents)
        if edit.image == found.image:
            raise EditError(f"the files name {edit.image} already, and only that tag has moved.")
        if edit.image is not None:
            self._set(self._home("image"), ("image",), _scalar(edit.image))
        if edit.entrypoint is not None:
            self._set_words("entrypoint", found.entrypoint, edit.entrypoint)
        if edit.command is not None:
            self._set_words("command", found.command, edit.command)
        for name, value in edit.environment.items():
            self._set_variable(name, value)
        changed = [path for path, now in self._documents.items() if now != before[path]]
        for path in changed:
            self._refuse_heirs(path)
        return {path: self._documents[path].render(()) for path in changed}

    def _refuse_heirs(self, path: str) -> None:
        services = _entries(node_at(_parsed(self._documents[path].text), "services"))
        for name, node in services.items():
            if plain(node_at(node, "extends")) in (self._service, {"service": self._service}):
                raise EditError(f"{name} extends {self._service}, and would change with it.")

    def _node(self, path: str, *key: str) -> yaml.Node | None:
        return node_at(_parsed(self._documents[path].text), "services", self._service, *key)

    def _home(self, key: str) -> str:
        """The file whose word on this key counts, or else the first that has the service."""
        having = [path for path in self._documents if self._node(path, key)]
        defining = [path for path in self._documents if self._node(path)]
        if not defining:
            raise EditError(
                f"{self._service} is not written in {' or '.join(self._documents)}, but comes from "
                "a file that they include."
            )
        return having[-1] if having else defining[0]

    def _splice(self, path: str, splices: Sequence[Splice]) -> None:
        old = self._documents[path]
        self._documents[path] = Document(
            spliced(old.text, splices), old.encoding, old.errors, old.bom
        )

    def _set(self, path: str, key: tuple[str, ...], value: str | None) -> None:
        config = ConfigFile.of(self._documents[path], "compose.yaml")
        whole = ("services", self._service, *key)
        self._splice(path, config.edit(whole, value, append=value is not None).splices)

    def _set_variable(self, name: str, value: str | None) -> None:
        having = [path for path in self._documents if self._place_of(path, name)]
        if value is None and not having:
            raise EditError(
                f"{name} is not under the `environment` of {self._service}, but comes from an "
                "`env_file` or the image."
            )
        for path in having if value is None else having[-1:] or [self._home("environment")]:
            listed = self._node(path, "environment")
            text = None if value is None else json.dumps(_escaped(value), ensure_ascii=False)
            if not isinstance(listed, yaml.SequenceNode):
                self._set(path, ("environment", name), text)
            elif value is None or _PLAIN.fullmatch(f"{name}={value}"):
                self._set(path, ("environment", name), value)
            else:
                at = self._place_of(path, name) or str(len(listed.value))
                self._set(path, ("environment", at), _scalar(_escaped(f"{name}={value}")))

    def _place_of(self, path: str, name: str) -> str | None:
        """A variable's key or index under `environment`, if the file has it there."""
        node = self._node(path, "environment")
        if not isinstance(node, yaml.SequenceNode):
            return name if node_at(node, name) else None
        names = [str(item.value).partition("=")[0] for item in node.value]
        return str(names.index(name)) if name in names else None

    def _set_words(self, key: str, old: Sequence[str], new: Sequence[str]) -> None:
        path = self._home(key)
        node, document = self._node(path, key), self._documents[path]
        wanted: str | list[str]
        if isinstance(node, yaml.SequenceNode):
            wanted = _carried(old, new, [str(item.value) for item in node.value], _word)
            splices = _list_splices(document, node, wanted)
        elif node is not None and not node.tag.endswith(":null"):
            wanted = _edited_line(node.value, old, new)
            splices = _scalar_splices(document, node, wanted)
        else:
            wanted, splices = [_escaped(word) for word in new], []
        if splices and self._gives_only(document.text, splices, key, wanted):
            self._splice(path, splices)
        else:  # it is shared through an anchor, or its layout cannot hold the new words
            self._set(path, (key,), json.dumps(wanted, ensure_ascii=False))

    def _gives_only(
        self, text: str, splices: Sequence[Splice], key: str, wanted: str | list[str]
    ) -> bool:
        """Whether the splices give the service's key that value, and change no other service."""
        with suppress(EditError):
            before, after = (
                node_at(_parsed(each), "services") for each in (text, spliced(text, splices))
            )
            expected = plain(before)
            assert isinstance(expected, dict)
            expected[self._service] = {**expected[self._service], key: wanted}
            return plain(after) == expected
        return False


def _parsed(text: str) -> yaml.Node | None:
    try:
        node: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise EditError(f"it cannot be read as one YAML document ({error}).") from None
    return node


def _entries(node: yaml.Node | None) -> dict[str, yaml.Node]:
    """A mapping's values, with those that it merges in."""
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    merged: dict[str, yaml.Node] = {}
    for key, value in pairs:
        if key.value == "<<":
            for each in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                merged = _entries(each) | merged
    return merged | {str(key.value): value for key, value in pairs if key.value != "<<"}


def node_at(node: yaml.Node | None, *path: str) -> yaml.Node | None:
    """The node at the end of a path of keys."""
    for key in path:
        node = _entries(node).get(key)
    return node


def plain(node: yaml.Node | None) -> object:
    """A node as dictionaries, lists and text."""
    if isinstance(node, yaml.MappingNode):
        return {key: plain(value) for key, value in _entries(node).items()}
    if isinstance(node, yaml.SequenceNode):
        return [plain(item) for item in node.value]
    return node and node.value


def _changes(
    old: Sequence[str], new: Sequence[str], written: Sequence[str]
) -> Iterator[tuple[Span, Sequence[str], Sequence[str]]]:
    """Each change from `old` to `new`, with the span of `written` that stands for its old part."""
    places = {0: 0}
    for _, start, end, its_start, its_end in _opcodes(old, written):
        if end - start == its_end - its_start:
            places |= {start + n: its_start + n for n in range(end - start)}
        places[end] = its_end
    for tag, start, end, new_start, new_end in _opcodes(old, new):
        if tag != "equal":
            if start not in places or end not in places:
                raise EditError("that part of the command comes from a variable.")
            yield (places[start], places[end]), old[start:end], new[new_start:new_end]


def _opcodes(a: Sequence[str], b: Sequence[str]) -> Sequence[tuple[str, int, int, int, int]]:
    return SequenceMatcher(None, a, b, autojunk=False).get_opcodes()


def _carried(
    old: Sequence[str],
    new: Sequence[str],
    written: Sequence[str],
    rewrite: Callable[[str, str, str], str],
) -> list[str]:
    """`written`, changed as `old` was. A piece that replaces one goes through `rewrite`."""
    result = list(written)
    for (start, end), gone, added in reversed(list(_changes(old, new, written))):
        paired = min(len(gone), len(added)) if len(gone) == end - start else 0
        rewritten = map(rewrite, gone[:paired], added, written[start:end])
        result[start:end] = [*rewritten, *map(_escaped, added[paired:])]
    return result


def _word(old: str, new: str, written: str) -> str:
    """One word, such as the script of `sh -c`, with the variables in its other parts kept."""
    if written == _escaped(old):
        return _escaped(new)
    tokens = (
        _TOKEN.findall(old),
        _TOKEN.findall(new),
        re.findall(rf"\$\$|\$\w+|{_TOKEN.pattern}", written, re.DOTALL),
    )
    return "".join(_carried(*tokens, lambda _, token, __: _escaped(token)))


def _escaped(text: str) -> str:
    return text.replace("$", "$$")


def _edited_line(line: str, old: Sequence[str], new: Sequence[str]) -> str:
    """A command that is written as one string, which Compose splits as a shell would."""
    found = list(_SHELL_WORD.finditer(line))
    written = [
        "".join(shlex.split(each[0])) if {*"'\"\\"} & {*each[0]} else each[0] for each in found
    ]
    wanted = _carried(old, new, written, _word)
    splices = []
    for tag, start, end, new_start, new_end in _opcodes(written, wanted):
        words = " ".join(map(shlex.quote, wanted[new_start:new_end]))
        after = found[start - 1].end() if start else 0
        if tag == "insert":
            splices.append(Splice(after, after, f" {words}" if start else f"{words} "))
        elif tag == "delete":
            splices.append(Splice(after, found[end - 1].end(), ""))
        elif tag == "replace" and len(wanted[new_start:new_end]) == end - start:
            for each, word in zip(found[start:end], wanted[new_start:new_end], strict=True):
                is_simple = each[0][0] == each[0][-1] == '"' and not {*'"\\'} & {*word}
                splices.append(
                    Splice(*each.span(), f'"{word}"' if is_simple else shlex.quote(word))
                )
        elif tag == "replace":
            splices.append(Splice(found[start].start(), found[end - 1].end(), words))
    return spliced(line, splices)


def _scalar(text: str) -> str:
    is_plain = _PLAIN.fullmatch(text) and yaml.safe_load(text) == text
    return text if is_plain else json.dumps(text, ensure_ascii=False)


def _scalar_splices(document: Document, node: yaml.Node, wanted: str) -> list[Splice]:
    """Changes a string word by word, so that one which is folded over lines stays so."""
    start, end = node.start_mark.index, node.end_mark.index
    source = document.text[start:end]
    style = getattr(node, "style", None)
    first = source.find("\n") if style in ("|", ">") else int(bool(style))
    found = list(re.compile(r"\S+").finditer(source, first, len(source) - (style in ("'", '"'))))
    old, new = node.value.split(), wanted.split()
    if len(found) != len(old) or not found:
        return []

    def spelled(words: Sequence[str]) -> str:
        text = " ".join(words)
        if style == '"':
            return json.dumps(text, ensure_ascii=False)[1:-1]
        return text.replace("'", "''") if style == "'" else text

    splices = []
    for tag, at, upto, new_at, new_upto in _opcodes(old, new):
        words, after = (
            spelled(new[new_at:new_upto]),
            found[at - 1].end() if at else found[0].start(),
        )
        if tag == "insert":
            splices.append(Splice(start + after, start + after, f" {words}" if at else f"{words} "))
        elif tag == "delete":
            splices.append(Splice(start + after, start + found[upto - 1].end(), ""))
        elif tag == "replace":
            splices.append(Splice(start + found[at].start(), start + found[upto - 1].end(), words))
    return splices


def _list_splices(document: Document, node: yaml.Node, wanted: Sequence[str]) -> list[Splice]:
    """Changes a list item by item, so that the others keep their comments."""
    items, text = node.value, document.text
    if not items:
        return []
    is_flow = getattr(node, "flow_style", False)
    spans = [(item.start_mark.index, item.end_mark.index) for item in items]
    dash = re.match(r"[ \t]*- +|", text[document.line_start(spans[0][0]) :])
    between = ", " if is_flow else document.newline + (dash[0] if dash else "")

    def line_end(offset: int) -> int:
        rest = re.compile(r"(?<=\n)|[^\r\n]*").match(text, offset)
        return offset if is_flow or not rest else len(text[: rest.end()].rstrip("\r\n"))

    splices: list[Splice] = []
    for tag, at, upto, new_at, new_upto in _opcodes([item.value for item in items], wanted):
        words = wanted[new_at:new_upto] if tag != "equal" else []
        is_quoted = is_flow or items[min(at, len(items) - 1)].style == '"'
        spelled = [json.dumps(w, ensure_ascii=False) if is_quoted else _scalar(w) for w in words]
        paired = min(upto - at, len(words))
        for index in range(paired):
            item, word = items[at + index], words[index]
            in_part = _scalar_splices(document, item, word) if " " in item.value else []
            splices += in_part or [Splice(*spans[at + index], spelled[index])]
        if tag != "equal" and (words[paired:] or at + paired < upto):
            if at + paired == 0:
                first = spans[upto][0] if upto < len(spans) else spans[-1][1]
                added = "".join(word + between for word in spelled)
                splices.append(Splice(spans[0][0], first, added))
            else:
                added = "".join(between + word for word in spelled[paired:])
                after, last = line_end(spans[at + paired - 1][1]), line_end(spans[upto - 1][1])
                splices.append(Splice(after, last, added))
    return splices
