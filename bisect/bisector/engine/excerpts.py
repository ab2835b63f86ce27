"""What a boot leaves for the report: examples of its runs, and the lines of its logs.

All of it goes into the journal, so it is small, and it is redacted before it is cut.
"""

import json
from collections.abc import Iterator
from typing import Any

from bisector.deployment.deployment import Deployment
from bisector.journal import events as e
from bisector.journal.journal import Journal
from bisector.journal.log_lines import (
    LONGEST,
    NEAR_THE_END,
    distinct,
    lines_of,
    shape_id,
    telling_end,
)
from bisector.model.run import Run
from bisector.remote.keeper.excerpts import CUT, start_of

_LOG_BYTES = 1 << 18  # read once a boot is ready, and again as it ends
_MOST_SHAPES = 400  # of one service in one boot
_TEXTS_IN_FULL = 2000  # once a campaign knows this many lines, a boot adds only a few
_FEW_TEXTS = 20
_LINES_SHOWN = 3
_LONGEST_REPLY = 1100
_COUNTS = {"failed", "total", "errors", "kinds", "metrics"}  # the report has these already


class Excerpts:
    """Gathers one boot's excerpts while it runs."""

    def __init__(self, deployment: Deployment, journal: Journal, start: e.BootStarted) -> None:
        self._deployment, self._journal, self._start = deployment, journal, start
        self._lines: dict[str, dict[str, str]] = {}  # by service, and then by shape
        self._is_cut: dict[str, bool] = {}

    def read_log(self, name: str) -> str:
        """The end of a service's log in this boot. Its lines are remembered."""
        service, redact = self._deployment.plan.services[name], self._journal.redact
        log = self._deployment.observer.log_end(service, _LOG_BYTES)
        if service.name in self._deployment.down:
            log += self._deployment.observer.last_words(service)
        lines = distinct(lines_of(log))
        self._is_cut[name] = self._is_cut.get(name, False) or log.startswith(CUT)
        if len(lines) > _MOST_SHAPES:
            lines, self._is_cut[name] = _both_ends(lines), True
        for line in map(redact, lines):
            self._lines.setdefault(name, {}).setdefault(shape_id(line), start_of(line, LONGEST))
        return log

    def logs(self) -> dict[str, e.LogSeen]:
        """What each service has logged. A line's text is stored with the first boot to have it."""
        known, seen = self._journal.state.log_lines, {}
        room = _MOST_SHAPES if len(known) < _TEXTS_IN_FULL else _FEW_TEXTS
        for name, lines in self._lines.items():
            shapes = _both_ends(list(lines))
            new = {each: lines[each] for each in [s for s in shapes if s not in known][-room:]}
            is_whole = not self._is_cut[name] and len(shapes) == len(lines)
            seen[name] = e.LogSeen(tuple(shapes), new, is_whole)
        return seen

    def of_run(self, run: Run, output: str) -> tuple[e.Example, ...]:
        """Examples from a run, unless a boot with the same flips has left ones like them."""
        state, down = self._journal.state, self._deployment.down
        boots = [boot for boot in state.boots.values() if not boot.is_hint]
        have = {
            (each.source, each.went)
            for boot in boots
            if boot.start.flips == self._start.flips
            for each in boot.examples
        }
        went: e.Went = "failed" if run.failed else "error" if run.errors else "well"
        found = [each for each in self._printed(output, went) if each.text or each.detail]
        if all((each.source, each.went) in have for each in found):
            found = []  # otherwise all are kept, since a run's two replies belong together
        crashed = {x.service: None for boot in boots for x in boot.examples if x.service}
        if ("log", went) not in have and (down or went == "well"):
            names = down or [name for name in crashed if name in self._deployment.plan.services]
            found += [each for name in names for each in self.of_log(name, went, self._doubt(name))]
        return tuple(found)

    def of_log(self, name: str, went: e.Went, detail: str = "") -> tuple[e.Example, ...]:
        """The end of a service's log, if it has one."""
        text = self._end_of(self.read_log(name), went)
        return (e.Example("log", went, text, detail=detail, service=name),) if text else ()

    def _doubt(self, name: str) -> str:
        """A manager that restarts what crashes may have begun a new log."""
        now = self._deployment.observer.instance(self._deployment.plan.services[name])
        is_new = now.alive and now.id != self._deployment.instances[name].id
        return "It had started again by then, so this may be the new copy's." if is_new else ""

    def _printed(self, output: str, went: e.Went) -> Iterator[e.Example]:
        before, _, last = output.strip().rpartition("\n")
        result = _json_object(last)
        if isinstance(example := result.get("example"), dict):
            transcripts = result.get("transcripts")
            error = transcripts[0] if isinstance(transcripts, list) and transcripts else None
            failing = example.get("failing") if went == "failed" else None
            yield from self._reply(failing or (error if went != "well" else None), went)
            yield from self._reply(example.get("good"), "well")
        elif not self._deployment.plan.is_watched:
            shown = before if result and result.keys() <= _COUNTS else output
            yield e.Example("output", went, self._end_of(shown, went))

    def _end_of(self, text: str, went: e.Went) -> str:
        """The last few lines or, after trouble, the gravest."""
        lines = lines_of(text)[-(_LINES_SHOWN if went == "well" else NEAR_THE_END) :]
        return telling_end(self._journal.redact("\n".join(lines)), _LINES_SHOWN)

    def _reply(self, given: object, went: e.Went) -> Iterator[e.Example]:
        def text(key: str, most: int) -> str:
            value = given.get(key) if isinstance(given, dict) else None
            return start_of(self._journal.redact(value), most) if isinstance(value, str) else ""

        if isinstance(given, dict):
            detail = ": ".join(filter(None, (text("kind", 40), text("detail", LONGEST))))
            detail = "The same request, sent alone." if given.get("alone") is True else detail
            reply, prompt = text("reply", _LONGEST_REPLY), text("prompt", LONGEST)
            yield e.Example("reply", went, reply, prompt, detail)


def _both_ends(items: list[Any]) -> list[Any]:
    half = _MOST_SHAPES // 2
    return items if len(items) <= _MOST_SHAPES else items[:half] + items[-half:]


def _json_object(line: str) -> dict[str, Any]:
    try:
        found = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}
