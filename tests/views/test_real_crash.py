"""One real campaign on a server that crashes, and all that it leaves for people to read."""

import json
import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import bisector
from bisector.engine.controller import Controller
from bisector.journal.redaction import Redactor
from bisector.model.cancel import CancelToken
from bisector.views.progress import Progress
from tests.support.machine import program
from tests.views.screens import Screen

KEY = "s3cr3t-0451-value"
GPUS = "#!/bin/sh\necho 'NVIDIA H100, 570.86'; echo 'NVIDIA H100, 570.86'\n"
# It waits until the progress log has said so, which only another thread can do.
REPRO = "while [ ! -e seen ]; do sleep 0.05; done; curl -sf -H 'X-Key: ${{ env.MY_TOKEN }}' {url}"


class Watched(Screen):
    def __init__(self, seen):
        super().__init__()
        self._seen = seen

    def write(self, text):
        if "llm last logged" in text and "run 1 of the repro" in text:
            self._seen.touch()
        return super().write(text)


@pytest.mark.slow
def test_the_report_shows_the_crash_and_no_secret(tmp_path, monkeypatch, port):
    program("curl")
    shutil.copy(Path(__file__).with_name("crashing_server.py"), tmp_path)
    for name, text in {"key": KEY, "server.conf": "graphs on\n", "nvidia-smi": GPUS}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("MY_TOKEN", KEY)
    monkeypatch.chdir(tmp_path)
    port, screen = port(), Watched(tmp_path / "seen")
    url = f"http://127.0.0.1:{port}"
    start = f"{sys.executable} -S crashing_server.py {port}"
    plan = {
        "version": 1,
        "name": "oom",
        "allow": "restart",
        "services": {"llm": {"process": start, "ready": ["up", "about"]}},
        "checks": {"up": {"http": f"{url}/health"}, "about": {"http": f"{url}/server_info"}},
        "repro": {"run": REPRO.replace("{url}", f"{url}/work"), "on_crash": "failed"},
        "toggles": {"graphs": {"file": "server.conf", "key": "graphs", "to": "off"}},
        "search": {"confidence": 0.8},
    }

    @contextmanager
    def front_end():
        with Progress(screen.console, silence=0.2) as progress:
            controller = Controller(CancelToken(), Redactor(), progress)
            progress.waits = controller.waits.now
            yield controller

    result = bisector.run(plan, dir=tmp_path / "out", seed=1, front_end=front_end)
    report = (tmp_path / "out/report.md").read_text()
    summary, _, logs = report.partition("## Logs")

    assert result.outcome == "cause_found"
    assert "when it crashed" in summary
    assert "CUDA out of memory" in summary
    assert "`llm` (version `2.4.1`) on" in summary
    assert "with 2 x NVIDIA H100, driver 570.86" in summary
    failing, _, cured = logs.partition("Only cured boots log")
    assert "capturing graphs for [redacted]" in failing
    assert "running eagerly for [redacted]" in cured
    assert set((tmp_path / "asked").read_text().split()) == {"/health", "/server_info", "/work"}
    written = [file.read_text() for file in (tmp_path / "out").glob("*.*") if file.is_file()]
    assert not any(KEY in text for text in (screen.text, *written))
    assert "not for reports" not in report.partition("## Where")[2].partition("##")[0]
    # Each crash logs 300 kB. Runs with no example are left out: a fast machine makes more.
    journal = (tmp_path / "out/journal.jsonl").read_text().splitlines()
    assert sum(len(line) for line in journal if json.loads(line).get("examples") != []) < 30_000
