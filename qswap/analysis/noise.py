"""Correction of device noise, which turns an overlap X into a mean outcome gain * X + offset."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.blocks import Block, Calibration
from qswap.analysis.powers import TINY, overlap_power
from qswap.analysis.tallies import Tallies
from qswap.planning.plans import Pairing

# A correction divides by the gain, so that must be clear of 0 by this many standard errors.
_GAIN_STDERRS = 3
# Below this gain an overlap costs 100 times the shots, and its allowance is most of its range.
_LEAST_GAIN = 0.1
# A scheme's allowance scales with the loss of gain, which is taken this many standard errors high:
# about the upper end of its 95% interval.
_LOSS_STDERRS = 2
# Keeps an exponential and its square finite. An interval so wide already says nothing.
_LARGEST_EXPONENT = 50
# No raw Z_j passes 1, so a term with a coefficient below this is lost in rounding.
_NEGLIGIBLE_COEFFICIENT = 1e-17


class NoiseError(ValueError):
    """The device cannot tell identical from orthogonal states.

    Args:
        message: What the calibration gave.
        data: The tallies, so that no shot is lost. They are kept as `.data`.
    """

    def __init__(self, message: str, data: Tallies) -> None:
        super().__init__(message)
        self.data = data

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.data), vars(self)


@dataclass(frozen=True, eq=False)
class CalibrationUncertainty:
    """The error that an imperfect calibration adds to one number. By default, none.

    Attributes:
        shifts: The number's change when each calibrated mean moves by one standard error. They
            keep their signs, since numbers that share a calibration move together.
        bias: The allowance for noise that depends on the state.
        curvature: The relative growth of `shifts` for each standard error that the gain is off.
    """

    shifts: FloatArray = field(default_factory=lambda: np.zeros(1))
    bias: float = 0.0
    curvature: float = 0.0

    def __add__(self, other: Self) -> Self:
        return type(self)(
            shifts=self.shifts + other.shifts,
            bias=math.hypot(self.bias, other.bias),
            curvature=max(self.curvature, other.curvature),
        )

    def __rmul__(self, factor: float) -> Self:
        return type(self)(factor * self.shifts, abs(factor) * self.bias, self.curvature)

    def half_width(self, variance: float, z: float) -> float:
        """Return an interval's half-width, given the variance that the data alone cause."""
        growth = math.exp(min(z * self.curvature, _LARGEST_EXPONENT))
        own_variance = float(self.shifts @ self.shifts) * growth**2
        return z * math.sqrt(variance + own_variance) + self.bias


