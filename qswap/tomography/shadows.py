"""Tomography and MMD-k from randomised Pauli measurements."""

import math
from functools import partial, reduce
from typing import Any

import numpy as np
from qiskit.quantum_info import pauli_basis
from scipy.special import ndtr, stdtrit

from qswap._internal.arguments import FloatArray, IntArray, check_amplitudes, whole
from qswap.analysis.estimate import Estimate
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.tomography.measuring import Copies, Design, measure

MAX_TOMOGRAPHY_QUBITS = 6
MAX_COPIES = 10**7
# Each of a state's k independent estimates has this many parts, which the error bar omits in turn.
_PARTS = 12


def _design(parts: int, shots: int, ensemble: Ensemble, rng: np.random.Generator) -> Design:
    """Give each state `parts` independent sets of shots, each spread evenly over the bases."""
    n, members = ensemble.num_qubits, np.flatnonzero(ensemble.weights)
    whole("The qubits of a state for tomography", n, 1, MAX_TOMOGRAPHY_QUBITS)
    check_amplitudes(len(ensemble) * parts, 4**n // 2)
    if (spare := shots // parts - len(members)) < 0:
        raise ValueError(
            f"An ensemble of {len(members):,} states needs {parts * len(members):,} of the shots, and "
            f"gets {shots:,}. SWAP tests of chosen pairs need no more shots as the states grow."
        )
    counts = np.repeat(1 + (spare * ensemble.weights[members] + 1e-9).astype(int), parts)
    sets, starts = np.repeat(np.arange(len(counts)), counts), np.cumsum(counts) - counts
    # Each set walks through the bases from a random start by a random stride, so each is uniform.
    first, stride = rng.integers(3**n, size=(2, len(counts)))
    stride += stride % 3 == 0
    bases = (first[sets] + stride[sets] * (np.arange(len(sets)) - starts[sets])) % 3**n
    digits = (np.arange(3**n)[:, None] // 3 ** np.arange(n) % 3).astype(np.uint8)
    return members[sets // parts], digits[bases], sets % parts


def _estimates(copies: Copies, side: int, size: int, parts: int) -> FloatArray:
    """Return `parts` unbiased estimates of each state's Pauli expectations, over the root of d."""
    bases, bits = copies.bases[side], copies.bits[side]
    n, sets = bits.shape[1], copies.parts[side] * size + copies.states[side]
    sums = np.zeros(parts * size * 4**n)

    def add(qubit: int, cells: IntArray, values: FloatArray) -> None:
        if qubit == n:
            return np.add.at(sums, cells, values)
        add(qubit + 1, cells, values)
        pauli = bases[:, qubit].astype(int) + 1
        add(qubit + 1, cells + pauli * 4**qubit, values * (3 - 6.0 * bits[:, qubit]))

    add(0, sets * 4**n, 2 ** (-n / 2) / np.bincount(sets)[sets])
    return sums.reshape(parts, size, -1)


def reconstruct(a: Ensemble, shots: int = 100_000, **run: Any) -> Ensemble:
    """Estimate each state by tomography, from at most `shots` copies in all.

    Each estimate is the nearest state, pure if `a` is, to the linear one. Distances between such
    estimates are biased; `estimate_mmd` is not.
    """
    shots = whole("shots", shots, 1, MAX_COPIES)
    copies = measure(
        "tomography.reconstruct", {"a": a}, {"shots": shots}, partial(_design, 1, shots), run
    )
    n, d, used = a.num_qubits, a.dimension, a.weights > 0
    paulis = pauli_basis(n).to_matrix(array=True) / 2 ** (n / 2)
    linear = np.tensordot(_estimates(copies, 0, len(a), 1)[0, used], paulis, 1)
    values, vectors = np.linalg.eigh(linear[:, :d, :d])
    if a.is_pure:
        return Ensemble(vectors[..., -1], a.weights[used])
    shift = ((np.cumsum(values[:, ::-1], 1) - 1) / np.arange(1, d + 1)).max(1, keepdims=True)
    matrices = (vectors * (values - shift).clip(0)[:, None]) @ vectors.conj().swapaxes(1, 2)
    return Ensemble.from_density_matrices(matrices, a.weights[used])


def estimate_mmd(
    a: Ensemble, b: Ensemble, k: int = 2, shots: int = 100_000, **run: Any
) -> Estimate[Copies]:
    """Estimate MMD-k without bias from at most `shots` single copies, half of each ensemble.

    Each state gets k independent estimates, and a pair's overlap^k is the product of their overlaps.
    """
    check_comparable(a, b)
    k, shots = whole("k", k, 1, 20), whole("shots", shots, 1, MAX_COPIES)
    whole("The number of states for single copies", len(a) + len(b), 1, 20_000)
    design = partial(_design, k * _PARTS, shots // 2)
    copies = measure(
        "tomography.estimate_mmd", {"a": a, "b": b}, {"k": k, "shots": shots}, design, run
    )
    both = np.hstack([_estimates(copies, i, len(e), k * _PARTS) for i, e in enumerate((a, b))])
    parts = both.reshape(_PARTS, k, *both.shape[1:])
    weights, pure = (
        np.append(a.weights, -b.weights),
        np.repeat([a.is_pure, b.is_pure], [len(a), len(b)]),
    )
    halves, count = parts.reshape(2, -1, *parts.shape[1:]).sum(1), _PARTS // 2
    value, others = _mmd(halves / count, weights, pure, (count, count)), []
    for index, part in enumerate(parts):
        sums, counts = halves.copy(), np.array([count, count])
        sums[index // count] -= part
        counts[index // count] -= 1
        others.append(_mmd(sums / counts[:, None, None, None], weights, pure, counts))
    stderr = math.sqrt((_PARTS - 1) * np.var(others))

    counted = np.concatenate(
        [np.bincount(s, minlength=len(e)) for s, e in zip(copies.states, (a, b), strict=True)]
    )
    noise = math.sqrt(1.5 * k * weights**2 @ (1 / np.maximum(counted, 1)))

    def limits(z: float) -> tuple[float, float]:
        # A product of k noisy factors that falls low shows too little spread.
        half = (
            stderr * stdtrit(_PARTS - 1, ndtr(z)) * (1 + (k - 1) * z * noise / 2)
            + (z * noise) ** 2 / 4
        )
        return value - half, value + half

    return Estimate(f"MMD-{k}", value, stderr, "single copies", copies, limits, copies.notes, value)


def _mmd(halves: FloatArray, weights: FloatArray, pure: np.ndarray, counts: Any) -> float:
    """Sum over pairs, given two independent sets of k estimates of every state."""
    means, total = np.average(halves, 0, counts), 0.0
    k, step = len(means), max(1, 2**20 // len(weights))
    for shift in range(k):
        turned = np.roll(means, shift, 0)
        for some in (slice(start, start + step) for start in range(0, len(weights), step)):
            products = reduce(
                np.multiply, (x[some] @ y.T for x, y in zip(means, turned, strict=True))
            )
            np.fill_diagonal(products[:, some], 0)
            total += weights[some] @ products @ weights / k
    own = np.where(pure, 1, np.einsum("rnp,rnp->rn", *halves).prod(0))
    return float(total + weights**2 @ own)
