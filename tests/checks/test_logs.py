"""A log check reads the whole of the current boot, and no other."""

import subprocess

import pytest

from tests.support.waiting import eventually


@pytest.fixture
def count_after(observe, tmp_path):
    """Marks the log as a restart does, lets the service write, and counts its errors."""
    plan, observer = observe({"log": "web", "count": "error"})
    log = tmp_path / "web.log"
    log.write_text("banner\nerror\n")

    def count(write):
        observer.mark_log(plan.services["web"])
        write(log)
        return observer.check("it")[0].samples

    return count


def test_an_appended_log_starts_at_the_mark_and_is_read_whole(count_after):
    def append(log):
        with log.open("a") as file:
            file.write("error\n" + "fine\n" * 2_000_000)

    assert count_after(append) == (1,)


def test_a_rewritten_log_is_read_from_its_start(count_after):
    assert count_after(lambda log: log.write_text("error\nerror\nand some more\n")) == (2,)


def test_a_rewritten_log_that_begins_like_the_last_is_read_from_its_start(count_after, stack):
    def rewrite(log):
        with log.open("w") as file:
            server = subprocess.Popen(
                "printf 'banner\\nerror\\nmore\\n'; exec sleep 600", shell=True, stdout=file
            )
        stack.enter_context(server)
        stack.callback(server.kill)
        eventually(lambda: "more" in log.read_text())

    assert count_after(rewrite) == (1,)


def test_a_boot_that_logged_nothing_is_unknown(count_after):
    assert count_after(lambda log: None) == ()
