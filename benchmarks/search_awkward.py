"""Worlds that are each awkward in one way that real services are.

They have no targets. The tests play a few seeds of each, and the benchmark many.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from bisector.model.run import Metric, Run
from bisector.search.moves import Verdict
from bisector.search.problem import Candidate, Problem, for_trigger
from bisector.search.world import World


@dataclass(frozen=True)
class Awkward(World):
    needs_off: Mapping[str, str | None] = field(default_factory=dict)  # None: it never applies
    masks: str = ""  # turns failures into errors
    breaks: str = ""  # turns 40% of all attempts into errors
    harms: str = ""  # brings failures of its own
    errors: float = 0.0
    warm_up: int = 0  # attempts of a fresh boot that cannot fail
    fade: int = 0  # positions before a cut over which the rate falls to nothing
    unbuildable: frozenset[int] = frozenset()
    sizes: tuple[int, ...] = ()  # attempts in a run, by the position of t0

    def status(self, flips):
        return "rejected" if flips.get("t0") in self.unbuildable else super().status(flips)

    def not_applied(self, flips):
        return frozenset(
            name
            for name, other in self.needs_off.items()
            if name in flips and (other is None or other in flips)
        )

    def severity(self, flips):
        rate = super().severity(flips)
        for name, cut in self.cuts.items():
            rate *= min(max(cut - flips.get(name, 0), 1) / (self.fade + 1), 1)
        return rate + 0.5 * (self.harms in flips)

    def run(self, boot, rate, rng):
        total = self.sizes[boot.flips.get("t0", 0)] if self.sizes else self.attempts
        errors = int(rng.binomial(total, 0.4 if self.breaks in boot.flips else self.errors))
        young = 0 if boot.found else max(self.warm_up - boot.judged, 0)
        failed = int(rng.binomial(max(total - errors - young, 0), rate))
        if self.masks in boot.flips:
            return Run(0, total, errors + failed)
        return Run(failed, total, errors)


@dataclass(frozen=True)
class Slow(World):
    """A timing on a noisy machine. `scales` multiply the time, and each cause by `slowdown`."""

    slowdown: float = 1.5
    noise: float = 0.08
    drift: float = 0.0  # the log of the machine's speed swings by this much over some 20 boots
    trend: float = 0.0  # and changes by this much with every boot
    unit: float = 1.0
    throughput: bool = False

    def boot_rate(self, flips, earlier_boots, rng):
        left = sum(World((c,), 1, cuts=self.cuts).severity(flips) for c in self.causes)
        left *= earlier_boots < self.lasts
        others = math.prod(self.scales.get(name, 1) for name in flips)
        mood = self.drift * math.sin(earlier_boots / 3) + self.trend * earlier_boots
        machine = rng.lognormal(mood, self.spread)
        return self.slowdown**left * others * machine

    def run(self, boot, rate, rng):
        time = rate * rng.lognormal(0, self.noise) * (3 if rng.random() < 0.04 else 1)
        return Run(0, 0, metrics={"figure": self.unit * (1 / time if self.throughput else time)})


@dataclass(frozen=True)
class Bursty(World):
    """The failure is on a fifth of the time, three runs at a stretch on average."""

    _on: list = field(default_factory=lambda: [False])

    def run(self, boot, rate, rng):
        chance = (2 / 3 if self._on[0] else 1 / 12) if boot.runs else 0.2
        self._on[0] = rng.random() < chance
        return super().run(boot, rate * self._on[0], rng)


@dataclass(frozen=True)
class Unequal(World):
    """Independent causes, each with its own share of the rate."""

    shares: tuple[float, ...] = ()

    def severity(self, flips):
        pairs = zip(self.causes, self.shares, strict=True)
        return self.rate * sum(share for cause, share in pairs if not flips.keys() & cause)


@dataclass(frozen=True)
class Either(World):
    """Independent causes, any one of which is as bad as all of them."""

    def severity(self, flips):
        return min(super().severity(flips), self.rate)


@dataclass(frozen=True)
class Ramp(World):
    """The rate climbs from nothing over a restarted boot's first attempts."""

    ramp: int = 600

    def run(self, boot, rate, rng):
        return super().run(boot, rate * (boot.found or min(boot.judged / self.ramp, 1) ** 2), rng)


