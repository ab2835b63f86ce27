"""The statements that run on the way to a command, in order."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from bisector.editing.embedded import Embedded
from bisector.editing.script.syntax import Effects, Syntax, ancestors

_SEQUENCES = {"program", "compound_statement", "subshell", "do_group", "else_clause"}
_BODY_AFTER = {"if_statement": "then", "elif_clause": "then", "case_item": ")"}
_LOOPS = {"while_statement", "for_statement", "c_style_for_statement"}
BRANCHES = {"elif_clause", "else_clause", "case_item"}
_NOT_RUN = {"comment", "function_definition", *BRANCHES}


@dataclass(frozen=True)
class Step:
    """A statement on the way, or (with no node) a point that the shell is sure to pass."""

    effects: Effects
    node: Node | None = None
    certain: bool = False  # the statement has run, in this shell, whenever the command does
    start: int = 0
    joiner: str | None = None  # what follows a statement inserted at `start`, if one can be
    calls: Sequence[Node] = ()  # those of a function that is entered here


def route_to(syntax: Syntax, command: Node) -> list[Step]:
    """The statements that run on the way to a command, ending with the command itself."""
    steps = [Step(syntax.effects(command), command)]
    node, entered = command, set()
    while parent := node.parent:
        if parent.type == "function_definition":
            name = syntax.name(parent)
            calls = [call for call in syntax.commands if syntax.name(call) == name]
            if not calls or name in entered:
                return [Step(Effects(unseen=True)), *steps]
            entered.add(name)
            steps.insert(0, Step(Effects(reads=_argument_reads(syntax, calls)), calls=calls))
            if len(calls) > 1:
                return [*_steps_to_any(syntax, calls), *steps]
            node = calls[0]
            prefixes = [part for part in node.children if part.type == "variable_assignment"]
            steps[:0] = [Step(syntax.effects(prefix), prefix) for prefix in prefixes]
            continue
        steps[:0] = _steps_before(syntax, node, parent)
        if parent.type in _LOOPS:  # an earlier round may have run any part of it
            whole = syntax.effects(parent)
            steps.insert(0, Step(Effects(writes=whole.writes, unseen=whole.unseen), parent))
        node = parent
    return steps


def _argument_reads(syntax: Syntax, calls: Sequence[Node]) -> set[str]:
    arguments = [each for call in calls for each in call.children_by_field_name("argument")]
    return {name for argument in arguments for name in syntax.effects(argument).reads}


def _steps_to_any(syntax: Syntax, calls: Sequence[Node]) -> list[Step]:
    """The way to the first of several calls. What follows it up to the last may have run."""
    tops = [[call, *ancestors(call)][-2] for call in calls]
    if any(top.type == "function_definition" for top in tops):
        first, last = tops[-1].next_named_sibling, None
        while first and first.type in _NOT_RUN:
            first = first.next_named_sibling
        first = first or tops[0]
    else:
        first, last = tops[0], tops[-1]
    steps = list(_steps_before(syntax, first, syntax.nodes[0]))
    for node in syntax.nodes[0].named_children:
        reached = first.start_byte <= node.start_byte <= (last or node).start_byte
        if reached and node.type not in _NOT_RUN:
            steps.append(Step(syntax.effects(node), node))
    return steps


def exclusive(first: Node, second: Node) -> bool:
    """Whether `second` is in a later branch of the `if` or `case` that holds `first`."""
    around_first = {node.id for node in ancestors(first)}
    branch = second
    for shared in ancestors(second):
        if shared.id in around_first:
            return branch.type in BRANCHES
        branch = shared
    return False


def ends_script(syntax: Syntax, first: Node, second: Node) -> bool:
    """Whether the script exits after `first`, before it can come to `second`."""
    around_second = {node.id for node in ancestors(second)}
    for node in (first, *ancestors(first)):
        following = node.next_named_sibling
        if node.parent is None or node.parent.id in around_second:
            break
        while following and following.type not in BRANCHES and node.parent.type != "list":
            if following.type == "command" and syntax.name(following) == "exit":
                return True
            following = following.next_named_sibling
    return False


def in_background(node: Node) -> bool:
    """Whether the statement is followed by `&`."""
    return node.next_sibling is not None and node.next_sibling.type == "&"


def _steps_before(syntax: Syntax, node: Node, parent: Node) -> Iterator[Step]:
    if parent.type == "list":
        left, operator = parent.children[:2]
        if left != node:
            chained = operator.type == "&&"
            for part in _chain(left) if chained else [left]:
                yield Step(syntax.effects(part), part, certain=chained)
            if chained:
                yield Step(Effects(), start=node.start_byte, joiner=" && ")
        return
    in_body = parent.type in _SEQUENCES
    for child in parent.children:
        runs = child.is_named and child.type not in _NOT_RUN
        joiner = _joiner(syntax, child) if in_body and runs else None
        if child == node:
            yield Step(Effects(), start=child.start_byte, joiner=joiner)
            return
        if runs and not (in_body and node.type in BRANCHES):
            certain = in_body and not in_background(child) and syntax.is_certain(child)
            yield Step(syntax.effects(child), child, certain, child.start_byte, joiner)
        in_body |= child.type == _BODY_AFTER.get(parent.type)


def _chain(node: Node) -> list[Node]:
    """The parts of `a && b && c`."""
    if node.type == "list" and node.children[1].type == "&&":
        return [*_chain(node.children[0]), node.children[-1]]
    return [node]


def _joiner(syntax: Syntax, node: Node) -> str:
    document = syntax.document
    indent = document.text[document.line_start(node.start_byte) : node.start_byte]
    one_line = isinstance(document, Embedded) and "\n" not in document.text.replace("\\\n", "")
    return "\n" + indent if re.fullmatch(r"[ \t]*", indent) and not one_line else "; "
