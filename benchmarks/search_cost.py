"""The search's own time and memory: for a boot, for a resume and for a forecast.

python -m benchmarks.search_cost
"""

import os
import resource
import time
from dataclasses import replace
from statistics import fmean

os.environ.setdefault("OMP_NUM_THREADS", "1")

from benchmarks.search_worlds import ROWS, is_right
from bisector.search.engine import Search
from bisector.search.forecast import forecast
from bisector.search.moves import Start, Verdict
from bisector.search.world import SimulatedCampaign, Simulator

SEEDS = range(2_000_000, 2_000_020)


def timed_campaign(problem, world):
    """The campaign, and the processor seconds of each boot: its moves and one interim verdict."""
    search, simulator, costs = Search(problem), Simulator(world, problem.seed), [0.0]
    while True:
        began = time.process_time()
        move = search.next(simulator.history)
        if isinstance(move, Start):
            search.interim_verdict(simulator.history)
        costs[-1] += time.process_time() - began
        if isinstance(move, Verdict):
            return SimulatedCampaign(move, simulator.history), costs
        if isinstance(move, Start):
            costs.append(0.0)
        simulator.play(move)


def seconds(work, *arguments):
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def main():
    for toggles in (48, 500):
        drawn = [replace(ROWS[3], toggles=toggles).draw(seed) for seed in SEEDS]
        played = [timed_campaign(problem, world) for problem, world in drawn]
        costs = [cost for _, each in played for cost in each]
        restarts = [campaign.restarts for campaign, _ in played]
        right = sum(is_right(c.verdict, w) for (c, _), (_, w) in zip(played, drawn, strict=True))
        problem, history = drawn[0][0], played[0][0].history
        long = [replace(history[i % len(history)], id=i, status="done") for i in range(1000)]
        print(
            f"{toggles} toggles, one cause: right in {right} of {len(SEEDS)}, "
            f"{fmean(restarts):.1f} restarts (at most {max(restarts)}); "
            f"a boot {fmean(costs):.3f} s (at most {max(costs):.3f} s); "
            f"a resume after 1,000 boots {seconds(Search(problem).next, long):.2f} s; "
            f"a forecast {seconds(forecast, problem):.1f} s; "
            f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"
        )


if __name__ == "__main__":
    main()
