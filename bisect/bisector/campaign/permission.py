"""How disruptive this run may be."""

from collections.abc import Callable
from dataclasses import dataclass

from bisector.model.errors import Stop
from bisector.model.level import Level

Ask = Callable[[str], bool]


@dataclass
class Permission:
    allow: Level
    ask: Ask | None = None  # someone is at a terminal

    def require(self, level: Level, what: str, before_asking: Callable[[], None]) -> None:
        if level <= self.allow:
            return
        needs = f"Next comes {what}. That needs `{level}`, and only `{self.allow}` is allowed."
        if self.ask:
            before_asking()
            if self.ask(f"{needs}\nAllow `{level}` for the rest of this run?"):
                self.allow = level
                return
        raise Stop("permission", f"{needs} Read the dry run, then give --allow {level} or more.")
