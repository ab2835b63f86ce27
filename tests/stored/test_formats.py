"""What an earlier release stored still opens. The samples are never regenerated.

Each is /srv/example as a controller left it when it died in the middle of confirming a cause.
"""

import shutil
from pathlib import Path

import pytest

from bisector.remote.keeper import backups
from tests.stored.samples import relocate
from tests.support.cli import bisect, events

FOUND = "cache on\nworkers 4\n"


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name)
def stored(request, tmp_path):
    here = tmp_path / "example"
    shutil.copytree(request.param, here)
    relocate(here)
    return here


def test_a_hosts_custody_is_restored(stored):
    bisect("restore", "campaign", cwd=stored).exits(0)

    assert (stored / "app.conf").read_text() == (stored / "running.conf").read_text() == FOUND
    assert not list(stored.glob("state/custody/*"))


@pytest.mark.slow
def test_a_campaign_is_resumed_where_it_was(stored):
    before = events(stored / "campaign")
    result = bisect("resume", "campaign", "--json", cwd=stored).exits(0).result

    assert result["causes"] == [["cache"]]
    assert events(stored / "campaign")[: len(before)] == before
    assert (stored / "running.conf").read_text() == FOUND


def test_a_backup_is_read(stored):
    (folder,) = stored.glob("state/backups/*")

    assert backups.read(str(folder)).before == {str(stored / "app.conf"): FOUND.encode()}
