"""Logins that only the system's ssh can make, against a real sshd."""

import getpass
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from bisector.hosts.fleet import Fleet
from bisector.model.errors import HostError, LinkLost
from bisector.model.place import HostSpec
from bisector.remote.keeper.actions import Exec
from tests.support.cli import bisect
from tests.support.relay import Relay
from tests.support.sshd import Sshd, make_key
from tests.support.waiting import eventually


class Logins:
    """Each login sets up a server, and gives the keys of a plan's host."""

    def __init__(self, folder, port, stack):
        self.folder, self.port, self.stack = folder, port, stack

    def server(self, extra=""):
        return Sshd(self.folder / "sshd", self.port(), extra)

    def sign(self, key, principal, *options):
        sign = ["ssh-keygen", "-q", "-s", self.folder / "ca", "-I", "test", "-n", principal]
        subprocess.run([*sign, *options, f"{key}.pub"], check=True)
        return Path(f"{key}-cert.pub").rename(self.folder / "certificate")

    def user_certificate(self):
        make_key(self.folder / "ca")
        make_key(self.folder / "mine")
        sshd = self.stack.enter_context(self.server(f"TrustedUserCAKeys {self.folder}/ca.pub"))
        certificate = self.sign(self.folder / "mine", getpass.getuser())
        return sshd.host(IdentityFile=self.folder / "mine", CertificateFile=certificate)

    def host_certificate(self):
        authority = make_key(self.folder / "ca")
        sshd = self.server(f"HostCertificate {self.folder}/certificate")
        self.sign(sshd.folder / "host_key", "the-host", "-h")
        (sshd.folder / "known_hosts").write_text(f"@cert-authority * {authority}\n")
        return self.stack.enter_context(sshd).host()

    def open_master(self):
        sshd = self.stack.enter_context(self.server())
        host = self.with_master(sshd)
        (sshd.folder / "id").unlink()  # as with a second factor, there is no logging in again
        return host

    def with_master(self, sshd, **settings):
        socket = self.folder / "m"
        host = sshd.host(ControlMaster="auto", ControlPath=socket, **settings)
        master = subprocess.Popen(["ssh", "-F", host["ssh_config"], "-N", "far"])
        self.stack.enter_context(master)
        self.stack.callback(master.kill)
        eventually(socket.exists)
        return host

    def pkcs8_key(self):
        sshd, key = self.stack.enter_context(self.server()), self.folder / "pkcs8"
        make = ["ssh-keygen", "-q", "-t", "ecdsa", "-m", "PKCS8", "-N", "", "-f", key]
        subprocess.run(make, check=True)
        key.with_suffix(".pub").replace(sshd.folder / "id.pub")
        return sshd.host(IdentityFile=key)

    def unchecked_host_key(self):
        sshd = self.stack.enter_context(self.server())
        return sshd.host(StrictHostKeyChecking="no", UserKnownHostsFile="/dev/null")


@pytest.fixture
def logins(tmp_path_factory, port, stack):
    return Logins(tmp_path_factory.mktemp("l"), port, stack)  # a socket's path must be short


@pytest.fixture
def connect(stack):
    def reader(host, client="openssh", patience=0):
        spec = HostSpec("h", ".", **host, client=client)
        return stack.enter_context(Fleet({"h": spec}, patience)).reader("h")

    return reader


def greets(reader):
    return reader.examine(Exec(("echo", "in"))).text == "in\n"


@pytest.mark.parametrize(
    ("login", "cause"),
    [
        ("user_certificate", "cannot use a CertificateFile"),
        ("host_certificate", "cannot check host certificates"),
        ("open_master", "cannot use your open ControlMaster"),
        ("pkcs8_key", "cannot read the key .*pkcs8"),
        ("unchecked_host_key", "does not follow StrictHostKeyChecking"),
    ],
)
def test_fabric_names_what_it_lacks_and_openssh_logs_in(logins, connect, login, cause):
    host = getattr(logins, login)()

    with pytest.raises(HostError, match=f"Fabric {cause}.*set `client: openssh`"):
        connect(host, "fabric").about()
    assert greets(connect(host))


@pytest.mark.parametrize("needs_openssh", [False, True])
def test_init_picks_the_client_that_works(logins, sshd, tmp_path, needs_openssh):
    host = logins.user_certificate() if needs_openssh else sshd.host()
    (tmp_path / "a.conf").write_text("cache on\n")
    where = ("--ssh", "far", "--ssh-config", host["ssh_config"])
    bisect("init", tmp_path / "a.conf", *where, cwd=tmp_path).exits(0)
    (drafted,) = yaml.safe_load((tmp_path / "bisect.yaml").read_text())["hosts"].values()

    assert drafted.get("client") == ("openssh" if needs_openssh else None)


def test_restore_logs_in_with_the_campaigns_client(toy, logins):
    toy.over_ssh(**logins.user_certificate(), client="openssh")
    toy.run_until_flipped().end(signal.SIGKILL)

    toy.bisect("restore").exits(0)
    toy.assert_as_found()


@pytest.mark.parametrize("known", ["the-host {stranger}", "", "@revoked * {key}"])
def test_openssh_keeps_the_host_key_policy(sshd, connect, known):
    stranger = make_key(sshd.folder / "stranger")
    (sshd.folder / "known_hosts").write_text(known.format(key=sshd.host_key, stranger=stranger))

    with pytest.raises(HostError, match="Confirm the host's key") as refusal:
        connect(sshd.host()).about()
    assert not isinstance(refusal.value, LinkLost)
    assert "Accepted" not in (sshd.folder / "log").read_text()


@pytest.mark.parametrize("through_jump", [False, True])
def test_openssh_never_prompts(sshd, connect, tmp_path, monkeypatch, through_jump):
    lock = ["ssh-keygen", "-q", "-p", "-P", "", "-N", "a passphrase", "-f", sshd.folder / "id"]
    subprocess.run(lock, check=True, capture_output=True)
    (tmp_path / "ask").write_text(f"#!/bin/sh\ntouch {tmp_path}/asked; echo a passphrase\n")
    (tmp_path / "ask").chmod(0o755)
    monkeypatch.setenv("SSH_ASKPASS", str(tmp_path / "ask"))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    jump = "jump" if through_jump else None
    (tmp_path / "config").write_text(sshd.entry("jump") + sshd.entry(ProxyJump=jump))

    with pytest.raises(HostError, match=r"Permission denied.*never prompts"):
        connect({"ssh": "far", "ssh_config": str(tmp_path / "config")}).about()
    assert not (tmp_path / "asked").exists()


def test_settings_made_for_a_persons_session_do_no_harm(sshd, connect):
    host = sshd.host(
        RequestTTY="force",
        RemoteCommand="tmux attach",
        LocalForward=f"127.0.0.1:{sshd.port} 127.0.0.1:{sshd.port}",
        ExitOnForwardFailure="yes",
        StdinNull="yes",
    )

    assert greets(connect(host))


def test_a_host_out_of_reach_is_worth_another_try(sshd, connect, port):
    with pytest.raises(LinkLost, match=r"Connection refused.*Check that `ssh far` works"):
        connect(sshd.host(port=port(), LogLevel="QUIET")).about()


def test_a_master_whose_link_went_silent_is_passed_by(logins, sshd, connect, stack):
    relay = stack.enter_context(Relay(sshd.port))
    reader = connect(logins.with_master(sshd, port=relay.port, ConnectTimeout=2), patience=12)
    assert greets(reader)
    relay.go_silent()
    relay.come_back()

    assert greets(reader)
