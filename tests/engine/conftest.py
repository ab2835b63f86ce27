import os

import pytest

from bisector.journal import git_history
from tests.support.memory import World


@pytest.fixture
def new_world(tmp_path_factory, monkeypatch):
    """Makes a world in memory. Its journal is a real file, but is neither synced nor committed."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(git_history, "commit", lambda *_: None)
    return lambda **options: World(tmp_path_factory.mktemp("campaign"), **options)


@pytest.fixture
def world(new_world):
    return new_world()
