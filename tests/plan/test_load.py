"""What a good plan becomes."""

import json
from datetime import time

import pytest

from bisector.checks.sources import ReproSource, direct_source
from bisector.checks.spec import Expect, JsonPath, Limit, Number, Share
from bisector.model.level import Level
from bisector.model.place import HostSpec, Place
from bisector.model.run import Metric
from bisector.plan.load import load_plan
from bisector.plan.plan import Budget, ProposedChange, Window
from bisector.plan.schedule import schedule
from bisector.services.systemd import Systemd
from bisector.toggles.env import EnvChange
from bisector.toggles.flag import FlagChange
from bisector.toggles.key import KeyChange
from bisector.toggles.toggle import LaunchFile, Target
from tests.plan.loading import EVERYTHING, ROOT, load

SERVICE = "services: {web: {systemd: web, ready: up}}\nchecks: {up: {run: ./up}}\n"


@pytest.fixture(scope="module")
def plan():
    return load_plan(EVERYTHING, environ={})


def test_hosts_and_services(plan):
    here = str(EVERYTHING.parent.resolve())
    assert plan.hosts["gpu"] == HostSpec("gpu", "/srv/llm", "-p 2222 ops@gpu1.example", None, True)
    assert plan.hosts["local"] == HostSpec("local", here)
    assert list(plan.services) == ["decode", "cache", "router"]
    assert plan.services["router"].place == Place("near", f"{here}/near/router")
    assert plan.services["router"].manager.command.timeout == 30
    decode = plan.services["decode"]
    assert decode.manager == Systemd("sglang-decode")
    assert (decode.ready_within, decode.restart_takes) == (5400, 80)
    assert plan.services["cache"].log == "cache.log"
    assert plan.checkpoints == (Place("gpu", "/srv/llm/src"),)
    assert not plan.warnings


def test_checks(plan):
    checks = plan.checks
    assert checks["health"].source.url == "http://127.0.0.1:30002/health"
    assert checks["health"].expect == Expect(codes=(200, 204))
    assert direct_source(checks["pong"], plan.place_of(checks["pong"])).timeout == 0.5
    assert checks["memory_free"].reading == Number(r"(\d+) MiB", "max")
    assert checks["triton"].expect.version == "==3.6.*"
    assert checks["idle"].source.labels == {"rank": "0"}
    assert checks["graphs"].reading == Share("cuda graph: True", "Decode batch")
    assert checks["graphs"].expect.at_least == Limit(0.8)
    assert checks["resolved"].expect.equals == "false"
    speed = checks["speed"]
    assert (speed.source, speed.level) == (ReproSource({"clients": "32"}), Level.load)
    assert speed.reading == JsonPath("metrics.tokens")
    assert speed.expect == Expect(at_least=Limit(0.95, of_baseline=True), max_errors=2)


def test_toggles(plan):
    launch = LaunchFile("serve.sh", "sglang.launch_server")
    decode = Target("decode", Place("gpu", "/srv/llm"), launch)
    cache = Target("cache", plan.services["cache"].place)
    toggles = plan.toggles
    assert toggles["overlap"].changes == (EnvChange(decode, "OVERLAP", "0"),)
    assert toggles["eager"].changes == (FlagChange(decode, "--disable-cuda-graph", None, True),)
    assert toggles["hicache"].changes == (FlagChange(decode, "--hicache", None, False),)
    assert toggles["limit"].changes == (KeyChange(cache, "redis.conf", "maxmemory", "0644", True),)
    assert toggles["limit"].through == ("1mb", "2mb")
    pages = toggles["pages"]
    assert (pages.start, pages.by, pages.changes[0].apply.timeout) == ("0", "1", 60)
    assert [(change.target.service, change.to) for change in toggles["backend"].changes] == [
        ("decode", "off"),
        ("router", "off"),
        ("cache", None),
    ]
    assert "clients" not in toggles
    (trigger,) = plan.triggers["clients"].changes
    assert (trigger.found, trigger.to) == ("60", "1")


def test_repro_gates_and_search(plan):
    assert plan.repro.load.describe() == (
        "60 conversations of 4 rounds with flash at http://127.0.0.1:30002/v1"
    )
    assert plan.repro.load.fails_if == ("markup_leak", "timeout")
    assert (plan.repro.on_timeout, plan.repro.on_crash) == ("failed", "error")
    assert plan.repro.metric == Metric("p95_ms", True, 0.2)
    assert plan.gates.windows == (Window(time(22), time(6), "Europe/Berlin", (0, 1)),)
    assert plan.gates.budget == Budget(40, 6 * 3600, 3600)
    assert (plan.confidence, plan.max_flips) == (0.995, 8)
    assert set(plan.secrets) == {"open-sesame", "Bearer tok-123456", "tok-123456"}


def test_levels_audits_and_steps(plan):
    assert plan.toggles["backend"].level == Level.outage
    assert plan.toggles["eager"].level == Level.restart
    assert plan.triggers["clients"].level == Level.load
    levels = [hypothesis.level for hypothesis in plan.hypotheses.values()]
    assert levels == [Level.outage, Level.read_only, Level.restart]
    assert plan.audits == ("idle", "triton", "pong")
    assert (plan.steps["fill"].level, plan.steps["note"].level) == (Level.load, Level.read_only)
    order = [node.name for node in schedule(plan)]
    assert order.index("audits") < order.index("fill") < order.index("baseline")


