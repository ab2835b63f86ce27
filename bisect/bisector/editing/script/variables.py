"""Reads and edits the shell variables that a launch inherits.

The assignment in force is edited where it stands. Where none is sure to be in force (after a
`source`, or an assignment in a branch), a new line after the last doubt settles the matter.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from bisector.editing.document import EditError, Splice, Splices, refusal
from bisector.editing.script.route import Step
from bisector.editing.script.scope import Part, Scope
from bisector.editing.script.syntax import Syntax, descendants
from bisector.editing.script.words import meaning, quote, unquote, word_end

_PLAIN_DECLARATION = re.compile(r"(?:export|readonly|local|(?:declare|typeset)(?: +-[rxg]+)*) +\w")
_EXPORTS = re.compile(r"export +\w|(?:declare|typeset|local)(?: +-\w+)* +-\w*x")
_RESTRICTS = re.compile(r"readonly|(?:declare|typeset|local)(?: +-\w+)* +-\w*[rilunaA]")
_EXPORT_ALL = re.compile(r"\bset +(?:([-+])\w*a\w*|([-+])o +allexport)\b")
_RAY_START = re.compile(r"(?s)(?!echo|printf).*\bray start\b")
_SOURCES_A_SCRIPT = re.compile(r"(?:source|\.) (?!.*(?:conda|profile|activate)).*\.(?:ba)?sh\b")
_COMMANDS = ("command", "declaration_command")
_ONLY_LOOK = {"[", "test", ":", "echo", "printf", "exit", "return"}


@dataclass(frozen=True)
class _Assignment:
    """One `NAME=value` in a script, and its offsets."""

    statement: Node
    start: int
    equals: int
    end: int
    source: str  # of the value


class ScriptVariables:
    """The shell's variables at one launch, which is the last of `steps`."""

    def __init__(self, syntax: Syntax, steps: Sequence[Step], scope: Scope) -> None:
        self._syntax = syntax
        self._steps = steps
        self._scope = scope

    def names(self) -> list[str]:
        """The names of the variables that the script sets."""
        return [name for step in self._steps[:-1] for name in sorted(step.effects.writes)]

    def get(self, name: str) -> "ScriptVariable":
        """The variable of this name, whether or not the script sets it."""
        return ScriptVariable(self._syntax, self._steps, self._scope, name)


def _before_workers(syntax: Syntax, steps: Sequence[Step]) -> list[int]:
    """The steps that may lead to `ray start`: Ray's workers get their environment from it."""
    starts = {node for node in syntax.commands if _RAY_START.match(syntax.text(node))}
    statements = [
        node.start_byte
        for node in syntax.nodes[0].named_children
        if starts and starts.intersection(syntax.reached(node))
    ]
    return [
        index
        for index, step in enumerate(steps)
        if (step.joiner and step.start in statements)
        or (starts and step.node and starts.intersection(syntax.reached(step.node)))
    ]


