"""Key toggles as a plan gives them: in the dry run, and in a campaign."""

import pytest

from tests.support.cli import bisect

pytestmark = pytest.mark.slow
APP = "front:\n  cache: true\nback:\n  cache: true\n  depth: 4\n"


def plan(folder, files, *toggles, repro="'true'"):
    for name, text in files.items():
        (folder / name).write_text(text)
    lines = ["version: 1", "allow: restart", f"repro: {{run: {repro}}}", "toggles:"]
    (folder / "plan.yaml").write_text("\n  ".join(["\n".join(lines), *toggles]) + "\n")


def test_the_dry_run_shows_where_each_key_lands(tmp_path):
    plan(
        tmp_path,
        {
            "my.cnf": "[mysqld]\nsort = 4M\n\n[client]\nport = 1\n",
            "site": "http {\n  upstream api {\n    server a.example;\n  }\n}\n",
            "app.toml": 'engine = "tree"\n',
            "jvm.options": "-Xmx3g\n-XX:+UseZGC\n",
        },
        "a: {file: my.cnf, key: mysqld.doublewrite, to: 0, append: true}",
        "b: {file: my.cnf, key: flush, to: 0, append: true}",
        "c: {file: site, key: [http, upstream api, keepalive], to: 8, append: true}",
        "d: {file: app.toml, key: engine, to: hash}",
        "e: {file: jvm.options, key: '-XX:+UseZGC', remove: true}",
        "f: {file: jvm.options, key: -Xmx, to: 1g, by: 1}",
    )
    said = bisect("run", "plan.yaml", "--dry-run", cwd=tmp_path).exits(0).said
    for diff in (
        "my.cnf:3 +doublewrite = 0",
        "site:4 + keepalive 8;",
        '+engine = "hash"',
        "jvm.options:2 --XX:+UseZGC",
        "+-Xmx1g",
    ):
        assert diff in said
    assert said.count("is added") == 1
    assert "in [client]. To choose its place, give a path, as in `key: mysqld.flush`" in said


def test_an_unclear_key_stops_the_plan_and_offers_the_paths(tmp_path):
    plan(tmp_path, {"app.yaml": APP}, "a: {file: app.yaml, key: cache, to: false}")
    said = bisect("run", "plan.yaml", cwd=tmp_path).exits(2).said
    assert "app.yaml:4: cache is set more than once" in said
    assert "front.cache or back.cache" in said


def test_a_campaign_finds_a_nested_key(tmp_path):
    fails = "! sed -n '/^back:/,$p' app.yaml | grep -q '^  cache: true'\n"
    plan(
        tmp_path,
        {"app.yaml": APP, "repro.sh": fails},
        "front: {file: app.yaml, key: front.cache, remove: true}",
        "back: {file: app.yaml, key: back.cache, to: false, append: true}",
        "one: {file: app.yaml, key: pool.size, to: 1, append: true}",
        "two: {file: app.yaml, key: pool.idle, to: 1, append: true}",
        repro="sh repro.sh",
    )
    result = bisect("run", "plan.yaml", "--json", cwd=tmp_path).exits(0).result
    assert result["causes"] == [["back"]]
    assert (tmp_path / "app.yaml").read_text() == APP
