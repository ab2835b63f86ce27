"""Drafts a plan from a script, a unit, a Compose file or a config file, and those that it names."""

import posixpath
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace

from bisector.editing.config.file import ConfigFile
from bisector.editing.config.listing import settings
from bisector.editing.document import Document, EditError
from bisector.editing.script.launch import LaunchScript
from bisector.editing.unit.files import is_unit
from bisector.editing.unit.launch import UnitLaunch
from bisector.model.container import Container
from bisector.model.errors import UsageError
from bisector.parsing.limits import safe_name
from bisector.plan.starter import compose, risks, scripts, switches, units
from bisector.plan.starter.command import ServerCommand
from bisector.plan.starter.comparison import Comparison
from bisector.plan.starter.compose import ContainerService, ServiceCommand
from bisector.plan.starter.daemons import Daemon, daemon_named, ready_check
from bisector.plan.starter.draft import Draft, Form, Offer
from bisector.plan.starter.endpoint import Endpoint
from bisector.plan.starter.kubernetes import PodService
from bisector.plan.starter.machine import File, Machine
from bisector.plan.starter.placeholders import VALUE, unfilled
from bisector.plan.starter.profile import Profile, ProfileChoice
from bisector.plan.starter.suspects import Suspects, find_release, release_in_tag
from bisector.plan.starter.units import FoundUnit

_CONFIG_PATH = re.compile(
    r"(?<![\w$}./-])[\w./-]*\.(?:conf|cfg|cnf|ini|toml|ya?ml|env|properties|options)(?![\w.])"
)
_COMMENT = re.compile(r"(?m)(?:^|\s)#.*")
_PORT = re.compile(
    r"""(?:(?<![\w-])(?:--)?(?:port|listen|bind)|(?<!\w)(?:HTTP_|SERVER_|APP_)?PORT)
    ["']?[ \t=:]+["']?(?:\$\{\w+:-|[\w.*]*:)?(\d{2,5})(?![\d.])""",
    re.VERBOSE,
)
# `-p` means other things too, so only a likely port counts. Docker's is `[ADDRESS:]PORT:INNER`.
_SHORT_PORT = re.compile(
    r"""(?<!\S)-p[ \t]*["']?(?:\$\{\w+:-|\d+(?:\.\d+){3}:)?"""
    r"(80|443|[1-9]\d{3}|[1-6]\d{4})(?![\w./-])"
)


def draft_from(
    machine: Machine,
    source: str,
    good: File | None,
    choice: ProfileChoice,
    service: str | None = None,
) -> Draft:
    """Drafts a plan for a source. With `good`, the toggles are the differences from that copy.

    `service` picks one of a Compose file's.
    """
    file, unit = _find(machine, source)
    name = safe_name(unit.name if unit else file.name.strip(".").split(".")[0] or "service")
    draft = Draft(name, source, file.folder)
    drafter = _Drafter(machine, draft)
    if services := [] if unit else compose.services_in(machine, file):
        chosen = compose.choose(services, service, choice)
        if services[1:] and service is None:
            draft.remarks.append(f"{chosen.name} is taken for the server; --service names another.")
        drafter.compose(file, chosen)
    elif service is not None:
        raise UsageError(f"{source} is not a Compose file, so --service has no use. Remove it.")
    elif unit:
        unit = drafter.as_loaded(unit)
        file = unit.file
        drafter.unit(unit)
    elif scripts.is_script(file):
        drafter.script(file)
    else:
        drafter.config(file)
    drafter.finish(choice, with_suspects=good is None)
    if good:
        _compare(draft, file, good, unit)
    elif not draft.toggles:
        draft.remarks.append(f"{source} has no on/off setting that could be made a live toggle.")
    return draft


def draft_from_workload(
    machine: Machine, service: PodService, folder: str, choice: ProfileChoice
) -> Draft:
    """Drafts a plan for copies of a Kubernetes workload's pod."""
    workload = service.workload
    draft = Draft(safe_name(service.name), workload.title, folder)
    drafter = _Drafter(machine, draft)
    drafter.pod(service)
    drafter.finish(choice, with_suspects=True)
    port = draft.port or service.declared_port
    where = {"namespace": workload.whole["metadata"]["namespace"], "context": service.context}
    where |= {"container": workload.named, "port": port}
    draft.manager = {
        "kubernetes": {"workload": workload.title, **{k: v for k, v in where.items() if v}}
    }
    if not port:
        draft.manager_doubt = "add `port`, the one on which the pod serves"
    return draft


