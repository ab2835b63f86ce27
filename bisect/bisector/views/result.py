"""result.json, as schemas/result.schema.json describes it."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from statistics import fmean
from typing import Any

from bisector.journal import findings
from bisector.journal.rates import Configuration, configurations
from bisector.journal.state import State
from bisector.model.check_result import CheckResult

FORMAT = 1

Json = dict[str, Any]


def result(state: State) -> Json:
    """The campaign's result, with every key present."""
    outline, verdict, stop = state.outline, state.verdict, findings.stop(state)
    return {
        "format": FORMAT,
        "outcome": findings.outcome(state),
        "causes": findings.causes(state),
        "fix": findings.fix(state),
        "goal": state.goal,
        "complete": findings.is_complete(state),
        "suspect": sorted(verdict.suspect) if verdict else [],
        "partial": _partial(state),
        "ratios": {
            name: {"ratio": ratio.value, "low": ratio.low, "high": ratio.high}
            for name, ratio in (verdict.ratios if verdict else {}).items()
        },
        "toggles": findings.toggles(state),
        "hypotheses": findings.hypotheses(state),
        "triggers": findings.triggers(state),
        "boundaries": findings.boundaries(state),
        "restarts": state.restarts,
        "reloads": state.reloads,
        "replicas": findings.replicas(state),
        "restored": findings.is_restored(state),
        "unobserved": list(state.unobserved),
        "name": outline.name,
        "stopped_because": stop.reason if stop else None,
        "message": _message(state),
        "confidence": outline.confidence,
        "seed": state.opened.seed,
        "finished_at": _timestamp(findings.finished_at(state)),
        "amendments": [each.message for each in findings.amendments(state)],
        "seconds": round(state.elapsed, 3),
        "downtime_seconds": round(state.downtime, 3),
        "unverified": findings.unverified(state),
        "brackets": findings.brackets(state),
        "suspects": findings.suspects(state),
        "restarts_left": findings.restarts_left(state),
        "values": {
            name: [
                {"setting": setting.label, "as_found": setting.found, "flipped": setting.flipped}
                for setting in toggle.settings
            ]
            for name, toggle in {**outline.toggles, **outline.triggers}.items()
        },
        "rates": [
            _rate(state, configuration)
            for trigger in (None, *outline.triggers)
            for configuration in configurations(state, trigger)
        ],
        "audits": check_answers({name: read.answer for name, read in state.audits.items()}),
        "cures": [
            {
                "toggles": sorted(cure.toggles),
                "rejected_by": list(cure.rejected_by),
                "detail": cure.detail,
                "guards": check_answers(findings.guard_answers(state, cure)),
            }
            for cure in findings.cures(state)
        ],
        "stages": {
            stage: {"status": findings.stage_finding(answers), "checks": check_answers(answers)}
            for stage, answers in findings.stages(state).items()
        },
        "failed_stage": state.change.stage if state.change else None,
        "checkpoints": [asdict(checkpoint) for checkpoint in state.checkpoints],
        "kept": state.kept is not None,
        "backups": dict(state.kept.backups) if state.kept else {},
    }


def _timestamp(at: float | None) -> str | None:
    return None if at is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


def _partial(state: State) -> Json | None:
    if (partial := findings.partial_cure(state)) is None:
        return None
    left = partial.leaves
    return {
        "toggles": sorted(partial.toggles),
        "leaves": left.value,
        "low": left.low,
        "high": left.high,
    }


def _message(state: State) -> str:
    stop = findings.stop(state)
    said = (
        stop.message if stop else "",
        state.trouble,
        state.verdict.note if state.verdict and state.verdict_is_final else "",
        state.change.detail if state.change else "",
    )
    return next(filter(None, said), "")


def _rate(state: State, seen: Configuration) -> Json:
    is_timed = state.outline.watches == "time"  # there are no attempts to have a rate among
    low, high = (0.0, 1.0) if is_timed else seen.bounds
    return {
        "flips": {name: findings.value_at(state, name, at) for name, at in seen.flips.items()},
        "trigger": seen.trigger,
        "boots": len(seen.boots),
        "failed": seen.failed,
        "total": 0 if is_timed else seen.judged + seen.errors,
        "errors": seen.errors,
        "seconds": round(seen.seconds, 3),
        "rate": None if is_timed else seen.rate,
        "low": low,
        "high": high,
        "metrics": {
            name: {"mean": fmean(values), "min": min(values), "max": max(values)}
            for name, values in seen.metrics.items()
        },
        "records": {name: list(map(_answer, read)) for name, read in seen.records.items()},
    }


def check_answers(answers: Mapping[str, CheckResult | None]) -> Json:
    """Checks' answers as JSON, without those that were not reached."""
    return {name: _answer(answer) for name, answer in answers.items() if answer}


def _answer(answer: CheckResult) -> Json:
    return {**asdict(answer), "samples": list(answer.samples), "baseline": list(answer.baseline)}