@dataclass(frozen=True)
class Copying(World):
    """Three boots in ten behave as the one before did, whatever is flipped."""

    _last: list = field(default_factory=lambda: [0.0])

    def boot_rate(self, flips, earlier_boots, rng):
        if not (earlier_boots and rng.random() < 0.3):
            self._last[0] = super().boot_rate(flips, earlier_boots, rng)
        return self._last[0]


@dataclass(frozen=True)
class HangingAtStart(World):
    """`rate` is the share of starts that never become ready. One that does serves well."""

    def run(self, boot, rate, rng):
        if not (boot.found or boot.runs) and rng.random() < rate:
            return Run(1, 1, kinds={"no_start": 1})
        return Run(0, self.attempts)


@dataclass(frozen=True)
class Hanging(World):
    """The service hangs after a Weibull time under load. `scales` divide that time."""

    minutes: float = 20.0
    shape: float = 1.0
    faster: str = ""  # a flip with which a run takes a tenth of the time

    def boot_rate(self, flips, earlier_boots, rng):
        """In place of a rate, the seconds that this boot will last."""
        hazard = self.severity(flips) / self.rate * rng.lognormal(0, self.spread)
        return 60 * self.minutes * rng.weibull(self.shape) / hazard if hazard else math.inf

    def run(self, boot, rate, rng):
        takes = 24 if self.faster in boot.flips else 240
        if boot.seconds + takes < rate:
            return Run(0, self.attempts, seconds=takes)
        return Run(1, 1, seconds=600, kinds={"timeout": 1}, fatal=True)


@dataclass(frozen=True)
class Case:
    """Toggles are t0, t1... `findings` lists those that are neither a cause nor `cleared`."""

    problem: Problem
    world: World
    outcome: str = "cause_found"  # alternatives are split by |
    findings: Mapping[str, str] = field(default_factory=dict)  # likewise
    exact: bool = True  # whether a boundary must be two neighbours

    def seeded(self, seed: int) -> Problem:
        """The problem with its toggles in another order, so that no seed favours the first."""
        candidates = self.problem.candidates
        turn = seed % max(len(candidates), 1)
        return replace(self.problem, seed=seed, candidates=candidates[turn:] + candidates[:turn])

    def mistakes(self, verdict: Verdict) -> list[str]:
        causes = self.world.causes if verdict.outcome == "cause_found" else ()
        wrong = [] if verdict.outcome in self.outcome.split("|") else [verdict.outcome]
        if set(map(frozenset, verdict.causes)) != set(map(frozenset, causes)):
            wrong.append(f"causes {verdict.causes}")
        for name, found in verdict.findings.items():
            usual = "cause" if any(name in cause for cause in causes) else "cleared"
            if found not in self.findings.get(name, self.findings.get("*", usual)).split("|"):
                wrong.append(f"{name} {found}")
        for name, cut in self.world.cuts.items():
            found = verdict.boundaries.get(name)
            inside = found and found.fails < cut <= found.passes
            if not inside or (self.exact and found.passes - found.fails > 1):
                wrong.append(f"{name} {found}")
        return wrong


def plan(count: int, traits: Mapping[str, dict] | None = None, **options) -> Problem:
    names = [f"t{i}" for i in range(count)]
    return Problem(tuple(Candidate(n, **(traits or {}).get(n, {})) for n in names), **options)


def _slow(world: Slow, *, steps: int = 1, **expected) -> Case:
    metric = Metric("figure", higher_is_worse=not world.throughput, matters=0.2)
    return Case(plan(12, {"t0": {"steps": steps}}, metric=metric), world, **expected)


def _each(count: int, traits: Callable[[int], dict]) -> dict[str, dict]:
    return {f"t{i}": traits(i) for i in range(count)}


ONE, TWO, THREE = (("t0",),), (("t0", "t1"),), (("t0", "t1", "t2"),)
APART = (("t0",), ("t1",))
MAY_REDUCE = "reduces|cleared"
_FLAGSHIP = _each(8, lambda i: {"weight": 3.0}) | {
    "t2": {"weight": 0.3},
    "t9": {"last_resort": True},
}
_TRIGGER = for_trigger(plan(0, run_seconds=0.6), Candidate("t0", steps=4), 0)
_HANGS = plan(12, may_be_fatal=True, run_seconds=240)
_CLASH = _each(4, lambda i: {"conflicts": frozenset({f"t{j}" for j in range(4) if j != i})})

