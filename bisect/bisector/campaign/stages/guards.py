"""Tries the cures against the guards, and takes the smallest that passes as the fix."""

from itertools import product

from bisector.boot.conflicts import conflicts
from bisector.campaign.campaign import Campaign
from bisector.campaign.diffs import diff_of
from bisector.campaign.problem import weights
from bisector.journal.events import CureTried, FixChosen
from bisector.views.findings import passed

# A person may prefer another cure, so this many are measured even once one has passed.
_COMPARED = 3


def run(campaign: Campaign) -> None:
    state, survey = campaign.state, campaign.survey
    cures = _cures(campaign)
    if campaign.plan.guards:
        for cure in cures:
            enough = len(state.cures) >= _COMPARED and any(map(passed, state.cures))
            if not enough and cure not in [tried.toggles for tried in state.cures]:
                campaign.journal.add(_try(campaign, cure))
                campaign.boots.end()
        cures = [tried.toggles for tried in state.cures if passed(tried)]
    fix = cures[0] if cures else None
    diff = diff_of(survey.estate, survey.setup(survey.full(fix or ())))
    campaign.journal.add(FixChosen(fix, diff))


def _cures(campaign: Campaign) -> list[tuple[str, ...]]:
    """One member of each cause. The smallest come first, then the gentlest and likeliest."""
    plan, verdict = campaign.plan, campaign.state.verdict
    if not verdict or not verdict.causes:
        return []
    members = {name: campaign.survey.toggles[name] for cause in verdict.causes for name in cause}
    clashes, prior = conflicts(members), weights(plan, campaign.state, members)
    cures = {tuple(sorted(set(choice))) for choice in product(*verdict.causes)}
    return sorted(
        (cure for cure in cures if not any(clashes[name].intersection(cure) for name in cure)),
        key=lambda cure: (
            len(cure),
            max(plan.toggles[name].level for name in cure),
            -sum(prior[name] for name in cure),
            cure,
        ),
    )


def _try(campaign: Campaign, cure: tuple[str, ...]) -> CureTried:
    boots, flips = campaign.boots, campaign.survey.full(cure)
    if boots.start("guard", flips, campaign.survey.setup(flips)):
        campaign.measures.sample()  # guards read logs and counters that only a load fills
    boot = campaign.state.last_boot
    assert boot is not None
    if not boots.live:
        return CureTried(cure, boot.id, (), boot.detail)
    if boot.verified and boot.not_applied:
        return CureTried(cure, boot.id, (), f"it did not take effect: {boot.verified.detail}")
    answers = campaign.measures.checks(campaign.plan.guards, "guard")
    return CureTried(cure, boot.id, tuple(name for name, a in answers.items() if not a.passed))
