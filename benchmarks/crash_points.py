"""Kills bisect at random durable writes, and looks at the file and the server after each.

python -m benchmarks.crash_points [COUNT]

Each run carries on from the crash before it, so resumes and restores are crashed too.
"""

import json
import os
import random
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.crashing import Crash, survive
from tests.support.machine import ThisMachine
from tests.support.ports import held_port
from tests.support.toy import Toy


def crash_repeatedly(toy, count):
    rng, seen = random.Random(0), Counter()
    toy.plan["gates"]["budget"] = {"restarts": 10_000}
    while seen["crashes"] < count:
        crash = Crash(rng.randint(1, 70), everyone=rng.random() < 0.4)
        done = survive(toy, ["run", "plan.yaml"], crash)  # asserts that all is as found
        seen["crashes"] += done.crashed
        seen["of which killed every process"] += done.crashed and crash.everyone
        if done.code in (0, 1):
            result = json.loads((toy.campaign / "result.json").read_text())
            assert result["outcome"] != "stopped", (
                "it finished, and its result.json does not say so"
            )
            seen[f"campaigns that ended {result['outcome']} {result['causes']}"] += 1
            shutil.rmtree(toy.campaign)
    return seen


def main():
    with tempfile.TemporaryDirectory() as folder, held_port() as port:
        os.environ["BISECT_STATE_DIR"] = f"{folder}/keeper"
        with Toy(Path(folder, "toy"), port, ThisMachine()) as toy:
            seen = crash_repeatedly(toy, int(sys.argv[1]) if sys.argv[1:] else 1000)
    print("Nothing was left flipped.", *(f"{n} {what}" for what, n in seen.items()), sep="\n")


if __name__ == "__main__":
    main()
