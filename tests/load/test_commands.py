"""The load's settings as a user gives them: to `bisect chat`, and in a plan."""

import json

import pytest
from click.testing import CliRunner

from bisector.cli.main import main
from bisector.model.errors import PlanError
from bisector.plan.load import load_plan
from tests.load.streams import serving, words
from tests.support.cli import bisect

LINES = "".join(json.dumps({"prompt": text, "x-expect": "^It"}) + "\n" for text in "abcd")


def fine(handler):
    handler.reply(words("It is fine."))


def chat(tmp_path, play, *options):
    (tmp_path / "own.jsonl").write_text(LINES)
    with serving(play) as (url, _):
        sizes = ("--conversations", "2", "--requests", str(tmp_path / "own.jsonl"))
        ran = CliRunner().invoke(main, ["chat", url, "--model", "m", *sizes, *options])
    return ran.exit_code, ran.output


def test_a_clean_run_says_what_has_not_been_tried(tmp_path):
    code, said = chat(tmp_path, fine)
    assert (code, "--revisit 30%" in said, "--fails-if differs" in said) == (0, True, True)
    code, said = chat(tmp_path, fine, "--revisit", "50%", "--fails-if", "differs")
    assert (code, "try" in said) == (0, False)


def test_a_reply_that_differs_is_printed_beside_the_lone_one_as_text(tmp_path):
    def play(handler):
        is_loaded = handler in handler.server.seen[:2]
        handler.reply(words("It \x1b[2J is" if is_loaded else "It is"))

    code, said = chat(tmp_path, play, "--fails-if", "differs")
    assert code == 1
    assert 'reply: "It \\u001b[2J is"\nThe same request, alone:\n  reply: "It is"' in said


def test_a_run_that_could_compare_nothing_is_no_pass(tmp_path):
    def play(handler):
        handler.reply(words(f"It is {handler.server.seen.index(handler)}"))

    code, said = chat(tmp_path, play, "--fails-if", "differs")
    assert (code, "Another 2 could not be compared" in said) == (3, True)


def write_plan(tmp_path, url, settings="", toggles=""):
    (tmp_path / "own.jsonl").write_text(LINES)
    (tmp_path / "plan.yaml").write_text(
        "version: 1\nallow: load\nvars: {share: 50%}\n"
        f"repro:\n  chat: {{url: '{url}', model: m, requests: own.jsonl, {settings}}}\n"
        f"toggles:\n  idle: {{env: IDLE, to: 1, disruption: load}}\n  {toggles}"
    )
    return tmp_path / "plan.yaml"


def test_a_trigger_for_revisit_is_checked_when_the_plan_is_read(tmp_path):
    plan = write_plan(
        tmp_path, "http://a.example", "revisit: '${{ share }}'", "old: {var: share, to: never}"
    )
    with pytest.raises(PlanError, match=r"plan\.yaml:8:.*such as 30%"):
        load_plan(plan)


@pytest.mark.slow
def test_a_plan_revisits_and_expects(tmp_path):
    def play(handler):
        first = next(each for each in handler.server.seen if each.body == handler.body)
        handler.reply(words("It is new." if first is handler else "Stale."))

    with serving(play) as (url, _):
        write_plan(tmp_path, url, "conversations: 4, revisit: '${{ share }}'")
        result = bisect("try", "plan.yaml", "--flip", "idle", "--json", cwd=tmp_path).result

    assert (result["failed"], result["total"]) == (2, 4)
