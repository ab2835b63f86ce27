"""The worlds that the search is measured on, their targets, and what counts as right."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, replace

from benchmarks.search_awkward import Bursty, Hanging, Unequal
from bisector.model.goal import Goal
from bisector.search.moves import Verdict
from bisector.search.problem import Candidate, Problem
from bisector.search.world import World

VERSIONS = 1024
SPREAD = 0.25  # of the log of the rate, between boots


@dataclass(frozen=True)
class Row:
    name: str
    toggles: int  # 0 stands for one ordered toggle of 1,024 versions
    restarts: float
    minutes: float | None
    build: Callable[[list[str], random.Random], World]  # from the toggles' names, shuffled
    max_flips: int | None = None
    goal: Goal = "causes"
    right: float = 0.97
    spread: float = SPREAD
    judge: Callable[[Verdict, World], bool] | None = None  # in place of `is_right`

    def draw(self, seed: int) -> tuple[Problem, World]:
        rng = random.Random(f"{self.name} {seed}")
        candidates = tuple(Candidate(f"t{i:03}") for i in range(self.toggles))
        candidates = candidates or (Candidate("version", steps=VERSIONS - 1),)
        names = rng.sample([each.name for each in candidates], len(candidates))
        problem = Problem(
            candidates, seed=rng.getrandbits(48), max_flips=self.max_flips, goal=self.goal
        )
        world = replace(self.build(names, rng), spread=self.spread)
        if isinstance(world, Hanging):
            problem = replace(problem, may_be_fatal=True, run_seconds=240)
        return problem, world

    def is_right(self, verdict: Verdict, world: World) -> bool:
        return (self.judge or is_right)(verdict, world)


def _parts(count, **traits):
    return lambda t, rng: World((tuple(t[:count]),), **traits)


def _versions(**traits):
    return lambda t, rng: World(((t[0],),), cuts={t[0]: rng.randrange(1, VERSIONS)}, **traits)


def _hang(shape):
    def build(t, rng):
        return Hanging(((t[0],),), shape=shape, scales={t[1]: 1 / rng.uniform(2, 10)})

    return build


def _names_one_cure(verdict, world):
    named = verdict.suspect or [name for cause in verdict.causes for name in cause]
    return len(named) == 1 and named[0] in world.causes[0]


def _names_the_reducer(verdict, world):
    named = {name for name, finding in verdict.findings.items() if finding == "reduces"}
    return not verdict.causes and named == world.scales.keys()


def _says_why(verdict, world):
    return verdict.outcome == "no_cure" or (
        verdict.outcome == "inconclusive" and verdict.note != ""
    )


def _adds_the_second_flip(verdict, world):
    needs = {name: (other,) for name, other in world.start_with.items()}
    return is_right(verdict, world) and verdict.start_with == needs


def _goal(goal, name, toggles, restarts, build):
    judge = None if goal == "causes" else _names_one_cure
    name = f"`{goal}`: {name}"
    return Row(name, toggles, restarts, None, build, goal=goal, spread=0, judge=judge)


GOAL_ROWS = (
    _goal("fix", "one cause", 48, 16.5, _parts(1)),
    _goal("fix", "two needed together", 48, 16.5, _parts(2)),
    _goal("fix", "three needed together", 48, 16.5, _parts(3)),
    _goal("causes", "one cause", 48, 17, _parts(1)),
    _goal("causes", "two needed together", 48, 28, _parts(2)),
    _goal("causes", "three needed together", 48, 39, _parts(3)),
    _goal("suspect", "always fails", 8, 6, _parts(1, rate=1, attempts=1)),
    _goal("suspect", "always fails", 48, 9, _parts(1, rate=1, attempts=1)),
)
PLAIN_ROWS = (
    Row("one cause", 48, 18.5, 58, _parts(1)),
    Row("two needed together", 48, 30, 88, _parts(2)),
    Row(
        "three together, and a reducer",
        48,
        41,
        132,
        lambda t, rng: World((tuple(t[:3]),), scales={t[3]: 0.4}),
    ),
    Row("2% failure rate", 24, 19, 170, _parts(1, rate=0.02)),
    Row("2% background failures", 24, 18.5, 94, _parts(1, background=0.02)),
    Row("30% lucky boots", 24, 35, 105, _parts(1, luck=0.3)),
    Row("no toggle matters", 48, 3, 20, lambda t, rng: World(), spread=0),
    Row("ends by itself", 24, 10, None, lambda t, rng: World(lasts=rng.randint(2, 8)), max_flips=8),
    Row("any restart cures it", 24, 15, 47, lambda t, rng: World(lasts=1)),
    Row("a reducer and no cure", 24, 10, 72, lambda t, rng: World(scales={t[0]: 0.4}), spread=0),
    Row("two independent causes", 24, 26.5, 85, lambda t, rng: World(((t[0],), (t[1],)), 0.125)),
    Row(
        "a toggle and a pair stop it starting",
        24,
        25,
        74,
        lambda t, rng: World(((t[0],),), stoppers=((t[1],), (t[2], t[3]))),
    ),
    Row("first bad of 1,024 versions", 0, 22, 66, _versions()),
    Row("1,024 versions, 30% lucky boots", 0, 47, 136, _versions(luck=0.3)),
)
HARD_ROWS = (
    Row("bursts, 15% within them", 24, 40, None, lambda t, rng: Bursty(((t[0],),)), right=0.9),
    Row(
        "bursts, 75% within them", 24, 40, None, lambda t, rng: Bursty(((t[0],),), 0.75), right=0.9
    ),
    Row("30% of the last boot carries over", 24, 40, None, _parts(1, carry_over=0.3), right=0.9),
    Row(
        "causes of 80% and 20%",
        24,
        40,
        None,
        lambda t, rng: Unequal(((t[0],), (t[1],)), shares=(0.8, 0.2)),
        right=0.9,
    ),
    Row(
        "a flip halves the rate, and none cures",
        24,
        20,
        None,
        lambda t, rng: World(scales={t[0]: 0.5}),
        right=0.9,
        spread=0,
        judge=_names_the_reducer,
    ),
    Row("a hang at random, a cure and a delay", 24, 25, None, _hang(1)),
    Row("a regular hang, a cure and a delay", 24, 25, None, _hang(6)),
    Row(
        "a cure that starts only beside a second flip",
        24,
        35,
        None,
        lambda t, rng: World(((t[0],),), start_with={t[0]: t[1]}),
        right=0.9,
        judge=_adds_the_second_flip,
    ),
    Row("wild boots, no cause", 24, 35, None, lambda t, rng: World(), spread=1, judge=_says_why),
)
ROWS = (*GOAL_ROWS, *PLAIN_ROWS, *HARD_ROWS)


def is_right(verdict: Verdict, world: World) -> bool:
    """Exactly the true causes and neighbours. With none: no cause, and no cure if it persists."""
    if set(map(frozenset, verdict.causes)) != set(map(frozenset, world.causes)):
        return False
    if not world.causes and world.lasts == math.inf:
        helps = verdict.partial and set(verdict.partial.toggles) <= world.scales.keys()
        return verdict.outcome == "no_cure" or bool(helps)
    found = {name: (each.fails, each.passes) for name, each in verdict.boundaries.items()}
    return found == {name: (cut - 1, cut) for name, cut in world.cuts.items()}


def convicts_wrongly(verdict: Verdict, world: World) -> bool:
    """Names an innocent toggle, a mere reducer included, or a bracket that misses the boundary."""
    guilty = {name for cause in world.causes for name in cause}
    if verdict.partial and not set(verdict.partial.toggles) <= guilty | world.scales.keys():
        return True
    return any(name not in guilty for cause in verdict.causes for name in cause) or any(
        not each.fails < world.cuts[name] <= each.passes
        for name, each in verdict.boundaries.items()
    )
