"""Flags in the command of a service that bisect starts itself."""

import pytest


@pytest.fixture
def owned(toy):
    toy.stop()
    del toy.service["commands"], toy.service["log"]
    toy.plan["vars"] = {"slots": 8, "port": toy.port}
    return toy


def test_flips_reach_the_process_through_an_inner_shell_and_cannot_be_kept(owned):
    server = f"{owned.machine.python} -S server.py ${{{{ port }}}}"
    owned.service["process"] = f"sh -c 'TOY_MODE=a exec {server} --slots ${{{{ slots }}}} --fused'"
    owned.plan["toggles"] = {
        "slots": {"flag": "--slots", "to": 2, "by": 2},
        "fused": {"flag": "--fused", "remove": True},
        "mode": {"env": "TOY_MODE", "to": "b 'c'"},
    }
    owned.fails_if("int(argv[1]) > 4")
    result = owned.run().exits(0).result

    assert result["causes"] == [["slots"]]
    assert (result["toggles"]["fused"], result["toggles"]["mode"]) == ("cleared", "cleared")
    assert '"TOY_MODE": "b \'c\'"' in "".join(
        path.read_text() for path in owned.campaign.rglob("*.log")
    )
    assert "started by its `process` command" in owned.bisect("apply").exits(2).said


def test_a_flag_that_the_process_does_not_get_is_not_applied(owned):
    (owned.folder / "serve.sh").write_text(
        f'exec {owned.machine.python} -S server.py {owned.port} --slots 8 "$@"\n'
    )
    owned.service |= {"process": "sh serve.sh --slots 6", "launch": {"file": "serve.sh"}}
    owned.plan["toggles"]["slots"] = {"flag": "--slots", "to": 2}

    assert owned.run().exits(0).result["toggles"]["slots"] == "not_applied"
