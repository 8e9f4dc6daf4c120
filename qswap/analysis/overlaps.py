"""The overlap of each pair, from tallies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qswap._internal.arguments import FloatArray, z_score
from qswap.analysis.moment_norm import scale_uncertainty
from qswap.analysis.moment_space import fidelities
from qswap.analysis.noise import Response
from qswap.analysis.powers import exact_limits
from qswap.analysis.tallies import Tallies, refuse_adaptive
from qswap.planning.plans import AGAINST_REFERENCES, Pairing
from qswap.planning.population import Population, check_pairs
from qswap.planning.references import reference_states

_LABELS_SHOWN = 12
# A corrected overlap's error is that of a normal estimate whose interval at this level is as wide.
_STDERR_LEVEL = 0.95


@dataclass(frozen=True, eq=False, repr=False)
class OverlapEstimate[Data: Tallies]:
    """Measured overlaps Tr(rho_i sigma_j). None is clipped to [0, 1]: that would bias averages.

    Attributes:
        value: The (Na, Nb) estimates.
        stderr: Their standard errors, with all that a correction for noise adds.
        raw: The estimates before noise correction.
        data: The shots that they came from.
        normal_limits: Whether they follow from states that were found one by one.
    """

    value: FloatArray
    stderr: FloatArray
    raw: FloatArray
    data: Data
    normal_limits: bool = False

    @property
    def shots(self) -> int:
        """The number of shots spent."""
        return self.data.shots

    @property
    def labels(self) -> tuple[list[int | str], list[int | str]]:
        """The labels of the rows, and those of the columns."""
        return self.data.labels

    def interval(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """Give each overlap's exact (Clopper-Pearson) limits, widened by the calibration's error.

        Overlaps that follow from references or from single copies have normal limits.

        Args:
            level: The probability with which each interval holds its overlap.

        Returns:
            The lower limits and the upper limits.

        Raises:
            ValueError: If `level` is not strictly between 0 and 1.
        """
        if self.normal_limits:
            half_width = z_score(level) * self.stderr
            return self.value - half_width, self.value + half_width
        low, high = _limits(self.data, level)
        return _matrix(self.data, low), _matrix(self.data, high)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON."""
        return {
            "name": "Overlaps",
            "value": self.value.tolist(),
            "raw": self.raw.tolist(),
            "stderr": self.stderr.tolist(),
            "labels": list(self.labels),
            "shots": self.shots,
            "notes": list(self.data.notes),
        }

    def __repr__(self) -> str:
        rows, columns = self.value.shape
        lines = [
            f"Overlaps of {rows} x {columns} states from {self.shots:,} shots, "
            f"with standard errors up to {self.stderr.max():.2g}"
        ]
        for name, labels in (("Rows", self.data.a.labels), ("Columns", self.data.b.labels)):
            if labels is not None:
                more = ", ..." if len(labels) > _LABELS_SHOWN else ""
                lines.append(f"{name}: {', '.join(map(str, labels[:_LABELS_SHOWN]))}{more}")
        lines.append(np.array2string(self.value, precision=3, suppress_small=True, threshold=100))
        return "\n".join([*lines, *self.data.notes])


def overlap_estimate[Data: Tallies](data: Data) -> OverlapEstimate[Data]:
    """Estimate the overlap of every pair of a state of `a` with one of `b`."""
    refuse_adaptive("single overlaps", data)
    if _are_inferred(data):
        return OverlapEstimate(*_inferred(data), _inferred(data.uncorrected())[0], data, True)
    block = data.block(data.across)
    pairs = Population(
        np.ones_like(data.a.weights), np.ones_like(data.b.weights), data.across.within
    ).size
    if len(block) < pairs:
        raise ValueError(
            f"Only {len(block):,} of the {pairs:,} pairs were measured. "
            "estimate_overlaps measures them all."
        )
    value = Response.of(data, data.across).overlaps(block.means)
    stderr = block.stderr
    if data.calibration is not None:
        low, high = _limits(data, _STDERR_LEVEL)
        stderr = np.maximum(high - value, value - low) / z_score(_STDERR_LEVEL)
    raw = block.raw.means
    return OverlapEstimate(_matrix(data, value), _matrix(data, stderr), _matrix(data, raw), data)


def _are_inferred(data: Tallies) -> bool:
    """Say whether every state met the references, and had more shots there than with other states."""
    shots = {pairing: block.shots.sum() for pairing, block in data.blocks.items()}
    if shots.get(Pairing.BR, 0) <= shots.get(Pairing.AB, 0):
        return False
    count = len(reference_states(data.dimension))
    sides = zip(AGAINST_REFERENCES, (data.a, data.b), strict=True)
    return all(len(data.block(pairing)) == count * len(side.weights) for pairing, side in sides)


def _inferred(data: Tallies) -> tuple[FloatArray, FloatArray]:
    """Return the overlaps that follow from those with the references, and their standard errors."""
    check_pairs(len(data.a.weights) * len(data.b.weights))
    references = reference_states(data.dimension)
    kernel = fidelities(references, references) - 1 / data.dimension
    means, variances = [], []
    for pairing in AGAINST_REFERENCES:
        block = data.block(pairing)
        response = Response.of(data, pairing)
        means.append(response.overlaps(block.means).reshape(-1, len(references)))
        variances.append(((block.stderr / response.gain) ** 2).reshape(-1, len(references)))
    a_slopes, b_slopes = (each @ kernel for each in means)
    excess = a_slopes @ means[1].T
    variance = variances[0] @ b_slopes.T**2 + a_slopes**2 @ variances[1].T
    z = z_score(_STDERR_LEVEL)
    scale_error = scale_uncertainty(response, 1, 1).half_width(0, z) / z
    return 1 / data.dimension + excess, np.sqrt(variance + (scale_error * excess) ** 2)


def _matrix(data: Tallies, values: FloatArray) -> FloatArray:
    """Lay out a number for each pair. Within one ensemble, each stands for its mirror image too."""
    shape = len(data.a.weights), len(data.b.weights)
    if not data.across.within:
        return values.reshape(shape)
    block = data.block(data.across)
    matrix = np.empty(shape)
    matrix[block.rows, block.columns] = values
    matrix[block.columns, block.rows] = values
    return matrix


def _limits(data: Tallies, level: float) -> tuple[FloatArray, FloatArray]:
    """Return each pair's lower and upper limit."""
    z = z_score(level)
    block = data.block(data.across)
    response = Response.of(data, data.across)
    value = response.overlaps(block.means)
    growth = np.exp(z * np.hypot(*response.errors)[response.circuits])
    departure = response.residual.at(value, response.circuits)
    calibration = z * np.hypot(np.sqrt(response.overlap_variance(value)) * growth, departure.stderr)
    bias = departure.value + response.residual.allowance_at(value, response.circuits)
    shots, zeros = block.effective_counts
    below, above = (
        np.hypot(response.overlaps(limit) - value, calibration) + bias
        for limit in exact_limits(shots, zeros, (1 - level) / 2)
    )
    return value - below, value + above
