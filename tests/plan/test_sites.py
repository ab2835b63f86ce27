"""A site laid over a plan, and the fingerprints that a resume compares."""

import pytest

from bisector.model.level import Level
from bisector.plan.load import load_plan
from bisector.plan.plan import Budget
from tests.plan.loading import load, mistake

PLAN = """
site: site.yaml
allow: outage
vars: {n: 1}
checks: {a: {run: plan}, b: {run: "plan ${{ env.B }}"}}
toggles: {one: {env: A, to: 1}, two: {env: B, to: 1}}
checkpoints: [/plan]
gates:
  window: {from: 22:00, to: 06:00}
  before_restart: a
  budget: {restarts: 500, time: 1h}
  lease: 5m
  notify: page ${{ env.PAGER }}
"""
SITE = """
checks: {a: {run: site}}
checkpoints: [{repo: /site}]
gates:
  window: {from: 01:00, to: 24:00}
  before_restart: [b, a]
  budget: {time: 2h, downtime: 0s}
  lease: 1m
  notify: mail
"""
ENVIRON = {"B": "b", "PAGER": "me"}


def test_entries_are_replaced_and_gates_add_up(tmp_path):
    plan = load(tmp_path, PLAN, SITE, environ=ENVIRON)
    assert [str(check.source.command)[:4] for check in plan.checks.values()] == ["site", "plan"]
    assert [place.dir for place in plan.checkpoints] == ["/site"]
    gates = plan.gates
    assert (len(gates.windows), len(gates.notify), gates.before_restart) == (2, 2, ("a", "b"))
    assert (gates.budget, gates.lease) == (Budget(500, 3600, 0), 60)


@pytest.mark.parametrize(
    ("site", "by_option", "keep", "expected"),
    [
        ("version: 1", False, False, Level.outage),
        ("allow: load", False, False, Level.load),
        ("version: 1", True, False, Level.read_only),
        ("version: 1", True, True, Level.outage),
        ("allow: load", True, True, Level.load),
    ],
)
def test_permission_for_one_site_never_carries_over(tmp_path, site, by_option, keep, expected):
    option = tmp_path / "site.yaml" if by_option else None
    plan = load(tmp_path, "site: site.yaml\nallow: outage", site, site=option, keep_allow=keep)
    assert plan.allow == expected


def test_a_missing_site_is_reported_where_it_is_named(tmp_path):
    found = mistake(tmp_path, "name: a\nsite: nowhere.yaml")
    assert found.position.line == 2
    assert "nowhere.yaml" in found.message


def test_ssh_config_is_looked_for_beside_the_site_then_beside_the_plan(tmp_path):
    sites = tmp_path / "sites"
    sites.mkdir()
    (sites / "far.yaml").write_text("hosts: {far: {ssh: far.example, ssh_config: ./config}}")
    for folder in (tmp_path, sites):
        (folder / "config").touch()
        plan = load(tmp_path, "site: sites/far.yaml")
        assert plan.hosts["far"].ssh_config == str(folder / "config")


def test_stored_copies_mean_the_same(tmp_path):
    first = load(tmp_path, PLAN, SITE, environ=ENVIRON)
    stored = tmp_path / "stored"
    stored.mkdir()
    (stored / "plan.yaml").write_text(first.origin.text)
    (stored / "other.yaml").write_text(first.origin.site_text)
    again = load_plan(
        stored / "plan.yaml",
        site=stored / "other.yaml",
        folder=first.origin.folder,
        keep_allow=True,
        environ=ENVIRON,
    )
    assert again.origin.fingerprint == first.origin.fingerprint
    assert again.origin.gates_fingerprint == first.origin.gates_fingerprint
    assert again.hosts == first.hosts


@pytest.mark.parametrize(
    ("old", "new", "options", "changed"),
    [
        ("{env: A, to: 1}", "{to: '1', env: A}", {}, (False, False)),
        ("vars:", "# note\nx-note: 1\nvars:", {}, (False, False)),
        ("{run: plan}", "{run: replaced by the site}", {}, (False, False)),
        ("", "", {"settings": {"n": "1"}}, (False, False)),
        ("", "", {"environ": {**ENVIRON, "UNUSED": "1"}}, (False, False)),
        ("{env: A, to: 1}", "{env: A, to: 1.0}", {}, (True, False)),
        ("", "", {"settings": {"n": "2"}}, (True, False)),
        ("", "", {"environ": {**ENVIRON, "B": "other"}}, (True, False)),
        ("allow: outage", "allow: load", {}, (False, True)),
        ("restarts: 500", "restarts: 600", {}, (False, True)),
        ("", "", {"environ": {**ENVIRON, "PAGER": "you"}}, (False, True)),
    ],
)
def test_fingerprints_follow_the_meaning(tmp_path, old, new, options, changed):
    one = load(tmp_path, PLAN, SITE, environ=ENVIRON).origin
    two = load(tmp_path, PLAN.replace(old, new), SITE, **{"environ": ENVIRON, **options}).origin
    assert changed == (
        one.fingerprint != two.fingerprint,
        one.gates_fingerprint != two.gates_fingerprint,
    )


def test_the_order_of_hypotheses_counts(tmp_path):
    one = load(tmp_path, "hypotheses: {A: {claim: a}, B: {claim: b}}")
    two = load(tmp_path, "hypotheses: {B: {claim: b}, A: {claim: a}}")
    assert one.origin.fingerprint != two.origin.fingerprint
