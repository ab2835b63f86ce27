"""What to do about the answer: the fix, the state of the service, and the next command."""

from bisector.journal import findings
from bisector.journal.events import Began, CureTried
from bisector.journal.folder import PATCH_FILE
from bisector.journal.state import State
from bisector.model.durations import show_duration
from bisector.model.level import Level
from bisector.views.document import (
    BREAK,
    Bullets,
    Diff,
    Paragraph,
    Phrase,
    Prose,
    Table,
    Verbatim,
    joined,
    listed,
    names,
    say,
    styled,
)
from bisector.views.wording import settings
from bisector.views.wording.figures import checked, count, cure_verdict, word

# Stops that are usually mended by editing the plan.
_PLAN_STOPS = ("repro", "not_ready", "already_running", "step", "not_stopped", "invalid")
_WIDEN = say("To search further, add toggles to the plan, and run it with `--amend`.")


def diff(state: State) -> list[Prose]:
    """The diff of the fix or the change."""
    made = state.change or (state.fix if findings.causes(state) and findings.fix(state) else None)
    return [Diff(made.diff)] if made and made.diff else []


def fix(state: State) -> list[Prose]:
    """The fix in words or, where the search has ended with none, how to go on."""
    if findings.outcome(state) == "no_cure" and state.outline.toggles:
        return [Paragraph(_WIDEN)]
    if state.change or not (state.fix and findings.causes(state)):
        return []
    if not state.fix.fix:
        if not state.verdict_is_final:
            return []
        return [Paragraph(say("There is no fix: no cure passed every guard."))]
    guards = state.outline.guards
    kept = say("It passes {}.", names(guards)) if guards else say("The plan has no guards to pass.")
    action = settings.action(state.outline, state.fix.fix)
    template = "The fix, now in place, was to {}. {}" if state.kept else "To fix it, {}. {}"
    return [Paragraph(say(template, action, kept))]


def cures(state: State, briefly: bool) -> list[Prose]:
    """Each cure that was tried, with its guards' answers. Briefly, only those that failed."""
    rows = [
        (names(cure.toggles), _cure(state, cure, briefly))
        for cure in findings.cures(state)
        if not (briefly and findings.passed(cure))
    ]
    return [Table(("Cure", "Guards"), rows)] if rows else []


def _cure(state: State, cure: CureTried, briefly: bool) -> Phrase:
    answers = findings.guard_answers(state, cure)
    shown = [
        checked(name, said, briefly)
        for name, said in answers.items()
        if not (briefly and said.passed)
    ]
    action = settings.action(state.outline, cure.toggles)
    return joined((say("{}: {}", cure_verdict(cure), action), styled(cure.detail), *shown), BREAK)


def stages(state: State, briefly: bool) -> list[Prose]:
    """Each stage of a change, with its checks' answers."""
    rows = [
        (
            styled(stage, "code"),
            word(findings.stage_finding(answers)),
            joined((checked(name, said, briefly) for name, said in answers.items()), BREAK),
        )
        for stage, answers in findings.stages(state).items()
    ]
    return [Table(("Stage", "Result", "Checks"), rows)] if rows else []


def service(state: State) -> list[Prose]:
    """Whether the service is as found, and how much of that was observed."""
    blocks: list[Prose] = [Paragraph(_service(state))]
    if state.as_found and state.unobserved and not state.kept:
        blocks.append(Bullets([styled(note) for note in state.unobserved]))
    return [*blocks, Verbatim(state.trouble)] if state.trouble else blocks


def _service(state: State) -> Phrase:
    subject = "The target" if state.outline.name and not state.outline.services else "The service"
    if not state.as_found or state.keeping:
        flips = say("Flipped last: {}.", names(state.flipped, 8)) if state.flipped else ()
        return joined((styled(f"{subject} may not be as found.", "bad"), flips))
    if state.kept:
        backups = [say("`{}` on `{}`", path, host) for host, path in state.kept.backups.items()]
        where = say("The files as found are in {}.", listed(backups)) if backups else ()
        rest = state.kept.left_out
        spared = (
            say("It was not made on {}, which `--replicas` left out.", names(rest, 8))
            if rest
            else ()
        )
        return joined((styled("The change is in place, and stays.", "notable"), spared, where))
    if state.with_edit:
        return styled(
            "A difference was accepted with `--accept-edits`. The rest is as found.", "notable"
        )
    found = styled(f"{subject} is as found.", "good")
    if state.rolled_back:
        return say("{} The change was rolled back.", found)
    if state.unobserved:
        return say("{} Everything was put back, and the restore is verified but for this:", found)
    if any(boot.start.flips for boot in state.boots.values() if not boot.start.trigger):
        return say("{} Everything was put back, and the restore is verified.", found)
    return say("{} No toggle was flipped.", found) if state.outline.name else found


def next_command(state: State, folder: str) -> tuple[str, str] | None:
    """The command that a person is likely to want next, after what it is for."""
    if not state.as_found or state.keeping:
        return "To put it back and verify that", f"bisect restore {folder}"
    stop = findings.stop(state)
    began = next((b for b in _commands(state)[::-1] if b.command != "restore"), state.began)
    if stop and stop.reason == "permission" and began.command != "try":
        above = Level(min(Level[began.allow] + 1, max(Level)))
        level = max(above, Level[state.outline.needs])
        verb = "resume" if began.command == "run" else began.command
        return "To go on", f"bisect {verb} {folder} --allow {level}"
    if findings.outcome(state) == "stopped":
        return "To go on", f"bisect resume {folder}"
    if state.kept:
        return "To undo it", f"bisect rollback {folder}"
    if findings.outcome(state) == "suspect_found":
        return "To confirm it", f"bisect resume {folder} --goal fix"
    if (fix := findings.fix(state)) and all(state.toggle(name).can_be_kept for name in fix):
        what = "change" if state.change else "fix"
        if any(state.toggle(name).is_on_a_copy for name in fix):
            said = f"The {what} is in {PATCH_FILE}. To see the commands that make it"
            return said, f"bisect apply {folder}"
        return f"To make the {what} permanent", f"bisect apply {folder}"
    return None


def if_edited(state: State) -> list[Prose]:
    """A hint on `--amend`, after a stop that is usually mended in the plan."""
    stop = findings.stop(state)
    if stop and stop.reason in _PLAN_STOPS and findings.outcome(state) == "stopped":
        return [Paragraph(say("If you change the plan to mend that, add `--amend`."))]
    return []


def _commands(state: State) -> list[Began]:
    return [event for _, event in state.timeline if isinstance(event, Began)]


def cost(state: State) -> Phrase:
    """The cost of finding the answer, without what `apply` and `rollback` have added since."""
    if any(began.command in findings.SWITCHES for began in _commands(state)):
        whole, state = state, State(state.opened)
        for at, event in whole.timeline:
            is_switch = isinstance(event, Began) and event.command in findings.SWITCHES
            if is_switch and state.revision == whole.revision and state.complete:
                break
            state.take(at, event)
    down = f" ({show_duration(state.downtime)} down)" if state.downtime else ""
    reloads = f" and {count(state.reloads, 'reload')}" if state.reloads else ""
    spent = count(state.restarts, "restart") + down + reloads
    return say("{} in {}", spent, show_duration(state.elapsed))
