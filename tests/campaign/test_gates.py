"""Gates against a real service. tests/engine has their rules, on a fake clock."""

import json
import signal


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
    stopped = toy.run_until_flipped().end(signal.SIGTERM).exits(3).result
    assert (stopped["stopped_because"], (toy.folder / "slept").exists()) == ("signal", True)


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
