"""A log check reads the whole of the current boot, and no other."""

import os
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.machine import program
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
    assert count_after(lambda log: append(log, "error\n" + "fine\n" * 2_000_000)) == (1,)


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


def rotate(log, how):
    """Rotates with the real logrotate."""
    conf = log.with_name("rotate.conf")
    conf.write_text(f"{log} {{\n{how.replace(', ', chr(10))}\n}}\n")
    subprocess.run([program("logrotate"), "-f", "-s", os.devnull, conf], check=True)


def append(log, text):
    time.sleep(0.02)  # files are dated in ticks of a few milliseconds
    with log.open("a") as file:
        file.write(text)


@pytest.fixture
def boot(observe, tmp_path):
    """A boot that has logged one error after an earlier boot's, and is ready."""

    def start(**check):
        plan, observer = observe({"log": "web", **check})
        log = tmp_path / "web.log"
        log.with_name("web.log.9").write_text("error of long ago\n")
        append(log, "error of the last boot\n")
        observer.mark_log(plan.services["web"])
        append(log, "error at the start\n")
        observer.follow_log(plan.services["web"])
        return log, lambda: observer.check("it")[0]

    return start


@pytest.mark.slow
@pytest.mark.parametrize(
    "how", ["create", "nocreate", "copytruncate", "compress, create", "dateext, copytruncate"]
)
def test_rotation_is_followed(boot, how):
    log, answer = boot(count="error")
    for number in range(1 if "dateext" in how else 2):
        rotate(log, f"rotate 20, {how}")
        append(log, f"error after rotation {number}\n")

    assert answer().samples == (number + 2,)


@pytest.mark.parametrize(
    "lose",
    [
        Path.unlink,
        lambda log: log.write_text(""),
        lambda log: log.rename(log.with_name("elsewhere")),
        lambda log: log.rename(log.with_name("web.log.1.zst")),
    ],
)
@pytest.mark.parametrize(
    ("check", "status"),
    [
        ({"expect": {"lacks": "error"}}, "unknown"),
        ({"count": "error", "expect": {"at_most": 0}}, "unknown"),
        ({"expect": {"matches": "error"}}, "unknown"),
        ({"expect": {"lacks": "fine"}}, "fail"),
        ({"expect": {"matches": "fine"}}, "pass"),
    ],
)
def test_a_log_with_a_part_missing_decides_only_what_that_part_could_not_change(
    boot, lose, check, status
):
    log, answer = boot(**check)
    lose(log)
    append(log, "all is fine now, and this line is longer than those that were lost\n")

    assert answer().status == status


def test_a_log_is_not_whole_while_the_servers_errors_go_to_another_file(boot, stack):
    log, answer = boot(expect={"lacks": "out of memory"})
    assert answer().status == "pass"
    script = "exec >>web.log 2>>web.err; echo out of memory >&2; exec sleep 600"
    server = stack.enter_context(subprocess.Popen(script, shell=True, cwd=log.parent))
    stack.callback(server.kill)
    eventually(lambda: log.with_suffix(".err").exists() and log.with_suffix(".err").read_text())

    assert (answer().status, "web.err" in answer().detail) == ("unknown", True)


def test_a_log_that_a_start_empties_and_then_adds_the_same_lines_to_is_read_whole(
    observe, tmp_path
):
    plan, observer = observe({"log": "web", "count": "error"})
    log, web = tmp_path / "web.log", plan.services["web"]
    log.write_text("banner\nerror\n")
    observer.mark_log(web)
    log.write_text("")
    observer.see_if_emptied(web)
    append(log, "banner\nerror\nmore\n")

    assert observer.check("it")[0].samples == (1,)
