"""Users' circuits to circuits of plain Clifford gates, or to an error that names the gate."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, transpile
from qiskit.circuit import BoxOp, ControlFlowOp, ForLoopOp, Gate
from qiskit.circuit.library import RZGate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Clifford, Operator

from qswap._internal.arguments import MAX_QUBITS, whole

PAULIS = {"id", "x", "y", "z"}
GATES = PAULIS | {"h", "s", "sdg", "sx", "sxdg", "cx", "cy", "cz", "swap", "ecr"}
_OTHERS = {"measure", "reset", "barrier", "delay", "store", "break_loop", "continue_loop"}
_TOLERANCE = 1e-6
MAX_GATES = 10**7


def plain(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return the circuit in `GATES` and rz. One that measures nothing measures every qubit."""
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
        advice = " The transpiler's levels 2 and 3 do this; give the circuit as it was before."
        raise ValueError(f"{error}{advice * bool(circuit.layout)}") from None
    if not _measures(result):
        places = (
            circuit.layout.final_index_layout() if circuit.layout else range(circuit.num_qubits)
        )
        register = ClassicalRegister(len(places), "outcome")
        gates, result = result, QuantumCircuit(result.qubits, register)
        if gates.num_clbits and gates.has_control_flow_op():
            raise ValueError("The circuit has conditions on classical bits, and measures none.")
        result.compose(gates if not gates.num_clbits else _without_clbits(gates), inplace=True)
        result.measure(places, register)
    return result


def _without_clbits(circuit: QuantumCircuit) -> QuantumCircuit:
    return QuantumCircuit.from_instructions(circuit.data, qubits=circuit.qubits)


def _measures(circuit: QuantumCircuit) -> bool:
    return "measure" in circuit.count_ops() or (
        circuit.has_control_flow_op()
        and any(
            _measures(b) for i in circuit.data if i.is_control_flow() for b in i.operation.blocks
        )
    )


def _rewritten(circuit: QuantumCircuit) -> QuantumCircuit:
    counts = circuit.count_ops()
    if counts.keys() <= GATES | _OTHERS:
        # A custom gate may bear a standard gate's name, so a name alone is never trusted.
        standard = sum(step.is_standard_gate() for step in circuit.data)
        if standard == sum(counts.get(name, 0) for name in GATES):
            return circuit
    result = circuit.copy_empty_like()
    _Rewriter(result).circuit(circuit, result.qubits, result.clbits)
    return result


class _Rewriter:
    def __init__(self, result: QuantumCircuit) -> None:
        self.result = result
        self._known: dict[tuple[Any, ...], QuantumCircuit] = {}

    def circuit(
        self, circuit: QuantumCircuit, qubits: Sequence[Any], clbits: Sequence[Any]
    ) -> None:
        place = dict(zip([*circuit.qubits, *circuit.clbits], [*qubits, *clbits], strict=True))
        for step in circuit.data:
            self._step(step, [place[q] for q in step.qubits], [place[c] for c in step.clbits])
        whole("The number of gates", len(self.result), 0, MAX_GATES)

    def _step(self, step: Any, qubits: list[Any], clbits: list[Any]) -> None:
        operation, standard = step.operation, step.is_standard_gate()
        if (
            step.name in GATES
            if standard
            else step.name in _OTHERS and not isinstance(operation, Gate)
        ):
            self.result._append(operation, qubits, clbits)
        elif isinstance(operation, BoxOp):
            self.circuit(operation.body, qubits, clbits)
        elif isinstance(operation, ForLoopOp) and "_loop" not in str(
            operation.params[2].count_ops()
        ):
            values, parameter, body = operation.params
            whole("The number of gates", len(values) * len(body), 0, MAX_GATES)
            for value in values:
                bound = body.assign_parameters(
                    {parameter: value} if parameter else {}, strict=False
                )
                self.circuit(bound, qubits, clbits)
        elif isinstance(operation, ControlFlowOp):
            blocks = [_rewritten(block) for block in operation.blocks]
            self.result._append(operation.replace_blocks(blocks), qubits, clbits)
        elif standard and step.name == "rz":
            turns = float(operation.params[0]) / (math.pi / 2)
            if not (math.isfinite(turns) and abs(turns - round(turns)) < _TOLERANCE):
                raise _refusal(operation)
            self.result._append(RZGate(round(turns) % 4 * math.pi / 2), qubits, [])
        elif standard:
            key = (step.name, *map(float, operation.params))
            if key not in self._known:
                self._known[key] = _from_matrix(operation, _refusal(operation))
            self.circuit(self._known[key], qubits, [])
        else:
            self._composite(operation, qubits, clbits)

    def _composite(self, operation: Any, qubits: list[Any], clbits: list[Any]) -> None:
        start = len(self.result)
        try:
            definition = getattr(operation, "definition", None)
            self.circuit(
                _synthesized(operation) if definition is None else definition, qubits, clbits
            )
        except ValueError as error:
            # The whole may be a Clifford though its parts are not, as T twice is.
            del self.result.data[start:]
            refusal = ValueError(f"In gate {operation.name}: {error}")
            self.circuit(_from_matrix(operation, refusal), qubits, [])


def _refusal(gate: Any) -> ValueError:
    angles = f"({', '.join(f'{float(p):.8g}' for p in gate.params)})" if gate.params else ""
    label = {"t": "t (the T gate)", "tdg": "tdg (the inverse T gate)"}.get(gate.name, gate.name)
    return ValueError(f"The circuit is not Clifford, because of {label}{angles}.")


def _from_matrix(operation: Any, refusal: ValueError) -> QuantumCircuit:
    if operation.num_qubits > 3:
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


def _synthesized(operation: Any) -> QuantumCircuit:
    """Return gates for an abstract operation, such as a Clifford or a permutation."""
    circuit = QuantumCircuit(operation.num_qubits, operation.num_clbits)
    circuit.append(operation, circuit.qubits, circuit.clbits)
    try:
        return transpile(circuit, basis_gates=[*GATES, "rz"], optimization_level=0)
    except QiskitError:
        raise ValueError(f"{operation.name} has no definition in terms of gates.") from None
