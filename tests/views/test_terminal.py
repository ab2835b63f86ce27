import io
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from bisector.journal import events as e
from bisector.views.diffs import diff_lines
from bisector.views.terminal import make_console, print_diff, print_status, print_summary
from tests.views import campaigns as c
from tests.views.screens import Screen

FOLDER = Path(".bisect/x")


def summary(state, is_terminal=False, folder=FOLDER):
    screen = Screen(is_terminal)
    print_summary(screen.console, state, folder)
    return screen


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("cause_found", "apply"),
        ("accepted", "apply"),
        ("applied", "rollback"),
        ("stopped", "resume"),
        ("not_restored", "restore"),
        ("rejected", None),
        ("no_cure", None),
    ],
)
def test_the_ending_fits_80_columns_and_gives_the_next_command(name, command):
    lines = summary(c.CAMPAIGNS[name](), is_terminal=True).text.splitlines()
    assert max(map(len, lines)) <= 80
    commands = [line.strip() for line in lines if line.startswith("  bisect ")]
    assert commands == ([f"bisect {command} .bisect/x"] if command else [])


def test_a_stop_says_what_is_known_and_what_is_left():
    text = summary(c.searching().stop()).text
    assert "The budget of 3 restarts is spent." in text
    assert "No cure by itself, so far (1 unverified): pdl and max_bs." in text
    assert "Suspected, not confirmed: eager 60% and bf16 30%." in text
    assert "It needs about 14 more restarts." in text


@pytest.mark.parametrize("is_terminal", [False, True])
def test_commands_and_paths_can_be_copied(is_terminal, tmp_path):
    folder = tmp_path / ("a long name " * 8 + "end")
    folder.mkdir()
    (folder / "report.html").touch()
    text = summary(c.cause_found(), is_terminal, folder).text
    assert f"bisect apply '{folder}'\n" in text
    assert f"{folder}/report.html\n" in text
    assert "report.md" not in text  # it was not written


def test_colour_is_for_terminals_that_want_it(monkeypatch):
    assert "\x1b[32m+MULTI_STREAM=0" in summary(c.cause_found(), is_terminal=True).getvalue()
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b" not in summary(c.cause_found()).getvalue()
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in summary(c.cause_found(), is_terminal=True).getvalue()


def test_users_text_cannot_steer_the_terminal():
    written = summary(c.saying("[red]:smile:[/x] \x1b]0;title\x07\x9b2J\r\u202eé")).getvalue()
    assert r"[red]:smile:[/x] \x1b]0;title\x07\x9b2J\r\u202eé" in written
    assert written.replace("\n", "").isprintable()


def test_a_stream_that_is_not_utf8_gets_escapes():
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    print_diff(make_console(stream), "+café\r\n")
    assert stream.buffer.getvalue() == b"+caf\\xe9\n"


def test_a_reader_that_went_away_changes_no_exit_code():
    program = (
        "import sys; from bisector.views.terminal import make_console, print_diff;"
        "print_diff(make_console(sys.stdout), '+x'); sys.exit(3)"
    )
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as gone:
        done = subprocess.run([sys.executable, "-c", program], stdout=gone, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (3, b"")


def test_a_removed_comment_is_not_taken_for_a_header():
    diff = "--- a/x.sql\n+++ b/x.sql\n@@ -4,2 +4,2 @@\n a\n--- b\n+++ c\n--- a/y\n+++ b/y\n"
    lines = diff_lines(diff)
    assert [line.kind for line in lines[3:]] == ["context", "removed", "added", "header", "header"]
    assert (lines[4].file, lines[4].number) == ("a/x.sql", 5)


def status(state, running, later=0):
    screen = Screen()
    print_status(screen.console, state, FOLDER, running, state.timeline[-1][0] + later)
    return screen.text


def test_status_shows_progress_and_its_clock_stops_while_waiting():
    story = c.searching()
    text = status(story.state, running=True, later=70)
    for part in ("running", "search (5 of 7)", "hicache", "eager 60%", "about 14 restarts"):
        assert part in text
    assert "3 of 100 restarts, 21m of 12h" in text
    text = status(story.tell(e.Waiting("the window opens at 22:00")).state, True, later=7000)
    assert "waiting: the window opens at 22:00" in text
    assert "20m of 12h" in text


def test_status_says_that_a_restore_is_under_way():
    story = c.searching().tell(e.Restoring(), e.Noted("The host is slow."))
    text = " ".join(status(story.state, running=True).split())
    assert "Step restoring Putting back hicache" in text


@pytest.mark.parametrize(
    ("allowed", "needs", "level"),
    [
        ("read_only", "restart", "restart"),
        ("read_only", "load", "load"),
        ("restart", "restart", "outage"),
    ],
)
def test_after_a_refusal_the_next_command_allows_enough(allowed, needs, level):
    story = c.Story(replace(c.OUTLINE, needs=needs))
    story.tell(e.Began("run", allowed), e.Ended("permission", "No."))
    assert summary(story.state).text.endswith(f"  bisect resume .bisect/x --allow {level}\n")


def test_a_refused_apply_is_repeated_with_more_allowed():
    story = c.Story(c.OUTLINE)
    story.state = c.cause_found()
    text = summary(story.tell(e.Began("apply", "load"), e.Ended("permission", "No.")).state).text
    assert "bisect apply stopped early. No." in text
    assert text.endswith("  bisect apply .bisect/x --allow restart\n")


def test_a_stop_that_the_plan_must_mend_keeps_its_output_and_mentions_fresh():
    text = summary(c.searching().stop("repro", "It broke:\n- one\n\n  two")).text
    assert "It broke:\n\n    - one\n    \n      two\n" in text
    assert "add --amend" in text.replace("`", "")
    assert "--amend" not in summary(c.searching().stop()).text


def test_advice_after_a_failed_restore_keeps_its_lines():
    advice = "Mend that, then run: bisect restore " + "long/" * 12
    state = c.searching().stop("host", "Lost.", f"It is down.\n{advice}")
    assert f"\nIt is down.\n{advice}\n" in summary(state, is_terminal=True).text


def test_apply_ends_briefly_and_status_still_has_the_answer():
    text = summary(c.applied()).text
    assert "The change is in place" in text
    assert "MULTI_STREAM" not in text
    text = status(c.applied(), running=False)
    assert "The fix, now in place, was to change MULTI_STREAM" in text
    assert text.splitlines()[1] == summary(c.cause_found()).text.splitlines()[1]  # the cost


def test_status_of_a_killed_controller_says_what_to_do():
    text = status(c.searching().state, running=False)
    for part in (
        "was killed",
        "may not be as found",
        "restores itself",
        "bisect restore .bisect/x",
    ):
        assert part in text
    untouched = status(c.Story(c.OUTLINE).state, running=False)
    assert "bisect resume" in untouched
    assert "restores itself" not in untouched
