"""MMD-k from tallies. docs/statistics.md derives the estimate and its interval."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from qswap.arguments import MAX_K, FloatArray, IntArray, whole
from qswap.estimators.designs import Population, chance_of_at_least, check_repeats
from qswap.estimators.estimate import Data, Estimate
from qswap.estimators.powers import exact_limits, overlap_power, power_variance, wilson
from qswap.estimators.tallies import DESIGNS, Block, Tallies


@dataclass(frozen=True, eq=False)
class MeanPower:
    """An estimate of the mean of overlap^k over one block, with what its error depends on.

    Attributes:
        variance: the estimate of its variance, which a small sample can put too low.
        shots, zeros, influence: each distinct tally, and the sum of its pairs' coefficients^8.
        chances, masses: by classes of pairs, lightest first, the cumulative number that the
            design is expected to use, and the cumulative weight that it is expected to miss.
        unseen: the most that pairs which random shots will probably all miss can bias it.
        heaviest: the largest coefficient, and the index of its pair's tally.
    """

    k: int
    value: float
    variance: float
    shots: IntArray
    zeros: IntArray
    influence: FloatArray
    chances: FloatArray
    masses: FloatArray
    unseen: float
    heaviest: tuple[float, int]

    def variance_at(self, z: float) -> float:
        """Return the variance, raised by what `z` standard deviations of luck could hide."""
        moves = np.linspace(-z, z, 9)[:, None]
        variances = power_variance(
            self.shots, wilson(self.shots, self.zeros, moves).clip(0), self.k
        )
        hidden_noise = (self.influence @ (variances.max(0) - variances[4]) ** 4) ** 0.25
        hidden_pairs = np.interp(0.65 * z * z, self.chances, self.masses) / z
        # One pair's estimate is far from normal, so its exact limits set a floor.
        coefficient, kind = self.heaviest
        tally = self.shots[[kind]], self.zeros[[kind]]
        limits = np.clip(exact_limits(*tally, math.erfc(z / 2**0.5) / 2), 0, 1) ** self.k
        floor = (coefficient * abs(limits - overlap_power(*tally, self.k)).max() / z) ** 2
        return max(floor, self.variance + hidden_noise + float(hidden_pairs) ** 2)


def mean_power(data: Tallies, name: str, k: int) -> MeanPower:
    """Estimate the mean of overlap^k over the pairs of one block that are not known beforehand."""
    block, population = data.block(name), Population.of(name, data.a, data.b)
    weights, mass = population.weights(block.rows, block.columns), population.mass
    if block.design == "random":
        check_repeats(population, block, k, data.shots / block.shots.sum())
    elif (fewest := block.shots.min()) < k:
        raise ValueError(
            f"MMD-{k} needs {k} shots of each chosen pair, and some have {fewest}. "
            f"Measure again with max_k={k}."
        )
    elif block.design == "all" and np.count_nonzero(weights) < population.size:
        raise ValueError(f"Block {name!r} lacks pairs that MMD needs; estimate_mmd measures them.")
    used = (block.shots >= k) & (weights > 0)
    weights = weights[used] / mass
    shots, zeros, kind = _distinct(block.shots[used], block.zeros[used])
    powers = overlap_power(shots, zeros, k)
    values = powers[kind]

    # Each design gives the pairs' coefficients, the part of each pair's presence that was luck,
    # and a centre for each pair that does not depend on it.
    chances: FloatArray
    masses: FloatArray
    if block.design == "all":
        coefficients, luck, centres = weights, np.zeros(len(weights)), weights @ values
        chances = masses = np.zeros(1, float)
    elif block.design == "drawn":
        draws = block.draws[used]
        coefficients, luck = draws / draws.sum(), 1 / draws
        centres = values - (values - coefficients @ values) * math.sqrt(
            draws.sum() / max(draws.sum() - 1, 1)
        )
        chances, masses = np.array([0.0, draws.sum()]), np.array([0.0, 1.0])
    else:
        inclusion = chance_of_at_least(k, int(block.shots.sum()), weights * mass)
        coefficients, centres = _difference_estimator(weights, inclusion, values)
        luck = 1 - inclusion
        chances, masses = _unlikely_pairs(population, block, k, 1 - weights.sum())

    spread = (values - centres) ** 2
    noise = _shot_noise(shots, zeros, powers, k)[kind]
    # With fewer than 2k shots a pair cannot show its own noise, but the spread of many bounds it.
    stand_in = spread if coefficients.max() < 0.1 else _plug_in(shots, zeros, k)[kind]
    noise = np.where(np.isnan(noise), stand_in, noise)
    variance = max(0.0, coefficients**2 @ (luck * spread + (1 - luck) * noise))
    value = float(coefficients @ values)
    masses = masses * (mass * float(np.clip(abs(value - 0.5) + 0.5, 0, 1)))
    unseen = float(np.interp(0.5, chances, masses)) * (block.design == "random")
    heaviest = mass * coefficients.max(), kind[coefficients.argmax()]
    influence = np.bincount(kind, np.square(np.square(np.square(mass * coefficients))))
    return MeanPower(
        k,
        mass * value,
        mass**2 * variance,
        shots,
        zeros,
        influence,
        chances,
        masses,
        unseen,
        heaviest,
    )


def _distinct(shots: IntArray, zeros: IntArray) -> tuple[IntArray, IntArray, IntArray]:
    """Return the distinct tallies, which are few, and which of them each pair has."""
    base = int(shots.max()) + 1
    if base > 2**31:
        return shots, zeros, np.arange(len(shots))
    keys, kind = np.unique(shots * base + zeros, return_inverse=True)
    return *np.divmod(keys, base), kind


def _shot_noise(shots: IntArray, zeros: IntArray, powers: FloatArray, k: int) -> FloatArray:
    """Estimate each tally's variance without bias; NaN where it has fewer than 2k shots."""
    noise, enough = np.full(len(shots), np.nan), shots >= 2 * k
    noise[enough] = powers[enough] ** 2 - overlap_power(shots[enough], zeros[enough], 2 * k)
    return noise


