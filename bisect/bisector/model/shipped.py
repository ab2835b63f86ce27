"""Finds the plans and schemas that ship with the tool."""

from pathlib import Path
from typing import Literal


def shipped(folder: Literal["plans", "schemas"]) -> Path:
    """The path of a shipped folder, in an installed package or in a checkout."""
    package = Path(__file__).resolve().parent.parent
    in_wheel = package / "shipped" / folder
    return in_wheel if in_wheel.is_dir() else package.parent.parent / folder
