"""How every command ends: record, report, notify, commit."""

import json
from collections.abc import Callable
from dataclasses import replace

from bisector.campaign import recovery
from bisector.campaign.session import Session
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.journal import Journal
from bisector.journal.state import State
from bisector.model.errors import HostError, NotAsFound, Stop
from bisector.model.place import LOCAL, HostSpec, Place
from bisector.plan.plan import Plan
from bisector.remote.keeper import excerpts
from bisector.views.files import report_files
from bisector.views.result import result


def run_then_restore(session: Session, work: Callable[[], None]) -> None:
    """Whatever happens in `work`, the services are put back and the ending is on record."""
    journal, stop = session.journal, None
    try:
        work()
    except (Stop, NotAsFound) as error:
        stop = as_stop(error)
    except Exception as error:
        stop = session.controller.own_fault(error)
    with session.pulse.deaf():
        recovery.close_live_boot(journal, stop)
        try:
            session.put_back()
        except (NotAsFound, HostError) as error:  # the journal has whatever matters
            journal.log.warning("%r", error)
        except Exception as error:
            stop = session.controller.own_fault(error)
            advice = f"{stop}\nThe restore was cut short. Run: bisect restore {journal.folder.path}"
            journal.add_if_possible(e.Restored(False, message=advice))
        end(journal, session.plan, ended_by(stop))


def as_stop(error: Stop | NotAsFound) -> Stop:
    return error if isinstance(error, Stop) else Stop("not_restored", "A person must look.")


def ended_by(error: Stop | NotAsFound | None) -> e.Ended:
    """The event for a command that this stopped or, with None, for one that finished."""
    stop = as_stop(error) if error else None
    return e.Ended(stop.reason, str(stop)) if stop else e.Ended()


def end(journal: Journal, plan: Plan | None, ended: e.Ended, began: e.Began | None = None) -> None:
    """Every ending comes here. `began` is for a command that ends before it has recorded that.

    Without a plan, nobody is notified.
    """
    if began:
        journal.add_if_possible(began)
    journal.add_if_possible(ended)
    write_reports(journal)
    for trouble in notify(plan, journal.state) if plan else ():
        journal.add_if_possible(e.Noted(trouble, warning=True))
    is_restore = journal.state.began.command == "restore"
    how = f"stopped: {ended.reason}" if ended.reason else "finished"
    journal.commit("restore" if is_restore else how, pack=True)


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
