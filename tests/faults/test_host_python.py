"""Shows that the fault tests really have their keeper on Python 3.8."""

import os
import signal
import subprocess

from tests.support.machine import processes_in


def test_the_keeper_runs_on_the_chosen_python(toy, host_python, request):
    command = toy.run_until_flipped()
    running = {os.path.realpath(f"/proc/{pid}/exe") for pid in processes_in(toy.machine.custodies)}
    command.end(signal.SIGTERM).exits(3)

    assert running == {host_python}
    version = subprocess.check_output([host_python, "--version"], text=True, timeout=60)
    assert version.startswith("Python 3.8.") == request.node.name.endswith("[py38]")
