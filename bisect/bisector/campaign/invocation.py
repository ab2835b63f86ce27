"""How a campaign was started, kept in its folder so that later commands need only that folder."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from bisector.journal.folder import HOME, Folder
from bisector.journal.redaction import Redactor
from bisector.model.errors import PlanError, UsageError
from bisector.model.goal import Goal
from bisector.model.level import Level
from bisector.model.secrets import is_secret
from bisector.plan.load import load_plan
from bisector.plan.plan import Plan

_FILE, _PLAN, _SITE = "invocation.json", "plan.yaml", "site.yaml"


@dataclass(frozen=True)
class Invocation:
    plan: str
    site: str | None = None  # only if --site gave it
    settings: Mapping[str, str] = field(default_factory=dict)
    allow: str | None = None
    keep: bool = False
    site_folder: str | None = None
    withheld: tuple[str, ...] = ()  # secrets among the settings, which must be given again
    goal: Goal | None = None  # only if --goal gave it

    def load(self) -> Plan:
        site = Path(self.site) if self.site else None
        return load_plan(Path(self.plan), site=site, settings=self.settings)

    def level(self, plan: Plan) -> Level:
        return Level[self.allow] if self.allow else plan.allow

    def default_folder(self, plan: Plan) -> Path:
        return HOME / (f"{plan.name}-{Path(self.site).stem}" if self.site else plan.name)

    def store(self, folder: Folder, plan: Plan, redact: Redactor) -> None:
        origin = plan.origin
        if origin.path.resolve() == (folder.path / _PLAN).resolve():
            return  # it is running from this very copy
        stored = replace(
            self,
            plan=str(origin.folder / origin.path.name),
            site=str(Path(self.site).absolute()) if self.site else None,
            settings={
                n: v for n, v in self.settings.items() if not is_secret(n, v) and redact(v) == v
            },
            site_folder=str(origin.site_path.parent.resolve()) if origin.site_path else None,
        )
        stored = replace(stored, withheld=tuple(self.settings.keys() - stored.settings.keys()))
        folder.write(_FILE, msgspec.json.format(msgspec.json.encode(stored)).decode() + "\n")
        folder.write(_PLAN, redact(origin.text))
        if origin.site_text is not None:
            folder.write(_SITE, redact(origin.site_text))


def stored_invocation(folder: Folder, settings: Mapping[str, str], allow: str | None) -> Invocation:
    try:
        stored = msgspec.json.decode((folder.path / _FILE).read_bytes(), type=Invocation)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"{folder.path / _FILE} cannot be read ({error}). Use `bisect run` with the plan."
        ) from error
    if missing := [name for name in stored.withheld if name not in settings]:
        raise UsageError(f"Secrets are not stored. Give this again: --set {missing[0]}=...")
    return replace(stored, settings={**stored.settings, **settings}, allow=allow or stored.allow)


def stored_plan(invocation: Invocation, folder: Folder) -> Plan:
    return load_plan(
        folder.path / _PLAN,
        site=folder.path / _SITE if invocation.site_folder else None,
        settings=invocation.settings,
        folder=Path(invocation.plan).parent,
        site_folder=Path(invocation.site_folder) if invocation.site_folder else None,
        keep_allow=invocation.site is None,
    )


def plan_as_it_was(invocation: Invocation, folder: Folder, fingerprint: str) -> Plan:
    """The original if it still means the same, since its gates may be newer. Else our copy."""
    with suppress(PlanError):
        plan = invocation.load()
        if plan.origin.fingerprint == fingerprint:
            return plan
    plan = stored_plan(invocation, folder)
    if plan.origin.fingerprint != fingerprint:
        raise UsageError(
            f"{invocation.plan} or its variables have changed since this campaign ran. "
            f"Put them back as in {folder.path / _PLAN}."
        )
    return plan
