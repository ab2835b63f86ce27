"""How files are written, and a journal that tears or cannot be written."""

import os
import resource
import shutil
import signal

import pytest

from tests.support.toy import CONF


@pytest.mark.quick
def test_a_flip_keeps_owner_mode_and_symlink(toy):
    real = toy.folder / "real.conf"
    toy.conf.rename(real)
    toy.conf.symlink_to("real.conf")
    real.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(real, 1234, 4321)
    before = real.stat()
    command = toy.run_until_flipped()

    flipped = real.stat()
    assert toy.conf.is_symlink()
    assert (flipped.st_mode, flipped.st_uid, flipped.st_gid) == (
        before.st_mode,
        before.st_uid,
        before.st_gid,
    )
    assert flipped.st_ino != before.st_ino  # replaced in one step, never rewritten in place
    command.end(signal.SIGTERM).exits(3)
    assert toy.conf.is_symlink()
    assert real.stat().st_ino == before.st_ino
    toy.assert_as_found()


def test_a_torn_last_line_is_dropped(toy):
    toy.run_until_flipped().end(signal.SIGTERM)
    toy.let_go()
    with open(toy.campaign / "journal.jsonl", "ab") as journal:
        journal.write(b'{"event": "Sampled", "at": 17')

    toy.bisect("status").exits(0)
    toy.assert_finds_the_cause()
    assert toy.events()[-1]["event"] == "Ended"


def test_earlier_damage_blocks_a_resume_but_never_a_restore(toy):
    toy.run_until_flipped().end(signal.SIGKILL)
    journal = toy.campaign / "journal.jsonl"
    journal.write_bytes(journal.read_bytes().replace(b'"failed": 30', b'"failed": 31', 1))

    assert "is damaged" in toy.run().exits(2).said
    toy.assert_as_found()
    toy.bisect("restore").exits(0)


def test_a_journal_that_cannot_grow_stops_the_campaign_as_found(toy):
    command = toy.run_until_flipped()
    size = (toy.campaign / "journal.jsonl").stat().st_size + 20
    resource.prlimit(command.process.pid, resource.RLIMIT_FSIZE, (size, size))
    toy.let_go()

    assert command.wait().exits(3).result["stopped_because"] == "disk"
    toy.assert_as_found()
    toy.assert_finds_the_cause()


def test_git_trouble_is_only_a_warning(toy):
    command = toy.run_until_flipped()
    shutil.rmtree(toy.campaign / ".git")
    (toy.campaign / ".git").write_text("not a repository")
    toy.let_go()

    assert "The git checkpoint failed" in command.wait().exits(0).said
    assert toy.conf.read_bytes() == CONF


def test_a_folder_of_other_files_is_never_made_a_campaign(toy):
    assert "holds other files" in toy.run("--dir", toy.folder).exits(2).said
    assert not (toy.folder / ".git").exists()
