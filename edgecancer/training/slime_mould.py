"""The slime mould algorithm (Li et al. 2020), as the SMADTL paper gives it."""

from collections.abc import Callable

import numpy as np

from edgecancer.metrics import Floats

# The chance that an agent starts afresh.
RESTART = 0.03


def weights(costs: Floats, draws: Floats) -> Floats:
    """Equation 14: the better half of the agents weigh more than 1, and the rest less."""
    spread = np.log10((costs - costs.min()) / (np.ptp(costs) + 1e-12) + 1)
    better = costs.argsort().argsort() < len(costs) / 2
    return np.asarray(1 + np.where(better, spread, -spread)[:, None] * draws)


def minimise(
    cost: Callable[[Floats], float],
    low: Floats,
    high: Floats,
    rng: np.random.Generator,
    agents: int = 20,
    rounds: int = 20,
) -> Floats:
    """The cheapest point that was found within the bounds."""
    shape = agents, len(low)
    places, best, least = rng.uniform(low, high, shape), low, np.inf
    for done in range(1, rounds + 1):
        costs = np.array([cost(place) for place in places])
        if costs.min() < least:
            best, least = places[costs.argmin()], costs.min()
        left = 1 - done / rounds
        one, other = places[rng.integers(agents, size=(2, agents))]
        swing = rng.uniform(-1, 1, shape) * np.arctanh(left)
        approach = best + swing * (weights(costs, rng.random(shape)) * one - other)
        contract = rng.uniform(-left, left, shape) * places
        places = np.where(rng.random(shape) < np.tanh(costs - least)[:, None], approach, contract)
        afresh = rng.random((agents, 1)) < RESTART
        places = np.where(afresh, rng.uniform(low, high, shape), places).clip(low, high)
    return best
