"""Clifford gates for a stabilizer state that is given by its amplitudes."""

from itertools import combinations

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

from qswap._internal.arguments import ComplexArray
from qswap._internal.bits import from_integers
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace
from qswap.clifford.leftovers import TOLERANCE


def stabilizer_circuit(amplitudes: ComplexArray) -> QuantumCircuit | None:
    """Return gates that make a state from all zeros; None if it is no stabilizer state.

    Such a state is uniform on an affine subspace. Its phases are powers of i, which follow from those
    one and two steps from the offset.
    """
    n = len(amplitudes).bit_length() - 1
    occupied = np.flatnonzero(abs(amplitudes) > abs(amplitudes).max() / 2)
    subspace = AffineSubspace(from_integers(occupied.tolist(), n))
    offset = int(subspace.offset, 2)
    basis = [int(row, 2) for row in subspace.basis]

    def quarter_turns(step: int) -> int:
        return round(np.angle(amplitudes[offset ^ step] * amplitudes[offset].conj()) / (np.pi / 2))

    circuit = QuantumCircuit(n)
    for row in basis:
        circuit.h(f2.lowest_bit(row))
        for _ in range(quarter_turns(row) % 4):
            circuit.s(f2.lowest_bit(row))
    for first, second in combinations(basis, 2):
        if (quarter_turns(first ^ second) - quarter_turns(first) - quarter_turns(second)) % 4:
            circuit.cz(f2.lowest_bit(first), f2.lowest_bit(second))
    for row in basis:
        pivot, *others = f2.indices(row)
        for other in others:
            circuit.cx(pivot, other)
    for qubit in f2.indices(offset):
        circuit.x(qubit)
    made = Statevector(circuit).data
    phase = np.exp(1j * np.angle(np.vdot(made, amplitudes)))
    return circuit if np.linalg.norm(phase * made - amplitudes) < TOLERANCE else None
