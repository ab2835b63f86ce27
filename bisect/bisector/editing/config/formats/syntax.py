"""Runs a tree-sitter grammar, and gives its positions in characters."""

from collections.abc import Callable
from itertools import accumulate

import tree_sitter

from bisector.editing.config.tree import Format


def character_offsets(text: str) -> Callable[[int], int]:
    """A function from offsets in the text's UTF-8 bytes to offsets in the text."""
    if text.isascii():
        return lambda offset: offset
    sizes = (len(character.encode(errors="replace")) for character in text)
    return {at: index for index, at in enumerate(accumulate(sizes, initial=0))}.__getitem__


class Syntax:
    """A text's syntax tree. Raises ParseError at the first thing that the grammar does not know."""

    def __init__(self, format: Format, language: object, source: str) -> None:
        parser = tree_sitter.Parser(tree_sitter.Language(language))
        self.root = parser.parse(source.encode(errors="replace")).root_node
        self._offset = character_offsets(source)
        if self.root.has_error:
            node = self.root
            while faulty := [child for child in node.children if child.has_error]:
                node = faulty[0]
            raise format.error("the syntax is broken", self.span(node)[0])

    def span(self, node: tree_sitter.Node) -> tuple[int, int]:
        """Where the node starts and ends."""
        return self._offset(node.start_byte), self._offset(node.end_byte)


def parts(node: tree_sitter.Node) -> list[tree_sitter.Node]:
    """A node's children, without punctuation and comments."""
    return [child for child in node.named_children if child.type != "comment"]
