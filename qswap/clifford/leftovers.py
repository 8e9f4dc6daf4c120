"""Gates that are not Clifford, held back until later ones make them so.

A transpiler resynthesises each block of two-qubit gates with any angles that give the same whole. So
the circuit so far is kept as a Clifford, followed by a leftover rotation on each qubit. A gate joins
its qubits' leftovers into one. As soon as that maps each Pauli to a product of axes, it is a Clifford
and new rotations, and the Clifford is let through.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate
from qiskit.quantum_info import Clifford

from qswap._internal.arguments import FloatArray
from qswap._internal.operators import PAULIS

# How far a gate may be from a Clifford. This accepts an angle that is written to seven digits.
TOLERANCE = 1e-6
# A cost limit: a leftover on n qubits takes 2n 4^n numbers.
_MOST_QUBITS = 6
_LONG_NAMES = {"t": "t (the T gate)", "tdg": "tdg (the inverse T gate)"}
_X, _Y, _Z = 1, 2, 3


class _Culprits(NamedTuple):
    """The first gate that is not Clifford, and the first T gate, which is likelier to be at fault."""

    first: str = ""
    t_gate: str = ""

    def then(self, later: _Culprits) -> _Culprits:
        return _Culprits(self.first or later.first, self.t_gate or later.t_gate)


@dataclass(eq=False)
class _Leftover:
    """A unitary on some qubits.

    Attributes:
        qubits: Those qubits.
        images: What it makes of each one's X and then its Z, with an axis of I, X, Y, Z for each qubit.
        culprits: The gates to name in a refusal.
    """

    qubits: list[Hashable]
    images: FloatArray
    culprits: _Culprits

    @classmethod
    def rotation(cls, qubit: Hashable, axes: FloatArray, culprits: _Culprits) -> _Leftover:
        """Return the rotation that takes X, Y and Z to the columns of `axes`."""
        images = np.zeros((2, 4))
        images[:, 1:] = axes.T[::2]
        return cls([qubit], images, culprits)

    def joined(self, other: _Leftover) -> _Leftover:
        mine, theirs = 4 ** len(self.qubits), 4 ** len(other.qubits)
        images = np.zeros((len(self.images) + len(other.images), mine, theirs))
        images[: len(self.images), :, 0] = self.images.reshape(-1, mine)
        images[len(self.images) :, 0, :] = other.images.reshape(-1, theirs)
        qubits = self.qubits + other.qubits
        return _Leftover(
            qubits, images.reshape(-1, *[4] * len(qubits)), self.culprits.then(other.culprits)
        )

    def refusal(self) -> ValueError:
        culprit = self.culprits.t_gate or self.culprits.first
        return ValueError(f"The circuit is not Clifford, because of {culprit}.")


class Leftovers:
    """The leftovers of a circuit so far.

    Args:
        let_through: Takes each Clifford that is found, as plain gates, and its qubits.
    """

    def __init__(self, let_through: Callable[[QuantumCircuit, Sequence[Hashable]], None]) -> None:
        self._let_through = let_through
        self._of_qubit: dict[Hashable, _Leftover] = {}

    def touch(self, qubits: Sequence[Hashable]) -> bool:
        """Say whether any of some qubits has a leftover."""
        return bool(self._of_qubit) and any(qubit in self._of_qubit for qubit in qubits)

    def add(self, gate: Gate, qubits: Sequence[Hashable], where: str) -> None:
        """Take in a standard gate. `where` says where it stands, in case it is to blame."""
        transfer, is_clifford = _transfer(gate.base_class, *map(float, gate.params))
        parts = [
            self._of_qubit.get(q) or _Leftover.rotation(q, np.eye(3), _Culprits()) for q in qubits
        ]
        leftover = reduce(_Leftover.joined, dict.fromkeys(parts))
        if not is_clifford:
            culprit = f"{_label(gate)} {where}"
            t_gate = culprit if gate.name in _LONG_NAMES else ""
            leftover.culprits = leftover.culprits.then(_Culprits(culprit, t_gate))
        if len(leftover.qubits) > _MOST_QUBITS or not np.isfinite(transfer).all():
            raise leftover.refusal()
        places = [1 + leftover.qubits.index(qubit) for qubit in qubits]
        leftover.images = _applied(transfer, leftover.images, places)
        self._of_qubit.update(dict.fromkeys(leftover.qubits, leftover))
        if len(qubits) > 1:
            self._split(leftover)

    def settle(self, qubits: Sequence[Hashable] | None = None) -> None:
        """Let through all that is left on some qubits, or on all; or refuse it."""
        for qubit in list(self._of_qubit) if qubits is None else qubits:
            if (leftover := self._alone(qubit)) is not None:
                self._finish(leftover)

    def before_measuring(self, qubit: Hashable) -> None:
        """Let through a Clifford that measures the same axis. The rest only turns a phase."""
        if (leftover := self._alone(qubit)) is None:
            return
        if _signed_paulis(leftover.images) is None:
            x, z = leftover.images[:, 1:]
            # This axis ends up as Z. If it is a Pauli's, then the next Pauli's may end up as X.
            measured = np.array([x[2], np.cross(z, x)[2], z[2]])
            across = np.roll(measured, 1)
            axes = np.array([across, np.cross(measured, across), measured])
            leftover = _Leftover.rotation(qubit, axes, leftover.culprits)
        self._finish(leftover)

    def before_resetting(self, qubit: Hashable) -> None:
        """Drop a qubit's rotation."""
        self._alone(qubit)

    def _alone(self, qubit: Hashable) -> _Leftover | None:
        """Remove a qubit's leftover and return it, unless it is joined with another's."""
        leftover = self._of_qubit.pop(qubit, None)
        if leftover is not None and len(leftover.qubits) > 1:
            raise leftover.refusal()
        return leftover

    def _finish(self, leftover: _Leftover) -> None:
        paulis = _signed_paulis(leftover.images)
        if paulis is None:
            raise leftover.refusal()
        self._let_through(_circuit(paulis), leftover.qubits)

    def _split(self, leftover: _Leftover) -> None:
        """Part a leftover into a Clifford and a rotation on each qubit, if it is such a product."""
        images = leftover.images
        frames = []
        for place in range(1, images.ndim):
            axes = _axes(images, place)
            transfer = np.eye(4)
            transfer[1:, 1:] = axes.T
            images = _applied(transfer, images, [place])
            frames.append(axes)
        paulis = _signed_paulis(images)
        if paulis is None:
            return
        self._let_through(_circuit(paulis), leftover.qubits)
        for qubit, axes in zip(leftover.qubits, frames, strict=True):
            if axes is _NO_TURN:
                del self._of_qubit[qubit]
            else:
                self._of_qubit[qubit] = _Leftover.rotation(qubit, axes, leftover.culprits)


