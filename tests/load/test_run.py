import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from bisector.remote import load
from bisector.remote.load.config import ConfigError
from bisector.remote.load.main import run_load
from tests.load.streams import call_piece, counts, delta, good_call, run, serving, words
from tests.support.machine import program


def healthy(handler):
    handler.reply(good_call(handler.body))


def test_a_healthy_server_passes_and_gets_a_valid_history(monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    result, seen = run(healthy, rounds=2, headers={"x-team": "a"}, max_tokens=9)
    assert (counts(result), result["kinds"], result["transcripts"]) == ((0, 0, 3), {}, [])
    assert 0 < result["metrics"]["ttft_p50_ms"] <= result["metrics"]["p95_ms"]
    assert result["metrics"]["tokens_per_s"] > 0
    assert len(seen) == 6
    last = seen[-1]
    assert (last.path, last.headers["X-Team"]) == ("/v1/chat/completions", "a")
    assert last.body["max_tokens"] == 9
    roles = [message["role"] for message in last.body["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert last.body["messages"][3]["tool_call_id"] == "c1"


def test_prompts_vary_by_seed_and_conversation():
    def prompts(seed):
        return {json.dumps(each.body) for each in run(healthy, rounds=1, seed=seed)[1]}

    assert prompts(1) == prompts(1)
    assert len(prompts(1) | prompts(2)) == 6


def test_all_conversations_are_in_flight_at_once_despite_a_backlog_of_five():
    everyone = threading.Barrier(30, timeout=100)
    result, _ = run(lambda h: (everyone.wait(), healthy(h)), conversations=30, rounds=1)
    assert counts(result) == (0, 0, 30)


def refuses(handler):
    handler.reply(b"context too small", status=400)


def breaks_off(handler):
    handler.begin()
    handler.chunk(delta(content="Hel"))


def closes_early(handler):
    handler.begin(chunked=False)
    handler.wfile.write(delta(content="Hel") + delta("stop"))


def hangs_up(handler):
    pass


def aborts(handler):
    handler.reply(words("Hel", "abort"))


@pytest.mark.parametrize(
    ("play", "kind"),
    [
        (refuses, "http_error"),
        (breaks_off, "cut_off"),
        (closes_early, "cut_off"),
        (hangs_up, "connection_error"),
        (aborts, "stream_error"),
    ],
)
def test_trouble_is_an_error_unless_it_is_the_symptom_and_is_never_retried(play, kind):
    result, seen = run(play)
    assert (counts(result), result["kinds"], result["metrics"]) == ((0, 3, 3), {kind: 3}, {})
    assert len(seen) == 3
    assert counts(run(play, fails_if=[kind])[0]) == (3, 0, 3)


def test_a_stream_that_trickles_for_ever_times_out():
    def trickles(handler):
        handler.begin()
        while True:
            handler.chunk(b": ping\n\n")
            time.sleep(0.02)

    result, _ = run(trickles, timeout=0.3)
    assert (counts(result), result["kinds"]) == ((0, 3, 3), {"timeout": 3})


def test_a_silent_port_times_out_and_a_closed_one_is_an_error():
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{sock.getsockname()[1]}/v1"
        config = {"url": url, "model": "m", "conversations": 2}
        assert run_load(config)["kinds"] == {"connection_error": 2}
        sock.listen()
        assert run_load({**config, "timeout": 0.2})["kinds"] == {"timeout": 2}


def test_markup_split_between_pieces_is_found():
    result, _ = run(lambda h: h.reply(delta(content="<\uff5cDS") + words("ML\uff5ctool_calls>")))
    assert (counts(result), result["kinds"]) == ((3, 0, 3), {"markup_leak": 3})
    assert result["transcripts"][0]["reply"]["content"] == "<\uff5cDSML\uff5ctool_calls>"


def test_an_overlooked_flaw_passes_and_is_not_sent_back():
    broken = call_piece(0, "c", "get_order", "{oops") + words("")
    result, seen = run(lambda h: h.reply(broken), fails_if=["markup_leak"])
    assert (counts(result), len(seen)) == ((0, 0, 3), 12)
    assert "oops" not in json.dumps(seen[-1].body)


def test_transcripts_are_few_and_small_and_hide_an_echoed_key():
    def echoes(handler):
        handler.reply(f"bad key {handler.headers['Authorization']} {'x' * 50_000}".encode(), 401)

    result, _ = run(echoes, conversations=8, headers={"Authorization": "Bearer sk-secret"})
    assert len(result["transcripts"]) == 5
    assert result["transcripts"][0]["detail"].startswith("HTTP 401: bad key Bearer [hidden]")
    assert "sk-secret" not in json.dumps(result)
    assert len(json.dumps(result)) < 10_000


def test_the_users_requests_are_sent_as_written_and_their_calls_answered():
    def agent(handler):
        asked = "tools" in handler.body and handler.body["messages"][-1]["role"] == "user"
        handler.reply(good_call(handler.body) if asked else words("Voilà"))

    tool = {"function": {"name": "f", "parameters": {"required": []}}}
    plain = {"messages": [{"role": "user", "content": "é"}], "temperature": 0, "stream": False}
    result, seen = run(agent, conversations=2, requests=[plain, {**plain, "tools": [tool]}])
    assert counts(result) == (0, 0, 2)
    assert sorted(len(each.body["messages"]) for each in seen) == [1, 1, 3]
    assert all(each.body["stream"] and each.body["temperature"] == 0 for each in seen)
    assert run(agent, requests=[plain], matches="là$")[0]["kinds"] == {"matches": 3}


def test_https_verifies_the_certificate(tmp_path, monkeypatch):
    program("openssl")
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    assert run(healthy, tls)[0]["kinds"] == {"connection_error": 3}
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
    assert counts(run(healthy, tls)[0]) == (0, 0, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"url": "127.0.0.1:1"}, "url must look like"),
        ({"url": "http://me:pw@127.0.0.1:1"}, "Authorization header"),
        ({"model": None}, "model is missing"),
        ({"conversations": 0}, "conversations must be a whole number"),
        ({"timeout": "soon"}, "timeout must be"),
        ({"fails_if": ["leak"]}, "choose from markup_leak"),
        ({"headers": {"Key": "a\nb"}}, "one line"),
        ({"requests": [{"input": "x"}]}, "request 1 must.*no list of `messages`"),
        ({"requests": [{"prompt": 3}]}, "its `prompt` is"),
        ({"requests": [{"prompt": "x", "x-expect": "("}]}, "`x-expect` is not a regular"),
        ({"requests": [{"prompt": "x", "x-expect": 4}]}, "`x-expect` is not a regular"),
        ({"requests": [{"prompt": "x", "temperature": 1}], "fails_if": ["differs"]}, "Set it to 0"),
        ({"fails_if": ["unexpected"]}, "no line of `requests` has an `x-expect`"),
        ({"revisit": "30"}, "revisit must be a share"),
        ({"revisit": "-1%"}, "revisit must be a share"),
        ({"matches": "("}, "not a regular expression"),
    ],
)
def test_bad_settings_are_named(change, message):
    with pytest.raises(ConfigError, match=message):
        run_load({"url": "http://127.0.0.1:1/v1", "model": "m", "conversations": 1, **change})


def run_alone(tmp_path, config, limit):
    """Run a copy of the package with nothing else importable, under a `ulimit`."""
    shutil.copytree(Path(load.__file__).parent, tmp_path / "sent")
    program = "from sent.main import main; main()"
    return subprocess.run(
        ["sh", "-c", f'ulimit {limit} && exec "$0" -S -c "$1"', sys.executable, program],
        input=json.dumps({"model": "m", "conversations": 40, "rounds": 1, **config}),
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_it_runs_alone_and_raises_its_open_file_limit(tmp_path):
    everyone = threading.Barrier(40, timeout=100)
    with serving(lambda h: (everyone.wait(), healthy(h))) as (url, _):
        (line,) = run_alone(tmp_path, {"url": url}, "-Sn 20").stdout.splitlines()
    assert counts(json.loads(line)) == (0, 0, 40)


def test_a_limit_that_it_cannot_raise_is_a_broken_repro(tmp_path):
    done = run_alone(tmp_path, {"url": "http://127.0.0.1:1/v1"}, "-n 20")
    assert (done.returncode, done.stdout) == (126, "")
    assert "lower conversations" in done.stderr
