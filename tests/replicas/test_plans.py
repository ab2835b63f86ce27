"""What a plan with replicas or live traffic means, and what is refused before any change."""

import json
from copy import deepcopy

import pytest

import bisector
from bisector.plan.load import load_plan
from tests.plan.loading import ROOT, load, mistake

TWO = "replicas: {a: {box: one}, b: {box: two}}\n"
OWN = "repro: {run: 'load ${{ replica.port }}'}\n"
LLM = "services: {llm: {systemd: 'llm-${{ replica.name }}'}, lb: {systemd: lb, needs: [llm]}}\n"
COUNTER = "checks: {c: {run: x}}\n"

# § marks the position that must be reported.
CASES = [
    ("replicas: §0", "at least 1"),
    ("replicas: §257", "at most 256"),
    ("§replicas: {}", "There are 0 replicas"),
    ("replicas: {a: {§name: x}}", "given to every replica"),
    ("replicas: {a: {port: §http}}", "whole number"),
    ("replicas: {§a/b: {}}", "cannot be a name"),
    ("canary: §a", "there are none"),
    (TWO + OWN + "canary: §c", "not among the replicas in use: a, b"),
    ("replicas: {a: {n: 1}, b: {}}\nrepro: {run: §'x ${{ replica.n }}'}", "replica 'b' has no 'n'"),
    (TWO + "§repro: {run: load}", "no replica in particular"),
    (TWO + COUNTER + "§repro: {watch: {failed: c}}", "no replica in particular"),
    (TWO + OWN + "§services: {llm: {systemd: llm}}", "No service mentions `replica`"),
    (TWO + OWN + LLM + "toggles: {t: {env: A, to: 1, service: §lb}}", "All replicas share lb"),
    (TWO + OWN + "gates: {max_down: §0}", "at least 1"),
    ("repro: {watch: {failed: §c}}", "not declared"),
    (COUNTER + "repro: {watch: {failed: c, total: §c}}", "one check"),
    (COUNTER + "repro: {watch: {failed: c}, §timeout: 1m}", "no use with `watch`"),
    ("checks: {c: {run: x, share: a, of: b}}\nrepro: {watch: {failed: §c}}", "no growing number"),
    (COUNTER + "vars: {n: 1}\nrepro: {watch: {failed: c}}\ntoggles: {t: {var: §n, to: 2}}", "Live"),
]


@pytest.mark.parametrize(("marked", "words"), CASES)
def test_one_mistake(tmp_path, marked, words):
    found = mistake(tmp_path, marked.replace("§", ""))
    before = marked.partition("§")[0].split("\n")
    assert words in found.message
    assert (found.position.line, found.position.column) == (len(before), len(before[-1]) + 1)


def test_what_mentions_a_replica_through_a_variable_a_host_or_a_check_is_its_own(tmp_path):
    plan = load(
        tmp_path,
        TWO
        + OWN
        + """
vars: {unit: "llm-${{ replica.number }}"}
hosts: {gpu: {ssh: "${{ replica.box }}.example"}}
checks: {up: {http: "http://127.0.0.1:${{ replica.port }}/"}}
services:
  by_variable: {systemd: "${{ unit }}"}
  by_host: {systemd: x, host: gpu}
  by_check: {process: serve, ready: [up]}
  router: {systemd: lb, needs: [by_host]}
""",
    )

    assert (sorted(plan.services), list(plan.shared)) == (
        ["by_check", "by_host", "by_variable"],
        ["router"],
    )
    hosts = [its.hosts[its.services["by_host"].place.host].ssh for its in plan.each.values()]
    assert hosts == ["one.example", "two.example"]
    assert len({its.checks["up"].source.url for its in plan.each.values()}) == 2


