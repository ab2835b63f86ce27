import re
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml

from bisector.journal import events as e
from bisector.journal.outline import SettingOutline, ToggleOutline
from bisector.model.run import Run
from bisector.search.moves import Boundary, Verdict
from bisector.views.html import html_report
from bisector.views.markdown import markdown_report
from tests.views import campaigns as c

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def answer_of(state):
    return re.search(r"^\*\*(.*)\*\*$", markdown_report(state), re.M)[1]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "cause_found",
            "It fails only while `BF16_INDEX_K` is `1`, `--disable-cuda-graph` is absent "
            "and `MULTI_STREAM` is `1`.",
        ),
        ("slowdown", "`tokens_per_s` is low while `--enforce-eager` is present."),
        ("accepted", "The change is accepted: change `--cuda-graph-max-bs` from `32` to `96`."),
        (
            "rejected",
            "The change is rejected at the `performance` stage: `throughput` did not pass.",
        ),
        (
            "no_cure",
            "The failure depends on the load: it ends if you change `clients` from `60` to `1`.",
        ),
        ("stopped", "The campaign stopped early. The budget of 3 restarts is spent."),
        ("no_boots", "The campaign stopped early. It needs --allow load."),
        ("just_opened", "The campaign has not finished."),
    ],
)
def test_the_answer_is_one_sentence_in_the_settings_own_values(name, expected):
    assert answer_of(c.CAMPAIGNS[name]()) == expected


def test_independent_causes_are_not_run_together():
    state = c.ended_with(Verdict("cause_found", c.FINDINGS, (("bf16",), ("eager",))))
    assert answer_of(state) == (
        "It fails while `BF16_INDEX_K` is `1`; and, independently, "
        "while `--disable-cuda-graph` is absent."
    )
    assert "no cure passed every guard" in markdown_report(state)


def test_no_cure_says_what_was_not_ruled_out():
    first, *rest = c.OUTLINE.toggles
    verdict = Verdict("no_cure", {first: "not_applied", **dict.fromkeys(rest, "cleared")})
    story = c.Story(replace(c.OUTLINE, max_flips=1))
    text = markdown_report(story.tell(e.Judged(verdict, True), e.FixChosen(None)).finish())
    assert f"Not ruled out, because the flip did not take effect: `{first}`" in text
    assert "allowed only 1 toggle at a time" in text


def test_replaced_text_is_spoken_of_as_text():
    text = SettingOutline("serve.sh", "gzip on", "gzip off", is_name=False)
    toggles = {"zip": ToggleOutline((text,), "restart")}
    story = c.Story(replace(c.OUTLINE, toggles=toggles, hypotheses={}))
    verdict = Verdict("cause_found", {"zip": "cause"}, (("zip",),))
    state = story.tell(e.Judged(verdict, True), e.FixChosen(("zip",))).finish()
    assert answer_of(state) == "It fails only while `serve.sh` has `gzip on`."
    assert "replace `gzip on` with `gzip off` in `serve.sh`" in markdown_report(state)


def test_an_ordered_cause_counts_only_boots_past_its_boundary_as_cured():
    limit = c.toggle("limit", "1", "8", values=("1", "2", "4", "8"))
    story = c.Story(replace(c.OUTLINE, toggles={"limit": limit}, hypotheses={}))
    story.boot({"limit": 1}, Run(5, 10))
    story.boot({"limit": 2}, Run(1, 900))
    verdict = Verdict("cause_found", {"limit": "cause"}, (("limit",),), {"limit": Boundary(1, 2)})
    text = markdown_report(story.tell(e.Judged(verdict, True)).finish())
    assert "**It fails with `limit` from `1` to `2`, and not at `4`.**" in text
    assert "at `2`, 5 of 10 failed (50%); at the next value, `4`, 1 of 900 failed (0.11%)." in text
    assert "With `limit` flipped to `4` or beyond, 1 of 900 failed (0.11%) over 1 boot" in text
    assert "bracket" not in text


def test_only_is_not_said_of_a_failure_that_is_left():
    story = c.searching()
    story.boot(("eager",), Run(1, 900))
    state = story.tell(e.Judged(Verdict("cause_found", c.FINDINGS, (("eager",),)), True)).finish()
    assert answer_of(state) == "It fails far more often while `--disable-cuda-graph` is absent."


