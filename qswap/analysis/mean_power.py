"""The mean of overlap^k over one block of pairs, and its variance under the block's design."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.blocks import Block
from qswap.analysis.noise import CalibrationUncertainty, Response
from qswap.analysis.outcomes import Outcomes
from qswap.analysis.powers import exact_limits, wilson
from qswap.analysis.tallies import Tallies
from qswap.analysis.weighting import (
    MissedWeight,
    Weighting,
    of_drawn_pairs,
    of_every_pair,
    of_random_pairs,
)
from qswap.planning.plans import Design, Pairing
from qswap.planning.population import Population

# The next four are empirical: `python -m tuning.mmd_interval` refits them.
#
# The pairs' possible rises in shot variance are combined in this norm, a power of two. At 1 all
# pairs would be off at once, and at infinity only one.
_HIDDEN_VARIANCE_NORM = 4
# Pairs of which n are expected in the sample are all missed with chance exp(-n). An interval of z
# standard deviations allows for that up to n = this times z^2.
MISSED_PAIRS_PER_Z_SQUARED = 0.65
# With random shots, the lightest pairs of which this many are expected count in full as a bias.
_UNSEEN_PAIRS = 0.5
# The spread between pairs can stand in for their shot variance if no coefficient reaches this.
_SMALL_COEFFICIENT = 0.1

# A Wilson interval is searched at this many points, each at the cost of a variance. The number is
# odd, so that the middle point is the observed mean.
_WILSON_POINTS = 9
# Jeffreys' prior, half a shot of each outcome, keeps a plug-in variance above 0.
_PRIOR_SHOTS = 1
# Keys that identify tallies must fit a signed integer of 64 bits.
_LARGEST_KEY = 2**62


class PairParts(NamedTuple):
    """What each pair in the sample adds to a block's sum.

    Attributes:
        rows: Its first state.
        columns: Its second.
        deviations: Its coefficient, times its U-statistic less the block's mean.
        variances: Its part in the sum's variance.
    """

    rows: IntArray
    columns: IntArray
    deviations: FloatArray
    variances: FloatArray


class Influences(NamedTuple):
    """How much each state moves a block's sum, which gives the error of sampling the states.

    Attributes:
        of_rows: For each first state, the sum of its pairs' weighted residuals.
        of_columns: The same for each second state.
        measured_squares: The sum of the squares of the pairs' weighted residuals.
        true_squares: What that would be if every pair were measured exactly.
    """

    of_rows: FloatArray
    of_columns: FloatArray
    measured_squares: float
    true_squares: float


@dataclass(frozen=True, eq=False)
class MeanPower:
    """An estimate of the weighted sum of overlap^k over one block, with what its error depends on.

    Attributes:
        k: The power.
        value: The estimate.
        variance: The estimate of its variance, which a small sample can put too low.
        shot_variance: For drawn pairs, the part of that from their shots; else 0.
        calibration: The error that the calibration adds.
        unseen_bias: The most that pairs which random shots will probably all miss can bias it.
        tallies: Each distinct tally.
        influence: For each of those, the sum of its pairs' coefficient^2 to the power of the norm.
        missed: The weight that the sample may lack.
        missed_scale: The most that the value moves for each unit of that weight.
        heaviest: The tally of the pair with the largest coefficient.
        heaviest_coefficient: That coefficient.
        influences: Those of the states, if they are samples.
        pairs: The parts of its pairs.
    """

    k: int
    value: float
    variance: float
    shot_variance: float
    calibration: CalibrationUncertainty
    unseen_bias: float
    tallies: Outcomes
    influence: FloatArray
    missed: MissedWeight
    missed_scale: float
    heaviest: Outcomes
    heaviest_coefficient: float
    influences: Influences | None
    pairs: PairParts

    def variance_at(self, z: float) -> float:
        """Return the variance, raised by what a fluctuation of `z` standard deviations could hide."""
        raised = self.variance + self._hidden_shot_variance(z) + self._missed_pairs_variance(z)
        return max(self._heaviest_pair_variance(z), raised)

    def _hidden_shot_variance(self, z: float) -> float:
        """Return the rise in shot variance if pairs lie at the worst of their Wilson intervals."""
        deviations = np.linspace(-z, z, _WILSON_POINTS)[:, None]
        means = wilson(self.tallies.shots, self.tallies.zeros, deviations)
        variances = self.tallies.variance_at(means, self.k)
        rises = variances.max(0) - variances[_WILSON_POINTS // 2]
        return (self.influence @ rises**_HIDDEN_VARIANCE_NORM) ** (1 / _HIDDEN_VARIANCE_NORM)

    def _missed_pairs_variance(self, z: float) -> float:
        """Return what shot noise lacks for `z` standard deviations to span the pairs that may be missed."""
        weight = self.missed.at(MISSED_PAIRS_PER_Z_SQUARED * z * z)
        return max((self.missed_scale * weight / z) ** 2 - self.shot_variance, 0)

    def _heaviest_pair_variance(self, z: float) -> float:
        """Return the variance that spans one pair's exact limits, as its estimate is not normal."""
        pair = self.heaviest
        tail = math.erfc(z / math.sqrt(2)) / 2
        means = np.array(exact_limits(pair.shots, pair.zeros, tail))
        limits = pair.response.overlaps(means).clip(0, 1) ** self.k
        farthest = abs(limits - pair.power(self.k)).max()
        return (self.heaviest_coefficient * farthest / z) ** 2


