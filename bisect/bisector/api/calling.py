"""Runs a command for its caller, who may be any thread of any program, or a front end."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from bisector.api.results import Event
from bisector.engine.controller import Controller
from bisector.journal import events as e
from bisector.journal.redaction import Redactor
from bisector.journal.state import State
from bisector.model.cancel import CancelToken
from bisector.model.errors import BisectError, PlanError, Stop, UsageError

OnEvent = Callable[[Event], object]
FrontEnd = Callable[[], AbstractContextManager[Controller]]
"""Gives a command its controller: the command line's has the terminal and the signals."""

T = TypeVar("T")


@dataclass(frozen=True)
class Caller:
    """Who is told of a command's events, and who may stop it."""

    on_event: OnEvent | None = None
    cancel: threading.Event | None = None
    front_end: FrontEnd | None = None

    def call(self, command: Callable[[Controller], T], secrets: Iterable[str] = ()) -> T:
        """Runs a command to its ending. What it raises holds none of `secrets`."""

        def guarded(controller: Controller) -> T:
            controller.redact.add(secrets)
            with redacting_errors(controller.redact), controller.logging_errors():
                return command(controller)

        if self.front_end is None:
            return _Worker(guarded, self.on_event, self.cancel).wait()
        if self.on_event or self.cancel:
            raise UsageError("`front_end` takes the place of `on_event` and `cancel`. Give one.")
        with self.front_end() as controller:
            return guarded(controller)


@contextmanager
def redacting_errors(redact: Redactor) -> Iterator[None]:
    """Hides secrets in the errors that pass, and drops their causes, which were not redacted."""
    try:
        yield
    except PlanError as error:
        raise PlanError(
            [
                replace(each, message=redact(each.message), source=redact(each.source))
                for each in error.diagnostics
            ]
        ) from None
    except BisectError as error:
        error.args = (redact(str(error)),)
        raise error from None


class _Worker(Generic[T]):
    """Runs a command in a thread of its own, where no KeyboardInterrupt can cut a restore short.

    The calling thread waits, and is handed each event in turn.
    """

    def __init__(
        self,
        command: Callable[[Controller], T],
        on_event: OnEvent | None,
        cancel: threading.Event | None,
    ) -> None:
        self._command, self._on_event = command, on_event
        self._token = CancelToken(event=cancel)
        self._events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._is_heard, self._is_over = threading.Event(), threading.Event()
        self._state: State | None = None
        self._values: list[T] = []
        self._errors: list[BaseException] = []  # the caller's own come first

    def wait(self) -> T:
        """The command's value. If the caller raises, the command is stopped, and restores first."""
        # No daemon, so that the program cannot exit in the middle of a restore.
        thread = threading.Thread(target=self._work, name="bisect", daemon=False)
        try:
            thread.start()
            while (event := self._events.get()) is not None:
                if self._on_event:
                    self._on_event(event)
                self._is_heard.set()
        except BaseException as error:
            self._errors.insert(0, error)
            self._token.cancel(Stop("cancelled", f"Its caller raised {type(error).__name__}."))
            while thread.ident and not self._is_over.is_set():
                with suppress(KeyboardInterrupt):
                    self._is_over.wait()
            if self._state and not self._state.as_found:
                error.add_note(f"The service may not be as found. {self._state.trouble}")
        if self._errors:
            raise self._errors[0]
        return self._values[0]

    def _work(self) -> None:
        try:
            self._values.append(self._command(Controller(self._token, Redactor(), self._tell)))
        except BaseException as error:
            self._errors.append(error)
        finally:
            self._is_over.set()
            self._events.put(None)

    def _tell(self, at: float, event: e.Event, state: State) -> None:
        self._state = state
        if self._on_event and not self._errors:
            self._is_heard.clear()
            self._events.put(Event.of(at, event, state))
            while not (self._is_heard.wait(0.1) or self._errors):
                continue
