"""How much sooner four replicas reach the fix than one. python -m benchmarks.side_by_side [SEEDS]

The servers are real processes that take 8 s to start. One of their 48 settings fails half of the
attempts. Each seed runs on one replica, and then on four.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.support import toy
from tests.support.cli import bisect

TARGET = 2.0
REPRO = """import json, os, random, sys, time, urllib.request
time.sleep(1)
running = json.load(urllib.request.urlopen(f"http://127.0.0.1:{sys.argv[1]}/"))
dice, rate = random.Random(os.environ["BISECT_SEED"]), 0.5 * (running[sys.argv[2]] == "on")
print(json.dumps({"failed": sum(dice.random() < rate for _ in range(40)), "total": 40}))
"""


def write_plan(folder, cause):
    shutil.copy(Path(toy.__file__).with_name("toy_files") / "server.py", folder)
    (folder / "repro.py").write_text(REPRO)
    (folder / "server.conf").write_text(
        "start_takes 8\n" + "".join(f"s{n} on\n" for n in range(48))
    )
    python, port = sys.executable, "${{ replica.port }}"
    plan = {
        "version": 1,
        "allow": "restart",
        "services": {"web": {"process": f"{python} -S server.py {port}", "ready": ["up"]}},
        "checks": {"up": {"http": f"http://127.0.0.1:{port}/"}},
        "repro": {"run": f"{python} -S repro.py {port} {cause}"},
        "toggles": {f"s{n}": toy.key(f"s{n}", "off") for n in range(48)},
        "search": {"goal": "fix"},
    }
    (folder / "plan.yaml").write_text(json.dumps(plan))


def campaign(folder, seed, replicas, cause):
    """The seconds that the whole command took, and its restarts."""
    began = time.perf_counter()
    options = ("--seed", seed, "--replicas", replicas, "--dir", f"{seed}-{replicas}", "--json")
    result = bisect("run", "plan.yaml", *options, cwd=folder).exits(0).result
    assert (result["fix"], result["restored"]) == ([cause], True), result
    return time.perf_counter() - began, result["restarts"]


def main(seeds=3):
    totals = {1: 0.0, 4: 0.0}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(BISECT_STATE_DIR=str(folder / "keeper"), OMP_NUM_THREADS="1")
        for seed in range(seeds):
            write_plan(folder, cause := f"s{(17 * seed + 5) % 48}")
            for replicas in totals:
                seconds, restarts = campaign(folder, seed, replicas, cause)
                totals[replicas] += seconds
                print(
                    f"seed {seed}, {replicas} replicas: {seconds:.0f} s, {restarts} restarts",
                    flush=True,
                )
    print(
        f"Four replicas were {totals[1] / totals[4]:.1f} times as fast. The target is {TARGET:g}."
    )
    return int(totals[1] / totals[4] < TARGET)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
