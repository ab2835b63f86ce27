"""Watches `abort_unless` while anything is flipped, except from a stop until ready."""

import threading
from collections.abc import Callable

from bisector.boot.rig import Rig
from bisector.campaign.controller import Controller
from bisector.model.errors import Stop

_EVERY = 1.0


def watch(
    rig: Rig, check: Callable[[], None], controller: Controller, over: threading.Event
) -> None:
    """Starts a thread that runs until `over` is set. `check` raises if all is not well."""

    def loop() -> None:
        while not over.wait(_EVERY):
            instances = rig.instances  # replaced by every restart
            if rig.is_changed and not rig.restarting:
                try:
                    check()
                except Exception as error:  # in a thread, nobody else would hear of it
                    trouble = error if isinstance(error, Stop) else controller.own_fault(error)
                    if rig.instances is instances and not (rig.restarting or over.is_set()):
                        controller.pulse.interrupt(trouble)

    threading.Thread(target=loop, daemon=True).start()
