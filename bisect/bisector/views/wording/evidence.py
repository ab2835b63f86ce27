"""Each hypothesis, toggle and audit, with what was seen of it."""

from collections import defaultdict
from collections.abc import Iterable

from bisector.journal import findings
from bisector.journal.outline import HypothesisOutline
from bisector.journal.rates import configurations, cured, tally
from bisector.journal.state import BootRecord, State
from bisector.views.document import (
    BREAK,
    Block,
    Bullets,
    Paragraph,
    Phrase,
    Table,
    joined,
    names,
    say,
    styled,
)
from bisector.views.wording import settings
from bisector.views.wording.figures import (
    UNVERIFIED,
    checked,
    count,
    reading,
    times,
    word,
)
from bisector.views.wording.symptoms import symptom_words

_MOST_ROWS = 60
_MOST_OF_A_HYPOTHESIS = 8
_BY_INTEREST = (
    "cause",
    "reduces",
    "delays",
    "worsens",
    "masks",
    "did_not_start",
    "not_applied",
    "inconclusive",
)
_COMPANY = Paragraph(
    say(
        "A boot may flip several toggles, so a toggle's figures include its company's effects. "
        "One that is no cause is judged only by the boots that left the cause in place. "
        "A ratio also leaves out the boots that flipped another toggle with an effect."
    ),
    "note",
)
_MEANING = {
    "masks": "too few of its attempts could be judged",
    "did_not_start": "the service did not start with it",
    "not_applied": "the flip had no effect, so it was not tested",
    "untested": "never flipped",
}


def by_interest(state: State) -> dict[str, str]:
    """Each toggle's finding, the causes first and the cleared and untested last."""
    rank = {finding: i for i, finding in enumerate((*_BY_INTEREST, "cleared", "untested"))}
    suspects = findings.suspects(state)
    said = findings.toggles(state).items()
    return dict(sorted(said, key=lambda item: (rank[item[1]], -suspects.get(item[0], 0))))


