import json
import signal
from datetime import UTC, datetime, timedelta

import pytest

from bisector.engine import running
from bisector.engine.controller import Controller
from bisector.engine.request import Invocation, Request
from bisector.journal import events as e
from bisector.journal.folder import Folder
from bisector.journal.redaction import Redactor
from bisector.model.cancel import CancelToken
from bisector.model.clock import SystemClock
from bisector.views.result import result
from tests.support.toy import CONF
from tests.support.waiting import eventually


class HurriedClock(SystemClock):
    """Real time, except that it jumps ahead on request, and races while the campaign waits."""

    def __init__(self, start):
        self.ahead = start.timestamp() - super().now()
        self.racing = False

    def now(self):
        return super().now() + self.ahead

    def sleep(self, seconds):
        if self.racing:
            self.ahead += 10
        else:
            super().sleep(seconds)


def run_here(toy, clock, on_event):
    def listener(at, event, state):
        clock.racing = isinstance(event, e.Waiting)
        on_event(event, state)

    toy.save_plan()
    invocation = Invocation(str(toy.folder / "plan.yaml"))
    request = Request(invocation.load(), invocation, Folder(toy.campaign), seed=1)
    return running.run(request, Controller(CancelToken(clock), Redactor(), listener))


def test_a_restart_budget_includes_the_restore_and_spans_resumes(toy):
    toy.plan["gates"]["budget"] = {"restarts": 3}
    stopped = toy.run().exits(3).result

    assert (stopped["stopped_because"], stopped["restarts"]) == ("budget", toy.starts() - 1)
    assert 2 <= stopped["restarts"] <= 3
    toy.assert_as_found()
    assert toy.run().exits(3).result["restarts"] == stopped["restarts"]
    toy.plan["gates"]["budget"] = {"restarts": 50}
    toy.assert_finds_the_cause()


@pytest.mark.parametrize("budget", [{"downtime": "150s"}, {"time": "150s"}])
@pytest.mark.quick
def test_no_boot_starts_unless_it_and_a_restore_fit_the_budget(toy, budget):
    toy.service["restart_takes"] = "80s"
    toy.plan["gates"]["budget"] = budget

    assert toy.run().exits(3).result["stopped_because"] == "budget"
    assert toy.starts() == 1


def test_a_closed_window_allows_audits_only(toy):
    opens = datetime.now(UTC) + timedelta(hours=3)
    window = {"from": f"{opens:%H:%M}", "to": f"{opens + timedelta(hours=1):%H:%M}", "zone": "UTC"}
    toy.plan["gates"] = {"window": window, "wait": "1h"}
    toy.plan["audits"] = ["answers"]

    assert toy.run().exits(3).result["stopped_because"] == "window"
    assert (len(toy.events("Checked")), toy.events("Sampled")) == (1, [])


def test_the_day_between_two_windows_is_spent_as_found(toy):
    toy.plan["gates"] = {"window": {"from": "22:00", "to": "06:00", "zone": "UTC"}, "wait": "20h"}
    toy.service["restart_takes"] = "80s"
    clock, seen = HurriedClock(datetime(2027, 3, 1, 21, 0, tzinfo=UTC)), []

    def on_event(event, state):
        if isinstance(event, e.Waiting):
            seen.append((toy.conf.read_bytes(), toy.running()["cache"], toy.custodies()))
        if (
            isinstance(event, e.Sampled)
            and state.flipped
            and len(seen) == 1
            and state.restarts == 1
        ):
            clock.ahead += datetime(2027, 3, 2, 5, 58, tzinfo=UTC).timestamp() - clock.now()

    state = run_here(toy, clock, on_event)

    assert seen == [(CONF, "on", [])] * 2
    assert result(state)["causes"] == [["cache"]]
    hours = {datetime.fromtimestamp(boot.at, UTC).hour for boot in state.boots.values()}
    assert hours == {22}
    assert state.elapsed < 9 * 3600  # the 17 hours of waiting are left out


def test_a_gate_that_stays_closed_is_waited_out_as_found(toy):
    toy.plan["checks"]["idle"] = {"run": "test ! -e busy"}
    toy.plan["gates"] = {"before_restart": ["idle"], "lease": "1h"}
    busy, seen = toy.folder / "busy", []

    def on_event(event, state):
        if isinstance(event, e.Restarted) and state.restarts == 1:
            busy.touch()
        if isinstance(event, e.Waiting):
            seen.append(toy.running()["cache"])
            if len(seen) == 2:
                busy.unlink()

    state = run_here(toy, HurriedClock(datetime.now(UTC)), on_event)

    assert seen == ["off", "on"]
    assert result(state)["causes"] == [["cache"]]


@pytest.mark.parametrize("gate", ["false", "not-installed-here"])
def test_neither_fail_nor_unknown_opens_a_gate(toy, gate):
    toy.plan["checks"]["idle"] = {"run": gate}
    toy.plan["gates"] = {"before_restart": ["idle"], "wait": "1s"}

    assert toy.run().exits(3).result["stopped_because"] == "gate"
    assert toy.starts() == 1


def test_abort_unless_cuts_a_run_short_and_no_gate_delays_the_restore(toy):
    toy.plan["checks"]["well"] = {"run": "test ! -e unwell"}
    toy.plan["gates"] = {
        "abort_unless": ["well"],
        "before_restart": ["well"],
        "notify": "cat > told",
    }
    command = toy.run_until_flipped()
    (toy.folder / "unwell").touch()
    stopped = command.wait().exits(3).result

    assert stopped["stopped_because"] == "abort"
    assert json.loads((toy.folder / "told").read_text()) == stopped
    toy.assert_as_found()


def test_abort_unless_is_not_watched_between_stop_and_ready(toy):
    toy.plan["gates"]["abort_unless"] = ["answers"]
    toy.service["commands"]["start"] = "test -e slept || { touch slept; sleep 2.5; }; sh start.sh"

    toy.assert_finds_the_cause()


def test_a_restart_runs_its_parts_in_order_inside_one_drain(toy):
    def note(word, then="true"):
        return f"echo {word} >> order; {then}"

    toy.plan["checks"]["gone"] = {"run": note("stopped")}
    toy.service |= {word: note(word) for word in ("drain", "validate", "warm_up", "undrain")}
    toy.service["stopped"] = ["gone"]
    toy.service["commands"] = {
        "stop": note("stop", "sh stop.sh"),
        "start": note("start", "sh start.sh"),
    }
    toy.run_until_flipped().end(signal.SIGTERM).exits(3)

    restart = ["stop", "stopped", "start", "warm_up"]
    order = (toy.folder / "order").read_text().split()
    assert order == ["drain", "validate", *restart, "validate", *restart, "undrain"]


def test_status_shows_what_is_flipped_from_another_terminal(toy):
    toy.run_until_flipped()
    status = eventually(lambda: toy.bisect("status", "--json").exits(0).result)

    assert (status["running"], status["step"]) == (True, "search")
    assert "cache" in status["flipped"]
    assert "cache" in toy.bisect("status").exits(0).out
