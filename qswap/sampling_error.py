"""How far a mean over pairs of sampled states may lie from that of the ensembles they came from."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from qswap._internal.arguments import FloatArray

# Fewer states than this cannot show their own spread, and get the most that a mean over pairs of
# numbers from 0 to 1 can have: a variance of 1 / (2 n), for each unit of its factor squared.
_FEWEST_STATES = 4

SAMPLES_NOTE = "The states count as samples, and the ± includes the error of drawing them."


class Sample(NamedTuple):
    """One sample's part in a sum of means over pairs.

    Attributes:
        weights: Its states' weights.
        squares: The sum over its states of the square of each one's influence. That is the sum
            over the state's pairs of their weighted deviations from their block's mean.
        pair_squares: The sum of the squares of those pairs' own weighted deviations. A pair with a
            state of another sample counts half.
        reach: The sum of the sizes of the factors of the blocks that it is in.
    """

    weights: FloatArray
    squares: float
    pair_squares: float
    reach: float

    @property
    def size(self) -> float:
        """Its effective number of states."""
        return float(1 / (self.weights @ self.weights))

    @property
    def variance(self) -> float:
        """The jackknife's variance, in which each state is left out in turn."""
        n = self.size
        if round(n) < _FEWEST_STATES:
            return self.reach**2 / (2 * n)
        # In a sample that happens to be very even, the influences vanish, but not the pairs' scatter.
        return max(self.squares * n * (n - 1) / (n - 2) ** 2, self.pair_squares, 0.0)


@dataclass(frozen=True)
class SamplingError:
    """The error from which states were drawn. By default, none.

    Attributes:
        variance: Its estimate. Between equal ensembles that is up to twice too large.
        freedom: The degrees of freedom of that estimate.
    """

    variance: float = 0.0
    freedom: float = math.inf

    @classmethod
    def of(cls, samples: Iterable[Sample]) -> SamplingError:
        """Add up independent samples, with Welch's degrees of freedom."""
        parts = [(each.variance, max(each.size, _FEWEST_STATES) - 1) for each in samples]
        total = sum(variance for variance, _ in parts)
        if not total:
            return cls()
        return cls(total, 1 / sum((variance / total) ** 2 / freedom for variance, freedom in parts))

    def half_width(self, z: float) -> float:
        """Return Student's half-width, at the level of `z` normal standard deviations."""
        if not self.variance:
            return 0.0
        return student_z(z, self.freedom) * math.sqrt(self.variance)


def student_z(z: float, freedom: float) -> float:
    """Return the standard errors that have the tail of `z` normal ones, if they are estimates."""
    if math.isinf(freedom):
        return z
    from scipy.special import ndtr, stdtrit

    return float(-stdtrit(freedom, ndtr(-z)))