class ScriptVariable:
    """One shell variable, as a launch inherits it."""

    def __init__(self, syntax: Syntax, steps: Sequence[Step], scope: Scope, name: str) -> None:
        self._syntax = syntax
        self._document = syntax.document
        self._steps = steps
        self._scope = scope
        self._name = name
        self._launch = len(self._steps) - 1
        self._writers = [
            index
            for index, step in enumerate(self._steps[:-1])
            if step.effects.unseen or (name in step.effects.writes and not self._only_exports(step))
        ]

    def read(self) -> list[str | None]:
        """The values that it may have at the launch. None stands for not set by the script."""
        values = self._scope.get(self._name).values
        if values is None:
            return ["(worked out by the script)"]
        if self._has_default():
            values = tuple(filter(None, values)) or values
        return [" ".join(map(self._given, value)) if value else None for value in values]

    def _has_default(self) -> bool:
        """Whether the script's last word on it is `: "${NAME:=...}"`, which every run passes."""
        step = self._steps[self._writers[-1]] if self._writers else None
        if step is None or step.node is None or step.node.type != "command" or not step.certain:
            return False
        return bool(re.match(rf""": +"?\$\{{{self._name}:?=""", self._syntax.text(step.node)))

    def _given(self, part: Part) -> str:
        source = self._syntax.text(part.node)
        if part.node.type == "expansion":
            return source
        return meaning(source.partition("=")[2])

    @property
    def is_used(self) -> bool:
        """Whether the script itself reads the variable on its way to the launch."""
        return any(self._uses(step) for step in self._steps)

    @property
    def is_decided(self) -> bool:
        """Whether the script may put a value of its own in place of an inherited one."""
        return bool(self._writers)

    @property
    def is_unset(self) -> bool:
        """Whether the last thing that the script does to it is `unset`."""
        return bool(self._writers) and self._unsets(self._steps[self._writers[-1]])

    @property
    def is_local(self) -> bool:
        """Whether the script gives it a value, and has no line that may export it."""
        if not self._writers or self.is_unset or self._steps[self._writers[-1]].effects.unseen:
            return False
        named = re.compile(rf"\s{re.escape(self._name)}(?![^\s=+])")
        texts = (self._syntax.text(n) for n in self._syntax.nodes if n.type in _COMMANDS)
        return not any(
            _EXPORT_ALL.match(text) or (_EXPORTS.match(text) and named.search(text))
            for text in texts
        )

    def set(self, value: str) -> Splices:
        """Gives the value to the script's own uses of the variable, and to the launch."""
        users = [
            index
            for index, step in enumerate(self._steps)
            if self._uses(step) or self._is_sourced_after_it(index) or index == self._launch
        ]
        users = sorted([*users, *_before_workers(self._syntax, self._steps)])
        first_users = {self._last_writer(index): index for index in reversed(users)}
        around = [
            splice
            for writer, user in first_users.items()
            for splice in self._set_between(writer, user, value)
        ]
        within = [
            splice
            for index in users
            if index in self._writers and not self._assignment(self._steps[index])
            for splice in self._set_within(self._steps[index], value)
        ]
        return (*around, *within)

    def _uses(self, step: Step) -> bool:
        """Whether the step reads the variable for more than to work out its next value."""
        if self._name not in step.effects.reads:
            return False
        if self._name not in step.effects.writes or step is self._steps[-1] or step.node is None:
            return True
        if self._assignment(step):
            return False
        commands = (node for node in descendants(step.node) if node.type == "command")
        acts = any(self._syntax.name(node) not in _ONLY_LOOK for node in commands)
        return acts or step.effects.writes != {self._name}

    def _is_sourced_after_it(self, index: int) -> bool:
        """A script that is sourced after the variable was set may build the command from it."""
        node, writer = self._steps[index].node, self._last_writer(index)
        sources = node is not None and _SOURCES_A_SCRIPT.match(self._syntax.text(node))
        return bool(sources and writer >= 0 and self._assignment(self._steps[writer]))

    def _set_within(self, step: Step, value: str) -> Iterator[Splice]:
        """A branch or a function that sets the variable may go on to use it."""
        for node in self._syntax.reached(step.node) if step.node else ():
            equals = node.start_byte + len(self._name)
            if self._assigns(node) and re.match(
                r"=(?!\()", self._document.text[equals : equals + 2]
            ):
                end = word_end(self._document, equals)
                like = self._document.text[equals + 1 : end]
                yield from self._document.change(equals, end, f"={quote(value, like)}")

    def remove(self, *, always: bool = False) -> Splices:
        """Writes `unset`: deleting the line would let an inherited value through."""
        writer = self._last_writer(self._launch)
        last = self._steps[writer]
        if writer < 0 and not always:
            return ()
        if writer >= 0 and self._unsets(last):
            return ()
        if self._name in self._steps[-1].effects.reads:
            raise self._refuse(self._steps[-1], f"the server's command uses ${self._name}")
        self._check_unrestricted()
        unset = f"unset {self._name}"
        readers = [
            index
            for index in range(writer + 1, self._launch)
            if self._name in self._steps[index].effects.reads
        ]
        assignment = self._assignment(last) if writer >= 0 else None
        if assignment and not readers and self._alone(assignment):
            return (Splice(assignment.statement.start_byte, assignment.end, unset),)
        return self._insert(max([writer, *readers]), self._launch, unset)

    def _set_between(self, writer: int, user: int, value: str) -> Splices:
        assignment = self._assignment(self._steps[writer]) if writer >= 0 else None
        if assignment is None:
            self._check_unrestricted()
            return self._insert(writer, user, f"export {self._name}={quote(value)}")
        unchanged = unquote(assignment.source) == (value, True)
        source = assignment.source if unchanged else quote(value, like=assignment.source)
        edit = self._document.change(assignment.equals, assignment.end, f"={source}")
        if self._is_exported(writer):
            return edit
        if assignment.statement.type == "variable_assignment":
            line = f"export {self._name}={source}"
            return self._document.change(assignment.start, assignment.end, line)
        return (*edit, *self._insert(writer, user, f"export {self._name}"))

    def _last_writer(self, before: int) -> int:
        return max((index for index in self._writers if index < before), default=-1)

    def _assigns(self, node: Node) -> bool:
        return node.type == "variable_assignment" and self._syntax.name(node) == self._name

    def _assignment(self, step: Step) -> _Assignment | None:
        """The step's plain `NAME=value`, if it is sure to have run."""
        statement = step.node
        if statement is None or not step.certain or step.effects.unseen:
            return None
        if statement.type == "variable_assignments" or (
            statement.type == "declaration_command"
            and _PLAIN_DECLARATION.match(self._syntax.text(statement))
        ):
            parts = statement.named_children
        else:
            parts = [statement]
        node = next(filter(self._assigns, reversed(parts)), None)
        if node is None:
            return None
        equals = node.start_byte + len(self._name)
        if self._document.text[equals] != "=" or self._document.text.startswith("=(", equals):
            return None
        end = word_end(self._document, equals)
        source = self._document.text[equals + 1 : end]
        return _Assignment(statement, node.start_byte, equals, end, source)

    def _unsets(self, step: Step) -> bool:
        if step.node is None or step.node.type != "unset_command":
            return False
        words = self._syntax.text(step.node).split()
        return step.certain and self._name in words and "-f" not in words

    def _alone(self, assignment: _Assignment) -> bool:
        statement = assignment.statement
        return statement.type == "variable_assignment" or statement.named_child_count == 1

    def _only_exports(self, step: Step) -> bool:
        """`export NAME`, which leaves the value as it is."""
        return (
            step.node is not None
            and self._exports(step)
            and not re.search(rf"{self._name}\+?=", self._syntax.text(step.node))
        )

    def _exports(self, step: Step) -> bool:
        return (
            step.node is not None
            and step.node.type == "declaration_command"
            and self._name in step.effects.writes
            and _EXPORTS.match(self._syntax.text(step.node)) is not None
        )

    def _is_exported(self, writer: int) -> bool:
        exported = export_all = False
        for index, step in enumerate(self._steps[:-1]):
            if index > writer and index in self._writers:
                break
            if step.node and (option := _EXPORT_ALL.search(self._syntax.text(step.node))):
                on = "-" in option.groups()
                export_all = on and step.certain and step.node.type == "command"
            if step.certain and self._exports(step):
                exported = True
            elif index in self._writers:
                exported = (exported or export_all) and self._assignment(step) is not None
        return exported

    def _check_unrestricted(self) -> None:
        for node in self._syntax.nodes:
            if (
                node.type == "declaration_command"
                and _RESTRICTS.match(self._syntax.text(node))
                and self._name in self._syntax.effects(node).writes
            ):
                reason = f"{self._name} is declared read-only or with a type"
                raise refusal(self._document, node.start_byte, reason)

    def _insert(self, after: int, before: int, statement: str) -> Splices:
        """Adds a statement between two steps, as late as it can have a line of its own."""
        places = [
            step for step in self._steps[before : after if after >= 0 else None : -1] if step.joiner
        ]
        if not places:
            reason = f"there is no place before this command where {self._name} could be set"
            raise self._refuse(self._steps[before], reason)
        place = next((step for step in places[:2] if "\n" in str(step.joiner)), places[0])
        return self._document.change(place.start, place.start, f"{statement}{place.joiner}")

    def _refuse(self, step: Step, reason: str) -> EditError:
        return refusal(self._document, step.node.start_byte if step.node else step.start, reason)
