"""The digest that ties a run to the dry run that someone read."""

import hashlib
import json
import shlex

from bisector.boot.survey import Survey
from bisector.campaign import as_found
from bisector.campaign.request import Request
from bisector.model.errors import UsageError
from bisector.model.level import Level


def digest(request: Request, survey: Survey, level: Level) -> str:
    origin = request.plan.origin
    options: list[object] = [request.invocation.keep, request.fresh, request.seed]
    options += [] if request.goal == "causes" else [request.goal]  # earlier digests still fit
    covered = [
        origin.fingerprint,
        origin.gates_fingerprint,
        as_found.hashes(survey),
        options,
        level,
    ]
    return hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()[:16]


def approved_level(request: Request, survey: Survey, given: str) -> Level:
    """The level that the dry run had. `--allow` need not be repeated, but may not differ."""
    allow = request.invocation.allow
    for level in [Level[allow]] if allow else Level:
        if digest(request, survey, level) == given.strip().lower():
            return level
    raise UsageError(
        f"The digest {given} does not fit: the plan, the site, an option or a target file differs "
        "from that dry run. Make a new dry run, and read it."
    )


def command(request: Request, approval: str) -> str:
    invocation, folder = request.invocation, request.folder.path
    words = ["bisect", "run", invocation.plan]
    words += ["--site", invocation.site] if invocation.site else []
    words += [
        word for n, value in invocation.settings.items() for word in ("--set", f"{n}={value}")
    ]
    words += ["--allow", invocation.allow] if invocation.allow else []
    words += ["--goal", invocation.goal] if invocation.goal else []
    words += ["--dir", str(folder)] if folder != invocation.default_folder(request.plan) else []
    words += ["--seed", str(request.seed)] if request.seed is not None else []
    words += [flag for flag, on in (("--keep", invocation.keep), ("--fresh", request.fresh)) if on]
    return shlex.join([*words, "--approve", approval])
