"""What one more remote command costs, beside pyinfra and Ansible, over one sshd on loopback.

python -m venv PEERS && PEERS/bin/pip install -r benchmarks/requirements-remote.txt
python -m benchmarks.remote_command PEERS
"""

import getpass
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from bisector.hosts.fleet import Fleet
from bisector.model.command import Command
from bisector.model.place import HostSpec, Place
from bisector.model.template import Template
from tests.support.ports import held_port
from tests.support.sshd import Sshd


def with_bisect(sshd, peers, commands):
    with Fleet({"far": HostSpec("far", ".", **sshd.host())}) as fleet:
        for command in commands:
            program = Command(Template(command)).at(Place("far", "."))
            assert fleet.reader("far").examine(program).code == 0


def with_pyinfra(sshd, peers, commands):
    (sshd.folder / "known_by_port").write_text(f"[127.0.0.1]:{sshd.port} {sshd.host_key}\n")
    settings = {
        "ssh_port": sshd.port,
        "ssh_user": getpass.getuser(),
        "ssh_key": str(sshd.folder / "id"),
        "ssh_known_hosts_file": str(sshd.folder / "known_by_port"),
        "ssh_config_file": os.devnull,
    }
    (sshd.folder / "inventory.py").write_text(f"hosts = [('127.0.0.1', {settings!r})]")
    steps = "".join(f"server.shell(commands=[{command!r}])\n" for command in commands)
    (sshd.folder / "deploy.py").write_text(f"from pyinfra.operations import server\n{steps}")
    run(sshd, [peers / "bin/pyinfra", "-y", "inventory.py", "deploy.py"])


def with_ansible(sshd, peers, commands):
    tasks = [{"shell": command} for command in commands]
    (sshd.folder / "play.json").write_text(
        json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}])
    )
    shared = f"-F {sshd.host()['ssh_config']} -o ControlMaster=auto -o ControlPersist=2s"
    tuned = {
        "ANSIBLE_PIPELINING": "1",
        "ANSIBLE_SSH_ARGS": shared,
        "ANSIBLE_HOME": str(sshd.folder),
    }
    run(sshd, [peers / "bin/ansible-playbook", "-i", "far,", "play.json"], **tuned)


def run(sshd, argv, **env):
    done = subprocess.run(
        argv, cwd=sshd.folder, env=os.environ | env, input=b"", capture_output=True
    )
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def each_further_command(tool, sshd, peers, count):
    """Starting and connecting are left out, by taking a run of one command from a longer one."""
    seconds = []
    for length in (1, count + 1):
        trace = sshd.folder / "trace"
        trace.write_text("")
        began = time.perf_counter()
        tool(sshd, peers, [f"echo {number} >> {trace}" for number in range(length)])
        seconds.append(time.perf_counter() - began)
        assert len(trace.read_text().split()) == length
    return (seconds[1] - seconds[0]) / count


def main():
    peers, costs = Path(sys.argv[1]).absolute(), {}
    tools = {
        "bisect": (with_bisect, 200),
        "pyinfra": (with_pyinfra, 100),
        "Ansible": (with_ansible, 15),
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        held_port() as port,
        Sshd(Path(folder, "sshd"), port) as sshd,
    ):
        for name, (tool, count) in tools.items():
            costs[name] = median(each_further_command(tool, sshd, peers, count) for _ in range(3))
            print(f"{name:<8} {1000 * costs[name]:6.1f} ms a command")
    return costs["bisect"] > costs["pyinfra"] / 2


if __name__ == "__main__":
    sys.exit(main())
