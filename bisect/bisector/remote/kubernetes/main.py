"""Reads one request as JSON on standard input, and prints the answer, if it has one.

A refusal goes to standard error, with the exit code 1.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from .holder import Holder, remove
from .kubectl import Away, Json, Kubectl, Refusal

# As services/container.py has them.
_FAILED_INSIDE = 201
_NOT_RUN = 125
_FIRST_LINE_WITHIN = 60.0
_NEEDS = [
    *((verb, "", kind) for kind in ("pods", "configmaps") for verb in ("get", "create", "delete")),
    *((verb, "batch", "jobs") for verb in ("get", "create", "patch", "delete")),
    *(("create", "", f"pods/{part}") for part in ("exec", "portforward")),
    ("get", "", "pods/log"),
    ("list", "", "events"),
]


def main() -> int:
    """Answers one request, and returns the exit code."""
    request = json.load(sys.stdin)
    kubectl, verb = Kubectl(request["context"], request["namespace"]), request["do"]
    try:
        if verb == "exec":
            return _execute(kubectl, request)
        if verb == "hold":
            Holder(kubectl, request, *sys.argv[1:]).run()
        elif verb == "remove":
            remove(kubectl, request["objects"], request["patience"])
        elif verb == "survey":
            print(json.dumps(_survey(kubectl, request)))
        else:
            print(*{"gap": _log_gap, "events": _events}[verb](kubectl, request), sep="\n")
    except (Away, Refusal, OSError) as error:
        print(error, file=sys.stderr)
        return _NOT_RUN if verb == "exec" else 1
    return 0


def _survey(kubectl: Kubectl, request: Json) -> Json:
    """The workload and the ConfigMaps that it names, and the context that it is in."""
    with suppress(Away):  # inside a cluster there is none
        kubectl.context = kubectl.context or kubectl("config", "current-context").strip()
    kind, name = request["kind"], request["name"]
    workload = json.loads(kubectl("get", kind.lower(), "--output=json", "--", name))
    kubectl.namespace = workload["metadata"]["namespace"]
    lacking = kubectl.lacking(_NEEDS) if request["is_first"] else []
    if lacking:
        raise Refusal(
            f"this user may not {', '.join(lacking)} in the namespace {kubectl.namespace}. "
            "Ask for the Role in plans/kubernetes/role.yaml."
        )
    found = (kubectl.get("ConfigMap", each) for each in sorted({*_configmaps(workload["spec"])}))
    return {
        "context": kubectl.context,
        "workload": workload,
        "configmaps": {each["metadata"]["name"]: each for each in found if each},
    }


def _configmaps(value: Any) -> Iterator[str]:
    """The names of the ConfigMaps that any part of a spec refers to."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if key in ("configMap", "configMapRef", "configMapKeyRef") and isinstance(inner, dict):
            yield inner["name"]
        elif isinstance(inner, (dict, list)):
            yield from _configmaps(inner)


def _execute(kubectl: Kubectl, request: Json) -> int:
    """Variables go in on standard input: the words of an exec are in the cluster's audit log."""
    names = [name for name in request["variables"] if name in os.environ]
    script = "".join(f"export {name}={_on_one_line(os.environ[name])};" for name in names)
    reads = ("sh", "-c", 'n="\n"; IFS= read -r line; eval "$line"; unset n line; exec "$@"', "sh")
    words = ("exec", "--stdin", f"--container={request['container']}", request["pod"], "--")
    argv = kubectl.argv(*words, *reads, *request["argv"])
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as client:
        assert client.stdin and client.stderr
        with suppress(BrokenPipeError):
            client.stdin.write(os.fsencode(f"{script}\n"))
        for line in client.stderr:
            sys.stderr.buffer.write(line.partition(b"command terminated with exit code")[0])
        code = client.wait()
    return {1: _NOT_RUN, _FAILED_INSIDE: 1}.get(code, code)  # 1 is the client's own failure


def _on_one_line(value: str) -> str:
    return "'" + value.replace("'", "'\\''").replace("\n", "'\"$n\"'") + "'"


def _events(kubectl: Kubectl, request: Json) -> Iterator[str]:
    """What the cluster knows of why a copy is as it is, and the logs of what failed beside it."""
    pod = kubectl.get("Pod", request["pod"])
    if pod is None:
        return
    status = pod.get("status", {})
    for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        ended, name = each["state"].get("terminated"), each["name"]
        if ended and ended["exitCode"] and name != request["container"]:
            with suppress(Away, Refusal):
                yield kubectl("logs", request["pod"], f"--container={name}", "--tail=50")
        if ended and (ended["exitCode"] or name == request["container"]):
            yield f"(Kubernetes: {name} ended with {ended.get('reason')}, exit {ended['exitCode']})"
    about = f"?fieldSelector=involvedObject.uid%3D{pod['metadata']['uid']}"
    for event in json.loads(kubectl("get", "--raw", kubectl.path("Event") + about))["items"]:
        yield f"(Kubernetes: {event.get('type')} {event.get('reason')}: {event.get('message')})"


def _log_gap(kubectl: Kubectl, request: Json) -> Iterator[str]:
    """A node does not say when it has rotated a log, so this goes by the time of its first line."""
    name = request["container"]
    statuses = (kubectl.get("Pod", request["pod"]) or {}).get("status", {})
    states = (
        each["state"] for each in statuses.get("containerStatuses", ()) if each["name"] == name
    )
    started = next((how.get("startedAt") for state in states for how in state.values()), None)
    first = kubectl(
        "logs", request["pod"], f"--container={name}", "--timestamps", "--limit-bytes=40"
    )
    if started and first:
        began, logged = (datetime.strptime(t[:19], "%Y-%m-%dT%H:%M:%S") for t in (started, first))
        if (logged - began).total_seconds() > _FIRST_LINE_WITHIN:
            yield "its first line is long after its start, so the node may have rotated it"
