"""The walk over a circuit's instructions."""

import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import AnnotatedOperation, ControlModifier
from qiskit.circuit.library import PermutationGate, XGate
from qiskit.quantum_info import Operator, random_clifford

from qswap._internal.walk import synthesized, walk


def names_and_wires(steps):
    return [(instruction.name, qubits, clbits) for instruction, qubits, clbits in steps]


def test_wires_are_indices_unless_others_are_given():
    circuit = QuantumCircuit(2, 2)
    circuit.cx(1, 0)
    circuit.measure(0, 1)
    assert names_and_wires(walk(circuit)) == [("cx", [1, 0], []), ("measure", [0], [1])]
    renamed = names_and_wires(walk(circuit, "ab", "xy"))
    assert renamed == [("cx", ["b", "a"], []), ("measure", ["a"], ["y"])]
    with pytest.raises(ValueError, match="shorter"):
        list(walk(circuit, "a"))


def test_nested_blocks_get_the_outer_wires():
    inner = QuantumCircuit(1, 1)
    inner.measure(0, 0)
    middle = QuantumCircuit(2, 1)
    middle.if_test((0, 1), inner, [1], [0])
    circuit = QuantumCircuit(3, 2)
    circuit.if_test((1, 1), middle, [0, 2], [1])
    circuit.x(1)
    assert [instruction.name for instruction, _, _ in walk(circuit)] == ["if_else", "x"]
    assert names_and_wires(walk(circuit, into_blocks=True)) == [
        ("if_else", [0, 2], [1]),
        ("if_else", [2], [1]),
        ("measure", [2], [1]),
        ("x", [1], []),
    ]


@pytest.mark.parametrize(
    "operation",
    [
        random_clifford(3, 0),
        PermutationGate([2, 0, 1]),
        AnnotatedOperation(XGate(), ControlModifier(3)),
    ],
)
def test_synthesis_keeps_the_whole_unitary(operation):
    circuit = synthesized(operation, ["u", "cx"])
    assert set(circuit.count_ops()) <= {"u", "cx"}
    assert Operator(circuit).equiv(Operator(operation))
