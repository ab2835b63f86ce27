"""Tries the cures against the guards, and takes the cleanest that passes as the fix."""

from itertools import product

from bisector.boot.conflicts import conflicts
from bisector.campaign.campaign import Campaign
from bisector.campaign.diffs import diff_of
from bisector.campaign.problem import weights
from bisector.journal.events import CureTried, FixChosen
from bisector.journal.findings import passed
from bisector.journal.rates import own_boots

# A person may prefer another cure, so this many are measured even once one has passed.
_COMPARED = 3


def run(campaign: Campaign) -> None:
    """Tries the cures that no confirming boot has tried, and chooses the fix."""
    try_cures(campaign)
    campaign.journal.add(_choice(campaign))


def are_due(campaign: Campaign) -> bool:
    """Whether a boot is running whose flips the guards have not yet judged."""
    boot, rig = campaign.boots.live, campaign.session.rig
    if not (campaign.plan.guards and boot and rig) or rig.down:
        return False
    return _is_wanted(campaign, tuple(sorted(boot.start.flips)))


def try_on_live_boot(campaign: Campaign) -> None:
    """Runs the guards on the boot that is running, and records their answer for its flips."""
    boot = campaign.boots.live
    assert boot is not None
    answers = campaign.measures.checks(campaign.plan.guards, "guard")
    failed = tuple(name for name, answer in answers.items() if not answer.passed)
    campaign.journal.add(CureTried(tuple(sorted(boot.start.flips)), boot.id, failed))


def try_cures(campaign: Campaign) -> None:
    """Gives each confirmed cure that the guards have not judged a boot of its own."""
    for cure in _cures(campaign) if campaign.plan.guards else ():
        if _is_wanted(campaign, cure):
            _try(campaign, cure)
            campaign.boots.end()


def announce_fix(campaign: Campaign) -> None:
    """Records the fix as soon as there is one, and again if the search changes it."""
    known, choice = campaign.state.fix, _choice(campaign)
    if choice.fix != (known.fix if known else None):
        campaign.journal.add(choice)


def _is_wanted(campaign: Campaign, cure: tuple[str, ...]) -> bool:
    tried = campaign.state.cures
    enough = len(tried) >= _COMPARED and _choice(campaign).fix
    return not enough and all(each.toggles != cure for each in tried)


def _choice(campaign: Campaign) -> FixChosen:
    survey, cures = campaign.survey, _cures(campaign)
    if campaign.plan.guards:
        good = [tried.toggles for tried in campaign.state.cures if passed(tried)]
        cures = [cure for cure in cures if cure in good]
    if not cures:
        return FixChosen(None)
    return FixChosen(cures[0], diff_of(survey.estate, survey.setup(survey.full(cures[0]))))


def _cures(campaign: Campaign) -> list[tuple[str, ...]]:
    """One member of each cause, with the flips that it needs in order to start.

    The one whose own boots failed least comes first, then the smallest, gentlest and likeliest.
    """
    plan, state, verdict = campaign.plan, campaign.state, campaign.state.verdict
    if not verdict or not verdict.causes:
        return []
    cures = {
        tuple(sorted({*choice, *(n for name in choice for n in verdict.start_with.get(name, ()))}))
        for choice in product(*verdict.causes)
    }
    members = {name: campaign.survey.toggles[name] for cure in cures for name in cure}
    clashes, prior = conflicts(members), weights(plan, state, members)
    return sorted(
        (cure for cure in cures if not any(clashes[name].intersection(cure) for name in cure)),
        key=lambda cure: (
            own_boots(state, cure).rate or 0.0,
            len(cure),
            max(plan.toggles[name].level for name in cure),
            -sum(prior[name] for name in cure),
            cure,
        ),
    )


def _try(campaign: Campaign, cure: tuple[str, ...]) -> None:
    boots, flips = campaign.boots, campaign.survey.full(cure)
    if boots.start("guard", flips, campaign.survey.setup(flips)):
        campaign.measures.warm_up()  # guards read logs and counters that only a load fills
    boot = campaign.state.last_boot
    assert boot is not None
    if not boots.live:
        campaign.journal.add(CureTried(cure, boot.id, (), boot.detail))
    elif boot.verified and boot.not_applied:
        why = f"it did not take effect: {boot.verified.detail}"
        campaign.journal.add(CureTried(cure, boot.id, (), why))
    else:
        try_on_live_boot(campaign)
