"""A parsed script, and what each part of it may do to variables."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from bisector.editing.document import Document, EditError, refusal
from bisector.editing.embedded import Embedded
from bisector.editing.script.words import NAME

_RUNS_UNSEEN_CODE = {"source", ".", "eval"}
_ASSIGNS_ARGUMENTS = {"read", "mapfile", "readarray", "getopts", "let", "printf"}
_ASSIGNERS = {"variable_assignment", "for_statement", "declaration_command", "unset_command"}
_ARITHMETIC = {"arithmetic_expansion", "c_style_for_statement", "test_command", "subscript"}
_ASSIGNING_OPERATOR = re.compile(r"\s*(?:[-+*/%|&^]?=(?!=)|\+\+|--)")
_DECLARATIONS = {"declaration_command", "unset_command"}
_CRLF = re.compile(r"\A#!.*\r$|^[^#\n]*\r$", re.MULTILINE)
# Valid shell that the grammar rejects, and text of the same length that it accepts.
_GRAMMAR_GAPS: tuple[tuple[re.Pattern[bytes], bytes | Callable[[re.Match[bytes]], bytes]], ...] = (
    (re.compile(rb"(?<=\s)`#[^`\n]*`"), lambda comment: b"." * len(comment[0])),
    (re.compile(rb"(\bfor \w+) (do\b)"), rb"\1;\2"),
)
_HEREDOC = re.compile(r"""(?<!<)<<-?[ \t]*(?P<quote>['"\\]?)(?P<word>[A-Za-z_][\w-]*)['"]?""")
_REST_OF_COMMAND = re.compile(r"(?:\\\n|[<>]&|&>|[^\n;|&])*")
_OTHER_LANGUAGE = re.compile(r"#!.*\b(python|perl|ruby|node|fish|t?csh|pwsh)[\d.]*\b")


@dataclass
class Effects:
    """The variables that a part of a script may read and write."""

    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    unseen: bool = False  # it runs code that is not in this file, and so may write anything


@dataclass(frozen=True)
class Heredoc:
    """Where the lines of a here-document are."""

    start: int
    end: int
    after: int  # the end of its closing word
    expands: bool


def _heredoc(document: Document, opening: re.Match[str]) -> Heredoc | None:
    line_end = re.compile(r"(?<!\\)\n").search(document.text, opening.end())
    closer = re.compile(rf"(?m)^\t*{re.escape(opening['word'])}$")
    closing = line_end and closer.search(document.text, line_end.end())
    if not line_end or not closing:
        return None
    return Heredoc(line_end.end(), closing.start(), closing.end(), not opening["quote"])


def descendants(node: Node) -> Iterator[Node]:
    """The node and all below it, in source order."""
    stack = [node]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(node.named_children))


def ancestors(node: Node) -> Iterator[Node]:
    """The nodes that hold this one, innermost first."""
    while parent := node.parent:
        yield parent
        node = parent


