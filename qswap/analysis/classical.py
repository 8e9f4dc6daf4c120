"""MMD of basis states, each of which one measurement identifies."""

import math
from dataclasses import dataclass

import numpy as np

from qswap.analysis.copies import Copies
from qswap.analysis.estimate import Estimate


@dataclass(frozen=True, eq=False)
class _FrequencyLimits:
    """Normal limits, widened since an outcome that was never seen may weigh z^2 / 2 shots."""

    value: float
    stderr: float
    change_a_shot: float

    def at(self, z: float) -> tuple[float, float]:
        half = z * math.hypot(self.stderr, z * self.change_a_shot)
        return self.value - half, self.value + half


def classical_estimate(copies: Copies) -> Estimate[Copies]:
    """Estimate the sum of (p - q)^2 without bias, from equally many shots of two ensembles."""
    shots = len(copies.sides[0].bits)
    strings = np.packbits(np.vstack([side.bits for side in copies.sides]), axis=1)
    _, outcomes = np.unique(strings, axis=0, return_inverse=True)
    p, q = (
        np.bincount(half, minlength=outcomes.max() + 1) / shots for half in outcomes.reshape(2, -1)
    )
    gaps = p - q
    value = float(gaps @ gaps - (2 - p @ p - q @ q) / (shots - 1))
    first_order = sum(w @ (gaps - w @ gaps) ** 2 for w in (p, q))
    stderr = math.sqrt(4 * first_order / shots + 2 * (p + q) @ (p + q) / shots**2)
    limits = _FrequencyLimits(value, stderr, (1 + np.ptp(np.append(gaps, 0))) / shots)
    return Estimate("MMD-k", value, stderr, "classical", copies, limits, copies.notes, value)