def _find(machine: Machine, source: str) -> tuple[File, FoundUnit | None]:
    file = machine.read(source) if "/" in source or "." in source else machine.read_if_text(source)
    if file:
        return file, units.from_file(machine, file) if is_unit(file.document) else None
    found = None if "/" in source else units.named(machine, source)
    if found is None:
        raise UsageError(
            f"There is no file or systemd unit named {source}. Check the name, or give --ssh "
            "if it is on another host."
        )
    return found.file, found


def _compare(draft: Draft, bad: File, good: File, unit: FoundUnit | None) -> None:
    draft.offers.clear()
    draft.left_out.clear()
    comparison = Comparison(draft, bad.seen_from(draft.folder), bad.document, good.document)
    if unit:
        comparison.unit(unit.whole.name)
    elif scripts.is_script(bad):
        comparison.script(draft.launch.get("command") if draft.launch else None)
    else:
        comparison.config(bad.path)
    if not draft.offers and not draft.left_out:
        raise UsageError(
            f"{bad.path} and {good.path} have the same settings, so the cause is not among them. "
            "Leave out --good to try each switch."
        )


class _Drafter:
    """Fills in a draft: first by the method for the kind of source, then by `finish`."""

    def __init__(self, machine: Machine, draft: Draft) -> None:
        self._machine = machine
        self._draft = draft
        self._command: ServerCommand | None = None
        self._daemon: Daemon | None = None
        self._pinned: set[str] = set()
        self._configs: set[str] = set()
        self._service: ContainerService | None = None

    def as_loaded(self, unit: FoundUnit) -> FoundUnit:
        """The unit that systemd runs, which an edit of a mere copy would never reach."""
        loaded, name, file = units.loaded_from(self._machine, unit), unit.whole.name, unit.file
        if loaded == "":
            self._draft.manager_doubt = f"install {name}, which systemd does not know"
        elif loaded and not self._machine.same_file(loaded, file.path):
            self._draft.remarks.append(
                f"systemd loads {name} from {loaded} (its FragmentPath), and not from "
                f"{file.path}. The plan is drafted from the file that it loads."
            )
            return units.named(self._machine, name) or unit
        return unit

    def unit(self, unit: FoundUnit) -> None:
        draft, file = self._draft, unit.file
        paths = (posixpath.join(unit.folder or "/", word) for word in unit.command[:3])
        named = filter(None, map(self._machine.read_if_text, paths))
        script = next(filter(scripts.is_script, named), None)
        draft.folder = unit.folder or (script or file).folder
        self._pinned |= risks.pinned(file.document.text)
        self._managed_by(unit)
        if script:
            self._launch(script, unit.variables)
        else:
            self._exec_start(unit)
        self._environment_of(unit)
        self._follow(" ".join([*unit.command, *map("=".join, unit.variables.items())]))

    def script(self, file: File) -> None:
        draft, unit = self._draft, units.running(self._machine, file)
        self._launch(file, unit.variables if unit else {})
        start = scripts.run_line(file, folder=draft.folder)
        if unit:
            self._managed_by(unit)
            self._environment_of(unit)
        elif draft.launch and scripts.detaches(file.document, draft.launch.get("command")):
            draft.manager = {"commands": {"start": start, "stop": unfilled("stop")}}
            draft.manager_doubt = "give the command that stops the server, under `stop`"
        else:
            self._started_by_bisect(start)

    def compose(self, file: File, service: ContainerService) -> None:
        draft, found = self._draft, service.container
        draft.name = safe_name(service.name)
        draft.manager = {"compose": {"service": service.name, "file": file.name}}
        self._pinned |= risks.pinned(file.document.text)
        self._take_container(service, file.name)
        command = self._command
        path = found.on_host(command.runs) if command and command.runs.endswith(".sh") else None
        if path and (script := self._machine.read_if_text(path)):
            draft.offers.clear()
            self._launch(script, found.environment)
        self._offer_container(found)
        named = map(found.on_host, _CONFIG_PATH.findall(" ".join(found.entrypoint + found.command)))
        for path in dict.fromkeys([*filter(None, named), *found.mounts.values()]):
            if _CONFIG_PATH.search(path) and (config := self._machine.read_if_text(path)):
                self._settings_of(config)

    def pod(self, service: PodService) -> None:
        draft = self._draft
        self._take_container(service, draft.source)
        self._offer_container(service.container)
        for name, configmap in service.workload.configmaps.items():
            for key, text in configmap.get("data", {}).items():
                if _CONFIG_PATH.search(key):
                    first = len(draft.offers)
                    self._settings_of(File(posixpath.join(draft.folder, key), Document(text)))
                    draft.offers[first:] = [
                        replace(offer, form={"configmap": name, **offer.form})
                        for offer in draft.offers[first:]
                        if "key" in offer.form
                    ]

    def config(self, file: File) -> None:
        draft = self._draft
        self._settings_of(file)
        daemon, path = self._daemon, shlex.quote(f"./{file.name}")
        if daemon and file.path.startswith("/etc/"):
            draft.manager = {"systemd": daemon.unit}
            draft.manager_doubt = "check the unit's name"
        elif daemon and daemon.foreground:
            self._started_by_bisect(daemon.foreground.format(path))
            draft.validate = daemon.validate.format(path)
        else:
            draft.manager = {"commands": {"restart": unfilled("restart")}}
            draft.manager_doubt = "give the command that restarts the server, under `restart`"

    def finish(self, choice: ProfileChoice, with_suspects: bool) -> None:
        """Adds the ready check, and all that a profile knows."""
        draft, command = self._draft, self._command
        profile = choice.profile_for(" ".join(command.words)) if command else None
        if command and profile:
            self._profiled(profile, command, choice, with_suspects)
        elif choice.named or choice.release:
            raise UsageError(
                f"No command of an LLM server was found in {draft.source}, so a profile or release "
                "has no use. Give the server's launch script or unit, and name its --profile."
            )
        else:
            draft.ready = self._ready_check()
            if self._daemon is None:
                draft.ready_doubt = "make `answers` a real request; it assumes HTTP, and a /health"
        draft.offers[:] = map(self._unless_pinned, draft.offers)

    def _ready_check(self) -> Form | None:
        service, daemon, port = self._service, self._daemon, self._draft.port
        if service is None:
            return ready_check(daemon, port)
        if daemon and daemon.ping:  # the image has that client, and the host may not
            return {**(ready_check(daemon, port) or {}), "inside": self._draft.name}
        published = iter((service.ports or {}).values())
        return ready_check(daemon, service.published(port) or next(published, ""))

    def _profiled(
        self, profile: Profile, command: ServerCommand, choice: ProfileChoice, with_suspects: bool
    ) -> None:
        draft = self._draft
        path = command.literal(command.setting(profile.settings.get("config", ())) or "")
        path = path and (self._service.container.on_host(path) if self._service else path)
        file = self._machine.read_if_text(posixpath.join(draft.folder, path)) if path else None
        if file and (config := self._parsed(file)):
            self._settings_of(file)
            named = (entry for entry in reversed(settings(config)) if entry.value != "false")
            command.from_config = {entry.path[0].replace("_", "-"): entry.value for entry in named}
        endpoint = Endpoint.of(profile, command, self._service)
        draft.port = endpoint.own_port
        endpoint.add_to(draft, profile.conversations)
        draft.remarks += [
            text for flag, text in profile.cautions.items() if command.present([flag])
        ]
        if with_suspects:
            known = choice.release or (
                release_in_tag(profile, self._service.container.image)
                if self._service
                else find_release(profile, command, self._machine, draft.folder)
            )
            Suspects(profile, command, endpoint, known).add_to(draft)

    def _unless_pinned(self, offer: Offer) -> Offer:
        parts = offer.form.get("all", ())
        names = {offer.label, *(part.get("flag") for part in parts if isinstance(part, dict))}
        if offer.withheld or self._pinned.isdisjoint(names):
            return offer
        return replace(offer, withheld="a comment says that it must stay")

    def _managed_by(self, unit: FoundUnit) -> None:
        self._draft.manager = {"systemd": unit.name, **({"user_unit": "true"} if unit.user else {})}

    def _started_by_bisect(self, command: str) -> None:
        self._draft.manager = {"process": command}
        self._draft.manager_doubt = "if the server already runs, say what manages it, or stop it"

    def _launch(self, file: File, variables: Mapping[str, str]) -> None:
        draft, path = self._draft, file.seen_from(self._draft.folder)
        draft.validate = scripts.run_line(file, "-n", folder=draft.folder)
        self._pinned |= risks.pinned(file.document.text)
        try:
            picked_by = scripts.guess_command(file.document)
            self._take(ServerCommand(LaunchScript(file.document, picked_by), variables))
        except EditError as refusal:
            draft.remarks.append(f"{path}:{refusal.line or 1}: {refusal.message}")
        else:
            draft.launch = {"file": path, **({"command": picked_by} if picked_by else {})}
            if picked_by:
                draft.remarks.append(
                    f"{path} runs several programs; {picked_by} is taken for the server."
                )
        self._follow(_COMMENT.sub("", file.document.text))

    def _exec_start(self, unit: FoundUnit) -> None:
        try:
            self._take(ServerCommand(UnitLaunch(unit.whole), unit.variables))
        except EditError as refusal:
            self._draft.remarks.append(f"{unit.file.name}: {refusal.message}")

    def _take(self, command: ServerCommand) -> None:
        """Takes this for the server's command, and offers its settings."""
        draft, self._command = self._draft, command
        draft.offers += switches.in_command(command, draft.left_out)
        port = command.setting(["--port"]) or ""
        draft.port = command.published(port) if port.isdigit() else ""
        self._daemon = daemon_named(posixpath.basename(command.runs))

    def _take_container(self, service: ContainerService, file: str) -> None:
        self._service = service
        try:
            self._take(ServiceCommand(service))
        except EditError as refusal:
            self._draft.remarks.append(f"{file}: {refusal.message}")

    def _offer_container(self, found: Container) -> None:
        """Offers its variables and its image."""
        self._daemon = self._daemon or daemon_named(posixpath.basename(found.image))
        self._offer_variables(found.environment)
        image = Offer("image", {"image": VALUE}, withheld="give another release's")
        self._draft.offers.append(image)

    def _offer_variables(self, variables: Mapping[str, str]) -> None:
        """Offers those that are not on offer yet."""
        taken = {offer.label for offer in self._draft.offers}
        rest = {name: value for name, value in variables.items() if name not in taken}
        self._draft.offers += switches.in_environment(rest)

    def _environment_of(self, unit: FoundUnit) -> None:
        """Offers the unit's variables. Those that a file sets are offered as that file's keys."""
        draft = self._draft
        in_files = {name for name, each in unit.whole.assignments.items() if each.in_file}
        if not draft.launch:
            draft.offers = [offer for offer in draft.offers if offer.label not in in_files]
        self._offer_variables(
            {n: value for n, value in unit.variables.items() if n not in in_files}
        )
        for file in unit.environment_files:
            self._settings_of(file)

    def _follow(self, text: str) -> None:
        """Takes the port, and the config files, that a command line or script names."""
        self._note_port(text)
        for path in dict.fromkeys(_CONFIG_PATH.findall(text)):
            if file := self._machine.read_if_text(posixpath.join(self._draft.folder, path)):
                self._settings_of(file)
        self._note_port(text, _SHORT_PORT)

    def _settings_of(self, file: File) -> None:
        draft = self._draft
        if file.path not in self._configs and (config := self._parsed(file)):
            self._configs.add(file.path)
            self._daemon = self._daemon or daemon_named(file.name)
            self._pinned |= risks.pinned(file.document.text)
            draft.offers += switches.in_config(config, file.seen_from(draft.folder), draft.left_out)
            self._note_port(_COMMENT.sub("", file.document.text))

    def _parsed(self, file: File) -> ConfigFile | None:
        try:
            return ConfigFile.of(file.document, file.path)
        except EditError as refusal:
            if (remark := f"{file.name}: {refusal.message}") not in self._draft.remarks:
                self._draft.remarks.append(remark)
            return None

    def _note_port(self, text: str, pattern: re.Pattern[str] = _PORT) -> None:
        if not self._draft.port and (port := pattern.search(text)):
            self._draft.port = port[1]
