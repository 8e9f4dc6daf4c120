"""Correction of device noise, which turns an overlap X into a mean outcome gain * X + offset."""

import math
from dataclasses import dataclass, field

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.blocks import Block, Calibration
from qswap.analysis.powers import overlap_power
from qswap.analysis.tallies import Tallies
from qswap.planning.plans import Pairing

# A correction divides by the gain, so that must be clear of 0 by this many standard errors.
_GAIN_STDERRS = 3
# Below this gain an overlap costs 100 times the shots, and its allowance is most of its range.
_LEAST_GAIN = 0.1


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
class Drift:
    """What an imperfect calibration does to one number.

    Attributes:
        shifts: its change when each calibrated mean moves by one standard error.
        bias: the allowance for noise that depends on the state.
        curvature: the relative growth of `shifts` for each standard error that the gain is off.
    """

    shifts: FloatArray = field(default_factory=lambda: np.zeros(1))
    bias: float = 0.0
    curvature: float = 0.0

    def __add__(self, other: "Drift") -> "Drift":
        bias, curvature = math.hypot(self.bias, other.bias), max(self.curvature, other.curvature)
        return Drift(self.shifts + other.shifts, bias, curvature)

    def __rmul__(self, factor: float) -> "Drift":
        return Drift(factor * self.shifts, abs(factor) * self.bias, self.curvature)

    def reach(self, variance: float, z: float) -> float:
        """Return an interval's half-width, given the variance that the data alone cause."""
        growth = math.exp(min(z * self.curvature, 50))
        return z * math.sqrt(variance + float(self.shifts @ self.shifts) * growth**2) + self.bias


@dataclass(frozen=True, eq=False)
class Response:
    """The calibration of each compiled circuit, and which circuit each pair of a block ran on.

    Without a calibration there is one circuit, of gain 1 and offset 0.
    """

    circuits: IntArray
    gain: FloatArray
    offset: FloatArray
    errors: FloatArray
    residual: FloatArray

    @classmethod
    def of(cls, data: Tallies, pairing: Pairing, block: Block | None = None) -> "Response":
        """Return the response of one block; or of `block`, which has other pairs of that kind."""
        block = data.block(pairing) if block is None else block
        if data.calibration is None:
            one, zero = np.ones(1), np.zeros(1)
            return cls(np.broadcast_to(0, len(block)), one, zero, np.zeros((2, 1)), zero)
        calibration = data.calibration
        identical, orthogonal = calibration.identical, calibration.orthogonal
        gain = identical.means - orthogonal.means
        errors = np.array([identical.stderr, orthogonal.stderr])
        _check_gain(data, calibration, gain, np.hypot(*errors))
        first_start, second_start = pairing.pick(0, len(data.a.weights))
        first = calibration.skeletons[first_start + block.rows]
        second = calibration.skeletons[second_start + block.columns]
        base = len(calibration.skeletons)
        keys = np.minimum(first, second) * base + np.maximum(first, second)
        circuits = np.searchsorted(identical.rows * base + identical.columns, keys)
        most_loss = (1 - gain + 2 * np.hypot(*errors)).clip(0, 1)
        return cls(
            circuits, gain, orthogonal.means, errors, calibration.allowance * most_loss / gain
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
        return (1 - (gain * overlaps + self.offset[self.circuits]) ** 2).clip(0) / gain**2

    def power(self, shots: IntArray, zeros: IntArray, k: int) -> FloatArray:
        """Estimate overlap^k as gain^-k sum_j C(k, j) (-offset)^(k - j) Z_j, of the raw Z_j."""
        total, factor = overlap_power(shots, zeros, k), np.ones(len(shots))
        for j in range(k, 0, -1):
            factor = factor * -self.offset[self.circuits] * j / (k - j + 1)
            if abs(factor).max(initial=0) < 1e-17:
                break
            total = total + factor * overlap_power(shots, zeros, j - 1)
        return total / self.gain[self.circuits] ** k

    def drift(self, slopes: FloatArray, moments: FloatArray, k: int = 1) -> Drift:
        """Return the drift of a number, given its slope in each overlap X, and that times X."""
        slopes, moments = (np.bincount(self.circuits, x, len(self.gain)) for x in (slopes, moments))
        shifts = -np.array([moments, slopes - moments]) * self.errors / self.gain
        sizes = np.hypot(*shifts)
        loose = sizes @ (np.hypot(*self.errors) / self.gain) / max(sizes.sum(), 1e-300)
        return Drift(shifts.ravel(), float(abs(slopes) @ self.residual), loose * (k + 1) / 2)

    def overlap_variance(self, overlaps: FloatArray) -> FloatArray:
        """Return the variance that the calibration adds to each overlap."""
        same, apart = (self.errors / self.gain)[:, self.circuits]
        return (same * overlaps) ** 2 + (apart * (1 - overlaps)) ** 2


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
    identical, orthogonal = calibration.identical, calibration.orthogonal
    stderr = np.hypot(identical.stderr, orthogonal.stderr)
    best_gain = (identical.means - orthogonal.means + _GAIN_STDERRS * stderr).clip(max=1)
    if best_gain.min() < _LEAST_GAIN:
        return math.inf
    return float(calibration.allowance * (1 / best_gain.max() - 1))
