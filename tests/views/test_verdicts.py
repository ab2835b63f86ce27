"""The sentences round a verdict say what was seen, and no more."""

from dataclasses import replace
from pathlib import Path

import pytest

from bisector.journal import events as e
from bisector.model.run import Run
from bisector.search.moves import Boundary, PartialCure, Ratio, Verdict
from bisector.views.html import html_report
from bisector.views.markdown import markdown_report
from bisector.views.result import result
from bisector.views.terminal import print_summary
from tests.views import campaigns as c
from tests.views.screens import Screen

TOGGLES = {"a": c.toggle("MODE", "fast", "safe"), "b": c.toggle("MODE", "fast", "slow")}


def ended(verdict, *boots, toggles=TOGGLES):
    story = c.Story(replace(c.OUTLINE, toggles=toggles, triggers={}, hypotheses={}))
    for flips, run in boots:
        story.boot(flips, run)
    return story.tell(e.Judged(verdict, True)).finish()


def opening(state):
    """The answer and all that backs it, without the tables."""
    return markdown_report(state).partition("\n|")[0]


def test_each_cure_is_quoted_from_its_own_boots_with_what_is_left():
    toggles = {"a": c.toggle("A", "1", "0"), "b": c.toggle("B", "1", "0")}
    verdict = Verdict("cause_found", {"a": "cause", "b": "cause"}, (("a", "b"),))
    boots = ((), Run(20, 100)), ("a", Run(5, 280, seconds=60)), ("b", Run(0, 180, seconds=30))
    text = opening(ended(verdict, *boots, toggles=toggles))

    assert "ends all or most of it" in text
    assert "`a` flipped, 5 of 280 failed (1.8%) over 1 boot, in 1m under load: 8.9% of" in text
    assert "`b` flipped, 0 of 180 failed over 1 boot, in 30s under load: the rate is under" in text


def test_two_values_of_one_setting_are_not_needed_together():
    text = opening(ended(Verdict("cause_found", {"a": "cause", "b": "cause"}, (("a", "b"),))))
    assert "other values of that one setting" in text
    assert "together" not in text


def test_failed_starts_are_counted_by_the_start():
    hung = Run(1, 1, kinds={"no_start": 1})
    verdict = Verdict("inconclusive", {}, symptom="starts")
    state = ended(verdict, ((), hung), ((), Run(0, 630)), ((), hung))

    assert "As found, 2 of 3 starts failed." in opening(state)
    assert [(each["failed"], each["total"]) for each in result(state)["rates"]] == [(2, 3)]


def test_a_crash_is_one_failure_and_a_cure_says_how_long_it_lasted():
    crash = Run(13, 16, seconds=600, kinds={"crash": 1}, fatal=True)
    verdict = Verdict("cause_found", {"a": "cause"}, (("a",),), symptom="lifetime")
    text = opening(ended(verdict, ((), crash), ("a", Run(0, 900, seconds=7200))))

    assert "As found, 1 crash in 10m and 16 attempts" in text
    assert "the longest lasted 2h" in text


def test_a_crash_is_charted_by_how_long_its_boots_lasted():
    crash = Run(13, 16, seconds=600, kinds={"crash": 1}, fatal=True)
    verdict = Verdict("cause_found", {"a": "cause"}, (("a",),), symptom="lifetime")
    report = markdown_report(ended(verdict, ((), crash), ("a", Run(0, 900, seconds=7200))))
    chart = report.partition("## Time to failure")[2].partition("\n## ")[0]

    assert "| 0s | 1 of 1 | 1 |" in chart
    assert "| 2h | 0 of 1 | 1 |" in chart
    assert "13 of 16" not in report


