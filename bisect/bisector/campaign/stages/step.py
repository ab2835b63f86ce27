"""One of the plan's own steps. It always finds the services as found."""

from bisector.campaign.campaign import Campaign
from bisector.campaign.stages import checkpoint
from bisector.model.errors import Stop
from bisector.model.level import Level
from bisector.plan.plan import Step
from bisector.remote.keeper import excerpts


def run(campaign: Campaign, step: Step) -> None:
    session, program = campaign.session, step.command.at(step.place)
    was_up = session.rig is not None
    if session.rig and session.rig.is_changed:
        campaign.boots.end()
        session.put_back()
    if step.level >= Level.load or was_up:
        level = max(step.level, Level.load)
        rig = session.admit(level, f"the step {step.name}", restarts=level >= Level.restart)
        seen = rig.lease.step(step.place.host, program)
        rig.note_instances()  # it may have restarted something itself
    else:
        seen = session.observer.fleet.reader(step.place.host).examine(program)
    evidence = campaign.journal.evidence(f"steps/{step.name}.txt", seen.text + seen.errors)
    if seen.code != 0:
        said = excerpts.last_line(seen.errors or seen.text, 300)
        why = "; ".join(filter(None, [seen.problem or f"exit {seen.code}", said, evidence]))
        raise Stop("step", f"The step {step.name} failed ({why}). Mend it, and resume.")
    if "checkpoint" in campaign.state.finished:
        checkpoint.run(campaign, after=step.name)
