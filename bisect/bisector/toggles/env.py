"""Sets or unsets an environment variable."""

from dataclasses import dataclass

from bisector.toggles.launch import launch_script
from bisector.toggles.toggle import Delivery, Effect, Ground, Setting, Target, shown


@dataclass(frozen=True)
class EnvChange:
    target: Target
    name: str
    to: str | None

    def setting(self, ground: Ground) -> Setting:
        if self.target.launch:
            found = launch_script(ground, self.target)[1].read_env(self.name)
        else:
            found = ground.environment(self.target, self.name)
        return Setting(self.name, shown(found), shown(self.to))

    def effect(self, ground: Ground, value: str | None) -> Effect:
        if self.target.launch:
            file, script = launch_script(ground, self.target)
            delivery = Delivery(self.name, value, command=self.target.launch.command)
            return Effect(file, script.set_env(self.name, value), delivery=delivery)
        if ground.environment(self.target, self.name) == value:
            return Effect()
        return Effect(env={self.name: value}, delivery=Delivery(self.name, value))
