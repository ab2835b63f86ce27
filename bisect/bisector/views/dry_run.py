"""The dry run, for a reviewer to approve from one read."""

from typing import Any

import msgspec
from rich.console import Console

from bisector.views.preview import Preview


def print_dry_run(console: Console, preview: Preview) -> None:
    console.print(dry_run_json(preview))


def dry_run_json(preview: Preview) -> dict[str, Any]:
    return dict(msgspec.to_builtins(preview))


def mermaid(preview: Preview) -> str:
    edges = (f"  {need} --> {node.name}" for node in preview.nodes for need in node.needs)
    return "\n".join(("flowchart TD", *edges))
