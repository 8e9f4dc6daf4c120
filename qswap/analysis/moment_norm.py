"""MMD-k and frame potentials as square lengths of moments, from tests against the references.

Between close ensembles the vector is short, and the square of a short vector errs little.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qswap._internal.arguments import FloatArray, one_of, z_score
from qswap.analysis.estimate import Estimate
from qswap.analysis.noise import CalibrationUncertainty, Response
from qswap.analysis.referenced import Referenced
from qswap.analysis.scatter import LengthError, Scatter
from qswap.analysis.tallies import Tallies
from qswap.planning.plans import AGAINST_REFERENCES, Pairing
from qswap.planning.references import fewest_outcomes, references_reach
from qswap.sampling_error import SAMPLES_NOTE, Sample, SamplingError, student_z

METHODS = ("auto", "u-statistic", "references")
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


@dataclass(frozen=True, eq=False)
class _SampleLimits:
    """The limits for what the states are samples of. Their jackknife holds the shot noise too."""

    value: float
    error: SamplingError
    calibration: CalibrationUncertainty

    def at(self, z: float) -> tuple[float, float]:
        half_width = self.calibration.half_width((self.error.half_width(z) / z) ** 2, z)
        return self.value - half_width, self.value + half_width


def uses_references(data: Tallies, k: int, method: str) -> bool:
    """Say which tests an estimate reads. By default those against references, where they can serve."""
    if one_of("method", method, METHODS) != "auto":
        return method == "references"
    blocks = [data.blocks[pairing] for pairing in AGAINST_REFERENCES if pairing in data.blocks]
    if not blocks or Pairing.AA not in data.blocks:
        return bool(blocks)
    enough = all(block.independent_draws.min() >= fewest_outcomes(k) for block in blocks)
    return references_reach(data.dimension, k) and enough


def norm_estimate[Data: Tallies](
    data: Data, name: str, pairings: Sequence[Pairing], k: int, diagonal: bool, shift: float = 0
) -> Estimate[Data]:
    """Estimate `shift` plus one ensemble's frame potential, or the MMD of two, without bias."""
    sides = [Referenced.of(data, pairing, k) for pairing in pairings]
    first, *others = sides
    owns = [float(side.own_products(diagonal).sum()) for side in sides]
    square_length = sum(owns) - sum(2 * float(first.mean @ other.mean) for other in others)
    vector = first.mean - sum(other.mean for other in others)
    value = square_length + shift + (0 if others else first.space.haar)

    calibration = scale_uncertainty(first.pairs.response, max(square_length, 0), k)
    lasting = calibration.lasting()

    if diagonal:
        rng = np.random.default_rng([*data.runs, k])
        scatter = sum((side.scatter(rng) for side in others), first.scatter(rng))
        freedom = min(math.inf if side.draws is None else side.draws.sum() - 1 for side in sides)
        error = scatter.of_square_length(vector)
        limits = _NormLimits(value, square_length, error, float(freedom), calibration)
        return Estimate(name, value, "references", data, limits, noise_bound=lasting)

    jackknife = _jackknife(sides, vector)
    return Estimate(
        name,
        value,
        "references",
        data,
        _SampleLimits(value, jackknife, calibration),
        (SAMPLES_NOTE,),
        noise_bound=lasting,
        sampling_error=_sampling_share(sides, owns) * jackknife.half_width(z_score(0.95)),
    )


def _jackknife(sides: Sequence[Referenced], vector: FloatArray) -> SamplingError:
    """Return the error that shows when each measured state is left out in turn."""
    deviations = [side.deviations for side in sides]
    of_pairs = Scatter.of(np.vstack(deviations)).of_square_length().at_zero
    reach = 1 if len(sides) == 1 else 3  # The sizes of the factors of a sample's blocks, 1 and -2.
    samples = []
    for sign, side, own in zip((1, -1), sides, deviations, strict=False):
        influences = 2 * np.einsum("ij,ij->i", own, sign * vector - own)
        influences -= side.coefficients * influences.sum()
        squares = float(influences @ influences)
        samples.append(Sample(side.coefficients, squares, of_pairs / len(sides), reach))
    return SamplingError.of(samples)


def _sampling_share(sides: Sequence[Referenced], owns: Sequence[float]) -> float:
    """Return the share of the vectors' spread that any number of shots would leave."""
    # Every true vector has the same length, so their mean product gives their spread.
    true = sum(
        max(1 - side.space.haar - own, 0) * float(side.weights @ side.weights)
        for side, own in zip(sides, owns, strict=True)
    )
    measured = sum(float((side.deviations**2).sum()) for side in sides)
    return true / measured if true < measured else 1.0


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
