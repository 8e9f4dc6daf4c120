"""MMD-k and frame potentials from tallies. docs/statistics.md derives the estimate and its interval."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qswap._internal.arguments import MAX_K, FloatArray, IntArray, whole
from qswap.analysis.blocks import Block
from qswap.analysis.estimate import Estimate
from qswap.analysis.noise import Drift, Response
from qswap.analysis.powers import exact_limits, power_variance, wilson
from qswap.analysis.tallies import Data, Tallies, label_counts, refuse_adaptive, refuse_unlabelled
from qswap.formulas import ball_bias
from qswap.planning.plans import Design, Pairing
from qswap.planning.population import Population
from qswap.planning.repeats import chance_of_at_least, check_repeats


@dataclass(frozen=True, eq=False)
class MeanPower:
    """An estimate of the mean of overlap^k over one block, with what its error depends on.

    Attributes:
        variance: the estimate of its variance, which a small sample can put too low.
        shots, zeros, response: each distinct tally, with the calibration of its circuit.
        influence: for each tally, the sum of its pairs' coefficients^8.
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
    response: Response
    drift: Drift
    influence: FloatArray
    chances: FloatArray
    masses: FloatArray
    unseen: float
    heaviest: tuple[float, int]

    def variance_at(self, z: float) -> float:
        """Return the variance, raised by what `z` standard deviations of luck could hide."""
        moves = np.linspace(-z, z, 9)[:, None]
        variances = _noise_at(
            self.response, self.shots, wilson(self.shots, self.zeros, moves), self.k
        )
        hidden_noise = (self.influence @ (variances.max(0) - variances[4]) ** 4) ** 0.25
        hidden_pairs = np.interp(0.65 * z * z, self.chances, self.masses) / z
        # One pair's estimate is far from normal, so its exact limits set a floor.
        coefficient, kind = self.heaviest
        tally = self.shots[[kind]], self.zeros[[kind]]
        response, means = (
            self.response.take(np.array([kind])),
            exact_limits(*tally, math.erfc(z / 2**0.5) / 2),
        )
        limits = response.overlaps(np.array(means)).clip(0, 1) ** self.k
        floor = (coefficient * abs(limits - response.power(*tally, self.k)).max() / z) ** 2
        return max(floor, self.variance + hidden_noise + float(hidden_pairs) ** 2)


def mean_power(data: Tallies, name: Pairing, k: int, diagonal: bool = True) -> MeanPower:
    """Estimate the mean of overlap^k over the pairs of one block that are not known beforehand."""
    block, population = data.block(name), Population.of(name, data.a, data.b, diagonal)
    weights, mass = population.weights(block.rows, block.columns), population.mass
    if block.design is not Design.RANDOM and (fewest := block.shots.min()) < k:
        raise ValueError(
            f"MMD-{k} needs {k} shots of each chosen pair, and some have {fewest}. "
            f"Measure again with max_k={k}."
        )
    if block.design is Design.ALL and np.count_nonzero(weights) < population.size:
        raise ValueError(f"Block {name!r} lacks pairs that MMD needs; estimate_mmd measures them.")
    used = (block.shots >= k) & (weights > 0)
    weights = weights[used] / mass
    response = Response.of(data, name).take(used)
    first, kind = _distinct(block.shots[used], block.zeros[used], response.circuits)
    shots, zeros, response = (
        block.shots[used][first],
        block.zeros[used][first],
        response.take(first),
    )
    powers = response.power(shots, zeros, k)
    values = powers[kind]

    # Each design gives the pairs' coefficients, the part of each pair's presence that was luck,
    # and a centre for each pair that does not depend on it.
    if block.design is Design.ALL:
        coefficients, luck, centres = weights, np.zeros(len(weights)), weights @ values
        chances = masses = np.zeros(1, float)
    elif block.design is Design.DRAWN:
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
    noise = _shot_noise(response, shots, zeros, powers, k)[kind]
    # With fewer than 2k shots a pair cannot show its own noise, but the spread of many bounds it.
    plug_in = _noise_at(response, shots, (2 * zeros - shots) / (shots + 1), k)
    stand_in = spread if coefficients.max() < 0.1 else plug_in[kind]
    noise = np.where(np.isnan(noise), stand_in, noise)
    variance = max(0.0, float(coefficients**2 @ (luck * spread + (1 - luck) * noise)))
    value = float(coefficients @ values)
    masses = masses * (mass * float(np.clip(abs(value - 0.5) + 0.5, 0, 1)))
    unseen = float(np.interp(0.5, chances, masses)) * (block.design is Design.RANDOM)
    heaviest = mass * coefficients.max(), kind[coefficients.argmax()]
    influence = np.bincount(kind, np.square(np.square(np.square(mass * coefficients))))
    totals = k * mass * np.bincount(kind, coefficients)
    drift = response.drift(totals * response.power(shots, zeros, k - 1), totals * powers, k)
    return MeanPower(
        k,
        mass * value,
        mass**2 * variance,
        shots,
        zeros,
        response,
        drift,
        influence,
        chances,
        masses,
        unseen,
        heaviest,
    )


def _distinct(shots: IntArray, zeros: IntArray, circuits: IntArray) -> tuple[IntArray, IntArray]:
    """Return one pair for each distinct tally, which are few, and which of them each pair has."""
    base = int(shots.max()) + 1
    if base**2 * (int(circuits.max()) + 1) > 2**62:
        return np.arange(len(shots)), np.arange(len(shots))
    keys, kind = np.unique((circuits * base + shots) * base + zeros, return_inverse=True)
    first = np.empty(len(keys), int)
    first[kind] = np.arange(len(kind))
    return first, kind


