"""The manager whose boots are copies of a workload's pod."""

import json
import re
import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from bisector.editing.document import EditError
from bisector.hosts.bundle import program
from bisector.hosts.reader import Reader
from bisector.model.container import POD_SPEC, Container, ContainerEdit
from bisector.model.errors import HostError
from bisector.model.place import Place
from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.schema import Keys
from bisector.remote.keeper.actions import Action, Exec, Kill, Probe, Spawn
from bisector.remote.keeper.layout import status_of
from bisector.remote.keeper.messages import ProcessSeen
from bisector.remote.kubernetes.kubectl import Kubectl
from bisector.services.container import ContainerManager, ContainerRestart, ObjectPatch
from bisector.services.kubernetes import states
from bisector.services.kubernetes.copies import Copy
from bisector.services.kubernetes.patches import as_yaml, patches
from bisector.services.kubernetes.workload import Json, Unsupported, Workload
from bisector.services.service import Environment, Instance, Pending, Service, ServiceContext

_ASKING = 30.0  # how long an answer is waited for, before the cluster counts as away
_PATIENCE = 60.0  # and how long one that is away is waited for, to remove a copy
_KINDS = {
    **dict.fromkeys(("deployment", "deploy"), "Deployment"),
    **dict.fromkeys(("statefulset", "sts"), "StatefulSet"),
    **dict.fromkeys(("daemonset", "ds"), "DaemonSet"),
    **dict.fromkeys(("pod", "po"), "Pod"),
}