@pytest.mark.parametrize(
    ("values", "said"),
    [
        (("0.2.3", "0.2.2", "0.2.1"), "It broke in `0.2.2`; `0.2.1` is the last good one"),
        (("0.2.8", "0.2.9", "0.2.10"), "It is fixed in `0.2.10`; `0.2.9` is the last bad one"),
        (("256", "97", "96"), "It fails with `X` from `256` to `97`, and not at `96`."),
    ],
)
def test_a_boundary_is_the_answer(values, said):
    toggles = {"x": c.toggle("X", values[0], values[-1], values=values)}
    verdict = Verdict("cause_found", {"x": "cause"}, (("x",),), {"x": Boundary(1, 2)})
    assert said in opening(ended(verdict, toggles=toggles))


@pytest.mark.parametrize(
    ("newer", "said"), [(0, "It broke in `bbb1111`"), (1, "fixed in `ccc2222`")]
)
def test_a_commit_broke_it_or_fixed_it_by_the_way_that_the_history_was_walked(newer, said):
    values = ("aaa0000", "bbb1111", "ccc2222")
    toggles = {"x": replace(c.toggle("git src", values[0], values[-1], values=values), newer=newer)}
    verdict = Verdict("cause_found", {"x": "cause"}, (("x",),), {"x": Boundary(1, 2)})
    assert said in opening(ended(verdict, toggles=toggles))


def test_a_commit_has_its_subject():
    values, subjects = ("aaa0000", "bbb1111", "ccc2222"), {"bbb1111": "Fuse the norm"}
    toggles = {"x": c.toggle("git src", values[0], values[-1], values=values, subjects=subjects)}
    verdict = Verdict("cause_found", {"x": "cause"}, (("x",),), {"x": Boundary(1, 2)})
    assert 'It broke in `bbb1111` "Fuse the norm"; `ccc2222` is' in opening(
        ended(verdict, toggles=toggles)
    )


def test_a_slowdown_is_given_as_a_percentage():
    assert "195% higher than as found" in opening(c.slowdown())


def test_a_needed_trigger_is_the_headline():
    assert markdown_report(c.CAMPAIGNS["no_cure"]()).startswith("# corruption: trigger found\n")


def test_no_cure_says_at_once_that_it_rests_on_unverified_flips():
    state, screen = ended(Verdict("no_cure", {"a": "cleared", "b": "cleared"})), Screen()
    print_summary(screen.console, state, Path("x"))
    leads = (
        opening(state).split("**")[1],
        screen.text.strip().split("\n\n")[1],
        html_report(state).partition("<h2")[0],
    )
    assert all("That rests on 2 unverified flips" in lead for lead in leads)


def test_no_cure_by_itself_comes_with_its_ratio():
    verdict = Verdict("no_cure", {"a": "cleared"}, ratios={"a": Ratio(0.9, 0.5, 1.6)})
    state = ended(verdict, ("a", Run(9, 60)))

    assert "0.90 times (0.50 to 1.6) the rate without it" in markdown_report(state)
    assert result(state)["toggles"]["a"] == "cleared"


def test_a_partial_cure_says_what_it_leaves_and_is_no_fix():
    partial = PartialCure(("a",), Ratio(0.35, 0.25, 0.5))
    state = ended(Verdict("partial_cure", {"a": "reduces"}, partial=partial, complete=False))
    found = result(state)

    assert "about 35% of the failure is left (25% to 50%)" in opening(state)
    assert found["partial"] == {"toggles": ["a"], "leaves": 0.35, "low": 0.25, "high": 0.5}
    assert (found["outcome"], found["causes"], found["fix"]) == ("partial_cure", [], None)


def test_a_flip_whose_boot_was_cut_short_is_not_said_never_to_have_been_made():
    story = c.Story(replace(c.OUTLINE, toggles=TOGGLES, triggers={}, hypotheses={}))
    story.boot("a", None, status="interrupted")
    text = markdown_report(story.stop())

    assert "`a`: flipped, but never measured." in text
    assert "`b`: never flipped." in text
    assert text.count("never flipped") == text.count("flipped, but never measured") == 2
