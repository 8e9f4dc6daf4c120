"""MMD-k and frame potentials from tallies. docs/statistics.md derives the estimate and its interval."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import MAX_K, whole, z_score
from qswap.analysis.estimate import Estimate
from qswap.analysis.mean_power import MeanPower, mean_power
from qswap.analysis.moment_norm import norm_estimate, uses_references
from qswap.analysis.noise import CalibrationUncertainty, label_error
from qswap.analysis.tallies import (
    Tallies,
    label_counts,
    refuse_adaptive,
    refuse_unlabelled,
    unread_references,
)
from qswap.formulas import ball_bias
from qswap.planning.plans import AGAINST_REFERENCES, Pairing
from qswap.planning.population import Population
from qswap.planning.repeats import check_repeats
from qswap.sampling_error import SAMPLES_NOTE, Sample, SamplingError

# MMD-k is the sum of the blocks' means of overlap^k, each times its factor.
MMD_FACTORS = {Pairing.AB: -2, Pairing.AA: 1, Pairing.BB: 1}

# The next two allow for counted weights, and are empirical: `python -m tuning.mmd_interval` refits
# them.
#
# The least variance granted to the states' own means, where a block's mean is measured near 0 or 1.
_LEAST_STATE_VARIANCE = 0.01
# How far a block's mean is taken to move, for each unit of weight on labels that were never seen.
_UNSEEN_LABEL_BIAS = 0.5

# A bias gets a note above this, a tenth of an overlap's range. No number depends on it.
_NOTABLE_BIAS = 0.1


class Term(NamedTuple):
    """One block's part in a sum.

    Attributes:
        pairing: The block.
        factor: What multiplies its mean.
        mean: Its mean of overlap^k.
        measured: The part of that which comes from shots; None if none does.
        scale: What multiplies the measured part in the mean.
        guess_error: The most that a guess in place of shots can move the sum.
    """

    pairing: Pairing
    factor: float
    mean: float
    measured: MeanPower | None = None
    scale: float = 1.0
    guess_error: float = 0.0


class _Measured(NamedTuple):
    """An estimate from shots, and what multiplies it in a sum."""

    factor: float
    power: MeanPower


class _LabelError(NamedTuple):
    """What counted weights and grouped labels add to an error."""

    variance: float
    bias: float


@dataclass(frozen=True, eq=False)
class _SumLimits:
    """The limits of a sum of blocks' means.

    Attributes:
        value: The sum.
        parts: Its estimates from shots.
        calibration: The error that the calibration adds.
        other_variance: The variance from counted weights, and from blocks that were guessed.
        bias: The allowance for labels, and for pairs that were probably missed.
        sampling: The error of drawing the states, if they are samples.
    """

    value: float
    parts: list[_Measured]
    calibration: CalibrationUncertainty
    other_variance: float
    bias: float
    sampling: SamplingError

    def at(self, z: float) -> tuple[float, float]:
        variance = sum(part.factor**2 * part.power.variance_at(z) for part in self.parts)
        variance += (self.sampling.half_width(z) / z) ** 2
        half_width = self.calibration.half_width(self.other_variance + variance, z) + self.bias
        return self.value - half_width, self.value + half_width


def mmd_estimate[Data: Tallies](data: Data, k: int, diagonal: bool, method: str) -> Estimate[Data]:
    """Estimate MMD-k without bias."""
    k = whole("k", k, 1, MAX_K)
    name = f"MMD-{k}" if diagonal else f"MMD-{k} without the diagonal"
    if uses_references(data, k, method):
        return norm_estimate(data, name, AGAINST_REFERENCES, k, diagonal)
    return _u_statistic(data, name, MMD_FACTORS, k, diagonal)


def frame_potential_estimate[Data: Tallies](
    data: Data, name: str, k: int, diagonal: bool, method: str, shift: float = 0
) -> Estimate[Data]:
    """Estimate `shift` plus the first ensemble's frame potential, without bias."""
    k = whole("k", k, 1, MAX_K)
    if uses_references(data, k, method):
        return norm_estimate(data, name, [Pairing.AR], k, diagonal, shift)
    return _u_statistic(data, name, {Pairing.AA: 1}, k, diagonal, shift)


