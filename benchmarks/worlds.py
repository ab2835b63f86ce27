"""The search on simulated worlds, beside its peers. Prints Markdown; exits 1 if a target is missed.

pip install -r benchmarks/requirements-search.txt
python benchmarks/worlds.py
"""

import argparse
import os
import sys
from dataclasses import dataclass
from statistics import fmean, stdev

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the arrays are too small to gain from threads

from benchmarks.search_awkward import CASES
from benchmarks.search_worlds import ROWS, convicts_wrongly, is_right
from bisector.search.forecast import forecast
from bisector.search.world import simulate

FIRST_SEED = 1_000_000  # the search's constants were chosen on seeds below 1,000
RIGHT, WRONG, FORECAST_ERROR = 0.97, 0.01, 0.25


@dataclass(frozen=True)
class Score:
    restarts: float
    restarts_error: float  # the standard error of that mean
    runs: float
    minutes: float
    right: float
    wrong: int
    named: float  # the share of campaigns whose `reduces` findings are exactly the true ones

    def __str__(self):
        return f"{self.restarts:.1f}, {self.minutes:.0f} min, {self.right:.0%}"


def play(method, row, seeds):
    restarts, runs, right, wrong, named = [], [], 0, 0, 0
    for seed in seeds:
        problem, world = row.draw(seed)
        campaign = method(problem, world)
        restarts.append(campaign.restarts)
        runs.append(campaign.runs)
        right += is_right(campaign.verdict, world)
        wrong += convicts_wrongly(campaign.verdict, world)
        findings = campaign.verdict.findings
        named += {name for name in findings if findings[name] == "reduces"} == world.scales.keys()
    seconds = fmean(restarts) * problem.restart_seconds + fmean(runs) * problem.run_seconds
    error = stdev(restarts) / len(seeds) ** 0.5
    right, named = right / len(seeds), named / len(seeds)
    return Score(fmean(restarts), error, fmean(runs), seconds / 60, right, wrong, named)


def line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    print()
    line(*cells)
    line(*["---"] * len(cells))


def ours(seeds):
    """Prints our table and returns whether every target is met."""
    heading("World (toggles)", "Restarts", "Target", "Minutes", "Target", "Right", "Met")
    scores, met = [], True
    for row in ROWS:
        scores.append(score := play(simulate, row, seeds))
        good = score.restarts <= row.restarts and score.right >= RIGHT
        good &= row.minutes is None or score.minutes <= row.minutes
        met &= good
        line(
            f"{row.name} ({row.toggles or 1})",
            f"{score.restarts:.1f} ± {score.restarts_error:.1f}",
            row.restarts,
            f"{score.minutes:.0f}",
            row.minutes or "",
            f"{score.right:.1%}",
            "yes" if good else "**no**",
        )
    wrong, total = sum(score.wrong for score in scores), len(seeds) * len(ROWS)
    print(f"\nWrong convictions: {wrong} of {total} campaigns.")
    for row, score in zip(ROWS, scores, strict=True):
        if score.named < 1:
            print(f"`reduces` is exactly right in {score.named:.1%}: {row.name}.")

    heading("Forecast", "Restarts", "Measured", "Runs", "Measured")
    foreseen = forecast(ROWS[0].draw(0)[0]).scenarios
    for scenario, score in zip(foreseen, scores[:2], strict=False):
        figures = scenario.mean_restarts, score.restarts, scenario.mean_runs, score.runs
        line(scenario.name, *(f"{figure:.1f}" for figure in figures))
        met &= abs(scenario.mean_restarts / score.restarts - 1) <= FORECAST_ERROR
        met &= abs(scenario.mean_runs / score.runs - 1) <= FORECAST_ERROR
    return met and wrong <= WRONG * total


def theirs(seeds):
    try:
        import peers
    except ImportError as error:
        sys.exit(f"{error}. Run: pip install -r benchmarks/requirements-search.txt")
    for methods, ordered in ((peers.FOR_TOGGLES, False), (peers.FOR_VERSIONS, True)):
        heading("World", *methods)
        for row in ROWS:
            if ordered == (not row.toggles):
                line(row.name, *(play(method, row, seeds) for method in methods.values()))


def awkward(seeds):
    heading("World", "Restarts", "Runs", "Right in every finding", "Wrong convictions")
    for name, case in CASES.items():
        played = [simulate(case.seeded(seed), case.world) for seed in seeds]
        line(
            name,
            f"{fmean(each.restarts for each in played):.1f}",
            f"{fmean(each.runs for each in played):.0f}",
            f"{sum(not case.mistakes(each.verdict) for each in played)} of {len(played)}",
            sum(convicts_wrongly(each.verdict, case.world) for each in played),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--campaigns", type=int, default=200, help="for each world; 2 or more")
    parser.add_argument("--awkward", action="store_true", help="play the awkward worlds instead")
    options = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + max(options.campaigns, 2))
    if options.awkward:
        return awkward(seeds)
    theirs(seeds)
    return 0 if ours(seeds) else 1


if __name__ == "__main__":
    sys.exit(main())
