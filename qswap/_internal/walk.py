"""The one walk over a circuit's instructions, which follows wires into blocks and definitions."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import CircuitInstruction

from qswap._internal.private_api import append_unchecked

# An instruction, with the wires that its qubits and its classical bits stand for.
Step = tuple[CircuitInstruction, list[Any], list[Any]]


def walk(
    circuit: QuantumCircuit,
    qubits: Sequence[Any] | None = None,
    clbits: Sequence[Any] | None = None,
    *,
    into_blocks: bool = False,
) -> Iterator[Step]:
    """Go through a circuit's instructions in order.

    To enter a gate's definition or a block of control flow, walk it with the wires of its step.

    Args:
        circuit: The circuit, a gate's definition, or a block.
        qubits: What each of its qubits stands for. By default, its index.
        clbits: The same for its classical bits.
        into_blocks: Whether the instructions of each block follow their control flow's own step.

    Yields:
        Each instruction, with what its qubits and its classical bits stand for.
    """
    outer_qubits = range(circuit.num_qubits) if qubits is None else qubits
    outer_clbits = range(circuit.num_clbits) if clbits is None else clbits
    wire = dict(zip(circuit.qubits, outer_qubits, strict=True))
    wire.update(zip(circuit.clbits, outer_clbits, strict=True))
    for instruction in circuit.data:
        own_qubits = [wire[qubit] for qubit in instruction.qubits]
        written = instruction.clbits
        own_clbits = [wire[clbit] for clbit in written] if written else []
        yield instruction, own_qubits, own_clbits
        if into_blocks and instruction.is_control_flow():
            for block in instruction.operation.blocks:
                yield from walk(block, own_qubits, own_clbits, into_blocks=True)


def with_replaced(
    circuit: QuantumCircuit, names: Collection[str], replacement: Callable[[Any], Any]
) -> QuantumCircuit:
    """Return a circuit in which each operation of these names, in any block, is replaced."""
    if not circuit.has_control_flow_op() and circuit.count_ops().keys().isdisjoint(names):
        return circuit
    result = circuit.copy_empty_like()
    for instruction in circuit.data:
        if instruction.name in names:
            instruction = instruction.replace(operation=replacement(instruction.operation))
        elif instruction.is_control_flow():
            operation = instruction.operation
            blocks = [with_replaced(block, names, replacement) for block in operation.blocks]
            instruction = instruction.replace(operation=operation.replace_blocks(blocks))
        append_unchecked(result, instruction)
    return result


def synthesized(operation: Any, basis_gates: Sequence[str]) -> QuantumCircuit:
    """Return gates for an operation that has no definition, such as a Clifford or a permutation."""
    circuit = QuantumCircuit(operation.num_qubits, operation.num_clbits)
    circuit.append(operation, circuit.qubits, circuit.clbits)
    return transpile(
        circuit, basis_gates=list(basis_gates), optimization_level=0, qubits_initially_zero=False
    )
