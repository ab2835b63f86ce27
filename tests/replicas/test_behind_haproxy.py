"""Four nginx units on two hosts behind HAProxy, under a steady load that bisect has no part in."""

import csv
import json
import os
import signal
import socket
import subprocess
import threading
from collections import Counter
from contextlib import suppress

import pytest

from tests.support.box import Box
from tests.support.cli import Running, bisect, events
from tests.support.machine import program
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

PLACES = {"a": "east", "b": "east", "c": "west", "d": "west"}
NGINX = """daemon off;
master_process off;
pid /srv/{name}/nginx.pid;
error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path /srv/{name}/tmp; proxy_temp_path /srv/{name}/tmp;
    fastcgi_temp_path /srv/{name}/tmp; uwsgi_temp_path /srv/{name}/tmp;
    scgi_temp_path /srv/{name}/tmp;
    client_max_body_size 1k;
    keepalive_timeout 65;
    sendfile on;
    tcp_nodelay on;
    server {{
        listen unix:/srv/{name}/http.sock;
        location / {{ return 200 "ok"; }}
    }}
}}
"""
UNIT = """ExecStartPre=sh -c 'rm -f /srv/{name}/http.sock; sleep 0.4'
ExecStart=/usr/sbin/nginx -e stderr -c /srv/{name}/nginx.conf"""
# Sockets in the hosts' folders stand in for a network between them.
HAPROXY = """global
    stats socket unix@east/root/srv/admin.sock level admin
    stats socket unix@west/root/srv/admin.sock level admin
    nbthread 1
defaults
    mode http
    retries 0
    timeout connect 5s
    timeout client 30s
    timeout server 30s
frontend users
    bind 127.0.0.1:{port}
    http-request use-service prometheus-exporter if {{ path /metrics }}
    default_backend web
backend web
    balance random(1)
"""
TELL = """import socket, sys
with socket.socket(socket.AF_UNIX) as admin:
    admin.connect("/srv/admin.sock")
    admin.sendall(f"set server web/{sys.argv[1]} state {sys.argv[2]}\\n".encode())
    sys.exit(admin.recv(999).strip().decode() or 0)
"""


