"""A config file, whose settings are read, listed and edited by their paths."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from bisector.editing.config import detection, embedding, planning, templates
from bisector.editing.config.checking import checked_splices
from bisector.editing.config.formats.json import Json
from bisector.editing.config.formats.yaml import copied_from
from bisector.editing.config.paths import Paths, shown
from bisector.editing.config.tree import Changes, Format, Key, Node, ParseError
from bisector.editing.document import USE_FIND, Document, EditError, Splice, spliced

MAX_SIZE = 4 << 20  # characters


class ConfigFile:
    """A document, parsed. `ConfigFile.of` tells the format and makes one."""

    def __init__(self, document: Document, format: Format, doubt: str = "") -> None:
        """`doubt` says why the file was read by lines, and not as what it seems to be."""
        self.document = document
        self.format = format
        self.doubt = doubt
        embedding.embed(format)
        self.paths = Paths(format.root)

    @staticmethod
    @lru_cache(maxsize=32)
    def of(document: Document, name: str = "") -> "ConfigFile":
        """Parses a file. Its name, or whole path, helps to tell the format. Raises EditError."""
        if len(document.text) > MAX_SIZE:
            raise EditError(
                f"keys are found only in files of up to {MAX_SIZE >> 20} MB. {USE_FIND}"
            )
        if "\0" in document.text:
            raise EditError("the file is not text, or is UTF-16 with no mark. Save it as UTF-8.")
        if "\r" in document.text.strip() and "\n" not in document.text:
            raise EditError("the file's lines end in CR alone. Save it with LF or CRLF.")
        return ConfigFile(document, *detection.parse(document.text, name))

    @staticmethod
    def of_json(text: str) -> "ConfigFile":
        """Parses a JSON text, such as a flag's value. Raises EditError if it is none."""
        try:
            return ConfigFile(Document(text), Json(text))
        except ParseError as error:
            raise EditError(f"the value is not JSON: {error.message}.") from None

    def read(self, key: Key, *, append: bool = False) -> str | None:
        """The value as it is written, quotes included, or None if it is not set."""
        node = self.paths.only(key, append)
        return written(node) if node else None

    def edit(self, key: Key, value: str | None, *, append: bool = False) -> "Edit":
        """Sets the key, or removes it if `value` is None. Raises EditError if that is not safe."""
        return Edit(self, key, value, append)

    def edited(self, flips: Iterable[tuple[Key, str | None]], *, append: bool = False) -> str:
        """The whole text, with these keys set or removed."""
        edits = [self.edit(key, value, append=append) for key, value in flips]
        return spliced(self.document.text, [splice for edit in edits for splice in edit.splices])


def written(node: Node) -> str:
    """A node's value for people, and for a toggle that would put it back."""
    if node.style == "switch" or node.quote in ("|", ">") or (node.prefix and node.format.typed):
        return node.value.rstrip("\n")
    return node.raw


class Edit:
    """One setting's change, proved by parsing the result.

    Its `splices` can be rendered with those of any other edits that they do not `overlap`.
    """

    def __init__(self, file: ConfigFile, key: Key, value: str | None, append: bool) -> None:
        self._file = file
        self._request = (key, value, append)
        # With no tree, only a bare key can be added, and only where no bracket closes the file.
        is_bare = append and "." not in shown(key) and not file.document.text.rstrip().endswith("}")
        if file.doubt and not file.paths.find(key) and not is_bare:
            raise EditError(f"{file.doubt}, and no line sets {shown(key)!r}. {USE_FIND}")
        self._planned = planning.plan(file.paths, key, value, append)
        made = self._splices(self._planned.changes)
        self.splices = tuple(replace(splice, edit=self) for splice in made)
        doubts = list(self._planned.doubts)
        if file.doubt:
            doubts.append(f"{file.doubt}, so {shown(key)} is edited as a line. Check the diff.")
        if made and (opened := templates.open_branches(file.document.text, made[-1].start)):
            line = file.document.line_of(opened[-1])
            doubts.append(f"{shown(key)} is in a branch (line {line}), which may not be taken.")
        self.warning = " ".join(doubts) or None

    def _splices(self, changes: Changes) -> list[Splice]:
        if not changes.nodes:
            return []
        document = self._file.document
        made = (_narrowed(document.text, s) for s in checked_splices(self._file.format, changes))
        return [each for s in made for each in document.change(s.start, s.end, s.text)]

    def _in(self, file: ConfigFile) -> "Edit":
        """The same edit, of the nodes of that parse of the file."""
        return self if file is self._file else Edit(file, *self._request)

    @cached_property
    def _reach(self) -> "_Reach":
        changes = self._planned.changes
        replaced = {*changes.sets, *changes.removes}
        needed = {*changes.adds, *(each for node in changes.nodes for each in node.ancestors())}
        tops = [copied_from(node) for node in (*replaced, *needed) if node.origin]
        copies = [each for top in tops if top not in replaced for each in top.walk()]
        return _Reach(replaced, needed, {node for each in copies for node in each.origins()})

    def clashes(self, other: "Edit") -> bool:
        """Whether both change one setting, or one replaces what holds the other."""
        other = other._in(self._file)
        if self._planned.changes == other._planned.changes:
            return False
        mine, theirs = self._planned.added, other._planned.added
        if mine and theirs and mine[0] is theirs[0]:
            fold = mine[0].format.fold
            is_same = all(fold(a) == fold(b) for a, b in zip(mine[1], theirs[1], strict=False))
            # Two keys of one new item would each bring an item of their own.
            if is_same or (mine[0].kind == "list" and mine[1][0] == theirs[1][0]):
                return True
        return self._reach.disturbs(other._reach) or other._reach.disturbs(self._reach)

    def joined(self, others: Sequence["Edit"]) -> list[Splice]:
        """The splices for all at once, proved like those of one."""
        edits = [self, *(other._in(self._file) for other in others)]
        changes = Changes()
        for index, edit in enumerate(edits):
            if rival := next((each for each in edits[:index] if each.clashes(edit)), None):
                keys = " and ".join(shown(each._request[0]) for each in (rival, edit))
                raise EditError(f"the edits of {keys} change the same text. Keep only one.")
            if all(each._planned.changes != edit._planned.changes for each in edits[:index]):
                changes.update(edit._planned.changes)
        return self._splices(changes)


@dataclass(frozen=True)
class _Reach:
    """The nodes that an edit depends on."""

    replaced: set[Node]  # set or removed
    needed: set[Node]  # that hold what it changes
    copied: set[Node]  # under an anchor, and written out again in place of an alias

    def disturbs(self, other: "_Reach") -> bool:
        return bool(
            self.replaced & (other.replaced | other.needed)
            or other.copied & (self.replaced | self.needed)
        )


def _narrowed(text: str, splice: Splice) -> Splice:
    """Without the whole lines that it leaves as they are, at either end."""
    old, new = (each.splitlines(True) for each in (text[splice.start : splice.end], splice.text))
    start, end = splice.start, splice.end
    while len(old) > 1 and len(new) > 1 and old[0] == new[0]:
        start += len(old.pop(0))
        del new[0]
    while len(old) > 1 and len(new) > 1 and old[-1] == new[-1]:
        end -= len(old.pop())
        del new[-1]
    return Splice(start, end, "".join(new))
