"""The search on simulated replicas and live traffic. Prints Markdown; exits 1 on a missed target.

python -m benchmarks.replicas
pip install -r benchmarks/requirements-search.txt && python -m benchmarks.replicas --picire
"""

import argparse
import os
import sys
import time
from statistics import fmean, stdev

os.environ.setdefault("OMP_NUM_THREADS", "1")

from benchmarks.search_replicas import REPLICA_ROWS, ReplicaRow
from benchmarks.search_worlds import GOAL_ROWS, convicts_wrongly
from benchmarks.worlds import FIRST_SEED, WRONG, heading, line
from bisector.search.engine import Search
from bisector.search.replica_world import ReplicaSimulator

RIGHT, MOST_BOOTS = 0.97, 400
MANY, SECONDS_A_CHOICE = 64, 1.0


def play(row, seeds, method):
    """Prints the row, and returns whether it meets its targets."""
    played, right, wrong, habits = [], 0, 0, 0
    for seed in seeds:
        problem, world, worlds, true_habits = row.draw(seed)
        told = min(worlds.values(), key=lambda each: (not each.rate, each.rate))
        campaign = ReplicaSimulator(problem, worlds).play(method(problem, told), MOST_BOOTS)
        played.append(campaign)
        right += row.row.is_right(campaign.verdict, world)
        wrong += convicts_wrongly(campaign.verdict, world)
        habits += campaign.verdict.replicas == true_habits
    lengths, count = [each.in_a_row for each in played], len(seeds)
    met = right >= RIGHT * count and wrong <= WRONG * count
    met &= not row.in_a_row or fmean(lengths) <= row.in_a_row
    line(
        *(row.name, row.replicas, f"{fmean(lengths):.2f} ± {stdev(lengths) / count**0.5:.2f}"),
        *(row.in_a_row or "", f"{fmean(each.restarts for each in played):.1f}"),
        f"{fmean(each.seconds for each in played) / 60:.1f}",
        *(f"{right / count:.1%}", wrong, f"{habits / count:.1%}", "yes" if met else "**no**"),
    )
    return met


class TimedSearch(Search):
    """Keeps the processor time of each answer."""

    def __init__(self, problem):
        super().__init__(problem)
        self.choices, self.runs = [], []

    def next(self, *arguments):
        return self._timed(self.choices, super().next, arguments)

    def wants_more(self, *arguments):
        return self._timed(self.runs, super().wants_more, arguments)

    def _timed(self, costs, ask, arguments):
        began = time.process_time()
        answer = ask(*arguments)
        costs.append(time.process_time() - began)
        return answer


def many_replicas(seeds):
    """Prints how long the search thinks on 64 replicas, and returns whether that is short."""
    heading(
        *(f"{MANY} replicas", "In a row", "Restarts", "Right"),
        *("Seconds to choose a boot, mean (most)", "After a run, mean (most)"),
    )
    longest = 0.0
    for row in (ReplicaRow(each, MANY) for each in (GOAL_ROWS[0], GOAL_ROWS[5])):
        played, choices, runs, right = [], [], [], 0
        for problem, world, worlds, _ in map(row.draw, seeds):
            search = TimedSearch(problem)
            played.append(ReplicaSimulator(problem, worlds).play(search, MOST_BOOTS))
            right += row.row.is_right(played[-1].verdict, world)
            choices, runs = choices + search.choices, runs + search.runs
        longest = max(longest, *choices)
        line(
            *(row.name, f"{fmean(each.in_a_row for each in played):.1f}"),
            *(f"{fmean(each.restarts for each in played):.0f}", f"{right} of {len(seeds)}"),
            *(f"{fmean(costs):.3f} ({max(costs):.2f})" for costs in (choices, runs)),
        )
    return longest < SECONDS_A_CHOICE


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--campaigns", type=int, default=200, help="for each world; 2 or more")
    parser.add_argument("--rows", type=int, nargs="+", help="play only these, counted from 0")
    parser.add_argument("--picire", action="store_true", help="play parallel picire instead")
    parser.add_argument("--many", action="store_true", help=f"time {MANY} replicas instead")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED, help="0 while tuning")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + max(options.campaigns, 2))
    if options.many:
        return 0 if many_replicas(seeds[:3]) else 1
    method = _picire() if options.picire else lambda problem, world: Search(problem)
    heading(
        *("World (48 toggles)", "Replicas", "In a row", "Target", "Restarts", "Minutes"),
        *("Right", "Wrong", "Habits right", "Met"),
    )
    met = [play(REPLICA_ROWS[i], seeds, method) for i in options.rows or range(len(REPLICA_ROWS))]
    return 0 if options.picire or all(met) else 1


def _picire():
    try:
        from benchmarks.parallel_picire import ParallelPicire
    except ImportError as error:
        sys.exit(f"{error}. Run: pip install -r benchmarks/requirements-search.txt")
    return ParallelPicire


if __name__ == "__main__":
    sys.exit(main())
