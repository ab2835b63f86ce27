"""What a campaign was asked to do, and the copy of that which its folder keeps."""

import hashlib
import json
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from bisector.engine.drift import target_hashes
from bisector.journal import findings
from bisector.journal.events import Opened
from bisector.journal.folder import HOME, Folder
from bisector.journal.redaction import HIDDEN, Redactor
from bisector.journal.state import State
from bisector.model.errors import PlanError, Stop, UsageError
from bisector.model.goal import Goal
from bisector.model.level import Level
from bisector.model.secrets import is_secret
from bisector.plan.load import load_plan
from bisector.plan.plan import Plan
from bisector.targets.resolved import ResolvedPlan

_FILE, _PLAN, _SITE = "invocation.json", "plan.yaml", "site.yaml"
# Without quotes, YAML would read such a value as a list.
_WHOLLY_HIDDEN = re.compile(rf"(?m)(:[ \t]+)({re.escape(HIDDEN)})(?=[ \t\r]*(?:$|[,}}#]))")


@dataclass(frozen=True)
class Invocation:
    """The options that a campaign was started with, as invocation.json stores them."""

    plan: str
    site: str | None = None  # only if --site gave it
    settings: Mapping[str, str] = field(default_factory=dict)
    allow: str | None = None
    keep: bool = False
    site_folder: str | None = None
    withheld: tuple[str, ...] = ()  # secrets among the settings, which must be given again
    goal: Goal | None = None  # only if --goal gave it
    replicas: int | None = None  # only if --replicas gave it

    def load(self, text: str | None = None) -> Plan:
        """Loads the plan from where it was given, or from `text` if it has no file."""
        site = Path(self.site) if self.site else None
        return load_plan(
            Path(self.plan), text=text, site=site, settings=self.settings, replicas=self.replicas
        )

    def level(self, plan: Plan) -> Level:
        """The most disruptive level that may run."""
        return Level[self.allow] if self.allow else plan.allow

    def default_folder(self, plan: Plan) -> Path:
        """The campaign's folder, unless `--dir` names one."""
        return HOME / (f"{plan.name}-{Path(self.site).stem}" if self.site else plan.name)

    def store(self, folder: Folder, plan: Plan, redact: Redactor) -> None:
        """Writes the options, the plan and the site to the folder, without their secrets."""
        origin, copy = plan.origin, (folder.path / _PLAN).resolve()
        if Path(self.plan).resolve() == copy:
            return  # where the plan came from must not be lost
        shown = {n: v for n, v in self.settings.items() if not is_secret(n, v) and redact(v) == v}
        stored = replace(self, settings=shown, withheld=tuple(self.settings.keys() - shown.keys()))
        texts = {}
        if origin.path.resolve() != copy:
            stored = replace(
                stored,
                plan=str(origin.folder / origin.path.name),
                site=str(Path(self.site).absolute()) if self.site else None,
                site_folder=str(origin.site_path.parent.resolve()) if origin.site_path else None,
            )
            texts = {
                name: _WHOLLY_HIDDEN.sub(r'\1"\2"', redact(text))
                for name, text in ((_PLAN, origin.text), (_SITE, origin.site_text))
                if text
            }
        texts = {_FILE: msgspec.json.format(msgspec.json.encode(stored)).decode() + "\n", **texts}
        try:
            for name, text in texts.items():
                folder.write(name, text)
        except OSError as error:
            raise Stop("disk", f"{folder.path} cannot be written ({error.strerror}).") from error


def stored_invocation(
    folder: Folder, settings: Mapping[str, str], allow: str | None, only_secrets: bool = False
) -> Invocation:
    """The options that the folder holds, with these on top, or only the secrets among them."""
    try:
        stored = msgspec.json.decode((folder.path / _FILE).read_bytes(), type=Invocation)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"{folder.path / _FILE} cannot be read ({error}). Use `bisect run` with the plan."
        ) from error
    if missing := [name for name in stored.withheld if name not in settings]:
        raise UsageError(f"Secrets are not stored. Give this again: --set {missing[0]}=...")
    settings = {name: settings[name] for name in stored.withheld} if only_secrets else settings
    return replace(stored, settings={**stored.settings, **settings}, allow=allow or stored.allow)


