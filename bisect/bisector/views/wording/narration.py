"""A line for each notable event: the same in the progress log and in the report's timeline."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from bisector.journal import events as e
from bisector.journal import findings
from bisector.journal.rates import tally
from bisector.journal.state import BootRecord, State
from bisector.views.document import (
    BREAK,
    Block,
    Paragraph,
    Phrase,
    Table,
    joined,
    names,
    say,
    styled,
)
from bisector.views.wording import settings
from bisector.views.wording.evidence import trigger_values
from bisector.views.wording.figures import checked, count, cure_verdict, word
from bisector.views.wording.symptoms import symptom_words

_MOST_ROWS = 200
_SILENT_NODES = ("audits", "checkpoint", "baseline", "triggers", "report")
_NODES = {
    "search": "flipping toggles, then confirming what is suspected",
    "guards": "trying each cure",
    "change": "flipping it, then checking each stage",
}
_PURPOSES = {
    "guard": "guards",
    "change": "to verify the change",
    "try": "by hand",
    "apply": "to apply the change",
    "rollback": "to roll back",
}
_STATUSES = {"no_start": "did not start", "rejected": "refused", "interrupted": "interrupted"}


@dataclass(frozen=True)
class Entry:
    """One line of narration: what it is about, and what happened."""

    subject: str
    text: Phrase


def narrate(event: e.Event, state: State, kept: bool) -> Entry | None:
    """The line for an event, if it has one. `kept` is whether a change was in place at the time.

    `state` may be any from the event until the next amendment.
    """
    if kept and isinstance(event, e.Restored) and event.verified:
        return None  # it only tidied up, and the change stays
    entry = _of_findings(event, state) or _of_custody(event, state)
    return entry and on_its_replica(entry, event, state)


def on_its_replica(entry: Entry, event: e.Event, state: State) -> Entry:
    """The line, led by the name of the replica that its event is about."""
    boot = state.boots.get(getattr(event, "boot", None) or "")
    name = boot.start.replica if boot else getattr(event, "replica", "")
    lead = say("shared services") if name == e.SHARED else say("on `{}`", name)
    return Entry(entry.subject, joined((lead, entry.text), ": ")) if name else entry


def _of_findings(event: e.Event, state: State) -> Entry | None:
    match event:
        case e.NodeStarted(node=node) if node in _NODES:
            idle = node == "guards" and not (state.outline.guards and findings.causes(state))
            return None if idle else Entry(node, styled(_NODES[node]))
        case e.NodeStarted(node=node) if not (node in _SILENT_NODES or node.startswith("audit:")):
            return Entry("step", styled(node, "code"))
        case e.Checked(role="audit" | "guard" | "stage" | "baseline"):
            return Entry(event.role, checked(event.check, event.answer, briefly=True))
        case e.Checkpointed():
            return Entry("saved", say("`{}` as `{}`", event.repo, event.ref))
        case e.BootEnded() if state.boots[event.boot].start.trigger is None:
            return Entry(event.boot, _boot(state, state.boots[event.boot]))
        case e.Judged(final=True, trigger=str(name)):
            verdict = say("`{}` {}", name, word(findings.triggers(state)[name]))
            return Entry("trigger", joined((verdict, *trigger_values(state, name)), BREAK))
        case e.Judged(final=True):
            causes = joined((names(sorted(cause)) for cause in event.verdict.causes), "; ")
            return Entry("search", joined((word(event.verdict.outcome), causes), ": "))
        case e.CureTried():
            return Entry("cure", say("{} {}", names(event.toggles), cure_verdict(event)))
        case e.FixChosen(fix=fix) if fix and _is_news(event, state):
            return Entry("fix", say("confirmed: {}", settings.action(state.outline, fix)))
        case e.Amended():
            return Entry("amended", styled(event.message))
        case e.GoalSet():
            return Entry("goal", styled(event.goal, "code"))
        case e.ChangeJudged():
            stage = say("at `{}`", event.stage) if event.stage else ()
            verdict = word("change_accepted" if event.accepted else "change_rejected")
            return Entry("change", joined((verdict, stage)))
    return None


def _is_news(event: e.FixChosen, state: State) -> bool:
    """Whether it is the first word of this fix. The guards choose it again when they end."""
    first = event
    for _, each in reversed(state.timeline):
        if isinstance(each, e.Amended) and each.reopens:
            break
        first = each if isinstance(each, e.FixChosen) and each.fix == event.fix else first
    return first is event


def _of_custody(event: e.Event, state: State) -> Entry | None:
    match event:
        case e.Began():
            template = "`{}`, allowed up to `{}`"
            return Entry(event.command, say(template, state.outline.name, event.allow))
        case e.ReplicasSet():
            most = say("at most {} down at once", event.max_down)
            return Entry("replicas", say("{}; {}", names(event.replicas, 8), most))
        case e.ReplicaLost():
            return Entry("lost", styled(f"it is left out from here on. {event.message}", "warning"))
        case e.Kept(rollback=True):
            return Entry("rollback", say("the files as found are back"))
        case e.Kept():
            return Entry("kept", say("the change stays"))
        case e.Waiting():
            return Entry("waiting", styled(event.message))
        case e.Noted(warning=True):
            return Entry("warning", styled(event.message, "warning"))
        case e.Noted():
            return Entry("note", styled(event.message))
        case e.Restored(verified=True):
            restarts = f", after {count(event.restarts, 'restart')}" if event.restarts else ""
            return Entry("restore", say("{}{}", styled("verified", "good"), restarts))
        case e.Restored():
            return Entry("restore", joined((word("failed"), styled(event.message)), ": "))
        case e.Ended(reason="killed"):  # only `restore` can record that
            return Entry("note", say("the controller before this restore was killed"))
        case e.Ended(reason=str(reason)):
            return Entry("stopped", styled(reason, "warning"))
    return None


def configuration(state: State, start: e.BootStarted, most: int) -> Phrase:
    """What a boot has flipped, and what it is for."""
    flips = settings.flipped(state, start.flips, most)
    purpose = "confirming" if start.wager else _PURPOSES.get(start.purpose)
    what = say("with {} flipped", flips) if flips else say("as found")
    return joined((what, styled(f"({purpose})", "quiet") if purpose else ()))


def _boot(state: State, boot: BootRecord) -> Phrase:
    saw = (
        styled("failed to start", "bad")
        if boot.failed_to_start
        else joined(
            (
                styled(_STATUSES.get(boot.status, ""), "warning"),
                symptom_words(state).seen(tally(state, [boot])) if boot.runs else (),
            ),
            ": ",
        )
    )
    inert = say("not applied: {}", names(sorted(boot.not_applied), 4)) if boot.not_applied else ()
    head = joined((saw or say("ran"), configuration(state, boot.start, 2)))
    return joined((head, inert, styled(boot.detail)), "; ")


def timeline(state: State) -> list[Block]:
    """The report's table of events, abridged if it is long."""
    rows, kept = [], False
    for at, event, then in _with_states(state):
        if isinstance(event, e.Kept):
            kept = not event.rollback
        if entry := narrate(event, then, kept):
            rows.append((_moment(at, state.timeline[0][0]), styled(entry.subject), entry.text))
    if (left_out := len(rows) - _MOST_ROWS) > 1:
        gap = say("{} more lines; see `journal.jsonl`", f"{left_out:,}")
        rows[_MOST_ROWS // 2 : -_MOST_ROWS // 2] = [((), (), gap)]
    if not rows:
        return []
    began = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(state.timeline[0][0]))
    return [
        Paragraph(say("It began at {}.", began), "note"),
        Table(("After", "Step", "What happened"), rows),
    ]


def _with_states(state: State) -> Iterator[tuple[float, e.Event, State]]:
    """Each event, with the last state before the plan that it speaks of was amended."""
    then, waiting = State(state.opened), list[tuple[float, e.Event]]()
    for at, event in state.timeline:
        if isinstance(event, e.Amended) and event.reopens:
            yield from ((*each, then) for each in waiting)
            waiting = []
        if then.revision < state.revision:
            then.take(at, event)
        waiting.append((at, event))
    yield from ((*each, state) for each in waiting)


def _moment(at: float, start: float) -> Phrase:
    minutes, seconds = divmod(max(round(at - start), 0), 60)
    return styled(f"{minutes // 60}:{minutes % 60:02}:{seconds:02}", "quiet")
