"""The process that stands for one copy: it makes it, renews its lease, and forwards its port.

A Job that runs nothing owns the pod and its ConfigMaps. When the Job's deadline passes, the cluster
removes them all. The holder moves that deadline on, as the keeper's own lease is renewed.
"""

from __future__ import annotations

import json
import os
import subprocess
import threading
import time
from contextlib import suppress

from .kubectl import Away, Json, Kubectl, Refusal, patiently

_REMOVAL = 3.0  # that the cluster needs from the deadline until it has told the pod to stop
_SHORTEST = 8.0  # a deadline that is nearer could pass between two renewals


class _FlipRefused(Exception):
    """The cluster refuses the flipped pod, and would take the pod as found."""


def remove(kubectl: Kubectl, objects: list[list[str]], patience: float) -> None:
    """Deletes a copy's objects, given by kind and name with the pod first, and sees them gone."""
    until = time.monotonic() + patience
    for kind, name in objects:
        patiently(lambda: kubectl.delete(kind, name), patience)  # noqa: B023
    while patiently(lambda: kubectl.get(*objects[0]), patience):
        if time.monotonic() > until:
            raise Refusal(f"the pod {objects[0][1]} was deleted, and has not gone. See its node.")
        time.sleep(0.2)


def _is_full(error: Exception) -> bool:
    return "exceeded quota" in str(error)


class Holder:
    """Holds one copy until it is killed. What the controller needs to know is in `status`."""

    def __init__(self, kubectl: Kubectl, request: Json, status: str, lease: str) -> None:
        """`lease` is the file in which the keeper has the end of its own lease."""
        self._kubectl, self._request = kubectl, request
        self._status_file, self._lease_file = status, lease
        self._status: Json = {"drops": 0}
        self._telling = threading.Lock()
        self._pod: Json = request["pod"]
        self._name: str = self._pod["metadata"]["name"]
        self._job_at = 0.0
        self._owner: Json | None = None
        self._configmaps: list[Json] = [*request["configmaps"]]  # those yet to be made

    def _tell(self, **news: object) -> None:
        with self._telling:
            self._status.update(news)
            with open(f"{self._status_file}.new", "w", encoding="utf-8") as file:
                json.dump(self._status, file)
            os.replace(file.name, self._status_file)

    def run(self) -> None:
        """Returns only if the cluster refuses the flips, or bisect has gone silent."""
        threading.Thread(target=self._renew, daemon=True).start()
        while "uid" not in self._status and self._lease_left() > 0:
            try:
                self._make()
            except _FlipRefused as error:
                return self._tell(refused=str(error))
            except (Away, Refusal) as error:
                is_barred = isinstance(error, Refusal) and not _is_full(error)
                self._tell(waiting=str(error), is_full=_is_full(error), is_barred=is_barred)
                time.sleep(1.0)
        if self._request["forward"]:
            threading.Thread(target=self._forward, daemon=True).start()
        while self._lease_left() > 0:
            time.sleep(0.2)
        return None

    def _lease_left(self) -> float:
        try:
            with open(self._lease_file, encoding="ascii") as file:
                return float(file.read().split()[1]) - time.clock_gettime(time.CLOCK_BOOTTIME)
        except (OSError, IndexError, ValueError):
            return 0.0

    def _job_left(self) -> float:
        """Less than the lease, so that the pod is gone, and not only going, when that is over."""
        left = self._lease_left()
        stopping = _REMOVAL + self._pod["spec"]["terminationGracePeriodSeconds"]
        return float(max(left - stopping, min(left, _SHORTEST), left / 2))

    def _deadline(self) -> Json:
        seconds = time.monotonic() - self._job_at + self._job_left()
        return {"activeDeadlineSeconds": max(1, round(seconds))}

    def _make(self) -> None:
        if self._owner is None:
            self._job_at = time.monotonic()
            job = self._request["job"]
            made = self._create({**job, "spec": {**job["spec"], **self._deadline()}})
            if made["spec"].get("suspend"):  # as a queue does, which stops its clock
                raise Refusal("the cluster suspends new Jobs, so a copy's lease would never end")
            owner = {"apiVersion": "batch/v1", "kind": "Job", "name": self._name}
            self._owner = {**owner, "uid": made["metadata"]["uid"]}
        while self._configmaps:
            self._create(self._configmaps[0])
            del self._configmaps[0]
        self._check_rank(self._admitted())
        try:
            made = self._create(self._pod)
        except Refusal as error:
            if _is_full(error):
                raise
            self._admitted()  # raises if no pod would be taken just now
            raise _FlipRefused(error) from None
        self._tell(uid=made["metadata"]["uid"])

    def _admitted(self, **changes: object) -> Json:
        """The spec that the cluster would give a copy with no flips. None is made."""
        pod = self._request["as_found"]
        return dict(self._create({**pod, "spec": {**pod["spec"], **changes}}, is_dry=True)["spec"])

    def _check_rank(self, spec: Json) -> None:
        """A pod with no priority class gets the cluster's default, which may outrank any pod."""
        live, named = self._request["live_class"], self._pod["spec"].get("priorityClassName")
        own = most = spec.get("priority", 0)
        if live != named:
            most = 0
            with suppress(Refusal):  # a quota may keep that class for the workload
                most = self._admitted(priorityClassName=live).get("priority", 0)
        if own > (most if named else min(most, 0)) and spec.get("preemptionPolicy") != "Never":
            raise Refusal(
                f"it would have the priority {own} ({spec.get('priorityClassName', 'no class')}), "
                f"and could push {'the workload' if own > most else 'other pods'} off a node. "
                "Name a lower class, or one that never preempts, as `priority_class`"
            )

    def _create(self, made: Json, is_dry: bool = False) -> Json:
        if self._owner:
            made = {**made, "metadata": {**made["metadata"], "ownerReferences": [self._owner]}}
        try:
            return self._kubectl.create(made, is_dry)
        except Away as error:
            if "(AlreadyExists)" in str(error):  # from a try whose answer was lost
                self._kubectl.delete(made["kind"], made["metadata"]["name"])
            raise

    def _renew(self) -> None:
        while True:
            time.sleep(min(max(self._job_left() / 4, 0.5), 15.0))
            if self._owner:
                patch = json.dumps({"spec": self._deadline()})
                with suppress(Away, Refusal):  # if the copy goes for it, the controller sees that
                    self._kubectl("patch", "job", self._name, "--type=merge", f"--patch={patch}")

    def _forward(self) -> None:
        """`kubectl port-forward` ends at the first connection that the pod refuses."""
        words = ("port-forward", "--address=127.0.0.1", f"pod/{self._name}")
        argv, pause = self._kubectl.argv(*words, self._request["forward"]), 0.1
        while True:
            began, said, has_opened = time.monotonic(), "", False
            with subprocess.Popen(
                argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
            ) as forward:
                for line in forward.stdout or ():
                    if line.startswith("Forwarding from"):
                        has_opened = True
                        self._tell(is_forwarded=True, has_opened=True)
                    elif not line.startswith("Handling connection"):
                        said = line.strip()
            drops = self._status["drops"] + 1
            self._tell(is_forwarded=False, has_opened=has_opened, drops=drops, dropped=said[:300])
            pause = 0.1 if time.monotonic() - began > 5 else min(pause * 1.5, 1.0)
            time.sleep(pause)