@pytest.mark.parametrize(
    ("manager", "count", "max_down"),
    [("systemd", 1, 1), ("systemd", 3, 1), ("systemd", 5, 2), ("process", 5, 5)],
)
def test_half_may_be_down_unless_bisect_starts_them(tmp_path, manager, count, max_down):
    text = OWN + f"services: {{llm: {{{manager}: 'llm-${{{{ replica.name }}}}'}}}}\nreplicas: 2"
    plan = load(tmp_path, text, replicas=count)

    assert (list(plan.each), plan.max_down) == (list(map(str, range(count))), max_down)


def test_a_site_gives_the_replicas_and_they_are_no_part_of_what_a_resume_compares(tmp_path):
    text = TWO + OWN + LLM + "site: site.yaml"
    own, sites = (load(tmp_path, text, site) for site in ("{}", "{replicas: 3, canary: 1}"))

    assert (sites.flipped_replicas, list(sites.each)) == (("1",), ["1", "0", "2"])
    assert own.origin.fingerprint == sites.origin.fingerprint
    assert "only 2 are listed" in mistake(tmp_path, TWO + OWN, replicas=3).message


def test_the_examples_in_the_manual_load(tmp_path):
    examples = (ROOT / "docs/replicas.md").read_text().split("```yaml")[1:]
    assert len(examples) == 2
    for example in examples:
        (tmp_path / "plan.yaml").write_text(example.partition("```")[0])
        assert not load_plan(tmp_path / "plan.yaml").warnings


PLAN = {
    "version": 1,
    "replicas": {"a": {}, "b": {}},
    "services": {"web": {"commands": {"restart": "./again ${{ replica.name }}"}}},
    "repro": {"run": "./load ${{ replica.name }}"},
    "toggles": {"t": {"file": "${{ replica.name }}.conf", "key": "cache", "to": "off"}},
}
SHARED_FILE = {"file": "a.conf", "key": "cache", "to": "off"}


@pytest.mark.parametrize(
    ("service", "toggle", "words"),
    [
        (None, SHARED_FILE, "the replicas a and b share"),
        (None, {"apply": "./on", "revert": "./off"}, "the very same command"),
        (None, {**PLAN["toggles"]["t"], "key": "size", "to": 2}, "1 on a, and 2 on b"),
        ({"commands": {"restart": "x"}, "log": "${{ replica.name }}"}, None, "the same service"),
        ({"process": "x ${{ replica.port }} HERE/a.conf"}, SHARED_FILE, "its replica's copy"),
        (
            {"process": "x ${{ replica.port }}", "dir": "in"},
            {**SHARED_FILE, "file": "../a.conf"},
            "share",
        ),
    ],
)
def test_replicas_that_are_not_apart_or_not_alike_are_refused(tmp_path, service, toggle, words):
    (tmp_path / "in").mkdir()
    for name, size in (("a", 1), ("b", 2)):
        (tmp_path / f"{name}.conf").write_text(f"cache on\nsize {size}\n")
    plan = deepcopy(PLAN)
    plan["services"]["web"] = service or plan["services"]["web"]
    plan["toggles"]["t"] = toggle or plan["toggles"]["t"]
    (tmp_path / "plan.yaml").write_text(json.dumps(plan).replace("HERE", str(tmp_path)))

    with pytest.raises(bisector.UsageError, match=words):
        bisector.run(tmp_path / "plan.yaml", dir=tmp_path / "campaign", allow="restart")
    assert not (tmp_path / "campaign").exists()


def test_replicas_that_count_the_same_log_are_refused(tmp_path):
    plan = {**deepcopy(PLAN), "toggles": {}, "repro": {"watch": {"failed": "errors"}}}
    plan["services"]["web"]["log"] = "all.log"
    plan["checks"] = {"errors": {"log": "web", "count": "500"}}
    (tmp_path / "plan.yaml").write_text(json.dumps(plan))

    with pytest.raises(bisector.UsageError, match="counts the same lines for the replicas a and b"):
        bisector.run(tmp_path / "plan.yaml", dir=tmp_path / "campaign")
