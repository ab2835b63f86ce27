"""The flagship on the lab in Docker Compose, with the shipped Compose file and site."""

from pathlib import Path

import bisector.lab
from tests.shipped.flagship import assert_flagship_answer
from tests.support.waiting import eventually


def test_the_flagship_gives_the_same_answer_in_compose(docker, plans, port, stack):
    ports = {name: port() for name in ("router", "prefill", "decode")}
    settings = {
        "LAB_IMAGE": docker.python_image(),
        "LAB_CODE": Path(bisector.lab.__file__).parent,
        **{f"{name.upper()}_PORT": number for name, number in ports.items()},
    }
    (plans.home / "lab.env").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
    compose = ("compose", "--env-file", "lab.env", "--file", "plans/compose/compose.yaml")
    stack.callback(docker, *compose, "down", "--timeout", 0, cwd=plans.home)
    docker(*compose, "up", "--detach", cwd=plans.home)
    eventually(lambda: docker(*compose, "logs", "router", cwd=plans.home).count("ready"))
    files = plans.files()

    def decode():
        config = docker.inspect("bisect-lab-decode-1")["Config"]
        return config["Cmd"], sorted(config["Env"])

    found = decode()
    addresses = (f"--set={name}_port={number}" for name, number in ports.items())
    ran = plans.run(
        "dsv4_corruption", "--site", "plans/sites/lab_compose.yaml", *addresses, ports=()
    )

    assert_flagship_answer(ran.exits(0).result)
    assert (decode(), plans.files()) == (found, files)
