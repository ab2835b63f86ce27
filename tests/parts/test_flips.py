"""What a set of flips comes to, and how it is read back."""

import json

import pytest

from bisector.deployment.readback import undelivered
from bisector.hosts.fleet import Fleet
from bisector.journal.redaction import Redactor
from bisector.model.errors import PlanError
from bisector.plan.load import load_plan
from bisector.remote.keeper.messages import ProcessSeen
from bisector.targets.resolved import ResolvedPlan, conflicts
from bisector.toggles.toggle import Delivery
from tests.support.toy import key


@pytest.fixture
def resolved(tmp_path, stack):
    (tmp_path / "server.conf").write_text("size 8k\nratio 0.50\nmode fast\nmemory = '4MB'\n")
    (tmp_path / "alias.conf").symlink_to("server.conf")

    def make(**toggles):
        plan = {"version": 1, "repro": {"run": "true"}, "toggles": toggles}
        (tmp_path / "plan.yaml").write_text(json.dumps(plan))
        loaded = load_plan(tmp_path / "plan.yaml")
        return ResolvedPlan(loaded, stack.enter_context(Fleet(loaded.hosts)), Redactor())

    return make


@pytest.mark.parametrize(
    ("toggle", "values"),
    [
        (key("size", "1k", by=3), ("8k", "5k", "2k", "1k")),
        (key("size", 0, by="4k"), ("8k", "4k", "0")),
        (key("ratio", "0.8", by="0.1"), ("0.50", "0.60", "0.70", "0.8")),
        (key("memory", "'6MB'", by=1), ("'4MB'", "'5MB'", "'6MB'")),
        (key("mode", "off", through=["safe", "slow"]), ("fast", "safe", "slow", "off")),
        (key("mode", "off"), ()),
    ],
)
def test_the_values_of_an_ordered_toggle(resolved, toggle, values):
    assert resolved(it=toggle).toggles["it"].values == values


@pytest.mark.parametrize(
    ("toggle", "says"),
    [
        (key("size", "1m", by=1), "differ in unit"),
        (key("mode", 4, by=1), "Give `from`"),
        (key("size", "999999999k", by=1), "the limit is"),
    ],
)
def test_steps_that_cannot_be_counted_are_refused(resolved, toggle, says):
    with pytest.raises(PlanError, match=says):
        resolved(it=toggle)


def test_toggles_of_one_setting_conflict_and_the_rest_combine(resolved):
    found = resolved(
        slow=key("mode", "slow"),
        off={**key("mode", "off"), "file": "alias.conf"},
        text={"file": "server.conf", "find": "e fast", "replace": "e x"},
        add=key("new", 1, append=True),
        add_other=key("new", 2, append=True, conflicts=["size"]),
        size={"all": [key("size", "1k"), key("ratio", 1)]},
    )

    assert conflicts(found.toggles) == {
        "slow": {"off", "text"},
        "off": {"slow", "text"},
        "text": {"slow", "off"},
        "add": {"add_other"},
        "add_other": {"add", "size"},
        "size": {"add_other"},
    }
    (data,) = found.patch({"off": 1, "add": 1, "size": 1}).files.values()
    assert data.startswith(b"size 1k\nratio 1\nmode off\nmemory = '4MB'\nnew")


SHELL = ProcessSeen(("bash", "serve.sh"), {"X": "0"})
WORKER = ProcessSeen(("sglang::scheduler",), None)


def server(*flags, **env):
    return ProcessSeen(("python3", "-m", "launch_server", *flags), env)


@pytest.mark.parametrize(
    ("delivery", "tree", "lacks"),
    [
        (Delivery("X", "0"), [SHELL, server(X="0"), WORKER], False),
        (Delivery("X", "0"), [SHELL, server(X="1"), WORKER], True),
        (Delivery("X", None), [server(X="")], True),
        (Delivery("X", "0"), [SHELL, WORKER], False),  # blank is unknown
        (
            Delivery("X", "0", command="launch_server"),
            [ProcessSeen(("side",), {}), server(X="0")],
            False,
        ),
        (Delivery("--n", "2", True), [server("--n", "2", "--n=1")], True),
        (Delivery("--n", "2", True), [server("--n=2")], False),
        (Delivery("--n", None, True), [server("--n")], True),
    ],
)
def test_a_flip_is_read_back_from_the_launcher(delivery, tree, lacks):
    assert bool(undelivered(delivery, tree)) is lacks
