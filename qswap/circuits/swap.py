"""The SWAP test, whose outcome R = +1 (bit 0) or -1 (bit 1) has mean Tr(rho sigma).

A comparison is the part of a test that follows the two states' preparation. Its qubits are any
ancillas, then the first state's, then the second's.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import CZGate, UGate

from qswap._internal.arguments import one_of, whole
from qswap.ensembles.ensemble import Ensemble, check_comparable, source_of
from qswap.ensembles.preparation import Preparation
from qswap.ensembles.sources import Source

# The registers that hold the first and the second state's measured labels.
LABEL_REGISTERS = ("label_a", "label_b")
ANGLES_A_GATE = 3


def add_controlled_swap(
    circuit: QuantumCircuit, ancilla: int, a: Sequence[int], b: Sequence[int]
) -> None:
    """Add H, a controlled SWAP for each pair of qubits, and H."""
    circuit.h(ancilla)
    for first, second in zip(a, b, strict=True):
        circuit.cswap(ancilla, first, second)
    circuit.h(ancilla)


def controlled_swap(num_qubits: int) -> QuantumCircuit:
    """Return the comparison whose one bit is an ancilla's."""
    circuit = QuantumCircuit(1 + 2 * num_qubits, 1)
    first, second = range(1, 1 + num_qubits), range(1 + num_qubits, 1 + 2 * num_qubits)
    add_controlled_swap(circuit, 0, first, second)
    circuit.measure(0, 0)
    return circuit


def bell_measurement(num_qubits: int) -> QuantumCircuit:
    """Return the comparison that measures each two like qubits in the Bell basis."""
    circuit = QuantumCircuit(2 * num_qubits, 2 * num_qubits)
    circuit.cx(range(num_qubits), range(num_qubits, 2 * num_qubits))
    circuit.h(range(num_qubits))
    circuit.measure(circuit.qubits, circuit.clbits)
    return circuit


def _add_state(
    circuit: QuantumCircuit, qubits: Sequence[Any], model: Preparation, angles: Iterable[Any]
) -> None:
    supply = iter(angles)
    for position, step in enumerate(model.skeleton):
        gate = CZGate() if len(step) == 2 else UGate(next(supply), next(supply), next(supply))
        circuit.append(gate, [qubits[q] for q in step], copy=False)
        if position in model.resets:
            circuit.reset(qubits[step[0]])


def pair_template(
    first: Preparation,
    second: Preparation,
    sources: tuple[Source, Source],
    comparison: QuantumCircuit,
) -> QuantumCircuit:
    """Build the test of two skeletons.

    Args:
        first: Gates with the first state's skeleton.
        second: Gates with the second's.
        sources: Where the two states come from.
        comparison: The test's own gates and measurements.

    Returns:
        A circuit whose parameters are the first's angles and then the second's. The comparison's
        bits come first, and measured labels last.
    """
    n = sources[0].num_qubits
    a = QuantumRegister(first.num_qubits, "a")
    b = QuantumRegister(second.num_qubits, "b")
    ancillas = QuantumRegister(comparison.num_qubits - 2 * n, "ancilla")
    outcome = ClassicalRegister(comparison.num_clbits, "outcome")
    registers = [ancillas, a, b] if len(ancillas) else [a, b]
    circuit = QuantumCircuit(*registers, outcome, name="swap_test")
    for source, register in zip(sources, (a, b), strict=True):
        if source.prefix is not None:
            scratch = ClassicalRegister(source.prefix.num_clbits, f"scratch_{register.name}")
            circuit.add_register(scratch)
            circuit.compose(source.prefix, register, scratch, inplace=True)
    split = ANGLES_A_GATE * first.gates.shape[1]
    angles = list(ParameterVector("angle", split + ANGLES_A_GATE * second.gates.shape[1]))
    _add_state(circuit, a, first, angles[:split])
    _add_state(circuit, b, second, angles[split:])
    circuit.compose(comparison, [*ancillas, *a[:n], *b[:n]], outcome, inplace=True)
    for source, register, name in zip(sources, (a, b), LABEL_REGISTERS, strict=True):
        if source.label_bits:
            label = ClassicalRegister(source.label_bits, name)
            circuit.add_register(label)
            circuit.measure(register[-source.label_bits :], label)
    return circuit


def single_template(preparation: Preparation, num_qubits: int) -> QuantumCircuit:
    """Return a skeleton with its angles as parameters, and its lowest qubits measured."""
    circuit = QuantumCircuit(preparation.num_qubits, num_qubits)
    angles = ParameterVector("angle", ANGLES_A_GATE * preparation.gates.shape[1])
    _add_state(circuit, circuit.qubits, preparation, angles)
    circuit.measure(range(num_qubits), range(num_qubits))
    return circuit


def check_member(count: int, index: int) -> None:
    """Refuse an index that names no state."""
    if not 0 <= whole("A state's index", index, -count) < count:
        raise IndexError(f"The ensemble has states 0 to {count - 1}, and no state {index}.")


def state_circuit(ensemble: Ensemble, index: int = 0) -> QuantumCircuit:
    """Build the circuit that prepares one state of an ensemble.

    Args:
        ensemble: The ensemble.
        index: The state's position in it.

    Returns:
        U and CZ gates that leave the state on the lowest qubits. Any others purify it.

    Raises:
        IndexError: If there is no such state.
    """
    check_comparable(ensemble)
    check_member(len(ensemble), index)
    source = source_of(ensemble)
    if not source.chosen:
        source, index = source_of(Ensemble(ensemble.states[index])), 0
    preparation = source.preparation(np.array([index]))
    circuit = QuantumCircuit(preparation.num_qubits)
    _add_state(circuit, circuit.qubits, preparation, preparation.angles()[0].tolist())
    return circuit


def swap_test(
    a: Ensemble, b: Ensemble, i: int = 0, j: int = 0, test: str = "cswap"
) -> QuantumCircuit:
    """Build the SWAP test of two states, whose outcome is 0 with probability (1 + overlap) / 2.

    Args:
        a: The first state's ensemble.
        b: The second state's.
        i: The first state's index. A projected ensemble has the one circuit 0.
        j: The second state's.
        test: "cswap", whose outcome is an ancilla's bit; or "bell", which measures both states in
            the Bell basis with far fewer gates. Its outcome is the parity of the pairs that read 11.

    Returns:
        The circuit with its measurements, ready to run.

    Raises:
        IndexError: If there is no such state.
        ValueError: If the dimensions differ, or the test is unknown.

    Examples:
        >>> basis = qs.ensembles.basis(2)
        >>> qs.swap_test(basis, basis, 0, 3).count_ops()["cswap"]
        2
    """
    check_comparable(a, b)
    comparisons = {"cswap": controlled_swap, "bell": bell_measurement}
    comparison = comparisons[one_of("test", test, comparisons)](a.num_qubits)
    sources = source_of(a), source_of(b)
    check_member(len(sources[0]), i)
    check_member(len(sources[1]), j)
    first = sources[0].preparation(np.array([i]))
    second = sources[1].preparation(np.array([j]))
    template = pair_template(first, second, sources, comparison)
    return template.assign_parameters(np.append(first.angles(), second.angles()))
