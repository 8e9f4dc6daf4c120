"""States and MMD-k from randomised Pauli measurements."""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from qswap._internal.arguments import BoolArray, ComplexArray, FloatArray, IntArray
from qswap.analysis.copies import Copies, Snapshots
from qswap.analysis.estimate import Estimate
from qswap.planning.plans import Side

# Each of a state's k independent estimates has this many parts, which the jackknife omits in turn.
PARTS = 12
# Set by simulation: the variance that each factor adds to a product, for each shot of its state.
_FACTOR_VARIANCE = 1.5
# The overlaps of this many pairs are held at once.
_PAIRS_A_STRIP = 2**20
_PAULIS = np.array([np.eye(2), [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def pauli_estimates(snapshots: Snapshots, size: int, parts: int) -> FloatArray:
    """Return `parts` unbiased estimates of each state's Pauli expectations, over the root of d."""
    settings, bits = snapshots.settings, snapshots.bits
    num_qubits = bits.shape[1]
    sets = settings.parts * size + settings.states
    sums = np.zeros(parts * size * 4**num_qubits)

    def add(qubit: int, cells: IntArray, values: FloatArray) -> None:
        """Add each shot to the Paulis that have, from this qubit on, its basis or the identity."""
        if qubit == num_qubits:
            np.add.at(sums, cells, values)
            return
        add(qubit + 1, cells, values)
        pauli = settings.bases[:, qubit].astype(int) + 1
        add(qubit + 1, cells + pauli * 4**qubit, values * np.where(bits[:, qubit], -3.0, 3.0))

    add(0, sets * 4**num_qubits, 2 ** (-num_qubits / 2) / np.bincount(sets)[sets])
    return sums.reshape(parts, size, -1)


def linear_inversion(snapshots: Snapshots, size: int) -> ComplexArray:
    """Return an unbiased estimate of each density matrix, which need not be positive."""
    num_qubits = snapshots.bits.shape[1]
    basis = reduce(np.kron, [_PAULIS / 2**0.5] * num_qubits)
    return np.tensordot(pauli_estimates(snapshots, size, 1)[0], basis, 1)


@dataclass(frozen=True, eq=False)
class _JackknifeLimits:
    """Student's limits, widened since a product of noisy factors that falls low shows little spread."""

    value: float
    stderr: float
    k: int
    factor_noise: float

    def at(self, z: float) -> tuple[float, float]:
        from scipy.special import ndtr, stdtrit

        half = self.stderr * stdtrit(PARTS - 1, ndtr(z))
        half *= 1 + (self.k - 1) * z * self.factor_noise / 2
        half += (z * self.factor_noise) ** 2 / 4
        return self.value - half, self.value + half


def shadow_mmd(copies: Copies, a: Side, b: Side, k: int) -> Estimate[Copies]:
    """Estimate MMD-k: a pair's overlap^k is the product of k overlaps of independent estimates."""
    sizes = [len(a.weights), len(b.weights)]
    sides = list(zip(copies.sides, sizes, strict=True))
    estimates = np.hstack([pauli_estimates(side, size, k * PARTS) for side, size in sides])
    parts = estimates.reshape(PARTS, k, *estimates.shape[1:])
    weights = np.append(a.weights, -b.weights)
    pure = np.repeat([a.pure, b.pure], sizes)

    each_half = PARTS // 2
    halves = parts.reshape(2, each_half, *parts.shape[1:]).sum(1)
    value = _pair_sum(halves / each_half, np.full(2, each_half), weights, pure)
    without_one = []
    for index, part in enumerate(parts):
        sums = halves.copy()
        counts = np.full(2, each_half)
        sums[index // each_half] -= part
        counts[index // each_half] -= 1
        without_one.append(_pair_sum(sums / counts[:, None, None, None], counts, weights, pure))
    stderr = math.sqrt((PARTS - 1) * np.var(without_one))

    shots = np.concatenate([np.bincount(s.settings.states, minlength=size) for s, size in sides])
    factor_noise = math.sqrt(_FACTOR_VARIANCE * k * weights**2 @ (1 / np.maximum(shots, 1)))
    limits = _JackknifeLimits(value, stderr, k, factor_noise)
    return Estimate(f"MMD-{k}", value, stderr, "single copies", copies, limits, copies.notes, value)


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
