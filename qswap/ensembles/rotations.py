"""Circuits with open angles: Pauli rotations within the free gates of a skeleton."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import BoolArray, ComplexArray, FloatArray, IntArray
from qswap._internal.operators import PAULI_OF_ROTATION
from qswap.ensembles.preparation import Builder, Preparation, dagger, euler_angles


class Rotation(NamedTuple):
    """One rotation by an open angle.

    Attributes:
        name: Its key in `PAULI_OF_ROTATION`.
        angle: An expression in the circuit's parameters.
        before: The fixed gate between it and the last such rotation of its free gate.
        gate: The index of the free gate that it is part of.
        depth: How many rotations of that free gate precede it.
    """

    name: str
    angle: Any
    before: ComplexArray
    gate: int
    depth: int


@dataclass(frozen=True, eq=False)
class Rotations:
    """A circuit whose parameters occur only in one-qubit rotations.

    Attributes:
        fixed: The skeleton, with what each free gate does after its last rotation.
        rotations: The rotations, in the order in which they act.
    """

    fixed: Preparation
    rotations: tuple[Rotation, ...]

    @cached_property
    def gate_of(self) -> IntArray:
        """Each rotation's free gate."""
        return np.array([each.gate for each in self.rotations], int)

    @cached_property
    def _by_depth(self) -> list[tuple[IntArray, ComplexArray, ComplexArray]]:
        """Rotations that can be applied at once, with their Paulis and the gates before them."""
        depths = np.array([each.depth for each in self.rotations], int)
        paulis = np.array([PAULI_OF_ROTATION[each.name] for each in self.rotations])
        before = np.array([each.before for each in self.rotations])
        groups = (np.flatnonzero(depths == depth) for depth in np.unique(depths))
        return [(group, paulis[group], before[group]) for group in groups]

    def bound(self, angles: FloatArray) -> tuple[Preparation, ComplexArray]:
        """Return the circuits for some angles, and how they change with each.

        Args:
            angles: A row for each circuit, with a column for each rotation.

        Returns:
            The circuits; and each rotation's generator K, in shape (circuits, rotations, 2, 2).
            Adding t to the angle turns its free gate U into U exp(-i t K / 2).
        """
        gates = np.empty((len(angles), *self.fixed.gates.shape[1:]), complex)
        gates[:] = np.eye(2)
        generators = np.empty((*angles.shape, 2, 2), complex)
        for group, paulis, before in self._by_depth:
            so_far = product(before, gates[:, self.gate_of[group]])
            flipped = product(paulis, so_far)
            generators[:, group] = product(dagger(so_far), flipped)
            half = angles[:, group, None, None] / 2
            gates[:, self.gate_of[group]] = np.cos(half) * so_far - 1j * np.sin(half) * flipped
        fixed = self.fixed
        return Preparation(
            fixed.num_qubits, fixed.skeleton, product(fixed.gates, gates)
        ), generators

    def lead_to(self, chosen: list[int]) -> BoolArray:
        """Say for each rotation whether it is among some, or has one of them in its future light cone."""
        last_chosen = {self.rotations[index].gate: index for index in sorted(chosen)}
        reaching: set[int] = set()
        gate = self.fixed.gates.shape[1]
        is_followed = np.zeros(gate, bool)
        for qubits in reversed(self.fixed.skeleton):
            if len(qubits) == 1:
                gate -= 1
                is_followed[gate] = qubits[0] in reaching
            if not reaching.isdisjoint(qubits) or (len(qubits) == 1 and gate in last_chosen):
                reaching.update(qubits)
        in_own_gate = [i <= last_chosen.get(each.gate, -1) for i, each in enumerate(self.rotations)]
        return is_followed[self.gate_of] | in_own_gate

    def circuit(self) -> QuantumCircuit:
        """Return the same in Qiskit's standard gates, up to a global phase."""
        circuit = QuantumCircuit(self.fixed.num_qubits)
        rotations_of: dict[int, list[Rotation]] = {}
        for each in self.rotations:
            rotations_of.setdefault(each.gate, []).append(each)
        free_gates = enumerate(self.fixed.gates[0])
        for qubits in self.fixed.skeleton:
            if len(qubits) == 2:
                circuit.cz(*qubits)
                continue
            index, last = next(free_gates)
            for each in rotations_of.get(index, []):
                circuit.u(*euler_angles(each.before), *qubits)
                getattr(circuit, each.name)(each.angle, *qubits)
            circuit.u(*euler_angles(last), *qubits)
        return circuit


def product(left: ComplexArray, right: ComplexArray) -> ComplexArray:
    """Multiply stacks of 2 x 2 matrices, several times as fast as `@` does."""
    return left[..., :1] * right[..., :1, :] + left[..., 1:] * right[..., 1:, :]


class RotationsBuilder(Builder):
    """Collects one circuit's gates into `Rotations`.

    Args:
        num_qubits: The circuit's width.
    """

    def __init__(self, num_qubits: int) -> None:
        super().__init__(num_qubits, rows=1)
        self._open: list[list[tuple[str, Any, ComplexArray]]] = [[] for _ in range(num_qubits)]
        self._rotations: list[Rotation] = []

    def rotate_by(self, qubit: int, name: str, angle: Any) -> None:
        """Apply a rotation whose angle stays open."""
        self._open[qubit].append((name, angle, self._pending[qubit].reshape(2, 2)))
        self._pending[qubit] = np.eye(2, dtype=complex)

    def rotations(self) -> Rotations:
        """Return what has been built."""
        fixed = self.finish()
        return Rotations(fixed, tuple(self._rotations))

    def _flush(self, qubit: int) -> None:
        for depth, each in enumerate(self._open[qubit]):
            self._rotations.append(Rotation(*each, gate=len(self._gates), depth=depth))
        self._open[qubit] = []
        super()._flush(qubit)
