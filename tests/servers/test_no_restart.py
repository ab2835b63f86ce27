"""Flips that need no restart, on a real nginx and a real Redis, and all three means on the toy."""

import json
import shutil
import subprocess
import sys
import urllib.request

import pytest

from tests.support import crashing
from tests.support.cli import bisect, events
from tests.support.machine import ThisMachine, processes_in, program
from tests.support.toy import key
from tests.support.waiting import eventually

RUN = ["run", "plan.yaml", "--seed", "1"]
NGINX_CONF = """\
pid nginx.pid;
user root;
events {{}}
http {{
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    client_max_body_size 1k;
    server_tokens off;
    server {{
        listen 127.0.0.1:{port};
        location / {{ return 204; }}
    }}
}}
"""
UPLOADS = """\
import http.client, json, os, random, sys

def status(size):
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    connection.request("POST", "/", bytes(size))
    return connection.getresponse().status

rng = random.Random(os.environ["BISECT_SEED"])
failed = sum(status(rng.choice([10, 4000])) != 204 for _ in range(30))
print(json.dumps({"failed": failed, "total": 30}))
"""


class Server:
    """A running server and its plan, which allows no restart."""

    def __init__(self, home, port):
        self.home, self.port, self.campaign = home, port, home / ".bisect" / "live"
        self.plan = {"version": 1, "name": "live", "allow": "load", "search": {"confidence": 0.9}}

    def sh(self, command):
        done = subprocess.run(command, shell=True, cwd=self.home, capture_output=True, text=True)
        return done.stdout.strip()

    def save_plan(self):
        (self.home / "plan.yaml").write_text(json.dumps(self.plan))

    def bisect(self, *arguments):
        self.save_plan()
        return bisect(*arguments, cwd=self.home)


class Nginx(Server):
    cause = "body"

    def __init__(self, home, port):
        super().__init__(home, port)
        nginx = f"{program('nginx')} -p . -c nginx.conf -e error.log"
        (home / "nginx.conf").write_text(NGINX_CONF.format(port=port))
        (home / "uploads.py").write_text(UPLOADS)
        self.start, self.stop = nginx, f"{nginx} -s stop"
        gentle = {"file": "nginx.conf", "takes_effect": "reload", "disruption": "load"}
        self.plan |= {
            "services": {
                "web": {
                    "commands": {"start": self.start, "stop": self.stop},
                    "validate": f"{nginx} -t",
                    "reload": f"{nginx} -s reload",
                    "settle": "0.4s",
                    "ready": ["up"],
                }
            },
            "checks": {"up": {"http": f"http://127.0.0.1:{port}/"}},
            "repro": {"run": f"{sys.executable} -S uploads.py {port}"},
            "toggles": {
                "body": {"key": "client_max_body_size", "to": "1m", **gentle},
                "tokens": {"key": "server_tokens", "to": "on", **gentle},
            },
        }

    def seen(self):
        """The main process, the file, and how the running server behaves."""
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/") as reply:
            name = reply.headers["Server"]
        uploads = self.sh(f"BISECT_SEED=1 {self.plan['repro']['run']}")
        return self.sh("cat nginx.pid nginx.conf"), name, uploads


class Redis(Server):
    cause = "policy"

    def __init__(self, home, port):
        super().__init__(home, port)
        self.cli = cli = f"{program('redis-cli')} -p {port}"
        self.start = (
            f"{program('redis-server')} --port {port} --bind 127.0.0.1 --save '' --daemonize yes "
            "--maxmemory 2mb --maxmemory-policy noeviction --logfile redis.log"
        )
        self.stop = f"{cli} shutdown nosave"
        (home / "writes.sh").write_text(
            f"{cli} flushall >/dev/null\n"
            f'n=$(for i in $(seq 40); do echo "setrange k$i 60000 x"; done | {cli} | grep -c OOM)\n'
            'echo "{\\"failed\\": $n, \\"total\\": 40}"\n'
        )

        def config(name, found, to):
            return {
                "apply": f"{cli} config set {name} {to}",
                "revert": f"{cli} config set {name} {found}",
                "takes_effect": "at_once",
                "disruption": "load",
                "applied_if": [f"has_{to}"],
            }

        self.plan |= {
            "services": {
                "db": {"commands": {"start": self.start, "stop": self.stop}, "ready": ["up"]}
            },
            "checks": {
                "up": {"run": f"{cli} ping", "expect": {"matches": "PONG"}},
                "has_allkeys-lru": {
                    "run": f"{cli} config get maxmemory-policy",
                    "expect": {"matches": "lru"},
                },
                "has_50": {"run": f"{cli} config get hz", "expect": {"matches": "50"}},
            },
            "repro": {"run": "sh writes.sh"},
            "toggles": {
                "policy": config("maxmemory-policy", "noeviction", "allkeys-lru"),
                "hz": config("hz", 10, 50),
            },
        }

    def seen(self):
        """The main process, and the settings that the running server has."""
        asks = ("info server | grep process_id", "config get maxmemory-policy", "config get hz")
        return [self.sh(f"{self.cli} {ask}") for ask in asks]