class Syntax:
    """A shell script's syntax tree. Raises EditError if the text is not such a script."""

    def __init__(self, document: Document) -> None:
        self.document = document
        _check_is_shell(document)
        # One byte for each character makes the tree's offsets the document's.
        narrow = re.sub(r"[^\x01-\x7f]", ".", document.text).encode("ascii")
        for pattern, stand_in in _GRAMMAR_GAPS:
            narrow = pattern.sub(stand_in, narrow)
        parser = Parser(Language(tree_sitter_bash.language()))
        self._tree = parser.parse(narrow + b"\n")
        self._hidden: dict[int, Heredoc] = {}  # by the place of their <<
        if self._tree.root_node.has_error:  # the grammar rejects much that may follow a <<EOF
            self._tree = parser.parse(self._without_heredocs(narrow) + b"\n")
        self.nodes = list(descendants(self._tree.root_node))
        if self._tree.root_node.has_error:
            broken = (node for node in self.nodes if node.has_error)
            place = min(broken, key=lambda node: (node.end_byte, -node.start_byte))
            raise refusal(document, place.start_byte, "this shell syntax is not understood")
        self.commands = [node for node in self.nodes if node.type == "command"]
        self.functions: dict[str, list[Node]] = {}  # a name can be defined more than once
        for node in self.nodes:
            if node.type == "function_definition":
                self.functions.setdefault(self.name(node), []).append(node)
        self._effects: dict[int, Effects] = {}

    def _without_heredocs(self, narrow: bytes) -> bytes:
        masked, at = bytearray(narrow), 0
        while opening := _HEREDOC.search(self.document.text, at):
            at = opening.end()
            if heredoc := _heredoc(self.document, opening):
                self._hidden[opening.start()] = heredoc
                masked[opening.start() : at] = b"<".ljust(len(opening[0]), b".")
                at = heredoc.after
                masked[heredoc.start : at] = re.sub(rb".", b" ", narrow[heredoc.start : at])
        return bytes(masked)

    def heredoc(self, command: Node) -> Heredoc | None:
        """The here-document that the command reads, if it has one."""
        rest = _REST_OF_COMMAND.match(self.document.text, command.end_byte)
        opening = _HEREDOC.search(self.document.text, command.end_byte, rest.end() if rest else 0)
        return _heredoc(self.document, opening) if opening else None

    def text(self, node: Node) -> str:
        """The node's source text."""
        return self.document.text[node.start_byte : node.end_byte]

    def name(self, node: Node) -> str:
        """The name of a command, function or assigned variable."""
        name = node.child_by_field_name("name")
        return self.text(name) if name else ""

    def reached(self, node: Node) -> Iterator[Node]:
        """The node and all below it, with the functions that it calls."""
        pending, called = [node], set()
        while pending:
            for part in descendants(pending.pop()):
                yield part
                name = self.name(part) if part.type == "command" else ""
                if name in self.functions and name not in called:
                    called.add(name)
                    pending.extend(self.functions[name])

    def effects(self, node: Node) -> Effects:
        """What running `node` may do, counting the functions that it calls."""
        if node.id not in self._effects:
            effects = self._effects[node.id] = Effects()
            for part in self.reached(node):
                self._note(part, effects)
        return self._effects[node.id]

    def is_certain(self, node: Node) -> bool:
        """Whether the text is always there. An outer script may put it there only sometimes."""
        document = self.document
        return not isinstance(document, Embedded) or all(
            piece.certain for piece in document.between(node.start_byte, node.end_byte)
        )

    def _note(self, node: Node, effects: Effects) -> None:
        text = self.document.text
        if node.type == "variable_name":
            user = next(above for above in ancestors(node) if above.type != "subscript")
            name = self.text(node)
            if user.type in _ASSIGNERS:
                effects.writes.add(name)
            else:
                effects.reads.add(name)
            if user.type == "expansion":
                assigns = text.startswith(("=", ":="), node.end_byte)
            else:
                assigns = user.type != "simple_expansion" and self._assigns_in_arithmetic(node)
            if assigns:
                effects.writes.add(name)
        elif node.type == "word" and re.fullmatch(NAME, self.text(node)):
            # In arithmetic, and after `-v` in a test, a bare word names a variable.
            if any(above.type in _ARITHMETIC for above in ancestors(node)):
                effects.reads.add(self.text(node))
        elif node.type == "file_redirect" and (hidden := self._hidden.get(node.start_byte)):
            effects.reads.update(re.findall(rf"\$\{{?({NAME})", text[hidden.start : hidden.end]))
        elif node.type in _DECLARATIONS:
            for argument in map(self.text, node.named_children):
                if named := re.match(rf"""["']?({NAME})(?:\+?=|\[|["']?$)""", argument):
                    effects.writes.add(named[1])
                elif not argument.startswith("-") or argument == "-n":
                    effects.unseen = True  # export $(cat .env), or a name reference
        elif node.type == "command":
            name = self.name(node)
            effects.unseen |= name in _RUNS_UNSEEN_CODE
            if name in _ASSIGNS_ARGUMENTS and (name != "printf" or " -v" in self.text(node)):
                words = [self.text(word) for word in node.children_by_field_name("argument")]
                names = (re.match(rf"""["']?({NAME})(?:\W?=|\W*$)""", word) for word in words)
                effects.writes.update(found[1] for found in names if found)
                if name == "let":
                    effects.reads.update(re.findall(NAME, " ".join(words)))

    def _assigns_in_arithmetic(self, node: Node) -> bool:
        text = self.document.text
        before = text.endswith(("++", "--"), 0, node.start_byte)
        return before or _ASSIGNING_OPERATOR.match(text, node.end_byte) is not None


def _check_is_shell(document: Document) -> None:
    if document.encoding.startswith("utf-16"):
        raise EditError("the script is saved as UTF-16, which no shell reads. Save it as UTF-8.")
    if "\r" in document.text.strip() and "\n" not in document.text:
        raise EditError("the file's lines end in CR alone. Save it with LF.")
    if crlf := _CRLF.search(document.text):
        raise EditError(
            "the script has Windows (CRLF) line ends, which a shell takes as part of each line's "
            "last word. Convert it to LF, or use a find/replace toggle.",
            document.line_of(crlf.start()),
        )
    if other := _OTHER_LANGUAGE.match(document.text):
        raise refusal(document, 0, f"this is a {other[1]} script, not sh or bash")
