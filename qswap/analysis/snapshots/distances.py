"""Frame potentials, MMD-k and trace distances from snapshots."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, z_score
from qswap.analysis.estimate import Limits
from qswap.analysis.snapshots.errors import SplitMoments, are_symmetric, error_of, inner
from qswap.analysis.snapshots.moments import (
    Dense,
    Moment,
    Products,
    operator_of,
    symmetric_part,
    tensor_of,
)
from qswap.analysis.snapshots.residuals import reach, relative_error
from qswap.analysis.snapshots.samples import off_diagonal
from qswap.sampling_error import SamplingError

# No two moments lie farther apart than the root of this.
_LARGEST_SQUARE = 2


class ValueAndLimits(NamedTuple):
    """A value, its limits at any level, and the parts of its 95% error that shots hardly shrink."""

    value: float
    limits: Limits
    noise_bound: float = 0.0
    sampling_error: float = 0.0


@dataclass(frozen=True)
class _SquareLimits:
    """The limits of an operator's square length.

    Attributes:
        value: The estimate.
        error: Its error.
        matches: How many settings are expected to measure the rarest Pauli.
        shorter: The most by which residual noise, and states with too few shots, can shorten the operator.
        longer: The most by which they can lengthen it.
    """

    value: float
    error: SamplingError
    matches: float
    shorter: float
    longer: float

    def at(self, z: float) -> tuple[float, float]:
        half_width = self.error.half_width(z)
        # Settings that missed a Pauli show neither its part nor its variance. So the upper limit is
        # widened as Wilson's is for a Poisson count of that mean.
        skew = z / 2 / math.sqrt(self.matches)
        low, high = self.value - half_width, self.value + half_width * (skew + math.hypot(1, skew))
        low -= max(low, 0) - max(math.sqrt(max(low, 0)) - self.shorter, 0) ** 2
        widened = high + (math.sqrt(max(high, 0)) + self.longer) ** 2 - max(high, 0)
        return low, max(high, min(widened, _LARGEST_SQUARE))


@dataclass(frozen=True)
class Bracket:
    """A value from 0 to 1 that lies between two estimates, each with its own error.

    Attributes:
        low: The one that is biased low.
        high: The one that is biased high.
        low_error: The first's error.
        high_error: The second's.
    """

    low: float
    high: float
    low_error: SamplingError
    high_error: SamplingError

    def at(self, z: float) -> tuple[float, float]:
        """Return the limits."""
        low = self.low - self.low_error.half_width(z)
        return max(low, 0), min(self.high + self.high_error.half_width(z), 1)


def _differences(sides: Sequence[SplitMoments], known: Moment | None) -> list[Moment]:
    """Return for each half its first ensemble's moment, less the other's."""
    measured = [[side.seen[half].moment for side in sides] for half in (0, 1)]
    if isinstance(known, Products):
        return [Products.signed_sum([*each, known]) for each in measured]
    sums = [Products.signed_sum(each) for each in measured]
    return [*sums] if known is None else [Dense(each.tensor - known.tensor) for each in sums]


def square_length(
    sides: Sequence[SplitMoments], known: Moment | None = None, diagonal: bool = True
) -> ValueAndLimits:
    """Estimate a frame potential; or an MMD, to a second ensemble or to a known moment."""
    first, second = _differences(sides, known)
    # A known ensemble may be mixed.
    projected = diagonal and are_symmetric(sides) and not isinstance(known, Products)
    if projected:
        first, second = (Dense(symmetric_part(each.tensor)) for each in (first, second))
    if isinstance(first, Products):
        value = inner(first, second)
    else:
        value = float(np.vdot(first.tensor, second.tensor))
    sampling_error = 0.0
    if diagonal:
        error = error_of(sides, [second, first], is_product=True, projected=projected)
    else:
        change, error, of_states = off_diagonal(sides, [second, first])
        value += change
        sampling_error = z_score(0.95) * of_states

    unseen = sum(side.unseen_weight for side in sides)
    length = math.sqrt(max(value, 0))
    if len(sides) == 1 and known is None:
        # The unseen states' moment has a length of at most 1, and no negative product with another.
        noise = reach(sides[0]).length
        shorter, longer = unseen * min(length, 1), unseen * max(1 - length, 0)
    else:
        noise = sum(reach(side).distance for side in sides)
        shorter = longer = math.sqrt(_LARGEST_SQUARE) * unseen
    matches = min(side.rarest_matches for side in sides)
    limits = _SquareLimits(value, error, matches, shorter + noise, longer + noise)
    return ValueAndLimits(value, limits, (length + noise) ** 2 - length**2, sampling_error)


def half_trace_norm(sides: Sequence[SplitMoments], known: Moment | None) -> ValueAndLimits:
    """Bracket half the trace norm of a difference of moments.

    Noise raises the norm of all the shots. The best measurement by one half, applied to the other,
    can only fall short.

    Args:
        sides: One ensemble, or two.
        known: The moment to compare one with.

    Returns:
        The middle of the two, and limits that hold both.
    """
    num_qubits = sides[0].shots.num_qubits
    first, second = (each.tensor for each in _differences(sides, known))

    def halved_projector(tensor: FloatArray) -> Dense:
        values, vectors = np.linalg.eigh(operator_of(tensor))
        positive = vectors[:, values > 0]
        return Dense(tensor_of(positive @ positive.conj().T / 2, num_qubits, tensor.ndim))

    of_both, of_first, of_second = map(halved_projector, (first + second, first, second))
    high = float(np.vdot(of_both.tensor, first + second))
    low = float(np.vdot(of_second.tensor, first) + np.vdot(of_first.tensor, second))
    crossed = error_of(sides, [of_second, of_first])
    # Each half chooses the other's measurement, so their errors may be one.
    low_error = SamplingError(2 * crossed.variance, crossed.freedom)
    # Each of the k copies may be off by its relative error. And a trace norm is at most the root of
    # the dimension times the length.
    k = first.ndim
    noise = sum(
        min(k * relative_error(side), 2 ** (num_qubits * k / 2 - 1) * reach(side).distance)
        for side in sides
    )
    bound = noise + sum(side.unseen_weight for side in sides)
    limits = Bracket(low - bound, high + bound, low_error, error_of(sides, [of_both] * 2))
    return ValueAndLimits(float(np.clip((max(low, 0) + high) / 2, 0, 1)), limits, noise)
