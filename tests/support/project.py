"""An unmodified Redis in a Compose project, with a plan. It loses keys at its memory limit."""

import json
import os
import time

import yaml

from tests.support.cli import Running
from tests.support.machine import ThisMachine
from tests.support.waiting import eventually

COMPOSE = """\
services:
  redis:
    image: {image}
    # The limit is in .env.
    command: >
      redis-server /etc/redis/redis.conf
      --maxmemory ${{LIMIT}}
      --hz ${{HZ:-10}}
    environment:
      - TZ=Europe/Oslo
      - API_TOKEN=sesame-open-123
    volumes:
      - ./redis.conf:/etc/redis/redis.conf:ro
      - named:/named
    stop_grace_period: 2s
volumes:
  named:
"""
CONF = 'maxmemory-policy allkeys-lru\nactiverehashing yes\nsave ""\n'
# It writes 3 MB, and counts what is left. On a flipped server it waits while /named/hold exists.
REPRO = """\
[ "$TZ" = Europe/Oslo ] || while [ -e /named/hold ]; do touch /named/holding; sleep 0.1; done
{ echo flushall; for n in $(seq 60); do echo setrange key$n 50000 x; done; } | redis-cli >/dev/null
echo "{\\"failed\\": $((60 - $(redis-cli dbsize))), \\"total\\": 60}"
"""


class Project:
    """Call `up` once its files are written. All that it reports comes from Docker or from Redis."""

    def __init__(self, folder, docker):
        self.folder, self.docker = folder, docker
        self.name = f"cache-{os.urandom(4).hex()}"
        self.container = f"{self.name}-redis-1"
        self.options = []  # of `docker compose`
        self._commands = []
        folder.mkdir()
        self.write("compose.yaml", COMPOSE.format(image=docker.redis_release("4")))
        self.write("redis.conf", CONF)
        self.write(".env", "LIMIT=2mb\n")
        self.service = {
            "compose": {"service": "redis"},
            "ready": ["answers"],
            "ready_within": "60s",
        }
        answers = {"run": "redis-cli ping", "inside": "cache", "expect": {"matches": "PONG"}}
        self.plan = {
            "version": 1,
            "name": "cache",
            "allow": "restart",
            "services": {"cache": self.service},
            "checks": {"answers": answers},
            "repro": {"run": REPRO, "inside": "cache"},
            "toggles": {
                "zone": {"env": "TZ", "to": "UTC"},
                "limit": {"flag": "--maxmemory", "to": "50mb"},
                "rehash": {"file": "redis.conf", "key": "activerehashing", "to": "no"},
                "older": {"image": docker.redis_release("1")},
            },
            "search": {"confidence": 0.6},
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for command in self._commands:
            command.process.kill()
            command.process.wait(60)
        for index in self.folder.glob(
            ".bisect/*/custody.json"
        ):  # or its locks would outlast the test
            self.bisect("restore", index.parent, "--accept-edits")
        label = f"--filter=label=com.docker.compose.project={self.name}"
        self.docker(
            "rm", "--force", "--volumes", *self.docker("ps", "-aq", label).split(), check=False
        )
        self.docker("network", "prune", "--force", label, check=False)

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def override(self, **services):
        self.write("compose.override.yaml", yaml.dump({"services": services}))

    def files(self):
        paths = (path for path in self.folder.iterdir() if path.is_file())
        return {path.name: path.read_bytes() for path in paths if path.name != "plan.yaml"}

    def compose(self, *words):
        return self.docker("compose", "-p", self.name, *self.options, *words, cwd=self.folder)

    def up(self):
        self.compose("up", "--detach", "--wait")
        eventually(lambda: self.sh("redis-cli ping", check=False) == "PONG")
        return self

    def sh(self, script, check=True):
        return self.docker("exec", self.container, "sh", "-c", script, check=check)

    def setting(self, name):
        return self.sh(f"redis-cli config get {name}").split()[1]

    @property
    def id(self):
        return self.docker.inspect(self.container)["Id"]

    def portrait(self):
        """All that a new container must share with the old one."""
        shown = self.docker.inspect(self.container)
        config, labels = shown["Config"], shown["Config"]["Labels"]
        return {
            "runs": shown["State"]["Running"],
            "image": shown["Image"],
            "command": (config["Entrypoint"], config["Cmd"]),
            "environment": sorted(config["Env"]),
            "mounts": {each["Destination"]: each["Source"] for each in shown["Mounts"]},
            "hash": labels["com.docker.compose.config-hash"],
            "made_from": labels["com.docker.compose.project.config_files"],
            "files": self.files(),
        }

    def launch(self, *arguments):
        self.write("plan.yaml", json.dumps(self.plan, indent=1, ensure_ascii=False))
        self._commands.append(Running(*arguments, cwd=self.folder))
        return self._commands[-1]

    def bisect(self, *arguments):
        return self.launch(*arguments).wait()

    def run(self, *arguments):
        return self.bisect("run", "plan.yaml", "--json", "--seed", 1, *arguments)

    def try_flips(self, *names):
        return self.launch("try", "plan.yaml", "--json", *(f"--flip={name}" for name in names))

    def held(self, command_with_zone_flipped):
        """Returns the command once its repro waits on a flipped server. `let_go` ends the wait."""
        self.sh("touch /named/hold")
        command = command_with_zone_flipped()

        def is_holding():
            assert command.process.poll() is None, command.wait().said
            time.sleep(0.3)  # each look costs the engine a process
            return self.sh("ls /named/holding", check=False)

        eventually(is_holding)
        return command

    def let_go(self):
        self.sh("rm /named/hold")

    def wait_for_the_keeper(self):
        eventually(lambda: not list(ThisMachine().custodies.glob("*/custody.json")))