class Site:
    """The deployment, its users, and an observer that asks only HAProxy and the servers."""

    def __init__(self, folder, port, stack):
        program("nginx"), program("curl")
        self.folder, self.port, self.boxes = folder, port, {}
        self.answers, self.most_out = Counter(), 0
        self._over, self._door = threading.Event(), os.open(folder, os.O_PATH)
        stack.callback(os.close, self._door)
        for host in ("east", "west"):
            (folder / host).mkdir()
            self.boxes[host] = box = stack.enter_context(Box(folder / host))
            box.write("/srv/tell.py", TELL)
        for name, host in PLACES.items():
            self.boxes[host].write(f"/srv/{name}/nginx.conf", NGINX.format(name=name))
            self.boxes[host].add_unit(f"web-{name}", UNIT.format(name=name))
        servers = (f"    server {n} unix@{h}/root/srv/{n}/http.sock\n" for n, h in PLACES.items())
        (folder / "haproxy.cfg").write_text(HAPROXY.format(port=port) + "".join(servers))
        haproxy = subprocess.Popen([program("haproxy"), "-db", "-f", "haproxy.cfg"], cwd=folder)
        stack.callback(haproxy.wait, 60)
        stack.callback(haproxy.kill)
        eventually(lambda: self._ask(("127.0.0.1", port), 1) and all(map(self.limit, PLACES)))
        for work in (self._use, self._observe):
            thread = threading.Thread(target=work, daemon=True)
            thread.start()
            stack.callback(thread.join)
        stack.callback(self._over.set)

    def _near(self, host, path):
        return f"/proc/self/fd/{self._door}/{host}/root/srv/{path}"  # a socket's path is short

    def _talk(self, address, data):
        family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
        with suppress(OSError), socket.socket(family) as server:
            server.settimeout(30)
            server.connect(address)
            server.sendall(data.encode())
            return server.makefile().read()
        return ""

    def _ask(self, address, size):
        head = f"POST / HTTP/1.0\r\nContent-Length: {size}\r\n\r\n"
        return self._talk(address, head + "x" * size)[9:12]

    def limit(self, name):
        """How a server itself answers a large upload. Empty if it is down."""
        return self._ask(self._near(PLACES[name], f"{name}/http.sock"), 2000)

    def _use(self):
        while not self._over.wait(0.004):
            size = 2000 if self.answers.total() % 3 == 0 else 10
            self.answers[self._ask(("127.0.0.1", self.port), size)] += 1

    def out(self):
        rows = csv.DictReader(
            self._talk(self._near("east", "admin.sock"), "show stat\n").split("\n")
        )
        drained = {row["svname"] for row in rows if row["status"] in ("DRAIN", "MAINT")}
        return {name for name in PLACES if name in drained or not self.limit(name)}

    def _observe(self):
        while not self._over.wait(0.05):
            # Asked twice, or one that came back just as the next one went would count with it.
            if len(out := self.out()) > self.most_out:
                self.most_out = max(self.most_out, len(out & self.out()))

    def files(self):
        paths = (self.boxes[h].root / f"srv/{n}/nginx.conf" for n, h in PLACES.items())
        return [path.read_text() for path in paths]

    def custodies(self):
        return [
            each for box in self.boxes.values() for each in box.custodies.glob("*/custody.json")
        ]

    def assert_as_found(self):
        assert self.files() == [NGINX.format(name=name) for name in PLACES]
        assert ([self.limit(name) for name in PLACES], self.out()) == (["413"] * 4, set())

    def plan(self):
        def counter(**labels):
            return {
                "prometheus": f"http://127.0.0.1:{self.port}/metrics?scope=server",
                "metric": "haproxy_server_http_responses_total",
                "labels": {"server": "${{ replica.name }}", **labels},
            }

        def key(name, to):
            return {"file": "nginx.conf", "key": name, "to": to}

        tell = "python3 -S /srv/tell.py ${{ replica.name }}"
        return {
            "version": 1,
            "allow": "restart",
            "hosts": {name: box.host() for name, box in self.boxes.items()},
            "replicas": {name: {"box": host} for name, host in PLACES.items()},
            "services": {
                "web": {
                    "host": "${{ replica.box }}",
                    "dir": "/srv/${{ replica.name }}",
                    "systemd": "web-${{ replica.name }}",
                    "ready": ["up"],
                    "drain": f"{tell} drain; sleep 0.2",
                    "undrain": f"{tell} ready",
                }
            },
            "checks": {
                "up": {"run": "curl -sf --unix-socket http.sock http://web.example/"},
                "errors": counter(code="4xx"),
                "requests": counter(),
            },
            "repro": {"watch": {"failed": "errors", "total": "requests", "for": "1s"}},
            "toggles": {
                "keepalive": key("keepalive_timeout", 0),
                "body_size": key("client_max_body_size", "1m"),
                "sendfile": key("sendfile", "off"),
                "nodelay": key("tcp_nodelay", "off"),
            },
            "search": {"goal": "fix"},
            "gates": {"max_down": 1, "lease": "8s"},
        }


def test_the_cause_is_found_from_counters_and_one_replica_at_most_is_ever_out(
    tmp_path, port, stack
):
    site, campaign = Site(tmp_path, port(), stack), tmp_path / ".bisect/plan"
    (tmp_path / "plan.yaml").write_text(json.dumps(site.plan()))
    dry_run = bisect("run", "plan.yaml", "--dry-run", cwd=tmp_path).exits(0).said
    for words in ("Real users will meet each flip", "At most 1 of 4", "Their turns rest on"):
        assert words in dry_run

    command = Running("run", "plan.yaml", "--seed", 1, cwd=tmp_path)
    stack.callback(command.process.kill)
    found = site.files()
    eventually(lambda: sum(map(str.__ne__, site.files(), found)) >= 3 or command.process.poll())
    assert command.end(signal.SIGKILL).code == -signal.SIGKILL
    eventually(lambda: not site.custodies(), 400)
    site.assert_as_found()
    assert site.most_out == 1

    result = bisect("resume", "--json", cwd=tmp_path).exits(0).result
    assert (result["fix"], result["restored"]) == (["body_size"], True)
    assert {boot["replica"] for boot in events(campaign, "BootStarted") if boot["flips"]} == {
        *PLACES
    }
    site.assert_as_found()

    bisect("apply", cwd=tmp_path).exits(0)
    assert ([site.limit(name) for name in PLACES], site.out()) == (["200"] * 4, set())
    assert site.most_out == 1
    assert site.answers.keys() == {"200", "413"}, site.answers
