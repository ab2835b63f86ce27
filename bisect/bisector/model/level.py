"""How much a step disturbs the people who use the service."""

from enum import IntEnum


class Level(IntEnum):
    read_only = 0
    load = 1
    restart = 2
    outage = 3

    def __str__(self) -> str:
        return self.name
