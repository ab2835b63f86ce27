"""What a log says when nothing has happened for a while."""

from collections.abc import Mapping
from dataclasses import dataclass

from bisector.journal import events as e
from bisector.journal.state import State
from bisector.model.durations import show_duration
from bisector.model.wait import Wait
from bisector.views.document import BREAK, Phrase, joined, say, styled

_MOST_REPLICAS = 8


@dataclass(frozen=True)
class Awaited:
    """What the journal shows to be under way. It is a copy, so that another thread can show it."""

    step: Phrase
    replicas: Mapping[str, Phrase]  # those that are held up at a gate, or are being restored
    boots: Mapping[str, str]  # the live one of each replica


def awaited(state: State) -> Awaited:
    """What a campaign in this state is waiting for."""
    replicas = {
        name: styled(own.waiting) if own.waiting else say("for the restore")
        for name, own in state.replicas.items()
        if own.waiting or own.is_restoring
    }
    return Awaited(_step(state), replicas, {b.start.replica: b.id for b in state.live_boots})


def _step(state: State) -> Phrase:
    if state.ended:
        return say("for the reports and `notify`")
    if state.began.command != "run":
        return say("for `bisect {}`", state.began.command)
    return say("for `{}`", state.current_node) if state.current_node else say("for the hosts")


def still_waiting(awaited: Awaited | None, waits: Mapping[str, Wait], seconds: float) -> Phrase:
    """A line for what each replica waits for, and one for each of its services' last log lines."""
    since = f" ({show_duration(round(seconds))} so far)"
    if awaited is None:
        return say("for the hosts to answer{}", since)
    lines = []
    for name in list({**waits, **awaited.replicas})[:_MOST_REPLICAS]:
        wait, boot = waits.get(name, Wait("", {})), awaited.boots.get(name)
        busy = say("for {}{}", wait.what, f", in {boot}" if boot else "") if wait.what else ()
        lead = say("on `{}`: ", name) if name not in ("", e.SHARED) else ()
        lines.append(say("{}{}{}", lead, awaited.replicas.get(name) or busy or awaited.step, since))
        lines += [say("{}`{}` last logged: {}", lead, *each) for each in wait.last_lines.items()]
    return joined(lines, BREAK) or say("{}{}", awaited.step, since)
