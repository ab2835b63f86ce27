"""How far a search goes."""

from typing import Literal

Goal = Literal["suspect", "fix", "causes"]
GOALS: tuple[Goal, ...] = ("suspect", "fix", "causes")  # each goes further than the one before
