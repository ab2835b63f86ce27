import subprocess
import sys

import pytest

from tests.plan.loading import load, mistake


def test_set_beats_the_site_which_beats_the_plan(tmp_path):
    plan = load(
        tmp_path,
        """
        site: site.yaml
        vars: {a: plan, b: plan, c: plan, all: "${{ a }} ${{ b }} ${{c}}"}
        question: ${{ all }}
        """,
        "vars: {b: site, c: site}",
        settings={"c": "${{ a }}"},
    )
    assert plan.question == "plan site ${{ a }}"


def test_variables_work_in_durations_numbers_names_and_the_site_path(tmp_path):
    plan = load(
        tmp_path,
        """
        vars: {n: 7, where: site, check: c}
        site: ${{ where }}.yaml
        guards: ${{ check }}
        checks: {c: {run: x, expect: {at_least: "${{ n }}% of baseline"}}}
        gates: {lease: "${{ n }}m", budget: {restarts: "${{ n }}"}}
        """,
        "version: 1",
    )
    assert (plan.gates.lease, plan.gates.budget.restarts, plan.guards) == (420, 7, ("c",))
    assert plan.checks["c"].expect.at_least.value == 0.07


def test_a_value_reaches_a_command_as_text(tmp_path):
    value = "a 'b' $(echo c); ${{ d }}"
    plan = load(
        tmp_path,
        """
        vars: {wrapped: "<${{ env.V }}>"}
        repro:
          run: printf '%s|' ${{ wrapped }} ${{ bisect.python }} '$X ${X} {{ x }}'
        """,
        environ={"V": value, "UNUSED": "other"},
    )
    job = plan.repro.load.program(plan.repro.place, {}, 1, 60)
    printed = subprocess.check_output(job.argv, env=job.env, text=True)
    assert printed == f"<{value}>|{sys.executable}|$X ${{X}} {{{{ x }}}}|"
    assert plan.secrets == (value,)
    assert value not in plan.repro.load.describe()


def test_a_trigger_reaches_the_repro_through_another_variable(tmp_path):
    plan = load(
        tmp_path,
        """
        vars: {n: 8, flags: "-c ${{ n }}"}
        repro: {run: "load ${{ flags }}"}
        toggles: {few: {var: n, to: 1}}
        """,
    )
    assert plan.triggers["few"].changes[0].found == "8"
    assert plan.repro.load.run.bind({"n": "1"}).plain() == "load -c 1"


def test_an_unset_environment_variable_stops_a_run_but_not_validation(tmp_path):
    text = "gates: {lease: '${{ env.LEASE }}'}"
    assert "'LEASE' is not set" in mistake(tmp_path, text).message
    (warning,) = load(tmp_path, text, require_env=False).warnings
    assert "'LEASE' is not set" in warning.message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("vars: {port: 1}\nquestion: ${{ prot }}", "Did you mean 'port'?"),
        ("question: ${{ HOME }}", "Did you mean 'env.HOME'?"),
        ("question: ${{ value }}", "only in a toggle's `apply`"),
        ("question: ${{ a b }}", "not a reference"),
        ("vars: {a: '${{ b }}', b: '${{ a }}'}", "refer to each other"),
        ("vars: {env.X: 1}", "is taken"),
    ],
)
def test_bad_references(tmp_path, text, words):
    assert words in mistake(tmp_path, text, environ={"HOME": "/home"}).message


def test_set_must_name_a_declared_variable(tmp_path):
    found = mistake(tmp_path, "vars: {clients: 1}", settings={"client": "2"})
    assert "--set" in found.message
    assert "Did you mean 'clients'?" in found.message
