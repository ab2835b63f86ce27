"""What a running command is waiting for. It is shown, and never stored."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Wait:
    """What one replica is waiting for, and what its services last logged."""

    what: str  # such as "the repro"; empty if only the journal can tell
    last_lines: Mapping[str, str]  # by service
