"""What each variable may hold when the script reaches a command.

The script is followed, never run. Branches that assign a variable give it several possible values.
What only some branches append is kept on one value and marked, so that ten optional flags do not
make a thousand values.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from bisector.editing.script.route import BRANCHES, Step, in_background
from bisector.editing.script.syntax import Syntax, descendants
from bisector.editing.script.words import NAME

ARGUMENTS = "@"  # the positional arguments are followed like an array of this name
_MOST_VALUES = 64
_FEW_VALUES = 8
_IN_ORDER = {"compound_statement", "declaration_command", "variable_assignments", "else_clause"}
_OWN_SHELL = {"subshell", "pipeline", "command_substitution", "process_substitution"}


@dataclass(frozen=True, eq=False)
class Part:
    """What one assignment gave to a variable."""

    node: Node  # NAME=..., ${NAME:=...}, `set -- ...`, or the call of a function
    scope: "Scope"  # in which it was expanded
    appends: bool = False
    skip: int = 0  # the length of a leading reference to the variable itself
    certain: bool = True


Value = tuple[Part, ...]  # empty while the script has not set it


@dataclass(frozen=True)
class Held:
    """The values that a variable may have. None if it gets one in a way that is not followed."""

    values: tuple[Value, ...] | None = ((),)
    doubted: bool = False  # code in another file has run since, and may have changed it


@dataclass(frozen=True, eq=False)
class Scope:
    """The variables that the script has set so far."""

    held: Mapping[str, Held] = field(default_factory=dict)

    def get(self, name: str) -> Held:
        """What `name` may hold."""
        return self.held.get(name, Held())

    def setting(self, changes: Mapping[str, Held]) -> "Scope":
        """This scope after `changes`."""
        return Scope({**self.held, **changes}) if changes else self


class Scopes:
    """Works out the scope at any command of one script."""

    def __init__(self, syntax: Syntax) -> None:
        self._syntax = syntax
        self._start = Scope({ARGUMENTS: Held(None)})
        self._after: dict[tuple[Scope, int, bool], Scope] = {}
        self._running: set[str] = set()

    def at(self, steps: Sequence[Step]) -> Scope:
        """The scope in which the last of `steps` begins."""
        scope = self._start
        for step in steps[:-1]:
            if step.calls:
                given = Held(tuple((Part(call, scope),) for call in step.calls))
                scope = scope.setting({ARGUMENTS: given})
            elif step.node:
                key = (scope, step.node.id, step.certain)
                if key not in self._after:
                    self._after[key] = self._run(step.node, scope, step.certain)
                scope = self._after[key]
        return scope

    def _run(self, node: Node, scope: Scope, sure: bool) -> Scope:
        """The scope after `node`. Unless `sure`, any part of it may or may not run."""
        kind = node.type
        if kind in _OWN_SHELL or kind == "function_definition" or in_background(node):
            return scope
        if kind in ("if_statement", "case_statement") and sure:
            return _merge(scope, self._branches(node, scope))
        before = scope
        for index, child in enumerate(node.named_children):
            if not (kind == "command" and child.type == "variable_assignment"):
                first = index == 0 and kind in ("list", "redirected_statement")
                scope = self._run(child, scope, sure and (kind in _IN_ORDER or first))
            if kind == "for_statement" and child.type == "variable_name":
                scope = scope.setting({self._syntax.text(child): Held(None)})
        if kind == "command" and self._syntax.name(node) in self._syntax.functions:
            return self._call(node, scope, sure)
        after = scope.setting(
            self._changes(node, before if kind == "variable_assignment" else scope)
        )
        return after if sure or after is scope else _merge(scope, [scope, after])

    def _changes(self, node: Node, scope: Scope) -> dict[str, Held]:
        """What the node itself does to variables, apart from what is nested in it."""
        syntax, text = self._syntax, self._syntax.text(node)
        if node.type == "variable_assignment":
            name = syntax.name(node)
            if "[" in name:
                return {name.partition("[")[0]: Held(None)}
            own = rf"""\$(?:{name}|\{{{name}(?::?-)?\}})(?=[\s"])|"?\$\{{{name}\[@\]\}}"?(?=\s)"""
            again = re.match(rf"""{name}=["(]\s*?(?:{own})""", text)
            if again or text.startswith(f"{name}+="):
                return {name: _append(scope.get(name), Part(node, scope, True, _length(again)))}
            return {name: Held(((Part(node, scope),),))}
        if node.type == "expansion" and (default := re.match(rf"\$\{{({NAME}):?=", text)):
            unset = scope.get(default[1]).values == ((),)
            return {default[1]: Held(((Part(node, scope),),))} if unset else {}
        if node.type == "unset_command" and " -f" not in text:
            return dict.fromkeys(syntax.effects(node).writes, Held())
        if node.type not in ("command", "declaration_command", "binary_expression"):
            return {}
        name, effects = syntax.name(node), syntax.effects(node)
        changes = {}
        if effects.unseen:
            changes = {name: replace(held, doubted=True) for name, held in scope.held.items()}
        if name == "set" and re.match(r"set\s+--(\s|$)", text):
            again = re.match(r'set\s+--\s+"\$@"', text)
            part = Part(node, scope, bool(again), _length(again))
            given = scope.get(ARGUMENTS)
            known = given if given.values else Held()
            changes[ARGUMENTS] = _append(known, part) if again else Held(((part,),))
        elif name == "shift":
            changes[ARGUMENTS] = Held(None)
        elif node.type != "declaration_command":
            nested = (syntax.effects(child).writes for child in node.named_children)
            changes |= dict.fromkeys(effects.writes.difference(*nested), Held(None))
        return changes

    def _call(self, call: Node, scope: Scope, sure: bool) -> Scope:
        name = self._syntax.name(call)
        if name in self._running:
            return scope
        self._running.add(name)
        after = scope.setting({ARGUMENTS: Held(((Part(call, scope),),))})
        own = {ARGUMENTS}
        definitions = self._syntax.functions[name]
        for body in filter(None, (each.child_by_field_name("body") for each in definitions)):
            inside = list(descendants(body))
            returns = any(self._syntax.name(node) == "return" for node in inside)
            after = self._run(body, after, sure and not returns and len(definitions) == 1)
            for node in inside:
                if node.type == "declaration_command" and self._syntax.text(node)[:5] == "local":
                    own |= self._syntax.effects(node).writes
        self._running.remove(name)
        return after.setting({local: scope.get(local) for local in own})

    def _branches(self, node: Node, scope: Scope) -> list[Scope]:
        """The scope after each way through an `if` or `case` that the script survives."""
        clauses = [child for child in node.named_children if child.type in BRANCHES]
        ends = []
        for clause in [node, *clauses] if node.type == "if_statement" else clauses:
            body = [child for child in clause.named_children if child.type not in BRANCHES]
            after = scope
            for statement in body:
                after = self._run(statement, after, True)
            if not any(self._syntax.name(statement) == "exit" for statement in body):
                ends.append(after)
        complete = any(
            clause.type == "else_clause" or re.match(r"\(?\*\s*\)", self._syntax.text(clause))
            for clause in clauses
        )
        return ends if complete and ends else [scope, *ends]


def _length(found: re.Match[str] | None) -> int:
    return found.end() if found else 0


def _append(held: Held, part: Part) -> Held:
    values = None if held.values is None else tuple((*value, part) for value in held.values)
    return replace(held, values=values)


def _merge(before: Scope, ends: Sequence[Scope]) -> Scope:
    """The scope after one of several branches, which all began with `before`."""
    names = {name for end in ends for name, held in end.held.items() if held != before.get(name)}
    return before.setting(
        {name: _either(before.get(name), [end.get(name) for end in ends]) for name in names}
    )


def _either(before: Held, ends: Sequence[Held]) -> Held:
    doubted = any(end.doubted for end in ends)
    if any(end.values is None for end in ends):
        return Held(None)
    values = _distinct(value for end in ends for value in end.values or ())
    added = [_appended(before, end) for end in ends]
    if () in added or len(values) > _FEW_VALUES:
        optional = tuple(replace(part, certain=False) for parts in added for part in parts or ())
        appended = any(parts is not None for parts in added)
        kept = [(*value, *optional) for value in before.values or () if appended]
        others = [end for end, parts in zip(ends, added, strict=True) if parts is None]
        values = _distinct([*kept, *(value for end in others for value in end.values or ())])
    return Held(values if len(values) <= _MOST_VALUES else None, doubted)


def _appended(before: Held, after: Held) -> Value | None:
    """What a branch appended to every value, or None if it did something else."""
    if not before.values or not after.values or len(before.values) != len(after.values):
        return None
    added = after.values[0][len(before.values[0]) :]
    same = all(new == old + added for old, new in zip(before.values, after.values, strict=True))
    return added if same and all(part.appends for part in added) else None


def _distinct(values: Iterable[Value]) -> tuple[Value, ...]:
    return tuple(dict.fromkeys(values))
