"""Every way out: restore, record, report, notify."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from bisector.campaign import recovery
from bisector.campaign.session import Session
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.journal import Journal
from bisector.journal.state import State
from bisector.keeper import excerpts
from bisector.model.errors import HostError, NotAsFound, Stop
from bisector.model.place import LOCAL, HostSpec, Place
from bisector.plan.plan import Plan
from bisector.views.files import report_files
from bisector.views.result import result


def see_through(session: Session, work: Callable[[], None]) -> None:
    """Whatever happens in `work`, the services are put back and the ending is on record."""
    journal, stop = session.journal, None
    try:
        work()
    except (Stop, NotAsFound) as error:
        stop = as_stop(error)
    except Exception as error:
        journal.log.exception("bisect itself failed")
        stop = Stop("error", f"bisect itself failed: {error!r}. See {journal.folder.debug_log}.")
    with session.pulse.deaf():
        recovery.close_live_boot(journal, stop)
        with suppress(NotAsFound, HostError):  # the journal has whatever matters
            session.put_back()
        end(session.plan, journal, stop)


def as_stop(error: Stop | NotAsFound) -> Stop:
    return error if isinstance(error, Stop) else Stop("not_restored", "A person must look.")


def end(plan: Plan, journal: Journal, stop: Stop | None) -> None:
    journal.add_if_possible(e.Ended(stop.reason, str(stop)) if stop else e.Ended())
    write_reports(journal)
    for trouble in notify(plan, journal.state):
        journal.add_if_possible(e.Noted(trouble, warning=True))
    journal.commit(f"stopped: {stop.reason}" if stop else "finished", pack=True)


def write_reports(journal: Journal) -> None:
    try:
        for name, text in report_files(journal.state).items():
            journal.folder.write(name, text)
    except OSError as error:
        journal.add_if_possible(e.Noted(f"The reports were not written: {error.strerror}", True))


def notify(plan: Plan, state: State) -> list[str]:
    """Returns what went wrong. A pager that fails changes nothing else."""
    here, troubles = Place(LOCAL, str(plan.origin.folder)), []
    with Fleet({LOCAL: HostSpec(LOCAL, here.dir)}) as fleet:
        for command in plan.gates.notify:
            try:
                program = replace(command.at(here), stdin=json.dumps(result(state)) + "\n")
                seen = fleet.reader(LOCAL).examine(program)
                why = "" if seen.code == 0 else seen.problem or f"exit {seen.code} {seen.errors}"
            except Stop as error:
                why = str(error)
            troubles += [f"`notify` failed: {excerpts.start_of(why.strip(), 300)}"] if why else []
    return troubles
