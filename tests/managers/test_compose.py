"""Compose on a real engine, with an unmodified Redis. Docker and Redis are the witnesses."""

import signal

import pytest

from tests.support.sshd import Sshd
from tests.support.waiting import eventually

on_python38 = pytest.mark.parametrize("host_python", ["py38"], indirect=True)


def test_the_cause_is_found_and_a_plain_up_keeps_the_fix(project):
    found = project.up().portrait()
    project.sh("echo precious >/data/kept")

    shown = project.bisect("run", "plan.yaml", "--dry-run").exits(0).said
    for line in (
        "-environment: TZ=Europe/Oslo +environment: TZ=UTC",
        "-command: --maxmemory 2mb +command: --maxmemory 50mb",
        "-image: images.example/redis:4 +image: images.example/redis:1",
        "-activerehashing yes +activerehashing no",
    ):
        assert line in shown
    result = project.run("--goal", "fix").exits(0).result
    assert (result["causes"], result["restored"]) == ([["limit"]], True)
    assert project.portrait() == found

    project.bisect("apply").exits(0)
    fixed = found["files"]["compose.yaml"].replace(b"${LIMIT}", b"50mb")
    assert project.files() == {**found["files"], "compose.yaml": fixed}
    applied = project.id
    assert (project.up().id, project.setting("maxmemory")) == (applied, str(50 << 20))

    project.bisect("rollback").exits(0)
    assert (project.portrait(), project.sh("cat /data/kept")) == (found, "precious")
    stored = (path for path in (project.folder / ".bisect").rglob("*") if path.is_file())
    assert [path for path in stored if b"sesame" in path.read_bytes()] == []


def test_the_release_that_broke_it_is_named_over_ssh(project, docker, tmp_path, port, stack):
    project.plan["repro"]["run"] = (
        """echo "{\\"failed\\": $((RELEASE > 2 ? 50 : 0)), \\"total\\": 60}" """
    )
    oldest, *through = (docker.redis_release(tag) for tag in "132")
    project.plan["toggles"] = {"older": {"image": oldest, "through": through}}
    sshd = stack.enter_context(Sshd(tmp_path / "sshd", port(), env=docker.env))
    project.plan["hosts"] = {"far": sshd.host()}
    project.service |= {"host": "far"}
    project.service["compose"]["file"] = str(project.folder / "compose.yaml")
    found = project.up().portrait()

    result = project.run().exits(0).result

    assert result["causes"] == [["older"]]
    assert result["boundaries"]["older"] == {"fails": through[0], "passes": through[1]}
    assert project.portrait() == found


@on_python38
def test_after_kill_9_the_container_is_as_found_with_no_help(project, docker):
    """It was started with two files, an env file and profiles. The flipped image has no volume."""
    (project.folder / ".env").rename(project.folder / "live.env")
    image = docker.redis_release("4")
    extra = {"redis": {"profiles": ["a"], "depends_on": ["other"], "volumes": ["/unnamed"]}}
    project.override(**extra, other={"image": image, "profiles": ["b"]})
    (project.folder / "compose.override.yaml").rename(project.folder / "live.yaml")
    project.options = ["-fcompose.yaml", "-flive.yaml", "--env-file=live.env", "--profile=*"]
    project.plan["toggles"] |= {
        "older": {"image": docker.redis_image()},
        "token": {"env": "API_TOKEN", "remove": True},
        "odd": {"env": "ODD", "to": "${LIMIT} $$ 'é😀\" #"},
    }
    found, other = project.up().portrait(), docker.inspect(f"{project.name}-other-1")["State"]
    project.sh("for volume in /data /named /unnamed; do echo $volume >$volume/kept; done")

    command = project.held(lambda: project.try_flips(*project.plan["toggles"]))
    variables = project.sh('echo "$TZ,${API_TOKEN-unset},${RELEASE-none},$ODD"')
    assert variables == "UTC,unset,none,${LIMIT} $$ 'é😀\" #"
    assert (project.setting("maxmemory"), project.setting("activerehashing")) == ("52428800", "no")
    assert project.files()["compose.yaml"] == found["files"]["compose.yaml"]
    command.end(signal.SIGKILL)
    project.wait_for_the_keeper()

    assert project.portrait() == found
    assert project.sh("cat /data/kept /named/kept /unnamed/kept") == "/data\n/named\n/unnamed"
    assert docker.inspect(f"{project.name}-other-1")["State"] == other


def test_a_moved_tag_an_edited_file_and_a_removed_container_change_nothing(project, docker):
    tag = f"images.example/{project.name}:latest"
    docker("tag", docker.redis_release("4"), tag)
    project.edit("compose.yaml", docker.redis_release("4"), tag)
    found = project.up().portrait()
    project.sh("echo precious >/data/kept")
    docker("tag", docker.redis_release("1"), tag)

    command = project.held(lambda: project.try_flips("zone"))
    assert project.sh("echo $RELEASE") == "4"
    project.edit("compose.yaml", "services:", "services: [half typed")
    docker("rm", "--force", project.container)
    ran = command.wait().exits(3)

    now = project.portrait()
    assert {key for key in now if now[key] != found[key]} == {"files", "hash", "made_from"}
    assert (ran.result["restored"], project.sh("cat /data/kept")) == (True, "precious")
    for words in ("removed or replaced", "is no longer the image", "edited during the campaign"):
        assert words in ran.said


