"""Looks at the running services. It can change nothing."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

from bisector.checks.judging import EVIDENCE, Examine, judge
from bisector.checks.sources import direct_source
from bisector.checks.spec import Check, Expect, Limit
from bisector.hosts.fleet import Fleet
from bisector.model.cancel import CancelToken
from bisector.model.check_result import CheckResult
from bisector.model.errors import Disrupted, HostError
from bisector.plan.plan import Plan
from bisector.remote.keeper.actions import Exec, Fetch, LogFile, LogMark, Source
from bisector.remote.keeper.logs import from_its_start, was_emptied
from bisector.services.service import Instance, Pending, Service

_MOST_MARKS = 20


class Observer:
    """Reads checks, logs and instances. `custodies` are the keepers' folders, under a lease."""

    def __init__(self, plan: Plan, fleet: Fleet, custodies: Mapping[str, str] = {}) -> None:
        self.plan = plan
        self.fleet = fleet
        self._logs: dict[str, LogFile] = {}  # by service: its log file, marked for this boot
        self._reloaded: dict[str, Exec | LogFile | None] = {}  # the log since a boot with no start
        self._custodies = custodies
        # Told of a pending copy and for how long it has been so, and then of None. It may raise.
        self.on_pending: Callable[[Pending | None, float], None] = lambda *_: None
        self._pending_for = 0.0  # in all
        self.shared: Callable[[], Observer | None] = lambda: None  # that of the shared services

    def under(self, token: CancelToken) -> Self:
        """The same observer, for a thread that another token cancels."""
        other = copy.copy(self)
        other.fleet = self.fleet.under(token)
        return other

    def check(
        self,
        name: str,
        service: Service | None = None,
        limit: float | None = None,
        examine: Examine | None = None,
    ) -> tuple[CheckResult, str]:
        """The answer and its evidence. `service` lends its place; `limit` shortens the timeout."""
        return self._judge(self.plan.checks[name], service, limit, examine)

    def counter(self, name: str) -> CheckResult:
        """Reads a check for its number alone. What has not been counted yet is 0."""
        check, any_number = self.plan.checks[name], Expect(at_least=Limit(0))
        counter = replace(check, source=check.source.as_counter(), expect=any_number)
        return self._judge(counter, None, None, None, may_be_empty=True)[0]

    def _judge(
        self,
        check: Check,
        service: Service | None,
        limit: float | None,
        examine: Examine | None,
        may_be_empty: bool = False,
    ) -> tuple[CheckResult, str]:
        if check.source.log_of in self.plan.shared:
            others = replace(self.plan, services=self.plan.shared, shared={})
            observer = (self.shared() or Observer(others, self.fleet)).under(self.fleet.token)
            return observer._judge(check, None, limit, None, may_be_empty)
        place = self.plan.place_of(check, service)
        source: Exec | Fetch | LogFile | None
        if logged := self.plan.services.get(check.source.log_of or ""):
            place, source = logged.place, self._log(logged)
        else:
            source = direct_source(check, place)
        if source is None:
            return CheckResult(
                "unknown", "the service is not running, so there is nothing to read"
            ), ""
        timeout = check.timeout or source.timeout
        source = replace(source, timeout=min(timeout, limit or timeout))
        try:
            gap = self._gap(logged, source) if logged else ""
            return judge(
                check,
                source,
                examine or self.fleet.reader(place.host).examine,
                gap,
                may_be_empty or check.source.log_of in self._reloaded,
            )
        except HostError as error:
            if place.host in self._custodies:
                raise  # with something at stake there, this is more than a missing answer
            return CheckResult("unknown", str(error)), ""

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
        token = self.fleet.token
        began = token.clock.now() - self._pending_for
        while True:
            why = self.failing(names, service, limit=service.ready_within)
            # Asked after the checks: something else may be answering on its port.
            if started:
                now = self.instance(service)
                if now.alive is False or now.id != started.id:
                    return "it is not running"
                why = why or now.unready or None
            waited = token.clock.now() - self._pending_for - began
            if why is None or waited >= seconds:
                return why
            token.sleep(min(2.0, 0.02 + waited / 10))

    def instance(self, service: Service) -> Instance:
        """The copy that runs now, as far as its manager can tell. One that is pending is awaited.

        Raises Disrupted if something other than itself has ended it.
        """
        host, token = service.place.host, self.fleet.token
        ask = partial(service.manager.instance, self.fleet.reader(host), self._custodies.get(host))
        now, began = ask(), token.clock.now()
        since, last = began, None
        while pending := now.pending:
            is_alike = last and replace(last, why=pending.why) == pending
            since, last = since if is_alike else token.clock.now(), pending
            self.on_pending(pending, token.clock.now() - since)
            token.sleep(min(5.0, 0.2 + (token.clock.now() - began) / 10))
            now = ask()
        if last:
            self._pending_for += token.clock.now() - began
            self.on_pending(None, 0.0)
        if now.trouble:
            raise Disrupted(f"The copy of {service.name} is gone: {now.trouble}.")
        return replace(now, link=now.link and f"{now.link} {self._pending_for}")

    def mark_log(self, service: Service) -> None:
        """Before a start: notes where a log file ends. A manager's own log is new for each boot."""
        self._reloaded.pop(service.name, None)
        if service.log:
            self._logs[service.name] = LogFile(service.place.path(service.log), self._mark(service))

    def mark_running_log(self, service: Service) -> None:
        """Before a boot that restarts nothing: leaves out what the service has logged so far."""
        self.mark_log(service)
        log, reader = self._log(service), self.fleet.reader(service.place.host)
        if isinstance(log, Exec):
            lines = reader.examine(_piped(log, "wc -l")).text.strip()
            log = _piped(log, f"tail -n +{int(lines) + 1}") if lines.isdecimal() else log
        elif log and not service.log:
            log = replace(log, since=reader.mark_log(log.path))
        self._reloaded[service.name] = log

    def adopt_log(self, service: Service) -> None:
        """For a boot that was found running: its log is the present file, and all that follows."""
        if service.log and (mark := self._mark(service)):
            path = service.place.path(service.log)
            self._logs[service.name] = LogFile(path, from_its_start(mark), through=(mark,))

    def see_if_emptied(self, service: Service) -> None:
        """Just after a start: one that empties the log may then write the same lines again."""
        log = self._logs.get(service.name)
        if log and log.since and (mark := self._mark(service)) and was_emptied(log.since, mark):
            self._logs[service.name] = replace(log, since=replace(log.since, size=0))

    def follow_log(self, service: Service) -> None:
        """Notes how far a log file has come, so that it is noticed if that part goes missing."""
        if (log := self._logs.get(service.name)) and (mark := self._mark(service)):
            # The earliest are kept, since rotation drops the oldest part first.
            marks = {each.tail if each.size else each.inode: each for each in (*log.through, mark)}
            kept = [*marks.values()]
            self._logs[service.name] = replace(log, through=(*kept[:-1][:_MOST_MARKS], kept[-1]))

    def _mark(self, service: Service) -> LogMark | None:
        assert service.log
        return self.fleet.reader(service.place.host).mark_log(service.place.path(service.log))

    def log_end(self, service: Service, keep: int = EVIDENCE) -> str:
        """The end of what the service has logged in this boot."""
        log = self._log(service)
        return self.fleet.reader(service.place.host).examine(log, keep=keep).text if log else ""

    def last_words(self, service: Service) -> str:
        """What its manager has to add to that, such as why the service was ended."""
        host = service.place.host
        custody = self._custodies.get(host)
        return service.manager.last_words(self.fleet.reader(host), custody) if custody else ""

    def _log(self, service: Service) -> Exec | LogFile | None:
        if service.log:
            return self._logs.get(service.name, LogFile(service.place.path(service.log)))
        if service.name in self._reloaded:
            return self._reloaded[service.name]
        return service.manager.log(self._custodies.get(service.place.host))

    def _gap(self, service: Service, log: Source) -> str:
        """Why the manager's own log is not all that the server has written, if that can be seen."""
        if service.log:
            return ""
        reader, pid = self.fleet.reader(service.place.host), self.instance(service).pid
        if elsewhere := pid and reader.output_of(pid, log.path if isinstance(log, LogFile) else ""):
            return f"the server writes to {elsewhere}. Give {service.name} `log: FILE`"
        gap = service.manager.log_gap()
        return reader.examine(gap).text.strip().partition("\n")[0] if gap else ""


def _piped(program: Exec, filter: str) -> Exec:
    return replace(program, argv=("sh", "-c", f'"$@" | {filter}', "sh", *program.argv))
