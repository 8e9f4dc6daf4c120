"""The purity of one state from a million snapshots, against PennyLane's and Qurrium's shadows."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pennylane

import qswap as qs
from benchmarks.harness import Row, timed

SHOTS = 10**6


def snapshots(qubits: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the bases and the bits of a random state."""
    run = qs.estimate_frame_potential(qs.ensembles.haar(1, qubits), 1, 2 * SHOTS, test="shadow")
    (side,) = run.data.sides
    some = np.random.default_rng().permutation(len(side.bits))[:SHOTS]
    return side.settings.bases[some].astype(np.int8), side.bits[some].astype(np.int8)


def ours(bases: np.ndarray, bits: np.ndarray) -> float:
    return qs.from_snapshots(None, bases, bits).frame_potential(k=1).value


def by_pennylane(bases: np.ndarray, bits: np.ndarray) -> float:
    shadow = pennylane.ClassicalShadow(bits, bases)
    return float(np.exp(-shadow.entropy(wires=list(range(bits.shape[1])), alpha=2)))


def rows() -> Iterator[Row]:
    for qubits in (1, 2, 4, 6):
        bases, bits = snapshots(qubits)
        # PennyLane holds a matrix for each snapshot, so above two qubits it gets a part of them.
        part = max(1, 4 ** (qubits - 3))
        some = slice(SHOTS // part)
        seconds, value = timed(partial(by_pennylane, bases[some], bits[some]))
        task = f"Purity of {qubits} q: {ours(bases, bits):.3f}"
        peer = f"PennyLane: {value:.3f}"
        yield Row.of(task, partial(ours, bases, bits), peer, seconds, part)