CASES = {
    "flagship": Case(
        plan(22, _FLAGSHIP, restart_seconds=0.5, run_seconds=0.6),
        Awkward(THREE, attempts=60, scales={"t3": 0.4}, needs_off={"t8": None, "t4": "t1"}),
        findings={"t3": MAY_REDUCE, "t8": "not_applied", "t9": "untested"},
    ),
    "trigger": Case(
        _TRIGGER,
        Awkward(ONE, cuts={"t0": 4}, sizes=(60, 16, 4, 2, 1)),
    ),
    "trigger that is not needed": Case(
        _TRIGGER,
        Awkward(sizes=(60, 16, 4, 2, 1)),
        "no_cure",
    ),
    "always fails, one attempt": Case(plan(12), World(ONE, 1, 1)),
    "always fails, a pair": Case(plan(12), World(TWO, 1, 1)),
    "always fails, independent causes": Case(plan(12), World(APART, 1, 1)),
    "always fails, no cure": Case(plan(12), World((), 1, 1), "no_cure"),
    "always fails, 100,000 attempts": Case(plan(12), World(ONE, 1, 100_000)),
    "flaky, one attempt": Case(plan(12), World(ONE, 0.3, 1)),
    "1 in 2,000 of 100,000 attempts": Case(plan(12), World(ONE, 5e-4, 100_000, spread=0.3)),
    "a reducer, 100,000 attempts": Case(
        plan(12), World((), 0.3, 100_000, scales={"t0": 0.4}), "no_cure", {"t0": "reduces"}
    ),
    "boots differ widely": Case(plan(24), World(ONE, spread=0.6)),
    "never fails": Case(plan(12), World(rate=0), "not_reproduced", {"*": "untested"}),
    "only errors": Case(plan(12), Awkward(errors=1), "inconclusive", {"*": "untested"}),
    "some errors always": Case(plan(12), Awkward(ONE, errors=0.2)),
    "no toggles": Case(plan(0), World(), "no_cure"),
    "one toggle": Case(plan(1), World(ONE)),
    "five together": Case(plan(16), World((("t0", "t1", "t2", "t3", "t4"),), 0.5)),
    "three independent": Case(plan(12), World((("t0",), ("t1",), ("t2",)), 0.2, 60)),
    "a pair and another cause": Case(plan(12), World((("t0", "t1"), ("t2",)), 0.2, 60)),
    "one at a time": Case(plan(10, max_flips=1), World(TWO)),
    "conflicts": Case(plan(12, _CLASH), World(ONE)),
    "a last resort": Case(plan(12, {"t0": {"last_resort": True}}), World(ONE)),
    "a young boot is clean": Case(plan(12, min_attempts=300), Awkward(ONE, warm_up=250)),
    "a warm-up that the plan omits": Case(plan(12), Awkward(ONE, 0.18, 60, warm_up=60)),
    "a slow climb, with min_attempts": Case(plan(12, min_attempts=400), Ramp(ONE)),
    "a slow climb, with soak": Case(plan(12, soak=800), Ramp(ONE)),
    "a slow climb that the plan omits": Case(
        plan(12), Ramp(ONE), "inconclusive", {"*": "inconclusive|cleared"}
    ),
    "three in ten boots copy the last": Case(plan(12), Copying(ONE)),
    "a flip leaves a quarter": Case(
        plan(12),
        World(ONE, 0.117, background=0.0375),
        "partial_cure|cause_found",
        {"t0": "reduces|cause"},
    ),
    "only a flip that triples the rate": Case(
        plan(12), World(scales={"t1": 3}), "no_cure", {"t1": "worsens"}
    ),
    "a hang that a flip only delays": Case(
        _HANGS, Hanging(shape=4, scales={"t0": 0.1}), "no_cure", {"t0": "delays"}
    ),
    "a hang that a flip only outruns": Case(_HANGS, Hanging(shape=20, faster="t0"), "no_cure"),
    "two starts in three hang": Case(plan(12, start_may_fail=True), HangingAtStart(ONE, 2 / 3)),
    "either of two causes is enough": Case(plan(2), Either(APART, 0.5, 60)),
    "a mask": Case(plan(12), Awkward(ONE, masks="t1"), findings={"t1": "masks"}),
    "only a mask": Case(plan(12), Awkward(masks="t1"), "no_cure", {"t1": "masks"}),
    "a mask, one attempt": Case(plan(12), Awkward(ONE, 1, 1, masks="t1"), findings={"t1": "masks"}),
    "a flip brings errors": Case(
        plan(12), Awkward(ONE, breaks="t1"), findings={"t1": "masks|cleared"}
    ),
    "a flip brings failures": Case(plan(12), Awkward(ONE, harms="t1"), findings={"t1": "worsens"}),
    "a flip triples the rate": Case(
        plan(12), World(ONE, scales={"t1": 3}), findings={"t1": "worsens|cleared"}
    ),
    "another flip blocks the cure": Case(plan(12), Awkward(ONE, needs_off={"t0": "t1"})),
    "the cure does not start": Case(
        plan(12), World(ONE, stoppers=ONE), "no_cure", {"t0": "did_not_start"}
    ),
    "four do not start": Case(
        plan(16),
        World(ONE, stoppers=(("t1",), ("t2",), ("t3",), ("t4",))),
        findings=dict.fromkeys(["t1", "t2", "t3", "t4"], "did_not_start"),
    ),
    "an ordered member of a pair": Case(
        plan(12, {"t0": {"steps": 64}}), World(TWO, cuts={"t0": 23})
    ),
    "a million positions": Case(
        plan(3, {"t0": {"steps": 10**6}}), World(ONE, 1, 1, cuts={"t0": 271_828})
    ),
    "unbuildable commits": Case(
        plan(1, {"t0": {"steps": 200}}),
        Awkward(ONE, cuts={"t0": 140}, unbuildable=frozenset({150, *range(70, 130)})),
    ),
    "unbuildable at the boundary": Case(
        plan(1, {"t0": {"steps": 200}}),
        Awkward(ONE, cuts={"t0": 140}, unbuildable=frozenset(range(138, 142))),
        exact=False,
    ),
    "a short fade": Case(
        plan(1, {"t0": {"steps": 64}}), Awkward(ONE, 0.3, cuts={"t0": 40}, fade=4), exact=False
    ),
    "a long fade": Case(
        plan(1, {"t0": {"steps": 1000}}), Awkward(ONE, 0.5, cuts={"t0": 600}, fade=100), exact=False
    ),
    "slowdown": _slow(Slow(ONE, spread=0.04, unit=1e-6)),
    "slowdown of a throughput": _slow(Slow(TWO, slowdown=20, throughput=True, unit=1e9)),
    "slowdown, barely": _slow(Slow(ONE, slowdown=1.25, spread=0.03)),
    "slowdown, drifting": _slow(Slow(ONE, spread=0.05, drift=0.15, noise=0.15)),
    "slowdown, machine slowing": _slow(Slow(ONE, spread=0.04, trend=0.02)),
    "slowdown, machine speeding up": _slow(Slow(ONE, spread=0.04, trend=-0.02)),
    "slowdown, a flip slows it": _slow(
        Slow(ONE, spread=0.04, scales={"t1": 2.5}), findings={"t1": "worsens"}
    ),
    "slowdown, a flip offsets the cure": _slow(
        Slow(ONE, spread=0.04, scales={"t1": 1.5}), findings={"t1": "worsens"}
    ),
    "slowdown at a threshold": _slow(Slow(ONE, cuts={"t0": 11}, spread=0.04), steps=32),
    "slowdown, small gains only": _slow(
        Slow(spread=0.03, scales={"t0": 0.93}), outcome="no_cure", findings={"t0": MAY_REDUCE}
    ),
    "slowdown that a restart ends": _slow(
        Slow(ONE, spread=0.04, lasts=1), outcome="inconclusive", findings={"*": "inconclusive"}
    ),
    "slowdown, drift only": _slow(Slow(spread=0.05, drift=0.15), outcome="no_cure"),
}
