"""Looks at the running services. It can change nothing."""

from collections.abc import Sequence
from dataclasses import replace

from bisector.checks.judging import EVIDENCE, Examine, judge
from bisector.checks.sources import direct_source
from bisector.checks.spec import LogSource
from bisector.custody.pulse import Pulse
from bisector.hosts.fleet import Fleet
from bisector.keeper.actions import Exec, Fetch, LogFile, LogMark
from bisector.model.answer import Answer
from bisector.model.errors import HostError
from bisector.plan.plan import Plan
from bisector.services.service import Instance, Service


class Observer:
    def __init__(self, plan: Plan, fleet: Fleet, pulse: Pulse) -> None:
        self._plan = plan
        self.fleet = fleet
        self._pulse = pulse
        self._marks: dict[str, LogMark | None] = {}
        self.custodies: dict[str, str] = {}  # by host, while there is a lease

    def check(
        self,
        name: str,
        service: Service | None = None,
        limit: float | None = None,
        examine: Examine | None = None,
    ) -> tuple[Answer, str]:
        """The answer and its evidence. `service` lends its place; `limit` shortens the timeout."""
        check = self._plan.checks[name]
        place = self._plan.place_of(check, service)
        source: Exec | Fetch | LogFile | None
        if isinstance(check.source, LogSource):
            logged = self._plan.services[check.source.service]
            place, source = logged.place, self._log(logged)
        else:
            source = direct_source(check, place)
        if source is None:
            return Answer("unknown", "the service is not running, so there is nothing to read"), ""
        timeout = check.timeout or source.timeout
        source = replace(source, timeout=min(timeout, limit or timeout))
        try:
            return judge(check, source, examine or self.fleet.reader(place.host).examine)
        except HostError as error:
            if place.host in self.custodies:
                raise  # with something at stake there, this is more than a missing answer
            return Answer("unknown", str(error)), ""

    def failing(
        self, names: Sequence[str], service: Service | None = None, limit: float | None = None
    ) -> str | None:
        """The first of the checks that does not pass, with its reason."""
        for name in names:
            answer, _ = self.check(name, service, limit)
            if not answer.passed:
                return f"{name}: {answer.detail}"
        return None

    def wait_for(self, service: Service, names: Sequence[str], seconds: float) -> str | None:
        """Like `failing`, but tries for `seconds`."""
        return self._poll(service, names, seconds, None)

    def wait_until_ready(self, service: Service, seconds: float | None = None) -> str | None:
        """Why it is not ready, if it is not. A service that has died is not waited for."""
        within = service.ready_within if seconds is None else min(seconds, service.ready_within)
        return self._poll(service, service.ready, within, self.instance(service))

    def _poll(
        self, service: Service, names: Sequence[str], seconds: float, started: Instance | None
    ) -> str | None:
        began = self._pulse.clock.now()
        while True:
            why = self.failing(names, service, limit=service.ready_within)
            # Asked after the checks: something else may be answering on its port.
            if started and ((now := self.instance(service)).alive is False or now.id != started.id):
                return "it is not running"
            waited = self._pulse.clock.now() - began
            if why is None or waited >= seconds:
                return why
            self._pulse.sleep(min(2.0, 0.02 + waited / 10))

    def instance(self, service: Service) -> Instance:
        host = service.place.host
        return service.manager.instance(self.fleet.reader(host), self.custodies.get(host))

    def mark_log(self, service: Service) -> None:
        """Before a start. A service that gets a new log for each boot needs no mark."""
        log = service.manager.log(service.place, None)
        if isinstance(log, LogFile):
            self._marks[service.name] = self.fleet.reader(service.place.host).mark_log(log.path)

    def log_end(self, service: Service) -> str:
        log = self._log(service)
        return self.fleet.reader(service.place.host).examine(log, keep=EVIDENCE).text if log else ""

    def _log(self, service: Service) -> Exec | LogFile | None:
        log = service.manager.log(service.place, self.custodies.get(service.place.host))
        return (
            replace(log, since=self._marks.get(service.name)) if isinstance(log, LogFile) else log
        )
