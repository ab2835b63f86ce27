"""Writes a fix as strategic merge patches, for `kubectl patch` or Kustomize."""

import re
from typing import Any

import yaml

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
        else:
            patch[key] = new
    return patch


def _merged(before: list[Json], after: list[Json], key: str) -> list[Json]:
    old, new = ({item[key]: item for item in items} for items in (before, after))
    # A merge may reorder variables that refer to each other, and finds only one item of a name.
    refers = any("$(" in item.get("value", "") for item in after)
    if refers or len(old) < len(before) or len(new) < len(after):
        return [*after, {"$patch": "replace"}]
    changed = (name for name in new if new[name] != old.get(name))
    return [
        *({key: name, **_difference(old.get(name, {}), new[name])} for name in changed),
        *({key: name, "$patch": "delete"} for name in old if name not in new),
    ]


class _Dumper(yaml.SafeDumper):
    """Quotes whatever kubectl could take for a number or a boolean, such as 1e-5 or n."""


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    is_doubtful = re.fullmatch(r"[-+.]*\d.*|[yYnN]", text)
    style = "|" if "\n" in text else '"' if is_doubtful else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def as_yaml(patch: Json) -> str:
    """A patch as the text of its file."""
    return yaml.dump(patch, Dumper=_Dumper, sort_keys=False)
