"""Writes a fix as strategic merge patches, for `kubectl patch` or Kustomize."""

from typing import Any

from bisector.model.container import ContainerEdit
from bisector.services.kubernetes.workload import Json, Workload

# The lists of a pod's spec that a patch merges into, each by this key. Any other is replaced.
_MERGED_BY = {
    **dict.fromkeys(("containers", "initContainers", "volumes", "env", "imagePullSecrets"), "name"),
    **dict.fromkeys(("resourceClaims", "schedulingGates"), "name"),
    "volumeMounts": "mountPath",
    "volumeDevices": "devicePath",
    "ports": "containerPort",
    "hostAliases": "ip",
    "topologySpreadConstraints": "topologyKey",
}


def patches(workload: Workload, edit: ContainerEdit) -> list[Json]:
    """A patch for each object that an edit changes: its ConfigMaps, and then the workload."""
    namespace = workload.whole["metadata"]["namespace"]

    def patch(version: str, kind: str, name: str, **content: Any) -> Json:
        metadata = {"name": name, "namespace": namespace}
        return {"apiVersion": version, "kind": kind, "metadata": metadata, **content}

    edited = {name: workload.edited_data(name, edit) for name in workload.configmaps}
    found = [patch("v1", "ConfigMap", name, data=data) for name, data in edited.items() if data]
    if spec := _difference(workload.spec, workload.edited_spec(edit)):
        spec = spec if workload.kind == "Pod" else {"template": {"spec": spec}}
        name = workload.whole["metadata"]["name"]
        found.append(patch(workload.whole["apiVersion"], workload.kind, name, spec=spec))
    return found


def _difference(before: Json, after: Json) -> Json:
    patch: Json = dict.fromkeys(key for key in before if key not in after)
    for key, new in after.items():
        old = before.get(key)
        if new == old or (old is None and new == []):
            continue
        if isinstance(new, dict) and isinstance(old, dict):
            patch[key] = _difference(old, new)
        elif isinstance(new, list) and isinstance(old, list) and key in _MERGED_BY:
            patch[key] = _merged(old, new, _MERGED_BY[key])
            if key == "env":  # a new variable would go first, before any that it refers to
                patch |= _order(old, new)
        else:
            patch[key] = new
    return patch


def _merged(before: list[Json], after: list[Json], key: str) -> list[Json]:
    old, new = ({item[key]: item for item in items} for items in (before, after))
    changed = (name for name in new if new[name] != old.get(name))
    return [
        *({key: name, **_difference(old.get(name, {}), new[name])} for name in changed),
        *({key: name, "$patch": "delete"} for name in old if name not in new),
    ]


def _order(before: list[Json], after: list[Json]) -> Json:
    known = {each["name"] for each in before}
    refers = any("$(" in each.get("value", "") for each in after if each["name"] not in known)
    return {"$setElementOrder/env": [{"name": each["name"]} for each in after]} if refers else {}
