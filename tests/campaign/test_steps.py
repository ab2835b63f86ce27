"""The DAG: audits, the plan's own steps, and checkpoints of source trees."""

from tests.support.machine import git


def test_audits_run_side_by_side(toy):
    # Each passes only if it meets the other.
    for mine, other in ("ab", "ba"):
        meet = f"touch {mine}; until test -e {other}; do sleep 0.05; done"
        toy.plan["checks"][mine] = {"run": meet, "timeout": "60s"}
    toy.plan["audits"] = ["a", "b"]
    toy.run("--allow", "read_only").exits(3)

    assert [event["answer"]["status"] for event in toy.events("Checked")] == ["pass", "pass"]


def test_a_failed_step_is_run_again_and_one_after_the_search_finds_the_service_as_found(toy):
    toy.plan["steps"] = {
        "fill": {"run": "cat data", "before": ["baseline"]},
        "look": {"run": "cp server.conf seen", "needs": ["search"]},
    }
    assert "The step fill failed (exit 1; cat: data: No such" in toy.run().exits(3).said

    (toy.folder / "data").touch()
    toy.assert_finds_the_cause()
    assert (toy.folder / "seen").read_bytes() == toy.conf.read_bytes()


def test_uncommitted_work_is_checkpointed_again_after_a_step_changes_it(toy):
    tree = toy.folder / "source"
    tree.mkdir()
    git(tree, "init")
    git(tree, "commit", "--allow-empty", "-m", "start")
    (tree / "work").write_text("mine")
    toy.plan["checkpoints"] = [{"repo": "source"}]
    toy.plan["steps"] = {
        "patch": {
            "run": "echo patched > source/work",
            "needs": ["checkpoint"],
            "before": ["baseline"],
        }
    }

    toy.run("--allow", "read_only").exits(3)
    assert git(tree, "show", "refs/bisect-checkpoints/toy:work") == "mine"
    toy.run("--allow", "load").exits(3)
    assert git(tree, "show", "refs/bisect-checkpoints/toy:work") == "patched"
    assert git(tree, "status", "--porcelain") == "?? work"
