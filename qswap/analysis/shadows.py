"""States and MMD-k from randomised Pauli measurements."""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from qswap._internal.arguments import BoolArray, ComplexArray, FloatArray, IntArray
from qswap._internal.operators import PAULIS
from qswap.analysis.copies import Copies, Snapshots
from qswap.analysis.estimate import Estimate
from qswap.analysis.noise import CalibrationUncertainty, NoiseError
from qswap.planning.plans import Side

# Each of a state's k independent estimates has this many parts, which the jackknife omits in turn.
PARTS = 12
_EACH_HALF = PARTS // 2
# Set by simulation: the variance that each factor adds to a product, for each shot of its state.
_FACTOR_VARIANCE = 1.5
# The overlaps of this many pairs are held at once.
_PAIRS_A_STRIP = 2**20


def pauli_estimates(snapshots: Snapshots, signs: FloatArray, size: int, parts: int) -> FloatArray:
    """Return `parts` unbiased estimates of each state's Pauli expectations, over the root of d."""
    settings = snapshots.settings
    num_qubits = signs.shape[1]
    sets = settings.parts * size + settings.states
    sums = np.zeros(parts * size * 4**num_qubits)

    def add(qubit: int, cells: IntArray, values: FloatArray) -> None:
        """Add each shot to the Paulis that have, from this qubit on, its basis or the identity."""
        if qubit == num_qubits:
            np.add.at(sums, cells, values)
            return
        add(qubit + 1, cells, values)
        pauli = settings.bases[:, qubit].astype(int) + 1
        add(qubit + 1, cells + pauli * 4**qubit, 3 * values * signs[:, qubit])

    add(0, sets * 4**num_qubits, 2 ** (-num_qubits / 2) / np.bincount(sets)[sets])
    return sums.reshape(parts, size, -1)


def linear_inversion(snapshots: Snapshots, size: int) -> ComplexArray:
    """Return an unbiased estimate of each density matrix, which need not be positive."""
    num_qubits = snapshots.bits.shape[1]
    basis = reduce(np.kron, [PAULIS / 2**0.5] * num_qubits)
    return np.tensordot(pauli_estimates(snapshots, snapshots.signs(), size, 1)[0], basis, 1)


@dataclass(frozen=True, eq=False)
class _JackknifeLimits:
    """Student's limits, widened since a product of noisy factors that falls low shows little spread."""

    value: float
    stderr: float
    k: int
    factor_noise: float
    calibration: CalibrationUncertainty

    def at(self, z: float) -> tuple[float, float]:
        from scipy.special import ndtr, stdtrit

        half = self.stderr * stdtrit(PARTS - 1, ndtr(z))
        half *= 1 + (self.k - 1) * z * self.factor_noise / 2
        half += (z * self.factor_noise) ** 2 / 4
        half = self.calibration.half_width((half / z) ** 2, z)
        return self.value - half, self.value + half


def shadow_mmd(copies: Copies, a: Side, b: Side, k: int) -> Estimate[Copies]:
    """Estimate MMD-k: a pair's overlap^k is the product of k overlaps of independent estimates."""
    check_usable(copies)
    sizes = [len(a.weights), len(b.weights)]
    sides = list(zip(copies.sides, sizes, strict=True))
    estimates = [pauli_estimates(side, side.signs(), size, k * PARTS) for side, size in sides]
    weights = np.append(a.weights, -b.weights)
    pure = np.repeat([a.pure, b.pure], sizes)
    value = _of_all_parts(estimates, weights, pure)
    stderr = _jackknife_stderr(estimates, weights, pure)

    raw = value
    calibration = CalibrationUncertainty()
    if copies.sides[0].known:
        calibration = _calibration_error(copies, estimates, weights, pure, value)
        as_read = [pauli_estimates(s, s.uncorrected().signs(), n, k * PARTS) for s, n in sides]
        raw = _of_all_parts(as_read, weights, pure)
    shots = np.concatenate([np.bincount(s.settings.states, minlength=size) for s, size in sides])
    factor_noise = math.sqrt(_FACTOR_VARIANCE * k * weights**2 @ (1 / np.maximum(shots, 1)))
    limits = _JackknifeLimits(value, stderr, k, factor_noise, calibration)
    return Estimate(f"MMD-{k}", value, "single copies", copies, limits, copies.notes, raw)


