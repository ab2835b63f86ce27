"""Campaigns on copies of a pod, in a real cluster, under the shipped Role."""

import json
import os
import shlex
import signal
import threading
import time
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pytest

import bisector.lab
from bisector.model.shipped import shipped
from bisector.remote.keeper import processes
from tests.support.cli import bisect
from tests.support.relay import Relay
from tests.support.waiting import eventually
from tests.support.workload import SECRET, core


def only(shop, *names):
    shop.plan["toggles"] = {name: shop.plan["toggles"][name] for name in names}


def test_three_copies_find_the_cause_while_the_service_is_untouched(shop, stack):
    shop.plan["replicas"] = 3
    ask, answers, over = shop.asker(), Counter(), threading.Event()
    before = shop.objects()

    def use():
        while not over.wait(0.05):
            answers[ask()] += 1

    (client := threading.Thread(target=use)).start()
    stack.callback(client.join)
    stack.callback(over.set)
    dry_run = shop.bisect("run", "plan.yaml", "--dry-run").exits(0).said
    result = shop.start().wait().exits(0).result
    over.set()

    for words in ("10m cpu for redis", "sizeLimit: 16384Ki", "maxmemory-policy volatile-lru"):
        assert words in dry_run
    assert (result["causes"], result["restored"]) == ([["limit", "policy"]], True)
    assert {result["toggles"][name] for name in ("hz", "databases", "shm")} == {"cleared"}
    assert {boot["replica"] for boot in shop.events("BootStarted") if boot["flips"]} == {*"012"}
    assert (shop.errors, list(answers)) == ([], [ask()]) and answers.total() > 20
    assert shop.objects() == before
    assert result["downtime_seconds"] == 0 < result["restarts"]
    stored = (path.read_bytes() for path in shop.campaign.rglob("*") if path.is_file())
    assert not any(SECRET.encode() in data for data in stored)

    said = shop.bisect("apply").exits(2).err
    for line in (line for line in said.splitlines() if line.strip().startswith("kubectl")):
        shop.cluster(*shlex.split(line)[1:])
    assert "fix.patch.yaml" in said
    shop.kubectl("rollout", "status", "deployment/redis")
    eventually(lambda: ask() not in (None, *answers))
    tried = shop.bisect("run", "plan.yaml", "--replicas", 1, "--dir", "again", "--json")
    assert tried.result["outcome"] == "not_reproduced"


def kill_everything(shop, command):
    """The controller, its keepers, holders and forwards: all that have its kubeconfig."""
    mark = f"KUBECONFIG={shop.home}/kubeconfig\0".encode()

    def ours():
        for each in processes.table():
            with suppress(OSError):
                if mark in Path(f"/proc/{each.pid}/environ").read_bytes():
                    yield each.pid

    for number in (signal.SIGSTOP, signal.SIGSTOP, signal.SIGKILL):
        for pid in list(ours()):
            with suppress(ProcessLookupError):
                os.kill(pid, number)
    command.wait()
    eventually(lambda: not list(ours()))


def test_the_cluster_removes_the_copies_of_a_killed_campaign_which_then_resumes(shop):
    only(shop, "limit", "hz")
    shop.plan |= {"replicas": 2, "gates": {"lease": "25s"}}
    shop.hold_runs()
    before, command = shop.objects(), shop.start()
    shop.hold(command)
    assert {each["kind"] for each in shop.copies("pods,jobs,configmaps")} == {
        "Pod",
        "Job",
        "ConfigMap",
    }

    kill_everything(shop, command)
    killed, jobs = time.time(), shop.copies("jobs")
    for job in jobs:
        began = datetime.fromisoformat(job["status"]["startTime"]).timestamp()
        assert began + job["spec"]["activeDeadlineSeconds"] + 3 <= killed + 25
    eventually(lambda: shop.objects() == before)

    shop.let_go()
    result = shop.bisect("resume", "--json").exits(0).result
    assert (result["causes"], result["restored"], shop.objects()) == ([["limit"]], True, before)


def test_under_a_quota_for_one_copy_one_replica_searches(shop):
    only(shop, "limit")
    shop.plan["replicas"] = 3
    shop.apply(core("ResourceQuota", "two", spec={"hard": {"pods": "2"}}))
    eventually(lambda: shop.items("resourcequotas")[0]["status"].get("used"))

    ran = shop.start().wait().exits(0)

    assert ran.result["causes"] == [["limit"]]
    assert len({boot["replica"] for boot in shop.events("BootStarted")}) == 1
    assert {boot["status"] for boot in shop.events("BootEnded")} == {"done"}
    assert ("exceeded quota" in ran.said, shop.copies("pods,jobs,configmaps")) == (True, [])


