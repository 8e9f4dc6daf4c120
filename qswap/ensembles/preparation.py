"""The one form in which states are prepared: one-qubit gates on a fixed skeleton of CZ gates.

Arrays, circuits and templates all reduce to it. States that share a skeleton are simulated
together, and share one compiled circuit on a backend.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qswap._internal.arguments import ComplexArray, FloatArray, IntArray

Skeleton = tuple[tuple[int, ...], ...]


@dataclass(frozen=True, eq=False)
class Preparation:
    """Circuits that differ only in their one-qubit gates.

    Attributes:
        num_qubits: the circuits' width.
        skeleton: the qubits of each gate in turn; one for a free gate, two for a CZ. Each qubit
            has a free gate before each of its CZs, and one at the end.
        gates: the free gates, as unitaries of shape (circuits, free gates, 2, 2).
    """

    num_qubits: int
    skeleton: Skeleton
    gates: ComplexArray

    def take(self, rows: IntArray) -> "Preparation":
        """Return some of the circuits."""
        return Preparation(self.num_qubits, self.skeleton, self.gates[rows])

    def states(self, qubits: Sequence[int] | None = None) -> ComplexArray:
        """Simulate the circuits; or just `qubits`, if no CZ joins those to the others."""
        place = {q: i for i, q in enumerate(range(self.num_qubits) if qubits is None else qubits)}
        states = np.zeros((len(self.gates), 2 ** len(place)), complex)
        step = max(1, 2**15 >> len(place))
        for start in range(0, len(states), step):
            rows = slice(start, start + step)
            states[rows] = _simulate(self.skeleton, self.gates[rows], place).T
        return states

    def angles(self) -> FloatArray:
        """Return theta, phi and lambda of each free gate as a U gate, a row for each circuit."""
        special = self.gates / np.sqrt(np.linalg.det(self.gates))[..., None, None]
        cosine, sine = special[..., 1, 1], special[..., 1, 0]
        theta = 2 * np.arctan2(abs(sine), abs(cosine))
        half_sum, half_gap = np.angle(cosine), np.angle(sine)
        return np.stack([theta, half_sum + half_gap, half_sum - half_gap], -1).reshape(
            len(theta), -1
        )

    def bond_bits(self) -> int:
        """Bound the entanglement across any cut of the line of qubits, in bits."""
        n = self.num_qubits
        crossings = np.zeros(n, int)
        for qubits in self.skeleton:
            crossings[min(qubits) + 1 : max(qubits) + 1] += 1
        return int(np.minimum(crossings, np.minimum(np.arange(n), n - np.arange(n))).max())


def _simulate(skeleton: Skeleton, gates: ComplexArray, place: dict[int, int]) -> ComplexArray:
    rows = len(gates)
    state = np.zeros((2 ** len(place), rows), complex)
    state[0] = 1
    free = iter(np.ascontiguousarray(gates.transpose(1, 2, 3, 0)))
    for qubits in skeleton:
        if len(qubits) == 1:
            gate = next(free)
            if qubits[0] in place:
                view = state.reshape(-1, 2, 2 ** place[qubits[0]], rows)
                state = gate[:, 0, None] * view[:, :1] + gate[:, 1, None] * view[:, 1:]
        elif qubits[0] in place:
            low, high = sorted(place[q] for q in qubits)
            state.reshape(-1, 2, 2 ** (high - low - 1), 2, 2**low * rows)[:, 1, :, 1] *= -1
    return state.reshape(-1, rows)


def matrix(a: object, b: object, c: object, d: object) -> ComplexArray:
    """Return [[a, b], [c, d]], stacked along the axes that the entries have."""
    entries = np.stack(np.broadcast_arrays(*map(np.asarray, (a, b, c, d))), -1, dtype=complex)
    return entries.reshape(*entries.shape[:-1], 2, 2)


def dagger(gates: ComplexArray) -> ComplexArray:
    """Return the inverses of a stack of unitaries."""
    return gates.conj().swapaxes(-1, -2)


def gate_from_zero(states: ComplexArray) -> ComplexArray:
    """Return unitaries that take |0> to each of a stack of one-qubit states."""
    top, bottom = states[..., 0], states[..., 1]
    return matrix(top, -bottom.conj(), bottom, top.conj())


class Builder:
    """Collects gates into a `Preparation`, merging each run of one-qubit gates."""

    def __init__(self, num_qubits: int, rows: int) -> None:
        self._rows = rows
        self._pending: list[ComplexArray] = [np.eye(2, dtype=complex)] * num_qubits
        self._skeleton: list[tuple[int, ...]] = []
        self._gates: list[ComplexArray] = []

    def rotate(self, qubit: int, gate: ComplexArray) -> None:
        """Apply one 2 x 2 unitary to every circuit, or one to each."""
        self._pending[qubit] = gate @ self._pending[qubit]

    def cz(self, first: int, second: int) -> None:
        """Apply a CZ to every circuit."""
        pair = (min(first, second), max(first, second))
        for qubit in pair:
            self._flush(qubit)
        self._skeleton.append(pair)

    def finish(self) -> Preparation:
        """Return what has been built."""
        for qubit in range(len(self._pending)):
            self._flush(qubit)
        gates = np.empty((self._rows, len(self._gates), 2, 2), complex)
        for slot, gate in enumerate(self._gates):
            gates[:, slot] = gate
        return Preparation(len(self._pending), tuple(self._skeleton), gates)

    def _flush(self, qubit: int) -> None:
        self._skeleton.append((qubit,))
        self._gates.append(self._pending[qubit])
        self._pending[qubit] = np.eye(2, dtype=complex)
