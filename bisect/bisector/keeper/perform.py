"""Carries out actions."""

from __future__ import annotations

from . import actions as a
from . import jobs, lifecycle
from .custody import Custody
from .messages import Refused


def perform(action: a.Action, custody: Custody, context: jobs.Context) -> None:
    if isinstance(action, a.Exec):
        lifecycle.run_or_refuse(action, context)
    elif isinstance(action, a.Spawn):
        lifecycle.spawn(action, custody, context)
    elif isinstance(action, a.Launch):
        lifecycle.launch(action, custody, context)
    elif isinstance(action, a.Halt):
        lifecycle.halt(action, custody, context)
    elif isinstance(action, a.Kill):
        jobs.end_recorded(custody.path("jobs"), lifecycle.spawned_label(action.name), action.grace)
    elif isinstance(action, a.Await):
        lifecycle.wait(action, context)
    elif isinstance(action, a.Write):
        custody.files[action.path].write(action.data)
    elif isinstance(action, a.Owe):
        custody.owe(action.undo)
    elif isinstance(action, a.Forgive):
        custody.forgive(action.undo)
    elif isinstance(action, a.Settle):
        if custody.owes_any((action.undo,)):
            settle(custody.undos[action.undo], custody, context)
    else:
        try:
            perform(action.action, custody, context)
        except Refused:
            if action.otherwise:
                perform(action.otherwise, custody, context)


def settle(undo: a.Undo, custody: Custody, context: jobs.Context) -> None:
    doubt = None
    for step in undo.steps:
        try:
            perform(step, custody, context)
        except Refused as refusal:
            if refusal.kind != "not_stopped":
                raise doubt or refusal from None
            doubt = refusal  # start it all the same: something else may be what answers
    if doubt:
        raise doubt
    if not custody.owes_any(undo.again_after):
        custody.forgive(undo.name)