def check_usable(copies: Copies) -> None:
    """Refuse to correct a qubit that reads nearly at random."""
    for known in (each for side in copies.sides for each in side.known):
        if not known.is_usable:
            raise NoiseError(
                f"{copies.source} cannot tell 0 from 1 with these circuits and shots: a qubit's gain "
                f"is {known.gain.value.min():.2f}. Use shallower states, another device, or more "
                "shots.",
                copies,
            )


def _parts(estimates: list[FloatArray]) -> FloatArray:
    """Join both ensembles' estimates, with the axes part, factor, state and Pauli."""
    joined = np.hstack(estimates)
    return joined.reshape(PARTS, -1, *joined.shape[1:])


def _halves(parts: FloatArray) -> FloatArray:
    return parts.reshape(2, _EACH_HALF, *parts.shape[1:]).sum(1)


def _of_all_parts(estimates: list[FloatArray], weights: FloatArray, pure: BoolArray) -> float:
    return _pair_sum(_halves(_parts(estimates)) / _EACH_HALF, np.full(2, _EACH_HALF), weights, pure)


def _jackknife_stderr(estimates: list[FloatArray], weights: FloatArray, pure: BoolArray) -> float:
    parts = _parts(estimates)
    halves = _halves(parts)
    without_one = []
    for index, part in enumerate(parts):
        sums = halves.copy()
        counts = np.full(2, _EACH_HALF)
        sums[index // _EACH_HALF] -= part
        counts[index // _EACH_HALF] -= 1
        without_one.append(_pair_sum(sums / counts[:, None, None, None], counts, weights, pure))
    return math.sqrt((PARTS - 1) * np.var(without_one))


def _calibration_error(
    copies: Copies, estimates: list[FloatArray], weights: FloatArray, pure: BoolArray, value: float
) -> CalibrationUncertainty:
    """Shift each ensemble's lines by a standard error, and bound what they leave uncorrected."""
    k = len(estimates[0]) // PARTS
    shifts = []
    potentials = []
    for index, side in enumerate(copies.sides):
        sets, size, _ = estimates[index].shape
        for signs in (side.signs(gain_shift=1), side.signs(offset_shift=1)):
            shifted = list(estimates)
            shifted[index] = pauli_estimates(side, signs, size, sets)
            shifts.append(_of_all_parts(shifted, weights, pure) - value)
        own = weights > 0 if index == 0 else weights < 0
        potentials.append(float(np.clip(_of_all_parts(estimates, weights * own, pure), 0, 1)))
    # A relative error r in one ensemble's states moves its frame potential by 2 k r of itself,
    # and twice the cross term likewise.
    cross = max(0.0, (sum(potentials) - value) / 2)
    residuals = [max(known.residual for known in side.known) for side in copies.sides]
    bound = 2 * k * float(np.dot(residuals, np.add(potentials, cross)))
    return CalibrationUncertainty(np.array(shifts), bound=bound)


def _pair_sum(halves: FloatArray, counts: IntArray, weights: FloatArray, pure: BoolArray) -> float:
    """Sum over pairs, given two independent sets of k estimates of every state."""
    means = np.average(halves, 0, counts)
    k = len(means)
    step = max(1, _PAIRS_A_STRIP // len(weights))
    total = 0.0
    for shift in range(k):
        turned = np.roll(means, shift, 0)
        for start in range(0, len(weights), step):
            strip = slice(start, start + step)
            factors = (x[strip] @ y.T for x, y in zip(means, turned, strict=True))
            products = reduce(np.multiply, factors)
            np.fill_diagonal(products[:, strip], 0)
            total += weights[strip] @ products @ weights / k
    diagonal = np.where(pure, 1, np.einsum("rnp,rnp->rn", *halves).prod(0))
    return float(total + weights**2 @ diagonal)
