"""The real things that a command hands to a campaign."""

from dataclasses import dataclass

from bisector.campaign.permission import Ask
from bisector.custody.pulse import Pulse
from bisector.hosts.fleet import Fleet
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal, Listener
from bisector.journal.redaction import Redactor
from bisector.plan.plan import Plan


@dataclass(frozen=True)
class Controller:
    pulse: Pulse
    redact: Redactor
    listener: Listener
    ask: Ask | None = None

    def journal(self, folder: Folder) -> Journal:
        return Journal(folder, self.pulse.clock, self.redact, self.listener)

    def fleet(self, plan: Plan) -> Fleet:
        """A link is worth waiting for as long as its host waits for us."""
        return Fleet(plan.hosts, plan.gates.lease, self.pulse)