_NO_TURN = np.eye(3)


def _axes(images: FloatArray, place: int) -> FloatArray:
    """Return as columns the three axes that the images have on one qubit, if they have only three."""
    vectors = np.moveaxis(images, place, -1)[..., 1:].reshape(-1, 3)
    squares = np.einsum("ij,ij->i", vectors, vectors)
    first = vectors[squares.argmax()] / np.sqrt(squares.max())
    across = vectors - np.outer(vectors @ first, first)
    squares = np.einsum("ij,ij->i", across, across)
    second = across[squares.argmax()] / np.sqrt(squares.max())
    if max(abs(first - first.round()).max(), abs(second - second.round()).max()) < TOLERANCE:
        return _NO_TURN
    return np.column_stack([first, second, np.cross(first, second)])


def _applied(transfer: FloatArray, images: FloatArray, places: list[int]) -> FloatArray:
    """Apply a gate's transfer matrix to some axes of the images."""
    if images.ndim == 2:
        return images @ transfer.T
    last = list(range(images.ndim - len(places), images.ndim))
    moved = np.moveaxis(images, places, last)
    turned = moved.reshape(-1, len(transfer)) @ transfer.T
    return np.moveaxis(turned.reshape(moved.shape), last, places)


def _signed_paulis(images: FloatArray) -> tuple[tuple[int, bool], ...] | None:
    """Return each image's Pauli as a number and whether it is negated; None unless each is one Pauli."""
    rows = images.reshape(len(images), -1)
    rounded = rows.round()
    if abs(rows - rounded).max() > TOLERANCE:
        return None
    paulis = abs(rounded).argmax(1)
    return tuple(zip(paulis.tolist(), (rounded.sum(1) < 0).tolist(), strict=True))


@lru_cache(maxsize=2**14)
def _circuit(paulis: tuple[tuple[int, bool], ...]) -> QuantumCircuit:
    """Return gates that take each qubit's X and Z to these Paulis. Two qubits get the fewest CXs."""
    n = len(paulis) // 2
    numbers, signs = np.array(paulis[0::2] + paulis[1::2]).T
    letters = np.transpose(np.unravel_index(numbers, (4,) * n))
    tableau = np.column_stack([np.isin(letters, (_X, _Y)), np.isin(letters, (_Y, _Z)), signs])
    return Clifford(tableau.astype(bool)).to_circuit()


@lru_cache(maxsize=2**12)
def _transfer(kind: type[Gate], *angles: float) -> tuple[FloatArray, bool]:
    """Return a gate's Pauli transfer matrix, with its first qubit slowest, and whether it is Clifford."""
    if not np.isfinite(angles).all():
        return np.full((4, 4), np.nan), False
    gate = kind(*angles)
    n = gate.num_qubits
    # Qiskit's matrices have the first qubit fastest.
    order = [*reversed(range(n)), *reversed(range(n, 2 * n))]
    unitary = np.asarray(gate).reshape((2,) * 2 * n).transpose(order).reshape(2**n, -1)
    paulis = reduce(np.kron, [PAULIS] * n)
    images = (unitary @ paulis @ unitary.conj().T).reshape(4**n, -1)
    transfer = (paulis.reshape(4**n, -1).conj() @ images.T).real / 2**n
    is_clifford = bool(abs(transfer - transfer.round()).max() < TOLERANCE)
    return (transfer.round() if is_clifford else transfer), is_clifford


def _label(gate: Gate) -> str:
    label = _LONG_NAMES.get(gate.name, gate.name)
    if gate.params:
        label += f"({', '.join(f'{float(angle):.8g}' for angle in gate.params)})"
    return label
