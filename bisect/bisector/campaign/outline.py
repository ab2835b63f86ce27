"""Writes down what reports need to know of the plan and its targets."""

from bisector.boot.survey import Survey, Surveyed
from bisector.campaign.costs import MOST_TRIES
from bisector.campaign.diffs import diff_of
from bisector.journal.outline import (
    STATES,
    HypothesisOutline,
    Outline,
    SettingOutline,
    ToggleOutline,
)
from bisector.journal.redaction import HIDDEN
from bisector.model.durations import show_duration
from bisector.model.secrets import is_secret
from bisector.plan.plan import Plan
from bisector.plan.schedule import schedule
from bisector.services.commands import Commands
from bisector.toggles.toggle import Setting, Toggle


def outline(plan: Plan, survey: Survey | None) -> Outline:
    """Without a survey, as when no host could be reached, toggles have only their names."""
    nodes = schedule(plan)
    return Outline(
        name=plan.name,
        question=plan.question,
        nodes=tuple(node.name for node in nodes),
        services=tuple(plan.services),
        toggles={name: _toggle(toggle, survey) for name, toggle in plan.toggles.items()},
        triggers={name: _toggle(toggle, survey) for name, toggle in plan.triggers.items()},
        hypotheses={
            name: HypothesisOutline(h.claim, h.toggles, h.refuted_by, h.supported_by)
            for name, h in plan.hypotheses.items()
        },
        guards=plan.guards,
        change=plan.change.toggles if plan.change else (),
        stages=plan.change.stages if plan.change else {},
        metric=plan.repro.metric if plan.repro else None,
        confidence=plan.confidence,
        max_flips=plan.max_flips,
        needs=str(max(node.level for node in nodes)),
    )


def _toggle(toggle: Toggle, survey: Survey | None) -> ToggleOutline:
    if survey is None:
        return ToggleOutline((), str(toggle.level))
    surveyed, setup = survey.toggles[toggle.name], survey.setup(survey.full([toggle.name]))
    environment = [
        f"unset {name}" if value is None else f"export {name}={value}"
        for env in setup.env.values()
        for name, value in env.items()
    ]
    environment += [f"start it as {start.shown().strip()}" for start in setup.starts.values()]
    commands = setup.commands.values()
    return ToggleOutline(
        settings=setting_outlines(surveyed),
        level=str(toggle.level),
        services=tuple(sorted(toggle.services)),
        values=surveyed.values,
        diff=diff_of(survey.estate, setup),
        commands=(*environment, *(step.label for c in commands for step in (*c.prepare, *c.apply))),
        reverts=tuple(step.label for each in commands for step in each.revert),
        changes_nothing=surveyed.changes_nothing,
    )


def setting_outlines(surveyed: Surveyed) -> tuple[SettingOutline, ...]:
    """What a toggle changes, with the values of secrets hidden."""
    return tuple(dict.fromkeys(_setting(surveyed.toggle, each) for each in surveyed.settings))


def _setting(toggle: Toggle, setting: Setting) -> SettingOutline:
    found, flipped = toggle.start or setting.found, setting.flipped
    if setting.is_name:
        found, flipped = (
            HIDDEN if value not in STATES and is_secret(setting.label, value) else value
            for value in (found, flipped)
        )
    return SettingOutline(setting.label, found, flipped, setting.is_name)


def warnings(plan: Plan, survey: Survey) -> list[str]:
    idle = [each.toggle for each in survey.toggles.values() if each.changes_nothing]
    return [
        *map(str, plan.warnings),
        *(
            f"{name} will be started as root, because {service.place.host} has `sudo`. If it runs "
            "as another user now, start it with `runuser -u USER --`."
            for name, service in plan.services.items()
            if isinstance(service.manager, Commands) and plan.hosts[service.place.host].sudo
        ),
        *(
            f"{name} fails to start at times, so a restore may need several starts of up to "
            f"{show_duration(service.ready_within)} each, with the service down. It makes as "
            f"many as the measured rate calls for, and at most {MOST_TRIES}."
            for name, service in plan.services.items()
            if plan.repro and plan.repro.on_no_start == "failed" and not service.manager.owned
        ),
        *(f"{t.position}: {t.name} would change nothing." for t in idle),
        *(
            f"{each.toggle.position}: {name}: {setting.warning}"
            for name, each in survey.toggles.items()
            for setting in each.settings
            if setting.warning
        ),
    ]
