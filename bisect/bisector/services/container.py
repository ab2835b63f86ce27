"""What every manager of containers offers, beyond what all managers do."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from posixpath import basename
from typing import Self

from bisector.editing.document import Document, EditError
from bisector.hosts.reader import Reader
from bisector.model.container import Container, ContainerEdit
from bisector.remote.keeper.actions import Exec
from bisector.remote.keeper.messages import ProcessSeen
from bisector.services.service import Manager

# Ending a client such as `docker exec` does not end what it runs, but it does close its input.
# The command's exit code 1 travels as 201, since 1 is also how a client says that it failed.
_UNTIL_INPUT_ENDS = """
exec 3<&0 </dev/null
{ read -r _ <&3; trap '' TERM; kill -TERM -$$; sleep 1; kill -KILL -$$; } >/dev/null 2>&1 &
"$@" 3<&-
code=$?
{ kill $! && wait $!; } 2>/dev/null
[ $code != 1 ] || code=201
exit $code
"""
_INITS = ("docker-init", "tini", "tini-static", "dumb-init")
_APART = "\0\0bisect\0\0"
# So that no secret leaves the container, it prints only the variables that match $1, and the names
# that match $2.
_PROCESSES = r"""
variables() { cat $process/environ | tr '\n\0' '\1\n'; }
for process in /proc/[0-9]*; do
    for part in stat cmdline; do cat $process/$part; printf '\0\0bisect\0\0'; done
    { variables | grep -aoE "$2"; variables | grep -aE "$1"; } | tr '\n\1' '\0\n'
    printf '\0\0bisect\0\0'
done 2>/dev/null
"""


@dataclass(frozen=True)
class ContainerRestart:
    """What a manager is told of one restart, besides the plan."""

    found: Container
    targets: tuple[str, ...]  # all the files of its host that the lease may edit
    edit: ContainerEdit | None = None  # None for the restore
    written: tuple[str, ...] = ()  # those files that this boot edits
    has_commands: bool = False  # it also runs the commands of some toggle
    images: tuple[str, ...] = ()  # those that the campaign is sure to need


@dataclass(frozen=True)
class ObjectPatch:
    """A patch for one object of a cluster, which bisect only writes down."""

    name: str  # such as deployment.vllm
    text: str
    command: Sequence[str]  # that makes it, once its file is added
    then: Sequence[str] = ()


class ContainerManager(Manager):
    """A manager whose service is a container. `image` toggles and `inside` need one."""

    collects_log = True
    knows_command = True

    @abstractmethod
    def survey(self, reader: Reader) -> Container:
        """The container as it is now. Raises HostError if it could not be brought back."""

    @abstractmethod
    def for_restart(self, restart: ContainerRestart) -> Self:
        """This manager, with `load`, `stop`, `start` and `comparison` made for that restart."""

    def comparison(self) -> Exec | None:
        """The command by which a keeper follows the container: see `Watched.container`."""
        return None

    def check(self, edit: ContainerEdit) -> None:
        """Raises EditError if it cannot make this edit of the container that it surveyed."""

    def lacks(self, reader: Reader, edit: ContainerEdit) -> str | None:
        """How the running container can be seen to lack an edit of its documents, if it does."""
        return None

    def patches(self, edit: ContainerEdit) -> list[ObjectPatch]:
        """For a copy: how a person makes this edit to its original."""
        return []

    @abstractmethod
    def image_id(self, reader: Reader, image: str) -> str:
        """The id of an image. Empty if it has yet to be fetched."""

    def edited_files(
        self, files: Mapping[str, Document], found: Container, edit: ContainerEdit
    ) -> Mapping[str, bytes]:
        """Those of the files that define it which an edit changes, anew. Raises EditError."""
        raise EditError("no file defines it.")

    @abstractmethod
    def execute(self, program: Exec) -> Exec:
        """Runs a program's words in the container, with its variables and with an open input.

        It exits with 125 if the program could not be run, and with 1 where that gave 201.
        """

    def inside(self, program: Exec) -> Exec:
        """The same program, run in the container. It ends there when it is ended here."""
        return self.execute(
            replace(program, argv=("sh", "-c", _UNTIL_INPUT_ENDS, "sh", *program.argv))
        )

    def processes(
        self, reader: Reader, variables: Sequence[str], unread: Collection[str] = ()
    ) -> list[ProcessSeen]:
        """What the container has started, but for its init. Nothing, if it has no shell.

        Of the variables in `unread`, it is only seen whether they are set.
        """
        # PATH shows that there is an environment, and a line with no = that it was overwritten.
        names = [*filter(str.isidentifier, variables)]
        whole = "".join(f"^{name}=|" for name in names if name not in unread) + "^[^=]*$"
        wanted = (whole, f"^({'|'.join(['PATH', *names])})=")
        listing = Exec(
            ("sh", "-c", _PROCESSES, "sh", *wanted), timeout=30.0, label="list its processes"
        )
        seen = reader.examine(self.execute(listing), keep=16 << 20)
        parts = seen.text.split(_APART) if not seen.cut else []
        rows = [row for row in zip(parts[::3], parts[1::3], parts[2::3], strict=False) if row[0]]
        family, found = {1}, []
        for stat, argv, environ in sorted(rows, key=lambda row: int(row[0].split()[0])):
            pid, parent = int(stat.split()[0]), int(stat.rpartition(")")[2].split()[1])
            if family & {pid, parent}:
                family.add(pid)
                pairs = [each.partition("=") for each in environ.split("\0")[:-1]]
                is_whole = pairs and all(equals for _, equals, _ in pairs)
                env = {k: "set" if k in unread else v for k, _, v in pairs if k in variables}
                found.append(ProcessSeen(tuple(argv.split("\0")[:-1]), env if is_whole else None))
        return [each for each in found if each.argv and basename(each.argv[0]) not in _INITS]
