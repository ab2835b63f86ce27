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


def remove(kubectl: Kubectl, objects: list[list[str]], patience: float) -> None:
    """Deletes a copy's objects, given by kind and name with the pod first, and sees them gone."""
    until = time.monotonic() + patience
    for kind, name in objects:
        patiently(lambda: kubectl.delete(kind, name), patience)  # noqa: B023
    while patiently(lambda: kubectl.get(*objects[0]), patience):
        if time.monotonic() > until:
            raise Refusal(f"the pod {objects[0][1]} was deleted, and has not gone. See its node.")
        time.sleep(0.2)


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
        self._missing: list[Json] = [*request["configmaps"], self._pod]

    def _tell(self, **news: object) -> None:
        with self._telling:
            self._status.update(news)
            with open(f"{self._status_file}.new", "w", encoding="utf-8") as file:
                json.dump(self._status, file)
            os.replace(file.name, self._status_file)

    def run(self) -> None:
        """Returns only if the cluster refuses the copy, or bisect has gone silent."""
        threading.Thread(target=self._renew, daemon=True).start()
        while self._missing and self._lease_left() > 0:
            try:
                self._make()
            except (Away, Refusal) as error:
                is_full = "exceeded quota" in str(error)
                if isinstance(error, Refusal) and not is_full:
                    return self._tell(refused=str(error))
                self._tell(waiting=str(error), is_full=is_full)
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
            owner = {"apiVersion": "batch/v1", "kind": "Job", "name": self._name}
            self._owner = {**owner, "uid": made["metadata"]["uid"]}
        while self._missing:
            each = self._missing[0]
            owned = {**each["metadata"], "ownerReferences": [self._owner]}
            made = self._create({**each, "metadata": owned})
            del self._missing[0]
        self._tell(uid=made["metadata"]["uid"])

    def _create(self, made: Json) -> Json:
        try:
            return self._kubectl.create(made)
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
            began, said = time.monotonic(), ""
            with subprocess.Popen(
                argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
            ) as forward:
                for line in forward.stdout or ():
                    if line.startswith("Forwarding from"):
                        self._tell(is_forwarded=True)
                    elif not line.startswith("Handling connection"):
                        said = line.strip()
            self._tell(is_forwarded=False, drops=self._status["drops"] + 1, dropped=said[:300])
            pause = 0.1 if time.monotonic() - began > 5 else min(pause * 1.5, 1.0)
            time.sleep(pause)
