"""Which replicas show the failure as found. Only their boots can tell a cure from the rest."""

from collections.abc import Sequence

from bisector.search.history import Boot, by_replica
from bisector.search.symptoms.symptom import Symptom

_MISSED = 2.5  # failures that a clean replica should have had, for it to be set aside
_FAINT = 0.25  # of the usual rate: boots on such a replica would keep the others waiting
# Boots as found before a replica is left alone. Where many are quiet, luck is less likely why.
_LOOKS, _LOOKS_IF_MANY = 3, 2
_NEVER = 15  # failures that a replica should have had, over two boots or more, to never fail


class Baselines:
    """What each replica has shown as found, beside the others."""

    def __init__(self, symptom: Symptom, history: Sequence[Boot]) -> None:
        """`symptom` is fitted to the boots of all replicas."""
        self._symptom = symptom
        as_found = [boot for boot in history if not boot.applied]
        self._as_found = by_replica(as_found)
        self._shown = [boot for boot in as_found if symptom.shows(boot)]
        self.showing = {boot.replica for boot in self._shown}
        self.set_aside = set(filter(self._is_unfit, by_replica(history)))

    def _is_unfit(self, replica: str) -> bool:
        """Whether it fails too seldom to search on, or is unmeasured while another one fails."""
        if replica in self.showing:
            return self._symptom.is_faint(replica, _FAINT)
        boots = self._as_found.get(replica, [])
        is_measured = any(boot.judged for boot in boots)
        return bool(self.showing) and (not is_measured or self._missed(replica) >= _MISSED)

    def _missed(self, replica: str) -> float:
        """The failures that it would have had as found, if it were like those that have any."""
        return self._symptom.expected(self._as_found.get(replica, []), self._shown)

    def needs_a_look(self, replica: str) -> bool:
        """Whether to boot it as found: it is new, or its clean boots may have been luck."""
        if replica in self.showing or not self._is_unfit(replica):
            return False
        is_one_of_many = len(self.set_aside) > len(self.showing)
        return len(self._as_found.get(replica, [])) < (_LOOKS_IF_MANY if is_one_of_many else _LOOKS)

    def is_fit(self, replica: str) -> bool:
        """Whether a clean boot on it would mean something."""
        return not self._is_unfit(replica)

    @property
    def silent(self) -> list[str]:
        """The replicas that have had every chance to fail as found, and never did."""
        return [
            replica
            for replica, boots in self._as_found.items()
            if replica in self.set_aside - self.showing
            and sum(boot.judged > 0 for boot in boots) > 1
            and self._missed(replica) >= _NEVER * self._symptom.patience
        ]
