"""Runs `kubectl`, and tells a refusal from a cluster that is away."""

from __future__ import annotations

import json
import re
import subprocess
import time
from typing import Any, Callable, Dict, Sequence, TypeVar

Json = Dict[str, Any]
T = TypeVar("T")

_TIMEOUT = 20
_REFUSED = re.compile(
    r"\((?:Forbidden|Invalid|BadRequest|NotFound)\)|is invalid|denied the request"
)
_PATHS = {"Pod": "api/v1", "ConfigMap": "api/v1", "Event": "api/v1", "Job": "apis/batch/v1"}


class Away(Exception):
    """The cluster gave no answer. Asking again may help."""


class Refusal(Exception):
    """Why something cannot be done, in sentences for people."""


class Kubectl:
    """The user's `kubectl`, for one context and namespace. An empty one is the kubeconfig's."""

    def __init__(self, context: str, namespace: str) -> None:
        self.context, self.namespace = context, namespace

    def argv(self, *words: str) -> list[str]:
        """The command line for these words."""
        given = {"context": self.context, "namespace": self.namespace}
        return ["kubectl", *(f"--{key}={value}" for key, value in given.items() if value), *words]

    def __call__(self, *words: str, sent: object = None) -> str:
        """What it prints. Raises Refusal or Away."""
        try:
            done = subprocess.run(
                self.argv(*words),
                input="" if sent is None else json.dumps(sent),
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                # Not --request-timeout, with which kubectl overlooks a pod's own service account.
                timeout=_TIMEOUT,
            )
        except FileNotFoundError:
            raise Refusal("`kubectl` is not on the PATH. Install it there.") from None
        except subprocess.TimeoutExpired:
            raise Away(f"the cluster gave no answer in {_TIMEOUT}s") from None
        if done.returncode == 0:
            return done.stdout
        lines = [
            line for line in done.stderr.splitlines() if not re.match(r"[EW]\d{4} |Warn", line)
        ]
        said = " ".join(" ".join(lines).split())[:1000] or f"kubectl exited with {done.returncode}"
        raise (Refusal if _REFUSED.search(said) else Away)(said)

    def path(self, kind: str, name: str = "") -> str:
        """Where the API has an object. Asking there saves kubectl a survey of the cluster."""
        group = _PATHS.get(kind, "apis/apps/v1")
        return f"/{group}/namespaces/{self.namespace}/{kind.lower()}s/{name}".rstrip("/")

    def get(self, kind: str, name: str) -> Json | None:
        """An object, or None if there is no such one."""
        return self._unless_missing("get", "--raw", self.path(kind, name))

    def delete(self, kind: str, name: str) -> None:
        """Asks for an object to go, if it is there."""
        self._unless_missing(
            "delete", "--raw", self.path(kind, name) + "?propagationPolicy=Background"
        )

    def _unless_missing(self, *words: str) -> Json | None:
        try:
            return dict(json.loads(self(*words)))
        except Refusal as refusal:
            if "(NotFound)" in str(refusal):
                return None
            raise

    def create(self, made: Json, is_dry: bool = False) -> Json:
        """Makes an object. One with a field that the cluster does not know is refused."""
        path = self.path(made["kind"]) + "?fieldValidation=Strict" + "&dryRun=All" * is_dry
        return dict(json.loads(self("create", "--raw", path, "--filename=-", sent=made)))

    def lacking(self, needs: Sequence[tuple[str, str, str]]) -> list[str]:
        """Those of these verbs, API groups and resources that this user is not allowed."""

        def ask(kind: str, spec: Json) -> Json:
            review = {"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec}
            path = f"/apis/authorization.k8s.io/v1/{kind.lower()}s"
            return dict(json.loads(self("create", "--raw", path, "-f-", sent=review))["status"])

        def is_allowed(verb: str, group: str, resource: str) -> bool:
            asked = {"verbs": verb, "apiGroups": group, "resources": resource}
            for rule in (rule for rule in rules if not rule.get("resourceNames")):
                if all({"*", value} & {*rule.get(key, ())} for key, value in asked.items()):
                    return True
            # Not every authorizer can list its rules.
            whole, _, part = resource.partition("/")
            about = {"verb": verb, "group": group, "resource": whole, "subresource": part}
            spec = {"resourceAttributes": {"namespace": self.namespace, **about}}
            return bool(ask("SelfSubjectAccessReview", spec)["allowed"])

        rules = ask("SelfSubjectRulesReview", {"namespace": self.namespace})["resourceRules"] or ()
        return [f"{need[0]} {need[2]}" for need in needs if not is_allowed(*need)]


def patiently(ask: Callable[[], T], seconds: float) -> T:
    """Asks again while the cluster is away, for so long."""
    until = time.monotonic() + seconds
    while True:
        try:
            return ask()
        except Away:
            if time.monotonic() >= until:
                raise
            time.sleep(0.5)
