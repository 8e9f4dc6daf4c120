"""Users' circuits to circuits of plain Clifford gates, or to an error that names the gate."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import BoxOp, CircuitInstruction, Clbit, ControlFlowOp, ForLoopOp, Gate, Qubit
from qiskit.circuit.library import RZGate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Clifford, Operator

from qswap._internal.arguments import MAX_QUBITS, whole
from qswap._internal.private_api import append_unchecked
from qswap._internal.walk import synthesized, walk

PAULIS = {"id", "x", "y", "z"}
GATES = PAULIS | {"h", "s", "sdg", "sx", "sxdg", "cx", "cy", "cz", "swap", "ecr"}
_NOT_GATES = {"measure", "reset", "barrier", "delay", "store", "break_loop", "continue_loop"}
_LONG_NAMES = {"t": "t (the T gate)", "tdg": "tdg (the inverse T gate)"}
# How far a gate may be from a Clifford. This accepts an angle that is written to seven digits.
_TOLERANCE = 1e-6
# Cost limits: on the gates once loops are unrolled, and on a gate that is judged by its matrix.
MAX_GATES = 10**7
_MAX_MATRIX_QUBITS = 3


def plain(circuit: QuantumCircuit) -> QuantumCircuit:
    """Rewrite a circuit in `GATES` and quarter turns of rz.

    Args:
        circuit: Any circuit whose gates are Clifford. It is left as it is.

    Returns:
        An equivalent circuit, which may be the same object. If the given one measures nothing,
        this measures every qubit.

    Raises:
        TypeError: If `circuit` is no QuantumCircuit.
        ValueError: If it is not Clifford, is too large, or has parameters or variables.
    """
    if not isinstance(circuit, QuantumCircuit):
        raise TypeError(f"Expected a QuantumCircuit, not a {type(circuit).__name__}.")
    whole("A circuit's number of qubits", circuit.num_qubits, 1, MAX_QUBITS)
    if circuit.parameters:
        raise ValueError(f"The circuit has unbound parameters, such as {circuit.parameters[0]}.")
    if circuit.num_vars:
        raise ValueError(
            "The circuit has classical variables. Write its conditions on bits instead."
        )
    try:
        result = _rewritten(circuit)
    except ValueError as error:
        message = str(error)
        if circuit.layout:
            message += (
                " The transpiler's levels 2 and 3 do this; give the circuit as it was before."
            )
        raise ValueError(message) from None
    if _measures(result):
        return result
    # A transpiled circuit leaves its qubits in other places, and may have idle ones beside them.
    places = circuit.layout.final_index_layout() if circuit.layout else range(circuit.num_qubits)
    return _with_measurements(result, places)


def _measures(circuit: QuantumCircuit) -> bool:
    if "measure" in circuit.count_ops():
        return True
    if not circuit.has_control_flow_op():
        return False
    return any(step.name == "measure" for step, _, _ in walk(circuit, into_blocks=True))


def _with_measurements(circuit: QuantumCircuit, places: Sequence[int]) -> QuantumCircuit:
    """Return a circuit whose only classical bits are the final outcomes of some qubits."""
    if circuit.num_clbits:
        if circuit.has_control_flow_op():
            raise ValueError("The circuit has conditions on classical bits, and measures none.")
        circuit = QuantumCircuit.from_instructions(circuit.data, qubits=circuit.qubits)
    outcome = ClassicalRegister(len(places), "outcome")
    result = QuantumCircuit(circuit.qubits, outcome)
    result.compose(circuit, inplace=True)
    result.measure(places, outcome)
    return result


def _rewritten(circuit: QuantumCircuit) -> QuantumCircuit:
    if _is_plain(circuit):
        return circuit
    result = circuit.copy_empty_like()
    _Rewriter(result).add_circuit(circuit, result.qubits, result.clbits)
    return result


def _is_plain(circuit: QuantumCircuit) -> bool:
    counts = circuit.count_ops()
    if not counts.keys() <= GATES | _NOT_GATES:
        return False
    # A custom gate may bear a standard gate's name, so a name alone is never trusted.
    others = (step.operation for step in circuit.data if not step.is_standard_gate())
    return all(map(_is_no_gate, others))


def _is_no_gate(operation: Any) -> bool:
    """Say whether an operation is a real measurement, reset, barrier or the like."""
    return operation.name in _NOT_GATES and getattr(operation, "definition", None) is None


class _Rewriter:
    """Appends the plain equivalent of each instruction to `result`."""

    def __init__(self, result: QuantumCircuit) -> None:
        self.result = result
        # The plain gates for each standard gate met so far, by its name and angles.
        self._equivalents: dict[tuple[Any, ...], QuantumCircuit] = {}

    def add_circuit(
        self, circuit: QuantumCircuit, qubits: Sequence[Qubit], clbits: Sequence[Clbit]
    ) -> None:
        for instruction, own_qubits, own_clbits in walk(circuit, qubits, clbits):
            if instruction.is_standard_gate():
                self._add_standard(instruction, own_qubits)
            else:
                self._add_other(instruction.operation, own_qubits, own_clbits)
        whole("The number of gates", len(self.result), 0, MAX_GATES)

    def _add_standard(self, instruction: CircuitInstruction, qubits: list[Qubit]) -> None:
        name = instruction.name
        gate = instruction.operation
        if name in GATES:
            append_unchecked(self.result, CircuitInstruction(gate, qubits))
        elif name == "rz":
            append_unchecked(self.result, CircuitInstruction(_rounded_rz(gate), qubits))
        else:
            key = (name, *map(float, gate.params))
            if key not in self._equivalents:
                self._equivalents[key] = _from_matrix(gate, _refusal(gate))
            self.add_circuit(self._equivalents[key], qubits, [])

    def _add_other(self, operation: Any, qubits: list[Qubit], clbits: list[Clbit]) -> None:
        if _is_no_gate(operation):
            append_unchecked(self.result, CircuitInstruction(operation, qubits, clbits))
        elif isinstance(operation, BoxOp):
            self.add_circuit(operation.body, qubits, clbits)
        elif isinstance(operation, ForLoopOp) and _can_unroll(operation):
            self._add_unrolled(operation, qubits, clbits)
        elif isinstance(operation, ControlFlowOp):
            rewritten = operation.replace_blocks([_rewritten(block) for block in operation.blocks])
            append_unchecked(self.result, CircuitInstruction(rewritten, qubits, clbits))
        else:
            self._add_composite(operation, qubits, clbits)

    def _add_unrolled(self, loop: ForLoopOp, qubits: list[Qubit], clbits: list[Clbit]) -> None:
        values, parameter, body = loop.params
        whole("The number of gates", len(values) * len(body), 0, MAX_GATES)
        for value in values:
            binding = {parameter: value} if parameter else {}
            self.add_circuit(body.assign_parameters(binding, strict=False), qubits, clbits)

    def _add_composite(self, operation: Any, qubits: list[Qubit], clbits: list[Clbit]) -> None:
        start = len(self.result)
        try:
            self.add_circuit(_definition(operation), qubits, clbits)
        except ValueError as error:
            # The whole may be a Clifford though its parts are not, as T twice is.
            del self.result.data[start:]
            refusal = ValueError(f"In gate {operation.name}: {error}")
            self.add_circuit(_from_matrix(operation, refusal), qubits, [])


def _can_unroll(loop: ForLoopOp) -> bool:
    """Say whether a loop's body has no break_loop, continue_loop or loop of its own."""
    (body,) = loop.blocks
    return not any("_loop" in step.name for step, _, _ in walk(body, into_blocks=True))


