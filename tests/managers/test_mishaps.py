"""A few of the seeded trials of which benchmarks/mishaps.py runs thousands."""

import pytest

from tests.support.mishaps import RUN, FalseClaim, Trial, TrialOnReplicas


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "seed"), [*((Trial, n) for n in range(8)), *((TrialOnReplicas, n) for n in range(4))]
)
def test_restored_is_never_false_and_is_always_reached(kind, seed, tmp_path):
    with kind(seed, tmp_path, ssh_share=0.2) as trial:
        trial.run()
        assert [service.faults() for service in trial.services if service.faults()] == []


def test_the_observer_notices_a_false_claim(tmp_path):
    with Trial(1, tmp_path) as trial:
        trial.web.sh("touch knobs/left")
        trial.web.plan["allow"] = "read_only"

        with pytest.raises(FalseClaim):
            trial.command(RUN)
