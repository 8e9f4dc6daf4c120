"""A pure state's k-th tensor power as a real vector, estimated from its tests against references."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import ComplexArray, FloatArray
from qswap._internal.random_states import random_states
from qswap.formulas import haar_frame_potential
from qswap.planning.references import reference_states

# Random landmarks are well conditioned if they are this many times as many as the coordinates.
# Which ones they are changes no estimate.
_OVERSAMPLING = 1.5
# The step of a numerical derivative.
_STEP = 1e-6


class Moments(NamedTuple):
    """Unbiased estimates for some states.

    Attributes:
        vectors: Each one's vector, in a row.
        square_lengths: The square of that vector's length. It is known for a pure state, but this
            errs as the products between close vectors do, so those errors cancel in a distance.
    """

    vectors: FloatArray
    square_lengths: FloatArray


@dataclass(frozen=True, eq=False)
class MomentSpace:
    """Vectors v(psi) with v(psi) . v(phi) = |<psi|phi>|^2k, less Haar's mean of that.

    An operator on the symmetric subspace is fixed by its expectations in enough product states. So
    a state's vector is linear in the k-th powers of its overlaps with some landmarks, and each of
    those overlaps is linear in its overlaps with the references.

    Attributes:
        k: The order.
        references: The known states that are tested against, one a row.
        landmarks: The states whose overlaps are inferred. No circuit runs them.
        to_vectors: The matrix from the powers of the landmarks' overlaps to the vector.
    """

    k: int
    references: ComplexArray
    landmarks: ComplexArray
    to_vectors: FloatArray

    @property
    def dimension(self) -> int:
        """The states' dimension."""
        return self.references.shape[1]

    @property
    def haar(self) -> float:
        """Haar's frame potential, which the vectors' products leave out."""
        return haar_frame_potential(self.dimension, self.k)

    @property
    def highest_power(self) -> int:
        """The highest power of an overlap that `estimated` reads."""
        return self.k + 2 if self.dimension == 2 else max(self.k, 2)

    def of_states(self, states: ComplexArray) -> FloatArray:
        """Return the vector of each row of amplitudes."""
        return fidelities(states, self.landmarks) ** self.k @ self.to_vectors

    def nearest_states(self, overlaps: FloatArray) -> ComplexArray:
        """Return the pure state that is nearest to each row of overlaps with the references."""
        projectors = np.einsum("ua,ub->uab", self.references, self.references.conj())
        return np.linalg.eigh(np.tensordot(overlaps, projectors, 1)).eigenvectors[..., -1]

    def estimated(self, powers: Sequence[FloatArray], purifying: FloatArray) -> Moments:
        """Estimate some pure states' vectors.

        Args:
            powers: In entry j, unbiased estimates of overlap^j, with a row for each state and a
                column for each reference.
            purifying: For each qubit, what share of the error in its vector's length to remove.
                A moment two orders higher gives the same vector with a larger such error, and the
                estimate is extrapolated from the two. No share biases it. Wider states ignore it.

        Returns:
            The vectors and their square lengths.
        """
        vectors = self._plain(powers)
        slopes = np.full(len(vectors), self._slope(self._plain))
        if self.dimension == 2:
            reach = purifying * slopes / (self._slope(self._by_higher_order) - slopes)
            vectors -= reach[:, None] * (self._by_higher_order(powers) - vectors)
            slopes *= 1 - purifying
        return Moments(vectors, 1 - self.haar + slopes * (self._purities(powers) - 1))

    def _plain(self, powers: Sequence[FloatArray]) -> FloatArray:
        """Estimate the vectors from k outcomes at a time."""
        # A landmark's overlap is a sum of independent terms, one for each reference. So their
        # cumulants add, and the k-th power that follows is linear in each pair's U-statistics.
        cumulants = _cumulants(powers[: self.k + 1])
        summed = [each @ self._to_landmarks**j for j, each in enumerate(cumulants, 1)]
        summed[0] += 1 / self.dimension
        return _highest_moment(summed) @ self.to_vectors

    def _by_higher_order(self, powers: Sequence[FloatArray]) -> FloatArray:
        return moment_space(self.dimension, self.k + 2)._plain(powers) @ self._partial_trace

    def _purities(self, powers: Sequence[FloatArray]) -> FloatArray:
        kernel = fidelities(self.references, self.references) - 1 / self.dimension
        means = powers[1]
        from_variances = (powers[2] - means**2) @ kernel.diagonal()
        return 1 / self.dimension + (means @ kernel * means).sum(1) + from_variances

    def _slope(self, estimator: Callable[[Sequence[FloatArray]], FloatArray]) -> float:
        """Return how fast an estimated vector's square length grows with a pure state's purity."""
        pure = fidelities(self.references[:1], self.references)
        overlaps = np.vstack([pure, pure + _STEP * (pure - 1 / self.dimension)])
        powers = [overlaps**j for j in range(self.highest_power + 1)]
        (slope,) = np.diff((estimator(powers) ** 2).sum(1)) / np.diff(self._purities(powers))
        return float(slope)

    @cached_property
    def _to_landmarks(self) -> FloatArray:
        """Entry (u, l) is what the overlap with reference u adds to that with landmark l."""
        return fidelities(self.references, self.landmarks) - 1 / self.dimension

    @cached_property
    def _partial_trace(self) -> FloatArray:
        """The matrix from a vector two orders higher to the same state's vector here."""
        higher = moment_space(self.dimension, self.k + 2)
        states = higher.landmarks
        return np.linalg.lstsq(higher.of_states(states), self.of_states(states))[0]


@cache
def moment_space(dimension: int, k: int) -> MomentSpace:
    """Return the space of k-th moments of pure states."""
    coordinates = math.comb(dimension + k - 1, k) ** 2
    count = int(_OVERSAMPLING * coordinates)
    landmarks = random_states((count,), dimension, np.random.default_rng(0))
    values, axes = np.linalg.eigh(fidelities(landmarks, landmarks) ** k)
    whitening = axes[:, -coordinates:] / np.sqrt(values[-coordinates:])
    # The identity has an expectation of 1 in every landmark. Its part in a moment is known.
    identity = whitening.sum(0, keepdims=True)
    all_but_identity = np.linalg.svd(identity).Vh[1:].T
    return MomentSpace(k, reference_states(dimension), landmarks, whitening @ all_but_identity)


def fidelities(first: ComplexArray, second: ComplexArray) -> FloatArray:
    """Return the overlap of each row of amplitudes with each of some others."""
    return abs(first.conj() @ second.T) ** 2


def _cumulants(moments: Sequence[FloatArray]) -> list[FloatArray]:
    """Return the cumulants from the first on, given the moments from the zeroth on."""
    cumulants: list[FloatArray] = []
    for n in range(1, len(moments)):
        cumulants.append(moments[n] - _lower_terms(cumulants, moments, n))
    return cumulants


def _highest_moment(cumulants: Sequence[FloatArray]) -> FloatArray:
    """Return the moment of the order of the last cumulant."""
    moments = [np.ones(1)]
    for n, cumulant in enumerate(cumulants, 1):
        moments.append(cumulant + _lower_terms(cumulants, moments, n))
    return moments[-1]


def _lower_terms(
    cumulants: Sequence[FloatArray], moments: Sequence[FloatArray], n: int
) -> FloatArray | float:
    """Return the n-th moment less the n-th cumulant."""
    return sum(math.comb(n - 1, j - 1) * cumulants[j - 1] * moments[n - j] for j in range(1, n))