def _plug_in(shots: IntArray, zeros: IntArray, k: int) -> FloatArray:
    return power_variance(shots, ((2 * zeros - shots) / (shots + 1)).clip(0), k)


def _difference_estimator(
    weights: FloatArray, inclusion: FloatArray, values: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return coefficients and centres for pairs that each had a chance `inclusion` to be used.

    Every pair is first guessed to equal the mean of the other pairs used. Those used then correct
    their guess, weighted by 1 / inclusion. With equal weights this is their plain mean.
    """
    if len(values) == 1:
        return np.ones(1), values
    inflated = weights / inclusion
    others = (inflated.sum() - inflated).clip(1e-15 * inflated.sum())
    shares = (inflated - weights) / others
    coefficients = inflated * (1 + (1 - weights.sum()) / inflated.sum() - (shares.sum() - shares))
    return coefficients, (inflated @ values - inflated * values) / others


def _unlikely_pairs(
    population: Population, block: Block, k: int, missing: float
) -> tuple[FloatArray, FloatArray]:
    weights, sizes = population.classes()
    order = np.argsort(weights)
    weights, sizes = weights[order], sizes[order]
    inclusion = chance_of_at_least(k, int(block.shots.sum()), weights)
    # Pairs that are unlikely to be used can be missed all at once.
    masses = np.cumsum(sizes * weights) / population.mass
    return np.append(0, np.cumsum(sizes * inclusion)), np.append(0, masses).clip(0, max(missing, 0))


def _limits(value: float, terms: list[tuple[int, MeanPower]], z: float) -> tuple[float, float]:
    half = z * math.sqrt(sum(sign**2 * term.variance_at(z) for sign, term in terms))
    half += sum(abs(sign) * term.unseen for sign, term in terms)
    return value - half, value + half


def mmd_estimate(data: Data, k: int) -> Estimate[Data]:
    """Estimate MMD-k without bias."""
    k = whole("k", k, 1, MAX_K)
    value, terms = 0.0, []
    for name, sign in (("ab", -2), ("aa", 1), ("bb", 1)):
        population = Population.of(name, data.a, data.b)
        value += sign * (1 - population.mass)
        if population.size:
            terms.append((sign, mean_power(data, name, k)))
    value += sum(sign * term.value for sign, term in terms)
    limits = partial(_limits, value, terms)
    method = DESIGNS[data.block("ab").design]
    notes = []
    if (unseen := sum(abs(sign) * term.unseen for sign, term in terms)) > 0.1:
        notes.append(
            f"Pairs too light to get {k} random shots can bias this by {unseen:.2g}; the error "
            'bar includes that. Use more shots, or access="chosen".'
        )
    return Estimate(f"MMD-{k}", value, limits(1)[1] - value, method, data, limits, tuple(notes))
