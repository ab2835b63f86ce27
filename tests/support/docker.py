"""A real Docker Engine with Compose, apart from any that this machine has. It needs root."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.images import PATH, root_archive
from tests.support.machine import program
from tests.support.namespaces import Namespaces

_DAEMON = """
echo '{"exec-opts": ["native.cgroupdriver=cgroupfs"]}' >/run/daemon.json
exec dockerd --config-file /run/daemon.json --host "$1"
"""
# Like that of the official image, it starts Redis if it is given only flags.
_REDIS_ENTRY_POINT = """#!/bin/sh
case $1 in -*) set -- redis-server "$@";; esac
exec "$@"
"""


def _compose_program():
    installed = Path(__file__).parents[2] / ".cache/compose/bin"
    found = shutil.which("docker-compose", path=f"{installed}:{os.environ['PATH']}")
    return found or pytest.skip("docker-compose is not installed: run `make compose`")


class Engine:
    """`env` leads Docker's client to it. Published ports are on `namespaces.network()`."""

    def __init__(self, folder):
        for name in ("docker", "dockerd", "iptables", "ip", "unshare", "busybox"):
            program(name)
        self._compose = _compose_program()
        if os.geteuid() != 0:
            pytest.skip("a Docker Engine needs root")
        self.env = {
            "DOCKER_HOST": f"unix://{folder}/socket",
            "DOCKER_CONFIG": str(folder / "client"),
        }
        self.namespaces = Namespaces(folder, ["sh", "-ec", _DAEMON, "sh", self.env["DOCKER_HOST"]])

    def __enter__(self):
        self.namespaces.__enter__()
        plugin = Path(self.env["DOCKER_CONFIG"], "cli-plugins/docker-compose")
        with self.namespaces.alone():
            if not plugin.exists():
                plugin.parent.mkdir(parents=True)
                plugin.symlink_to(self._compose)
        self.namespaces.wait_for(lambda: self("ps", check=False) is not None)
        return self

    def __exit__(self, *_):
        self.namespaces.__exit__()

    def __call__(self, *arguments, check=True, data=b"", cwd=None, env=None):
        """What `docker` prints for these arguments. Without `check`, None if it fails."""
        done = subprocess.run(
            ["docker", *map(str, arguments)],
            input=data,
            cwd=cwd,
            env={"PATH": os.environ["PATH"], **(env or {}), **self.env},
            capture_output=True,
            timeout=300,
        )
        assert not (check and done.returncode), done.stderr.decode()
        return None if done.returncode else done.stdout.decode().strip()

    def inspect(self, name):
        return json.loads(self("inspect", name))[0]

    def _once(self, name, make):
        with self.namespaces.alone():
            if not self("images", "--quiet", name):
                make()
        return name

    def image(self, name, *programs, settings=(), **contents):
        """An image of local files (see `root_archive`). `settings` are lines of a Dockerfile."""
        changes = [word for line in (f"ENV PATH={PATH}", *settings) for word in ("-c", line)]
        return self._once(
            name,
            lambda: self("import", *changes, "-", name, data=root_archive(*programs, **contents)),
        )

    def variant(self, name, base, *settings):
        """An image that is `base` with these lines of a Dockerfile."""

        def make():
            container = self("create", base)
            self("commit", *(word for line in settings for word in ("-c", line)), container, name)
            self("rm", "--volumes", container)

        return self._once(name, make)

    def redis_release(self, tag, *settings):
        """Redis as its official image has it, with a volume for its data."""
        name = f"images.example/redis:{tag}"
        return self.variant(
            name, self.redis_image(), "VOLUME /data", f"ENV RELEASE={tag}", *settings
        )

    def python_image(self):
        return self.image("images.example/python:3", "bash", python=True)

    def redis_image(self):
        return self.image(
            "images.example/redis:bare",
            "redis-server",
            "redis-cli",
            files={"/usr/local/bin/docker-entrypoint.sh": _REDIS_ENTRY_POINT},
            settings=[
                'ENTRYPOINT ["docker-entrypoint.sh"]',
                'CMD ["redis-server"]',
                "WORKDIR /data",
            ],
        )
