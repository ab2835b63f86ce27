"""The fourteen worlds that the search is measured on, their targets, and what counts as right."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from bisector.search.moves import Verdict
from bisector.search.problem import Candidate, Problem
from bisector.search.world import World

VERSIONS = 1024


@dataclass(frozen=True)
class Row:
    name: str
    toggles: int  # 0 stands for one ordered toggle of 1,024 versions
    restarts: float
    minutes: float | None
    build: Callable[[list[str], random.Random], World]  # from the toggles' names, shuffled
    max_flips: int | None = None

    def draw(self, seed: int) -> tuple[Problem, World]:
        rng = random.Random(f"{self.name} {seed}")
        candidates = tuple(Candidate(f"t{i:03}") for i in range(self.toggles))
        candidates = candidates or (Candidate("version", steps=VERSIONS - 1),)
        names = rng.sample([each.name for each in candidates], len(candidates))
        problem = Problem(candidates, seed=rng.getrandbits(48), max_flips=self.max_flips)
        return problem, self.build(names, rng)


def _one(**traits):
    return lambda t, rng: World(((t[0],),), **traits)


def _versions(**traits):
    return lambda t, rng: World(((t[0],),), cuts={t[0]: rng.randrange(1, VERSIONS)}, **traits)


ROWS = (
    Row("one cause", 48, 18.5, 58, _one()),
    Row("two needed together", 48, 30, 88, lambda t, rng: World((tuple(t[:2]),))),
    Row(
        "three together, and a reducer",
        48,
        41,
        132,
        lambda t, rng: World((tuple(t[:3]),), scales={t[3]: 0.4}),
    ),
    Row("2% failure rate", 24, 19, 170, _one(rate=0.02)),
    Row("2% background failures", 24, 18.5, 94, _one(background=0.02)),
    Row("30% lucky boots", 24, 35, 105, _one(luck=0.3)),
    Row("no toggle matters", 48, 3, 20, lambda t, rng: World()),
    Row("ends by itself", 24, 10, None, lambda t, rng: World(lasts=rng.randint(2, 8)), max_flips=8),
    Row("any restart cures it", 24, 15, 47, lambda t, rng: World(lasts=1)),
    Row("a reducer and no cure", 24, 10, 72, lambda t, rng: World(scales={t[0]: 0.4})),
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


def is_right(verdict: Verdict, world: World) -> bool:
    """Exactly the true causes and neighbours. With none: no cause, and no cure if it persists."""
    if set(map(frozenset, verdict.causes)) != set(map(frozenset, world.causes)):
        return False
    if not world.causes and world.lasts == float("inf"):
        return verdict.outcome == "no_cure"
    found = {name: (each.fails, each.passes) for name, each in verdict.boundaries.items()}
    return found == {name: (cut - 1, cut) for name, cut in world.cuts.items()}


def convicts_wrongly(verdict: Verdict, world: World) -> bool:
    """Names an innocent toggle, a mere reducer included, or a bracket that misses the boundary."""
    guilty = {name for cause in world.causes for name in cause}
    return any(name not in guilty for cause in verdict.causes for name in cause) or any(
        not each.fails < world.cuts[name] <= each.passes
        for name, each in verdict.boundaries.items()
    )
