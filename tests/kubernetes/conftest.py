import pytest

from tests.support.workload import Shop


@pytest.fixture
def shop(cluster, tmp_path, stack):
    """Redis in a namespace of its own, with a plan for it that runs under the shipped Role."""
    return stack.enter_context(Shop(cluster, tmp_path))
