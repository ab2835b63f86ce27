"""Opens a plan and its site, and lays the one over the other."""

import os
from dataclasses import dataclass
from pathlib import Path

from bisector.parsing import limits
from bisector.parsing.decode import Unreadable, read_source
from bisector.parsing.field import Field
from bisector.parsing.node import SourceFile, Spot, YamlNode
from bisector.parsing.problems import Problems, quoted
from bisector.parsing.variables import Inputs, Variables
from bisector.parsing.yaml_tree import parse_yaml
from bisector.plan.schemas import FileType
from bisector.plan.shape import check_shape

_BY_NAME = ("vars", "hosts", "services", "checks")
_WHOLE = ("allow", "checkpoints", "replicas", "canary")


@dataclass(frozen=True)
class PlanFile:
    """A parsed plan or site."""

    path: Path
    root: YamlNode

    @property
    def source(self) -> SourceFile:
        """The file's name and text."""
        return self.root.spot.source


def open_file(
    path: Path,
    file_type: FileType,
    problems: Problems,
    named_at: Spot | None = None,
    text: str | None = None,
) -> PlanFile:
    """Parses a plan or a site, and checks its shape. `text` stands in for the file's."""
    try:
        source = (
            read_source(path, limits.FILE_BYTES, problems)
            if text is None
            else SourceFile(path.name, text)
        )
    except Unreadable as error:
        problems.fatal(named_at or Spot(SourceFile(str(path), "")), str(error))
    root = parse_yaml(source, problems)
    for key, most in (("toggles", limits.TOGGLES), ("steps", limits.STEPS)):
        if key in root.entries and (count := len(root.entries[key].entries)) > most:
            problems.fatal(
                root.keys[key], f"There are {count:,} {key}, and the limit is {most:,}. Keep fewer."
            )
    version = root.entries.get("version")
    if version and isinstance(version.value, str) and version.value != "1":
        problems.error(
            version.spot,
            f"`version` is {quoted(version.value)}, and this bisect reads only version 1. "
            "Write `version: 1`, or upgrade bisect.",
        )
    no_variables = Variables({}, Inputs({}, {}, False), problems)
    check_shape(Field("", root, root.spot, no_variables, problems), file_type)
    return PlanFile(path, root)


def open_named_site(
    plan: PlanFile, folder: Path, inputs: Inputs, problems: Problems
) -> PlanFile | None:
    """The site that the plan's own `site` key names."""
    field = top_field(plan.root, inputs, problems)["site"]
    if not field:
        return None
    written = field.filled()
    if written is None:
        problems.raise_errors()
        problems.fatal(
            field.spot, "The site's path is not known. Set its variables, or use --site."
        )
    return open_file(folder / os.path.expanduser(written), "site", problems, field.spot)


def merged(plan: PlanFile, site: PlanFile | None, keep_allow: bool) -> YamlNode:
    """The plan with the site's entries in place of its own. Gates are not merged: both hold."""
    root = YamlNode(
        dict(plan.root.entries),
        plan.root.spot,
        dict(plan.root.keys),
        has_stray_key=plan.root.has_stray_key,
    )
    if not keep_allow:
        root.entries.pop("allow", None)
    if site is None:
        return root
    for key, node in site.root.entries.items():
        if key in _BY_NAME and (own := root.entries.get(key)):
            root.entries[key] = YamlNode(own.entries | node.entries, own.spot, own.keys | node.keys)
        elif key in _BY_NAME + _WHOLE:
            root.entries[key], root.keys[key] = node, site.root.keys[key]
    return root


def top_field(root: YamlNode, inputs: Inputs, problems: Problems) -> Field:
    """A whole file as a Field, with its variables."""
    declared = root.entries["vars"].entries if "vars" in root.entries else {}
    return Field("", root, root.spot, Variables(declared, inputs, problems), problems)