def _definition(operation: Any) -> QuantumCircuit:
    """Return the gates of a custom gate, or of an abstract one such as a Clifford or a permutation."""
    definition = getattr(operation, "definition", None)
    if definition is not None:
        return definition
    try:
        return synthesized(operation, [*sorted(GATES), "rz"])
    except QiskitError:
        raise ValueError(f"{operation.name} has no definition in terms of gates.") from None


def _rounded_rz(gate: RZGate) -> RZGate:
    """Return the rotation by 0 to 3 quarter turns that equals a gate, up to a phase."""
    turns = float(gate.params[0]) / (math.pi / 2)
    if not (math.isfinite(turns) and abs(turns - round(turns)) < _TOLERANCE):
        raise _refusal(gate)
    return RZGate(round(turns) % 4 * math.pi / 2)


def _refusal(gate: Gate) -> ValueError:
    label = _LONG_NAMES.get(gate.name, gate.name)
    if gate.params:
        angles = ", ".join(f"{float(angle):.8g}" for angle in gate.params)
        label += f"({angles})"
    return ValueError(f"The circuit is not Clifford, because of {label}.")


def _from_matrix(operation: Any, refusal: ValueError) -> QuantumCircuit:
    """Return plain gates with a small operation's matrix, or raise `refusal` if there are none."""
    if operation.num_qubits > _MAX_MATRIX_QUBITS:
        raise refusal
    try:
        matrix = Operator(operation)
        if not np.isfinite(matrix.data).all():
            raise refusal
        clifford = Clifford.from_matrix(matrix.data)
    except QiskitError:
        raise refusal from None
    if not clifford.to_operator().equiv(matrix, rtol=0, atol=_TOLERANCE):
        raise refusal
    return clifford.to_circuit()