def test_someone_elses_deployment_is_not_taken_back(project, docker):
    project.up()
    command = project.held(lambda: project.try_flips("zone"))
    project.edit("compose.yaml", docker.redis_release("4"), docker.redis_release("5"))
    command.process.send_signal(signal.SIGSTOP)  # or it would race with Compose
    theirs = project.up().id
    ran = command.end(signal.SIGCONT).exits(4)

    assert "does not run as it was found: it runs the image" in ran.said
    assert (project.id, project.sh("echo $RELEASE $TZ")) == (theirs, "5 Europe/Oslo")


def test_an_image_that_cannot_be_fetched_stops_no_container(project, port):
    project.plan["toggles"]["older"] = {"image": f"127.0.0.1:{port()}/redis:0"}
    before = project.up().docker.inspect(project.container)["State"]

    ran = project.run().exits(3)

    assert "the host lacks" in ran.said
    assert "could not be fetched" in ran.said
    assert project.docker.inspect(project.container)["State"] == before


def test_a_change_of_every_kind_is_kept_in_the_users_files(project, docker):
    project.override(redis={"environment": {"TZ": "Europe/Oslo"}})
    project.plan["toggles"]["new"] = {"flag": "--loglevel", "to": "warning"}
    project.write(".env", "LIMIT=2mb\nHZ=10\n")
    project.plan["toggles"]["hz"] = {"file": ".env", "key": "HZ", "to": 20}
    project.plan["checks"]["hz"] = {"run": "redis-cli config get hz | grep 20", "inside": "cache"}
    project.plan["change"] = {"toggles": [*project.plan["toggles"]], "stages": {"up": ["hz"]}}
    project.up().sh("echo precious >/data/kept")

    project.run("--keep").exits(0)

    kept = project.id
    assert project.up().id == kept
    assert project.sh("echo $TZ $RELEASE; cat /data/kept") == "UTC 1\nprecious"
    settings = map(project.setting, ("maxmemory", "loglevel", "activerehashing", "hz"))
    assert list(settings) == ["52428800", "warning", "no", "20"]
    assert b"TZ=Europe/Oslo" in project.files()["compose.yaml"]
    assert b"--hz ${HZ:-10}" in project.files()["compose.yaml"]


def test_a_command_inside_gets_its_variables_and_ends_at_its_timeout(project):
    project.plan["vars"] = {"word": "a 'b' $HOME; c"}
    project.plan["checks"] |= {
        "echoes": {"run": "echo ${{ word }}", "expect": {"equals": "a 'b' $HOME; c"}},
        "fails": {"run": "false", "expect": {"exit": 1}},
        "hangs": {"run": "sleep 601 & sleep 602", "timeout": "2s"},
    }
    for check in project.plan["checks"].values():
        check["inside"] = "cache"
    project.plan |= {"allow": "read_only", "audits": ["echoes", "fails", "hangs"]}

    audits = project.up().run().exits(3).result["audits"]

    assert {name: each["status"] for name, each in audits.items()} == {
        "echoes": "pass",
        "fails": "pass",
        "hangs": "unknown",
    }
    eventually(lambda: "sleep 60" not in project.sh("ps"), 20)


def test_what_a_new_container_would_not_bring_back_is_refused(project, docker):
    def refusal(code=3):
        before = project.id
        said = project.run().exits(code).said
        assert project.id == before
        return said

    project.up().sh("touch /etc/by-hand")
    project.plan["toggles"]["filler"] = {"env": "LIMIT", "to": "9mb"}
    warned = project.run("--dry-run").exits(0).said
    assert "loses for good: /etc/by-hand." in warned
    assert "this sets it only inside the container" in warned

    project.plan["toggles"]["rehash"]["takes_effect"] = "at_once"
    assert "this file is mounted by itself" in refusal(2)

    project.write(".env", "LIMIT=3mb\n")
    project.edit("compose.yaml", "sesame", "barley")
    docker("update", "--restart=always", project.container)
    docker("network", "connect", "bridge", project.container)
    said = refusal()
    assert "its command; its API_TOKEN; its restart policy; it is on the network bridge" in said
    assert "sesame" not in said

    guest = ("--network", f"container:{project.container}", docker.redis_image(), "sleep", 600)
    docker("run", "--detach", "--label", f"com.docker.compose.project={project.name}", *guest)
    assert "shares a namespace" in refusal()

    project.compose("up", "--detach", "--no-recreate", "--scale", "redis=2")
    assert "has several containers" in refusal()

    project.service["compose"]["service"] = "reddis"
    assert "there is no container of the service reddis" in refusal()
