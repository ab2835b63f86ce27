import json
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from bisector.views.diffs import round_the_change
from bisector.views.dry_run import dry_run_json, mermaid, print_dry_run
from bisector.views.preview import Cost, NodePreview, Preview, ServicePreview
from tests.views import campaigns as c
from tests.views.screens import Screen

LONG = "python3 bench.py " + "--option [value] " * 9 + "--last"
PREVIEW = Preview(
    c.OUTLINE,
    "load",
    {"gpu": "ops@gpu1.example"},
    (
        NodePreview("audit:triton", "read_only", True, (), ("triton --version",)),
        NodePreview("baseline", "load", True, ("audit:triton",), (LONG,)),
        NodePreview("search", "restart", False, ("baseline", "audit:triton"), ()),
    ),
    (ServicePreview("decode", "gpu", ("systemctl restart decode",)),),
    ("Restarts wait for idle.",),
    ("The host restores itself after 2m.",),
    ("The prefix cache.",),
    Cost(18.4, 1472, 3480),
    Cost(100, 8000, 43200),
    {"one cause": Cost(17, 1360, 3000)},
    "A restart takes 80s.",
    ("topk changes nothing.",),
    "0123abcd",
    "bisect run plan.yaml --approve 0123abcd",
)


def shown(preview):
    screen = Screen(is_terminal=True)
    print_dry_run(screen.console, preview)
    return screen.text


def test_a_reviewer_sees_everything_in_order():
    rest = shown(PREVIEW)
    for part in (
        *("ops@gpu1.example", "read_only", "audit:triton", "triton --version", f"{LONG}\n"),
        *("search", "not allowed", "systemctl restart decode", "from 60 to 1, through 16 and 4"),
        *("serve.sh:2", "-ENABLE_PDL=1", "+ENABLE_PDL=0", "Restarts wait for idle."),
        *("restores itself", "The prefix cache.", "18 restarts", "one cause", "100 restarts"),
        *("A restart takes 80s.", "topk changes nothing.", PREVIEW.approve),
    ):
        assert part in rest
        rest = rest.partition(part)[2]


def test_it_says_when_the_approval_cannot_reach_the_search():
    text = " ".join(shown(PREVIEW).split())
    assert "cannot reach the search" in text
    assert "again with --allow restart" in text
    assert "cannot reach" not in shown(replace(PREVIEW, allow="restart"))


def test_a_command_cannot_hide_part_of_itself():
    node = NodePreview("step", "load", True, (), ("first\x1b[2K\rsecond\nthird",))
    assert "first\\x1b[2K\\rsecond\n       third" in shown(replace(PREVIEW, nodes=(node,)))


def test_json_has_the_digest_and_whole_diffs():
    said = json.loads(json.dumps(dry_run_json(PREVIEW)))
    assert said["digest"] == "0123abcd"
    assert said["outline"]["toggles"]["pdl"]["diff"] == c.OUTLINE.toggles["pdl"].diff


def test_mermaid_has_every_edge_and_escapes_names():
    odd = NodePreview('end"]<b>', "load", True, ("search",), ())
    assert mermaid(replace(PREVIEW, nodes=(*PREVIEW.nodes, odd))).splitlines() == [
        "flowchart TD",
        '  n0["audit:triton<br>read_only"]',
        '  n1["baseline<br>load"]',
        '  n2["search<br>restart"]:::not_allowed',
        '  n3["end#34;#93;#60;b#62;<br>load"]',
        *("  n0 --> n1", "  n1 --> n2", "  n0 --> n2", "  n2 --> n3"),
        "  classDef not_allowed stroke-dasharray: 4 4",
    ]


def test_a_long_line_is_shortened_round_each_change():
    found = "exec serve " + " ".join(f"--flag-{n} {n}" for n in range(30))
    flipped = found.replace("--flag-9 9", "--flag-9 0") + " --eager"
    diff = f"--- serve.sh\n+++ serve.sh\n@@ -1 +1 @@\n-{found}\n+{flipped}\n"
    toggle = c.toggle("X", "1", "0", diff=diff, commands=(f"start it as {flipped}",))
    services = (ServicePreview("decode", "gpu", ("stop", found)),)
    outline = replace(c.OUTLINE, toggles={"x": toggle})
    text = shown(replace(PREVIEW, outline=outline, services=services))

    brief = "exec [...] 8 --flag-9 0 --flag-10 10 [...] --flag-29 29 --eager\n"
    assert "-exec [...] 8 --flag-9 9 --flag-10 10 [...] --flag-29 29\n" in text
    assert f"+{brief}" in text
    assert f"does: start it as {brief}" in text
    assert f"  {found}\n" in text  # whole, once


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.sets(st.integers(0, 39)), st.sets(st.integers(0, 39)))
def test_shortening_hides_no_word_that_differs(ours, theirs):
    line, other = (" ".join(f"word{n}" for n in range(40) if n not in x) for x in (ours, theirs))
    assert set(line.split()) - set(other.split()) <= set(round_the_change(line, other).split())
