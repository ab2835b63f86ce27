"""However a plan is damaged, it loads or gives diagnostics. Nothing else is raised."""

import random
import re

import pytest
import yaml

from bisector.model.errors import PlanError
from bisector.plan.load import load_plan
from bisector.plan.schedule import schedule
from bisector.views.diagnostics import render_diagnostics
from tests.plan.loading import EVERYTHING

CASES = 60  # for each seed
TEXT = EVERYTHING.read_text(encoding="utf-8")
WORDS = [*sorted(set(re.findall(r"\w+", TEXT))), "change", "stages", "site", "requests"]
ODD_VALUES = [
    *("", " ", "\0", "-1", "0", "1e999", "9" * 5000, "²", "%", "~nobody/x", "/", "..", "a" * 300),
    *("${{ port }}", "${{ env.NONE }}", "${{ }}", "${{", "${{ value }}", "(", "a{99999999999}"),
    *("http://[", "http://a:b", "'", "\n", "\x1b[2J", "\u202e", None, [], {}, [[]], [{}], [None]),
    {"toggles": ["eager", "clients"], "stages": {"one": ["speed"]}},
]
SNIPPETS = [
    *(bytes([byte]) for byte in b"{}[],:-?&*!|>'\"%@`#\t\n\r \\\0\xff\x85"),
    *(b"<<: ", b"*decode", b"&x ", b"---\n", b"...\n", b"%YAML 9.9\n", b"!!binary ", b"\xff\xfe"),
    *(text.encode() for text in ("\u2028", "\ufeff", "\u00a0", "\U0001f600", '"\\ud800"', "!%ff ")),
]


def slots(tree):
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from slots(tree[key])


def damage_tree(rng):
    tree = yaml.load(TEXT.replace("<<: *decode", "service: decode, to: 0"), yaml.CBaseLoader)
    places = list(slots(tree))
    for parent, key in rng.sample(places, rng.randint(1, 4)):
        other, its_key = rng.choice(places)
        copied = yaml.safe_load(yaml.safe_dump(other[its_key]))
        value = rng.choice([rng.choice(ODD_VALUES), rng.choice(WORDS), copied])
        is_new = isinstance(parent, dict) and rng.random() < 0.4
        parent[rng.choice(WORDS) if is_new else key] = value
    parent, key = rng.choice(places)
    if rng.random() < 0.5:
        del parent[key]
    return yaml.dump(tree, Dumper=yaml.CSafeDumper, sort_keys=False).encode()


def damage_bytes(rng):
    data = bytearray(TEXT.encode())
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data))
        data[at : at + rng.choice((0, 0, 1, 5, 80))] = rng.choice([b"", *SNIPPETS])
    return bytes(data)


@pytest.mark.parametrize("damage", [damage_tree, damage_bytes])
@pytest.mark.parametrize("seed", range(2))
def test_only_diagnostics(tmp_path, damage, seed):
    rng, path, refused = random.Random(seed), tmp_path / "plan.yaml", 0
    for _ in range(CASES):
        path.write_bytes(damage(rng))
        try:
            assert schedule(load_plan(path, environ={}, require_env=rng.random() < 0.5))
        except PlanError as error:
            refused += 1
            assert render_diagnostics(error.diagnostics).replace("\n", "").isprintable()
            assert all(d.position.line >= 1 <= d.position.column for d in error.diagnostics)
    assert refused > CASES / 2