def stored_plan(invocation: Invocation, folder: Folder) -> Plan:
    """Loads the folder's own copy of the plan."""
    return load_plan(
        folder.path / _PLAN,
        site=folder.path / _SITE if invocation.site_folder else None,
        settings=invocation.settings,
        folder=Path(invocation.plan).parent,
        site_folder=Path(invocation.site_folder) if invocation.site_folder else None,
        keep_allow=invocation.site is None,
        replicas=invocation.replicas,
    )


def latest_plan(invocation: Invocation, folder: Folder) -> Plan:
    """The plan as its file has it now, or the folder's copy if there is no such file."""
    return invocation.load() if Path(invocation.plan).exists() else stored_plan(invocation, folder)


def means_the_same(plan: Plan, opened: Opened) -> bool:
    """Whether a plan differs from the campaign's in no more than wording, limits and gates."""
    return plan.origin.fingerprint == opened.fingerprint or plan.origin.parts == opened.parts


def plan_as_it_was(invocation: Invocation, folder: Folder, opened: Opened) -> Plan:
    """The campaign's plan: the original if it means the same, as its gates may be newer."""
    with suppress(PlanError):
        plan = invocation.load()
        if means_the_same(plan, opened):
            return plan
    plan = stored_plan(invocation, folder)
    if not means_the_same(plan, opened):
        raise UsageError(
            f"{invocation.plan} or its variables have changed since this campaign ran. "
            f"Put them back as in {folder.path / _PLAN}."
        )
    return plan


@dataclass(frozen=True)
class Request:
    """A plan, the options that it was given, and the folder of its campaign."""

    plan: Plan
    invocation: Invocation
    folder: Folder
    seed: int | None = None
    fresh: bool = False
    approval: str | None = None  # the digest of a dry run that someone has read
    amend: bool = False

    def __post_init__(self) -> None:
        if self.invocation.keep and not self.plan.change:
            raise UsageError("--keep is for a `change` plan. After a search, use `bisect apply`.")

    def must_keep(self, state: State) -> bool:
        """Whether --keep has an accepted change still to keep."""
        untouched = not (state.kept or state.rolled_back)
        return self.invocation.keep and untouched and bool(findings.fix(state))

    @property
    def goal(self) -> Goal:
        """How far to search: as `--goal` says, or else the plan."""
        return self.invocation.goal or self.plan.goal

    def digest(self, resolved: ResolvedPlan, level: Level) -> str:
        """A short hash of all that a dry run showed: the plan, the targets and the options."""
        origin = self.plan.origin
        options: list[object] = [self.invocation.keep, self.fresh, self.seed]
        options += [] if self.goal == "causes" else [self.goal]  # earlier digests still fit
        options += ["amend"] if self.amend else []
        plan = self.plan
        replicas = {name: its.origin.replica_fingerprint for name, its in plan.replicas.items()}
        options += [replicas, plan.canary] if replicas else []
        files = target_hashes(resolved)
        covered = [origin.fingerprint, origin.gates_fingerprint, files, options, level]
        return hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()[:16]

    def allowed(self, resolved: ResolvedPlan) -> Level:
        """The level to run at. With an approval it is the dry run's, and the digest must fit."""
        if self.approval is None:
            return self.invocation.level(self.plan)
        for level in [Level[self.invocation.allow]] if self.invocation.allow else Level:
            if self.digest(resolved, level) == self.approval.strip().lower():
                return level
        raise UsageError(
            f"The digest {self.approval} does not fit: the plan, the site, an option or a target "
            "file differs from that dry run. Make a new dry run, and read it."
        )

    def command(self, approval: str) -> str:
        """The command line that runs just what a dry run of this request showed."""
        given, folder = self.invocation, self.folder.path
        words = ["bisect", "run", given.plan, *(["--site", given.site] if given.site else [])]
        words += [word for n, v in given.settings.items() for word in ("--set", f"{n}={v}")]
        words += ["--allow", given.allow] if given.allow else []
        words += ["--goal", given.goal] if given.goal else []
        words += ["--replicas", str(given.replicas)] if given.replicas else []
        words += ["--dir", str(folder)] if folder != given.default_folder(self.plan) else []
        words += ["--seed", str(self.seed)] if self.seed is not None else []
        flags = {"--keep": given.keep, "--fresh": self.fresh, "--amend": self.amend}
        words += [flag for flag, is_given in flags.items() if is_given]
        return shlex.join([*words, "--approve", approval])