def block_terms(data: Tallies, k: int) -> list[Term]:
    """Return the three terms of MMD-k."""
    return [_term(data, pairing, factor, k, True) for pairing, factor in MMD_FACTORS.items()]


def _u_statistic[Data: Tallies](
    data: Data,
    name: str,
    factors: Mapping[Pairing, float],
    k: int,
    diagonal: bool,
    shift: float = 0,
) -> Estimate[Data]:
    """Estimate `shift` plus the sum of the blocks' means of overlap^k, each times its factor."""
    _check_usable(data, name, list(factors), k, diagonal)
    terms = [_term(data, pairing, factor, k, diagonal) for pairing, factor in factors.items()]
    value = shift + sum(term.factor * term.mean for term in terms)

    parts = [
        _Measured(term.factor * term.scale, term.measured)
        for term in terms
        if term.measured is not None
    ]
    calibration = sum(
        (part.factor * part.power.calibration for part in parts), CalibrationUncertainty()
    )
    unseen_bias = sum(abs(part.factor) * part.power.unseen_bias for part in parts)
    guess_error = sum(term.guess_error for term in terms)
    labels = _label_error(data, terms, k)
    misreading = _misread_label_bound(data, terms, k)
    bias = labels.bias + unseen_bias + misreading
    sampling = SamplingError() if diagonal else _sampling_error(data, terms)
    limits = _SumLimits(value, parts, calibration, labels.variance + guess_error**2, bias, sampling)

    designs = (
        data.block(term.pairing).design.value for term in terms if term.pairing in data.blocks
    )
    method = next(designs, "no pair to measure")
    notes = _notes(data, k, diagonal, unseen_bias, labels.bias)
    if misreading > _NOTABLE_BIAS:
        notes += (f"Misread labels can move this by {misreading:.2g}; the ± includes that.",)
    lasting = calibration.lasting(misreading)
    of_samples = sampling.half_width(z_score(0.95))
    return Estimate(
        name, value, method, data, limits, notes, noise_bound=lasting, sampling_error=of_samples
    )


def _check_usable(
    data: Tallies, name: str, pairings: list[Pairing], k: int, diagonal: bool
) -> None:
    """Refuse tallies that cannot give these blocks' means."""
    if k > 1:
        for pairing in pairings:
            refuse_unlabelled(name, *pairing.pick(data.a, data.b))
    refuse_adaptive("a mean over pairs", data)
    if not diagonal and (data.a.radius or data.b.radius):
        raise ValueError("Grouped tallies no longer know their diagonal, so it cannot be left out.")


def _term(data: Tallies, pairing: Pairing, factor: float, k: int, diagonal: bool) -> Term:
    """Return one block's mean of overlap^k, from what is known beforehand and from its shots."""
    population = Population.of(pairing, data.a, data.b, diagonal)
    if diagonal:
        known = 1 - population.mass  # The pure states against themselves, at an overlap of 1.
        scale = 1.0
    elif population.size:
        known = 0.0
        scale = 1 / population.mass
    else:
        raise ValueError("Without the diagonal, an ensemble needs at least two states.")

    if not population.size:
        return Term(pairing, factor, known)
    if check_repeats(population, data.block(pairing), k, data.shots):
        measured = mean_power(data, pairing, k, diagonal)
        return Term(pairing, factor, known + scale * measured.value, measured, scale)
    # These pairs are too light to have been met. Their powers are guessed at the middle of [0, 1].
    guess = scale * population.mass / 2
    return Term(pairing, factor, known + guess, guess_error=abs(factor) * guess)