@dataclass(frozen=True, eq=False)
class Response:
    """The calibration of each compiled circuit, and which circuit each pair of a block ran on.

    Without a calibration there is one circuit, of gain 1 and offset 0.

    Attributes:
        circuits: Each pair's circuit.
        gain: For each circuit, the mean outcome of identical states less that of orthogonal ones.
        offset: The mean outcome of orthogonal states.
        errors: The standard errors of those two means, in two rows: identical, then orthogonal.
        residual: How far noise that depends on the state may move a corrected overlap.
    """

    circuits: IntArray
    gain: FloatArray
    offset: FloatArray
    errors: FloatArray
    residual: FloatArray

    @classmethod
    def ideal(cls, pairs: int) -> "Response":
        """Return the response that corrects nothing, for this many pairs."""
        return cls(
            circuits=np.broadcast_to(0, pairs),
            gain=np.ones(1),
            offset=np.zeros(1),
            errors=np.zeros((2, 1)),
            residual=np.zeros(1),
        )

    @classmethod
    def of(cls, data: Tallies, pairing: Pairing, block: Block | None = None) -> "Response":
        """Return the response of one block; or of `block`, which has other pairs of that kind."""
        if block is None:
            block = data.block(pairing)
        calibration = data.calibration
        if calibration is None:
            return cls.ideal(len(block))
        gain = calibration.identical.means - calibration.orthogonal.means
        errors = np.array([calibration.identical.stderr, calibration.orthogonal.stderr])
        gain_stderr = np.hypot(*errors)
        _check_gain(data, calibration, gain, gain_stderr)
        most_loss = (1 - gain + _LOSS_STDERRS * gain_stderr).clip(0, 1)
        return cls(
            circuits=_circuits(calibration, pairing, block, len(data.a.weights)),
            gain=gain,
            offset=calibration.orthogonal.means,
            errors=errors,
            residual=calibration.allowance * most_loss / gain,
        )

    def take(self, pairs: np.ndarray) -> "Response":
        """Return the response of some of the pairs."""
        return Response(self.circuits[pairs], self.gain, self.offset, self.errors, self.residual)

    def overlaps(self, means: FloatArray) -> FloatArray:
        """Return the overlaps for which the pairs' mean outcomes stand."""
        if len(self.gain) == 1:
            return (means - self.offset[0]) / self.gain[0]
        return (means - self.offset[self.circuits]) / self.gain[self.circuits]

    def shot_variance(self, overlaps: FloatArray) -> FloatArray:
        """Return the variance of one corrected outcome, at the pairs' true overlaps."""
        gain = self.gain[self.circuits]
        means = gain * overlaps + self.offset[self.circuits]
        return (1 - means**2).clip(0) / gain**2

    def power(self, shots: IntArray, zeros: IntArray, k: int) -> FloatArray:
        """Estimate overlap^k as gain^-k sum_j C(k, j) (-offset)^(k - j) Z_j, of the raw Z_j."""
        total = overlap_power(shots, zeros, k)
        coefficient = np.ones(len(shots))
        for j in reversed(range(k)):
            coefficient = coefficient * -self.offset[self.circuits] * (j + 1) / (k - j)
            if abs(coefficient).max(initial=0) < _NEGLIGIBLE_COEFFICIENT:
                break
            total = total + coefficient * overlap_power(shots, zeros, j)
        return total / self.gain[self.circuits] ** k

    def propagate(
        self, slopes: FloatArray, moments: FloatArray, k: int = 1
    ) -> CalibrationUncertainty:
        """Carry the calibration's errors into a number that is computed from corrected overlaps.

        Args:
            slopes: The number's derivative in each pair's overlap X.
            moments: An estimate of that derivative times X.
            k: The number's degree in the overlaps.

        Returns:
            The error that the calibration adds to it.
        """
        slopes = np.bincount(self.circuits, slopes, len(self.gain))
        moments = np.bincount(self.circuits, moments, len(self.gain))
        # X falls by X / gain with the identical mean, and by (1 - X) / gain with the orthogonal.
        shifts = -np.array([moments, slopes - moments]) * self.errors / self.gain
        sizes = np.hypot(*shifts)
        relative_errors = np.hypot(*self.errors) / self.gain
        relative_error = sizes @ relative_errors / max(sizes.sum(), TINY)
        # In (1 - e)^-k, the term in e^2 is e (k + 1) / 2 times the term in e.
        curvature = relative_error * (k + 1) / 2
        bias = float(abs(slopes) @ self.residual)
        return CalibrationUncertainty(shifts.ravel(), bias, curvature)

    def overlap_variance(self, overlaps: FloatArray) -> FloatArray:
        """Return the variance that the calibration adds to each overlap."""
        identical, orthogonal = (self.errors / self.gain)[:, self.circuits]
        return (identical * overlaps) ** 2 + (orthogonal * (1 - overlaps)) ** 2


def _circuits(calibration: Calibration, pairing: Pairing, block: Block, size_a: int) -> IntArray:
    """Return the calibrated circuit that each pair ran on, which its two skeletons name."""
    skeletons = calibration.skeletons
    of_rows, of_columns = pairing.pick(skeletons[:size_a], skeletons[size_a:])
    first = of_rows[block.rows]
    second = of_columns[block.columns]
    base = len(skeletons)
    wanted = np.minimum(first, second) * base + np.maximum(first, second)
    calibrated = calibration.identical.rows * base + calibration.identical.columns
    return np.searchsorted(calibrated, wanted)


def _check_gain(
    data: Tallies, calibration: Calibration, gain: FloatArray, stderr: FloatArray
) -> None:
    margins = np.minimum(gain - _GAIN_STDERRS * stderr, gain - _LEAST_GAIN)
    worst = margins.argmin()
    if margins[worst] > 0:
        return
    identical, orthogonal = (
        f"{block.means[worst]:.2f} ± {block.stderr[worst]:.2f}"
        for block in (calibration.identical, calibration.orthogonal)
    )
    raise NoiseError(
        f"{data.source} cannot tell identical from orthogonal states with these circuits and "
        f"shots: they gave {identical} and {orthogonal}, for 1 and 0. Use fewer gates "
        '(test="bell" has the fewest), shallower states, another device, or more shots.',
        data,
    )


def noise_floor(calibration: Calibration) -> float:
    """Return the least allowance that an overlap keeps at any budget; infinity for a useless device."""
    identical = calibration.identical
    orthogonal = calibration.orthogonal
    stderr = np.hypot(identical.stderr, orthogonal.stderr)
    best_gain = (identical.means - orthogonal.means + _GAIN_STDERRS * stderr).clip(max=1)
    if best_gain.min() < _LEAST_GAIN:
        return math.inf
    return float(calibration.allowance * (1 / best_gain.max() - 1))
