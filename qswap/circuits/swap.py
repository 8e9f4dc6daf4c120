"""The SWAP test, whose outcome R = +1 (bit 0) or -1 (bit 1) has mean Tr(rho sigma)."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import CZGate, UGate

from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.ensembles.preparation import Preparation, Skeleton


def add_test(circuit: QuantumCircuit, ancilla: Any, a: Sequence[Any], b: Sequence[Any]) -> None:
    """Add H, a controlled SWAP for each pair of qubits, and H."""
    circuit.h(ancilla)
    for first, second in zip(a, b, strict=True):
        circuit.cswap(ancilla, first, second)
    circuit.h(ancilla)


def _add_state(
    circuit: QuantumCircuit, qubits: Sequence[Any], skeleton: Skeleton, angles: Iterable[Any]
) -> None:
    supply = iter(angles)
    for step in skeleton:
        gate = CZGate() if len(step) == 2 else UGate(next(supply), next(supply), next(supply))
        circuit.append(gate, [qubits[q] for q in step], copy=False)


def pair_template(
    first: Preparation, second: Preparation, num_qubits: int, values: Sequence[float] | None = None
) -> QuantumCircuit:
    """Return the SWAP test of the lowest `num_qubits` qubits of two skeletons, with its measurement.

    Unless `values` fills them, its parameters are the first's angles and then the second's.
    """
    counts = [3 * preparation.gates.shape[1] for preparation in (first, second)]
    angles = list(ParameterVector("angle", sum(counts)) if values is None else values)
    ancilla = QuantumRegister(1, "ancilla")
    a, b = QuantumRegister(first.num_qubits, "a"), QuantumRegister(second.num_qubits, "b")
    circuit = QuantumCircuit(ancilla, a, b, ClassicalRegister(1, "outcome"), name="swap_test")
    _add_state(circuit, a, first.skeleton, angles[: counts[0]])
    _add_state(circuit, b, second.skeleton, angles[counts[0] :])
    add_test(circuit, ancilla[0], a[:num_qubits], b[:num_qubits])
    circuit.measure(ancilla, 0)
    return circuit


def _one(ensemble: Ensemble, index: int) -> Preparation:
    if not 0 <= index < len(ensemble):
        raise IndexError(f"The ensemble has states 0 to {len(ensemble) - 1}, and no state {index}.")
    return ensemble.preparation(np.array([index]))


def state_circuit(ensemble: Ensemble, index: int = 0) -> QuantumCircuit:
    """Return the circuit that prepares one state of an ensemble, on its lowest qubits."""
    preparation = _one(ensemble, index)
    circuit = QuantumCircuit(preparation.num_qubits)
    _add_state(circuit, circuit.qubits, preparation.skeleton, preparation.angles()[0].tolist())
    return circuit


def swap_test(a: Ensemble, b: Ensemble, i: int = 0, j: int = 0) -> QuantumCircuit:
    """Return the SWAP test of state `i` of `a` against state `j` of `b`, ready to run.

    The ancilla reads 0 with probability (1 + overlap) / 2.
    """
    check_comparable(a, b)
    first, second = _one(a, i), _one(b, j)
    values = np.concatenate([first.angles()[0], second.angles()[0]])
    return pair_template(first, second, a.num_qubits, values.tolist())
