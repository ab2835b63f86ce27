"""A container with real systemd, journald and sshd, and a loopback of its own. It needs root.

It borrows this machine's /usr, read-only. Its only door is a listening socket that its first
process is handed. Its root is an ordinary folder, so it survives a reboot of the container.
"""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.machine import program
from tests.support.sshd import client_entry, make_key
from tests.support.waiting import eventually

_ENTER = """
echo $$ > "$GROUP/cgroup.procs"
mount -n -t tmpfs tmpfs /run
mkdir /run/cgroup2
mount -n --bind "$CGROUPS" /run/cgroup2
mount -n --move /run/cgroup2 /sys/fs/cgroup
mount -n --bind -o ro /usr "$ROOT/usr"
exec 3<&0 </dev/null
LISTEN_FDS=1 LISTEN_PID=$$ SYSTEMD_NSPAWN_LOCK=0 SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 \
exec systemd-nspawn --quiet --boot --directory "$ROOT" --machine box --register no --keep-unit \
  --private-network --link-journal no --resolv-conf off --timezone off --console read-only
"""
# These would reach past the container into this machine's kernel or clock, or only cost time.
_MASKED = """
systemd-sysctl.service systemd-binfmt.service proc-sys-fs-binfmt_misc.automount
proc-sys-fs-binfmt_misc.mount systemd-modules-load.service systemd-timesyncd.service
systemd-pstore.service systemd-random-seed.service systemd-firstboot.service timers.target
systemd-journald-audit.socket getty.target ldconfig.service systemd-journal-catalog-update.service
"""
_USERS = (("root", 0, "/root"), ("ops", 1500, "/home/ops"), ("guest", 1501, "/home/guest"))


class Box:
    """`ops` may use sudo without a password, and `guest` may not use it at all."""

    python = "/usr/bin/python3"

    def __init__(self, folder):
        for name in ("systemd-nspawn", "sshd", "sudo", "dbus-daemon", "nsenter"):
            program(name)
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
        self._cgroups = next((mount[1] for mount in mounts if mount[2] == "cgroup2"), None)
        if os.geteuid() != 0 or not self._cgroups:
            pytest.skip("systemd-nspawn needs root and cgroup v2")
        self.folder, self.root = folder, folder / "root"
        self.custodies = self.root / "var/lib/bisect/custody"
        self._group = Path(self._cgroups, f"bisect-test-{os.getpid()}-{os.urandom(4).hex()}")
        self._door = socket.create_server(("127.0.0.1", 0))
        self.port = self._door.getsockname()[1]
        self._furnish()

    def _furnish(self):
        for name in ("usr", "srv", "var/log/journal", "etc/ssh"):
            (self.root / name).mkdir(parents=True)
        for name in ("bin", "sbin", "lib", "lib64"):
            (self.root / name).symlink_to(f"usr/{name}")
        shutil.copytree("/etc/alternatives", self.root / "etc/alternatives", symlinks=True)
        shutil.copy("/etc/os-release", self.root / "etc/os-release")
        for _, number, home in _USERS:
            (self.root / home[1:]).mkdir(parents=True)
            os.chown(self.root / home[1:], number, number)
        host_key = make_key(self.root / "etc/ssh/host_key")
        (self.folder / "known_hosts").write_text(f"the-host {host_key}\n")
        passwd = "".join(f"{name}:x:{n}:{n}::{home}:/bin/bash\n" for name, n, home in _USERS)
        permit = "".join(f"{k} required pam_permit.so\n" for k in ("auth", "account", "session"))
        files = {
            "passwd": f"{passwd}sshd:x:102:65534::/run/sshd:/usr/sbin/nologin\n",
            "group": "".join(f"{name}:x:{n}:\n" for name, n, _ in _USERS) + "nogroup:x:65534:\n",
            "shadow": "".join(f"{name}:*:19000::::::\n" for name, _, _ in _USERS),
            "sudoers": "root,ops ALL=(ALL) NOPASSWD: ALL\n",
            **{f"pam.d/{name}": permit for name in ("other", "systemd-user")},
            "hosts": "127.0.0.1 localhost box\n",
            "hostname": "box\n",
            "machine-id": f"{os.urandom(16).hex()}\n",
            "ssh/authorized": make_key(self.folder / "id") + "\n",
            "ssh/config": "HostKey /etc/ssh/host_key\nAuthorizedKeysFile /etc/ssh/authorized\n",
            "systemd/system/door.socket": "[Socket]\nAccept=yes\n"
            f"ListenStream=127.0.0.1:{self.port}\n",
            "systemd/system/door@.service": "[Unit]\nCollectMode=inactive-or-failed\n[Service]\n"
            "ExecStartPre=mkdir -p /run/sshd\nExecStart=-/usr/sbin/sshd -i -f /etc/ssh/config\n"
            "StandardInput=socket\nStandardError=journal\nKillMode=process\n",
        }
        for name, text in files.items():
            self.write(f"/etc/{name}", text)
        units = self.root / "etc/systemd/system"
        (units / "sockets.target.wants").mkdir()
        (units / "sockets.target.wants/door.socket").symlink_to("../door.socket")
        (units / "default.target").symlink_to("/usr/lib/systemd/system/multi-user.target")
        for unit in _MASKED.split():
            (units / unit).symlink_to(os.devnull)

    def __enter__(self):
        try:
            self.power_on()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.power_off()
        self._door.close()

    def power_on(self):
        self._group.mkdir()
        env = {"GROUP": self._group, "CGROUPS": self._cgroups, "ROOT": self.root}
        with open(self.folder / "console.log", "w") as console:
            self._process = subprocess.Popen(
                ["unshare", "--mount", "--propagation", "private", "sh", "-ec", _ENTER],
                env={**env, "PATH": "/usr/sbin:/usr/bin"},
                stdin=self._door,
                stdout=console,
                stderr=console,
                start_new_session=True,
            )
        self._init = eventually(self._first_process)
        eventually(lambda: self.sh("systemctl is-active multi-user.target", False) == "active\n")

    def _first_process(self):
        assert self._process.poll() is None, (self.folder / "console.log").read_text()
        listed = self._group / "payload/init.scope/cgroup.procs"
        return listed.exists() and listed.read_text().partition("\n")[0]

    def power_off(self):
        """Like pulling the plug: every process in the box's own cgroup is killed at once."""
        if self._group.exists():
            (self._group / "cgroup.kill").write_text("1")
            self._process.wait(60)
            eventually(lambda: "populated 0" in (self._group / "cgroup.events").read_text())
            for group, _, _ in os.walk(self._group, topdown=False):
                os.rmdir(group)

    def sh(self, script, check=True):
        done = subprocess.run(
            ["nsenter", "--all", "--target", self._init, "sh", "-c", script],
            env={"PATH": "/usr/sbin:/usr/bin"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def inside(self, path):
        return f"/{path.relative_to(self.root)}"

    def write(self, path, text):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def add_unit(self, name, service):
        install = "[Install]\nWantedBy=multi-user.target\n"
        self.write(f"/etc/systemd/system/{name}.service", f"[Service]\n{service}\n{install}")
        self.sh(f"systemctl enable --now {name}")

    def host(self, user="root", before="", **more):
        """The keys of a plan's host. `before` is more ssh_config."""
        entry = client_entry("box", self.folder, self.port, user, **more)
        (self.folder / "ssh_config").write_text(before + entry)
        return {"ssh": "box", "ssh_config": str(self.folder / "ssh_config")}