class Evidence:
    """What was seen of each toggle and hypothesis. It sorts the boots by toggle only once."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._findings = by_interest(state)
        self._unverified = set(findings.unverified(state))
        self._unmeasured = set(findings.unmeasured(state))
        self._boots: dict[str, list[BootRecord]] = defaultdict(list)
        for boot in state.telling_boots():
            is_cured = cured(state, boot)
            for name in boot.start.flips.keys() - boot.not_applied if boot.runs else ():
                # A boot in which the cause was ended says nothing of the other toggles.
                if is_cured == (self._findings.get(name) == "cause"):
                    self._boots[name].append(boot)

    def hypotheses(self) -> list[Block]:
        """The table of hypotheses."""
        said = findings.hypotheses(self._state)
        rows = [
            (say("`{}` {}", name, hypothesis.claim), word(said[name]), self._of(hypothesis))
            for name, hypothesis in self._state.outline.hypotheses.items()
        ]
        named = {name for each in self._state.outline.hypotheses.values() for name in each.toggles}
        table = Table(("Hypothesis", "Finding", "Evidence"), rows)
        return [table, *self._caveat(named)] if rows else []

    def _caveat(self, toggles: Iterable[str]) -> list[Block]:
        return [Paragraph(UNVERIFIED, "note")] if self._unverified.intersection(toggles) else []

    def _of(self, hypothesis: HypothesisOutline) -> Phrase:
        audits = self._state.audits
        lines = [
            say("{} audit {}", role, checked(name, audits[name].answer if name in audits else None))
            for role, checks in (
                ("Refuting", hypothesis.refuted_by),
                ("Supporting", hypothesis.supported_by),
            )
            for name in checks
        ]
        triggers = findings.triggers(self._state)
        lines += [
            say("`{}` {}", name, word(triggers[name]))
            for name in hypothesis.toggles
            if name in triggers
        ]
        toggles = [name for name in self._findings if name in hypothesis.toggles]
        lines += [
            say("`{}` {}: {}", name, self._finding(name), self._seen(name))
            for name in toggles[:_MOST_OF_A_HYPOTHESIS]
        ]
        if rest := toggles[_MOST_OF_A_HYPOTHESIS:]:
            lines.append(say("and {} more", count(len(rest), "toggle")))
        return joined(lines, BREAK) or say("The plan gives it no toggle and no audit.")

    def toggles(self) -> list[Block]:
        """The table of toggles, and its notes."""
        outline, ranked = self._state.outline, list(self._findings)
        rows = [
            (
                joined((styled(name, "code"), self._services(name)), BREAK),
                settings.action(outline, [name]),
                self._finding(name),
                self._seen(name),
            )
            for name in ranked[:_MOST_ROWS]
        ]
        rest: dict[Phrase, list[str]] = defaultdict(list)
        for name in ranked[_MOST_ROWS:]:
            rest[self._finding(name)].append(name)
        table = Table(("Toggle", "Flip", "Finding", "While flipped"), rows)
        also = (say("Also {}: {}.", finding, names(these)) for finding, these in rest.items())
        notes = [*self._caveat(ranked), _COMPANY, *(Paragraph(text, "note") for text in also)]
        return [table, *notes] if rows else []

    def _services(self, name: str) -> Phrase:
        outline = self._state.outline
        several = len(outline.services) > 1
        return styled(", ".join(outline.toggles[name].services), "quiet") if several else ()

    def _finding(self, name: str) -> Phrase:
        finding = self._findings[name]
        if finding in ("reduces", "delays", "worsens"):
            partial = findings.partial_cure(self._state)
            proof = "confirmed" if partial and name in partial.toggles else "seen, not confirmed"
            return say("{} ({})", word(finding), proof)
        return say("{}{}", word(finding), " (unverified)" if name in self._unverified else "")

    def _seen(self, name: str) -> Phrase:
        finding, boots = self._findings[name], self._boots[name]
        if name in self._unmeasured:
            return say("flipped, but never measured")
        if finding in _MEANING:
            return styled(_MEANING[finding])
        if boots:
            state, words = self._state, symptom_words(self._state)
            saw = words.seen_over(tally(state, boots))
            ratio = state.verdict.ratios.get(name) if state.verdict else None
            return (
                say("{}; {} the {} without it", saw, times(ratio), words.measure) if ratio else saw
            )
        return say(
            "not examined: flipped only beside a cause"
            if findings.causes(self._state)
            else "not measured"
        )


def trigger_values(state: State, name: str) -> list[Phrase]:
    """A line for each value, however many groups of runs there were."""
    tried = sorted(configurations(state, name), key=lambda c: c.flips.get(name, 0))
    return [
        say("{} {}", settings.trigger_value(state, name, c.flips), symptom_words(state).seen(c))
        for c in tried
    ]


def triggers(state: State) -> list[Block]:
    """The table of triggers."""
    rows = [
        (
            styled(name, "code"),
            word(finding),
            joined((settings.boundary(state, name), *trigger_values(state, name)), BREAK)
            or say("not examined"),
        )
        for name, finding in findings.triggers(state).items()
    ]
    return [Table(("Trigger", "Finding", "Evidence"), rows)] if rows else []


def audits(state: State) -> list[Block]:
    """The table of audits, and the checkpoints that were made."""
    rows = [
        (
            styled(name, "code"),
            word(read.answer.status),
            joined((reading(read.answer), styled(read.evidence or "", "quiet")), BREAK),
        )
        for name, read in sorted(state.audits.items())
    ]
    saved = [
        say("`{}` on `{}` is saved as `{}` (`{}`).", c.repo, c.host, c.ref, c.commit[:12])
        for c in state.checkpoints
    ]
    return [
        *([Table(("Audit", "Answer", "What it saw"), rows)] if rows else []),
        *([Bullets(saved)] if saved else []),
    ]
