"""What is stored names each event by a tag that no rename may change."""

from typing import get_args

from bisector.journal.events import EVENTS, Event

STORED = """
Opened Began NodeStarted NodeFinished Checked Checkpointed BootStarted Restarted Sampled Verified
BootEnded Judged CureTried FixChosen ChangeJudged Keeping Kept NotKept Waiting Noted Disturbing
Restoring Restored Ended GoalSet Reloaded Amended ValuesGiven ReplicasSet ReplicaLost Surveyed
"""


def test_every_event_has_one_tag_and_no_stored_tag_is_gone():
    assert sorted(EVENTS) == sorted(STORED.split())
    assert set(EVENTS.values()) == set(get_args(Event))
