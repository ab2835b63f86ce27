"""Drafts a plan from a script, a unit or a config file, and from the files that it names."""

import posixpath
import re
import shlex
from dataclasses import dataclass

from bisector.editing.document import EditError
from bisector.editing.script.launch import LaunchScript
from bisector.model.errors import UsageError
from bisector.plan.starter import scripts, switches, units
from bisector.plan.starter.comparison import Comparison
from bisector.plan.starter.draft import Draft, unfilled
from bisector.plan.starter.machine import File, Machine
from bisector.plan.starter.units import Unit

_CONFIG_PATH = re.compile(r"(?<![\w$}./-])[\w./-]*\.(?:conf|cfg|cnf|ini|toml|ya?ml|env)(?![\w.])")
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


@dataclass(frozen=True)
class _Server:
    unit: str  # as Debian names it
    foreground: str
    validate: str = ""


# By a word in the config file's name.
_SERVERS = {
    "redis": _Server("redis-server", "redis-server {} --daemonize no"),
    "nginx": _Server("nginx", "nginx -p . -c {} -g 'daemon off;'", "nginx -t -p . -c {}"),
    "haproxy": _Server("haproxy", "haproxy -db -f {}", "haproxy -c -f {}"),
    "postgresql": _Server("postgresql", "postgres -D . --config-file={}"),
}


def draft_from(machine: Machine, source: str, good: File | None) -> Draft:
    file, unit = _find(machine, source)
    draft = Draft(unit.name if unit else file.name.strip(".").split(".")[0], source, file.folder)
    drafter = _Drafter(machine, draft)
    if unit:
        drafter.unit(unit, file)
    elif scripts.is_script(file):
        drafter.script(file)
    else:
        drafter.config(file)
    if good:
        _compare(draft, file, good, unit)
    elif not draft.toggles:
        draft.remarks.append(f"{source} has no on/off setting that could be offered as a toggle.")
    return draft


def _find(machine: Machine, source: str) -> tuple[File, Unit | None]:
    file = machine.read(source) if "/" in source or "." in source else machine.read_if_text(source)
    if file:
        return file, units.from_file(machine, file) if units.is_unit(file) else None
    found = None if "/" in source else units.find_file(machine, source)
    if found is None:
        raise UsageError(
            f"There is no file or systemd unit named {source}. Check the name, or give --ssh "
            "if it is on another host."
        )
    return found


def _compare(draft: Draft, bad: File, good: File, unit: Unit | None) -> None:
    draft.offers.clear()
    draft.left_out.clear()
    comparison = Comparison(draft, bad.seen_from(draft.folder), bad.document, good.document)
    if unit:
        comparison.unit()
    elif scripts.is_script(bad):
        comparison.script(draft.launch.get("command") if draft.launch else None)
    else:
        comparison.keys()
    comparison.finish()
    if not draft.offers and not draft.left_out:
        raise UsageError(
            f"{bad.path} and {good.path} have the same settings, so the cause is not among them. "
            "Leave out --good to try each switch."
        )


