"""Makes a fix or an accepted change permanent, or takes it back: one boot, and then disarm."""

from contextlib import suppress
from dataclasses import replace

from bisector.boot.setup import Estate, Setup
from bisector.boot.survey import Survey
from bisector.campaign.boots import Boots
from bisector.campaign.diffs import diff_of
from bisector.campaign.measures import Measures
from bisector.campaign.session import Session
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.codec import read_state
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.journal.state import State
from bisector.model.errors import NotAsFound, Stop, UsageError
from bisector.plan.plan import Plan
from bisector.search.history import Flips
from bisector.toggles.toggle import FileId


def answer(state: State) -> tuple[str, ...]:
    """The toggles that `apply` would flip, if any."""
    if state.change:
        return state.outline.change if state.change.accepted else ()
    return (state.fix.fix or ()) if state.fix else ()


def holds_a_change(folder: Folder) -> bool:
    with suppress(UsageError, OSError):
        return read_state(folder.journal).kept is not None
    return False


def lasting_setup(survey: Survey, flips: Flips) -> Setup:
    setup = survey.setup(flips)
    if setup.trees:
        raise UsageError(
            "A `git` toggle cannot be kept: it would leave the tree detached, with your "
            "uncommitted work set aside. Revert or mend the commit that the report names."
        )
    for name in setup.starts:
        raise UsageError(
            f"There is no file to keep the change in: {name} is started by its `process` command "
            "in the plan. Make the change there, or give the service a `launch` script."
        )
    for name in (name for env in setup.env.values() for name in env):
        raise UsageError(
            f"There is no file to keep {name} in, so the next start would lose it. "
            "Set it where the service is started, or give the service a `launch` script."
        )
    return setup


def undoing(plan: Plan, fleet: Fleet, journal: Journal) -> tuple[Estate, Setup]:
    """A rollback is a change like any other: the kept state is what it finds, and must protect."""
    state = journal.state
    assert state.kept is not None
    before: dict[FileId, bytes | None] = {}
    after: dict[FileId, bytes | None] = {}
    for host, folder in state.kept.backups.items():
        backup = fleet.reader(host).backup(folder)
        if backup is None:
            raise NotAsFound(f"The backup {folder} is gone from {host}. Undo the change by hand.")
        before |= {FileId(host, path): data for path, data in backup.before.items()}
        after |= {FileId(host, path): data for path, data in backup.after.items()}
    survey = Survey(plan, fleet, journal.redact, only=answer(state), instead=before)
    kept = survey.setup(survey.full(answer(state)))
    commands = {
        name: replace(c, apply=c.revert, revert=c.apply) for name, c in kept.commands.items()
    }
    estate = replace(survey.estate, files=after, commands=commands)
    now = {file: fleet.reader(file.host).file(file.path).data for file in after}
    if now != after:
        raise NotAsFound(
            f"Someone edited this since the change was kept:\n{diff_of(estate, Setup(now))}"
            f"Nothing was touched. Undo that edit and run this again, or restore by hand from "
            f"{', '.join(state.kept.backups.values())}."
        )
    return estate, Setup(before, commands=commands, services=kept.services)


def keep(session: Session, flips: Flips, setup: Setup, rollback: bool = False) -> None:
    journal, boots, rig = session.journal, Boots(session), session.rig
    if not (rig and rig.setup == setup and not rig.down):  # --keep finds it running already
        purpose: e.Purpose = "rollback" if rollback else "apply"
        if not boots.start(purpose, {} if rollback else flips, setup, scope=flips):
            raise Stop("no_start", f"{journal.state.real_boots()[-1].detail}. It was undone.")
        verified = Measures(session).verify(applied_if=False)
        boots.end()
        if verified.not_applied:
            raise Stop(
                "not_applied", f"It did not take effect, so it was undone: {verified.detail}"
            )
    rig = session.rig
    assert rig is not None
    ledger = rig.lease.ledger
    custodies = {host: held.custody for host, held in ledger.holdings.items()}
    session.pulse()
    with session.pulse.deaf():
        journal.add(e.Keeping(ledger.epoch, custodies, rollback))
        journal.add(e.Kept(ledger.epoch, rig.keep(), rollback))
