import json

import pytest

from bisector.deployment.observer import Observer
from bisector.hosts.fleet import Fleet
from bisector.plan.load import load_plan


@pytest.fixture
def observe(tmp_path, stack):
    """Loads a plan with the one check `it`, and a service `web` that logs to web.log."""

    def load(check):
        web = {"commands": {"restart": "true"}, "log": "web.log"}
        plan = {
            "version": 1,
            "repro": {"run": "true"},
            "services": {"web": web},
            "checks": {"it": check},
        }
        (tmp_path / "plan.yaml").write_text(json.dumps(plan))
        loaded = load_plan(tmp_path / "plan.yaml")
        return loaded, Observer(loaded, stack.enter_context(Fleet(loaded.hosts)))

    return load


@pytest.fixture
def answer(observe):
    return lambda **check: observe(check)[1].check("it")[0]
