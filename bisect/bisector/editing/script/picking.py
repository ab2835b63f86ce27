"""Picks the command that starts the server, among all that a script runs."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tree_sitter import Node

from bisector.editing.document import EditError
from bisector.editing.script.arguments import Expander
from bisector.editing.script.route import Step, exclusive, in_background, route_to
from bisector.editing.script.syntax import Syntax, ancestors
from bisector.editing.script.words import Word, command_words, refusal
from bisector.editing.script.wrappers import Invocation, unwrap

_HOUSEKEEPING = (
    ". : [ alias awk basename break cat cd chmod chown continue cp curl cut date dirname disown "
    "echo exit false find fuser getopts grep hash head hostname id install kill killall ln logger "
    "ls lsof mapfile mkdir mktemp module mv nvidia-smi pgrep pidof pip pip3 pkill popd printf ps "
    "pushd pwd read readarray return rm rmdir sed seq set shift shopt sleep sort source ss sync "
    "sysctl tail tee test touch tr trap true ts type ulimit umask wait wc wget which xargs"
)
_SHELLS = ("sh", "bash", "dash", "zsh", "su", "runuser")


@dataclass(frozen=True)
class Launch:
    node: Node
    steps: Sequence[Step]
    written: Sequence[Word]  # the command's words as they stand, before any expansion
    call: Invocation

    @property
    def words(self) -> tuple[Word, ...]:
        return (*self.call.leading, self.call.program, *self.call.target, *self.call.arguments)

    @property
    def in_background(self) -> bool:
        return any(map(in_background, (self.node, *ancestors(self.node))))


def candidates(syntax: Syntax) -> list[Launch]:
    return [
        launch
        for node in syntax.commands
        if (launch := _read(syntax, node, [node])) and _may_be_server(syntax, launch)
    ]


def pick(syntax: Syntax, command: str | None) -> list[Launch]:
    """The launch; or several, of which any one run of the script reaches only one."""
    found = candidates(syntax)
    found = _matching(found, " ".join(command.split())) if command else _without_setup(found)
    if not found:
        raise _none_found(syntax, command)
    if not all(itertools.starmap(_alternatives, itertools.combinations(found, 2))):
        lines = [syntax.document.line_of(launch.node.start_byte) for launch in found]
        raise EditError(
            f"several commands could be the server (lines {', '.join(map(str, lines))}). "
            "Set `launch.command` to text that only the server's command has.",
            lines[0],
        )
    for launch in found:
        if _runs_text(launch.call):
            reason = f"the server is started through {launch.call.name}, which reads its text again"
            raise refusal(syntax.document, launch.node.start_byte, reason)
    nodes = [launch.node for launch in found]
    return _share_doubts([again for node in nodes if (again := _read(syntax, node, nodes))])


def _share_doubts(launches: Sequence[Launch]) -> list[Launch]:
    """Branches that share an array must agree on whether its flags are edited or moved out."""
    doubtful = {word.start for launch in launches for word in launch.words if not word.certain}

    def agreed(call: Invocation) -> Invocation:
        words = (replace(word, certain=word.start not in doubtful) for word in call.arguments)
        return replace(call, arguments=tuple(words))

    return [replace(launch, call=agreed(launch.call)) for launch in launches]


def _read(syntax: Syntax, node: Node, launches: Sequence[Node]) -> Launch | None:
    if syntax.name(node) in _HOUSEKEEPING.split() or any(
        above.type in ("command_substitution", "process_substitution") for above in ancestors(node)
    ):
        return None
    steps, written = route_to(syntax, node), command_words(syntax.document, node.start_byte)
    call = unwrap(Expander(syntax, steps, launches).expand(written))
    return Launch(node, steps, written, call) if call else None


def _may_be_server(syntax: Syntax, launch: Launch) -> bool:
    call = launch.call
    if call.name in syntax.functions and not call.wrappers:
        return False
    if call.program.known.startswith("-"):  # flags cut off by a comment in a continued command
        return False
    if call.wrappers == ("command",) and call.leading[-1].value in ("-v", "-V"):
        return False
    if call.name == "eval" and "$(" in syntax.text(launch.node):  # eval "$(conda shell.bash hook)"
        return False
    return call.name not in _HOUSEKEEPING.split() or "exec" in call.wrappers


def _matching(found: Sequence[Launch], text: str) -> list[Launch]:
    """Those that hold the text; failing that, those whose variables do."""
    direct = [
        launch
        for launch in found
        if text in " ".join(word.value for word in launch.words)
        or text in " ".join(word.source for word in launch.written)
    ]
    return direct or [
        launch for launch in found if any(text in word.origin for word in launch.words)
    ]


def _without_setup(found: Sequence[Launch]) -> list[Launch]:
    """Drops what only prepares for an `exec`: other programs that have ended before it."""
    found = [launch for launch in found if launch.call.name not in _HOUSEKEEPING.split()] or found
    last = found[-1] if found else None
    if last is None or "exec" not in last.call.wrappers:
        return list(found)
    return [
        launch
        for launch in found
        if "exec" in launch.call.wrappers
        or exclusive(launch.node, last.node)
        or launch.in_background
    ]


def _alternatives(first: Launch, second: Launch) -> bool:
    """Whether the two start the same program, and no run of the script starts both."""
    programs = [
        (launch.call.name, [word.value for word in launch.call.target[-1:]])
        for launch in (first, second)
    ]
    replaces_shell = "exec" in first.call.wrappers and not any(
        above.type in ("subshell", "pipeline") for above in ancestors(first.node)
    )
    return programs[0] == programs[1] and (replaces_shell or exclusive(first.node, second.node))


def _runs_text(call: Invocation) -> bool:
    if call.name in ("eval", "ssh", "tmux"):
        return True
    if call.name == "screen":
        return any(word.value in _SHELLS for word in call.arguments)
    return call.name in _SHELLS and any(
        word.value in ("-c", "-lc", "-ec", "-ic", "--command") for word in call.arguments[:3]
    )


def _none_found(syntax: Syntax, command: str | None) -> EditError:
    if not command:
        return EditError("no command in the script starts a server. Check `launch.file`.")
    text = syntax.document.text
    if command not in text:
        return EditError(f"no command in the script holds {command!r}. Check `launch.command`.")
    reason = f"{command!r} is here, but not in a command that the script runs directly"
    return refusal(syntax.document, text.rindex(command), reason)
