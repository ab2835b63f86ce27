import os
import re

import pytest

from bisector.journal import events as e
from bisector.journal.state import State
from bisector.model.wait import Wait
from bisector.views.progress import Progress
from bisector.views.terminal import make_console
from tests.support.waiting import eventually
from tests.views import campaigns as c
from tests.views.screens import Screen


def replay(finished, progress):
    state = State(finished.opened)
    for at, event in finished.timeline:
        state.take(at, event)
        progress(at, event, state)
    return state


@pytest.mark.parametrize("name", sorted(c.CAMPAIGNS.keys() - {"just_opened"}))
def test_a_log_has_stamped_lines_and_two_for_each_boot(name):
    screen = Screen()
    with Progress(screen.console) as progress:
        state = replay(c.CAMPAIGNS[name](), progress)
    lines = screen.getvalue().splitlines()
    assert lines
    assert all(re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d [ -~]+", line) for line in lines)
    subjects = [line.split()[2] for line in lines if " boot-" in line]
    assert subjects == [boot.id for boot in state.real_boots() for _ in range(2)]


def test_a_trigger_gets_a_line_for_each_value():
    screen = Screen()
    replay(c.cause_found(), Progress(screen.console))
    assert re.findall(r"clients=(\d+) (\d+ of \d+)", screen.text) == [
        ("60", "54 of 360"),
        ("16", "24 of 360"),
        ("1", "0 of 720"),
    ]


def test_tidying_up_after_a_kept_change_is_not_called_a_restore():
    screen = Screen()
    replay(c.applied(), Progress(screen.console))
    assert screen.text.endswith("the change stays\n")


def test_a_restore_after_a_kill_ends_with_its_own_success():
    story, screen = c.searching().tell(e.Began("restore")), Screen()
    replay(story.stop("killed", "The controller was lost."), Progress(screen.console))
    assert screen.text.endswith("verified, after 1 restart\n")


def test_the_panel_comes_down_for_a_question_and_goes_up_again():
    screen = Screen(is_terminal=True)
    with Progress(screen.console) as progress:
        replay(c.searching().state, progress)
        with progress.paused():
            assert screen.getvalue().endswith("\x1b[2K")  # its lines are erased
            asked = len(screen.text)
        panel = screen.text[asked:]
    for row in (
        "Step +search",
        "Flipped +hicache",
        "Suspects +eager 60%",
        "Left",
        "Budget +3 of 100",
    ):
        assert re.search(row, panel)


def test_the_cursor_is_never_left_hidden():
    screen = Screen(is_terminal=True)
    with Progress(screen.console) as progress:
        replay(c.searching().state, progress)
        assert re.findall(r"\x1b\[\?25(.)", screen.getvalue())[-1] == "h"


def test_a_terminal_that_goes_away_stops_nothing():
    window, device = os.openpty()
    with open(device, "w") as stream, Progress(make_console(stream)) as progress:
        os.close(window)
        with progress.paused():
            state = replay(c.searching().state, progress)
        state = replay(c.cause_found(), progress)
    assert state.complete


def test_a_silent_log_says_what_it_waits_for_and_the_last_log_line():
    story, screen = c.searching().tell(e.BootStarted("boot-99", "search", {"pdl": 1})), Screen()
    progress = Progress(screen.console, silence=0.02)
    with progress:
        eventually(lambda: "waiting  for the hosts to answer" in screen.text)
        replay(story.state, progress)
        progress.waits = lambda: {"": Wait("decode to be ready", {"decode": "Loading \x07 3/9"})}
        eventually(lambda: "for decode to be ready, in boot-99 (" in screen.text)
        eventually(lambda: r"waiting  decode last logged: Loading \x07 3/9" in screen.text)
        replay(story.tell(e.Waiting("until the window opens")).state, progress)
        eventually(lambda: "waiting  until the window opens (" in screen.text)
