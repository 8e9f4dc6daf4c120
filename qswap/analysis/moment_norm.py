"""MMD-k and frame potentials as square lengths of moments, from tests against the references.

Between close ensembles the vector is short, and the square of a short vector errs little.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qswap._internal.arguments import FloatArray, one_of, z_score
from qswap.analysis.estimate import Estimate
from qswap.analysis.noise import CalibrationUncertainty, Response
from qswap.analysis.referenced import Referenced
from qswap.analysis.scatter import LengthError
from qswap.analysis.tallies import Tallies
from qswap.planning.plans import AGAINST_REFERENCES, Pairing
from qswap.planning.references import fewest_outcomes, references_reach
from qswap.sampling_error import SAMPLES_NOTE, student_z

METHODS = ("auto", "u-statistic", "references")
# A sample shows its own spread in every direction only if it has this many states.
FEWEST_SAMPLES = 10
# A departure from the line, of 1 at an overlap of 1/2, has a slope of at most this.
_STEEPEST_DEPARTURE = 4


@dataclass(frozen=True, eq=False)
class _NormLimits:
    """The limits of a square length plus a constant.

    Attributes:
        value: Their sum.
        square_length: The estimate of the first.
        error: Its error from shots, and from drawing states.
        freedom: The degrees of freedom with which that is known.
        calibration: The error that the calibration adds.
    """

    value: float
    square_length: float
    error: LengthError
    freedom: float
    calibration: CalibrationUncertainty

    def at(self, z: float) -> tuple[float, float]:
        reaches = self.error.reach(self.square_length, student_z(z, self.freedom))
        below, above = (self.calibration.half_width((each / z) ** 2, z) for each in reaches)
        return self.value - below, self.value + above


def uses_references(data: Tallies, k: int, method: str, diagonal: bool = True) -> bool:
    """Say which tests an estimate reads. By default those against references, where they can serve."""
    if one_of("method", method, METHODS) != "auto":
        return method == "references"
    blocks = [data.blocks[pairing] for pairing in AGAINST_REFERENCES if pairing in data.blocks]
    if not blocks or Pairing.AA not in data.blocks:
        return bool(blocks)
    enough = all(block.independent_draws.min() >= fewest_outcomes(k) for block in blocks)
    usable = diagonal or are_large_samples(data.a.weights, data.b.weights)
    return references_reach(data.dimension, k) and enough and usable


def are_large_samples(*weights: FloatArray) -> bool:
    """Say whether samples have enough states for an error bar from references."""
    return all(round(1 / (each @ each)) >= FEWEST_SAMPLES for each in weights)


def norm_estimate[Data: Tallies](
    data: Data, name: str, pairings: Sequence[Pairing], k: int, diagonal: bool, shift: float = 0
) -> Estimate[Data]:
    """Estimate `shift` plus one ensemble's frame potential, or the MMD of two, without bias."""
    sides = [Referenced.of(data, pairing, k) for pairing in pairings]
    if not (diagonal or are_large_samples(*(side.weights for side in sides))):
        raise ValueError(
            f"With references, a sample needs {FEWEST_SAMPLES} states to show its own spread. "
            'Measure with method="u-statistic".'
        )
    first, *others = sides
    owns = [float(side.own_products(diagonal).sum()) for side in sides]
    square_length = sum(owns) - sum(2 * float(first.mean @ other.mean) for other in others)
    vector = first.mean - sum(other.mean for other in others)
    value = square_length + shift + (0 if others else first.space.haar)

    rng = np.random.default_rng([*data.runs, k])
    scatter = sum((side.scatter(diagonal, rng) for side in others), first.scatter(diagonal, rng))
    freedom = min(_freedom(side, diagonal) for side in sides)
    calibration = scale_uncertainty(first.pairs.response, max(square_length, 0), k)
    error = scatter.of_square_length(vector)
    limits = _NormLimits(value, square_length, error, freedom, calibration)
    estimate = Estimate(name, value, "references", data, limits, noise_bound=calibration.lasting())
    if diagonal:
        return estimate

    # Every true vector has the same length, so the mean's length gives their spread.
    between_states = sum(
        max(1 - first.space.haar - own, 0) * float(side.weights @ side.weights)
        for side, own in zip(sides, owns, strict=True)
    )
    of_samples = min(between_states / scatter.total, 1) * scatter
    reaches = of_samples.of_square_length(vector).reach(
        square_length, student_z(z_score(0.95), freedom)
    )
    return replace(estimate, notes=(SAMPLES_NOTE,), sampling_error=max(reaches))


def _freedom(side: Referenced, diagonal: bool) -> float:
    """Return one less than the number of states whose spread gives a side's error."""
    drawn = math.inf if side.draws is None else float(side.draws.sum())
    sampled = math.inf if diagonal else float(1 / (side.weights @ side.weights))
    return min(drawn, sampled) - 1


def scale_uncertainty(response: Response, square_length: float, k: int) -> CalibrationUncertainty:
    """Return what the line's errors do to a square length, which is to scale it."""
    # Each basis of references cancels the offset, and the square length has degree 2k at most in
    # the gain. A departure from the line counts as a gain that is off by its slope.
    if not response.corrects:
        return CalibrationUncertainty()
    gain_error = (response.error_factor or 1) * float(np.linalg.norm(response.errors))
    departure = response.residual.at(np.array([1 / 2]), response.circuits[:1])
    slope = 2 * k * square_length
    return CalibrationUncertainty(
        shifts=slope * np.append(gain_error, _STEEPEST_DEPARTURE * departure.stderr),
        curvature=gain_error * (2 * k + 1) / 2,
        bound=slope * _STEEPEST_DEPARTURE * float(departure.value[0]),
    )