def _shot_noise(
    response: Response, shots: IntArray, zeros: IntArray, powers: FloatArray, k: int
) -> FloatArray:
    """Estimate each tally's variance without bias; NaN where it has fewer than 2k shots."""
    noise, enough = np.full(len(shots), np.nan), shots >= 2 * k
    squares = response.take(enough).power(shots[enough], zeros[enough], 2 * k)
    noise[enough] = powers[enough] ** 2 - squares
    return noise


def _noise_at(response: Response, shots: IntArray, means: FloatArray, k: int) -> FloatArray:
    """Return each tally's variance, were `means` its true mean outcome."""
    overlaps = response.overlaps(means).clip(0, 1)
    return power_variance(shots, overlaps, k, response.shot_variance(overlaps))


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


@dataclass(frozen=True, eq=False)
class _SumLimits:
    """The limits of a signed sum of blocks' means, with the error that their labels add."""

    value: float
    terms: list[tuple[float, MeanPower]]
    label_variance: float
    label_bias: float

    def at(self, z: float) -> tuple[float, float]:
        drift = sum((sign * term.drift for sign, term in self.terms), Drift())
        variance = sum(sign**2 * term.variance_at(z) for sign, term in self.terms)
        half = drift.reach(self.label_variance + variance, z)
        half += self.label_bias + sum(abs(sign) * term.unseen for sign, term in self.terms)
        return self.value - half, self.value + half


def _label_error(
    data: Tallies, means: Mapping[Pairing, tuple[float, float]], k: int
) -> tuple[float, float]:
    """Return the variance and the bias that counted weights and grouped labels can add.

    Args:
        means: each block's sign, and its mean of overlap^k.
    """
    variance = bias = 0.0
    for index, (letter, side) in enumerate((("a", data.a), ("b", data.b))):
        if side.counted and (counts := label_counts(data)[index]).any():
            uses = [(abs(sign) * name.count(letter), mean) for name, (sign, mean) in means.items()]
            # A state's own mean lies in [0, 1]. Labels seen once tell the weight of those unseen.
            spread = sum(use * math.sqrt(max(mean * (1 - mean), 0.01)) for use, mean in uses)
            variance += spread**2 / counts.sum()
            bias += sum(use for use, _ in uses) * (k > 1) * np.sum(counts == 1) / counts.sum() / 4
        # Within two balls an overlap varies by at most the sum of the roots of their radii.
        bias += k * (k - 1) * 2 * side.radius
    return variance, float(bias)


def mmd_estimate(data: Data, k: int, diagonal: bool = True) -> Estimate[Data]:
    """Estimate MMD-k without bias."""
    name = f"MMD-{k}" + " without the diagonal" * (not diagonal)
    return power_estimate(data, name, {Pairing.AB: -2, Pairing.AA: 1, Pairing.BB: 1}, k, diagonal)


def power_estimate(
    data: Data,
    name: str,
    signs: Mapping[Pairing, float],
    k: int,
    diagonal: bool = True,
    shift: float = 0,
) -> Estimate[Data]:
    """Estimate `shift` plus a signed sum of the blocks' means of overlap^k."""
    if whole("k", k, 1, MAX_K) > 1:
        for pairing in signs:
            refuse_unlabelled(name, *pairing.pick(data.a, data.b))
    refuse_adaptive("a mean over pairs", data)
    if not diagonal and (data.a.radius or data.b.radius):
        raise ValueError("Grouped tallies no longer know their diagonal, so it cannot be left out.")
    k, means, terms, guessed = int(k), {}, [], 0.0
    for block, sign in signs.items():
        population = Population.of(block, data.a, data.b, diagonal)
        if not (diagonal or population.size):
            raise ValueError("Without the diagonal, an ensemble needs at least two states.")
        mean, scale = (1 - population.mass, 1.0) if diagonal else (0.0, 1 / population.mass)
        if population.size and check_repeats(population, data.block(block), k, data.shots):
            terms.append((sign * scale, mean_power(data, block, k, diagonal)))
            mean += scale * terms[-1][1].value
        elif population.size:
            mean += scale * population.mass / 2
            guessed += abs(sign) * scale * population.mass / 2
        means[block] = sign, mean
    value, labels = (
        shift + sum(sign * mean for sign, mean in means.values()),
        _label_error(data, means, k),
    )
    limits = _SumLimits(value, terms, labels[0] + guessed**2, labels[1])
    method = next((block.design.value for block in data.blocks.values()), "no pair to measure")
    notes = ["The error bar is for these states, and not for their luck as samples."] * (
        not diagonal
    )
    if (unseen := sum(abs(sign) * term.unseen for sign, term in terms)) > 0.1:
        notes.append(
            f"Pairs too light to get {k} random shots can bias this by {unseen:.2g}; the error "
            'bar includes that. Use more shots, or access="chosen".'
        )
    if radius := max(data.a.radius, data.b.radius):
        notes.append(
            f"Grouping into balls of radius {radius:.2g} can bias this by {labels[1]:.2g}, which the "
            f"interval includes. Theorem VII.2's bound is {ball_bias(k, radius):.2g}."
        )
    drift = sum((sign * term.drift for sign, term in terms), Drift())
    stderr = limits.at(1)[1] - value - drift.bias - labels[1]
    return Estimate(name, value, stderr, method, data, limits, tuple(notes))
