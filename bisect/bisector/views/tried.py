"""What `bisect try` shows: its one boot, as JSON and for people."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean

from bisector.journal import findings
from bisector.journal.rates import Tally, as_found, tally
from bisector.journal.state import BootRecord, State
from bisector.model.check_result import CheckResult
from bisector.views.document import BREAK, Bullets, Paragraph, Phrase, Prose, joined, say, told
from bisector.views.result import FORMAT, Json, check_answers
from bisector.views.wording import ending
from bisector.views.wording.figures import checked, count
from bisector.views.wording.narration import configuration
from bisector.views.wording.symptoms import symptom_words


@dataclass(frozen=True)
class Tried:
    """What a `try` came to."""

    state: State
    boot_id: str | None = None  # None if it was stopped before its boot
    names: Mapping[str, str] = field(default_factory=dict)  # each flip's toggle in the plan

    @property
    def boot(self) -> BootRecord | None:
        """The boot, if it began."""
        return self.state.boots[self.boot_id] if self.boot_id else None

    @property
    def checks(self) -> dict[str, CheckResult]:
        """The answers of `applied_if`, `record` and `guards`."""
        return {read.check: read.answer for read in self.boot.checks} if self.boot else {}

    @property
    def exit_code(self) -> int:
        """0 if the boot was measured, whatever it showed, and 1 if it did not start."""
        if not self.state.as_found:
            return 4
        return 3 if findings.stop(self.state) or not self.boot else int(self.boot.refused)


def tried_json(tried: Tried) -> Json:
    """The result of a `try`, with every key present."""
    state, boot, names = tried.state, tried.boot, tried.names
    counts, stop = Tally((boot,) if boot else ()), findings.stop(state)
    flips = boot.start.flips if boot else {}
    return {
        "format": FORMAT,
        "flips": {names[name]: findings.value_at(state, name, at) for name, at in flips.items()},
        "boot": tried.boot_id,
        "status": boot.status if boot else None,
        "runs": len(counts.runs),
        "failed": counts.failed,
        "total": counts.judged + counts.errors,
        "errors": counts.errors,
        "metrics": {name: fmean(values) for name, values in counts.metrics.items()},
        "checks": check_answers(tried.checks),
        "not_applied": sorted(names[name] for name in boot.not_applied) if boot else [],
        "restored": findings.is_restored(state),
        "unobserved": list(state.unobserved),
        "stopped_because": stop.reason if stop else None,
        "message": state.trouble or (stop.message if stop else boot.detail if boot else ""),
    }


def tried_summary(tried: Tried) -> list[Prose]:
    """What the boot showed, what that does not prove, and how the service was left."""
    state, boot, stop = tried.state, tried.boot, findings.stop(tried.state)
    blocks: list[Prose] = [*told("`bisect try` stopped early. {}", stop.message)] if stop else []
    if boot:
        what = configuration(state, boot.start, len(boot.start.flips))
        blocks.append(Paragraph(say("`{}` {}: {}", boot.id, what, _saw(state, boot)), "lead"))
        lines = [checked(name, answer) for name, answer in tried.checks.items()]
        if boot.verified and boot.not_applied:
            lines.insert(0, say("It did not take effect: {}", boot.verified.detail))
        found = as_found(state)
        if boot.start.flips and found.runs:
            lines.append(say("As found: {}.", symptom_words(state).seen_over(found)))
        if boot.runs:
            lines.append(say("One boot confirms nothing: it may have been lucky, or too young."))
        blocks += [Bullets(lines)] if lines else []
    return [*blocks, *ending.service(state)]


def _saw(state: State, boot: BootRecord) -> Phrase:
    if boot.runs and not boot.failed_to_start:
        runs = count(len(boot.runs), "run")
        saw = say("{} in {}.", symptom_words(state).seen(tally(state, [boot])), runs)
    elif boot.runs or boot.refused:
        saw = say("it did not start.")
    else:
        saw = say("the repro was not run.")
    return joined((saw, say("{}", boot.detail)), BREAK)
