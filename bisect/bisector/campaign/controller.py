"""The real things that a command hands to a campaign."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from bisector.campaign.permission import Ask
from bisector.custody.pulse import Pulse
from bisector.hosts.fleet import Fleet
from bisector.journal.debug_log import DebugLog
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal, Listener
from bisector.journal.redaction import Redactor
from bisector.model.errors import BisectError, NotAsFound, Stop
from bisector.plan.plan import Plan


@dataclass(frozen=True)
class Controller:
    pulse: Pulse
    redact: Redactor
    listener: Listener
    ask: Ask | None = None

    @cached_property
    def log(self) -> DebugLog:
        return DebugLog(self.redact)

    def journal(self, folder: Folder) -> Journal:
        """Opens a folder's journal, and its debug log. The caller holds the folder's lock."""
        self.log.write_to(folder.debug_log)
        return Journal(folder, self.pulse.clock, self.redact, self.listener, self.log)

    @contextmanager
    def logging_errors(self) -> Iterator[None]:
        """Surrounds a command. Whatever it raises is logged, and a fault of ours is explained."""
        try:
            yield
        except BisectError as error:
            self.log.warning("%r", error)
            raise
        except Exception as error:
            stop = self.own_fault(error)
            if self.log.path and Folder(self.log.path.parent).ledger.exists():
                raise NotAsFound(f"{stop} Run: bisect restore {self.log.path.parent}") from error
            raise stop from error
        finally:
            self.log.close()

    def own_fault(self, error: Exception) -> Stop:
        """Logs an exception that nothing expected, and returns the stop that reports it."""
        self.log.error("bisect itself failed", exc_info=error)
        where = f" The traceback is in {self.log.path}." if self.log.path else ""
        return Stop("error", f"bisect itself failed: {error!r}.{where}")

    def fleet(self, plan: Plan) -> Fleet:
        """A link is worth waiting for as long as its host waits for us."""
        return Fleet(plan.hosts, plan.gates.lease, self.pulse, self.log)
