"""Values from samples of states, which know how far off their sampling may put them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from qswap._internal.arguments import FloatArray, z_score
from qswap.ensembles.ensemble import Ensemble
from qswap.exact.kernel import power
from qswap.exact.overlaps import kernel_of
from qswap.sampling_error import Sample, SamplingError

# What multiplies the mean between two samples in their MMD.
_CROSS_FACTOR = -2


class SampleValue(float):
    """A number from samples, which is unbiased for the ensembles that they came from.

    Its error is computed when it is first asked for, in a time that grows as the square of the
    number of states.

    Args:
        value: The number.
        samples: One sample for a frame potential, or two for an MMD.
        k: The order.
        own_terms: What each state of the first sample adds by itself, before its weight.

    Examples:
        >>> value = qs.frame_potential(qs.ensembles.haar(100, rng=1), k=2, diagonal=False)
        >>> low, high = value.interval()
        >>> low < 1 / 3 < high
        True
    """

    _samples: Sequence[Ensemble]
    _k: int
    _own_terms: FloatArray | None

    def __new__(
        cls, value: float, samples: Sequence[Ensemble], k: int, own_terms: FloatArray | None = None
    ) -> Self:
        """Return the number."""
        number = super().__new__(cls, value)
        number._samples = samples
        number._k = k
        number._own_terms = own_terms
        return number

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (float(self), self._samples, self._k, self._own_terms)

    @property
    def stderr(self) -> float:
        """The ± to quote: the 95% interval lies within 1.96 of it."""
        z = z_score(0.95)
        return self._error.half_width(z) / z

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Give a confidence interval for the ensembles that the states came from.

        Args:
            level: The probability with which it holds their value.

        Returns:
            The lower and the upper limit.

        Raises:
            ValueError: If `level` is not strictly between 0 and 1.
        """
        half_width = self._error.half_width(z_score(level))
        return self - half_width, self + half_width

    def to_dict(self) -> dict[str, Any]:
        """Return the number and its error as plain values, ready for JSON."""
        return {"value": float(self), "stderr": self.stderr, "interval": list(self.interval())}

    @cached_property
    def _error(self) -> SamplingError:
        within = [_within(each, self._k) for each in self._samples]
        influences = [each.influences for each in within]
        pair_squares = np.array([each.pair_squares for each in within])
        if self._own_terms is not None:
            weights = self._samples[0].weights
            influences[0] += weights * (self._own_terms - weights @ self._own_terms)
        reach = 1
        if len(self._samples) > 1:
            a, b = self._samples
            for side, across in enumerate((_across(a, b, self._k), _across(b, a, self._k))):
                influences[side] += _CROSS_FACTOR * across.influences
                pair_squares[side] += _CROSS_FACTOR**2 * across.pair_squares / 2
            reach += abs(_CROSS_FACTOR)
        return SamplingError.of(
            Sample(each.weights, float(own @ own), squares, reach)
            for each, own, squares in zip(self._samples, influences, pair_squares, strict=True)
        )


class _Spread(NamedTuple):
    """Of a mean over pairs: each first state's influence, and the sum of the pairs' own squares."""

    influences: FloatArray
    pair_squares: float


def mean_powers(a: Ensemble, b: Ensemble, k: int) -> FloatArray:
    """Return for each state of `a` the mean of its overlap^k with those of `b`."""
    rows = np.arange(len(a))
    columns = len(a) + np.arange(len(b))
    strips = kernel_of(a, b).strips(rows, columns, lambda _, block: power(block, k) @ b.weights)
    return np.concatenate(strips)


def _across(a: Ensemble, b: Ensemble, k: int) -> _Spread:
    means = mean_powers(a, b, k)
    mean = a.weights @ means
    variance = a.weights @ mean_powers(a, b, 2 * k) - mean**2
    pair_weight = (a.weights @ a.weights) * (b.weights @ b.weights)
    return _Spread(a.weights * (means - mean), float(pair_weight * variance))


def _within(a: Ensemble, k: int) -> _Spread:
    weights = a.weights
    purities = kernel_of(a).purities()
    with_others, squared = (mean_powers(a, a, j) - weights * purities**j for j in (k, 2 * k))
    mass = 1 - weights @ weights
    mean = weights @ with_others / mass
    variance = weights @ squared / mass - mean**2
    influences = 2 * weights * (with_others - mean * (1 - weights)) / mass
    return _Spread(influences, float(2 * (weights @ weights) ** 2 / mass * variance))