@dataclass(frozen=True)
class Kubernetes(ContainerManager):
    """The manager `kubernetes: {workload: KIND/NAME}`."""

    keys: ClassVar[Keys] = {
        "kubernetes": schema.mapping(
            "A workload of which each boot is a copy. The workload itself is never written to.",
            {
                "workload": schema.text("Its kind and name, as in deployment/vllm."),
                "port": schema.whole("The pod's port that ${{ replica.port }} is forwarded to."),
                "namespace": schema.text("Default: that of the context."),
                "context": schema.text("Default: the kubeconfig's current one."),
                "container": schema.text("The container to toggle, if the pod has several."),
                "writable": schema.names("Persistent or host volumes that a copy may write to."),
                "priority_class": schema.text("The PriorityClass of a copy. Default: none."),
            },
            required=["workload"],
        )
    }
    owned = True
    is_copy = True

    name: str  # the plan's for it
    kind: str
    workload: str
    dir: str = "."
    container: str = ""
    port: int | None = None
    local_port: str = ""
    writable: tuple[str, ...] = ()
    priority_class: str = ""
    # These two are shared by all that `for_restart` makes of one manager.
    kubectl: Kubectl = field(default_factory=lambda: Kubectl("", ""), compare=False)
    _found: list[Workload] = field(default_factory=list, compare=False, repr=False)
    token: str = field(default_factory=lambda: secrets.token_hex(4), compare=False)
    edit: ContainerEdit = field(default_factory=ContainerEdit)

    @classmethod
    def read(cls, entry: Field, context: ServiceContext) -> Self:
        own = entry["kubernetes"]
        entry.refuse(["drain", "undrain"], "has no use, since no user reaches a copy")
        entry.refuse(["launch", "log"], "names a file of the host, which a copy does not see")
        kind, name = own["workload"].parsed(workload_named) or ("", "")
        forwarded = entry.variables.template("${{ replica.port }}", own.spot)
        return cls(
            context.name,
            kind,
            name,
            context.dir,
            own["container"].parsed(_name) or "",
            own["port"].whole(1, 65535),
            forwarded.plain() if forwarded else "",
            tuple(item.text() or "" for item in own["writable"].each()),
            own["priority_class"].filled() or "",
            Kubectl(own["context"].filled() or "", own["namespace"].parsed(_name) or ""),
        )

    @property
    def pod(self) -> str:
        """The name of its copy."""
        return f"{self.workload[:35].replace('.', '-').rstrip('-')}-bisect-{self.token}"

    @property
    def found(self) -> Workload:
        """The workload as `survey` found it."""
        return self._found[0]

    @property
    def _copy(self) -> Copy:
        return Copy(self.found, self.pod, self.port, self.writable, self.priority_class)

    @property
    def _container(self) -> str:
        return self.found.container_name if self._found else self.container

    def _program(self, verb: str, label: str, timeout: float = 120.0, **more: object) -> Exec:
        where = {"context": self.kubectl.context, "namespace": self.kubectl.namespace}
        request = {"do": verb, **where, "pod": self.pod, "container": self._container, **more}
        return program("bisector.remote.kubernetes", request, self.dir, timeout, label)

    def _read(self, reader: Reader, is_first: bool) -> Workload:
        title = f"{self.kind.lower()}/{self.workload}"
        asked = {"kind": self.kind, "name": self.workload, "is_first": is_first}
        seen = reader.examine(
            self._program("survey", f"look at {title}", 120.0, **asked), keep=64 << 20
        )
        if seen.code != 0:
            raise HostError(f"On {reader.name}, {title}: {seen.problem or seen.errors.strip()}")
        shown = json.loads(seen.text)
        # From now on, someone's `kubectl config use-context` must not lead us elsewhere.
        self.kubectl.context = shown["context"]
        self.kubectl.namespace = shown["workload"]["metadata"]["namespace"]
        return Workload(shown["workload"], shown["configmaps"], self.container)

    def survey(self, reader: Reader) -> Container:
        self._found[:] = [workload := self._read(reader, is_first=True)]
        try:
            self._copy.check()
            return replace(workload.container(), remarks=tuple(self._copy.remarks()))
        except Unsupported as why:
            raise HostError(f"{workload.title} cannot be copied: {why}") from None

    def drift(self, reader: Reader) -> str:
        found = self.found
        try:
            now = self._read(reader, is_first=False).container()
        except (HostError, Unsupported) as error:
            is_gone = isinstance(error, Unsupported) or "(NotFound)" in str(error)
            now = Container("") if is_gone else found.container()
        if now.fingerprint == found.container().fingerprint:
            return ""
        return (
            f"{found.title} or a ConfigMap of it has changed since the campaign began. "
            "The copies keep to what was found then, so the answer is about that."
        )

    def check(self, edit: ContainerEdit) -> None:
        try:
            self._copy.check_spec(self.found.edited_spec(edit))
        except Unsupported as why:
            raise EditError(str(why)) from None

    def for_restart(self, restart: ContainerRestart) -> Self:
        return replace(self, edit=restart.edit or ContainerEdit())

    def image_id(self, reader: Reader, image: str) -> str:
        return image  # which node has which is the cluster's business

    def patches(self, edit: ContainerEdit) -> list[ObjectPatch]:
        workload, made = self.found, []
        for each in patches(workload, edit):
            kind, name = each["kind"].lower(), each["metadata"]["name"]
            command = self.kubectl.argv("patch", kind, name, "--patch-file")
            made.append(ObjectPatch(f"{kind}.{name}", as_yaml(each), command))
        if made and made[-1].name.startswith("configmap.") and self.kind != "Pod":
            made[-1] = replace(
                made[-1], then=self.kubectl.argv("rollout", "restart", workload.title)
            )
        return made

    def execute(self, program: Exec) -> Exec:
        sent = self._program("exec", program.label, argv=program.argv, variables=[*program.env])
        return replace(sent, env=program.env, timeout=program.timeout)

    def describe(self) -> tuple[str, ...]:
        forward = f", and forward 127.0.0.1:{self.local_port} to its {self.port}" * bool(self.port)
        return (
            "kubectl delete the last copy",
            f"kubectl create a copy of the pod of {self.kind.lower()}/{self.workload}{forward}",
        )

    def observes(self, service: Service) -> str:
        return (
            f"Nothing of {self.kind.lower()}/{self.workload} is written to. Each copy is deleted, "
            "and seen to be gone. If bisect is lost, the cluster removes them within the lease."
        )

    def lock(self, reader: Reader, place: Place) -> str:
        return f"the pod {self.pod}"

    def stop(self, service: Service, ready: tuple[Probe, ...]) -> tuple[Action, ...]:
        copy = self._copy
        configmaps = (("ConfigMap", name) for name in copy.configmap_names.values())
        objects = [("Pod", self.pod), *configmaps, ("Job", self.pod)]
        patience = _PATIENCE + copy.pod(ContainerEdit())["spec"]["terminationGracePeriodSeconds"]
        label = f"kubectl delete pod {self.pod}"
        remove = self._program("remove", label, 3 * patience, objects=objects, patience=patience)
        return (Kill(self.name, 2.0), remove)

    def start(
        self, service: Service, ready: tuple[Probe, ...], env: Environment
    ) -> tuple[Action, ...]:
        copy, forward = self._copy, f"{self.local_port}:{self.port}" * bool(self.port)
        made = {
            "pod": copy.pod(self.edit),
            "configmaps": copy.configmaps(self.edit),
            "as_found": copy.pod(ContainerEdit()),
            "live_class": self.found.spec.get("priorityClassName"),
        }
        hold = self._program("hold", "make a copy", 0.0, job=copy.job(), forward=forward, **made)
        return (Spawn(self.name, hold, reports=True),)

    def _status(self, reader: Reader, custody: str) -> Json:
        return dict(json.loads(reader.file(status_of(custody, self.name)).data or "{}"))

    def _shown(self, reader: Reader) -> Json | str | None:
        """The pod as the cluster has it, or why that is not known."""
        argv = self.kubectl.argv("get", "--raw", self.kubectl.path("Pod", self.pod))
        seen = reader.examine(Exec(tuple(argv), self.dir, timeout=_ASKING), keep=16 << 20)
        if seen.code == 0:
            return dict(json.loads(seen.text))
        return None if "(NotFound)" in seen.errors else seen.problem or seen.errors.strip()[-300:]

    def instance(self, reader: Reader, custody: str | None) -> Instance:
        status = self._status(reader, custody) if custody else {}
        if not (custody and reader.spawned(custody, self.name)):
            status = self._status(reader, custody) if custody else {}  # it may have just ended
            is_lost = status and not status.get("refused")
            return Instance(False, trouble="the process that held it has ended" * bool(is_lost))
        if "uid" not in status:
            return states.before_the_pod(status)
        pod = self._shown(reader)
        if isinstance(pod, str):
            return Instance(True, pending=Pending(f"the cluster does not answer ({pod})"))
        status = self._status(reader, custody)
        return states.instance_of(pod, status, self._container, bool(self.port))

    def log(self, custody: str | None) -> Exec | None:
        argv = self.kubectl.argv("logs", self.pod, f"--container={self._container}")
        return Exec(tuple(argv), self.dir, label=f"the log of {self.pod}") if custody else None

    def log_gap(self) -> Exec:
        return self._program("gap", f"the gaps in the log of {self.pod}")

    def facts(self, reader: Reader) -> Mapping[str, str]:
        where = f"{self.found.title} in {self.kubectl.namespace}"
        return {"copies of": where, "image": self.found.container().image}

    def last_words(self, reader: Reader, custody: str) -> str:
        if refused := self._status(reader, custody).get("refused"):
            return f"The cluster refused the copy: {refused}\n"
        return reader.examine(self._program("events", f"the events of {self.pod}")).text

    def processes(
        self, reader: Reader, variables: Sequence[str], unread: Collection[str] = ()
    ) -> list[ProcessSeen]:
        """From the pod's spec if the container has no shell, or its processes must not be read."""
        if not isinstance(pod := self._shown(reader), dict):
            return []
        admitted = Workload(pod, {}, self._container)
        if (written := admitted.written(variables)) is not None and (
            seen := super().processes(reader, variables, {*variables} - {*written})
        ):
            return seen
        shown = admitted.container()
        env = {name: value for name, value in shown.environment.items() if name in variables}
        return [ProcessSeen((*(shown.entrypoint or [shown.image]), *shown.command), env)]

    def lacks(self, reader: Reader, edit: ContainerEdit) -> str | None:
        pod = self._shown(reader) if POD_SPEC in edit.documents else None
        if not isinstance(pod, dict):
            return None
        found = self._copy.pod(ContainerEdit())["spec"]
        only_fields = ContainerEdit(documents={POD_SPEC: edit.documents[POD_SPEC]})
        wanted = self._copy.pod(only_fields)["spec"]
        if wanted == found:
            return "a copy does without that field"
        return next(states.missing(found, wanted, pod["spec"]), None)


def workload_named(text: str) -> tuple[str, str]:
    """The kind and name in a text such as deployment/vllm. Raises ValueError."""
    written, _, name = text.partition("/")
    word = written.lower().partition(".")[0]
    kind = _KINDS.get(word) or _KINDS.get(word.removesuffix("s"))
    if word.startswith(("leaderworkerset", "lws")):
        raise ValueError("A LeaderWorkerSet is not supported: its pods work only as a group.")
    if not (kind and re.fullmatch(r"[a-z0-9][a-z0-9.-]*", name)):
        raise ValueError("Give a deployment, statefulset, daemonset or pod, as in deployment/vllm.")
    return kind, name


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", text):
        raise ValueError("Give the name alone, as `kubectl get` shows it.")
    return text
