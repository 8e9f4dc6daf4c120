"""The Wasserstein distance from tallies."""

import math
from functools import partial

import numpy as np

from qswap.distances.solver import Transport, solve
from qswap.estimators.designs import Population, coverage_shots
from qswap.estimators.estimate import Data, Estimate
from qswap.estimators.powers import noise_bound
from qswap.estimators.tallies import Pairs, Tallies

METHODS = ("auto", "plugin")


def check_covered(population: Population, pairs: Pairs) -> None:
    """Refuse pairs that leave a cell of the cost matrix empty."""
    missing = population.size - np.count_nonzero(population.weights(pairs.rows, pairs.columns))
    if missing:
        raise ValueError(
            f"The plug-in Wasserstein estimate needs a shot of every pair, and {missing:,} of the "
            f"{population.size:,} have none. Use about {coverage_shots(population):,} shots with "
            f'access="random", or at least {population.size:,} with access="chosen".'
        )


def plugin_estimate(data: Data) -> Estimate[Data]:
    """Solve the transport problem for the measured costs. This is biased low.

    The interval's lower end rests on that. Its upper end is the cost of a plan that was chosen on
    half of each pair's shots and priced on the other half, which cannot be biased low.
    """
    block = data.block("ab")
    check_covered(Population.of("ab", data.a, data.b), block)
    shots, zeros = np.zeros((2, len(data.a.weights), len(data.b.weights)), int)
    shots[block.rows, block.columns], zeros[block.rows, block.columns] = block.shots, block.zeros
    offset, offset_variance = _mean_purity(data)
    plan = solve(1 - 2 * zeros / shots.clip(1), data.a.weights, data.b.weights)

    rng = np.random.default_rng(data.runs)
    first = shots // 2
    first_zeros = (
        rng.hypergeometric(zeros, shots - zeros, first) if shots.max() < 10**9 else zeros // 2
    )
    guess = (2 * first_zeros - first + block.means.mean()) / (first + 1)
    held = solve(-guess, data.a.weights, data.b.weights)
    upper, upper_variance = _price(held, shots - first, zeros - first_zeros)
    variance = _price(plan, shots, zeros)[1]
    value = offset + plan.value
    limits = partial(
        _bracket,
        value,
        variance + offset_variance,
        offset + upper,
        upper_variance + offset_variance,
    )
    note = "The plug-in estimate is biased low; the interval allows for that, the ± does not."
    stderr = math.sqrt(variance + offset_variance)
    return Estimate("Wasserstein", value, stderr, "plugin", data, limits, (note,))


def _price(plan: Transport, shots: np.ndarray, zeros: np.ndarray) -> tuple[float, float]:
    """Return the measured mean of -overlap over a plan, and its variance."""
    shots, zeros = shots[plan.rows, plan.columns].clip(1), zeros[plan.rows, plan.columns]
    variance = plan.mass**2 @ noise_bound(shots, zeros)
    return float(plan.mass @ (1 - 2 * zeros / shots)), float(variance)


def _mean_purity(data: Tallies) -> tuple[float, float]:
    """Return the part of the cost that no plan changes, and its variance."""
    value = variance = 0.0
    for name, side in (("a", data.a), ("b", data.b)):
        if side.pure:
            value += 0.5
            continue
        block = data.block(name + name)
        own = block.rows == block.columns
        if block.design != "all":
            raise ValueError(
                "Mixed states need the purity of each; estimate_wasserstein measures it."
            )
        weights, means = side.weights[block.rows[own]] / 2, block.means[own]
        value += float(weights @ means)
        variance += float(weights**2 @ noise_bound(block.shots[own], block.zeros[own]))
    return value, variance


def _bracket(
    low: float, low_variance: float, high: float, high_variance: float, z: float
) -> tuple[float, float]:
    return low - z * math.sqrt(low_variance), max(low, high + z * math.sqrt(high_variance))
