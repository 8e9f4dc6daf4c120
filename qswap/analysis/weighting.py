"""How each design weights the pairs in its sample, and what weight that sample may lack."""

import math
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.planning.population import Population
from qswap.planning.repeats import chance_of_at_least

# A sum less one of its terms is known only to about this share of the sum.
_ROUNDING = 1e-15


class MissedWeight(NamedTuple):
    """The weight that a design may miss, as running totals over its pairs, lightest first.

    Attributes:
        expected_pairs: How many of the pairs so far are expected in the sample.
        weight: Their share of the block's weight.
    """

    expected_pairs: FloatArray
    weight: FloatArray

    def at(self, expected_pairs: float) -> float:
        """Return the weight of the lightest pairs, of which this many are expected in the sample."""
        return float(np.interp(expected_pairs, self.expected_pairs, self.weight))


class Weighting(NamedTuple):
    """How a design averages the pairs in its sample.

    Attributes:
        coefficients: Each pair's part in the mean.
        residuals: Each pair's U-statistic, less what the other pairs predict for it.
        inclusion_variance: The variance of how often a pair enters the sample, as a share of its
            mean square: 0 for a pair that is certain to, and near 1 for a rare one.
        missed: The weight that the sample may lack.
    """

    coefficients: FloatArray
    residuals: FloatArray
    inclusion_variance: FloatArray
    missed: MissedWeight


def of_every_pair(weights: FloatArray, values: FloatArray) -> Weighting:
    """Weight a sample that is certain to hold every pair."""
    return Weighting(
        coefficients=weights,
        residuals=values - weights @ values,
        inclusion_variance=np.zeros(len(weights)),
        missed=MissedWeight(np.zeros(1), np.zeros(1)),
    )


def of_drawn_pairs(draws: IntArray, values: FloatArray) -> Weighting:
    """Weight pairs that were drawn by weight, each by its share of the draws (Hansen-Hurwitz)."""
    total = draws.sum()
    coefficients = draws / total
    bessel_correction = math.sqrt(total / max(total - 1, 1))
    return Weighting(
        coefficients=coefficients,
        residuals=(values - coefficients @ values) * bessel_correction,
        inclusion_variance=1 / draws,
        missed=MissedWeight(np.array([0.0, total]), np.array([0.0, 1.0])),
    )


def of_random_pairs(
    population: Population, shots: int, weights: FloatArray, values: FloatArray, k: int
) -> Weighting:
    """Weight the pairs that random shots happened to meet k times."""
    inclusion = chance_of_at_least(k, shots, weights * population.mass)
    coefficients, predictions = _difference_estimator(weights, inclusion, values)
    return Weighting(
        coefficients=coefficients,
        residuals=values - predictions,
        inclusion_variance=1 - inclusion,
        missed=_missed_by_random_shots(population, shots, k, absent=1 - weights.sum()),
    )


def _difference_estimator(
    weights: FloatArray, inclusion: FloatArray, values: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Predict each pair by the mean of the others, and correct that by a Horvitz-Thompson sum.

    With equal weights this is the plain mean of the sample.

    Args:
        weights: The weight of each pair in the sample.
        inclusion: The chance that it had to be there.
        values: Its U-statistic.

    Returns:
        Each pair's coefficient, and its prediction.
    """
    if len(values) == 1:
        return np.ones(1), values
    inflated = weights / inclusion
    total = inflated.sum()
    others = (total - inflated).clip(_ROUNDING * total)
    predictions = (inflated @ values - inflated * values) / others
    # A pair also enters through the predictions: of the absent pairs, and of the others present.
    through_absent = (1 - weights.sum()) / total
    corrections = (inflated - weights) / others
    through_present = corrections.sum() - corrections
    return inflated * (1 + through_absent - through_present), predictions


def _missed_by_random_shots(
    population: Population, shots: int, k: int, absent: float
) -> MissedWeight:
    """Total the pairs by classes of weight, up to the weight that is `absent` from the sample."""
    weights, sizes = population.classes()
    order = np.argsort(weights)
    weights = weights[order]
    sizes = sizes[order]
    expected_pairs = np.cumsum(sizes * chance_of_at_least(k, shots, weights))
    weight = np.cumsum(sizes * weights) / population.mass
    return MissedWeight(np.append(0, expected_pairs), np.append(0, weight).clip(0, max(absent, 0)))
