"""The one form in which states are prepared: one-qubit gates on a fixed skeleton of CZ gates.

Arrays, circuits and templates all reduce to it. States that share a skeleton are simulated
together, and share one compiled circuit on a backend.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qswap._internal.arguments import ComplexArray, FloatArray, IntArray

Skeleton = tuple[tuple[int, ...], ...]

# The amplitudes that are simulated at once: 512 kB, to stay in the cache from gate to gate. A matter
# of speed, which `python -m tuning.exact_costs` times.
_CHUNK_AMPLITUDES = 2**15
_IDENTITY = np.eye(2)[..., None]


@dataclass(frozen=True, eq=False)
class Preparation:
    """Circuits that differ only in their one-qubit gates.

    Attributes:
        num_qubits: The circuits' width.
        skeleton: The qubits of each gate in turn; one for a free gate, two for a CZ. Each qubit
            has a free gate before each of its CZs, and one at the end.
        gates: The free gates, as unitaries of shape (circuits, free gates, 2, 2).
        resets: The positions in `skeleton` of free gates after which their qubit is reset. Such
            circuits can be run, and have no one state to simulate.
    """

    num_qubits: int
    skeleton: Skeleton
    gates: ComplexArray
    resets: frozenset[int] = frozenset()

    def take(self, rows: IntArray) -> Preparation:
        """Return some of the circuits."""
        return replace(self, gates=self.gates[rows])

    def states(self, qubits: Sequence[int] | None = None) -> ComplexArray:
        """Simulate the circuits; or just `qubits`, if no CZ joins those to the others."""
        if qubits is None:
            qubits = range(self.num_qubits)
        bit_of = {qubit: bit for bit, qubit in enumerate(qubits)}
        dimension = 2 ** len(bit_of)
        states = np.zeros((len(self.gates), dimension), complex)
        step = max(1, _CHUNK_AMPLITUDES // dimension)
        for start in range(0, len(states), step):
            rows = slice(start, start + step)
            states[rows] = _simulate(self.skeleton, self.gates[rows], bit_of).T
        return states

    def angles(self) -> FloatArray:
        """Return theta, phi and lambda of each free gate as a U gate, a row for each circuit."""
        return euler_angles(self.gates).reshape(len(self.gates), -1)

    def followed_by(self, turns: ComplexArray) -> Preparation:
        """Merge a gate into the last one of each lowest qubit, from shape (circuits, qubits, 2, 2)."""
        qubit_of_gate = [step[0] for step in self.skeleton if len(step) == 1]
        last_gate = {qubit: index for index, qubit in enumerate(qubit_of_gate)}
        places = [last_gate[qubit] for qubit in range(turns.shape[1])]
        gates = self.gates.copy()
        gates[:, places] = turns @ gates[:, places]
        return replace(self, gates=gates)

    def bond_bits(self) -> int:
        """Bound the entanglement across any cut of the line of qubits, in bits."""
        # Each CZ across a cut adds at most a bit, and there are no more than qubits on either side.
        crossings = np.zeros(self.num_qubits, int)
        for qubits in self.skeleton:
            crossings[min(qubits) + 1 : max(qubits) + 1] += 1
        below = np.arange(self.num_qubits)
        smaller_side = np.minimum(below, self.num_qubits - below)
        return int(np.minimum(crossings, smaller_side).max())


def _simulate(skeleton: Skeleton, gates: ComplexArray, bit_of: dict[int, int]) -> ComplexArray:
    """Return a column of amplitudes for each circuit, on the qubits that have a bit of the index."""
    circuits = len(gates)
    state = np.zeros((2 ** len(bit_of), circuits), complex)
    state[0] = 1
    free_gates = iter(np.ascontiguousarray(gates.transpose(1, 2, 3, 0)))
    for qubits in skeleton:
        if len(qubits) == 1:
            gate = next(free_gates)
            # Most gates between a control's CZs do nothing.
            if qubits[0] in bit_of and (gate != _IDENTITY).any():
                state = with_gate(state, gate, bit_of[qubits[0]])
        elif qubits[0] in bit_of:
            apply_cz(state, *(bit_of[qubit] for qubit in qubits))
    return state


def with_gate(columns: ComplexArray, gates: ComplexArray, bit: int) -> ComplexArray:
    """Return columns of amplitudes after a gate each, from shape (2, 2, columns), on one bit."""
    # The axes are the higher bits, this one, the lower bits, and the column.
    view = columns.reshape(-1, 2, 2**bit, columns.shape[-1])
    turned = gates[:, 0, None] * view[:, :1]
    turned += gates[:, 1, None] * view[:, 1:]
    return turned.reshape(columns.shape)


def apply_cz(columns: ComplexArray, *bits: int) -> None:
    """Apply a CZ to two bits of some contiguous columns, in place."""
    low, high = sorted(bits)
    view = columns.reshape(-1, 2, 2 ** (high - low - 1), 2, 2**low * columns.shape[-1])
    view[:, 1, :, 1] *= -1  # Where both are 1.


def matrix(a: object, b: object, c: object, d: object) -> ComplexArray:
    """Return [[a, b], [c, d]], stacked along the axes that the entries have."""
    entries = np.stack(np.broadcast_arrays(*map(np.asarray, (a, b, c, d))), -1, dtype=complex)
    return entries.reshape(*entries.shape[:-1], 2, 2)


def u_gate(theta: Any, phi: Any, lam: Any) -> ComplexArray:
    """Return the matrix of a U gate, or a stack of them."""
    cos = np.cos(theta / 2)
    sin = np.sin(theta / 2)
    return matrix(
        cos, -np.exp(1j * lam) * sin, np.exp(1j * phi) * sin, np.exp(1j * (phi + lam)) * cos
    )


def euler_angles(gates: ComplexArray) -> FloatArray:
    """Invert `u_gate` up to a phase, with theta, phi and lambda along the last axis."""
    # At determinant 1, the lower row is sin(theta / 2) and cos(theta / 2), with the phases
    # (phi - lambda) / 2 and (phi + lambda) / 2.
    determinant = gates[..., 0, 0] * gates[..., 1, 1] - gates[..., 0, 1] * gates[..., 1, 0]
    sine, cosine = np.moveaxis(gates[..., 1, :], -1, 0) / np.sqrt(determinant)
    theta = 2 * np.arctan2(abs(sine), abs(cosine))
    half_sum = np.angle(cosine)
    half_difference = np.angle(sine)
    return np.stack([theta, half_sum + half_difference, half_sum - half_difference], -1)


def dagger(gates: ComplexArray) -> ComplexArray:
    """Return the inverses of a stack of unitaries."""
    return gates.conj().swapaxes(-1, -2)


def gate_from_zero(states: ComplexArray) -> ComplexArray:
    """Return unitaries that take |0> to each of a stack of one-qubit states."""
    top, bottom = states[..., 0], states[..., 1]
    return matrix(top, -bottom.conj(), bottom, top.conj())


class Builder:
    """Collects gates into a `Preparation`, merging each run of one-qubit gates.

    Args:
        num_qubits: The circuits' width.
        rows: The number of circuits.
    """

    def __init__(self, num_qubits: int, rows: int) -> None:
        self._rows = rows
        self._pending: list[ComplexArray] = [np.eye(2, dtype=complex)] * num_qubits
        self._skeleton: list[tuple[int, ...]] = []
        self._gates: list[ComplexArray] = []
        self._resets: set[int] = set()

    def rotate(self, qubit: int, gate: ComplexArray) -> None:
        """Apply one 2 x 2 unitary to every circuit, or one to each."""
        self._pending[qubit] = gate @ self._pending[qubit]

    def cz(self, first: int, second: int) -> None:
        """Apply a CZ to every circuit."""
        pair = (min(first, second), max(first, second))
        for qubit in pair:
            self._flush(qubit)
        self._skeleton.append(pair)

    def reset(self, qubit: int) -> None:
        """Reset a qubit of every circuit."""
        self._resets.add(len(self._skeleton))
        self._flush(qubit)

    def finish(self) -> Preparation:
        """Return what has been built."""
        for qubit in range(len(self._pending)):
            self._flush(qubit)
        gates = np.empty((self._rows, len(self._gates), 2, 2), complex)
        for slot, gate in enumerate(self._gates):
            gates[:, slot] = gate
        return Preparation(
            len(self._pending), tuple(self._skeleton), gates, frozenset(self._resets)
        )

    def _flush(self, qubit: int) -> None:
        """Close a qubit's run of one-qubit gates, as one free gate."""
        self._skeleton.append((qubit,))
        self._gates.append(self._pending[qubit])
        self._pending[qubit] = np.eye(2, dtype=complex)
