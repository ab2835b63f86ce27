"""A real sshd on loopback, for whoever runs the tests."""

import getpass
import os
import socket
import subprocess

from tests.support.machine import program
from tests.support.waiting import eventually


def make_key(path, kind="ed25519"):
    subprocess.run(
        [program("ssh-keygen"), "-q", "-t", kind, "-N", "", "-f", path], check=True, timeout=60
    )
    return " ".join(path.with_suffix(".pub").read_text().split()[:2])


def client_entry(alias, folder, port, user, **more):
    """An ssh_config block for a server whose `id` and `known_hosts` are in `folder`."""
    settings = {
        "HostName": "127.0.0.1",
        "Port": port,
        "User": user,
        "IdentityFile": folder / "id",
        "IdentityAgent": "none",
        "UserKnownHostsFile": folder / "known_hosts",
        "GlobalKnownHostsFile": os.devnull,
        "HostKeyAlias": "the-host",  # the same key, whichever port leads to it
        **more,
    }
    return f"Host {alias}\n" + "".join(f"  {k} {v}\n" for k, v in settings.items() if v is not None)


class Sshd:
    def __init__(self, folder, port, extra="", env=None):
        self.folder, self.port = folder, port
        self._program = program("sshd")
        folder.mkdir()
        self.host_key = make_key(folder / "host_key")
        self.other_host_key = make_key(folder / "host_key_ecdsa", "ecdsa")
        make_key(folder / "id")
        (folder / "known_hosts").write_text(f"the-host {self.host_key}\n")
        state = os.environ.get("BISECT_STATE_DIR", folder / "keeper")
        more = "".join(f" {name}={value}" for name, value in (env or {}).items())
        (folder / "sshd_config").write_text(
            f"{extra}\nListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\n"
            f"HostKey {folder}/host_key_ecdsa\nAuthorizedKeysFile {folder}/id.pub\nPidFile none\n"
            "StrictModes no\nUsePAM no\nAuthenticationMethods publickey\n"
            f"PermitUserRC no\nSetEnv HOME={folder} BISECT_STATE_DIR={state}{more}\n"
            "Subsystem sftp internal-sftp\n"
        )

    def entry(self, alias="far", port=None, **more):
        return client_entry(alias, self.folder, port or self.port, getpass.getuser(), **more)

    def host(self, **more):
        """The keys of a plan's host."""
        (self.folder / "ssh_config").write_text(self.entry(**more))
        return {"ssh": "far", "ssh_config": str(self.folder / "ssh_config")}

    def __enter__(self):
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        arguments = ["-D", "-f", self.folder / "sshd_config", "-E", self.folder / "log"]
        self._process = subprocess.Popen([self._program, *arguments])
        self.pid = self._process.pid
        eventually(self._listens)
        return self

    def _listens(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait(60)
