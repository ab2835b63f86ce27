"""The JSON Schemas of plans and sites: the keys that belong to no kind, joined with the kinds' own.

`python -m bisector.plan.schemas FOLDER` writes them, for editors.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import click

from bisector.checks.spec import SOURCES, TAKES, CheckSource
from bisector.hosts.host import HOSTS, Host
from bisector.model.goal import GOALS
from bisector.model.level import Activation
from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.schema import Keys, Schema
from bisector.registry import KindError, Kinds
from bisector.repro.repro import COUNTS, REPROS, Load
from bisector.services.service import MANAGERS, Manager
from bisector.toggles.toggle import TOGGLES, Change

FileType = Literal["plan", "site"]


def _by_name(definition: str, description: str) -> Schema:
    entry = {"$ref": f"#/$defs/{definition}"}
    return {"description": description, "type": ["object", "null"], "additionalProperties": entry}


_DIR = schema.text("The working folder, joined to the host's `dir`.")
_PLACE: Keys = {"host": schema.text("The host that it runs on. Default: local."), "dir": _DIR}
_TIMEOUT = schema.duration("The time limit of its commands. Default: 10m.")

_PLAN: Keys = {
    "version": {
        "description": "The version of this format: 1.",
        "type": ["integer", "string"],
        "enum": [1, "1"],
    },
    "name": schema.text("Names the campaign and its folder. Default: the file's name."),
    "question": schema.text("What the campaign should answer, for the report."),
    "site": schema.text("The site file, relative to the plan. --site replaces it."),
    "allow": schema.defined(
        "level", "The most disruption that may run without asking. Default: read_only."
    ),
    "vars": {
        "description": "Variables, read as ${{ name }}. --set beats the site, which beats the "
        "plan.",
        "type": ["object", "null"],
        "additionalProperties": {"type": ["string", "number", "boolean", "null"]},
    },
    "hosts": _by_name("host", "The machines, by name. `local` always exists."),
    "replicas": {
        "description": "How many replicas there are, or each one's variables by its name. They "
        "are read as ${{ replica.KEY }}.",
        "type": ["object", "integer", "string"],
        "additionalProperties": {"$ref": "#/$defs/texts"},
    },
    "canary": schema.text("The only replica that is flipped."),
    "services": _by_name(
        "service", "What is restarted, by name. Each has the key of one manager, such as `systemd`."
    ),
    "checks": _by_name(
        "check", "Checks by name. Each looks at one source, and answers pass, fail or unknown."
    ),
    "repro": schema.defined("repro", "How to make the failure happen."),
    "toggles": _by_name("toggle", "The changes that may be tried, by name."),
    "hypotheses": _by_name("hypothesis", "Suspicions by name, the most likely first."),
    "audits": schema.names("Checks that run first and are recorded as evidence, pass or fail."),
    "record": schema.names("Checks that are read on every boot and shown side by side."),
    "guards": schema.names("Checks that a fix must pass."),
    "steps": _by_name("step", "Your own commands in the schedule, by name."),
    "checkpoints": {
        "description": "Source trees whose uncommitted work is saved to a git ref.",
        "type": ["array", "null"],
        "items": schema.mapping(
            "",
            {
                "repo": schema.text("The work tree's path."),
                "host": schema.text("The host that has it. Default: local."),
                "dir": _DIR,
            },
            required=("repo",),
            or_else="string",
        ),
    },
    "gates": schema.defined("gates", "When, and for how long, the service may be disturbed."),
    "search": schema.mapping(
        "Settings of the search.",
        {
            "confidence": schema.defined(
                "number", "How sure a confirmed cause must be. Default: 0.99."
            ),
            "goal": schema.choice(
                "How far to search: to a `suspect`, to a `fix`, or to all `causes` (the default).",
                GOALS,
            ),
            "max_flips": {
                "description": "The most toggles flipped in one boot. Default: unlimited.",
                "type": ["integer", "string"],
                "anyOf": [{"$ref": "#/$defs/whole"}, {"const": "unlimited"}],
            },
        },
        or_else="null",
    ),
    "change": schema.mapping(
        "Verifies one change, in place of a search.",
        {
            "toggles": schema.names("The toggles that make up the change."),
            "stages": _by_name(
                "names", "Stages in order, each with its checks. The first that fails rolls back."
            ),
        },
        required=("toggles", "stages"),
    ),
}
_SITE = (
    *("version", "allow", "vars", "hosts", "replicas", "canary"),
    *("services", "checks", "checkpoints", "gates"),
)

_HOST: Keys = {
    "sudo": schema.boolean(
        "Run everything on this host through sudo, which must not ask for a password."
    ),
    "dir": schema.text(
        "The working folder. Default: the plan's folder here, the login folder over SSH."
    ),
}
_SERVICE: Keys = {
    **_PLACE,
    "log": schema.text(
        "The file that it logs to, in place of the journal or its own output. A glob "
        "means its newest match."
    ),
    "launch": schema.mapping(
        "The shell script or unit file that holds the environment and flags.",
        {
            "file": schema.text("The script's path."),
            "command": schema.text("Text in the server's command, to pick it among several."),
        },
        required=("file",),
        or_else="string",
    ),
    "validate": schema.command("Vets the edited files while the old boot still serves."),
    "ready": schema.names("Checks that pass once the service can serve."),
    "ready_within": schema.duration("How long a start may take to become ready. Default: 5m."),
    "restart_takes": schema.duration("The cost of a restart, for planning. Default: measured."),
    "stopped": schema.names("Checks that a start waits for after a stop."),
    "reload": schema.command(
        "Makes the running service read its settings again. Default for a unit: systemctl reload."
    ),
    "settle": schema.duration("How long to wait after a boot's flips, before the repro."),
    "warm_up": schema.command("Runs after each start, before the repro."),
    "drain": schema.command("Takes the service out of real traffic before the experiments."),
    "undrain": schema.command("Puts the service back into real traffic."),
    "needs": schema.names("Services that start before this one."),
    "timeout": _TIMEOUT,
}
_REPRO: Keys = {
    **_PLACE,
    "takes": schema.duration("The cost of one run, for planning. Default: measured."),
    "timeout": schema.duration("The time limit of one run. Default: 10m."),
    "on_timeout": schema.choice(
        "How a run that overruns counts: as an `error` (the default) or as `failed`.", COUNTS
    ),
    "on_crash": schema.choice(
        "How a crash of the service counts: as an `error` (the default) or as `failed`.", COUNTS
    ),
    "on_no_start": schema.choice(
        "How a service that does not start counts: as an `error` (the default) or as `failed`.",
        COUNTS,
    ),
    "soak": schema.duration("How long a boot must be under load before it may count as clean."),
    "min_attempts": schema.whole("Attempts that a boot needs before it may count as clean."),
    "metric": schema.mapping(
        "The figure to compare, when the symptom is a slowdown.",
        {
            "name": schema.text("Its key in the repro's `metrics`."),
            "worse": schema.choice("The direction that is worse.", ("higher", "lower")),
            "matters": schema.defined("number", "The smallest change worth finding. Default: 10%."),
        },
        required=("name", "worse"),
    ),
    "disruption": schema.defined("level", "How much a run disturbs the service. Default: load."),
}
_EXPECT: Keys = {
    "exit": {
        "description": "The exit code, or codes, of `run`. Default: 0.",
        "type": ["integer", "string", "array"],
        "items": {"$ref": "#/$defs/whole"},
    },
    "status": {
        "description": "The HTTP status, or statuses. Default: any 2xx.",
        "type": ["integer", "string", "array"],
        "items": {"$ref": "#/$defs/whole"},
    },
    "matches": schema.text("A regex that must be found."),
    "lacks": schema.text("A regex that must not be found."),
    "equals": schema.text("The exact value."),
    "version": schema.text("A version range such as >=3.6. A bare 3.6 means any 3.6 release."),
    "at_least": schema.defined(
        "limit", "The lowest reading that passes: a number, or `N% of baseline`."
    ),
    "at_most": schema.defined(
        "limit", "The highest reading that passes: a number, or `N% of baseline`."
    ),
    "clean": schema.boolean(
        "For `repro`: true (the default) expects no failure, false expects one."
    ),
    "max_errors": schema.whole("For `repro`: the most attempts that may end in an error."),
}
_CHECK: Keys = {
    "of": schema.text("The regex that picks the lines for `share`."),
    "take": schema.choice("Which of several matches of `number` counts. Default: last.", TAKES),
    "host": schema.text(
        "The host that it runs on. Default: the service's in `ready` and `stopped`, else local."
    ),
    "dir": _DIR,
    "disruption": schema.defined(
        "level", "How much it disturbs the service. Default: read_only, or load for `repro`."
    ),
    "timeout": schema.duration("Its time limit. Default: 10m for a command, 30s for a URL."),
    "expect": schema.mapping(
        "What makes the check pass. Default: exit 0, or a 2xx status.", _EXPECT, or_else="null"
    ),
}
_PART: Keys = {
    "service": schema.names("The services that it acts on. Optional when the plan has one."),
    "timeout": _TIMEOUT,
}
_TOGGLE: Keys = {
    "by": schema.text(
        "The step between values from as found to `to`. A cause is narrowed to one step."
    ),
    "through": {
        "description": "The values between as found and `to`, from the as-found side.",
        "type": ["array", "string", "number", "boolean"],
        "items": {"$ref": "#/$defs/text"},
    },
    "from": schema.text("The value as found, for `by`, where it cannot be read."),
    "applied_if": schema.names("Checks that prove that the flip took effect."),
    "takes_effect": schema.choice(
        "What makes the service take up the flip. Default: restart.", Activation.__members__
    ),
    "conflicts": schema.names("Toggles that are never flipped together with this one."),
    "disruption": schema.defined(
        "level", "How much a flip disturbs the service. Default: restart, or load for a trigger."
    ),
}
_HYPOTHESIS: Keys = {
    "claim": schema.text("The suspicion, in a sentence."),
    "toggles": schema.names("Toggles that would end the failure if the claim were true."),
    "refuted_by": schema.names("Checks of which any that passes refutes the claim."),
    "supported_by": schema.names("Checks that make the claim likelier when they pass."),
    "disruption": schema.defined(
        "level", "How much testing it disturbs the service. It passes to its toggles."
    ),
}
_STEP: Keys = {
    "run": schema.command("The command."),
    **_PLACE,
    "timeout": _TIMEOUT,
    "disruption": schema.defined("level", "How much it disturbs the service. Default: load."),
    "needs": schema.names("Stages, steps or audits that finish before it starts."),
    "before": schema.names("Stages, steps or audits that wait for it."),
}
_GATES: Keys = {
    "window": schema.mapping(
        "The hours in which `load` and above may run.",
        {
            "from": schema.defined("time", "When it opens, as HH:MM."),
            "to": schema.defined("time", "When it closes. At or before `from` means the next day."),
            "zone": schema.text("A time zone such as Europe/Berlin. Default: this machine's."),
            "days": schema.names("The days on which it opens: mon to sun. Default: all."),
        },
        required=("from", "to"),
    ),
    "before_restart": schema.names("Checks that must pass before each restart."),
    "abort_unless": schema.names("Checks that are watched while anything is flipped."),
    "max_down": schema.whole(
        "How many replicas may be stopped or drained at once. Default: half, or all if bisect "
        "starts them itself."
    ),
    "wait": schema.duration("The longest wait for a window or `before_restart`. Default: 12h."),
    "budget": schema.mapping(
        "Limits on the whole campaign, across resumes.",
        {
            "restarts": schema.whole("The most restarts. Default: 100."),
            "time": schema.duration("The most working time. Default: 12h."),
            "downtime": schema.duration("The most time with a service down. Default: no limit."),
        },
        or_else="null",
    ),
    "lease": schema.duration(
        "How long a host goes without word from bisect before it undoes everything. Default: 2m."
    ),
    "notify": schema.command(
        "Runs whenever the campaign ends or stops, and can read the JSON result."
    ),
}


class PlanKinds(NamedTuple):
    """The kinds of each sort that a plan is read with."""

    hosts: Kinds[Host]
    managers: Kinds[Manager]
    sources: Kinds[CheckSource]
    repros: Kinds[Load]
    toggles: Kinds[Change]


def entries_by_sort(top: Field) -> tuple[Sequence[Field], ...]:
    """The entries of a file that have a kind, in the order of `PlanKinds`."""
    toggles = top["toggles"].entries()
    return (
        top["hosts"].entries(),
        top["services"].entries(),
        top["checks"].entries(),
        [top["repro"]],
        [*toggles, *(part for toggle in toggles for part in toggle["all"].each())],
    )


def plan_kinds(top: Field | None = None) -> PlanKinds:
    """The built-in kinds, and those of the plugins that this file names."""
    hosts, services, checks, repro, toggles = entries_by_sort(top) if top else [()] * 5
    return PlanKinds(
        HOSTS.select(_HOST, hosts),
        MANAGERS.select(_SERVICE, services),
        SOURCES.select(_CHECK, checks),
        REPROS.select(_REPRO, repro),
        TOGGLES.select({**_PART, **_TOGGLE}, toggles),
    )


def installed_kinds() -> PlanKinds:
    """The built-in kinds and those of every plugin. Raises KindError for one that is broken."""
    sorts: list[Kinds[Any]] = []
    for kinds in plan_kinds():
        for marker in sorted(kinds.registry.offers()):
            kinds = kinds.plus(marker)
        sorts.append(kinds)
    return PlanKinds(*sorts)


def file_schema(file_type: FileType, kinds: PlanKinds) -> dict[str, Any]:
    """The schema of a plan that may use these kinds, or of its site, which refers to that."""
    head = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"A bisect {file_type}",
    }
    if file_type == "site":
        keys = {key: {"$ref": f"plan.schema.json#/properties/{key}"} for key in _SITE}
        about = "Where a plan runs, and how much disruption is allowed there."
        return {**head, **schema.mapping(about, keys)}
    toggle = kinds.toggles.properties
    part = {key: toggle[key] for key in toggle if key not in (*_TOGGLE, "all")}
    shared = {key: {"$ref": f"#/$defs/part/properties/{key}"} for key in part}
    about = "What fails, what might cause it, and what may be changed."
    return {
        **head,
        **schema.mapping(about, _PLAN, required=("version",)),
        "$defs": {
            **schema.DEFINITIONS,
            "host": schema.mapping("", kinds.hosts.properties, or_else="null"),
            "service": schema.mapping("", kinds.managers.properties),
            "check": schema.mapping("", kinds.sources.properties),
            "repro": schema.mapping("", kinds.repros.properties),
            "part": schema.mapping("", part),
            "toggle": schema.mapping("", {**toggle, **shared}),
            "hypothesis": schema.mapping("", _HYPOTHESIS),
            "step": schema.mapping("", _STEP, required=("run",)),
            "gates": schema.mapping("", _GATES, or_else="null"),
        },
    }


def schema_files(kinds: PlanKinds) -> dict[str, str]:
    """The text of each schema file, by its name."""
    types: tuple[FileType, ...] = ("plan", "site")
    return {
        f"{each}.schema.json": json.dumps(file_schema(each, kinds), indent=2) + "\n"
        for each in types
    }


@click.command()
@click.argument(
    "folder", type=click.Path(exists=True, file_okay=False, writable=True, path_type=Path)
)
@click.option("--plugins", is_flag=True, help="Include the kinds of every installed plugin.")
def write_schemas(folder: Path, plugins: bool) -> None:
    """Write plan.schema.json and site.schema.json into FOLDER."""
    try:
        kinds = installed_kinds() if plugins else plan_kinds()
    except KindError as error:
        raise click.ClickException(str(error)) from error
    for name, text in schema_files(kinds).items():
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write_schemas()
