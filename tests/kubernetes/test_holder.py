"""When the holder makes a pod, and whom it blames if it cannot. The cluster's answers are given."""

import json
import time

import pytest

from bisector.remote.kubernetes.holder import Holder
from bisector.remote.kubernetes.kubectl import Refusal
from bisector.services.kubernetes import states
from tests.support.workload import core

CLASSES = {
    "spare": {"priority": -5},
    "live": {"priority": 100},
    "high": {"priority": 1000},
    "polite": {"priority": 1000, "preemptionPolicy": "Never"},
}


class Admission:
    """Ends the lease at its first refusal or pod, so that the holder has just one try."""

    def __init__(self, lease, default, refuses, suspends):
        self.lease, self.default, self.refuses, self.suspends = lease, default, refuses, suspends
        self.pods = []

    def create(self, made, is_dry=False):
        self.lease.write_text("")
        if self.refuses(made):
            raise Refusal("(Forbidden)")
        spec = made.get("spec", {})
        if made["kind"] == "Pod" and not is_dry:
            self.pods.append(made)
        rank = CLASSES.get(spec.get("priorityClassName") or self.default, {})
        return {"metadata": {"uid": "1"}, "spec": {**spec, **rank, "suspend": self.suspends}}


@pytest.fixture
def hold(tmp_path, monkeypatch):
    """Gives the pods that were made, and the holder's status."""
    monkeypatch.setattr(Holder, "_renew", lambda self: None)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)

    def run(live=None, named=None, default=None, refuses=lambda made: False, suspends=False):
        lease, status = tmp_path / "lease", tmp_path / "status"
        lease.write_text(f"- {time.clock_gettime(time.CLOCK_BOOTTIME) + 600}")
        spec = {"terminationGracePeriodSeconds": 3, "priorityClassName": named}
        request = {
            "job": core("Job", "copy", spec={}),
            "configmaps": [core("ConfigMap", "copy-0")],
            "pod": core("Pod", "copy", spec={**spec, "flipped": True}),
            "as_found": core("Pod", "copy", spec=spec),
            "live_class": live,
            "forward": "",
        }
        cluster = Admission(lease, default, refuses, suspends)
        Holder(cluster, request, str(status), str(lease)).run()
        return cluster.pods, json.loads(status.read_text())

    return run


@pytest.mark.parametrize(
    ("classes", "pushed"),
    [
        ({}, None),
        ({"live": "live"}, None),
        ({"live": "live", "default": "polite"}, None),
        ({"live": "live", "default": "high", "named": "live"}, None),
        ({"live": "live", "default": "high"}, "the workload"),
        ({"live": "live", "named": "high"}, "the workload"),
        ({"live": "spare"}, "the workload"),
        ({"default": "high"}, "other pods"),
    ],
)
def test_no_copy_is_made_that_could_push_a_live_pod_out(hold, classes, pushed):
    pods, status = hold(**classes)
    assert len(pods) == (0 if pushed else 1)
    assert not pushed or f"could push {pushed} off" in states.before_the_pod(status).pending.why


@pytest.mark.parametrize("kind", ["Job", "ConfigMap", "Pod"])
def test_a_refusal_that_any_copy_would_meet_is_no_failed_start(hold, kind):
    _, status = hold(refuses=lambda made: made["kind"] == kind)
    assert states.before_the_pod(status).pending.gives_up_after == 15


def test_a_refusal_of_only_the_flipped_pod_is_a_failed_start(hold):
    _, status = hold(refuses=lambda made: "flipped" in made.get("spec", ()))
    assert states.before_the_pod(status).alive is False


def test_no_copy_is_made_under_a_lease_whose_clock_does_not_run(hold):
    pods, status = hold(suspends=True)
    assert (pods, "lease would never end" in status["waiting"]) == ([], True)
