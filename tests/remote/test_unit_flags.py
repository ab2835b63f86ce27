"""Flags and variables of a real unit, flipped with no `launch`."""

import pytest

from tests.support.toy import Toy
from tests.support.waiting import eventually

UNIT = r"""WorkingDirectory=/srv/toy
EnvironmentFile=/srv/toy/toy.env
Environment="MORE=--mix --share 0.5"
ExecStart=/usr/bin/python3 -S server.py 8000 \
  --slots 4 \
# --old 1 \
  --draft '{"tokens": 5, "name": "%p"}' \
  --fused $MORE $FILED"""
FOUND = ["--slots", "4", "--draft", '{"tokens": 5, "name": "toy"}', "--fused"]
FOUND += ["--mix", "--share", "0.5", "--pool", "2"]
AWKWARD = '100% "safe" \\ $HOME it\'s;'
FRAGMENT = "/etc/systemd/system/toy.service"


class Unit(Toy):
    def start(self):
        (self.folder / "toy.env").write_text('TOY_FILED=1\nFILED="--pool 2"\n')
        self.machine.add_unit("toy", UNIT)
        eventually(self.running)
        del self.service["commands"], self.service["log"]
        self.service["systemd"] = "toy"
        self.over_ssh(**self.machine.host())

    def stop(self):
        """The box takes it along."""

    def assert_as_found(self):
        running = eventually(self.running)
        assert (running["argv"], running["TOY_FILED"]) == (FOUND, "1")
        assert not list(self.machine.root.glob("etc/systemd/system/toy.service.d/*"))


@pytest.fixture
def unit(box, tmp_path, stack):
    return stack.enter_context(Unit(box.root / "srv/toy", 8000, box, home=tmp_path / "home"))


def test_flags_reach_the_process_by_drop_in_and_can_be_kept_and_rolled_back(unit, box):
    fragment = box.sh(f"cat {FRAGMENT}")
    unit.plan["toggles"] = {
        "cure": {
            "all": [
                {"flag": "--slots", "to": 2},
                {"flag": "--fused", "remove": True},
                {"flag": "--draft", "key": "tokens", "to": 3},
                {"flag": "--share", "to": "0.9"},
                {"flag": "--pool", "to": 7},
                {"flag": "--note", "to": AWKWARD},
                {"env": "TOY_FILED", "to": AWKWARD},
                {"env": "TOY_NEW", "to": 1},
            ]
        },
        "mix": {"flag": "--mix", "remove": True},
    }
    unit.fails_if("'--fused' in argv")
    result = unit.run().exits(0).result

    assert (result["causes"], result["toggles"]["mix"]) == ([["cure"]], "cleared")
    unit.assert_as_found()

    unit.bisect("apply").exits(0)
    assert box.sh("systemd-analyze verify --man=no toy.service 2>&1") == ""
    box.sh("systemctl restart toy")
    running = eventually(unit.running)
    assert running["argv"] == [
        *("--slots", "2", "--draft", '{"tokens": 3, "name": "toy"}'),
        *("--mix", "--share", "0.9", "--pool", "7", "--note", AWKWARD),
    ]
    assert (running["TOY_FILED"], running["TOY_NEW"]) == (AWKWARD, "1")
    assert box.sh(f"cat {FRAGMENT}") == fragment

    unit.bisect("rollback").exits(0)
    unit.assert_as_found()


def test_an_edit_that_systemd_would_not_read_is_refused_before_anything_changes(unit, box):
    box.sh(f"cp {FRAGMENT} /srv/toy/toy.service")
    before = box.sh("systemctl show -p InvocationID toy")

    unit.plan["toggles"] = {"copy": {"file": "toy.service", "find": "--fused", "replace": ""}}
    assert f"systemd loads {FRAGMENT} for web, and not this file" in unit.run().exits(2).said

    unit.plan["toggles"] = {"fused": {"flag": "--fused", "remove": True}}
    unit.service["launch"] = {"file": "toy.service"}
    assert f"systemd loads {FRAGMENT} for toy.service" in unit.run().exits(2).said

    del unit.service["launch"]
    box.write("/opt/serve.sh", "exec python3 -S server.py 8000\n")
    box.write(f"{FRAGMENT}.d/new.conf", "[Service]\nExecStart=\nExecStart=sh /opt/serve.sh\n")
    box.sh("systemctl daemon-reload")
    unit.plan["toggles"] = {"old": {"file": FRAGMENT, "find": "--fused", "replace": ""}}
    assert f"is overridden by {FRAGMENT}.d/new.conf" in unit.run().exits(2).said

    unit.plan["toggles"] = {"eager": {"flag": "--eager"}}
    assert "/opt/serve.sh, which does not pass on its arguments" in unit.run().exits(2).said

    box.sh("cp /opt/serve.sh /srv/toy/serve.sh")
    unit.service["launch"] = {"file": "serve.sh"}
    assert "is started with /opt/serve.sh, and this is another" in unit.run().exits(2).said
    assert box.sh("systemctl show -p InvocationID toy") == before


def test_a_drop_in_repeats_an_edit_of_the_unit_file_that_it_would_hide(unit):
    unit.plan["toggles"] = {
        "both": {
            "all": [
                {"file": FRAGMENT, "find": "--slots 4", "replace": "--slots 1"},
                {"flag": "--fused", "remove": True},
            ]
        }
    }
    unit.fails_if("'--fused' in argv or '4' in argv")

    tried = unit.bisect("try", "plan.yaml", "--flip", "both", "--json").exits(0).result
    assert (tried["failed"], tried["total"], tried["not_applied"]) == (0, 60, [])
    unit.assert_as_found()
