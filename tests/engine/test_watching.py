"""Live traffic as the repro, on the host in memory."""

import json

import pytest

from bisector.remote.keeper import messages as m


class Traffic:
    """Users who send 100 requests in each window. The counters start again with the service."""

    def __init__(self, world, **watch):
        self.world, self.requests = world, lambda: 100
        self.counts, self._start = {"errors": 0, "requests": 0}, 1
        world.plan["repro"] = {"watch": {"failed": "errors", "for": "10s", **watch}}
        world.commands["sleep 10.000"] = self._window
        for name in self.counts:
            world.plan["checks"][name] = {"run": f"read {name}"}
            world.commands[f"read {name}"] = lambda name=name: self._read(name)

    def _read(self, name):
        if self._start != len(self.world.starts):
            self.counts, self._start = dict.fromkeys(self.counts, 0), len(self.world.starts)
        return m.Output(0, f"{self.counts[name]}\n")

    def _window(self):
        world, requests = self.world, self.requests()
        world.clock.sleep(10)
        rate = world.rate(world.running)
        self.counts["requests"] += requests
        self.counts["errors"] += sum(world.random.random() < rate for _ in range(requests))


def test_watching_needs_no_permission_and_a_flip_does(world):
    Traffic(world, total="requests")

    result = world.run(allow="read_only").to_dict()

    assert (result["stopped_because"], world.restarts) == ("permission", 0)
    assert result["rates"][0]["total"] % 100 == 0 < result["rates"][0]["failed"]


def test_quiet_windows_and_fallen_counters_are_no_evidence(world):
    traffic, windows = Traffic(world, total="requests"), iter([0, 0, 0, -1, 100, 0, -1] * 99)

    def requests():
        if (count := next(windows)) < 0:
            traffic.counts["requests"] -= 1000
        return abs(count)

    traffic.requests = requests
    result = world.run()

    assert (result.causes, world.is_as_found) == ([["s0"]], True)
    assert {(each.run.total, each.run.errors) for each in world.seen("Sampled")} == {
        (0, 0),
        (100, 0),
    }


def test_without_a_total_the_reports_count_time_and_no_attempts(world):
    Traffic(world)

    result = world.run()

    reports = world.campaign.reports()
    assert result.causes == [["s0"]]
    assert "no failure in " in reports["report.md"]
    assert " of 100" not in reports["report.md"]
    rates = json.loads(reports["result.json"])["rates"]
    assert {(rate["total"], rate["rate"]) for rate in rates} == {(0, None)}


def test_a_service_is_drained_only_from_its_stop_until_it_is_ready(world):
    Traffic(world, total="requests")
    world.service |= {"drain": "drain", "undrain": "undrain"}
    world.commands |= {"drain": 0, "undrain": 0}

    world.run()

    steps = " ".join(name for name in world.ran if "drain" in name or "sleep" in name)
    assert steps.count("drain undrain sleep") == len(world.seen("Restarted")) > 1
    assert " drain sleep" not in steps


@pytest.mark.parametrize("answer", [m.Output(0, "many"), m.Output(7, "")])
def test_a_counter_that_cannot_be_read_as_found_stops_it(world, answer):
    Traffic(world, total="requests")
    world.commands["read errors"] = answer

    result = world.run()

    assert (result.stopped_because, world.restarts) == ("repro", 0)
    assert "errors: " in result.message


def test_a_flip_that_takes_the_counter_away_is_no_cure(world):
    traffic = Traffic(world, total="requests")
    world.rate = lambda running: 0.5
    is_gone = m.Output(problem="refused", refused=True)
    world.commands["read errors"] = lambda: (
        is_gone if world.running["s1"] == "off" else traffic._read("errors")
    )

    result = world.run()

    assert (result.causes, result.toggles["s1"]) == ([], "masks")


def test_a_flip_that_silences_the_counters_is_given_up_and_the_cause_is_still_found(world):
    traffic = Traffic(world, total="requests")
    traffic.requests = lambda: 100 * (world.running["s1"] == "on")

    result = world.run()

    assert (result.causes, result.toggles["s1"] == "cause") == ([["s0"]], False)
    assert result.to_dict()["seconds"] < 3600


def test_a_server_that_dies_in_a_long_window_is_not_left_dead_for_the_rest_of_it(world):
    Traffic(world, total="requests", **{"for": "5m"})
    window = world.commands["sleep 10.000"]

    def die_once():
        window()
        world.running, world.commands["sleep 10.000"] = None, window

    world.commands["sleep 10.000"] = die_once
    world.run()

    first = world.seen("Sampled")[0].run
    assert (first.fatal, first.seconds < 30) == (True, True)


def test_a_quiet_night_is_waited_out_as_found_and_is_no_error(world):
    traffic, quiet = Traffic(world, total="requests"), []

    def requests():
        if world.restarts and len(quiet) < 40:
            quiet.append(world.running == world.starts[0])
            return 0
        return 100

    traffic.requests = requests
    result = world.run()

    assert (result.causes, quiet.count(False)) == ([["s0"]], 6)
    assert not any(each.run.errors for each in world.seen("Sampled"))