def mean_power(data: Tallies, pairing: Pairing, k: int, diagonal: bool = True) -> MeanPower:
    """Estimate the weighted sum of overlap^k over the pairs of a block that are not known already."""
    block = data.block(pairing)
    population = Population.of(pairing, data.a, data.b, diagonal)
    weights = population.weights(block.rows, block.columns)
    _check_sample(pairing, block, population, weights, k)

    used = (block.independent_draws >= k) & (weights > 0)
    pairs = Outcomes.of(block, Response.of(data, pairing), 2 * k).take(used)
    tallies, tally_of_pair = _distinct(pairs)
    powers = tallies.power(k)
    values = powers[tally_of_pair]

    mass = population.mass
    weights = weights[used] / mass
    is_drawn = block.design is Design.DRAWN
    if block.design is Design.ALL:
        weighting = of_every_pair(weights, values)
    elif is_drawn:
        weighting = of_drawn_pairs(block.draws[used], values)
    else:
        weighting = of_random_pairs(population, int(block.draws.sum()), weights, values, k)
    mean = float(weighting.coefficients @ values)
    shot_variances = _shot_variances(tallies, tally_of_pair, powers, weighting, k)

    # A missed pair's power lies in [0, 1], so it is at most this far from the mean.
    missed_scale = mass * min(max(mean, 1 - mean), 1)
    unseen_bias = 0.0
    if block.design is Design.RANDOM:
        unseen_bias = missed_scale * weighting.missed.at(_UNSEEN_PAIRS)
    coefficients = mass * weighting.coefficients
    heaviest = weighting.coefficients.argmax()
    variances = mass**2 * block.common_design_effect * _variances(weighting, shot_variances)
    rows, columns = block.rows[used], block.columns[used]
    influences = None
    if not diagonal:
        terms = coefficients * weighting.residuals
        true_squares = (coefficients * mass * weights) @ (weighting.residuals**2 - shot_variances)
        influences = Influences(
            of_rows=np.bincount(rows, terms, len(population.p)),
            of_columns=np.bincount(columns, terms, len(population.q)),
            measured_squares=float(terms @ terms),
            true_squares=float(true_squares),
        )
    return MeanPower(
        k=k,
        value=mass * mean,
        variance=max(0.0, float(variances.sum())),
        shot_variance=max(float(coefficients**2 @ shot_variances), 0) if is_drawn else 0,
        calibration=_propagated(tallies, np.bincount(tally_of_pair, coefficients), powers, k),
        unseen_bias=unseen_bias,
        tallies=tallies,
        influence=np.bincount(tally_of_pair, _influence(coefficients)),
        missed=weighting.missed,
        missed_scale=missed_scale,
        heaviest=pairs.take(np.array([heaviest])),
        heaviest_coefficient=coefficients[heaviest],
        influences=influences,
        pairs=PairParts(rows, columns, coefficients * (values - mean), variances),
    )


