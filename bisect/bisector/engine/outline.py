"""What a campaign remembers of its plan, for its reports, and what it warns of at the start."""

from bisector.engine.costs import MOST_TRIES
from bisector.journal.outline import (
    STARTS_AS,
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
from bisector.repro.watch import Watch
from bisector.targets.patch import diff_of
from bisector.targets.resolved import ResolvedPlan, ResolvedToggle
from bisector.toggles.toggle import Setting, Toggle


def outline(plan: Plan, resolved: ResolvedPlan | None) -> Outline:
    """What reports need to know of a plan. If no host could be read, toggles are only names."""
    nodes, load = schedule(plan), plan.repro and plan.repro.load
    return Outline(
        name=plan.name,
        question=plan.question,
        nodes=tuple(node.name for node in nodes),
        services=(*plan.services, *plan.shared),
        toggles={name: toggle_outline(toggle, resolved) for name, toggle in plan.toggles.items()},
        triggers={name: toggle_outline(toggle, resolved) for name, toggle in plan.triggers.items()},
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
        is_on_copies=plan.is_on_copies,
        repro_hint=plan.repro.load.hint() if plan.repro else "",
        watches=("requests" if load.total else "time") if isinstance(load, Watch) else None,
    )


def toggle_outline(toggle: Toggle, resolved: ResolvedPlan | None) -> ToggleOutline:
    """What reports need to know of one toggle."""
    if resolved is None:
        return ToggleOutline((), str(toggle.level))
    each, patch = resolved.toggles[toggle.name], resolved.patch(resolved.full([toggle.name]))
    environment = [
        f"unset {name}" if value is None else f"export {name}={value}"
        for env in patch.env.values()
        for name, value in env.items()
    ]
    environment += [STARTS_AS + start.shown().strip() for start in patch.starts.values()]
    commands = patch.commands.values()
    return ToggleOutline(
        settings=setting_outlines(each),
        level=str(toggle.level),
        services=tuple(sorted(toggle.services)),
        values=each.values,
        diff=diff_of(resolved.snapshot, patch),
        commands=(*environment, *(step.label for c in commands for step in (*c.prepare, *c.apply))),
        reverts=tuple(step.label for each in commands for step in each.revert),
        changes_nothing=each.changes_nothing,
        takes_effect=str(toggle.takes_effect),
        can_be_kept=not (patch.trees or patch.starts or any(patch.env.values())),
        is_on_a_copy=any(resolved.plan.services[n].manager.is_copy for n in patch.containers),
        newer=each.settings[0].newer if each.values[1:] == each.settings[0].values else 0,
        subjects={commit: said for one in each.settings for commit, said in one.subjects},
    )


def setting_outlines(each: ResolvedToggle) -> tuple[SettingOutline, ...]:
    """What a toggle changes, with the values of secrets hidden."""
    return tuple(dict.fromkeys(_setting(each.toggle, one) for one in each.settings))


def _setting(toggle: Toggle, setting: Setting) -> SettingOutline:
    found, flipped = toggle.start or setting.found, setting.flipped
    if setting.is_name:
        found, flipped = (
            HIDDEN if value not in STATES and is_secret(setting.label, value) else value
            for value in (found, flipped)
        )
    return SettingOutline(setting.label, found, flipped, setting.is_name)


def container_warnings(resolved: ResolvedPlan) -> list[str]:
    """What a person should know before any container is replaced, even for one boot by hand."""
    found = (
        each for its in resolved.replicas.values() for each in its.snapshot.containers.values()
    )
    return [warning for each in found for warning in each.warnings]


def warnings(resolved: ResolvedPlan) -> list[str]:
    """What a person should know before a run, for the dry run and the campaign's start."""
    plan = resolved.plan
    idle = [each.toggle for each in resolved.toggles.values() if each.changes_nothing]
    return [
        *map(str, plan.warnings),
        *(
            warning
            for service in plan.services.values()
            for warning in service.manager.warnings(service, plan.hosts[service.place.host])
        ),
        *(
            f"{name} fails to start at times, so a restore may need several starts of up to "
            f"{show_duration(service.ready_within)} each, with the service down. It makes as "
            f"many as the measured rate calls for, and at most {MOST_TRIES}."
            for name, service in plan.services.items()
            if plan.repro and plan.repro.on_no_start == "failed" and not service.manager.owned
        ),
        *container_warnings(resolved),
        *(f"{t.position}: {t.name} would change nothing." for t in idle),
        *(
            f"{each.toggle.position}: {name}: {setting.warning}"
            for name, each in resolved.toggles.items()
            for setting in each.settings
            if setting.warning
        ),
    ]
