"""A daemon in mount, process, network, IPC and cgroup namespaces of its own. It needs root.

Its network has no route out, and what it writes under /etc, /run and /var stays in its own folder.
The workers of one test run share it: the first starts it, and it ends when the last has let go,
however that came about. For that, this file also runs as a script, which watches over it.
"""

import ctypes
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

_CLONE_NEWNET = 0x40000000
_FURNISH = """
hostname engine.example
ip link set lo up
mount -n -t sysfs -o ro sysfs /sys
mount -n -t tmpfs tmpfs /sys/fs/cgroup
{cgroups}
# Of the kernel's settings only net.* is the namespace's own, so the rest is made read-only.
mount -n --bind /proc/sys/net /proc/sys/net
mount -n --rbind /proc/sys /proc/sys
mount -n -o remount,bind,ro /proc/sys
mount -n -t tmpfs -o mode=755 tmpfs /run
mount -n -t tmpfs tmpfs /opt
mount -n --bind lib /var/lib
mkdir /run/etc /run/etc-work
mount -n -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc-work overlay /etc
rm -f /etc/hosts /etc/resolv.conf
echo '127.0.0.1 localhost engine.example' >/etc/hosts
echo 'nameserver 127.0.0.1' >/etc/resolv.conf
mount -n --make-rshared /
"$@" &
wait
"""


class Namespaces:
    """Runs `daemon` while anyone is inside the `with` block. `folder` is its working folder."""

    def __init__(self, folder, daemon):
        self.folder, self._daemon = folder, daemon
        self.log = folder / "log"

    @contextmanager
    def alone(self):
        """Keeps the other workers waiting, for work that is to be done once."""
        with open(f"{self.folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def __enter__(self):
        with self.alone():
            self._use = open(f"{self.folder}.users", "w")
            fcntl.flock(self._use, fcntl.LOCK_SH)
            if not (self.folder / "pid").exists():
                (self.folder / "lib").mkdir(parents=True, exist_ok=True)
                with self.log.open("a") as log:
                    subprocess.run(
                        ["setsid", "--fork", sys.executable, "-I", __file__, *self._daemon],
                        cwd=self.folder,
                        env={"PATH": f"{os.environ['PATH']}:/usr/sbin", "HOME": self.folder},
                        stdin=subprocess.DEVNULL,
                        stdout=log,
                        stderr=log,
                        check=True,
                    )
                assert _until((self.folder / "pid").exists), self.log.read_text()
        return self

    def __exit__(self, *_):
        with self.alone(), self._use, suppress(BlockingIOError):
            fcntl.flock(self._use, fcntl.LOCK_EX | fcntl.LOCK_NB)  # only the last user gets this
            fcntl.flock(self._use, fcntl.LOCK_UN)
            assert _until(lambda: not (self.folder / "pid").exists()), self.log.read_text()

    def wait_for(self, condition):
        """Waits until the daemon shows that it serves."""
        assert _until(condition), self.log.read_text()[-3000:]

    @contextmanager
    def network(self):
        """Puts this thread, with all that it opens or starts, on the daemon's network."""
        pid = (self.folder / "pid").read_text()
        with open("/proc/thread-self/ns/net") as ours, open(f"/proc/{pid}/ns/net") as theirs:
            _join(theirs)
            try:
                yield
            finally:
                _join(ours)


def _join(network):
    if ctypes.CDLL(None, use_errno=True).setns(network.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns failed")


def _until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return holds


def _new_cgroups():
    """One in each hierarchy, below our own so that our limits hold. Each has its mount command."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    groups = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, ours = line.split(":", 2)
        kind, wanted = ("cgroup", {*controllers.split(",")}) if controllers else ("cgroup2", set())
        roots = (m[1] for m in mounts if m[2] == kind and wanted <= {*m[3].split(",")})
        if root := next(roots, None):
            group = Path(root + ours, f"bisect-test-{os.getpid()}")
            group.mkdir()
            for name in ("cpuset.cpus", "cpuset.mems") if "cpuset" in wanted else ():
                (group / name).write_text((group.parent / name).read_text())
            options = f"-o {controllers}" if controllers else ""
            groups[group] = f"mkdir -p {root}; mount -n -t {kind} {options} {kind} {root}"
    return groups


def _removed(group):
    for folder, _, _ in os.walk(group, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)
    return not group.exists()


def _watch_over(daemon):
    folder, groups = Path.cwd(), _new_cgroups()

    def join_cgroups():
        for group in groups:
            (group / "cgroup.procs").write_text("0")

    private = ["--mount", "--pid", "--net", "--ipc", "--uts", "--cgroup", "--mount-proc"]
    script = _FURNISH.format(cgroups="\n".join(groups.values()))
    first = subprocess.Popen(
        ["unshare", *private, "--kill-child", "sh", "-ec", script, "sh", *daemon],
        preexec_fn=join_cgroups,
    )
    try:
        ours = os.readlink("/proc/self/ns/net")
        _until(lambda: os.readlink(f"/proc/{first.pid}/ns/net") != ours)
        (folder / "pid.new").write_text(str(first.pid))
        (folder / "pid.new").rename(folder / "pid")
        with open(f"{folder}.users") as users:
            fcntl.flock(users, fcntl.LOCK_EX)
    finally:
        first.send_signal(signal.SIGKILL)  # the end of its first process ends all in the namespace
        for group in groups:
            for state in group.rglob("freezer.state"):
                state.write_text("THAWED")  # a paused process cannot die
        if all(_until(lambda group=group: _removed(group)) for group in groups):
            shutil.rmtree(folder / "lib")
            (folder / "pid").unlink(missing_ok=True)


if __name__ == "__main__":
    _watch_over(sys.argv[1:])
