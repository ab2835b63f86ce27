"""The search on simulated worlds. Prints Markdown; exits 1 if a target is missed.

python -m benchmarks.worlds
pip install -r benchmarks/requirements-search.txt && python -m benchmarks.worlds --peers
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean, stdev

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the arrays are too small to gain from threads

from benchmarks import search_amended
from benchmarks.search_awkward import CASES
from benchmarks.search_worlds import HARD_ROWS, ROWS, SPREAD, convicts_wrongly, is_right
from bisector.search.forecast import forecast
from bisector.search.world import simulate

FIRST_SEED = 3_000_000  # the search's constants were chosen on seeds below 1,000
WRONG, FORECAST_ERROR = 0.01, 0.25


@dataclass(frozen=True)
class Score:
    restarts: float
    restarts_error: float  # the standard error of that mean
    runs: float
    minutes: float
    right: float
    wrong: int  # campaigns that named a toggle which is no cause, be it one that reduces or delays
    named: float  # the share of campaigns that named exactly the toggles that reduce or delay

    def __str__(self):
        return f"{self.restarts:.1f} / {self.minutes:.0f} / {self.right:.1%}"


def play(method, row, seeds):
    restarts, runs, seconds, right, wrong, named = [], [], [], 0, 0, 0
    for seed in seeds:
        problem, world = row.draw(seed)
        campaign = method(problem, world)
        restarts.append(campaign.restarts)
        runs.append(campaign.runs)
        seconds.append(campaign.restarts * problem.restart_seconds + campaign.seconds_under_load)
        right += row.is_right(campaign.verdict, world)
        wrong += convicts_wrongly(campaign.verdict, world)
        lessen = {
            n for n, word in campaign.verdict.findings.items() if word in ("reduces", "delays")
        }
        named += lessen == world.scales.keys()
    error, count = stdev(restarts) / len(seeds) ** 0.5, len(seeds)
    minutes = fmean(seconds) / 60
    return Score(fmean(restarts), error, fmean(runs), minutes, right / count, wrong, named / count)


def line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    print()
    line(*cells)
    line(*["---"] * len(cells))


def _play_row(seeds, spread, index):
    row = ROWS[index] if spread is None else replace(ROWS[index], spread=spread)
    return play(simulate, row, seeds)


def ours(seeds, indices, spread, jobs):
    """Prints our table and returns whether every target is met."""
    heading(
        *("World (toggles)", "Spread", "Restarts", "Target", "Minutes", "Target"),
        *("Right", "Wrong", "Lesser flips named", "Met"),
    )
    scores, met = {}, True
    with ProcessPoolExecutor(jobs) as pool:
        played = pool.map(partial(_play_row, seeds, spread), indices)
        for index, score in zip(indices, played, strict=True):
            row, scores[index] = ROWS[index], score
            good = score.restarts <= row.restarts and score.right >= row.right
            good &= score.minutes <= (row.minutes or score.minutes)
            good &= score.wrong <= WRONG * len(seeds)
            met &= good
            line(
                f"{row.name} ({row.toggles or 1})",
                row.spread if spread is None else spread,
                *(f"{score.restarts:.2f} ± {score.restarts_error:.1f}", row.restarts),
                *(f"{score.minutes:.0f}", row.minutes or ""),
                *(f"{score.right:.1%}", score.wrong, f"{score.named:.1%}"),
                "yes" if good else "**no**",
            )
    wrong = sum(score.wrong for score in scores.values())
    print(f"\nWrong convictions: {wrong} of {len(seeds) * len(scores)} campaigns.")
    return forecasts(scores) and met


def forecasts(scores):
    """Prints the forecast beside the rows that it foresees, and returns whether it is near them."""
    heading("Forecast", "Restarts", "Measured", "Runs", "Measured")
    near = True
    for index, score in scores.items():
        problem, world = ROWS[index].draw(0)
        if ROWS[index].name.startswith(("`fix`", "`causes`")) and len(world.causes[0]) < 3:
            scenario = forecast(problem).scenarios[len(world.causes[0]) - 1]
            figures = scenario.mean_restarts, score.restarts, scenario.mean_runs, score.runs
            line(ROWS[index].name, *(f"{figure:.1f}" for figure in figures))
            near &= abs(scenario.mean_restarts / score.restarts - 1) <= FORECAST_ERROR
            near &= abs(scenario.mean_runs / score.runs - 1) <= FORECAST_ERROR
    return near


def theirs(seeds, indices):
    try:
        from benchmarks import peers
    except ImportError as error:
        sys.exit(f"{error}. Run: pip install -r benchmarks/requirements-search.txt")
    rows = [ROWS[i] for i in indices if ROWS[i] not in HARD_ROWS and ROWS[i].goal != "suspect"]
    for methods, ordered in ((peers.FOR_TOGGLES, False), (peers.FOR_VERSIONS, True)):
        heading("World", *methods)
        for row in rows:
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


def amended(seeds):
    """Prints the tables of amended campaigns and returns whether every target is met."""
    target, met = search_amended.MORE_RESTARTS, True
    heading("24 toggles and then 2 more, spread", "More restarts", f"At most {target}", "Right")
    for spread in (0, SPREAD):
        played = [search_amended.two_more_toggles(seed, spread) for seed in seeds]
        restarts = [more.restarts for _, more in played]
        right = fmean(is_right(more.verdict, hunt.world) for hunt, more in played)
        met &= fmean(restarts) <= target and right >= 0.97
        within = fmean(each <= target for each in restarts)
        mean = f"{fmean(restarts):.1f} (most {max(restarts)})"
        line(spread, mean, f"{within:.1%}", f"{right:.1%}")
    heading("Campaign", "Boots", "Of them by lot", "Right at the end", "Convicted", "Allowed")
    for name, (play_hunt, allowed) in search_amended.HUNTS.items():
        played = [play_hunt(seed) for seed in seeds]
        wrong = sum(search_amended.convicted_an_innocent(*each) for each in played)
        met &= wrong <= allowed * len(seeds)
        named = (verdicts[-1].causes == hunt.world.causes for hunt, verdicts in played)
        line(
            name,
            f"{fmean(len(hunt.history) for hunt, _ in played):.0f}",
            f"{fmean(sum(bool(b.wager) for b in hunt.history) for hunt, _ in played):.1f}",
            *(f"{fmean(named):.1%}", f"{wrong} of {len(seeds)}", f"{allowed:.0%}"),
        )
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--campaigns", type=int, default=200, help="for each world; 2 or more")
    parser.add_argument("--rows", type=int, nargs="+", help="play only these, counted from 0")
    parser.add_argument("--spread", type=float, help="between boots, in place of each row's own")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--peers", action="store_true", help="play the peers instead")
    parser.add_argument("--awkward", action="store_true", help="play the awkward worlds instead")
    parser.add_argument("--amended", action="store_true", help="play amended campaigns instead")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED, help="0 while tuning")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + max(options.campaigns, 2))
    indices = options.rows or range(len(ROWS))
    if options.awkward:
        return awkward(seeds)
    if options.amended:
        return 0 if amended(seeds) else 1
    if options.peers:
        return theirs(seeds, indices)
    return 0 if ours(seeds, indices, options.spread, options.jobs) else 1


if __name__ == "__main__":
    sys.exit(main())