def _sampling_error(data: Tallies, terms: list[Term]) -> SamplingError:
    """Return the error of drawing the states, from how each one's pairs lean together."""
    sides = data.a, data.b
    influences = [np.zeros(len(side.weights)) for side in sides]
    noise, pair_squares, reach = np.zeros((3, len(sides)))
    for term in terms:
        if term.measured is None or term.measured.influences is None:
            continue
        own = term.measured.influences
        factor = term.factor * term.scale
        ends = term.pairing.pick(0, 1)
        for side, of_states in zip(ends, (own.of_rows, own.of_columns), strict=True):
            influences[side] += factor * of_states
            noise[side] += factor**2 * (own.measured_squares - own.true_squares)
            pair_squares[side] += factor**2 * own.true_squares / 2
        reach[list(set(ends))] += abs(term.factor)
    return SamplingError.of(
        Sample(side.weights, own @ own - noise[index], pair_squares[index], reach[index])
        for index, (side, own) in enumerate(zip(sides, influences, strict=True))
    )


def _label_error(data: Tallies, terms: list[Term], k: int) -> _LabelError:
    """Return the variance and the bias that counted weights and grouped labels can add."""
    # Between two balls an overlap has a variance of at most 2 (r + r'), and x^k a curvature of at
    # most k (k - 1). That raises a block's mean by between 0 and k (k - 1) (r + r').
    bias = 2 * k * (k - 1) * (data.a.radius + data.b.radius)
    variance = 0.0
    if not (data.a.counted or data.b.counted):
        return _LabelError(variance, float(bias))

    for side, counts, own in zip(
        (data.a, data.b), label_counts(data), (Pairing.AA, Pairing.BB), strict=True
    ):
        if not (side.counted and counts.any()):
            continue
        slopes = [_slope_in_weights(term, own) for term in terms]
        spread = sum(slope * _state_spread(term) for slope, term in zip(slopes, terms, strict=True))
        variance += spread**2 / counts.sum()
        if k > 1:
            unseen_weight = np.count_nonzero(counts == 1) / counts.sum()  # Good-Turing.
            bias += _UNSEEN_LABEL_BIAS * sum(slopes) * unseen_weight
    return _LabelError(variance, float(bias))


def _misread_label_bound(data: Tallies, terms: list[Term], k: int) -> float:
    """Bound what wrong labels do, which mix each state with others and move the weights."""
    lowered = [0.0, 0.0]
    moved = 0.0
    for term in terms:
        error = abs(term.factor) * label_error(data, term.pairing)
        # Mixing lowers a mean of a convex power, so blocks of opposite sign do not add up.
        lowered[term.factor > 0] += (k - 1) * error
        # A mean overlap needs no label, but for the states that are taken to meet themselves.
        by_shots = term.scale * term.measured.value if k == 1 and term.measured else 0
        moved += error * min(abs(term.mean - by_shots), 1)
    return max(lowered) + moved


def _slope_in_weights(term: Term, own: Pairing) -> float:
    """Return a term's factor times its degree in the weights of the ensemble whose block is `own`."""
    if term.pairing is own:
        return 2 * abs(term.factor)
    if term.pairing is Pairing.AB:
        return abs(term.factor)
    return 0


def _state_spread(term: Term) -> float:
    """Bound the standard deviation of the states' own means, which lie in [0, 1]."""
    return math.sqrt(max(term.mean * (1 - term.mean), _LEAST_STATE_VARIANCE))


def _notes(
    data: Tallies, k: int, diagonal: bool, unseen_bias: float, label_bias: float
) -> tuple[str, ...]:
    """Return what a reader of the estimate should know."""
    notes = [*unread_references(data)]
    if not diagonal:
        notes.append(SAMPLES_NOTE)
    if unseen_bias > _NOTABLE_BIAS:
        notes.append(
            f"Pairs too light to get {k} random shots can bias this by {unseen_bias:.2g}; the "
            'error bar includes that. Use more shots, or access="chosen".'
        )
    radius = max(data.a.radius, data.b.radius)
    if radius:
        notes.append(
            f"Grouping into balls of radius {radius:.2g} can bias this by {label_bias:.2g}, which "
            f"the interval includes. Theorem VII.2's bound is {ball_bias(k, radius):.2g}."
        )
    return tuple(notes)
