"""What every kind of host must do, and how SSH connects."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from bisector.hosts.fleet import Fleet
from bisector.model.errors import HostError
from bisector.model.place import SSH_CLIENTS, HostSpec
from bisector.remote.keeper.actions import Exec
from tests.support.machine import is_alive, program
from tests.support.sshd import Sshd, make_key
from tests.support.waiting import eventually

either_client = pytest.mark.parametrize("client", SSH_CLIENTS)


@pytest.fixture
def connect(stack):
    return lambda **host: stack.enter_context(Fleet({"h": HostSpec("h", ".", **host)})).reader("h")


@pytest.fixture(params=["local", *SSH_CLIENTS])
def reader(request, connect):
    if request.param == "local":
        return connect()
    return connect(**request.getfixturevalue("sshd").host(), client=request.param)


def sh(script, **more):
    return Exec(("sh", "-c", script), **more)


def test_a_file_arrives_as_its_exact_bytes(reader, tmp_path):
    data = bytes(range(256)) * 8000
    (tmp_path / "a b'c").write_bytes(data)

    assert reader.file(str(tmp_path / "a b'c")).data == data
    assert reader.file(str(tmp_path / "none")).data is None


def test_text_survives_read_boundaries(reader):
    seen = reader.examine(sh("yes é｜ | head -n 400000"), keep=1 << 24)  # noqa: RUF001

    assert seen.text == "é｜\n" * 400000  # noqa: RUF001


def test_a_command_gets_its_environment_as_text_and_no_input(reader):
    value = "a b'\"$(false)\n`x`"
    seen = reader.examine(sh('cat; printf %s "$V"; exit 7', env={"V": value}))

    assert (seen.code, seen.text) == (7, value)


def test_a_timeout_and_an_exit_both_end_the_whole_tree(reader):
    for ending, timed_out in (("wait", True), ("exit", False)):
        seen = reader.examine(
            sh(f"setsid sleep 600 & echo $!; {ending}", timeout=2 if timed_out else 60)
        )

        assert seen.timed_out is timed_out
        assert not is_alive(int(seen.text))


@either_client
def test_more_requests_at_once_than_sshd_has_sessions(tmp_path, port, stack, connect, client):
    sshd = stack.enter_context(Sshd(tmp_path / "sshd", port(), "MaxSessions 2"))
    reader = connect(**sshd.host(), client=client)
    meet = (
        f"touch {tmp_path}/at-$$; until [ $(ls {tmp_path}/at-* | wc -l) = 5 ]; do sleep .05; done"
    )
    with ThreadPoolExecutor(5) as pool:
        codes = [seen.code for seen in pool.map(reader.examine, [sh(meet, timeout=60)] * 5)]

    assert codes == [0] * 5


@pytest.mark.parametrize(
    ("known", "complaint"),
    [
        ("the-host {stranger}", "is not the one in known_hosts"),
        ("another-host {key}", "is not in known_hosts"),
        ("@revoked * {key}\nthe-host {key}", "is revoked"),
    ],
)
def test_a_host_key_that_is_not_known_is_refused(sshd, connect, known, complaint):
    stranger = make_key(sshd.folder / "stranger")
    (sshd.folder / "known_hosts").write_text(
        known.format(key=sshd.host_key, stranger=stranger) + "\n"
    )

    with pytest.raises(HostError, match=complaint):
        connect(**sshd.host(StrictHostKeyChecking="no")).about()
    assert "Accepted" not in (sshd.folder / "log").read_text()


@pytest.mark.parametrize("form", ["hashed", "wildcard", "authority", "second kind"])
def test_known_hosts_is_read_as_openssh_reads_it(sshd, connect, form):
    known = sshd.folder / "known_hosts"
    if form == "hashed":
        subprocess.run(["ssh-keygen", "-H", "-f", known], check=True, capture_output=True)
    else:
        lines = {
            "wildcard": f"the-* {sshd.host_key}",
            "authority": f"@cert-authority * {sshd.other_host_key}\nthe-host {sshd.host_key}",
            "second kind": f"the-host {sshd.other_host_key}",
        }
        known.write_text(lines[form] + "\n")

    assert connect(**sshd.host()).examine(sh("echo in")).text == "in\n"


@either_client
def test_include_options_and_proxyjump_none_are_honoured(sshd, connect, client):
    (sshd.folder / "more").write_text(sshd.entry(port=1, ProxyJump="none"))
    (sshd.folder / "top").write_text(f"Include {sshd.folder}/more\n")
    reader = connect(ssh=f"-p {sshd.port} far", ssh_config=str(sshd.folder / "top"), client=client)

    assert reader.examine(sh("echo in")).text == "in\n"


def test_the_agent_is_used_unless_identities_only_rules_its_key_out(
    sshd, connect, stack, tmp_path_factory
):
    socket = tmp_path_factory.mktemp("agent") / "s"
    agent = subprocess.Popen([program("ssh-agent"), "-D", "-a", socket], stdout=subprocess.DEVNULL)
    stack.enter_context(agent)
    stack.callback(agent.terminate)
    eventually(socket.exists)
    env = {**os.environ, "SSH_AUTH_SOCK": str(socket)}
    subprocess.run(["ssh-add", "-q", sshd.folder / "id"], env=env, check=True)
    make_key(sshd.folder / "wrong")
    settings = {"IdentityAgent": socket, "IdentityFile": sshd.folder / "wrong"}

    assert connect(**sshd.host(**settings)).examine(sh("echo in")).text == "in\n"
    with pytest.raises(HostError, match="accepts none of your keys"):
        connect(**sshd.host(**settings, IdentitiesOnly="yes")).about()


def test_a_jump_hosts_key_is_checked_too(sshd, connect, tmp_path, port, stack):
    jump = stack.enter_context(Sshd(tmp_path / "jump", port()))
    (tmp_path / "config").write_text(jump.entry("jump") + sshd.entry(ProxyJump="jump"))
    host = {"ssh": "far", "ssh_config": str(tmp_path / "config")}

    assert connect(**host).examine(sh("echo in")).text == "in\n"
    assert "Accepted" in (jump.folder / "log").read_text()
    (jump.folder / "known_hosts").write_text(f"the-host {sshd.host_key}\n")
    with pytest.raises(HostError, match=r"At the jump host: .* is not the one in known_hosts"):
        connect(**host).about()


@either_client
def test_a_proxy_command_is_honoured(sshd, connect, client):
    (sshd.folder / "inner").write_text(sshd.entry("inner"))
    host = sshd.host(ProxyCommand=f"ssh -F {sshd.folder}/inner -W %h:%p inner")

    assert connect(**host, client=client).examine(sh("echo in")).text == "in\n"


@either_client
def test_a_login_script_that_prints_does_no_harm(tmp_path, port, stack, connect, client):
    chatty = 'ForceCommand echo Welcome; printf "no newline"; eval "$SSH_ORIGINAL_COMMAND"'
    sshd = stack.enter_context(Sshd(tmp_path / "sshd", port(), chatty))

    assert connect(**sshd.host(), client=client).examine(sh("echo in")).text == "in\n"
