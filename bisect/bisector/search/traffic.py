"""Quiet windows of live traffic: they are no evidence, and no error."""

from collections.abc import Sequence
from dataclasses import replace

from bisector.model.run import Run
from bisector.search.history import Boot
from bisector.search.symptoms.symptom import BLIND_RUNS


def without_quiet_windows(history: Sequence[Boot]) -> list[Boot]:
    """The same boots, with only the windows in which something was counted."""
    return [
        boot
        if all(map(_is_busy, boot.runs))
        else replace(boot, runs=tuple(filter(_is_busy, boot.runs)))
        for boot in history
    ]


def is_passed_over(boot: Boot, history: Sequence[Boot]) -> bool:
    """Whether the traffic goes elsewhere: the boot has had none, while one as recent has."""
    if len(boot.runs) < BLIND_RUNS or any(map(_is_busy, boot.runs)):
        return False
    recent = (
        each
        for each in history
        if each.id > boot.id or (each.found and boot.found and each.revision == boot.revision)
    )
    return any(sum(map(_is_busy, each.runs)) > 1 for each in recent)


def _is_busy(run: Run) -> bool:
    return bool(run.total or run.fatal or run.metrics)
