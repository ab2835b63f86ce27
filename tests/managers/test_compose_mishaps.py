"""Rarer mishaps under Compose."""

import signal

import pytest

from tests.support.cli import events
from tests.support.project import CONF
from tests.support.waiting import eventually

pytestmark = pytest.mark.long


def test_a_swap_of_containers_that_was_cut_short_is_cleared_away(project, docker):
    """Compose makes the new container under another name, and only then removes the old one."""
    found = project.up().portrait()
    command = project.held(lambda: project.try_flips("zone"))
    labels = docker.inspect(project.container)["Config"]["Labels"]
    options = [f"--label={name}={value}" for name, value in labels.items()]
    docker(
        "create", f"--name={project.id[:12]}_{project.container}", *options, docker.redis_image()
    )
    command.end(signal.SIGKILL)
    project.wait_for_the_keeper()

    assert project.compose("ps", "--all", "--format={{.Name}}") == project.container
    assert project.portrait() == found


def test_an_engine_that_is_away_gives_no_evidence(project, docker, tmp_path, monkeypatch):
    door = tmp_path / "socket"
    door.symlink_to(docker.env["DOCKER_HOST"].removeprefix("unix://"))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{door}")
    found = project.up().portrait()
    command = project.held(lambda: project.try_flips("zone"))
    door.rename(tmp_path / "away")
    project.let_go()
    campaign = project.folder / ".bisect/cache"
    eventually(lambda: events(campaign, "BootEnded"))
    (tmp_path / "away").rename(door)
    result = command.wait().exits(3).result

    assert (result["status"], result["runs"], result["restored"]) == ("interrupted", 0, True)
    assert project.portrait() == found


def test_the_health_check_counts_and_a_start_that_fails_leaves_its_log(project):
    test = ["CMD-SHELL", 'test "$$TZ" != UTC']
    project.override(
        redis={"restart": "always", "healthcheck": {"test": test, "interval": "200ms"}}
    )
    project.service["ready_within"] = "4s"
    project.plan["toggles"]["typo"] = {"flag": "--no-such-setting", "to": 1}
    found = project.up().portrait()

    assert "its health check says unhealthy" in project.try_flips("zone").wait().exits(1).said
    assert "did not start" in project.try_flips("typo").wait().exits(1).said

    logs = project.folder.glob(".bisect/cache/evidence/*/cache.log")
    assert any("no-such-setting" in log.read_text() for log in logs)
    assert project.portrait() == found


def test_a_crash_that_the_restart_policy_hides_is_the_failure(project):
    project.override(redis={"restart": "always"})
    project.plan["repro"] |= {"run": "redis-cli shutdown; sleep 20", "on_crash": "failed"}
    found = project.up().portrait()

    result = project.try_flips("zone").wait().exits(0).result

    assert (result["failed"], result["total"], project.portrait()) == (1, 1, found)
    logs = project.folder.glob(".bisect/cache/evidence/*/*cache.log")
    assert any("User requested shutdown" in log.read_text() for log in logs)


def test_a_flip_that_the_entry_point_undoes_is_seen(project):
    script = "cp /bin/busybox /tmp/httpd; export TZ=Asia/Tokyo; exec /tmp/httpd -f -p 8000\n"
    project.write("start.sh", script)
    own = {"entrypoint": ["sh", "/start.sh"], "volumes": ["./start.sh:/start.sh"], "init": True}
    project.override(redis=own)
    project.plan["checks"]["answers"] = {"run": "pidof httpd", "inside": "cache"}
    project.plan["repro"]["run"] = "true"
    project.compose("up", "--detach")

    project.plan["toggles"]["limit"]["flag"] = "--new"
    assert "the command runs the script /start.sh" in project.run("--dry-run").exits(2).said
    del project.plan["toggles"]["limit"]
    assert "the process has TZ Asia/Tokyo" in project.try_flips("zone").wait().said


def test_two_services_of_one_project_are_held_by_two_campaigns(project, docker):
    project.override(other={"image": docker.redis_release("4"), "environment": {"TZ": "A"}})
    found = project.up().portrait()
    first = project.held(lambda: project.try_flips("zone"))
    second = ("try", "plan.yaml", "--json", "--flip=zone", "--dir=.bisect/second")
    project.plan["toggles"] = {"zone": {"env": "TZ", "to": "B"}}
    project.plan["repro"]["run"] = 'test "$TZ" = B'

    assert "the Compose service redis of" in project.bisect(*second).exits(3).said
    project.service["compose"]["service"] = "other"
    result = project.bisect(*second).exits(0).result
    assert (result["failed"], result["total"], project.sh("echo $TZ")) == (0, 1, "UTC")

    project.let_go()
    first.wait().exits(0)
    assert project.portrait() == found


