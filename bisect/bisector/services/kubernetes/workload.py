"""A workload as it was found, and its pod's spec under a boot's flips."""

import copy
import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml

from bisector.editing.document import EditError
from bisector.model.container import POD_SPEC, Container, ContainerEdit, configmap_file

Json = dict[str, Any]

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_OWN_TOGGLES = {"image": "image", "command": "flag", "args": "flag", "env": "env"}
# Volumes that belong to one pod, or that nothing can write to.
_PRIVATE = {"emptyDir", "ephemeral", "configMap", "secret", "projected", "downwardAPI", "image"}


class Unsupported(Exception):
    """Why no faithful or harmless copy of a workload can be made."""


def parts(value: Any, *keys: str) -> Iterator[Json]:
    """Every mapping that stands under one of these keys, however deep."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if key in keys and isinstance(inner, dict):
            yield inner
        elif isinstance(inner, dict | list):
            yield from parts(inner, *keys)


def all_containers(spec: Json) -> list[Json]:
    """A pod's containers, with those that come first."""
    return [*spec.get("initContainers", ()), *spec["containers"]]


def lasting_volumes(spec: Json) -> list[str]:
    """The volumes that outlive a pod, and that others may be using."""
    return [each["name"] for each in spec.get("volumes", ()) if not _PRIVATE & each.keys()]


@dataclass(frozen=True)
class Workload:
    """A Deployment, StatefulSet, DaemonSet or Pod, with the ConfigMaps that it names."""

    whole: Json
    configmaps: Mapping[str, Json]
    named: str = ""  # the container that the plan names

    @property
    def kind(self) -> str:
        """Such as Deployment."""
        return str(self.whole["kind"])

    @property
    def title(self) -> str:
        """Such as deployment/vllm."""
        return f"{self.kind.lower()}/{self.whole['metadata']['name']}"

    @property
    def template(self) -> Json:
        """What its pods are made from."""
        return self.whole if self.kind == "Pod" else dict(self.whole["spec"]["template"])

    @property
    def spec(self) -> Json:
        """Its pods' spec."""
        return dict(self.template["spec"])

    @cached_property
    def container_name(self) -> str:
        """The container that is toggled. Raises Unsupported if that is not clear."""
        names = [each["name"] for each in self.spec["containers"]]
        usual = self.template.get("metadata", {}).get("annotations", {}).get(_DEFAULT_CONTAINER)
        name = self.named or usual or (names[0] if len(names) == 1 else "")
        if name not in names:
            raise Unsupported(f"its containers are {', '.join(names)}. Name one as `container`.")
        return str(name)

    def main(self, spec: Json) -> Json:
        """The toggled container, in a spec."""
        own: Json = next(each for each in spec["containers"] if each["name"] == self.container_name)
        return own

    def container(self) -> Container:
        """Its container as toggles see it. What the image adds is not known."""
        own = self.main(self.spec)
        files = {
            configmap_file(name, key): text
            for name, configmap in self.configmaps.items()
            for key, text in configmap.get("data", {}).items()
        }
        binary = {name: each.get("binaryData") for name, each in self.configmaps.items()}
        meaning = json.dumps([self.spec, files, binary], sort_keys=True)
        return Container(
            own["image"],
            own["image"],
            tuple(own.get("command", ())),
            tuple(own.get("args", ())),
            {
                **self._from_configmaps(own),
                **{e["name"]: self._value(e) for e in own.get("env", ())},
            },
            fingerprint=hashlib.sha256(meaning.encode()).hexdigest(),
            documents={POD_SPEC: yaml.safe_dump(self.spec, width=2**20), **files},
        )

    def _data(self, name: str) -> Mapping[str, str]:
        return dict(self.configmaps.get(name, {}).get("data", {}))

    def _from_configmaps(self, container: Json) -> dict[str, str]:
        return {
            source.get("prefix", "") + key: value
            for source in container.get("envFrom", ())
            for key, value in self._data(source.get("configMapRef", {}).get("name", "")).items()
        }

    def _value(self, variable: Json) -> str:
        source = variable.get("valueFrom", {})
        if named := source.get("configMapKeyRef"):
            return self._data(named["name"]).get(named["key"], "(from a ConfigMap)")
        if source:
            return "(from a Secret)" if "secretKeyRef" in source else "(from the pod's fields)"
        return str(variable.get("value", ""))

    def edited_spec(self, edit: ContainerEdit) -> Json:
        """The pod's spec with a boot's flips. Raises EditError if they cannot be made."""
        text, found = edit.documents.get(POD_SPEC), self.main(self.spec)
        spec: Json = yaml.safe_load(text) if text else copy.deepcopy(self.spec)
        if all(each.get("name") != self.container_name for each in spec.get("containers", ())):
            raise EditError(f"this would leave no container named {self.container_name}.")
        own = self.main(spec)
        for key, toggle in _OWN_TOGGLES.items():
            if own.get(key) != found.get(key):
                raise EditError(f"`{key}` is not changed as a field. Use the toggle `{toggle}`.")
        if edit.command is not None and not (found.get("command") or found.get("args")):
            raise EditError(
                "the container has no `command` or `args`, so a flag would take the place of its "
                "image's own, which is not known. Write those into the workload."
            )
        changed = {"image": edit.image, "command": edit.entrypoint, "args": edit.command}
        for key, value in changed.items():
            if value is not None:
                own[key] = value if isinstance(value, str) else list(value)
        if edit.environment:
            own["env"] = self._edited_env(own, edit.environment)
        return spec

    def _edited_env(self, container: Json, flips: Mapping[str, str | None]) -> list[Json]:
        for name in flips.keys() & self._from_configmaps(container).keys():
            if flips[name] is None:
                raise EditError(
                    f"{name} comes from a ConfigMap, and cannot be unset. Give a value."
                )
        found = container.get("env", [])
        flipped: Json = {name: {"name": name, "value": value} for name, value in flips.items()}
        added = [flipped[name] for name in flips if all(each["name"] != name for each in found)]
        # A variable sees only those before it. So each keeps its place, and a new one comes first
        # unless it refers to others.
        last = [each for each in added if "$(" in (each["value"] or "")]
        first = [each for each in added if each not in last]
        edited = (*first, *(flipped.get(each["name"], each) for each in found), *last)
        return [{**each} for each in edited if flips.get(each["name"], "") is not None]

    def written(self, variables: Collection[str]) -> list[str] | None:
        """Those of the variables whose values the spec writes out, which makes them no Secret.

        None if the container's processes would not show its words as written, or might show a
        Secret, or cannot be told from others' processes.
        """
        own, spec = self.main(self.spec), self.spec
        words = " ".join([*own.get("command", ()), *own.get("args", ())])
        env = {each["name"]: each for each in own.get("env", ()) if each["name"] in variables}
        values = {name: each.get("value", "") for name, each in env.items()}
        has_secrets = any(parts(spec, "secretKeyRef", "secretRef", "secret", "csi"))
        is_filled_in = "$(" in f"{words} {values}" or (has_secrets and {*"$`"} & {*words})
        if is_filled_in or spec.get("shareProcessNamespace") or spec.get("hostPID"):
            return None
        literal = [name for name, each in env.items() if "valueFrom" not in each]
        return [name for name in variables if name in (*literal, *re.findall(r"(\w+)=", words))]

    def edited_data(self, name: str, edit: ContainerEdit) -> dict[str, str]:
        """Those of a ConfigMap's keys that a boot changes, with their new texts."""
        named = {key: configmap_file(name, key) for key in self._data(name)}
        return {key: edit.documents[file] for key, file in named.items() if file in edit.documents}
