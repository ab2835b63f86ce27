"""Real servers accept edits of the files that they were installed with, and see the new values."""

import re
import subprocess
from pathlib import Path

import pytest

from bisector.editing.config.file import ConfigFile
from bisector.editing.config.listing import settings
from bisector.editing.document import Document
from tests.support.machine import program

pytestmark = pytest.mark.slow
OPPOSITE = {"on": "off", "off": "on", "yes": "no", "no": "yes", "true": "false", "false": "true"}


def stock(path):
    try:
        return ConfigFile.of(Document.decode(Path(path).read_bytes()), path)
    except OSError as error:
        pytest.skip(f"{path} cannot be read: {error.strerror}")


def switches(file):
    found = [(each.key, OPPOSITE[each.value]) for each in settings(file) if each.value in OPPOSITE]
    assert found
    return found


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stdout + done.stderr


def accepts_each_and_all(check, file, flips, bad, always=()):
    """`bad` is a flip that the server must reject, which shows that the check can fail."""
    for chosen in (*([flip] for flip in flips), flips):
        code, said = check(file.edited([*always, *chosen], append=True))
        assert code == 0, (chosen, said)
    assert check(file.edited([*always, bad], append=True))[0] != 0


def test_nginx(tmp_path):
    nginx, file = program("nginx"), stock("/etc/nginx/nginx.conf")
    site, copy = stock("/etc/nginx/sites-available/default"), tmp_path / "nginx.conf"

    def check(text):
        copy.write_text(text)
        return run(nginx, "-t", "-e", "stderr", "-c", copy)

    # `nginx -t` opens its logs and its sockets, so they are moved into the test's folder.
    own = [("pid", f"{tmp_path}/pid"), (".error_log", "stderr"), ("http.access_log", "off")]
    own += [("include /etc/nginx/sites-enabled/*", None)]
    (tmp_path / "site").write_text(
        site.edited(
            [
                ("listen.0", f"unix:{tmp_path}/socket"),
                ("listen.1", None),
                (("server", "location /", "proxy_buffering"), "off"),
                ("server_name=_.client_max_body_size", "8m"),
            ],
            append=True,
        )
    )
    flips = [*switches(file), ("worker_connections", "64"), ("events.accept_mutex", "on")]
    flips += [("http.proxy_buffering", "off"), ("types_hash_max_size", None)]
    flips += [(("http", f"include {tmp_path}/site"), "")]
    accepts_each_and_all(check, file, flips, ("proxy_buffering", "off"), own)


def test_haproxy(tmp_path):
    haproxy, file = program("haproxy"), stock("/etc/haproxy/haproxy.cfg")
    proxy, copy = tmp_path / "proxy.cfg", tmp_path / "haproxy.cfg"
    proxy.write_text("listen a\n  bind 127.0.0.1:8000\n  server b 127.0.0.1:8001\n")

    def check(text):
        copy.write_text(text)
        return run(haproxy, "-c", "-f", copy, "-f", proxy)

    flips = [("timeout connect", "1s"), ("option httplog", None), ("stats timeout", "5s")]
    flips += [("global.maxconn", "64"), ("defaults.maxconn", "32"), ("daemon", None)]
    flips += [("global.tune.bufsize", "32768"), ("defaults.option http-server-close", "")]
    flips += [("defaults.timeout queue", "2s"), ("errorfile 408", None)]
    accepts_each_and_all(check, file, flips, ("nbthread", "1"))


def test_redis(tmp_path, stack):
    server, client = program("redis-server"), program("redis-cli")
    file, socket = stock("/etc/redis/redis.conf"), tmp_path / "s"
    own = {"port": "0", "daemonize": "no", "dir": str(tmp_path), "unixsocket": str(socket)}
    own |= {"logfile": '""', "pidfile": None, "oom-score-adj": "no"}
    flips = dict(switches(file)) | {"maxmemory": "1048576", "appendfilename": "a b.aof"} | own
    (tmp_path / "redis.conf").write_text(file.edited(flips.items(), append=True))
    process = stack.enter_context(
        subprocess.Popen([server, tmp_path / "redis.conf"], stdout=subprocess.PIPE, text=True)
    )
    stack.callback(process.kill)
    assert any(re.search("ready to accept", line, re.IGNORECASE) for line in process.stdout)
    for key in flips.keys() - own.keys():
        assert run(client, "-s", socket, "config", "get", key) == (0, f"{key}\n{flips[key]}\n")


def test_systemd(tmp_path):
    analyze, file = program("systemd-analyze"), stock("/lib/systemd/system/redis-server.service")
    copy = tmp_path / "edited.service"

    def check(text):
        copy.write_text(text)
        code, said = run(analyze, "verify", "--man=no", copy)
        # A line that it ignores gets only a warning.
        return code or f"{copy}:" in said, said

    flips = [*switches(file), ("Restart", "on-failure"), ("Service.Nice", "5"), ("UMask", None)]
    flips += [("Service.Environment.MODE", 'two "words"'), ("Unit.StartLimitBurst", "9")]
    accepts_each_and_all(check, file, flips, ("Nice", "5"))