@pytest.fixture(params=[Nginx, Redis])
def server(request, tmp_path, port):
    made = request.param(tmp_path, port())
    subprocess.run(made.start, shell=True, cwd=tmp_path, check=True)
    if isinstance(made, Redis):
        eventually(lambda: made.sh(f"{made.cli} ping") == "PONG")
    yield made
    made.sh(made.stop)
    eventually(lambda: not processes_in(tmp_path))


only_redis = pytest.mark.parametrize("server", [Redis], indirect=True)


def test_a_fix_is_confirmed_applied_and_rolled_back_with_no_restart(server):
    found = server.seen()
    result = server.bisect(*RUN, "--json").exits(0).result

    assert result["causes"] == [[server.cause]]
    assert (result["restarts"], result["restored"]) == (0, True)
    assert result["reloads"] >= len(events(server.campaign, "Reloaded")) > 3
    assert server.seen() == found
    doubt = "no `applied_if` shows that the service gave up"
    assert (doubt in " ".join(result["unobserved"])) == isinstance(server, Nginx)

    server.bisect("apply").exits(0)
    assert '"failed": 0' in server.sh(f"BISECT_SEED=1 {server.plan['repro']['run']}")
    server.bisect("rollback").exits(0)
    assert server.seen() == found


def test_a_kill_at_a_write_is_restored_with_no_restart(server):
    server.plan["search"]["confidence"] = 0.6
    found = server.seen()
    for crash in crashing.some_crashes(crashing.finish(server, RUN), seed=1):
        shutil.rmtree(server.campaign)
        done = crashing.run(server, RUN, crash)
        assert done.crashed, crash
        if crash.everyone and done.code < 0:
            crashing.finish(server, ["restore"])
        eventually(lambda: not list(ThisMachine().custodies.glob("*/custody.json")))
        assert server.seen() == found, (crash, crashing.log_of(server))


@only_redis
def test_a_revert_that_does_nothing_is_not_called_restored(server):
    server.plan["toggles"]["policy"]["revert"] = "true"
    ran = server.bisect(*RUN, "--json").exits(4)

    assert "policy still shows as flipped" in ran.result["message"]
    assert "lru" in server.seen()[1]


@only_redis
def test_a_restart_does_not_wipe_a_flip_that_is_made_at_once(server):
    """The other toggle restarts Redis, which forgets what `CONFIG SET` did."""
    server.plan["allow"] = "restart"
    server.plan["toggles"]["zone"] = {"env": "TZ", "to": "UTC"}
    found = server.seen()
    result = server.bisect(*RUN, "--json").exits(0).result

    assert (result["causes"], result["restored"]) == ([["policy"]], True)
    assert result["restarts"] > 0
    assert server.seen()[1:] == found[1:]


@pytest.mark.parametrize("cause", ["cache", "workers", "mode"])
def test_a_plan_that_mixes_all_three_means(toy, cause):
    """The toy reads its file only as it starts. Its client also reads two files of its own."""
    (toy.folder / "later.conf").write_text("workers 4\n")
    (toy.folder / "loaded").write_text("workers 4\n")
    (toy.folder / "mode").write_text("old\n")
    # A restart loads later.conf too, and forgets the mode, as a real server's would.
    toy.service["commands"]["start"] = "cp later.conf loaded; echo old >mode; sh start.sh"
    toy.service["reload"] = "cp later.conf loaded"
    toy.plan["toggles"] = {
        "cache": key("cache", "off"),
        "workers": {"file": "later.conf", "key": "workers", "to": 1, "takes_effect": "reload"},
        "mode": {"apply": "echo new >mode", "revert": "echo old >mode", "takes_effect": "at_once"},
    }
    toy.fails_if(
        {
            "cache": "cache == 'on'",
            "workers": "'4' in open('loaded').read()",
            "mode": "'old' in open('mode').read()",
        }[cause]
    )
    result = toy.run().exits(0).result

    assert (result["causes"], result["restored"]) == ([[cause]], True)
    assert bool(result["reloads"]) or cause == "cache"
    toy.assert_as_found()
    assert toy.sh("cat later.conf loaded mode") == "workers 4\nworkers 4\nold\n"