def _check_sample(
    pairing: Pairing, block: Block, population: Population, weights: FloatArray, k: int
) -> None:
    """Refuse chosen pairs that have too few shots, or that leave some out."""
    if block.design is not Design.RANDOM and block.shots.min() < k:
        raise ValueError(
            f"MMD-{k} needs {k} shots of each chosen pair, and some have {block.shots.min()}. "
            f"Measure again with max_k={k}."
        )
    if block.twirls is not None and (block.twirls.counts < np.minimum(block.draws, k)).any():
        raise _too_few_twirls(block, k)
    if block.design is not Design.RANDOM and block.independent_draws.min() < k:
        raise _too_few_twirls(block, k)
    if block.design is Design.ALL and np.count_nonzero(weights) < population.size:
        raise ValueError(
            f"Block {pairing!r} lacks pairs that MMD needs; estimate_mmd measures them."
        )


def _too_few_twirls(block: Block, k: int) -> ValueError:
    return ValueError(
        f"MMD-{k} multiplies shots from {k} different twirls of a pair, and some pairs have "
        f"{block.independent_draws.min()}. Measure again with max_k={k}."
    )


def _distinct(pairs: Outcomes) -> tuple[Outcomes, IntArray]:
    """Return the distinct tallies, which are few, and which of them each pair has."""
    circuits = pairs.response.circuits
    base = int(pairs.shots.max()) + 1
    are_unlike = pairs.across_twirls is not None or pairs.response.error_factor is not None
    if are_unlike or base**2 * (int(circuits.max()) + 1) > _LARGEST_KEY:
        return pairs, np.arange(len(circuits))
    keys = (circuits * base + pairs.shots) * base + pairs.zeros
    distinct_keys, tally_of_pair = np.unique(keys, return_inverse=True)
    examples = np.empty(len(distinct_keys), int)
    examples[tally_of_pair] = np.arange(len(keys))
    return pairs.take(examples), tally_of_pair


def _shot_variances(
    tallies: Outcomes, tally_of_pair: IntArray, powers: FloatArray, weighting: Weighting, k: int
) -> FloatArray:
    """Estimate the variance of each pair's U-statistic: by Z_k^2 - Z_2k, if it has 2k shots."""
    enough = tallies.draws >= 2 * k
    variances = np.zeros(len(powers))
    variances[enough] = powers[enough] ** 2 - tallies.take(enough).power(2 * k)
    # With fewer shots a pair cannot show its own variance, but the spread of many bounds it.
    if weighting.coefficients.max() < _SMALL_COEFFICIENT:
        stand_ins = weighting.residuals**2
    else:
        means = (2 * tallies.zeros - tallies.shots) / (tallies.shots + _PRIOR_SHOTS)
        stand_ins = tallies.variance_at(means, k)[tally_of_pair]
    return np.where(enough[tally_of_pair], variances[tally_of_pair], stand_ins)


def _variances(weighting: Weighting, shot_variances: FloatArray) -> FloatArray:
    """Add for each pair the variance from its entering the sample to that from its shots."""
    from_inclusion = weighting.inclusion_variance * weighting.residuals**2
    # The residuals hold shot noise too, which is not counted again.
    from_shots = (1 - weighting.inclusion_variance) * shot_variances
    return weighting.coefficients**2 * (from_inclusion + from_shots)


def _propagated(
    tallies: Outcomes, coefficients: FloatArray, powers: FloatArray, k: int
) -> CalibrationUncertainty:
    """Return the error that the calibration adds to a sum of the tallies' powers."""
    slopes = k * coefficients * tallies.power(k - 1)
    return tallies.response.propagate(slopes, k * coefficients * powers, k)


def _influence(coefficients: FloatArray) -> FloatArray:
    """Raise coefficients^2 to the power of the norm, by squarings, which are quicker than a power."""
    influence = np.square(coefficients)
    for _ in range(round(math.log2(_HIDDEN_VARIANCE_NORM))):
        influence = np.square(influence)
    return influence
