"""What the Python interface gives back: results, events, and the error of an unfinished change."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from bisector.journal import events as e
from bisector.journal import findings
from bisector.journal.state import State
from bisector.model.errors import BisectError
from bisector.views.dry_run import dry_run_json, mermaid
from bisector.views.preview import Preview
from bisector.views.result import result
from bisector.views.tried import Tried, tried_json
from bisector.views.wording.narration import narrate


class Result:
    """A campaign's result. Its attributes are the keys of result.json that most callers want."""

    def __init__(self, state: State, dir: Path, notice: str = "") -> None:
        self._data = data = result(state)
        self.state = state
        """All that the journal holds, for front ends. Its layout may change between releases."""
        self.dir = dir
        """The campaign's folder. It does not exist if the run was stopped before it began."""
        self.notice = notice
        """Empty unless it had finished before. Then it says when, and what has changed since."""
        self.outcome: str = data["outcome"]
        self.causes: list[list[str]] = copy.deepcopy(data["causes"])
        self.fix: list[str] | None = copy.copy(data["fix"])
        self.complete: bool = data["complete"]
        self.toggles: dict[str, str] = dict(data["toggles"])
        self.restored: bool = data["restored"]
        self.kept: bool = data["kept"]
        self.restarts: int = data["restarts"]
        self.reloads: int = data["reloads"]
        self.stopped_because: str | None = data["stopped_because"]
        self.message: str = data["message"]
        self.exit_code = findings.exit_code(state)
        """What `bisect run` would exit with."""

    def to_dict(self) -> dict[str, Any]:
        """The whole of result.json."""
        return copy.deepcopy(self._data)

    def __repr__(self) -> str:
        shown = ("outcome", "causes", "fix", "restored", "restarts")
        return f"Result({', '.join(f'{key}={self._data[key]!r}' for key in shown)})"


class RestoreResult(Result):
    """The result after `Campaign.stop` or `Campaign.restore`, and what there was for it to do."""

    def __init__(self, state: State, dir: Path, was_running: bool, was_due: bool) -> None:
        super().__init__(state, dir)
        self.was_running = was_running
        self.was_due = was_due
        """Whether something had been left to put back."""


class TryResult:
    """What one boot by hand showed. Its attributes are keys of `bisect try --json`."""

    def __init__(self, tried: Tried, dir: Path) -> None:
        self.tried, self.dir = tried, dir
        data = self.to_dict()
        self.flips: dict[str, str] = data["flips"]
        self.status: str | None = data["status"]
        self.failed: int = data["failed"]
        self.total: int = data["total"]
        self.errors: int = data["errors"]
        self.metrics: dict[str, float] = data["metrics"]
        self.checks: dict[str, dict[str, Any]] = data["checks"]
        self.not_applied: list[str] = data["not_applied"]
        self.restored: bool = data["restored"]
        self.stopped_because: str | None = data["stopped_because"]
        self.message: str = data["message"]
        self.exit_code = tried.exit_code

    def to_dict(self) -> dict[str, Any]:
        """What `bisect try --json` prints."""
        return tried_json(self.tried)

    def __repr__(self) -> str:
        shown = ("flips", "status", "failed", "total", "restored")
        return f"TryResult({', '.join(f'{key}={getattr(self, key)!r}' for key in shown)})"


@dataclass(frozen=True)
class DryRun:
    """What a run would do. Pass `digest` to `run` as `approve`, to run just that."""

    digest: str
    warnings: tuple[str, ...]
    preview: Preview = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """What `bisect run --dry-run --json` prints."""
        return dry_run_json(self.preview)

    def mermaid(self) -> str:
        """The DAG, as Mermaid's source."""
        return mermaid(self.preview)


@dataclass(frozen=True)
class Event:
    """One thing that happened in a campaign, with its secrets hidden."""

    kind: str  # its tag in journal.jsonl, such as "BootStarted"
    at: float  # seconds since the epoch
    data: Mapping[str, Any]  # its fields, as the journal has them
    text: str  # the line that the progress log has for it, if it has one

    @classmethod
    def of(cls, at: float, event: e.Event, state: State) -> "Event":
        """The journal's event, as a caller is given it."""
        entry = narrate(event, state, kept=state.kept is not None)
        text = f"{entry.subject}: {''.join(span.text for span in entry.text)}" if entry else ""
        data = msgspec.json.decode(msgspec.json.encode(event))
        return cls(e.TAGS[type(event)], at, data, text)


class Unfinished(BisectError):
    """`apply`, `rollback` or a dry run was stopped. `result` says why, and what was left."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.message)
        self.result = result
        self.exit_code = 3 if result.state.as_found else 4
