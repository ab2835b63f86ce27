"""What failed: the kinds with their counts, and an example beside a good one."""

from collections import Counter
from collections.abc import Iterable
from os.path import commonprefix
from statistics import median

from bisector.journal import events as e
from bisector.journal import findings
from bisector.journal.rates import Tally, as_found, contrast, own_boots
from bisector.journal.state import BootRecord, State
from bisector.remote.keeper.excerpts import start_of
from bisector.views.document import (
    Excerpt,
    Excerpts,
    Paragraph,
    Phrase,
    Prose,
    Tone,
    joined,
    listed,
    say,
    styled,
)
from bisector.views.wording import settings
from bisector.views.wording.figures import figure
from bisector.views.wording.logs import log_excerpts
from bisector.views.wording.symptoms import symptom_words

_MOST_KINDS = 6
_BEFORE_A_DIFFERENCE = 40  # characters that two replies share, and that are still shown
_SOURCES = ("log", "reply", "output")  # the most telling first: a log is kept only of a crash

Found = tuple[BootRecord, e.Example]


def has_failed(state: State) -> bool:
    """Whether the repro saw any trouble as found."""
    before = as_found(state)
    is_slow = state.outline.metric and findings.outcome(state) != "not_reproduced"
    return bool(before.failed or before.errors or (is_slow and before.runs))


def what_failed(state: State) -> list[Prose]:
    """What the repro saw as found, with examples. Empty if it saw no trouble."""
    if not has_failed(state) or state.outline.change:
        return []
    before, words = as_found(state), symptom_words(state)
    said = say("As found, {}{}.", words.seen_over(before), _kinds(before))
    if state.outline.metric and (fix := findings.fix(state)) and own_boots(state, fix).runs:
        said = say("{} With the fix, {}.", said, words.seen(own_boots(state, fix)))
    shown = _examples(state, before) or _metrics(state, before) or log_excerpts(state, most=2)
    return [Paragraph(said), *([Excerpts(shown)] if shown else [])]


def _kinds(tally: Tally) -> Phrase:
    kinds = sum((Counter(run.kinds) for boot in tally.boots for run in boot.runs), Counter[str]())
    if tally.symptom in ("lifetime", "starts") and len(kinds) == 1 and not tally.errors:
        return ()  # the figures have named it
    each = [say("{} `{}`", f"{n:,}", start_of(kind, 60)) for kind, n in kinds.most_common()]
    return say(": {}", listed(each, _MOST_KINDS)) if each else ()


def _examples(state: State, before: Tally) -> list[Excerpt]:
    bad_boots, good_boots = contrast(state)
    troubles = [(boot, each) for boot, each in _all(before.boots) if each.went != "well"]
    if not troubles and state.outline.metric:  # a slow run is no failed one
        troubles = [found for found in _all(before.boots) if found[1].source == "output"]
    if not troubles:
        return []
    boot, bad = min(troubles, key=lambda x: (_SOURCES.index(x[1].source), x[1].went != "failed"))
    # A reply of the same run shows best what is wrong. Anything else is best taken from a cure.
    others = sorted(good_boots, key=lambda each: len(each.start.flips))
    if bad.source == "reply":
        others.insert(0, boot)
    elif bad.went != "well":
        others += bad_boots
    goods = [
        (its, each)
        for its, each in _all(others)
        if (each.went, each.source, each.service) == ("well", bad.source, bad.service)
    ]
    beside = boot.examples[boot.examples.index(bad) :][1:2]
    goods.sort(key=lambda found: not (bad.source == "reply" and found[1] in beside))
    pair = [(boot, bad), *goods[:1]]
    shared = len(commonprefix([bad.text, goods[0][1].text])) if goods else 0  # noqa: RUF071
    skip = max(shared - _BEFORE_A_DIFFERENCE, 0) if bad.source == "reply" else 0
    return [_excerpt(state, found, found[1] is bad, skip) for found in pair]


def _metrics(state: State, before: Tally) -> list[Excerpt]:
    """Of a slowdown whose repro gives other figures too: all of them, as found and with the fix."""
    if not state.outline.metric or len(before.metrics) < 2:
        return []

    def medians(when: str, tone: Tone, tally: Tally) -> list[Excerpt]:
        each = [f"{start_of(n, 40)} {figure(median(v))}" for n, v in tally.metrics.items()]
        title = say("The repro's medians {}", when)
        return [Excerpt(title, tone, ", ".join(each[:_MOST_KINDS]))] if each else []

    fix = findings.fix(state)
    after = medians("with the fix", "good", own_boots(state, fix)) if fix else []
    return [*medians("as found", "bad", before), *after]


def _all(boots: Iterable[BootRecord]) -> list[Found]:
    return [(boot, example) for boot in boots for example in boot.examples]


def _excerpt(state: State, found: Found, is_bad: bool, skip: int) -> Excerpt:
    boot, example = found
    how = {"failed": "failing", "error": "broken", "well": "slow" if is_bad else "good"}
    title = {
        "reply": say("A {} reply", how[example.went]),
        "output": say("The repro's output in a {} run", how[example.went]),
        "log": say("The log of `{}` after a {} run", example.service, how[example.went]),
    }[example.source]
    if example.source == "log" and is_bad:
        kinds = {kind for run in boot.runs for kind in run.kinds}
        endings = {"no_start": "did not start", "crash": "crashed"}
        ending = next((endings[kind] for kind in endings if kind in kinds), "hung")
        title = say("The log of `{}` when it {}", example.service, ending)
    flips = settings.flipped(state, boot.start.flips, 2)
    when = say("({}, {} flipped)", boot.id, flips) if flips else say("({})", boot.id)
    text = f"...{example.text[skip:]}" if skip else example.text
    prompt = say("Asked: {}", " ".join(example.prompt.split())) if example.prompt else ()
    notes = [styled(" ".join(example.detail.split())), prompt]
    return Excerpt(
        joined((title, when)), "bad" if is_bad else "good", text, [note for note in notes if note]
    )
