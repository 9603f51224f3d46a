"""95% intervals by bootstrap over groups: siblings are drawn together, as they err together."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Figures = dict[str, NDArray[np.float64]]
RESAMPLES = 1000
# Weights held at once.
CHUNK = 250_000
Z = 1.96


def resampled(figures: Callable[[Any], Figures], groups: Sequence[str]) -> Figures:
    """Each figure under `RESAMPLES` draws of the groups. `figures` takes (draws, images) weights."""
    names, owner = np.unique(np.asarray(groups), return_inverse=True)
    rng, count = np.random.default_rng(0), len(names)
    if count < 2:
        return {key: values * np.nan for key, values in figures(np.ones((1, len(owner)))).items()}
    rows, parts = max(CHUNK // len(owner), 1), []
    for start in range(0, RESAMPLES, rows):
        drawn = rng.integers(count, size=(min(rows, RESAMPLES - start), count))
        times = np.stack([np.bincount(row, minlength=count) for row in drawn]).astype(float)
        parts.append(figures(times[:, owner]))
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def interval(
    value: float | None, draws: NDArray[np.float64], groups: int = 0
) -> list[float] | None:
    """The middle 95% of the draws.

    Near 0 or 1 that is too narrow, and with no mistake seen it has no width at all. Given the number
    of groups, a share's interval is therefore widened to Wilson's, for as many independent trials as
    would vary as the draws do.
    """
    draws = draws[np.isfinite(draws)]
    if value is None or not len(draws):
        return None
    low, high = np.quantile(draws, (0.025, 0.975)).tolist()
    if groups and 0 <= value <= 1:
        variance, spread = float(draws.var()), value * (1 - value)
        slack = Z**2 * (variance / spread if min(variance, spread) > 1e-12 else 1 / groups)
        centre, reach = value + slack / 2, math.sqrt(slack * spread + slack**2 / 4)
        low = min(low, max((centre - reach) / (1 + slack), 0))
        high = max(high, min((centre + reach) / (1 + slack), 1))
    return [low, high]
