"""A report's first screen, and the log lines that tell its boots apart."""

from dataclasses import replace
from pathlib import Path

import pytest

from bisector.journal import events as e
from bisector.journal.log_lines import shape, telling_end
from bisector.model.run import Run
from bisector.search.moves import Verdict
from bisector.views.markdown import markdown_report
from bisector.views.terminal import print_summary
from tests.views import campaigns as c
from tests.views.screens import Screen

WHERE = "decode (version 0.5.13, image sglang:v0.5.13) on gpu (gpu7), with 8 x NVIDIA H100, driver"


def section(state, title):
    return markdown_report(state).partition(f"## {title}\n")[2].partition("\n## ")[0]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("crash", ["3 crashes", "when it crashed", "CUDA out of memory", "| Decode batch"]),
        ("wrong_answer", ["27 differs and 3 timeout", "It is five.", "It is four."]),
        ("slowdown", ["tokens_per_s 21 (20 to 22)", "tokens_per_s 62, p95_ms 145"]),
    ],
)
def test_80_by_24_says_why_what_where_and_what_to_do(name, said):
    screen = Screen(is_terminal=True)
    print_summary(screen.console, c.CAMPAIGNS[name](), Path("x"))
    lines = screen.text.strip().splitlines()[:24]

    assert max(map(len, lines)) <= 80
    for part in (" while --", *said, WHERE, "To fix it, "):
        assert part in " ".join(" ".join(lines).split())


def test_a_crash_that_counts_as_an_error_is_still_shown():
    log = e.Example("log", "error", c.OOM, service="decode")
    story = c.Story(c.OUTLINE)
    story.boot((), Run(0, 9, 9, kinds={"crash": 1}, fatal=True), examples=[log])
    text = section(story.stop(), "What failed")

    assert "9 errors over 1 boot: 1 `crash`" in text
    assert "CUDA out of memory" in text


@pytest.mark.parametrize("flips", [(), ("eager",)])
def test_nothing_is_suspected_until_something_is_flipped(flips):
    story = c.Story(c.OUTLINE)
    story.boot(flips, Run(0, 9, 9, kinds={"crash": 1}, fatal=True))
    verdict = Verdict(
        "inconclusive", dict.fromkeys(c.FINDINGS, "untested"), suspects={"eager": 0.7}
    )
    state = story.tell(e.Judged(verdict, True)).finish()

    assert ("Suspected, not confirmed" in markdown_report(state)) == bool(flips)


def test_replicas_that_are_alike_share_a_line():
    story = c.Story(c.OUTLINE)
    for name, driver in (("a", "570"), ("b", "570"), ("c", "535")):
        hosts = {f"box_{name}": e.HostSeen({"machine": f"box_{name}", "driver": driver})}
        story.tell(e.Surveyed(hosts, {"decode": e.ServiceSeen(f"box_{name}")}, name))

    assert section(story.stop(), "Where").strip().split("<br>") == [
        "`decode` on `box_a` and `box_b`, in replicas `a` and `b`, with driver 570.",
        "`decode` on `box_c`, in replica `c`, with driver 535.",
    ]


def test_copies_of_a_pod_say_their_workload_and_image_once():
    story = c.Story(c.OUTLINE)
    copy = e.ServiceSeen("local", {"copies of": "deployment/llm in shop", "image": "llm:3"})
    for name in "ab":
        story.tell(e.Surveyed({}, {"decode": copy}, name))

    assert section(story.stop(), "Where").strip() == (
        "`decode` (copies of `deployment/llm in shop`, image `llm:3`)."
    )


def test_each_side_has_its_own_lines_whatever_their_numbers():
    failing, _, cured = section(c.crash(), "Logs").partition("Only cured boots log")

    assert "Only failing boots log:\n\n```text\n3  torch.OutOfMemoryError" in failing
    assert "```text\n3  Mar 0 graphs are off\n```" in cured
    assert "listening" not in failing + cured


def test_a_line_is_not_shown_if_it_is_rare_or_any_other_boot_has_it():
    story = c.Story(replace(c.OUTLINE, triggers={}))
    for word in ("alpha", "beta", "gamma"):
        story.boot((), Run(5, 9), log=["usual", "shared", f"user {word}"])
        story.boot(("eager",), Run(0, 9), log=["calm", "also lucky"])
    story.boot(("pdl",), Run(0, 9), log=["shared", "also lucky"])
    story.boot((), Run(0, 9), log=["usual"], replica="odd")
    verdict = Verdict("cause_found", c.FINDINGS, (("eager",),), replicas={"odd": "never_fails"})
    lines = section(story.tell(e.Judged(verdict, True)).finish(), "Logs").splitlines()

    assert [line for line in lines if line[:1].isdigit()] == ["3  usual", "3  calm"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("[2027-01-31 23:59:01 TP0] took 950ms", "[2027-02-01 00:00:07 TP7] took 1.5 s"),
        ("81:M 31 Jan 2027 23:59:01.123 * ready", "1081:M 01 Feb 2027 00:00:01.000 * ready"),
        ("id 5b1c2e0a-face-4bcd-8a1f-00c04fd430c8", "id 11111111-2222-4333-8444-55555555555e"),
        ("chatcmpl-AbC9dEfGhIjKlMn at 0x7fab", "chatcmpl-zz1YxWvUtSrQpOn at 0xdead"),
        ("sizes [1, 2, 4] in 20 MiB, -3", "sizes [8] in 1.25 GiB, 7"),
    ],
)
def test_numbers_times_and_ids_are_made_alike_and_words_are_not(one, other):
    assert shape(one) == shape(other) != shape(f"not {other}")


def test_a_crashs_excerpt_finds_the_error_behind_the_farewells():
    log = ["ready", "RuntimeError: CUDA error", *(f"closing {x}" for x in "abcdefgh"), "bye"]
    assert telling_end("\n".join(log), 3) == "RuntimeError: CUDA error\n... bye"
    assert telling_end("a\nb\nc\nd", 3) == "b\nc\nd"
    assert telling_end("", 3) == ""
