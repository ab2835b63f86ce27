"""A variable's value arrives as literal text, whatever quotes surround it."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bisector.model.command import Command
from bisector.model.place import Place
from bisector.model.template import Template

VALUES = st.text("ab '\"\\$`(){};&|*#\n\té!%-", max_size=12) | st.just("${{ v }}\nEOF\n$(echo no)")
SCRIPTS = [
    "printf '<%s>' ${{ v }}",
    "printf '%s' \"<${{ v }}>\"",
    "printf '%s' '<${{ v }}>'",
    "# it's a comment: ${{ v }}\nprintf '%s' \\<${{v}}\\>",
    "printf '%s' \"$(printf '<%s>' '${{ v }}')\"",
    "printf '%s' \"`printf '<%s>' ${{ v }}`\"",
    "(echo \"it's\" >/dev/null; printf '<%s>' ${{ v }})",
    "cat <<EOF\n<${{ v }}>\nEOF",
    "cat <<'EOF'\n<${{ v }}>\nEOF\n: \"it's ${{ v }}\"",
]


def output(script, shell="sh", **values):
    program = Command(Template(script, values)).at(Place("local", "."))
    env = {**os.environ, **program.env, "X": "outer"}
    return subprocess.run(
        [shell, *program.argv[1:]], env=env, capture_output=True, text=True
    ).stdout


@pytest.mark.parametrize("script", SCRIPTS)
@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(value=VALUES, shell=st.sampled_from(["sh", "bash"]))
def test_any_value_in_any_quoting(script, value, shell):
    assert output(script, shell, v=value).removesuffix("\n") == f"<{value}>"


def test_the_shells_own_syntax_is_left_alone():
    assert (
        output("echo $X ${X} '{{ x }}' $(( (${{ n }} + 1) * 2 ))", n="2")
        == "outer outer {{ x }} 6\n"
    )
    assert output("cat <<'EOF'\n$X `no` \\ ${{ n }}\nEOF", n="2") == "$X `no` \\ 2\n"


def test_a_service_inherits_no_value():
    assert "hunter2" not in output(": ${{ v }}; env", v="hunter2")
