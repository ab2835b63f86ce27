"""Rarer mishaps under Compose. Only `make test-compose` runs them, for want of time."""

import signal

from tests.support.cli import events
from tests.support.waiting import eventually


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