@dataclass(frozen=True)
class _Drafter:
    machine: Machine
    draft: Draft

    def unit(self, unit: Unit, file: File) -> None:
        draft = self.draft
        paths = (posixpath.join(unit.folder or "/", word) for word in unit.command[:3])
        named = filter(None, map(self.machine.read_if_text, paths))
        script = next(filter(scripts.is_script, named), None)
        draft.folder = unit.folder or (script or file).folder
        self._managed_by(unit)
        if script:
            self._launch(script)
        else:
            self._unit_flags(unit, file)
        self._environment_of(unit)
        self._follow(" ".join([*unit.command, *map("=".join, unit.environment.items())]))

    def script(self, file: File) -> None:
        draft, unit = self.draft, units.running(self.machine, file)
        self._launch(file)
        start = scripts.run_line(file, folder=draft.folder)
        if unit:
            self._managed_by(unit)
            self._environment_of(unit)
        elif draft.launch and scripts.detaches(file.document, draft.launch.get("command")):
            draft.manager = {"commands": {"start": start, "stop": unfilled("stop")}}
            draft.manager_doubt = "give the command that stops the server, under `stop`"
        else:
            self._started_by_bisect(start)

    def config(self, file: File) -> None:
        draft = self.draft
        self._settings_of(file)
        name = next((word for word in _SERVERS if word in file.name), None)
        if name is None:
            draft.manager = {"commands": {"restart": unfilled("restart")}}
            draft.manager_doubt = "give the command that restarts the server, under `restart`"
            return
        server, path = _SERVERS[name], shlex.quote(f"./{file.name}")
        if file.path.startswith("/etc/"):
            draft.manager = {"systemd": server.unit}
            draft.manager_doubt = "check the unit's name"
        else:
            self._started_by_bisect(server.foreground.format(path))
            draft.validate = server.validate.format(path)

    def _managed_by(self, unit: Unit) -> None:
        self.draft.manager = {"systemd": unit.name, **({"user_unit": "true"} if unit.user else {})}

    def _started_by_bisect(self, command: str) -> None:
        self.draft.manager = {"process": command}
        self.draft.manager_doubt = "if the server already runs, say what manages it, or stop it"

    def _launch(self, file: File) -> None:
        draft, path = self.draft, file.seen_from(self.draft.folder)
        draft.validate = scripts.run_line(file, "-n", folder=draft.folder)
        try:
            command = scripts.guess_command(file.document)
            script = LaunchScript(file.document, command)
        except EditError as refusal:
            draft.remarks.append(f"{path}:{refusal.line or 1}: {refusal.message}")
        else:
            draft.launch = {"file": path, **({"command": command} if command else {})}
            draft.offers += switches.in_script(script, draft.left_out)
            port = switches.plain(script.read_flag("--port") or "")
            draft.port = port if port.isdigit() else ""
            if command:
                draft.remarks.append(
                    f"{path} runs several programs; {command} is taken for the server."
                )
        self._follow(_COMMENT.sub("", file.document.text))

    def _environment_of(self, unit: Unit) -> None:
        offered = {offer.label for offer in self.draft.offers}
        own = {name: value for name, value in unit.environment.items() if name not in offered}
        self.draft.offers += switches.in_environment(own)
        for file in filter(None, map(self.machine.read_if_text, unit.environment_files)):
            self._settings_of(file)

    def _unit_flags(self, unit: Unit, file: File) -> None:
        """With no script to hold them, bare flags are cut from the unit's own text."""
        text, path = file.document.text, file.seen_from(self.draft.folder)
        for flag, following in zip(unit.command, [*unit.command[1:], "-"], strict=False):
            bare = re.fullmatch(r"--[\w-]+", flag) and following.startswith("-")
            if bare and text.count(flag) == 1:
                form = {"file": path, "find": flag, "replace": ""}
                self.draft.offers += switches.offer_removal(flag, form)

    def _follow(self, text: str) -> None:
        """Takes the port, and the config files, that a command line or script names."""
        self._note_port(text)
        for path in dict.fromkeys(_CONFIG_PATH.findall(text)):
            if file := self.machine.read_if_text(posixpath.join(self.draft.folder, path)):
                self._settings_of(file)
        self._note_port(text, _SHORT_PORT)

    def _settings_of(self, file: File) -> None:
        draft, path = self.draft, file.seen_from(self.draft.folder)
        if not any(offer.form.get("file") == path for offer in draft.offers):
            draft.offers += switches.in_config(file.document, path, draft.left_out)
            self._note_port(_COMMENT.sub("", file.document.text))

    def _note_port(self, text: str, pattern: re.Pattern[str] = _PORT) -> None:
        if not self.draft.port and (port := pattern.search(text)):
            self.draft.port = port[1]
