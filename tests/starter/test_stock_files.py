"""Real servers accept every live toggle that `init` drafts from their stock files."""

import re
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from bisector.editing.document import Document
from bisector.editing.unit.files import Unit, UnitFile
from bisector.editing.unit.launch import UnitLaunch
from bisector.plan.starter.command import ServerCommand
from tests.starter.starting import flipped, plan_from, put, toggles
from tests.support.machine import program
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def stock(path):
    try:
        return Path(path).read_text()
    except OSError as error:
        pytest.skip(f"{path} cannot be read: {error.strerror}")


def variants(name, text, least):
    """Writes the file with each live toggle flipped in turn, and then with all of them."""
    put({name: text})
    names = list(plan_from(name)["toggles"])
    assert len(names) >= least
    for each in flipped(name, [*([one] for one in names), names]):
        assert each != text
        Path(name).write_text(each)
        yield


def accepts(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_nginx(tmp_path):
    nginx, text = program("nginx"), stock("/etc/nginx/nginx.conf")
    text = re.sub(r"(?m)^\t# (\w+ (?:on|off);)", r"\t\1", text)  # its examples too
    # Even a test opens the logs, binds the sites' ports and loads modules from its prefix.
    text = re.sub(r"/var/log/nginx|/run(?=/)", str(tmp_path), text)
    text = re.sub(r"include .*/(?:\w+-enabled|conf\.d)/.*", "", text)
    for _ in variants("nginx.conf", text, least=3):
        accepts(nginx, "-t", "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf")
        assert not Path("on").exists()  # which `access_log on` would make


def test_haproxy():
    haproxy = program("haproxy")
    text = stock("/etc/haproxy/haproxy.cfg") + "\nfrontend one\n\tbind 127.0.0.1:8080\n"
    for _ in variants("haproxy.cfg", text, least=2):
        accepts(haproxy, "-c", "-f", "haproxy.cfg")


def test_redis(tmp_path, port):
    redis, number = program("redis-server"), port()
    here = ("--bind", "127.0.0.1", "--port", str(number), "--dir", tmp_path, "--daemonize", "no")
    quiet = ("--logfile", "", "--pidfile", "", "--save", "")

    def answers():
        assert server.poll() is None, server.stdout.read()
        with suppress(OSError), socket.create_connection(("127.0.0.1", number), 5) as client:
            client.sendall(b"PING\r\n")
            return client.recv(7) == b"+PONG\r\n"

    text = stock("/etc/redis/redis.conf").replace("/var/lib/redis", str(tmp_path))
    for _ in variants("redis.conf", text.replace("/var/log/redis", str(tmp_path)), least=10):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen([redis, "./redis.conf", *here, *quiet], **streams) as server:
            try:
                eventually(answers)
            finally:
                server.kill()


@pytest.mark.parametrize("name", ["nginx", "haproxy", "redis-server", "ssh", "dbus"])
def test_systemd(name, tmp_path):
    analyze, text = program("systemd-analyze"), stock(f"/lib/systemd/system/{name}.service")
    # Under another name, or `init` would turn to the unit that systemd has loaded.
    put({"copy.service": text})
    forms = [form for form in toggles(plan_from("copy.service")) if "file" not in form]
    unit = Unit.of("copy.service", [UnitFile("copy.service", Document(text))])
    verify = (analyze, "verify", "--man=no", tmp_path / "copy.service")
    as_found = accepts(*verify)
    assert forms or name != "dbus"
    for form in forms:
        edited = unit.after(ServerCommand(UnitLaunch(unit)).edit(form))
        put({"copy.service.d/flip.conf": unit.drop_in(edited)})
        assert accepts(*verify) == as_found
