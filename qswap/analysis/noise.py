"""Correction of device noise, which turns an overlap X into a mean outcome gain * X + offset."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.blocks import Block
from qswap.analysis.calibration import Calibration
from qswap.analysis.data import RunData
from qswap.analysis.drift import own_lines
from qswap.analysis.powers import TINY
from qswap.analysis.residual import LIMIT_STDERRS, Residual, label_errors, shares_at
from qswap.analysis.tallies import Tallies
from qswap.planning.plans import Pairing

# A correction divides by the gain, so that must be clear of 0 by this many standard errors.
_GAIN_STDERRS = 3
# Below this gain an overlap costs 100 times the shots, and its allowance is most of its range.
LEAST_GAIN = 0.1
# Keeps an exponential and its square finite. An interval so wide already says nothing.
_LARGEST_EXPONENT = 50
# No raw Z_j passes 1, so a term with a coefficient below this is lost in rounding.
_NEGLIGIBLE_COEFFICIENT = 1e-17


class NoiseError(ValueError):
    """The device cannot tell identical from orthogonal states.

    Args:
        message: What the calibration gave.
        data: The shots, so that none is lost. They are kept as `.data`.
    """

    def __init__(self, message: str, data: RunData) -> None:
        super().__init__(message)
        self.data = data

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.data), vars(self)


@dataclass(frozen=True, eq=False)
class CalibrationUncertainty:
    """The error that an imperfect calibration adds to one number. By default, none.

    Attributes:
        shifts: The number's change when each calibrated mean, or each measured departure,
            moves by one standard error. They keep their signs, since numbers that share a
            calibration move together.
        bias: The allowance for what no measurement shows. Those of a sum add in quadrature.
        curvature: The relative growth of `shifts` for each standard error that the gain is off.
        bound: The most that the device's measured departures move it. These add up in full.
        drift_stderr: What correcting rounds by their own lines adds to the standard error.
    """

    shifts: FloatArray = field(default_factory=lambda: np.zeros(1))
    bias: float = 0.0
    curvature: float = 0.0
    bound: float = 0.0
    drift_stderr: float = 0.0

    def __add__(self, other: Self) -> Self:
        return type(self)(
            shifts=self.shifts + other.shifts,
            bias=math.hypot(self.bias, other.bias),
            curvature=max(self.curvature, other.curvature),
            bound=self.bound + other.bound,
            drift_stderr=self.drift_stderr + other.drift_stderr,
        )

    def __rmul__(self, factor: float) -> Self:
        return type(self)(
            shifts=factor * self.shifts,
            bias=abs(factor) * self.bias,
            curvature=self.curvature,
            bound=abs(factor) * self.bound,
            drift_stderr=abs(factor) * self.drift_stderr,
        )

    def lasting(self, other_bounds: float = 0) -> float:
        """Return the bounds, with any others, less what the calibration's own errors put in them."""
        total = self.bias + self.bound + other_bounds
        return max(0.0, total - LIMIT_STDERRS * float(np.linalg.norm(self.shifts)))

    def half_width(self, variance: float, z: float) -> float:
        """Return an interval's half-width, given the variance that the data alone cause."""
        growth = math.exp(min(z * self.curvature, _LARGEST_EXPONENT))
        own_variance = float(self.shifts @ self.shifts) * growth**2 + self.drift_stderr**2
        return z * math.sqrt(variance + own_variance) + self.bias + self.bound


