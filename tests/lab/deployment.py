"""Runs the lab from its shipped launch scripts, without the engine."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bisector.remote.load.main import run_load
from tests.support.ports import held_port

SCRIPTS = Path(__file__).parents[2] / "plans" / "lab"


class Lab:
    def __init__(self, folder):
        self._folder = folder
        self._running = {}
        self._held = ExitStack()
        names = ("router", "prefill", "decode", "vllm")
        self.ports = {name: self._held.enter_context(held_port()) for name in names}

    def url(self, name="router"):
        return f"http://127.0.0.1:{self.ports[name]}"

    def log(self, name):
        return (self._folder / f"{name}.log").read_text()

    def launch(self, name, edits=None, **env):
        """Start a copy of the script of `name`, with each key of `edits` replaced by its value."""
        self.stop(name)
        script = (SCRIPTS / f"serve_{'glm5' if name == 'vllm' else name}.sh").read_text()
        for old, new in (edits or {}).items():
            assert old in script
            script = script.replace(old, new)
        ports = {f"{each.upper()}_PORT": str(port) for each, port in self.ports.items()}
        with open(self._folder / f"{name}.log", "w") as log:
            self._running[name] = subprocess.Popen(
                ["bash", "-c", script],
                env={**os.environ, "PYTHON": sys.executable, **ports, **env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self._running[name]

    def start(self, name, edits=None, **env):
        process = self.launch(name, edits, **env)
        deadline = time.monotonic() + 60
        while not any(sign in self.log(name) for sign in ("ready", "startup complete")):
            assert process.poll() is None and time.monotonic() < deadline, self.log(name)
            time.sleep(0.005)

    def stop(self, name):
        """The exit status, if it was running."""
        process = self._running.pop(name, None)
        if process is None:
            return None
        process.terminate()
        return process.wait(60)

    def chat(self, conversations, rounds=4, seed=0, server="router"):
        url = f"{self.url(server)}/v1"
        sizes = {"conversations": conversations, "rounds": rounds}
        return run_load({"url": url, "model": "m", "seed": seed, **sizes})

    def close(self):
        for name in list(self._running):
            self.stop(name)
        self._held.close()


@contextmanager
def running_lab(folder, services=("prefill", "decode", "router")):
    lab = Lab(folder)
    try:
        for name in services:
            lab.start(name)
        yield lab
    finally:
        lab.close()