@pytest.mark.parametrize("typed", ["off", "1.10", "0644", "22:00", "null", "~", "1e3", "0x10", "="])
def test_values_are_the_text_that_was_typed(tmp_path, typed):
    plan = load(tmp_path, f"toggles:\n  a:\n    env: A\n    to: {typed}")
    assert plan.toggles["a"].changes[0].to == typed


def test_a_written_key_beats_a_merged_one_and_the_first_merge_beats_the_second(tmp_path):
    plan = load(
        tmp_path,
        """
        x-one: &one {env: ONE, to: 1}
        x-two: &two {env: TWO, to: 2, disruption: outage}
        toggles:
          before: {to: 3, <<: [*one, *two]}
          after: {<<: [*one, *two], to: 3}
        """,
    )
    for toggle in plan.toggles.values():
        (change,) = toggle.changes
        assert (change.name, change.to, toggle.level) == ("ONE", "3", Level.outage)


def test_without_a_service_toggles_act_on_the_repro(tmp_path):
    plan = load(
        tmp_path,
        """
        repro: {run: make test, dir: src}
        toggles: {a: {env: A, to: 1}, b: {env: B, to: 1, disruption: load}, c: {env: C, to: 1}}
        hypotheses: {H: {toggles: c, disruption: load}}
        """,
    )
    assert plan.toggles["a"].changes[0].target == Target(None, Place("local", f"{tmp_path}/src"))
    assert [t.level for t in plan.toggles.values()] == [Level.restart, Level.load, Level.load]


def test_a_toggle_of_two_hypotheses_takes_the_higher_level(tmp_path):
    plan = load(
        tmp_path,
        SERVICE + "toggles: {a: {env: A, to: 1}}\nhypotheses:\n"
        "  H1: {toggles: a, disruption: outage}\n  H2: {toggles: a, disruption: restart}",
    )
    assert plan.toggles["a"].level == Level.outage


def test_a_toggle_may_have_a_place_of_its_own(tmp_path):
    plan = load(
        tmp_path,
        SERVICE + "hosts: {db: {ssh: db.example}}\n"
        "toggles: {a: {apply: ./on, revert: ./off, host: db, dir: bin}}",
    )
    assert plan.toggles["a"].changes[0].target == Target("web", Place("db", "./bin"))


def test_an_ordered_toggle_may_have_a_unit(tmp_path):
    plan = load(tmp_path, "toggles: {a: {file: a.conf, key: size, to: 512mb, by: 64mb}}")
    assert plan.toggles["a"].by == "64mb"


def test_a_change_needs_no_repro(tmp_path):
    path = tmp_path / "My plan (2).yaml"
    path.write_text(
        f"version: 1\n{SERVICE}toggles: {{a: {{env: A, to: 1}}}}\n"
        "change: {toggles: a, stages: {second: up, first: [up]}}"
    )
    plan = load_plan(path)
    assert (plan.name, plan.repro) == ("My-plan-2", None)
    assert plan.change == ProposedChange(("a",), {"second": ("up",), "first": ("up",)})
    assert list(plan.change.stages) == ["second", "first"]


def test_empty_sections_and_defaults(tmp_path):
    plan = load(tmp_path, "vars:\nhosts:\nservices:\nchecks:\ntoggles:\nguards:\ngates:\nsearch:")
    assert (plan.name, plan.allow, plan.toggles) == ("plan", Level.read_only, {})
    assert (plan.gates.budget, plan.gates.lease, plan.confidence) == (Budget(), 120, 0.99)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("services: {web: {systemd: web}}", "web has no `ready` checks"),
        ("vars: {n: 1}\nchecks: {c: {repro: {n: 2}}}", "does not use"),
        ("name: ../up", "'up' is used"),
        ("hosts: {a: {ssh: a.example, ssh_config: nowhere}}", "There is no file"),
        ("checks: {c: {run: echo \u201ca b\u201d}}", "curly"),
    ],
)
def test_warnings(tmp_path, text, warning):
    (found,) = load(tmp_path, text).warnings
    assert warning in found.message


@pytest.mark.parametrize("path", sorted(ROOT.glob("plans/*.yaml")), ids=lambda path: path.stem)
def test_shipped_plans_load_without_a_warning(path):
    plan = load_plan(path, environ={})
    assert plan.toggles
    assert not plan.warnings


def test_a_step_leaves_the_order_of_the_other_nodes_as_it_is(tmp_path):
    checks = {"heavy": {"run": "true", "disruption": "load"}, "light": {"run": "true"}}
    plan = {"version": 1, "repro": {"run": "true"}, "checks": checks, "audits": list(checks)}
    plan["toggles"] = {"a": {"env": "A", "to": 1}}
    steps = {"steps": {"last": {"run": "true", "needs": ["report"]}}}
    plain, stepped = (
        schedule(load_plan(tmp_path / "plan.yaml", text=json.dumps(each)))
        for each in (plan, plan | steps)
    )

    assert plain == stepped[:-1]
    assert [node.name for node in plain[:3]] == ["audit:light", "audit:heavy", "audits"]