@dataclass(frozen=True, eq=False)
class Response:
    """The line by which each pair of a block is corrected, and the errors of its circuit's line.

    Without a calibration there is one circuit, of gain 1 and offset 0.

    Attributes:
        circuits: Each pair's compiled circuit.
        gain: Each pair's gain: the mean outcome of identical states less that of orthogonal ones.
        offset: Its offset: the mean outcome of orthogonal states.
        errors: For each circuit, the standard errors of those two means over the gain, in two
            rows: identical, then orthogonal.
        residual: For each circuit, how far the device departs from the line.
        error_factor: What multiplies `errors`, where lines are those of single rounds; else None.
    """

    circuits: IntArray
    gain: FloatArray
    offset: FloatArray
    errors: FloatArray
    residual: Residual
    error_factor: float | None = None

    @classmethod
    def ideal(cls, pairs: int) -> Response:
        """Return the response that corrects nothing, for this many pairs."""
        return cls(
            circuits=np.broadcast_to(0, pairs),
            gain=np.broadcast_to(1.0, pairs),
            offset=np.broadcast_to(0.0, pairs),
            errors=np.zeros((2, 1)),
            residual=Residual.none(),
        )

    @classmethod
    def of(cls, data: Tallies, pairing: Pairing, block: Block | None = None) -> Response:
        """Return the response of one block; or of `block`, which has other pairs of that kind."""
        if block is None:
            block = data.block(pairing)
        calibration = data.calibration
        if calibration is None:
            return cls.ideal(len(block))
        _check_gain(data, calibration)
        circuits = calibration.circuits_of(pairing, block, len(data.a.weights))
        lines = own_lines(data, pairing, block)
        errors = np.array([calibration.identical.stderr, calibration.orthogonal.stderr])
        return cls(
            circuits=circuits,
            gain=calibration.gain[circuits] if lines is None else lines.gain,
            offset=calibration.offset[circuits] if lines is None else lines.offset,
            errors=errors / calibration.gain,
            residual=Residual.of(calibration),
            error_factor=None if lines is None else lines.error_factor,
        )

    @property
    def corrects(self) -> bool:
        """Whether there is a calibration."""
        return bool(self.errors.any())

    def take(self, pairs: np.ndarray) -> Response:
        """Return the response of some of the pairs."""
        circuits = self.circuits[pairs]
        if not self.corrects:
            return self.ideal(len(circuits))
        return replace(self, circuits=circuits, gain=self.gain[pairs], offset=self.offset[pairs])

    def overlaps(self, means: FloatArray) -> FloatArray:
        """Return the overlaps for which the pairs' mean outcomes stand."""
        return (means - self.offset) / self.gain if self.corrects else means

    def shot_variance(self, overlaps: FloatArray) -> FloatArray:
        """Return the variance of one corrected outcome, at the pairs' true overlaps."""
        means = self.gain * overlaps + self.offset
        return (1 - means**2).clip(0) / self.gain**2

    def power(self, raw_power: Callable[[int], FloatArray], k: int) -> FloatArray:
        """Estimate overlap^k as gain^-k sum_j C(k, j) (-offset)^(k - j) Z_j, of the raw Z_j."""
        total = raw_power(k)
        coefficient = np.ones(len(total))
        for j in reversed(range(k)):
            coefficient = coefficient * -self.offset * (j + 1) / (k - j)
            if abs(coefficient).max(initial=0) < _NEGLIGIBLE_COEFFICIENT:
                break
            total = total + coefficient * raw_power(j)
        return total / self.gain**k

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
        count = self.errors.shape[1]
        slopes = np.bincount(self.circuits, slopes, count)
        moments = np.bincount(self.circuits, moments, count)
        # X falls by X / gain with the identical mean, and by (1 - X) / gain with the orthogonal.
        shifts = -np.array([moments, slopes - moments]) * self.errors
        sizes = np.hypot(*shifts)
        relative_error = sizes @ np.hypot(*self.errors) / max(sizes.sum(), TINY)
        # The bound is concave in X, so its value at the mean X is no less than its mean.
        mean_overlaps = np.divide(moments, slopes, np.zeros(count), where=slopes != 0)
        departure = self.residual.at(mean_overlaps, np.arange(count))
        of_departures = slopes * shares_at(mean_overlaps) * self.residual.stderr
        return CalibrationUncertainty(
            shifts=np.append(shifts, of_departures),
            bias=float(abs(slopes) @ self.residual.allowance_at(mean_overlaps, np.arange(count))),
            # In (1 - e)^-k, the term in e^2 is e (k + 1) / 2 times the term in e.
            curvature=relative_error * (k + 1) / 2,
            bound=float(abs(slopes) @ departure.value),
            drift_stderr=math.sqrt((self.error_factor or 1) ** 2 - 1)
            * float(np.linalg.norm(shifts)),
        )

    def overlap_variance(self, overlaps: FloatArray) -> FloatArray:
        """Return the variance that the line's errors add to each overlap."""
        identical, orthogonal = (self.error_factor or 1) * self.errors[:, self.circuits]
        return (identical * overlaps) ** 2 + (orthogonal * (1 - overlaps)) ** 2


def usable_margin(gain: FloatArray, stderr: FloatArray) -> FloatArray:
    """Return by how much each gain is large enough to divide by."""
    return np.minimum(gain - _GAIN_STDERRS * stderr, gain - LEAST_GAIN)


def _check_gain(data: Tallies, calibration: Calibration) -> None:
    margins = usable_margin(calibration.gain, calibration.gain_stderr)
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


def may_be_usable(calibration: Calibration) -> bool:
    """Say whether more shots could still show every circuit's gain to be enough."""
    return may_reach_least_gain(calibration.gain, calibration.gain_stderr)


def may_reach_least_gain(gain: FloatArray, stderr: FloatArray) -> bool:
    """Say whether some measured gains could all be enough."""
    return bool((gain + _GAIN_STDERRS * stderr).min() >= LEAST_GAIN)


def label_error(data: Tallies, pairing: Pairing) -> float:
    """Return a limit on the chance that a shot of one block has a wrong label."""
    calibration = data.calibration
    if calibration is None or calibration.labels is None or pairing not in data.blocks:
        return 0.0
    circuits = calibration.circuits_of(pairing, data.block(pairing), len(data.a.weights))
    return float(label_errors(calibration)[circuits].max())
