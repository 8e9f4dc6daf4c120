"""The SWAP test, whose outcome R = +1 (bit 0) or -1 (bit 1) has mean Tr(rho sigma)."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import CZGate, UGate

from qswap._internal.arguments import BoolArray, one_of
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.ensembles.preparation import Preparation, Skeleton

TESTS = ("cswap", "bell")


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
    first: Preparation,
    second: Preparation,
    num_qubits: int,
    test: str,
    sides: Sequence[Ensemble] = (),
) -> QuantumCircuit:
    """Return the test of the lowest `num_qubits` qubits of two skeletons, with its measurements.

    Its parameters are the first's angles and then the second's. Where the two `sides` have
    measured labels, those bits follow the test's own.
    """
    counts = [3 * preparation.gates.shape[1] for preparation in (first, second)]
    angles = list(ParameterVector("angle", sum(counts)))
    a, b = QuantumRegister(first.num_qubits, "a"), QuantumRegister(second.num_qubits, "b")
    registers = [QuantumRegister(1, "ancilla"), a, b] if test == "cswap" else [a, b]
    bits = ClassicalRegister(1 if test == "cswap" else 2 * num_qubits, "outcome")
    circuit = QuantumCircuit(*registers, bits, name="swap_test")
    for side, register in zip(sides, (a, b), strict=False):
        if side.prefix is not None:
            scratch = ClassicalRegister(side.prefix.num_clbits, f"scratch_{register.name}")
            circuit.add_register(scratch)
            circuit.compose(side.prefix, register, scratch, inplace=True)
    _add_state(circuit, a, first.skeleton, angles[: counts[0]])
    _add_state(circuit, b, second.skeleton, angles[counts[0] :])
    if test == "cswap":
        add_test(circuit, 0, a[:num_qubits], b[:num_qubits])
        circuit.measure(0, 0)
    else:
        circuit.cx(a[:num_qubits], b[:num_qubits])
        circuit.h(a[:num_qubits])
        circuit.measure(a[:num_qubits] + b[:num_qubits], bits)
    for side, register in zip(sides, (a, b), strict=False):
        if side.label_bits:
            circuit.add_register(
                label := ClassicalRegister(side.label_bits, f"label_{register.name}")
            )
            circuit.measure(register[-side.label_bits :], label)
    return circuit


def single_template(preparation: Preparation, num_qubits: int) -> QuantumCircuit:
    """Return a skeleton with its angles as parameters, and its lowest qubits measured."""
    circuit = QuantumCircuit(preparation.num_qubits, num_qubits)
    angles = ParameterVector("angle", 3 * preparation.gates.shape[1])
    _add_state(circuit, circuit.qubits, preparation.skeleton, angles)
    circuit.measure(range(num_qubits), range(num_qubits))
    return circuit


def outcomes(bits: BoolArray, test: str, num_qubits: int) -> BoolArray:
    """Return each shot's outcome. The Bell test's is the parity of its singlets, which read 11."""
    if test == "cswap":
        return bits[:, 0]
    first, second = np.split(bits[:, : 2 * num_qubits], 2, axis=1)
    return np.logical_xor.reduce(first & second, axis=1)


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


def swap_test(
    a: Ensemble, b: Ensemble, i: int = 0, j: int = 0, test: str = "cswap"
) -> QuantumCircuit:
    """Return the SWAP test of state `i` of `a` against state `j` of `b`, ready to run.

    Its outcome is 0 with probability (1 + overlap) / 2. For "cswap" that is the ancilla's bit.
    "bell" has no ancilla: it measures both states in the Bell basis, with far fewer gates.
    """
    check_comparable(a, b)
    first, second = _one(a.carrier, i), _one(b.carrier, j)
    template = pair_template(
        first, second, a.num_qubits, one_of("test", test, TESTS), (a.carrier, b.carrier)
    )
    return template.assign_parameters(np.concatenate([first.angles()[0], second.angles()[0]]))
