"""What a dry run says of replicas and of live traffic."""

from collections.abc import Iterator

from bisector.engine.outages import Outages, turn_seconds
from bisector.journal.state import State
from bisector.model.clock import Clock
from bisector.model.durations import show_duration
from bisector.plan.plan import Plan


def searching_at_once(plan: Plan) -> int:
    """How many replicas search at once. One that stays drained keeps the others waiting."""
    count = len(plan.flipped_replicas)
    return min(count, plan.max_down) if _stays_drained(plan) else count


def _stays_drained(plan: Plan) -> bool:
    return not plan.is_watched and any(service.drain for service in plan.services.values())


def about_replicas(plan: Plan, state: State, clock: Clock) -> Iterator[str]:
    """Which replicas there are, how many are down at once, and what that rests on."""
    if not plan.replica:
        return
    for name, its in plan.each.items():
        places = (
            f"{s.name} on {s.place.host}: {s.manager.describe()[-1]}" for s in its.services.values()
        )
        yield f"{name}: {'; '.join(places) or 'no service'}"
    if len(plan.each) > 1:
        yield f"The commands and diffs below are those of {plan.replica}."
    if plan.shared:
        yield f"All replicas share {', '.join(plan.shared)}, which no flip restarts."
    if plan.canary:
        yield f"Only the canary, {plan.canary}, is flipped. `apply` changes them all."
    if any(service.manager.is_mirrored for service in plan.services.values()):
        yield (
            "Each runs in a private mirror of its folder. The files that toggles edit are copies. "
            "The rest are links, so what one replica writes to those, all of them see."
        )
    most = min(plan.max_down, len(plan.flipped_replicas))
    yield f"At most {most} of {len(plan.each)} are down at once: stopped or drained (`max_down`)."
    if not plan.is_owned and most < len(plan.each):
        yield "A flip that crashes the service later on may be on several replicas at once."
    if not plan.change and searching_at_once(plan) < len(plan.flipped_replicas):
        yield f"A replica stays drained while it is flipped, so only {most} search at a time."
    outages = Outages(plan, plan.flipped_replicas, state, clock)
    if outages.is_limited and not plan.is_owned:
        last = max(map(outages.turn, plan.flipped_replicas))
        yield (
            "If the controller is lost, the keepers take turns: first any replica that is out of "
            f"service, then {most} every {show_duration(turn_seconds(plan, state))}. The last "
            f"stays flipped for up to {show_duration(last)} after the lease has run out."
        )
        yield (
            "Keepers do not talk to each other. Their turns rest on their leases running out "
            "together, and on each restart succeeding within its turn. A turn is twice the longest "
            "restart declared (`restart_takes`) or measured so far, or until then `ready_within`."
        )


def about_traffic(plan: Plan) -> Iterator[str]:
    """What live traffic as the repro means for those who send it."""
    if not plan.is_watched:
        return
    yield "Real users will meet each flip. bisect sends no load, and only reads the counters."
    if any(service.drain for service in plan.services.values()):
        yield "A service is drained only from its stop until it is ready again."
    if not plan.gates.abort_unless:
        yield "Nothing ends a flip that harms them. Name a check under `gates.abort_unless`."
