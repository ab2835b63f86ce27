"""The flagship on the lab, from the command line. python -m benchmarks.flagship_seeds [COUNT]"""

import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean

from tests.shipped.conftest import Plans
from tests.shipped.flagship import assert_flagship_answer
from tests.support.ports import held_port


def campaign(seed):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        plans = Plans(Path(folder), lambda: stack.enter_context(held_port()))
        began = time.perf_counter()
        result = plans.run("dsv4_corruption", "--seed", seed).result
        seconds = time.perf_counter() - began
        plans.assert_as_found()
    try:
        assert_flagship_answer(result)
        wrong = ""
    except AssertionError as error:
        wrong = f"WRONG: {error}"
    hicache = result["toggles"]["hicache"]
    print(
        f"seed {seed}: {result['restarts']} restarts, {seconds:.0f} s, hicache {hicache} {wrong}",
        flush=True,
    )
    return not wrong, result["restarts"], seconds


def main():
    count = int(sys.argv[1]) if sys.argv[1:] else 20
    right, restarts, seconds = zip(*map(campaign, range(101, 101 + count)), strict=True)
    print(
        f"{sum(right)} of {count} right; mean {fmean(restarts):.1f} restarts, "
        f"{fmean(seconds):.0f} s; longest {max(seconds):.0f} s"
    )
    return sum(right) < 0.95 * count


if __name__ == "__main__":
    sys.exit(main())
