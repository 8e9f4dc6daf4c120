"""How many random shots it takes to meet pairs often enough, and the refusals of fewer."""

import math

import numpy as np

from qswap._internal.arguments import FloatArray, counted
from qswap.planning.plans import Design, Pairs
from qswap.planning.population import Population

# The mean of this many pairs is near enough to normal for an error bar.
_ENOUGH_PAIRS = 30
# Pairs of less weight than this, in all, may go unmeasured. They are guessed, within the error bar.
_NEGLIGIBLE_MASS = 0.02
# Searches for a budget grow it by one part in this many, and give up at these sizes.
_SEARCH_STEP = 20
_MOST_REPEAT_SHOTS = 10**15
_MOST_COVERAGE_SHOTS = 1e30
# A budget covers all pairs if it is expected to miss no more than this many.
_MISSED_PAIRS = 0.05


class TooFewRepeats(ValueError):
    """Random shots met no pair often enough."""


def chance_of_at_least(k: int, shots: int, weights: FloatArray) -> FloatArray:
    """Return the chance that random shots meet a pair of each weight at least k times."""
    from scipy.special import betainc

    if shots < k:
        return np.zeros(len(weights))
    distinct, inverse = np.unique(weights, return_inverse=True)
    return betainc(k, shots - k + 1, distinct.clip(0, 1))[inverse]


def round_up(shots: float) -> int:
    """Round a suggested number of shots up to two figures."""
    unit = 10 ** max(0, int(math.log10(shots)) - 1)
    return math.ceil(shots / unit) * unit


def repeat_shots(population: Population, k: int) -> int:
    """Return how many random shots give enough pairs k shots each, or all pairs if they are few."""
    weights, sizes = population.classes()
    nearly_all = 0.999 * sizes.sum()
    wanted = min(_ENOUGH_PAIRS, nearly_all)
    shots = k
    while shots < _MOST_REPEAT_SHOTS and sizes @ chance_of_at_least(k, shots, weights) < wanted:
        shots += 1 + shots // _SEARCH_STEP
    return shots


def check_repeats(population: Population, pairs: Pairs, k: int, total: int) -> bool:
    """Say whether some pair has k random shots, of `total` in the run. If none has, refuse."""
    if pairs.design is not Design.RANDOM:
        return True
    best = pairs.shots[population.weights(pairs.rows, pairs.columns) > 0].max(initial=0)
    if best < k and population.mass > _NEGLIGIBLE_MASS:
        needed = repeat_shots(population, k) * total / max(pairs.shots.sum(), 1)
        raise TooFewRepeats(
            f"MMD-{k} needs a pair with {counted(k, 'shot')}, and the best has {best}. "
            f'Use about {round_up(max(1.5 * total, needed)):,} shots, or access="chosen".'
        )
    return bool(best >= k)


def coverage_shots(population: Population) -> int:
    """Return how many random shots meet every pair at least 19 times in 20."""
    weights, sizes = population.classes()
    shots = float(population.size)
    while shots < _MOST_COVERAGE_SHOTS and sizes @ np.exp(-shots * weights) > _MISSED_PAIRS:
        shots *= 1 + 1 / _SEARCH_STEP
    return round_up(shots)


def check_covered(population: Population, pairs: Pairs) -> None:
    """Refuse pairs that leave a cell of the cost matrix empty."""
    missing = population.size - np.count_nonzero(population.weights(pairs.rows, pairs.columns))
    if missing:
        raise ValueError(
            f"The plug-in Wasserstein estimate needs a shot of every pair, and {missing:,} of the "
            f"{population.size:,} have none. Use about {coverage_shots(population):,} shots with "
            f'access="random", or at least {population.size:,} with access="chosen".'
        )
