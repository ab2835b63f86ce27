"""Picks the command that starts the server, among all that a script runs."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

from tree_sitter import Node

from bisector.editing.document import EditError, refusal
from bisector.editing.embedded import Piece
from bisector.editing.script import quoting
from bisector.editing.script.arguments import Expander
from bisector.editing.script.command_line import CommandLine
from bisector.editing.script.route import Step, ends_script, exclusive, in_background, route_to
from bisector.editing.script.scope import Scopes
from bisector.editing.script.syntax import Syntax, ancestors, descendants
from bisector.editing.script.variables import ScriptVariables
from bisector.editing.script.words import Home, Texts, Word, command_words
from bisector.editing.script.wrappers import ENGINES, SHELLS, Invocation, unwrap

_HOUSEKEEPING = frozenset(
    """
    . : [ alias apt apt-get awk basename break cat cd chmod chown clear continue cp curl cut date
    deactivate df dirname disown du echo exit false find free fuser getopts git grep hash head
    hostname id install jq kill killall ldconfig ln logger ls lscpu lsof mapfile mkdir mktemp ml
    module mv nc netstat nproc nvidia-smi pgrep pidof pip pip3 pkill popd printenv printf ps pushd
    pwd read readarray return rm rmdir rocm-smi scancel scontrol sed seq set shift shopt sleep sort
    source squeue ss sync sysctl tail tar tee test touch tr trap true ts type ulimit umask uname
    wait wc wget which whoami xargs
    """.split()  # noqa: SIM905
)
_MESSAGE = re.compile(r"(?:log|print|echo)(?:_\w+)?|info|warn|warning|error|debug|die|usage")
_CHORES = {
    **dict.fromkeys(ENGINES, "build image images info inspect kill login logs network ps pull rm"
                    " rmi stop tag version volume wait container cp load"),
    **dict.fromkeys(("conda", "mamba", "micromamba"), "activate deactivate init install create"),
    "uv": "pip venv sync",
    "ray": "stop status",
    "hf": "download auth",
    "huggingface-cli": "download login",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Launch(CommandLine):
    """A command in a script that may start the server."""

    node: Node
    steps: Sequence[Step]

    @property
    def places(self) -> list[Node]:
        """The command, and the call of each function that is the only way to it."""
        return [self.node, *(step.calls[0] for step in self.steps[::-1] if len(step.calls) == 1)]

    @property
    def in_background(self) -> bool:
        """Whether it, or something round it, is started with `&`."""
        around = (node for place in self.places for node in (place, *ancestors(place)))
        return any(map(in_background, around))

    @cached_property
    def innermost(self) -> list[Invocation]:
        """What it runs in the end: itself, or the commands of the text that it hands to a shell."""
        if not self.inner_scripts:
            return [self.call]
        try:
            inner = (candidates(Syntax(script)) for script in self.inner_scripts)
            return [call for found in inner for each in found for call in each.innermost]
        except EditError:
            return [self.call]  # the error is raised if it is picked

    @property
    def server(self) -> str:
        """The name of the known server that it starts, if it starts one."""
        return next((call.server.name for call in self.innermost if _serves(call)), "")

    @property
    def program(self) -> object:
        """A key that is equal for launches that start the same program."""
        call = self.innermost[-1]
        return self.server or (call.name, call.runs.value if call.target else "")


def candidates(syntax: Syntax) -> list[Launch]:
    """Every command that may start a server, once for each variant of its words."""
    return _Reader(syntax).candidates(lambda name: "")


def pick(syntax: Syntax, command: str | None) -> list[Launch]:
    """Picks the launch of the server; or several, of which a run of the script reaches only one."""
    reader = _Reader(syntax)
    everything = reader.candidates(lambda name: "")
    found = holding(everything, command) if command else _without_setup(everything)
    if not found:
        raise _none_found(syntax, command)
    found = _with_other_ways(syntax, found, everything)
    if not all(_alternatives(syntax, *pair) for pair in itertools.combinations(found, 2)):
        lines = list(dict.fromkeys(syntax.document.line_of(x.node.start_byte) for x in found))
        raise EditError(
            f"several commands could be the server (lines {', '.join(map(str, lines))}). "
            "Set `launch.command` to text that only the server's command has.",
            lines[0],
        )
    others = {each.node for each in everything} - {each.node for each in found}
    again = reader.candidates(cache(partial(_why_pinned, syntax, others)))
    return [new for old, new in zip(everything, again, strict=True) if old in found]


class _Reader:
    """Reads each command of a script as a launch."""

    def __init__(self, syntax: Syntax) -> None:
        self._syntax = syntax
        self._scopes = Scopes(syntax)
        self._passing_on: set[Node] = set()  # commands such as "$@", in a function
        self._wrappers: list[str] = []  # the functions that have one
        for name, definitions in syntax.functions.items():
            for node in (n for each in definitions for n in descendants(each)):
                call = node.type == "command" and unwrap(self._written(node))
                if call and re.fullmatch(r'"?\$\{?[@*]\}?"?', (*call.text, call.program)[0].source):
                    self._passing_on.add(node)
                    self._wrappers.append(name)

    def _written(self, node: Node) -> list[Word]:
        return command_words(self._syntax.document, node.start_byte)

    def candidates(self, why_pinned: Callable[[str], str]) -> list[Launch]:
        """The commands that may be servers. One that is only handed a held command is left out."""
        expander = Expander(self._syntax, why_pinned)
        found = [each for node in self._syntax.commands for each in self._read(expander, node)]
        held = [each for each in found if each.call.runs.home is not Home.COMMAND]
        kept = []
        for launch in found:
            handed = {word.start for word in launch.call.arguments if not launch.call.text}
            owner = next((each for each in held if each.call.program.start in handed), None)
            if owner is None:
                kept.append(launch)
            elif _never_both(self._syntax, *sorted((owner, launch), key=_position)):
                variants = self._read(expander, launch.node, owner.call.program.start)
                kept += [] if any(each.node == launch.node for each in kept) else variants
        return kept

    def _read(self, expander: Expander, node: Node, program_at: int | None = None) -> list[Launch]:
        syntax = self._syntax
        substituted = any(above.type.endswith("_substitution") for above in ancestors(node))
        if syntax.name(node) in _HOUSEKEEPING or substituted or node in self._passing_on:
            return []
        steps, written = route_to(syntax, node), self._written(node)
        scope = self._scopes.at(steps)
        variables = ScriptVariables(syntax, steps, scope)
        launches = []
        for words in expander.expand(written, scope):
            if call := unwrap(words, self._wrappers, program_at):
                fed = self._fed(expander, node, call)
                launches.append(
                    Launch(syntax.document, written, call, variables, node, steps, heredoc=fed)
                )
        return [launch for launch in launches if _may_be_server(syntax, launch)]

    def _fed(self, expander: Expander, node: Node, call: Invocation) -> Texts | None:
        """The here-document that it runs: its own, or one that was saved as the script it runs."""
        if _reads_a_script(call):
            return self._heredoc(expander, node)
        if not call.runs_a_script:
            return None
        words = " ".join(word.source for word in call.words)
        for writer in self._syntax.commands:
            if writer.start_byte < node.start_byte and self._syntax.name(writer) in ("cat", "tee"):
                line = self._syntax.document.text[writer.start_byte :].partition("\n")[0]
                saved = re.search(r"""(?:(?<![\d&])>|\btee)\s*"?([^\s"<>&]+)""", line)
                named = saved and re.search(rf"{re.escape(saved[1])}(?![\w./-])", words)
                if named and (texts := self._heredoc(expander, writer)):
                    return texts
        return None

    def _heredoc(self, expander: Expander, node: Node) -> Texts | None:
        heredoc, text = self._syntax.heredoc(node), self._syntax.document.text
        if heredoc is None:
            return None
        start, end = heredoc.start, heredoc.end
        if heredoc.expands:
            scope = self._scopes.at(route_to(self._syntax, node))
            return partial(expander.texts, start, end, scope, escape=quoting.in_heredoc)
        pieces = [Piece(text[at], at, at + 1, str) for at in range(start, end)]
        return lambda _: [pieces]


def _position(launch: Launch) -> int:
    return launch.places[-1].start_byte


def _reads_a_script(call: Invocation) -> bool:
    """Whether it is a shell that takes its script from standard input."""
    if call.program.name == "ssh":
        return all(re.fullmatch(r"(\S*sh)?( ?-\w+)*", word.value) for word in call.text)
    reads_input = "-s" in [word.value for word in call.target] or call.runs.known[:1] == "-"
    return call.program.name in SHELLS and not call.text and (reads_input or not call.target)


def _serves(call: Invocation) -> bool:
    """Whether it is a known server, and not a tool that comes with one."""
    tool = "bench" in " ".join(word.value for word in (call.runs, *call.arguments[:1]))
    return bool(call.server.name) and not tool


def _may_be_server(syntax: Syntax, launch: Launch) -> bool:
    call = launch.call
    if call.name in syntax.functions and set(call.wrappers) <= {"time", *syntax.functions}:
        return False
    if call.program.known.startswith("-"):  # flags cut off by a comment in a continued command
        return False
    if call.wrappers == ("command",) and call.leading[-1].value in ("-v", "-V"):
        return False
    if call.name == "eval" and re.match(r'eval\s+"?\$\(', syntax.text(launch.node)):
        return False  # eval "$(conda shell.bash hook)"
    if any(name in _HOUSEKEEPING or _MESSAGE.fullmatch(name) for name in call.wrappers):
        return False
    verb = call.arguments[0].value if call.arguments else ""
    if _MESSAGE.fullmatch(call.name) or verb in _CHORES.get(call.name, "").split():
        return False
    return bool(launch.innermost) and (call.name not in _HOUSEKEEPING or "exec" in call.wrappers)


def holding(found: Sequence[Launch], command: str) -> list[Launch]:
    """The launches whose text holds this text or, failing that, whose variables do."""
    text = " ".join(command.split())
    direct = [
        launch
        for launch in found
        if text in " ".join(word.value for word in launch.words)
        or text in " ".join(word.source for word in launch.written)
        or any(text in " ".join(word.value for word in call.words) for call in launch.innermost)
    ]
    return direct or [
        launch for launch in found if any(text in word.origin for word in launch.words)
    ]


def _without_setup(found: Sequence[Launch]) -> list[Launch]:
    """Drops other programs that have ended before an `exec`, or before a known server starts."""
    found = [launch for launch in found if launch.call.name not in _HOUSEKEEPING] or found
    found = [launch for launch in found if launch.call.name != "ray"] or found
    execs = found and "exec" in found[-1].call.wrappers
    last = found[-1] if execs else next((each for each in found if each.server), None)
    if last is None:
        return list(found)
    return [
        launch
        for launch in found
        if "exec" in launch.call.wrappers
        or launch.node == last.node
        or (launch.server and not execs)
        or (_position(launch) > _position(last) and not execs)
        or exclusive(launch.node, last.node)
        or launch.in_background
    ]


def _with_other_ways(
    syntax: Syntax, found: Sequence[Launch], everything: Sequence[Launch]
) -> list[Launch]:
    """Adds the other variants of those commands, and branches that run the same held command."""
    ways = [
        other
        for other in everything
        for launch in found
        if other.program == launch.program
        and (other.node == launch.node or other.call.program.start == launch.call.program.start)
        and _alternatives(syntax, *sorted((launch, other), key=_position))
    ]
    for other in ways:
        for step in other.steps if other not in found else ():
            pairs = itertools.combinations(step.calls, 2)
            if not all(itertools.starmap(exclusive, pairs)):
                reason = "several servers are started by one function, which an edit would change"
                raise refusal(syntax.document, other.node.start_byte, f"{reason} for all of them")
    return sorted(dict.fromkeys([*found, *ways]), key=_position)


def _alternatives(syntax: Syntax, first: Launch, second: Launch) -> bool:
    """Whether the two start the same program, and no run of the script starts both."""
    same = first.program == second.program
    return first.node == second.node or (same and _never_both(syntax, first, second))


def _never_both(syntax: Syntax, first: Launch, second: Launch) -> bool:
    replaces_shell = "exec" in first.call.wrappers and not (
        first.in_background
        or any(above.type in ("subshell", "pipeline") for above in ancestors(first.node))
    )
    return replaces_shell or any(
        exclusive(a, b) or ends_script(syntax, a, b) for a in first.places for b in second.places
    )


def _why_pinned(syntax: Syntax, others: set[Node], name: str) -> str:
    """Editing a variable that another program is given would change that program too."""
    names = [name]
    for each in names:  # grows as it goes
        for node in syntax.nodes:
            if node.type != "variable_name" or syntax.text(node) != each:
                continue
            users = (u for u in ancestors(node) if u.type in ("command", "variable_assignment"))
            user = next(users, None)
            if user is None or user == node.parent:
                continue
            if user.type == "variable_assignment":
                names += [] if syntax.name(user) in names else [syntax.name(user)]
            elif others.intersection(syntax.reached(user)):
                line = syntax.document.line_of(user.start_byte)
                return f"{name} is also used by the command on line {line}"
    return ""


def _none_found(syntax: Syntax, command: str | None) -> EditError:
    if not command:
        return EditError("no command in the script starts a server. Check `launch.file`.")
    text = syntax.document.text
    if command not in text:
        return EditError(f"no command in the script holds {command!r}. Check `launch.command`.")
    reason = f"{command!r} is here, but not in a command that the script runs directly"
    return refusal(syntax.document, text.rindex(command), reason)
