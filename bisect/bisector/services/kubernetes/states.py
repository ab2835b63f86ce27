"""Reads what has become of a copy: it runs, waits, has crashed, or met trouble of the cluster's."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from bisector.services.kubernetes.workload import Json
from bisector.services.service import Instance, Pending

_STARTING = ("ContainerCreating", "PodInitializing")
_CANNOT_PULL = ("ErrImageNeverPull", "InvalidImageName")
_PULL_FAILED = ("ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "ImageInspectError")
# How long a copy waits for room while others have some. No node that joins will lift a quota.
_FOR_QUOTA, _FOR_A_NODE = 15.0, 60.0
_FOR_A_BAR = 15.0  # and how long for a cluster that refuses even a copy with no flips
# Of all that keeps a runtime from starting a container, this is in the pod's own spec or image.
_OWN_START_ERROR = re.compile(r'exec: \\?"|exec format|OOM-killed|memory limit|not a directory')
_UNITS = {
    **{unit: Decimal(1000) ** n for n, unit in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)},
    **{f"{unit}i": Decimal(1024) ** n for n, unit in enumerate("KMGTPE", 1)},
}


def before_the_pod(status: Json) -> Instance:
    """The copy while its holder has not made the pod."""
    if status.get("refused"):
        return Instance(False)
    why = status.get("waiting", "it is being made")
    if status.get("is_barred"):
        return Instance(True, pending=Pending(why, gives_up_after=_FOR_A_BAR))
    return Instance(True, pending=Pending(why, _FOR_QUOTA if status.get("is_full") else None))


def instance_of(pod: Json | None, status: Json, container: str, is_forwarded: bool) -> Instance:
    """The copy, from its pod as the cluster shows it and the status that its holder keeps."""
    if pod is None or pod["metadata"]["uid"] != status["uid"]:
        return Instance(False, trouble="its pod was deleted")
    if trouble := next(_troubles(pod), ""):
        return Instance(False, trouble=trouble)
    shown, uid = pod.get("status", {}), status["uid"]
    first, main = shown.get("initContainerStatuses", []), shown.get("containerStatuses", [])
    ended = {each["name"]: each["state"].get("terminated") for each in (*first, *main)}
    sidecars = {c["name"] for c in pod["spec"].get("initContainers", ()) if "restartPolicy" in c}
    failed = (name for name, how in ended.items() if how and how["exitCode"])
    if ended.get(container) or any(name not in sidecars for name in failed):
        return Instance(False, uid)
    if pending := _pending(shown, [*first, *main], {each["name"] for each in first} - sidecars):
        return Instance(True, uid, pending=pending)
    own: Json = next((each for each in main if each["name"] == container), {})
    unready = "" if own.get("ready") else "the cluster does not call its container ready"
    if is_forwarded and not status.get("is_forwarded"):
        unready = f"its port is not forwarded: {status.get('dropped', 'not yet')}"
        # A server that is not listening yet ends a forward, but cannot keep one from opening.
        if "running" in own.get("state", {}) and not status.get("has_opened"):
            return Instance(True, uid, pending=Pending(unready, gives_up_after=_FOR_A_NODE))
    link = f"{status['drops']} {status.get('is_forwarded')}"
    return Instance(True, uid, unready=unready, link=link)


def _troubles(pod: Json) -> Iterator[str]:
    """What the cluster did to a pod, as opposed to what its containers did."""
    shown = pod.get("status", {})
    for condition in shown.get("conditions", ()):
        if condition["type"] == "DisruptionTarget" and condition["status"] == "True":
            yield f"its pod was evicted ({condition.get('message') or condition.get('reason')})"
    if pod["metadata"].get("deletionTimestamp"):
        yield "its pod was deleted"
    if shown.get("reason") or shown.get("phase") == "Unknown":
        yield f"its node gave it up ({shown.get('reason', 'Unknown')}: {shown.get('message', '')})"
    for each in (*shown.get("initContainerStatuses", ()), *shown.get("containerStatuses", ())):
        ended = each["state"].get("terminated", {})
        reason, said = ended.get("reason"), ended.get("message", "")
        if reason in ("Unknown", "ContainerStatusUnknown"):
            yield "its node lost its container"
        if reason in ("StartError", "ContainerCannotRun") and not _OWN_START_ERROR.search(said):
            yield f"its node could not start {each['name']} ({said})"
    for condition in shown.get("conditions", ()):
        if condition["type"] == "Ready" and condition.get("reason") == "NodeNotReady":
            yield "its node is not ready"


def _pending(shown: Json, containers: list[Json], steps: set[str]) -> Pending | None:
    """`steps` are the containers that must finish before the others start."""
    for condition in shown.get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition["status"] != "True":
            return Pending(f"no node has room: {condition.get('message', '')}", _FOR_A_NODE)
    for each in containers:
        waiting = each["state"].get("waiting", {})
        reason, said = waiting.get("reason"), waiting.get("message", "")
        if reason in (*_CANNOT_PULL, *_PULL_FAILED):
            why = f"the image {each['image']} cannot be pulled ({reason}: {said})"
            return Pending(why, gives_up_after=0.0 if reason in _CANNOT_PULL else _FOR_A_NODE)
        if reason and reason not in (*_STARTING, "CrashLoopBackOff"):
            return Pending(f"{reason}: {said}", gives_up_after=_FOR_A_NODE)
    reasons = [each["state"].get("waiting", {}).get("reason") for each in containers]
    running = {each["name"] for each in containers if "running" in each["state"]}
    if not running or ({*reasons} & {*_STARTING} and not running & steps):
        return Pending("its node is fetching its images and mounting its volumes")
    return None


def missing(found: Any, wanted: Any, shown: Any, path: str = "") -> Iterator[str]:
    """Each way in which a pod's spec lacks what a flip changed, from `found` to `wanted`."""
    if found == wanted:
        return
    if isinstance(wanted, dict | list):
        before, after, now = map(_by_key, (found, wanted, shown))
        for key in {**before, **after}:
            yield from missing(before.get(key), after.get(key), now.get(key), f"{path}.{key}")
    elif shown == found if wanted is None else not _holds(shown, wanted):
        yield f"the pod has {path[1:]} {'unset' if shown is None else shown}"


def _by_key(value: Any) -> Json:
    """The cluster adds items to a pod's lists, so those go by their names, if they have any."""
    if isinstance(value, list):
        names = (each.get("name") if isinstance(each, dict) else None for each in value)
        return {name or str(index): value[index] for index, name in enumerate(names)}
    return value if isinstance(value, dict) else {}


def _holds(shown: Any, wanted: Any) -> bool:
    """Whether a pod as the cluster shows it has a value, which it may have written another way."""
    amounts = [re.fullmatch(r"([\d.]+)([a-zA-Z]{0,2})", str(each)) for each in (shown, wanted)]
    if all(found and found[2] in _UNITS and found[1].count(".") < 2 for found in amounts):
        return len({Decimal(f"0{m[1]}") * _UNITS[m[2]] for m in amounts if m}) == 1
    return bool(shown == wanted or (shown is None and not wanted))
