"""Users' circuits without custom gates, whose names say nothing sure about what they do."""

from collections.abc import Sequence
from typing import Any

from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import Initialize, UnitaryGate

from qswap._internal.arguments import MAX_GATES, whole
from qswap._internal.walk import synthesized, walk


def in_standard_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return a copy in which each custom gate is replaced by its definition."""
    if all(_definition(step) is None and not step.is_control_flow() for step in circuit.data):
        return circuit.copy()
    whole("The number of gates, with loops unrolled,", _size(circuit), 0, MAX_GATES)
    result = circuit.copy_empty_like()
    _unroll(circuit, result, result.qubits, result.clbits)
    return result


def _size(circuit: QuantumCircuit) -> int:
    size = len(circuit)
    for step in circuit.data:
        if step.is_control_flow():
            rounds = len(step.operation.params[0]) if step.name == "for_loop" else 1
            size += rounds * sum(map(_size, step.operation.blocks))
    return size


def _unroll(
    circuit: QuantumCircuit, result: QuantumCircuit, qubits: Sequence[Any], clbits: Sequence[Any]
) -> None:
    for instruction, own_qubits, own_clbits in walk(circuit, qubits, clbits):
        operation = instruction.operation
        if instruction.is_control_flow():
            blocks = [in_standard_gates(block) for block in operation.blocks]
            result.append(operation.replace_blocks(blocks), own_qubits, own_clbits)
        elif (definition := _definition(instruction)) is not None:
            _unroll(definition, result, own_qubits, own_clbits)
        else:
            result.append(operation, own_qubits, own_clbits)


def _definition(instruction: CircuitInstruction) -> QuantumCircuit | None:
    """Return what replaces an instruction; None if its name and its numbers say what it does."""
    if instruction.is_standard_gate() or instruction.is_control_flow():
        return None
    operation = instruction.operation
    if isinstance(operation, UnitaryGate | Initialize):
        return None
    if not hasattr(operation, "definition") or operation.name == "permutation":
        return synthesized(operation, ["u", "cx"])
    return operation.definition


def with_registers(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit with every classical bit in a register, as samplers need."""
    loose = [bit for bit in circuit.clbits if not circuit.find_bit(bit).registers]
    if not loose:
        return circuit
    circuit = circuit.copy()
    circuit.add_register(ClassicalRegister(name="loose_bits", bits=loose))
    return circuit
