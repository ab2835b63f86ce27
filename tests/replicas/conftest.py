import pytest

from tests.support.farm import Farm


@pytest.fixture
def farm(tmp_path, stack):
    """Makes running replicas, as in `farm(3)`."""
    return lambda count, **options: stack.enter_context(Farm(tmp_path, count, **options))
