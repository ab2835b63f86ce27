"""The lab as the shipped Compose file has it, on the tests' own engine."""

import shutil
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import bisector.lab
from tests.support.waiting import eventually


@contextmanager
def lab_in_compose(docker, plans):
    """Gives the options that lead a plan to it. Afterwards it must be as found."""
    ports = {f"{name}_port": plans.port() for name in ("router", "prefill", "decode")}
    code = shutil.copytree(Path(bisector.lab.__file__).parent, plans.home / "code")
    settings = {"lab_image": docker.python_image(), "lab_code": code, **ports}
    (plans.home / "lab.env").write_text("".join(f"{k.upper()}={v}\n" for k, v in settings.items()))
    options = ("--env-file=lab.env", "--file=plans/compose/compose.yaml")
    compose = partial(docker, "compose", *options, cwd=plans.home)

    def portrait():
        config = docker.inspect("bisect-lab-decode-1")["Config"]
        return config["Cmd"], sorted(config["Env"]), plans.files()

    try:
        compose("up", "--detach")
        eventually(lambda: "Router ready" in compose("logs", "router"))
        found = portrait()
        yield ["--site=plans/sites/lab_compose.yaml", *(f"--set={k}={v}" for k, v in ports.items())]
        assert portrait() == found
    finally:
        compose("down", "--timeout=0")
