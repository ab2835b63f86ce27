"""Each mistake is reported once, at its place, with the next step."""

import pytest

from bisector.model.errors import PlanError
from bisector.plan.load import load_plan
from tests.plan.loading import mistake, mistakes

WEB = "services: {web: {systemd: web}}\n"
VAR = "vars: {n: 5, other: 1}\nrepro: {run: 'load ${{ n }}'}\n"
RERUN = "checks: {c: {repro: {}}}\n"
RELATIVE = "checks: {c: {run: x, expect: {at_least: 9% of baseline}}}\n"
TWO = "checks: {c: {run: x}}\ntoggles: {a: {env: A, to: 1}, b: {%s}}\n"
CHAT = "repro: {chat: {url: 'http://a.example', model: m, %s}}"

# § marks the position that must be reported.
CASES = [
    # YAML
    ("toggles: {a: {env: A, to: $§{{ v }}}}", "needs quotes round a value with a variable"),
    ("toggles: {a: {env: A, to: 0,§1}}", 'as in "0,1"'),
    ("vars: {devices: 0,§1}", 'as in "0,1"'),
    ("name: a\n§name: b", "repeated: line 1"),
    ("toggles:\n§\ta: {env: A, to: 1}", "with a tab"),
    ("toggles:\n§\u00a0\u00a0a: {env: A, to: 1}", "non-breaking"),
    ("toggles: {a: {env: A, to: §\u201c1\u201d}}", "curly (smart) quote"),
    ("checks: {c: {run: §ls\u00a0-l}}", "non-breaking"),
    ('checks: {c: {run: x, count: "§\\d"}}', "single quotes"),
    ("checks:\n  c:\n    run: §! grep x", "as a tag"),
    ("checks:\n  c:\n    run: echo a§: b", "Quote a value"),
    ("question: §'open", "never closed"),
    ("question: §*later", "no anchor &later"),
    ("x-a: &a [§*a]", "no anchor &a"),
    ("x-a: {<<: §text}", "merges mappings"),
    ("question: a§\x1b[31m", "U+001B"),
    ("name: a\n---\n§name: b", "second YAML document"),
    ("name:§\u00a0a\n\nallow: load", "non-breaking"),
    ("§```yaml\nname: a\n```", "code fence"),
    # shape
    ("§alow: load", "Did you mean 'allow'?"),
    ("toggles: {a: {§evn: A, to: 1}}", "Did you mean 'env'?"),
    ("steps: {s: {§rn: x}}", "Did you mean 'run'?"),
    ("steps: {§s: {host: local}}", "no `run`"),
    ("toggles: §[a]", "is a list, and must be a mapping"),
    ("checks: {c: {http: 'http://a.example', post: §{a: 1}}}", "put it in quotes"),
    ("toggles:\n  a:\n    env: A\n    §to:", 'For empty text, write ""'),
    ("version: §2", "only version 1"),
    ("allow: §restarts", "Did you mean 'restart'?"),
    ("checks: {§../c: {run: x}}", "cannot be a name"),
    ('checks: {c: {run: §"a\\0b"}}', "NUL"),
    # hosts and services
    ("checks: {c: {run: x, host: §locl}}", "Did you mean 'local'?"),
    ("hosts: {a: {ssh: §ssh a.example}}", "after `ssh`"),
    ("hosts: {a: {sudo: §maybe}}", "true or false"),
    ("services: {§web: {dir: x}}", "needs one of `systemd`"),
    ("services: {web: {systemd: a, §process: b}}", "Keep only one"),
    ("services: {web: {§commands: {start: a}}}", "both `start` and `stop`"),
    ("services: {web: {systemd: a, ready_within: §30}}", "with a unit"),
    ("services: {a: {systemd: a, needs: §b}, b: {systemd: b, needs: a}}", "a -> b -> a"),
    ("hosts: {local: {sudo: yes}}\nservices: {a: {systemd: a, user_unit: §yes}}", "without `sudo`"),
    (
        "checks: {c: {run: x}}\nservices: {a: {commands: {restart: x}, stopped: §c}}",
        "no such moment",
    ),
    (RERUN + "services: {a: {systemd: a, ready: [§c]}}", "runs the repro"),
    # checks
    ("checks: {§c: {count: x}}", "needs one of `run`"),
    ("checks: {c: {run: x, count: §'('}}", "not a regular expression"),
    ("checks: {c: {run: x, count: a, §json: b}}", "Keep only one"),
    ("checks: {§c: {run: x, share: a}}", "needs `of`"),
    ("checks: {c: {run: x, §take: max}}", "only with `number`"),
    ("checks: {c: {http: §localhost/health}}", "whole URL"),
    ("checks: {§c: {prometheus: 'http://a.example'}}", "needs `metric`"),
    ("checks: {c: {run: x, expect: {§status: 200}}}", "suits only"),
    ("checks: {c: {run: x, expect: {exit: [0, §300]}}}", "at most 255"),
    ("checks: {c: {run: x, expect: {version: §newer}}}", "version or a range"),
    ("checks: {c: {run: x, expect: {at_most: §nan}}}", "Give a number"),
    ("checks: {c: {run: x, expect: {at_least: §2, at_most: 1}}}", "can never pass"),
    (WEB + "checks: {§c: {log: web, expect: {at_most: 1}}}", "no number to compare"),
    ("services: {a: {commands: {restart: x}}}\nchecks: {c: {log: §a}}", "`log: FILE`"),
    ("checks: {c: {repro: {}, disruption: §read_only}}", "needs load"),
    (VAR + "checks: {c: {repro: {§m: 1}}}", "'m' is not declared"),
    (RELATIVE + "audits: §c", "compares with the baseline"),
    (RELATIVE + "gates: {abort_unless: §c}", "compares with the baseline"),
    ("checks: {a: {run: x}, b: {run: x}}\nguards: §a, b", "Put [ and ]"),
    # repro
    ("§repro: {takes: 1s}", "`run`, `chat` or `watch`"),
    (CHAT % "conversations: §0", "at least 1"),
    (CHAT % "fails_if: [§markup]", "Did you mean 'markup_leak'?"),
    (CHAT % "revisit: §30", "such as 30%"),
    (CHAT % "requests: §nowhere.jsonl", "Cannot read"),
    ("repro: {run: x, metric: {name: a, worse: lower, matters: §20}}", "as in 20%"),
    # toggles
    ("toggles: {§a: {env: A}}", "no new value"),
    ("toggles: {a: {env: A, to: §1, remove: true}}", "both `to` and `remove`"),
    ("toggles: {a: {env: §A=1, to: 1}}", "name alone"),
    ("toggles: {§a: {key: k, to: 1}}", "no `file`"),
    ("toggles: {a: {env: A, to: 1, §build: make}}", "goes with `git`"),
    ("toggles: {a: {flag: §--x}}", "has no service"),
    (
        "services: {web: {commands: {restart: x}}}\ntoggles: {a: {flag: §--x}}",
        "launch: {file: SCRIPT}",
    ),
    (WEB + "toggles: {§a: {flag: --x, key: n}}", "has no new value"),
    (WEB + "toggles: {a: {flag: --x, key: n, to: 1, §file: f}}", "not with `flag`"),
    (WEB + "toggles: {a: {flag: --x, §append: true}}", "is always added"),
    (
        "services: {a: {systemd: a}, b: {systemd: b}}\ntoggles: {§t: {env: A, to: 1}}",
        "which service",
    ),
    ("toggles: {§a: {apply: x}}", "no `revert`"),
    ("toggles: {§a: {apply: 'x ${{ value }}', revert: y}}", "Add `to`"),
    ("toggles: {§a: {apply: x, revert: y, to: 5, by: 1}}", "Add `from`"),
    ("toggles: {§a: {env: A, remove: true, through: [1]}}", "Add `to`"),
    ("toggles: {a: {env: A, to: §many, by: 1}}", "use `through`"),
    ("toggles: {a: {env: A, to: 5, by: §0}}", "step between"),
    ("toggles: {a: {all: [{env: A, to: 1}], §by: 1}}", "single setting"),
    (VAR + "toggles: {a: {all: [{var: §n, to: 1}]}}", "toggle of its own"),
    (VAR + "toggles: {a: {var: §other, to: 1}}", "does not use"),
    (WEB + "toggles: {a: {env: A, to: 1, disruption: §load}}", "needs restart"),
    # hypotheses, steps, gates, change
    (
        "toggles: {multi_stream: {env: A, to: 1}}\nhypotheses: {H: {toggles: [§multistream]}}",
        "Did you mean 'multi_stream'?",
    ),
    (
        WEB + "toggles: {a: {env: A, to: 1}}\nhypotheses: {H: {toggles: a, disruption: §load}}",
        "its toggle a needs restart",
    ),
    (RERUN + "hypotheses: {H: {refuted_by: c, disruption: §read_only}}", "its check c needs load"),
    ("steps: {§search: {run: x}}", "built-in stage"),
    ("steps: {s: {run: x, needs: §basline}}", "Did you mean 'baseline'?"),
    ("steps: {§s: {run: x, needs: search, before: baseline}}", "wait for each other"),
    ("gates: {window: {from: §10pm, to: 06:00}}", "24-hour clock"),
    ("gates: {window: {from: 1:00, to: 2:00, zone: §Europe/Berln}}", "'Europe/Berlin'?"),
    ("gates: {window: {from: 1:00, to: 2:00, days: §mon-fri}}", "one by one"),
    ("gates: {lease: §0s}", "above zero"),
    ("search: {confidence: §99}", "less than 1"),
    (
        TWO % "env: B, to: 1, conflicts: a" + "change: {§toggles: [a, b], stages: {s: c}}",
        "a and b conflict",
    ),
    (TWO % "env: A, to: 2" + "change: {§toggles: [a, b], stages: {s: c}}", "a and b conflict"),
    (TWO % "env: B, to: 1" + "change: {toggles: a, §stages: {s: []}}", "nothing would be verified"),
]


