"""The few pieces of probability that the rest of the search shares."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

TINY = 1e-30


def stream(seed: int, *purpose: int) -> np.random.Generator:
    """Random numbers that depend on the seed and the purpose alone, so a resume repeats them."""
    return np.random.default_rng([seed % 2**64, *purpose])


def normalised(logs: Floats) -> Floats:
    """Probabilities from logarithms of weights."""
    weights: Floats = np.exp(np.maximum(logs - logs.max(), -60))
    return np.asarray(weights / weights.sum())


def entropy(chances: Floats) -> Floats:
    """The entropy in bits, along the last axis."""
    bits: Floats = -(chances * np.log2(np.maximum(chances, TINY))).sum(-1)
    return bits


def information(mixes: Floats, channel: Floats) -> Floats:
    """Bits that an outcome tells about a state, for each mix of states. Rows are states."""
    return entropy(mixes @ channel) - mixes @ entropy(channel)


def failure_counts(chances: Floats, attempts: int, most: int = 24) -> Floats:
    """For each chance, how likely 0, 1, ... failures are. The last column is `most` or more."""
    counts = np.arange(min(attempts, most) + 1)
    ways = np.concatenate([[0], np.log((attempts - counts[:-1]) / counts[1:]).cumsum()])
    column = np.clip(chances, 1e-12, 1 - 1e-12)[:, None]
    table: Floats = np.exp(ways + counts * np.log(column) + (attempts - counts) * np.log1p(-column))
    table[:, -1] = np.maximum(1 - table[:, :-1].sum(1), 0)
    return table


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Indices in proportion to their weights, evenly spaced so that few are missed by chance."""
    ends = np.cumsum(weights, dtype=float)
    points = (rng.random() + np.arange(count)) * (ends[-1] / count)
    return np.asarray(np.searchsorted(ends, points).clip(max=len(weights) - 1))


def excess(hits: float, tries: float, usual_hits: float, usual_tries: float) -> float:
    """How clearly one share exceeds another: the G statistic, 0 if it does not. 6.6 is p = 1%."""
    if hits * usual_tries <= usual_hits * tries:
        return 0.0

    def fit(some: float, among: float) -> float:
        return sum(part * math.log(part / among) for part in (some, among - some) if part > 0)

    pooled = fit(hits + usual_hits, tries + usual_tries)
    return 2 * (fit(hits, tries) + fit(usual_hits, usual_tries) - pooled)
