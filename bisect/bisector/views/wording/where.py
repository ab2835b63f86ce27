"""Where a campaign ran: its services and hosts, with what could be read about them."""

from collections.abc import Collection, Mapping

from bisector.journal import events as e
from bisector.journal.state import State
from bisector.views.document import BREAK, Phrase, joined, listed, names, say, styled

_MOST_NAMES = 6
_WORDS = {"GPU": "{}", "logged": "its log says `{}`", "driver": "driver {}"}


def where(state: State) -> Phrase:
    """A line for each host. Replicas that are alike in all but their machine share one."""
    lines: dict[tuple[Phrase, Phrase], list[tuple[str, str, str]]] = {}
    surveys = {name: own.survey for name, own in state.replicas.items() if own.survey}
    for replica, survey in surveys.items():
        for host, seen in survey.hosts.items():
            facts = {name: fact for name, fact in seen.facts.items() if name != "machine"}
            alike = _services(survey, [host]), _facts(facts)
            lines.setdefault(alike, []).append((replica, host, seen.facts.get("machine", host)))
    said = [_line(*alike, places) for alike, places in lines.items()]
    # The copies of a pod run on no host of the plan's.
    copies = (
        _services(survey, {each.host for each in survey.services.values()} - survey.hosts.keys())
        for survey in surveys.values()
    )
    said += [say("{}.", each) for each in dict.fromkeys(copies) if each]
    if not said and state.outline.services and state.boots:
        said = [
            say("{}, on hosts that were not recorded.", names(state.outline.services, _MOST_NAMES))
        ]
    return joined(said, BREAK)


def _line(services: Phrase, facts: Phrase, places: list[tuple[str, str, str]]) -> Phrase:
    hosts = {
        styled(machine, "code") if host in (machine, "local") else say("`{}` (`{}`)", host, machine)
        for _, host, machine in places
    }
    replicas = [replica for replica, _, _ in places if replica]
    which = say(", in replica{} {}", "s" * (len(replicas) > 1), names(replicas, _MOST_NAMES))
    on = listed(sorted(hosts, key=str), _MOST_NAMES)
    line = say("{} on {}", services, on) if services else say("On {}", on)
    return say("{}{}{}.", line, which if replicas else (), say(", with {}", facts) if facts else ())


def _services(survey: e.Surveyed, hosts: Collection[str]) -> Phrase:
    each = [
        say("`{}` ({})", name, _facts(seen.facts)) if seen.facts else styled(name, "code")
        for name, seen in survey.services.items()
        if seen.host in hosts
    ]
    return listed(each)


def _facts(facts: Mapping[str, str]) -> Phrase:
    each = (
        say(_WORDS[name], fact) if name in _WORDS else say("{} `{}`", name, fact)
        for name, fact in facts.items()
    )
    return joined(each, ", ")
