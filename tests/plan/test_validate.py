"""`bisect validate`, and how diagnostics look."""

from click.testing import CliRunner

from bisector.cli.validate import validate
from bisector.model.errors import Diagnostic, PlanError, Position
from bisector.views.diagnostics import render_diagnostics
from tests.plan.loading import HEAD


def render(source, column, message="Wrong."):
    return render_diagnostics([Diagnostic(Position("p.yaml", 3, column), message, source)])


def test_a_good_plan_is_ok_and_nothing_runs(tmp_path):
    plan = tmp_path / "plan.yaml"
    plan.write_text(HEAD + "vars: {n: x}\nchecks: {c: {run: 'touch ran ${{ env.NOT_SET }}'}}")
    result = CliRunner().invoke(validate, [str(plan), "--set", "n=1"], env={"NOT_SET": None})
    assert result.stdout == f"{plan}: OK (0 toggles, 1 check, 1 warning)\n"
    assert result.stderr.startswith(f"{plan}:4:19: warning: The environment variable 'NOT_SET'")
    assert list(tmp_path.iterdir()) == [plan]


def test_a_bad_site_is_refused(tmp_path):
    (tmp_path / "plan.yaml").write_text(HEAD)
    (tmp_path / "site.yaml").write_text("allow: all")
    arguments = [str(tmp_path / "plan.yaml"), "--site", str(tmp_path / "site.yaml")]
    error = CliRunner().invoke(validate, arguments).exception
    assert isinstance(error, PlanError)
    assert "site.yaml:1:8" in str(error)


def test_the_caret_stands_under_the_column():
    assert render("to: x", 5) == "p.yaml:3:5: Wrong.\n  to: x\n      ^"
    assert render("名前:\tx", 5).endswith("\n  名前: x\n        ^")
    assert render("", 1) == "p.yaml:3:1: Wrong."


def test_a_long_line_is_cut_round_the_column():
    _, line, caret = render("a" * 500 + "X" + "b" * 500, 501).split("\n")
    assert len(line) <= 80
    assert line[caret.index("^")] == "X"


def test_control_characters_are_spelt_out():
    head, line, caret = render("\x1b[2J\u202eX", 6, "Bad \x07.").split("\n")
    assert (head, line) == (r"p.yaml:3:6: Bad \x07.", r"  \x1b[2J\u202eX")
    assert line[caret.index("^")] == "X"
