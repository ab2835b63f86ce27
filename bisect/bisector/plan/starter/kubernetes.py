"""Reads a Kubernetes workload, for drafting a plan."""

from dataclasses import dataclass, replace

from bisector.hosts.reader import Reader
from bisector.model.errors import HostError, UsageError
from bisector.plan.starter.compose import ContainerService
from bisector.remote.kubernetes.kubectl import Kubectl
from bisector.services.kubernetes.manager import Kubernetes, workload_named
from bisector.services.kubernetes.workload import Workload

FORWARDED = "${{ replica.port }}"


@dataclass(frozen=True)
class PodService(ContainerService):
    """A workload's container. Whichever of its ports is asked for is the one to forward."""

    workload: Workload
    context: str

    def published(self, port: str) -> str:
        return FORWARDED

    @property
    def declared_port(self) -> str:
        """The first port that the container lists, if it lists any."""
        listed = self.workload.main(self.workload.spec).get("ports", ())
        return next((str(each["containerPort"]) for each in listed), "")


def read_workload(
    reader: Reader, folder: str, named: str, namespace: str, container: str | None
) -> PodService:
    """Asks the cluster. Raises UsageError if there is no such workload, or it cannot be copied."""
    try:
        kind, name = workload_named(named)
    except ValueError as error:
        raise UsageError(f"--kubernetes cannot be {named!r}. {error}") from None
    manager = Kubernetes(name, kind, name, folder, container or "", kubectl=Kubectl("", namespace))
    try:
        found = manager.survey(reader)
    except HostError as error:
        raise UsageError(str(error).replace("as `container`", "with --service")) from None
    own = {
        each["name"]
        for each in manager.found.main(manager.found.spec).get("env", ())
        if "valueFrom" in each
    }
    literal = {name: value for name, value in found.environment.items() if name not in own}
    return PodService(
        name, replace(found, environment=literal), {}, manager.found, manager.kubectl.context
    )
