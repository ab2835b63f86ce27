"""Flips a change once and runs its stages in order. The first that fails rejects it."""

from bisector.campaign.campaign import Campaign
from bisector.campaign.diffs import diff_of
from bisector.journal.events import ChangeJudged
from bisector.plan.plan import ProposedChange


def run(campaign: Campaign) -> None:
    change, survey = campaign.plan.change, campaign.survey
    assert change is not None
    if campaign.state.change is None:
        stage, detail = _first_objection(campaign, change)
        boot = campaign.state.last_boot
        assert boot is not None
        diff = diff_of(survey.estate, survey.setup(survey.full(change.toggles)))
        campaign.journal.add(ChangeJudged(not detail, boot.id, stage, detail, diff))
        campaign.boots.end()


def _first_objection(campaign: Campaign, change: ProposedChange) -> tuple[str | None, str]:
    boots, survey, flips = campaign.boots, campaign.survey, campaign.survey.full(change.toggles)
    if all(survey.toggles[name].changes_nothing for name in flips):
        return None, "it would change nothing"
    if not boots.start("change", flips, survey.setup(flips)):
        return None, campaign.state.real_boots()[-1].detail
    for stage, names in change.stages.items():
        for name in names:
            answer = campaign.measures.check(name, "stage")
            if not answer.passed:
                return stage, f"{name}: {answer.detail}"
    rig = campaign.session.rig
    if not boots.live or rig is None:
        return None, campaign.state.real_boots()[-1].detail
    rig.verify()
    if lost := rig.casualties(suspicious=True):
        return None, f"{', '.join(lost)} did not stay ready"
    # Last, since the proof may be in what the stages' load logged.
    verified = campaign.measures.inspect()
    return None, f"it did not take effect: {verified.detail}" if verified.not_applied else ""
