"""What a command works with, and how every command ends: record, report, notify, commit."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from bisector.engine.waits import Waits
from bisector.hosts.fleet import Fleet, NewLink
from bisector.hosts.link import Link
from bisector.journal import events as e
from bisector.journal.debug_log import DebugLog
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal, Listener
from bisector.journal.redaction import Redactor
from bisector.journal.state import State
from bisector.model.cancel import CancelToken
from bisector.model.errors import BisectError, NotAsFound, Stop
from bisector.model.place import LOCAL, HostSpec, Place
from bisector.plan.plan import Plan
from bisector.registry import plugin_fault
from bisector.remote.keeper import excerpts
from bisector.views.files import report_files
from bisector.views.result import result

Ask = Callable[[str], bool]


@dataclass(frozen=True)
class Controller:
    """One command's ties to the outside: the clock, the hosts, and whoever is watching."""

    token: CancelToken
    redact: Redactor
    listener: Listener
    ask: Ask | None = None  # puts a question to someone at a terminal
    new_link: NewLink = Link
    takes_signals: bool = False  # the process is ours, and SIGTERM cancels the token

    @cached_property
    def log(self) -> DebugLog:
        """The command's debug log."""
        return DebugLog(self.redact)

    @cached_property
    def waits(self) -> Waits:
        """What the command is waiting for."""
        return Waits(self.redact)

    @contextmanager
    def locking(self, folder: Folder) -> Iterator[None]:
        """Holds a folder's lock, and heeds `bisect stop` meanwhile."""
        with folder.locked(self.takes_signals):
            self.token.stop_file = None if self.takes_signals else folder.stop_file.absolute()
            yield

    def journal(self, folder: Folder) -> Journal:
        """Opens a folder's journal, and its debug log. The caller holds the folder's lock."""
        self.log.write_to(folder.debug_log)
        return Journal(folder, self.token.clock, self.redact, self.listener, self.log)

    def fleet(self, plan: Plan) -> Fleet:
        """Links to the plan's hosts. One that is away is waited for as long as its lease lasts."""
        return Fleet(plan.hosts, plan.gates.lease, self.token, self.log, self.new_link)

    def shielded_fleet(self, hosts: Mapping[str, HostSpec], patience: float = 0.0) -> Fleet:
        """Links for work that nothing cancels, such as a restore."""
        return Fleet(hosts, patience, CancelToken(self.token.clock), self.log, self.new_link)

    @contextmanager
    def logging_errors(self) -> Iterator[None]:
        """Surrounds a command. Whatever it raises is logged, and a fault of ours is explained."""
        try:
            yield
        except BisectError as error:
            self.log.warning("%r", error)
            raise
        except Exception as error:
            stop = self.stop_for(error)
            if self.log.path and Folder(self.log.path.parent).lease_index.exists():
                raise NotAsFound(f"{stop} Run: bisect restore {self.log.path.parent}") from error
            raise stop from error
        finally:
            self.log.close()

    def stop_for(self, error: Exception) -> Stop:
        """The stop that reports an exception. One that nothing expected is logged as our fault."""
        if isinstance(error, Stop):
            return error
        if isinstance(error, NotAsFound):
            return Stop("not_restored", "A person must look.")
        self.log.error("bisect itself failed", exc_info=error)
        where = f" The traceback is in {self.log.path}." if self.log.path else ""
        return Stop("error", (plugin_fault(error) or f"bisect itself failed: {error!r}.") + where)

    def end(
        self, journal: Journal, plan: Plan | None, ended: e.Ended, began: e.Began | None = None
    ) -> None:
        """Ends a command. `began` is for one that is turned away before it has recorded that."""
        if began:
            journal.add_if_possible(began)
        journal.add_if_possible(ended)
        write_reports(journal)
        for trouble in self.notify(plan, journal.state) if plan else ():
            journal.add_if_possible(e.Noted(trouble, warning=True))
        how = f"stopped: {ended.reason}" if ended.reason else "finished"
        journal.commit("restore" if journal.state.began.command == "restore" else how, pack=True)

    def notify(self, plan: Plan, state: State) -> Iterator[str]:
        """Runs the plan's `notify` commands, and yields what went wrong with any."""
        here = Place(LOCAL, str(plan.origin.folder))
        with self.shielded_fleet({LOCAL: HostSpec(LOCAL, here.dir)}) as fleet:
            for command in plan.gates.notify:
                try:
                    program = replace(command.at(here), stdin=json.dumps(result(state)) + "\n")
                    seen = fleet.reader(LOCAL).examine(program)
                    why = (
                        "" if seen.code == 0 else seen.problem or f"exit {seen.code} {seen.errors}"
                    )
                except Stop as error:
                    why = str(error)
                if why:
                    yield f"`notify` failed: {excerpts.start_of(why.strip(), 300)}"


def ended_by(stop: Stop | None) -> e.Ended:
    """The event for a command that this stopped or, with None, for one that finished."""
    return e.Ended(stop.reason, str(stop)) if stop else e.Ended()


def write_reports(journal: Journal) -> None:
    """Writes result.json and the two reports. A failure to do so is only a warning."""
    try:
        for name, text in report_files(journal.state).items():
            journal.folder.write(name, text)
    except OSError as error:
        journal.add_if_possible(e.Noted(f"The reports were not written: {error.strerror}", True))
