"""A weighted mean of measured overlaps, which carries its error through sums."""

import math
from dataclasses import dataclass, field

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.analysis.noise import CalibrationUncertainty, Response
from qswap.analysis.powers import variance_bound


@dataclass(frozen=True, eq=False)
class Mean:
    """A weighted sum of measured overlaps. Two that are added must come from different shots.

    Attributes:
        value: The sum.
        variance: Its variance from the shots.
        calibration: The error that the calibration adds.
    """

    value: float
    variance: float = 0.0
    calibration: CalibrationUncertainty = field(default=CalibrationUncertainty())

    @classmethod
    def of(
        cls, response: Response, weights: FloatArray, shots: np.ndarray, zeros: np.ndarray
    ) -> Mean:
        """Sum the overlaps of pairs that each have a shot."""
        overlaps = response.overlaps(2 * zeros / shots - 1)
        variance = (weights / response.gain) ** 2 @ variance_bound(shots, zeros)
        calibration = response.propagate(weights, weights * overlaps)
        return cls(float(weights @ overlaps), float(variance), calibration)

    def __add__(self, other: Mean) -> Mean:
        return Mean(
            self.value + other.value,
            self.variance + other.variance,
            self.calibration + other.calibration,
        )

    def __neg__(self) -> Mean:
        return Mean(-self.value, self.variance, -1 * self.calibration)

    def __sub__(self, other: Mean) -> Mean:
        return self + -other

    def limit(self, z: float) -> float:
        """Return the limit `z` standard deviations above, or below if z is negative."""
        return self.value + math.copysign(self.calibration.half_width(self.variance, abs(z)), z)
