"""How much a step disturbs the people who use the service, and what a flip needs to work."""

from enum import IntEnum
from typing import Literal


class Level(IntEnum):
    """A plan's `disruption`, and what `--allow` permits."""

    read_only = 0
    load = 1
    restart = 2
    outage = 3

    def __str__(self) -> str:
        return self.name


class Activation(IntEnum):
    """A toggle's `takes_effect`: what makes a service take up a flip. Stronger is higher."""

    at_once = 1
    reload = 2
    restart = 3

    def __str__(self) -> str:
        return self.name


Allow = Literal["read_only", "load", "restart", "outage"]
"""The name of a Level, as a plan or a caller gives it."""