@pytest.mark.parametrize(("marked", "words"), CASES)
def test_one_mistake(tmp_path, marked, words):
    found = mistake(tmp_path, marked.replace("§", ""))
    before = marked.partition("§")[0].split("\n")
    assert words in found.message
    assert (found.position.line, found.position.column) == (len(before), len(before[-1]) + 1)
    assert found.position.file == str(tmp_path / "plan.yaml")


def test_all_mistakes_of_plan_and_site_come_at_once_and_in_order(tmp_path):
    found = mistakes(
        tmp_path,
        """
        guards: [nope]
        colour: red
        toggles: {a: {env: A, to: 1, timeout: soon}}
        site: site.yaml
        """,
        "checks: {c: {run: '${{ x }}'}}\ntoggles: {}",
    )
    assert [str(d.position).removeprefix(f"{tmp_path}/") for d in found] == [
        "plan.yaml:1:10",
        "plan.yaml:2:1",
        "plan.yaml:3:39",
        "site.yaml:1:19",
        "site.yaml:2:1",
    ]
    assert found[1].source == "colour: red"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "Cannot read"),
        ("", "is empty"),
        ("#!/bin/sh\nexec server\n", "starts with `version: 1`"),
        ("repro: {run: x}", "Start it with `version: 1`"),
        ("version: 1", "has no `repro`"),
    ],
)
def test_a_file_that_is_no_plan(tmp_path, content, words):
    if content is not None:
        (tmp_path / "plan.yaml").write_text(content)
    with pytest.raises(PlanError, match=words):
        load_plan(tmp_path / "plan.yaml")


@pytest.mark.parametrize(
    "line",
    [
        "vars: {db_password: 'two hunter2', b: [}",
        "toggles: {a: {env: HF_TOKEN, to: hunter2, timeout: 1}}",
        "checks: {c: {run: serve --api-key hunter2, timeout: 1}}",
        "checks: {c: {run: API_KEY='hunter2' serve, timeout: 1}}",
        "checks: {c: {http: 'http://me:hunter2@a.example', timeout: 1}}",
        "checks: {c: {http: 'http://a.example', headers: {Authorization: Bearer hunter2}, x: 1}}",
        "vars: {token: hunter2}\ngates: {lease: '${{ token }}'}",
        "gates: {lease: '${{ env.X }}'}",
    ],
)
def test_no_diagnostic_shows_a_secret(tmp_path, line):
    found = mistake(tmp_path, line, environ={"X": "hunter2"})
    assert "hunter2" not in found.message + found.source
    assert len(found.source) == len(line.splitlines()[-1])


def test_an_ordinary_key_is_not_masked(tmp_path):
    line = "toggles: {a: {file: f, key: max-tokens, to: 4096, timeout: 1}}"
    assert mistake(tmp_path, line).source == line
