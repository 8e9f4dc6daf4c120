"""The Wasserstein distance from tallies."""

import numpy as np

from qswap.arguments import FloatArray, IntArray
from qswap.distances.solver import solve
from qswap.estimators.designs import Population, coverage_shots
from qswap.estimators.estimate import Data, Estimate
from qswap.estimators.noise import Drift, Response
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
    block, response = data.block("ab"), Response.of(data, "ab")
    check_covered(Population.of("ab", data.a, data.b), block)
    index = np.zeros((len(data.a.weights), len(data.b.weights)), int)
    index[block.rows, block.columns] = np.arange(len(block))
    offset, offset_variance, offset_drift = _mean_purity(data)

    def priced(guess: FloatArray, shots: IntArray, zeros: IntArray) -> tuple[float, float, Drift]:
        plan = solve(-guess[index], data.a.weights, data.b.weights)
        at = index[plan.rows, plan.columns]
        value, variance, drift = _mean(response.take(at), -plan.mass, shots[at], zeros[at])
        return offset + value, offset_variance + variance, offset_drift + drift

    value, variance, drift = priced(response.overlaps(block.means), block.shots, block.zeros)
    shots, zeros, first = block.shots, block.zeros, block.shots // 2
    rng = np.random.default_rng(data.runs)
    first_zeros = (
        rng.hypergeometric(zeros, shots - zeros, first) if shots.max() < 10**9 else zeros // 2
    )
    guess = response.overlaps((2 * first_zeros - first + block.means.mean()) / (first + 1))
    upper, upper_variance, upper_drift = priced(guess, shots - first, zeros - first_zeros)

    def limits(z: float) -> tuple[float, float]:
        high = upper + upper_drift.reach(upper_variance, z)
        return value - drift.reach(variance, z), max(value, high)

    note = "The plug-in estimate is biased low; the interval allows for that, the ± does not."
    return Estimate(
        "Wasserstein", value, drift.reach(variance, 1) - drift.bias, "plugin", data, limits, (note,)
    )


def _mean(
    response: Response, weights: FloatArray, shots: IntArray, zeros: IntArray
) -> tuple[float, float, Drift]:
    """Return a weighted sum of measured overlaps, its variance and its drift."""
    overlaps = response.overlaps(2 * zeros / shots - 1)
    variance = (weights / response.gain[response.circuits]) ** 2 @ noise_bound(shots, zeros)
    return float(weights @ overlaps), float(variance), response.drift(weights, weights * overlaps)


def _mean_purity(data: Tallies) -> tuple[float, float, Drift]:
    """Return the part of the cost that no plan changes, its variance and its drift."""
    parts = []
    for name, side in (("aa", data.a), ("bb", data.b)):
        if side.pure:
            parts.append((0.5, 0.0, Drift()))
            continue
        block = data.block(name)
        own = block.rows == block.columns
        if block.design != "all":
            raise ValueError(
                "Mixed states need the purity of each; estimate_wasserstein measures it."
            )
        response, weights = Response.of(data, name).take(own), side.weights[block.rows[own]] / 2
        parts.append(_mean(response, weights, block.shots[own], block.zeros[own]))
    return parts[0][0] + parts[1][0], parts[0][1] + parts[1][1], parts[0][2] + parts[1][2]
