"""A systemd unit, system or user."""

import re
import shlex
from dataclasses import dataclass
from typing import ClassVar, Self

from bisector.hosts.reader import Reader
from bisector.model.command import DEFAULT_TIMEOUT
from bisector.model.errors import HostError
from bisector.model.place import Place
from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.schema import Keys
from bisector.remote.keeper.actions import Action, Attempt, Exec, Halt, Probe
from bisector.services.service import Environment, Instance, Manager, Service, ServiceContext

# A login without pam_systemd does not say where the user's manager listens.
_USER_BUS = 'export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/run/user/$(id -u)}"; '
# Times are seconds since the host started. The message is journald's own, on its rate limit. Only
# root sees the whole journal, and so where it begins.
_JOURNAL_GAP = """
started=$(( $({started}) / 1000000 ))
lines() {{ journalctl --quiet --no-pager --boot --output short-monotonic "$@" | tr -d '[]'; }}
lines MESSAGE_ID=a596d6fe7bfa4994828e72309e95d61e | grep -F -- {unit} | while read -r at _; do
    [ "${{at%.*}}" -lt $started ] || {{ echo "journald dropped lines at its rate limit"; break; }}
done
[ "$(id -u)" != 0 ] || lines | {{
    ! read -r at _ || [ "${{at%.*}}" -le $started ] || echo "its start has left the journal"
}}
"""


