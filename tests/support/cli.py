"""Runs the real `bisect` command."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

BISECT = str(Path(sys.executable).with_name("bisect"))


@dataclass(frozen=True)
class Ran:
    code: int
    out: str
    err: str

    @property
    def result(self):
        return json.loads(self.out)

    @property
    def said(self):
        return " ".join((self.out + self.err).split())

    def exits(self, code):
        assert self.code == code, (
            f"exit {self.code}, not {code}:\n{self.err[-5000:]}\n{self.out[-3000:]}"
        )
        return self


class Running:
    def __init__(self, *arguments, cwd, command=(BISECT,), **options):
        self._files = [tempfile.TemporaryFile("w+"), tempfile.TemporaryFile("w+")]  # noqa: SIM115
        streams = {"stdin": subprocess.DEVNULL, "stdout": self._files[0], "stderr": self._files[1]}
        self.process = subprocess.Popen(
            [*command, *map(str, arguments)], cwd=cwd, start_new_session=True, **streams | options
        )

    def wait(self):
        try:
            code = self.process.wait()
        finally:
            self.process.kill()  # if the test ran out of time
        for file in self._files:
            file.seek(0)
        with self._files[0] as out, self._files[1] as err:
            ran = Ran(code, out.read(), err.read())
        assert "Traceback" not in ran.err, ran.err
        assert "itself failed" not in ran.said, ran.said
        return ran

    def end(self, signal):
        self.process.send_signal(signal)
        return self.wait()


def bisect(*arguments, cwd, **options):
    return Running(*arguments, cwd=cwd, **options).wait()


def events(campaign, kind=None):
    journal = Path(campaign, "journal.jsonl")
    lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
    return [event for event in map(json.loads, lines) if kind in (None, event["event"])]
