"""One ensemble's k-th moment, and its error, from its states' tests against the references."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import ComplexArray, FloatArray, IntArray
from qswap.analysis.moment_space import Moments, MomentSpace, fidelities, moment_space
from qswap.analysis.noise import Response
from qswap.analysis.outcomes import Outcomes
from qswap.analysis.scatter import Scatter
from qswap.analysis.tallies import Tallies
from qswap.planning.plans import Design, Pairing
from qswap.planning.references import HIGHEST_ORDER, fewest_outcomes, references_reach

# A qubit with T shots of each reference is purified by this share, times T / (T + the next). More
# would add noise of higher order. They are empirical, and move no mean: `python -m tuning.references`.
_MOST_PURIFYING = 0.9
_PURIFYING_SHOTS = 16
# The shot noise is found by measuring this many states again in simulation, which gives each
# ensemble's standard errors to about 2%.
_REPLICATED_STATES = 1024
# A memory limit: the states whose vectors are estimated at a time.
_CHUNK_STATES = 4096


class ShotNoise(NamedTuple):
    """The errors of some states' estimates, in one simulated run.

    Attributes:
        vectors: That of each vector.
        lengths: That of each square length, less what the vector's error explains.
    """

    vectors: FloatArray
    lengths: FloatArray


def check_order(dimension: int, k: int, fewest_shots: int) -> None:
    """Refuse an order that references, or the fewest independent shots of a pair, cannot give."""
    if not references_reach(dimension, k):
        raise ValueError(
            f"References give orders up to {HIGHEST_ORDER[dimension]} in dimension {dimension}, "
            f'and not {k}. Measure again with method="u-statistic".'
        )
    if fewest_shots < fewest_outcomes(k):
        raise ValueError(
            f"Order {k} needs {fewest_outcomes(k)} independent shots of each state against each "
            f"reference, and some have {fewest_shots}. Measure again with max_k={k}."
        )


def purifying_share(shots: FloatArray) -> FloatArray:
    """Return how far to purify qubits that have this many independent shots of each reference."""
    return _MOST_PURIFYING * shots / (shots + _PURIFYING_SHOTS)


def estimated_moments(space: MomentSpace, pairs: Outcomes) -> Moments:
    """Estimate the vector of each state whose pairs with every reference come in turn."""
    count = len(space.references)
    powers = np.array([pairs.power(j).reshape(-1, count) for j in range(space.highest_power + 1)])
    # The shares follow the design alone, since any that followed the outcomes would be a bias.
    independent = pairs.draws.reshape(-1, count)
    can_purify = independent.min(1) >= space.highest_power
    purifying = np.where(can_purify, purifying_share(independent.mean(1)), 0)
    starts = range(0, len(purifying), _CHUNK_STATES)
    chunks = [slice(start, start + _CHUNK_STATES) for start in starts]
    parts = [space.estimated(list(powers[:, some]), purifying[some]) for some in chunks]
    return Moments(*(np.concatenate(each) for each in zip(*parts, strict=True)))


def shot_noise(
    space: MomentSpace,
    states: ComplexArray,
    shots: IntArray,
    independent_shots: IntArray,
    response: Response,
    rng: np.random.Generator,
) -> ShotNoise:
    """Simulate the tests of some states, with the shots and the response of each of their pairs."""
    means = response.gain * fidelities(states, space.references).ravel() + response.offset
    zeros = rng.binomial(shots, ((1 + means) / 2).clip(0, 1))
    measured = estimated_moments(space, Outcomes(shots, zeros, response, independent_shots, None))
    vectors = space.of_states(states)
    errors = measured.vectors - vectors
    lengths = measured.square_lengths - (vectors * (vectors + 2 * errors)).sum(1)
    return ShotNoise(errors, lengths)


@dataclass(frozen=True, eq=False)
class Referenced:
    """The states of one ensemble that met the references.

    Attributes:
        space: Where their vectors lie.
        weights: The weights of all the ensemble's states.
        states: The indices of those that were measured.
        draws: How often each of those was drawn; None if every state was measured.
        pairs: Their tallies, state after state.
        moments: Their estimated vectors.
    """

    space: MomentSpace
    weights: FloatArray
    states: IntArray
    draws: IntArray | None
    pairs: Outcomes
    moments: Moments

    @classmethod
    def of(cls, data: Tallies, pairing: Pairing, k: int) -> Referenced:
        """Estimate the vectors of one block's states."""
        block = data.block(pairing)
        check_order(data.dimension, k, block.independent_draws.min())
        space = moment_space(data.dimension, k)
        firsts = slice(None, None, len(space.references))
        pairs = Outcomes.of(block, Response.of(data, pairing), space.highest_power)
        side = data.a if pairing is Pairing.AR else data.b
        draws = block.draws[firsts] if block.design is Design.DRAWN else None
        moments = estimated_moments(space, pairs)
        return cls(space, side.weights, block.rows[firsts], draws, pairs, moments)

    @property
    def coefficients(self) -> FloatArray:
        """Each measured state's part in the mean."""
        return self.weights[self.states] if self.draws is None else self.draws / self.draws.sum()

    @property
    def mean(self) -> FloatArray:
        """The ensemble's vector."""
        return self.coefficients @ self.moments.vectors

    def own_products(self, diagonal: bool) -> FloatArray:
        """Return each state's part in the mean product of two of this ensemble's vectors."""
        vectors = self.moments.vectors
        coefficients = self.coefficients
        with_itself = coefficients * np.einsum("ij,ij->i", vectors, vectors)
        with_others = coefficients * (vectors @ self.mean - with_itself)
        if self.draws is not None:
            with_others /= 1 - 1 / self.draws.sum()
        if diagonal:
            return with_others + self._diagonal_weights * self.moments.square_lengths
        return with_others / (1 - self.weights @ self.weights)

    @property
    def _diagonal_weights(self) -> FloatArray:
        """The share of pairs, of two different draws if there are any, that have one state twice."""
        if self.draws is None:
            return self.coefficients**2
        total = self.draws.sum()
        return self.draws / total * (self.draws - 1) / (total - 1)

    @property
    def deviations(self) -> FloatArray:
        """Each state's vector less the mean, times its coefficient."""
        return self.coefficients[:, None] * (self.moments.vectors - self.mean)

    def scatter(self, rng: np.random.Generator) -> Scatter:
        """Return the error of `mean`."""
        if self.draws is None:
            return self._of_shots(rng)
        # The spread of the estimated vectors holds the shot noise of single draws too.
        a_draw = self.draws * (1 - 1 / self.draws.sum())
        return Scatter.of(self.deviations / np.sqrt(a_draw)[:, None]) + self._of_shots(rng)

    def _of_shots(self, rng: np.random.Generator) -> Scatter:
        """Bootstrap the shot noise: all of it, or for drawn states what their repeats add."""
        weights = self._diagonal_weights
        if not weights.any():
            return Scatter.of(np.zeros_like(self.moments.vectors[:1]))
        chosen = rng.choice(len(weights), _REPLICATED_STATES, p=weights / weights.sum())
        noise = self.replicated(chosen, rng)
        scale = weights.sum() / _REPLICATED_STATES
        diagonal_variance = scale * weights[chosen] @ noise.lengths**2
        return Scatter.of(math.sqrt(scale) * noise.vectors, float(diagonal_variance))

    def replicated(self, chosen: IntArray, rng: np.random.Generator) -> ShotNoise:
        """Measure some of the states again in simulation, each as the pure state that fits it best."""
        count = len(self.space.references)
        distinct, places = np.unique(chosen, return_inverse=True)
        overlaps = self.pairs.power(1).reshape(-1, count)[distinct]
        states = self.space.nearest_states(overlaps)[places]
        pairs = self.pairs.take((chosen[:, None] * count + np.arange(count)).ravel())
        shots = np.round(pairs.shots).astype(int)
        return shot_noise(self.space, states, shots, pairs.draws, pairs.response, rng)