@dataclass(frozen=True)
class Systemd(Manager):
    """The manager `systemd: UNIT`."""

    keys: ClassVar[Keys] = {
        "systemd": schema.text("The systemd unit that runs it."),
        "user_unit": {
            **schema.boolean("The unit belongs to the user's systemd, not the system's."),
            "default": False,  # so that `false` may stand beside any manager
        },
    }
    collects_log = True
    knows_command = True

    unit: str
    user: bool = False
    timeout: float = DEFAULT_TIMEOUT

    @classmethod
    def read(cls, entry: Field, context: ServiceContext) -> Self:
        user = bool(entry["user_unit"].boolean())
        if user and context.host.sudo:
            entry["user_unit"].error(
                f"The host {context.host.name} uses sudo, so this would be a unit of root's. "
                "Declare the host again under another name, without `sudo`, for this service."
            )
        return cls(entry["systemd"].parsed(_unit) or "", user, context.timeout or DEFAULT_TIMEOUT)

    @property
    def _full_name(self) -> str:
        return self.unit if self.unit.endswith(".service") else f"{self.unit}.service"

    @property
    def _systemctl(self) -> str:
        return "systemctl --user" if self.user else "systemctl"

    def _shell(self, script: str, label: str) -> Exec:
        prefix = _USER_BUS if self.user else ""
        return Exec(("sh", "-c", prefix + script), "/", timeout=self.timeout, label=label)

    def _line(self, verb: str, unit: str | None = None) -> str:
        return (
            f"{self._systemctl} --no-ask-password {verb} -- {shlex.quote(unit or self._full_name)}"
        )

    def _do(self, verb: str) -> Exec:
        return self._shell(self._line(verb), f"{self._systemctl} {verb} {self.unit}")

    def describe(self) -> tuple[str, ...]:
        return (self._do("stop").label, self._do("start").label)

    def lock(self, reader: Reader, place: Place) -> str:
        owner = f" of {reader.about().user}" if self.user else ""
        return f"the unit {self._full_name}{owner}"

    def proof(self) -> tuple[Exec, ...]:
        return (self._do("reset-failed"),)  # guarded by the same permission as a restart

    def unit_files(self, reader: Reader) -> tuple[str, list[str]]:
        shown = self._show(reader, "Id,FragmentPath,DropInPaths")
        if not shown.get("FragmentPath"):
            self.instance(reader, None)  # says why, if there is no such unit
        drop_ins = re.findall(r"/.*?\.conf(?= |$)", shown.get("DropInPaths", ""))
        return shown["Id"], [path for path in (shown.get("FragmentPath"), *drop_ins) if path]

    def env_file(self) -> str:
        root = "~/.config/systemd/user" if self.user else "/etc/systemd/system"
        return f"{root}/{self._full_name}.d/zz-bisect.conf"  # drop-ins apply in name order

    def env_text(self, env: Environment) -> str:
        lines = [
            f"UnsetEnvironment={name}"
            if value is None
            else f'Environment="{name}={_escape(value)}"'
            for name, value in env.items()
        ]
        return "\n".join(["[Service]", *lines, ""])

    def load(self) -> tuple[Exec, ...]:
        # Before the stop, since traffic to a socket or another unit may start it a moment later.
        # Older systemd does not always notice that a reload is due, and a user who may restart may
        # not be allowed to reload.
        reload = f"{self._systemctl} --no-ask-password daemon-reload"
        stale = f'[ "$({self._line("show --value -p NeedDaemonReload")})" = yes ]'
        return (self._shell(f"{reload} || ! {stale}", f"{self._systemctl} daemon-reload"),)

    def stop(self, service: Service, ready: tuple[Probe, ...]) -> tuple[Action, ...]:
        return (self._reset_start_limit(), Halt(service.name, self._do("stop"), (), 0.0))

    def start(
        self, service: Service, ready: tuple[Probe, ...], env: Environment
    ) -> tuple[Action, ...]:
        return (self._reset_start_limit(), self._do("start"))

    def _reset_start_limit(self) -> Attempt:
        """Quick restarts would run into it, and so would a start that traffic makes for us."""
        return Attempt(self._do("reset-failed"))

    def reload(self) -> Exec:
        return self._do("reload")

    def main_pid(self) -> Exec:
        return self._shell(
            self._line("show --value -p MainPID"), f"the main process of {self.unit}"
        )

    def observes(self, service: Service) -> str:
        return (
            f"The main process of {self.unit} is seen to end and a new one to start, and the "
            "server's command line and environment are read back. What runs outside the unit, "
            "such as a container, is not followed."
        )

    def followers(self, reader: Reader) -> tuple[Exec, ...]:
        """Commands that start the running units which a stop of this one takes down.

        A stop spreads along Requires=, BindsTo= and PartOf=, and a start does not.
        """
        units, running = [self._full_name], []
        for unit in units:  # grows as it goes
            shown = self._show(reader, "ActiveState,Transient,RequiredBy,BoundBy,ConsistsOf", unit)
            if shown.get("ActiveState") != "active":
                continue
            if shown.get("Transient") == "yes":
                raise HostError(
                    f"{unit} on {reader.name} is a transient unit, which a stop would delete. "
                    "Give it a unit file, or use `commands` that make it anew."
                )
            running.append(unit)
            named = " ".join(shown.get(key, "") for key in ("RequiredBy", "BoundBy", "ConsistsOf"))
            units += [name for name in dict.fromkeys(named.split()) if name not in units]
        return tuple(
            self._shell(
                f"{self._line('reset-failed', unit)}; {self._line('start', unit)}",
                f"{self._systemctl} start {unit}",
            )
            for unit in running[1:]
        )

    def _show(self, reader: Reader, properties: str, unit: str | None = None) -> dict[str, str]:
        seen = reader.examine(self._shell(self._line(f"show -p {properties}", unit), "systemctl"))
        pairs = (line.partition("=")[::2] for line in seen.text.splitlines())
        return {"trouble": seen.problem or seen.errors.strip(), **dict(pairs)}

    def alive(self) -> tuple[Probe, ...]:
        return (Probe(f"{self.unit} is active", self._do("is-active")),)

    def instance(self, reader: Reader, custody: str | None) -> Instance:
        shown = self._show(reader, "LoadState,ActiveState,InvocationID,MainPID")
        if shown.get("LoadState") != "loaded":
            why = shown.get("LoadState") or shown["trouble"]
            raise HostError(
                f"systemd on {reader.name} cannot show the unit {self.unit} ({why}). "
                "Check its name, and whether it needs `user_unit: true`."
            )
        alive = shown["ActiveState"] in ("active", "reloading")
        return Instance(alive, shown["InvocationID"], int(shown["MainPID"]) or None)

    def log(self, custody: str | None) -> Exec:
        # By invocation: a cursor or a time would let a neighbouring boot's lines in.
        script = (
            f'id=$({self._line("show --value -p InvocationID")}) && [ -n "$id" ] && '
            "{ journalctl --sync 2>/dev/null; "
            'journalctl --quiet --no-pager --all --output cat "_SYSTEMD_INVOCATION_ID=$id"; }'
        )
        return self._shell(script, f"the journal of {self.unit}")

    def log_gap(self) -> Exec:
        started = self._line("show --value -p InactiveExitTimestampMonotonic")
        script = _JOURNAL_GAP.format(started=started, unit=shlex.quote(self._full_name))
        return self._shell(script, f"the gaps in the journal of {self.unit}")


def _escape(value: str) -> str:
    """For a double-quoted word in a unit file, where % starts a specifier."""
    escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return "".join(f"\\x{ord(char):02x}" if char < " " else char for char in escaped)


def _unit(text: str) -> str:
    if len(text.split()) != 1 or "/" in text:
        raise ValueError("Give the unit's name alone, as in nginx or nginx.service.")
    return text
