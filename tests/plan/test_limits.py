import pytest

from bisector.parsing import limits
from tests.plan.loading import load, mistake, mistakes


def lines(count, line):
    return "".join(line.replace("@", str(n + 1)).replace("?", str(n)) + "\n" for n in range(count))


def toggles(count):
    return "toggles:\n" + lines(count, "  t@: {env: V@, to: 1}")


TOO_MUCH = {
    "bytes": ("#" * (limits.FILE_BYTES + 1), "limit of 2 MB"),
    "brackets": ("x-a: " + "[" * 100_000, "nested deeper"),
    "indents": ("x-a:\n" + "- " * 100_000, "nested deeper"),
    "nested aliases": ("x-0: &a0 x\n" + lines(99, "x-@: &a@ [*a?]"), "nested deeper"),
    "doubling aliases": ("x-0: &a0 x\n" + lines(30, "x-@: &a@ [*a?, *a?]"), "aliases written out"),
    "doubling merges": (
        "x-0: &a0 {k: v}\n" + lines(30, "x-@: &a@ {<<: [*a?, *a?]}"),
        "aliases written out",
    ),
    "long aliases": (f"x-a: &a {'x' * 2**20}\nx-b: [{'*a, ' * 99}]", "aliases written out"),
    "toggles": (toggles(limits.TOGGLES + 1), "5,001 toggles"),
    "doubling variables": (
        "vars:\n  v0: ''\n" + lines(35, "  v@: ${{ v? }}${{ v? }}"),
        "characters",
    ),
    "chain upwards": ("vars:\n  v0: x\n" + lines(2000, "  v@: ${{ v? }}"), "nest deeper"),
    "chain downwards": ("vars:\n" + lines(2000, "  v?: ${{ v@ }}") + "  v2000: x", "nest deeper"),
    "long variables": (f"vars: {{v: {'x' * 2**20}}}\nquestion: " + "${{ v }}" * 99, "filled in"),
}


@pytest.mark.parametrize("what", TOO_MUCH)
def test_past_a_limit(tmp_path, what):
    text, words = TOO_MUCH[what]
    assert words in mistake(tmp_path, text).message


def test_two_thousand_toggles_load(tmp_path):
    assert len(load(tmp_path, toggles(2000)).toggles) == 2000


def test_a_flood_of_mistakes_is_cut_short(tmp_path):
    found = mistakes(tmp_path, lines(1000, "stray@: 1"))
    assert len(found) == limits.DIAGNOSTICS + 1
    assert "Stopped after" in found[-1].message
