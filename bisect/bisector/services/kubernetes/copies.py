"""Makes the objects of one copy, which nothing selects and which can harm no shared volume."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from bisector.model.container import ContainerEdit
from bisector.services.kubernetes.workload import (
    Json,
    Unsupported,
    Workload,
    all_containers,
    lasting_volumes,
    parts,
)

LABEL = "bisect/copy"
_GRACE = 3  # seconds: nobody has a request in a copy, so it has nothing to finish
# What ties a pod to its place, to a balancer, or to a rank above other pods.
_DROPPED = (
    *("hostname", "subdomain", "setHostnameAsFQDN", "readinessGates", "ephemeralContainers"),
    *("priorityClassName", "priority", "preemptionPolicy", "activeDeadlineSeconds"),
)
# What would have it scraped as one of the workload's, or says that it has been injected already.
_NOT_ITS_OWN = re.compile(r"prometheus\.io/|kubectl\.kubernetes\.io/|cni\.|.*/(network-)?status$")
_A_LABEL = re.compile(r"metadata\.labels(?:\['(.*)'\])?")
_ROOT_CERTIFICATE = "kube-root-ca.crt"


@dataclass(frozen=True)
class Copy:
    """One replica's copy of a workload's pod. All its objects have its name, or begin with it."""

    workload: Workload
    name: str
    port: int | None
    writable: Collection[str]
    priority_class: str = ""

    def check(self) -> None:
        """Raises Unsupported unless a copy would be faithful and harmless."""
        workload, spec = self.workload, self.workload.spec
        labels = (*workload.whole["metadata"].get("labels", ()), *self._labels)
        if any(label.startswith("leaderworkerset.sigs.k8s.io/") for label in labels):
            raise Unsupported("it is part of a LeaderWorkerSet, whose pods work only as a group.")
        if workload.whole["spec"].get("volumeClaimTemplates"):
            raise Unsupported("it has volume claim templates, and a copy has no claim of its own.")
        if unknown := {*self.writable} - {each["name"] for each in spec.get("volumes", ())}:
            raise Unsupported(f"it has no volume {', '.join(sorted(unknown))}. Mend `writable`.")
        self.check_spec(spec)

    def check_spec(self, spec: Json) -> None:
        """The same, for what a flip may change too."""
        containers, kept = all_containers(spec), self._read_only(spec)
        if any(d["name"] in kept for each in containers for d in each.get("volumeDevices", ())):
            raise Unsupported("a block device cannot be read-only. Name it in `writable`, or not.")
        if any(claim.get("resourceClaimName") for claim in spec.get("resourceClaims", ())):
            raise Unsupported("it names a ResourceClaim, so a copy would share its live devices.")
        declared = [port["containerPort"] for c in containers for port in c.get("ports", ())]
        if spec.get("hostNetwork") and (self.port or next(iter(declared), None)) not in declared:
            raise Unsupported(
                "it is on its node's network and does not declare its port, so a copy could land "
                "beside it and be mistaken for it. List the port under the container's `ports`."
            )

    @property
    def _labels(self) -> Json:
        return dict(self.workload.template.get("metadata", {}).get("labels", {}))

    def _read_only(self, spec: Json) -> list[str]:
        return [name for name in lasting_volumes(spec) if name not in self.writable]

    @property
    def configmap_names(self) -> dict[str, str]:
        """The name of each ConfigMap's copy. All are copied, so that no edit reaches a boot."""
        names = (name for name in self.workload.configmaps if name != _ROOT_CERTIFICATE)
        return {name: f"{self.name}-{number}" for number, name in enumerate(names)}

    def _metadata(self, name: str) -> Json:
        return {"name": name, "labels": {LABEL: self.name}}

    def configmaps(self, edit: ContainerEdit) -> list[Json]:
        """The copies of its ConfigMaps."""
        return [
            {
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": self._metadata(own),
                "data": {**found.get("data", {}), **self.workload.edited_data(name, edit)},
                "binaryData": found.get("binaryData", {}),
            }
            for name, own in self.configmap_names.items()
            for found in [self.workload.configmaps[name]]
        ]

    def pod(self, edit: ContainerEdit) -> Json:
        """The pod. Its containers are never started again, so that a crash stays to be seen."""
        spec = {k: v for k, v in self.workload.edited_spec(edit).items() if k not in _DROPPED}
        if self.workload.kind == "Pod":  # the scheduler chose that
            spec.pop("nodeName", None)
        grace = spec.get("terminationGracePeriodSeconds", 30)
        spec["terminationGracePeriodSeconds"] = grace if self.writable else min(grace, _GRACE)
        spec["restartPolicy"] = "Never"
        spec |= {"priorityClassName": self.priority_class} if self.priority_class else {}
        for named in parts(spec, "configMap", "configMapRef", "configMapKeyRef"):
            named["name"] = self.configmap_names.get(named["name"], named["name"])
        self._make_harmless(spec)
        notes = self._annotations | dict(self._stand_in_for_labels(spec))
        metadata = {**self._metadata(self.name), "annotations": notes}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    @property
    def _annotations(self) -> Json:
        found = self.workload.template.get("metadata", {}).get("annotations", {})
        return {key: text for key, text in found.items() if not _NOT_ITS_OWN.match(key)}

    def _stand_in_for_labels(self, spec: Json) -> Iterator[tuple[str, str]]:
        """Has what reads the pod's labels read annotations that say the same, and gives those."""
        whole = "\n".join(f'{key}="{text}"' for key, text in sorted(self._labels.items()))
        for number, source in enumerate(parts(spec, "fieldRef")):
            if label := _A_LABEL.fullmatch(source.get("fieldPath", "")):
                source["fieldPath"] = f"metadata.annotations['bisect/label-{number}']"
                yield (
                    f"bisect/label-{number}",
                    self._labels.get(label[1], "") if label[1] else whole,
                )

    def _make_harmless(self, spec: Json) -> None:
        kept = self._read_only(spec)
        for volume in (each for each in spec.get("volumes", ()) if each["name"] in kept):
            # Or the node would mount it for writing, and `fsGroup` would chown it.
            for source in parts(volume, *volume.keys() - {"hostPath", "gitRepo"}):
                source["readOnly"] = True
        for container in all_containers(spec):
            for mount in container.get("volumeMounts", ()):
                if mount["name"] in kept:
                    mount["readOnly"] = True
            for port in () if spec.get("hostNetwork") else container.get("ports", ()):
                port.pop("hostPort", None)

    def job(self) -> Json:
        """The Job that owns the rest. It runs no pod, and goes at its deadline."""
        idle = {"name": "none", "image": self.workload.container().image}
        template = {"spec": {"restartPolicy": "Never", "containers": [idle]}}
        return {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": self._metadata(self.name),
            "spec": {"parallelism": 0, "ttlSecondsAfterFinished": 0, "template": template},
        }

    def remarks(self) -> Iterator[str]:
        """What a copy asks of the cluster, and how it differs from the workload's own pods."""
        spec, title = self.workload.spec, self.workload.title
        asks = []
        for each in spec["containers"]:
            resources = each.get("resources", {})
            amounts = {**resources.get("limits", {}), **resources.get("requests", {})}
            asks += [f"{amount} {what} for {each['name']}" for what, amount in amounts.items()]
        yield (
            f"Each copy of {title} asks the cluster for {', '.join(asks) or 'no set resources'}. "
            f"It is a pod, a Job that runs nothing, and {len(self.configmap_names)} ConfigMap(s)."
        )
        if kept := self._read_only(spec):
            yield f"These volumes are read-only in a copy: {', '.join(kept)}. See `writable`."
        if self.writable:
            yield f"A copy may write to {', '.join(self.writable)}, and that is not put back."
        yield (
            "A copy has none of the workload's labels, so no Service, autoscaler or network policy "
            "selects it by those. A router that takes every pod of the namespace, as vLLM's may "
            "with no label selector, would still find it."
        )
        if any(parts(spec, "labelSelector")):
            yield "Its affinity or spread rules name labels, and may keep it off the live nodes."
        if notes := ", ".join(self._annotations):
            yield f"A copy keeps the annotations {notes}. See that none of them brings it traffic."
        shared = [key for key in ("hostNetwork", "hostIPC", "hostPID") if spec.get(key)]
        shared += ["privileged"] * any(c.get("privileged") for c in parts(spec, "securityContext"))
        if shared:
            yield f"A copy is not kept apart from what is live on its node: {', '.join(shared)}."
        yield (
            "Images and Secrets are not read. A variable that comes from the image, or from a "
            "Secret by `envFrom`, shows as unset, and can be given a value but not removed."
        )
