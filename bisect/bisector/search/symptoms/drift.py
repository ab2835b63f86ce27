"""How the machine's own speed has moved, read from flips that were booted more than once."""

from collections.abc import Hashable, Sequence

import numpy as np

from bisector.search.maths import Floats

_STIFFNESS = 3.0  # how much more a boot is taken to scatter than the machine to move between two


def drift(figures: Floats, setups: Sequence[Hashable], outlier: float) -> Floats:
    """Estimates how far the machine's speed had drifted at each boot; 0 at the first.

    Each figure is its setup's own level plus a random walk. This is the least-squares fit of that
    walk, with less weight on figures that miss it by `outlier` or more.
    """
    labels = {setup: i for i, setup in enumerate(dict.fromkeys(setups))}
    member = np.eye(len(labels))[[labels[setup] for setup in setups]]
    steps = np.diff(np.eye(len(figures)), axis=0)
    smoothness = _STIFFNESS * steps.T @ steps
    smoothness[0, 0] += 1e6
    weights: Floats = np.ones(len(figures))
    for _ in range(3):
        centring = np.eye(len(figures)) - member @ (
            member.T * weights / (weights @ member)[:, None]
        )
        misfit = weights[:, None] * centring
        offsets = np.linalg.solve(misfit + smoothness, misfit @ figures)
        weights = 1 / (1 + (centring @ (figures - offsets) / outlier) ** 2) ** 2
    return offsets