def test_the_clusters_troubles_are_no_evidence_and_a_changed_workload_is_told(shop, stack):
    only(shop, "limit")
    relay = stack.enter_context(Relay(6443))
    through = f"https://127.0.0.1:{relay.port}"
    (shop.home / "kubeconfig").write_text(
        shop.cluster.kubeconfig(shop.token, shop.namespace, through)
    )
    shop.plan["repro"] |= {"on_crash": "failed", "on_no_start": "failed"}
    shop.plan["search"]["confidence"] = 0.97
    shop.plan["repro"]["run"] += " || exit 1"
    shop.hold_runs()
    command = shop.start()

    def pod():
        return shop.copies()[0]["metadata"]["name"]

    def evict():
        eviction = {**core("Eviction", pod()), "apiVersion": "policy/v1"}
        path = f"/api/v1/namespaces/{shop.namespace}/pods/{pod()}/eviction"
        shop.kubectl("create", "--raw", path, "-f", "-", data=json.dumps(eviction))

    def change():
        shop.kubectl("patch", "configmap/redis-conf", "-p", '{"data": {"redis.conf": "nonsense"}}')
        relay.cut()

    for trouble in (change, lambda: shop.kubectl("delete", "pod", pod()), evict):
        shop.hold(command)
        trouble()
        shop.let_go()
        time.sleep(0.3)
    ran = command.wait().exits(0)

    assert ran.result["causes"] == [["limit"]]
    assert not any(
        run["run"]["fatal"] or run["run"]["total"] != 50 for run in shop.events("Sampled")
    )
    cut = [boot["detail"] for boot in shop.events("BootEnded") if boot["status"] != "done"]
    assert len(cut) == 2 and "deleted" in cut[0], cut
    assert "has changed since the campaign began" in ran.said


def test_crashes_keep_their_evidence_beside_a_second_campaign_and_a_failed_pull_blames_nothing(
    shop,
):
    shop.plan["toggles"] = {
        "small": {"field": "containers.0.resources.limits.memory", "to": "24Mi"},
        "typo": {"flag": "--no-such-setting", "to": 1},
        "unknown": {"field": "containers.0.resourses.x", "to": 1},
        "absent": {"image": "images.example/redis:absent"},
    }
    shop.plan["toggles"]["never"] = {"field": "containers.0.imagePullPolicy", "to": "Never"}
    shop.plan["vars"] = {"text": "it's\n$HOME"}
    shop.plan["repro"] = {
        "inside": "redis",
        "run": "printf %s ${{ text }} | wc -c | grep -qx 10 && ! touch /data/x && "
        "redis-cli config set maxmemory 0 && redis-cli setrange big 90000000 x",
    }

    def flip(*names):
        flips = (f"--flip={name}" for name in names)
        return shop.launch("try", "plan.yaml", "--json", "--dir", names[0], *flips)

    commands = [flip("small"), flip("typo"), flip("unknown"), flip("absent", "never")]
    small, typo, unknown, absent = (command.wait() for command in commands)

    def evidence(name):
        return "".join(path.read_text() for path in (shop.home / name).glob("evidence/*/*.log"))

    assert (small.exits(0).result["errors"], "OOMKilled" in evidence("small")) == (1, True)
    assert (typo.exits(1).result["status"], unknown.exits(1).result["status"]) == ("no_start",) * 2
    assert "Bad directive" in evidence("typo") and "Normal Started" in evidence("typo")
    assert "resourses" in evidence("unknown")
    assert absent.exits(3).result["stopped_because"] == "cluster"
    assert "cannot be pulled" in absent.said
    assert shop.copies("pods,jobs,configmaps") == []

    shop.kubectl(
        "patch", "role/bisect", "--type=json", "-p", '[{"op": "remove", "path": "/rules/2"}]'
    )
    assert "may not get jobs, create jobs" in shop.start().wait().exits(3).said


@pytest.mark.long
def test_the_shipped_manifest_is_drafted_from_and_its_slowdown_is_found(cluster, tmp_path, stack):
    code = Path(bisector.lab.__file__).parent
    files = {f"/lab/bisector/lab/{p.relative_to(code)}": p.read_text() for p in code.rglob("*.py")}
    cluster.image("images.example/bisect-lab:1", python=True, files=files)
    manifest, plans = shipped("plans") / "kubernetes/vllm.yaml", shipped("plans")
    cluster("apply", "-f", manifest)
    stack.callback(cluster, "delete", "-f", manifest, "--wait=false")

    bisect("init", "--kubernetes", "deployment/glm5", cwd=tmp_path).exits(0)
    tried = bisect(
        "try", "bisect.yaml", "--flip=enforce_eager", "--allow=restart", "--json", cwd=tmp_path
    )
    assert (tried.exits(0).result["errors"], tried.result["not_applied"]) == (0, [])

    site = ("--site", plans / "sites/lab_kubernetes.yaml", "--goal", "fix")
    ran = bisect("run", plans / "glm5_cudagraph.yaml", *site, "--seed", 1, "--json", cwd=tmp_path)
    assert ran.exits(0).result["fix"] == ["enforce_eager"]
    patch = next(tmp_path.glob(".bisect/*/fix.patch.yaml"))
    patched = cluster("patch", "deployment/glm5", "--patch-file", patch, "-ojsonpath={.spec}")
    assert "--enforce-eager" not in patched and "--tool-call-parser" in patched
