"""The error of an estimated vector, and the interval for the square of its length."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.analysis.powers import TINY


@dataclass(frozen=True, eq=False)
class Scatter:
    """Independent errors of a vector, and of the estimate of its square length.

    Attributes:
        covariance: The vector's, as a sum of outer products of some errors.
        self_products: The sum of those errors' lengths to the fourth power, by which the square of
            `covariance` is too large.
        diagonal_variance: What the states' products with themselves add to the length's variance.
    """

    covariance: FloatArray
    self_products: float
    diagonal_variance: float = 0.0

    @classmethod
    def of(cls, errors: FloatArray, diagonal_variance: float = 0.0) -> Self:
        """Return the scatter of the sum of some rows, each of which has a mean of 0."""
        squares = np.einsum("ij,ij->i", errors, errors)
        return cls(errors.T @ errors, float(squares @ squares), diagonal_variance)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.covariance + other.covariance,
            self.self_products + other.self_products,
            self.diagonal_variance + other.diagonal_variance,
        )

    def __rmul__(self, factor: float) -> Self:
        """Multiply the covariance."""
        return type(self)(
            factor * self.covariance,
            factor**2 * self.self_products,
            factor**2 * self.diagonal_variance,
        )

    @property
    def total(self) -> float:
        """The mean square length of the vector's error."""
        return float(self.covariance.trace())

    def of_square_length(self, vector: FloatArray | None = None) -> LengthError:
        """Return the error of the square length; without the vector, in a typical direction."""
        square_trace = max(float((self.covariance**2).sum()) - self.self_products, 0.0)
        # A short vector's direction is unsure, so it counts together with a typical error's.
        weighted, length = square_trace, self.total
        if vector is not None:
            weighted += float(vector @ self.covariance @ vector)
            length += float(vector @ vector)
        along = max(weighted / max(length, TINY), TINY)
        return LengthError(along, 2 * square_trace + self.diagonal_variance)


@dataclass(frozen=True)
class LengthError:
    """How an unbiased estimate of a square length D errs: its variance is 4 `along` D + `at_zero`.

    Attributes:
        along: The variance of the vector in its own direction.
        at_zero: The variance that is left where the vector is 0.
    """

    along: float
    at_zero: float

    def variance(self, square_length: float) -> float:
        """Return the variance at a true square length."""
        return 4 * self.along * max(square_length, 0) + self.at_zero

    def reach(self, estimate: float, z: float) -> tuple[float, float]:
        """Return how far below and above an estimate its limits lie, at z standard deviations.

        The estimate is a shifted noncentral chi-square, whose root is nearly normal (Sankaran,
        Biometrika 46, 235). So the interval reaches farther up than down.
        """
        square = self.variance(estimate) / (4 * self.along) + self.along / 2
        step = z * math.sqrt(self.along)
        step_down = min(step, math.sqrt(square))
        below = step_down * (2 * math.sqrt(square) - step_down) - self.along
        above = step * (2 * math.sqrt(square) + step) + self.along
        # Near 0 the root is folded, so there the limit must also pass a test of a length of 0.
        to_zero = min(self._excess_at_zero(z), max(estimate, 0) + self.along)
        return max(below, to_zero, 0.0), above

    def _excess_at_zero(self, z: float) -> float:
        """Return the estimate's quantile at a length of 0, by Wilson and Hilferty's cube root."""
        freedom = max(self.at_zero / (2 * self.along) / self.along, 1)
        spread = 2 / (9 * freedom)
        return self.along * freedom * ((1 - spread + z * math.sqrt(spread)) ** 3 - 1)
