"""Saves the uncommitted work of the plan's source trees under a ref."""

import json
import re

from bisector.campaign.campaign import Campaign
from bisector.journal.events import Checkpointed
from bisector.model.errors import Stop
from bisector.toggles.git import worktree


def run(campaign: Campaign, after: str = "the audits") -> None:
    name = re.sub(r"\.(?=\.|$|lock$)", "-", campaign.plan.name)  # what git refuses in a ref
    for place in campaign.plan.checkpoints:
        program = worktree(place, "checkpoint", name=name, message=f"bisect: after {after}")
        seen = campaign.session.observer.fleet.reader(place.host).examine(program)
        if seen.code != 0:
            raise Stop(
                "checkpoint",
                f"{place.dir} on {place.host} could not be checkpointed: "
                f"{seen.problem or seen.errors.strip()} Mend that, or drop it from `checkpoints`.",
            )
        commit = json.loads(seen.text)["commit"]
        event = Checkpointed(place.host, place.dir, f"refs/bisect-checkpoints/{name}", commit)
        if event not in campaign.state.checkpoints:
            campaign.journal.add(event)
