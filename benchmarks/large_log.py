"""Time and memory for a check on a log of 100 MB and of 1 GB. python -m benchmarks.large_log"""

import json
import sys
import tempfile
from pathlib import Path

from tests.support.cli import BISECT, bisect, events

LINE = (
    "[2026-06-20 03:26:28 TP0] Decode batch, #running-req: 19, #token: 4096, token usage: 0.12, "
    "cuda graph: True, gen throughput (token/s): 561.20, #queue-req: 0\n"
)
# The controller waits for its keeper, so this is the larger of their peaks.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:]);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def check(folder, megabytes):
    lines = megabytes * 10**6 // len(LINE) // 1000
    with open(folder / "web.log", "w") as log:
        log.writelines(LINE * 1000 for _ in range(lines))
    plan = {
        "version": 1,
        "services": {"web": {"commands": {"restart": "true"}, "log": "web.log"}},
        "repro": {"run": "true"},
        "checks": {"graphs": {"log": "web", "of": "Decode batch", "share": "cuda graph: True"}},
        "audits": ["graphs"],
    }
    (folder / "plan.yaml").write_text(json.dumps(plan))
    command = (sys.executable, "-c", MEASURE, BISECT)
    ran = bisect("run", "plan.yaml", "--dir", megabytes, cwd=folder, command=command)
    campaign = folder / str(megabytes)
    (checked,) = events(campaign, "Checked")
    assert checked["answer"]["detail"].startswith(f"{lines * 1000} of {lines * 1000} lines")
    return checked["at"] - events(campaign, "NodeStarted")[0]["at"], int(ran.out.split()[-1]) / 1024


def main():
    with tempfile.TemporaryDirectory() as folder:
        small, large = (check(Path(folder), megabytes) for megabytes in (100, 1000))
    for name, (seconds, memory) in (("100 MB", small), ("1 GB", large)):
        print(f"{name:<7} {seconds:5.1f} s, largest process {memory:.0f} MB")
    return large[1] > 200 or large[0] > 12 * small[0]


if __name__ == "__main__":
    sys.exit(main())