COPIED = """\
services:
  redis:
    ports: ["6379"]
    env_file: [own.env]
    configs: [{source: extra, target: /extra.conf}]
    secrets: [token]
    environment: {GREETING: "😀"}
    mem_limit: 200m
    deploy: {restart_policy: {condition: on-failure, max_attempts: 3}}
configs:
  extra: {content: "live $$1"}
secrets:
  token: {environment: TOKEN}
"""


def test_the_restore_needs_none_of_the_files_and_removes_no_orphan(project, docker, monkeypatch):
    project.write("compose.override.yaml", COPIED)
    project.write("own.env", "A=1\n")
    project.write(".env", "LIMIT=2mb\nTOKEN='a$b'\n")
    project.edit("compose.yaml", "services:", f"services:\n  db: {{image: {docker.redis_image()}}}")
    project.options, project.container = ["--compatibility"], f"{project.name}_redis_1"
    monkeypatch.setenv("COMPOSE_REMOVE_ORPHANS", "true")
    found, other = project.up().portrait(), docker.inspect(f"{project.name}_db_1")["State"]

    command = project.held(lambda: project.try_flips("zone"))
    project.write(".env", 'LIMIT="half typed\n')
    project.let_go()
    ran = command.wait().exits(0)

    now = project.portrait()
    assert {key for key in now if now[key] != found[key]} <= {"files", "hash", "made_from"}
    assert project.sh("cat /extra.conf /run/secrets/token") == "live $1a$b"
    assert docker.inspect(f"{project.name}_db_1")["State"] == other
    assert "is now on the host's port" in ran.said


def test_files_that_a_new_container_would_get_in_another_version_are_refused(project, docker):
    def dry_run(code):
        return project.bisect("run", "plan.yaml", "--dry-run").exits(code).said

    def replace_conf(text):
        project.write("new", text)
        (project.folder / "new").rename(project.folder / "redis.conf")

    project.write("compose.override.yaml", COPIED)
    project.write("own.env", "A=1\n")
    project.write(".env", "LIMIT=2mb\nTOKEN=abc\n")
    project.up()
    replace_conf(CONF)
    assert "Docker chose the host's port" in dry_run(0)

    replace_conf(CONF + "hz 20\n")
    project.write(".env", "LIMIT=2mb\n")
    project.edit("compose.override.yaml", "live", "never deployed")
    docker("update", "--cpu-period=50000", "--restart=on-failure:5", project.container)
    docker("rename", project.container, f"{project.name}-renamed")
    said = dry_run(3)
    assert "its name; its CPU period; its restart policy; its /extra.conf; " in said
    assert "/run/secrets/token, which comes from $TOKEN" in said
    assert "redis.conf has been replaced or removed" in said


def test_no_anonymous_volume_is_lost_to_a_slash_or_to_volumes_from(project, docker):
    image = docker.variant("images.example/redis:slash", docker.redis_image(), "VOLUME /data/")
    project.edit("compose.yaml", docker.redis_release("4"), image)
    project.up().sh("echo precious >/data/kept")
    assert "List /data under its `volumes`" in project.try_flips("zone").wait().exits(3).said
    project.override(redis={"volumes": ["/data"]})
    assert project.up().sh("cat /data/kept") == "precious"

    lender = {"image": docker.redis_image(), "volumes": ["/lent"]}
    project.override(db=lender, redis={"image": docker.redis_release("4"), "volumes_from": ["db"]})
    project.plan["toggles"]["older"] = {"image": docker.redis_image()}
    found = project.up().portrait()
    project.try_flips("older").wait().exits(0)

    assert project.portrait()["mounts"] == found["mounts"]
    assert project.sh("cat /data/kept") == "precious"


def test_an_upgrade_is_not_taken_back_by_a_plan_that_may_edit_the_env_file(project, docker):
    project.plan["toggles"]["limit"] = {"file": ".env", "key": "LIMIT", "to": "9mb"}
    project.up()
    command = project.held(lambda: project.try_flips("zone"))
    project.edit("compose.yaml", docker.redis_release("4"), docker.redis_release("5"))
    command.process.send_signal(signal.SIGSTOP)  # or it would race with Compose
    theirs = project.up().id
    command.end(signal.SIGCONT).exits(4)

    assert (project.id, project.sh("echo $RELEASE")) == (theirs, "5")
