"""Watches `abort_unless` while anything is flipped, except from a stop until ready."""

import threading
from collections.abc import Callable

from bisector.boot.rig import Rig
from bisector.custody.pulse import Pulse
from bisector.model.errors import Stop

_EVERY = 1.0


def watch(rig: Rig, check: Callable[[], None], pulse: Pulse, over: threading.Event) -> None:
    """Starts a thread that runs until `over` is set. `check` raises if all is not well."""

    def loop() -> None:
        while not over.wait(_EVERY):
            instances = rig.instances  # replaced by every restart
            if rig.is_changed and not rig.restarting:
                try:
                    check()
                except Stop as trouble:
                    if rig.instances is instances and not (rig.restarting or over.is_set()):
                        pulse.interrupt(trouble)

    threading.Thread(target=loop, daemon=True).start()
