"""The controller's sign of life, and the only place where it can be interrupted.

Signals and background threads do not raise. They leave word here, and the main thread hears it at
its next wait. So nothing is cut off half-way, and a restore can simply refuse to listen.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bisector.model.clock import Clock
from bisector.model.errors import Stop

_NAP = 0.1


class Pulse:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.is_deaf = False
        self.guard: Callable[[], None] = lambda: None  # raises if the work must not go on
        self._last = clock.now()
        self._signal: Stop | None = None
        self._trouble: Stop | None = None

    def __call__(self) -> None:
        thread = threading.current_thread()
        if thread.daemon:  # renewal and watching go on while the work is being interrupted
            return
        self._last = self.clock.now()
        if self.is_deaf:
            return
        if stop := self._signal or self._trouble:
            raise stop
        if thread is threading.main_thread():
            self.guard()

    @property
    def quiet_for(self) -> float:
        return self.clock.now() - self._last

    def signal(self, name: str) -> None:
        self._signal = self._signal or Stop("signal", f"Stopped by {name}.")

    def interrupt(self, trouble: Stop) -> None:
        self._trouble = self._trouble or trouble

    def forget_trouble(self) -> None:
        self._trouble = None

    def sleep(self, seconds: float) -> None:
        until = self.clock.now() + seconds
        self()
        while (left := until - self.clock.now()) > 0:
            self.clock.sleep(min(left, _NAP))
            self()

    @contextmanager
    def deaf(self) -> Iterator[None]:
        was, self.is_deaf = self.is_deaf, True
        try:
            yield
        finally:
            self.is_deaf = was
