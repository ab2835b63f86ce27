"""Sets, adds or removes a flag in the launch script."""

from dataclasses import dataclass

from bisector.toggles.launch import launch_script
from bisector.toggles.toggle import Delivery, Effect, Ground, Setting, Target, shown


@dataclass(frozen=True)
class FlagChange:
    """`bare` adds the flag with no value. Otherwise a `to` of None removes it."""

    target: Target
    flag: str
    to: str | None = None
    bare: bool = False

    def setting(self, ground: Ground) -> Setting:
        found = launch_script(ground, self.target)[1].read_flag(self.flag)
        return Setting(
            self.flag,
            "present" if found == "" else shown(found, "absent"),
            "present" if self.bare else shown(self.to, "absent"),
        )

    def effect(self, ground: Ground, value: str | None) -> Effect:
        file, script = launch_script(ground, self.target)
        splices = script.add_flag(self.flag) if self.bare else script.set_flag(self.flag, value)
        command = self.target.launch.command if self.target.launch else None
        delivery = Delivery(self.flag, "" if self.bare else value, True, command)
        return Effect(file, splices, delivery=delivery)
