"""Each source, reading and expectation, through a real keeper."""

import http.server
import threading

import pytest

from bisector.remote.keeper import scan
from bisector.remote.keeper.actions import Text
from bisector.remote.keeper.examine import examine
from bisector.remote.keeper.jobs import Context
from bisector.remote.keeper.messages import Pattern

BENCH = "printf 'Peak tok/s: 900\\ntok/s: 1,200.5\\ntok/s: 800.\\n'"
BATCHES = "printf 'Decode graph: True\\nPrefill graph: True\\nDecode graph: False\\n'"
METRICS = b"""# TYPE sglang:running gauge
sglang:running{rank="0"} 2
sglang:running{rank="1"} 3
sglang:running_peak 50
# TYPE served counter
served 7
"""


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ({"run": "true"}, "pass"),
        ({"run": "false"}, "fail"),
        ({"run": "not-installed-here"}, "unknown"),
        ({"run": "kill -9 $$"}, "unknown"),
        ({"run": "true", "dir": "missing"}, "unknown"),
        ({"run": "sleep 60", "timeout": "200ms"}, "unknown"),
        ({"run": "exit 3", "expect": {"exit": 3}}, "pass"),
        ({"run": "true", "expect": {"exit": 3}}, "fail"),
        # Output is not trusted from a command that failed, unless its exit is expected.
        ({"run": "exit 2", "expect": {"lacks": "error"}}, "unknown"),
        ({"run": "echo 0; exit 1", "expect": {"exit": 1, "equals": 0}}, "pass"),
        ({"run": "printf '\\033[1mPONG\\033[0m\\r\\n'", "expect": {"matches": "^PONG$"}}, "pass"),
        ({"run": "echo an error >&2", "expect": {"lacks": "(?i)ERROR"}}, "fail"),
        ({"run": "echo 1.1; echo warning >&2", "expect": {"equals": "1.1"}}, "pass"),
        ({"run": "echo 1.1", "expect": {"equals": "1.10"}}, "fail"),
        ({"run": "echo 3.10.0+git1a2b", "expect": {"version": ">=3.6"}}, "pass"),
        ({"run": "echo nginx version: nginx/1.22.1 >&2", "expect": {"version": ">=1.24"}}, "fail"),
        ({"run": "echo 9.2p1", "expect": {"version": ">=9"}}, "unknown"),
        ({"run": "echo OpenSSH_9.2p1", "expect": {"version": ">=9"}}, "unknown"),
        ({"run": "echo many", "expect": {"at_least": 1}}, "unknown"),
        ({"run": BENCH, "number": r"^tok/s: ([\d,.]+)", "expect": {"equals": 800}}, "pass"),
        (
            {
                "run": BENCH,
                "number": r"^tok/s: ([\d,.]+)",
                "take": "max",
                "expect": {"at_most": 1200},
            },
            "fail",
        ),
        (
            {
                "run": BENCH,
                "number": r"^tok/s: ([\d,.]+)",
                "take": "mean",
                "expect": {"equals": 1000.25},
            },
            "pass",
        ),
        ({"run": BENCH, "number": r"latency (\d+)", "expect": {"at_most": 5}}, "unknown"),
        ({"run": BATCHES, "count": "OOM", "expect": {"at_most": 0}}, "pass"),
        ({"run": BATCHES, "share": "True", "of": "Decode", "expect": {"equals": 0.5}}, "pass"),
        ({"run": BATCHES, "share": "True", "of": "Verify", "expect": {"at_most": 1}}, "unknown"),
        (
            {
                "run": """echo '{"a": [{"on": true}]}'""",
                "json": "a.0.on",
                "expect": {"equals": True},
            },
            "pass",
        ),
        (
            {"run": """echo '{"a": "x", "b": "y"}'""", "json": "a", "expect": {"matches": "y"}},
            "fail",
        ),
        ({"run": "echo '{}'", "json": "a", "expect": {"lacks": "x"}}, "unknown"),
        ({"run": "head -c 17000000 /dev/zero", "expect": {"equals": "x"}}, "unknown"),
        ({"run": "echo early; seq 2000000", "expect": {"matches": "^early$"}}, "pass"),
        ({"log": "web", "expect": {"lacks": "error"}}, "unknown"),
    ],
)
def test_a_command_or_log(answer, check, status):
    said = answer(**check)
    assert said.status == status, said.detail


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self, body=METRICS):
        self.send_response(503 if self.path == "/busy" else 200)
        self.send_header("Content-Length", str(len(body) + (self.path == "/cut")))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET(f"{self.headers['Content-Type']} {self.headers['X-Who']} ".encode() + sent)

    def log_message(self, *_):
        pass


@pytest.fixture
def url(stack):
    server = stack.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    stack.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"


@pytest.mark.parametrize(
    ("kind", "path", "check", "status"),
    [
        ("http", "/", {}, "pass"),
        ("http", "/busy", {}, "fail"),
        ("http", "/busy", {"expect": {"status": 503}}, "pass"),
        ("http", "/busy", {"expect": {"lacks": "error"}}, "unknown"),
        ("http", "/cut", {"expect": {"lacks": "error"}}, "unknown"),
        (
            "http",
            "/",
            {
                "post": '["é"]',
                "headers": {"X-Who": "me"},
                "expect": {"equals": 'application/json me ["é"]'},
            },
            "pass",
        ),
        ("prometheus", "/", {"metric": "sglang:running", "expect": {"equals": 5}}, "pass"),
        (
            "prometheus",
            "/",
            {"metric": "sglang:running", "labels": {"rank": 1}, "expect": {"equals": 3}},
            "pass",
        ),
        ("prometheus", "/", {"metric": "served", "expect": {"at_most": 6}}, "fail"),
        ("prometheus", "/", {"metric": "absent", "expect": {"at_most": 0}}, "unknown"),
    ],
)
def test_http(answer, url, kind, path, check, status):
    said = answer(**{kind: url + path}, **check)
    assert said.status == status, said.detail


def test_a_closed_port_fails_unless_its_reply_was_to_be_read(answer, port):
    closed = f"http://127.0.0.1:{port()}/"

    assert answer(http=closed).status == "fail"
    assert answer(http=closed, expect={"lacks": "error"}).status == "unknown"


def test_a_runaway_regex_times_out(monkeypatch):
    monkeypatch.setattr(scan, "REGEX_SECONDS", 0.2)
    seen = examine(Text("a" * 80 + "!"), Context(), (Pattern("(a+)+$"),))

    assert seen.timed_out
    assert "the regex '(a+)+$' took more than" in seen.problem
