"""A threshold and a slowdown, in a real nginx."""

import json
import subprocess
import sys

import pytest

from tests.support.cli import bisect
from tests.support.machine import processes_in, program
from tests.support.waiting import eventually

CONF = """\
master_process off;
pid nginx.pid;
events {{
    worker_connections 64;
}}
http {{
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    sendfile on;  # the usual advice
    tcp_nodelay on;
    keepalive_timeout 65;
    server_tokens off;
    client_max_body_size 8k;
    sendfile_max_chunk 128k;
    limit_rate 2m;
    server {{
        listen 127.0.0.1:{port};
        root .;
        location /upload {{ return 204; }}
    }}
}}
"""
CLIENT = """\
import http.client, json, os, random, sys, time

def status(method, path, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    connection.request(method, path, body)
    response = connection.getresponse()
    response.read()
    return response.status

if sys.argv[2] == "upload":  # one in five is large
    rng = random.Random(os.environ["BISECT_SEED"])
    sizes = [37 * 1024 + 1 if rng.random() < 0.2 else 500 for _ in range(40)]
    failed = sum(status("POST", "/upload", bytes(size)) != 204 for size in sizes)
    print(json.dumps({"failed": failed, "total": 40}))
else:
    began = time.perf_counter()
    assert status("GET", "/large") == 200
    print(json.dumps({"metrics": {"ms": 1000 * (time.perf_counter() - began)}}))
"""


def key(name, to, **more):
    return {"file": "nginx.conf", "key": name, "to": to, **more}


@pytest.fixture
def search(tmp_path, port):
    number, nginx = port(), f"{program('nginx')} -p . -c nginx.conf -e error.log"
    conf = CONF.format(port=number)
    (tmp_path / "nginx.conf").write_text(conf)
    (tmp_path / "client.py").write_text(CLIENT)
    (tmp_path / "large").write_bytes(bytes(600_000))
    subprocess.run(nginx, shell=True, cwd=tmp_path, check=True)
    stop = 'kill "$(cat nginx.pid)"; while test -e nginx.pid; do sleep 0.02; done'

    def run(mode, toggles, **repro):
        plan = {
            "version": 1,
            "allow": "restart",
            "services": {
                "web": {
                    "commands": {"start": nginx, "stop": stop},
                    "validate": f"{nginx} -t",
                    "ready": ["up"],
                }
            },
            "checks": {"up": {"http": f"http://127.0.0.1:{number}/upload"}},
            "repro": {"run": f"{sys.executable} client.py {number} {mode}", **repro},
            "toggles": {
                "sendfile": key("sendfile", "off"),
                "nodelay": key("tcp_nodelay", "off"),
                "keepalive": key("keepalive_timeout", 0),
                "tokens": key("server_tokens", "on"),
                **toggles,
            },
        }
        (tmp_path / "plan.yaml").write_text(json.dumps(plan))
        result = bisect("run", "plan.yaml", "--json", "--seed", 1, cwd=tmp_path).exits(0).result
        assert (tmp_path / "nginx.conf").read_text() == conf
        assert len(processes_in(tmp_path)) == 1
        return result

    yield run
    subprocess.run(stop, shell=True, cwd=tmp_path, check=True)
    eventually(lambda: not processes_in(tmp_path))


def test_a_threshold_is_narrowed_to_its_neighbours(search):
    result = search("upload", {"body": key("client_max_body_size", "64k", by=1)})

    assert result["causes"] == [["body"]]
    assert result["boundaries"] == {"body": {"fails": "37k", "passes": "38k"}}


def test_a_slowdown_is_traced_to_its_setting(search):
    metric = {"name": "ms", "worse": "higher", "matters": "50%"}
    result = search("download", {"rate": key("limit_rate", 0)}, metric=metric)

    assert result["causes"] == [["rate"]]