def test_a_change_that_changes_nothing_is_already_in_place():
    toggles = {"max_bs": c.toggle("--max-bs", "96", "96", changes_nothing=True)}
    story = c.Story(replace(c.change(False).outline, toggles=toggles))
    boot = story.boot((), None, purpose="baseline", found=True)
    state = story.tell(e.ChangeJudged(False, boot, None, "it would change nothing")).finish()
    assert answer_of(state) == "The change is already in place, so there was nothing to verify."


def test_applying_adds_no_column_to_the_grid():
    def grid(state):
        return markdown_report(state).partition("## Boots against")[2].partition("##")[0]

    assert grid(c.applied()) == grid(c.cause_found()) != ""


def test_unverified_is_explained_in_each_table_that_says_it():
    for section in markdown_report(c.cause_found()).split("\n## "):
        assert ("(unverified)" in section) == ("Unverified means" in section)


def test_the_order_is_that_in_which_a_colleague_needs_it():
    assert re.findall("^## (.*)", markdown_report(c.cause_found()), re.M) == [
        *("What failed", "Where", "What to do", "The fix", "Evidence"),
        *("Cures tried", "Hypotheses", "Failure rates"),
        *("Boots against toggles", "Toggles", "Triggers", "Audits", "Timeline"),
        "What remains unknown",
    ]


def test_it_claims_no_more_than_was_shown():
    text = markdown_report(c.cause_found())
    for caveat in (
        "| reduces (seen, not confirmed) |",
        "`pdl` no cure by itself (unverified)",
        "`max_bs` no cure by itself:",
        "This is only a bracket",
        "Attempts in one boot share a fate",
        "(-58.0%; range 400 to 440, as found 990 to 1,010)",
    ):
        assert caveat in text


def test_a_boot_that_ended_the_cause_is_no_evidence_about_other_toggles():
    assert "| no cure by itself | 10 of 58 failed (17%)" in markdown_report(c.cause_found())


def test_records_stand_beside_the_metric():
    text = markdown_report(c.slowdown())
    assert re.search(r"\| as found \|.*\| 21 \(20 to 22\) \| 2 \| 2 \|", text)
    assert re.search(
        r"\| `enforce_eager`: remove `--enforce-eager` \|.*\| 62 \(61 to 63\) \| 2 \| 17 \|", text
    )


def test_a_large_campaign_stays_readable_and_loses_no_toggle():
    state = c.large(toggles=500, boots=1000)
    text = markdown_report(state)
    assert len(text.encode()) < 65536  # what a GitHub comment holds
    assert len(html_report(state).encode()) < 400_000
    assert set(re.findall(r"`(toggle_\d+)`", text)) == set(state.outline.toggles)
    assert "This shows 60 of 1000 boots and 60 of 500 toggles" in text


def structure(text):
    rendered = GITHUB.render(markdown_report(c.saying(text)))
    return [tag for tag in re.findall(r"<(/?\w+)", rendered) if tag != "br"], rendered


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.text("ab1 *_`[]()<>!|\\#-+.&~=:", min_size=1, max_size=12).filter(lambda s: s == s.strip())
)
@example("<script>alert(1)</script> ![x](x.png) [y](z)")
@example("``` | a\\|b &amp; __c__")
@example("1. x")
@example("---")
def test_users_text_never_becomes_markup(text):
    tags, rendered = structure(text)
    assert tags == structure("p" * len(text))[0]
    assert f"<blockquote>\n<p>{escapeHtml(text)}</p>" in rendered


def test_line_breaks_in_users_text_break_no_table_or_fence():
    tags, _ = structure("one\n\n```\n# two")
    verbatim = ("code", "/code", "pre", "/pre")
    assert [t for t in tags if t not in verbatim] == [
        t for t in structure("plain")[0] if t not in verbatim
    ]


def chart_of(state):
    table = markdown_report(state).partition("## Failure rates")[2].partition("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in table.splitlines() if line.startswith("|")]
    return {row[0]: int(row[4]) for row in rows[2:]}


def test_the_chart_has_each_cure_and_partial_effect_and_pools_the_rest():
    assert list(chart_of(c.cause_found())) == [
        "as found",
        "`hicache`: remove `--enable-hierarchical-cache`",
        "`pdl` and `max_bs`",
        "`bf16`: change `BF16_INDEX_K` from `1` to `0`",
        "`eager`: add `--disable-cuda-graph`",
        "`multi_stream`: change `MULTI_STREAM` from `1` to `0`",
        "a cure, among other flips",
    ]
    rows = chart_of(c.large(toggles=40, boots=60))
    assert list(rows) == ["as found", "all other flips", "a cure, among other flips"]
    assert sum(rows.values()) == 60
