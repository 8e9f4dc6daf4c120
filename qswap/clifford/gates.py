"""Users' circuits to circuits of plain Clifford gates, or to an error that names the gate."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import BoxOp, CircuitInstruction, Clbit, ControlFlowOp, ForLoopOp, Gate, Qubit
from qiskit.circuit.library import RZGate, StatePreparation, UnitaryGate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Statevector

from qswap._internal.arguments import MAX_GATES, MAX_QUBITS, whole
from qswap._internal.private_api import append_unchecked
from qswap._internal.walk import synthesized, walk
from qswap.clifford.from_stim import from_stim, is_stim
from qswap.clifford.leftovers import TOLERANCE, Leftovers
from qswap.clifford.states import stabilizer_circuit

PAULIS = {"id", "x", "y", "z"}
GATES = PAULIS | {"h", "s", "sdg", "sx", "sxdg", "cx", "cy", "cz", "swap", "ecr"}
_NOT_GATES = {"measure", "reset", "barrier", "delay", "store", "break_loop", "continue_loop"}
# What Qiskit calls gates that make a state from zeros, also after a trip through a file.
_PREPARATIONS = ("initialize", "state_preparation")
# A cost limit on such a gate, whose state is simulated.
_MAX_PREPARED_QUBITS = 20
# A limit on a gate that has only a matrix, which is synthesised.
_MAX_MATRIX_QUBITS = 3
_RZ_BY_TURNS = [CircuitInstruction(RZGate(turns * math.pi / 2)) for turns in range(4)]


def as_qiskit(circuit: Any) -> QuantumCircuit:
    """Return a circuit of Qiskit's as it is, and convert one of Stim's."""
    if is_stim(circuit):
        return from_stim(circuit)
    if not isinstance(circuit, QuantumCircuit):
        raise TypeError(f"Expected a QuantumCircuit, not a {type(circuit).__name__}.")
    return circuit


def plain(circuit: QuantumCircuit) -> QuantumCircuit:
    """Rewrite a circuit in `GATES` and quarter turns of rz.

    Args:
        circuit: Any circuit whose gates are Clifford, alone or in small blocks. It is left as it is.

    Returns:
        An equivalent circuit, which may be the same object. If the given one measures nothing,
        this measures every qubit.

    Raises:
        ValueError: If it is not Clifford, is too large, or has parameters or variables.
    """
    whole("A circuit's number of qubits", circuit.num_qubits, 1, MAX_QUBITS)
    if circuit.parameters:
        raise ValueError(f"The circuit has unbound parameters, such as {circuit.parameters[0]}.")
    if circuit.num_vars:
        raise ValueError(
            "The circuit has classical variables. Write its conditions on bits instead."
        )
    rewriter = _Rewriter.of(circuit, starts_at_zero=True)
    if _measures(rewriter.result):
        return rewriter.result
    # A transpiled circuit leaves its qubits in other places, and may have idle ones beside them.
    places = circuit.layout.final_index_layout() if circuit.layout else range(circuit.num_qubits)
    for place in places:
        rewriter.leftovers.before_measuring(circuit.qubits[place])
    return _with_measurements(rewriter.result, places)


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


def _rewritten_block(block: QuantumCircuit) -> QuantumCircuit:
    rewriter = _Rewriter.of(block, starts_at_zero=False)
    rewriter.leftovers.settle()
    return rewriter.result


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
    """Appends the plain equivalent of each instruction to `result`.

    Attributes:
        leftovers: The gates that are held back.
        at_zero: The qubits that are known to be in |0>.
    """

    def __init__(self, result: QuantumCircuit, at_zero: set[Qubit]) -> None:
        self.result = result
        self.leftovers = Leftovers(self._add_plain)
        self.at_zero = at_zero
        self._inside: list[str] = []

    @classmethod
    def of(cls, circuit: QuantumCircuit, starts_at_zero: bool) -> _Rewriter:
        """Rewrite a whole circuit, or a block of one."""
        if _is_plain(circuit):
            return cls(circuit, set())
        rewriter = cls(circuit.copy_empty_like(), set(circuit.qubits if starts_at_zero else ()))
        rewriter.add_circuit(circuit, circuit.qubits, circuit.clbits)
        return rewriter

    def add_circuit(
        self, circuit: QuantumCircuit, qubits: Sequence[Qubit], clbits: Sequence[Clbit]
    ) -> None:
        for instruction, own_qubits, own_clbits in walk(circuit, qubits, clbits):
            if instruction.is_standard_gate():
                self._add_standard(instruction, own_qubits)
            else:
                self._add_other(instruction.operation, own_qubits, own_clbits)
        whole("The number of gates", len(self.result), 0, MAX_GATES)

    def _add_plain(self, gates: QuantumCircuit, qubits: Sequence[Any]) -> None:
        for instruction, own_qubits, _ in walk(gates, qubits):
            append_unchecked(self.result, instruction.replace(qubits=own_qubits))

    def _add_standard(self, instruction: CircuitInstruction, qubits: list[Qubit]) -> None:
        name = instruction.name
        if not qubits:  # A global phase.
            return
        self.at_zero.difference_update(qubits)
        if not self.leftovers.touch(qubits):
            if name in GATES:
                append_unchecked(self.result, instruction.replace(qubits=qubits))
                return
            if name == "rz" and (rounded := _rounded_rz(float(instruction.params[0]))) is not None:
                append_unchecked(self.result, rounded.replace(qubits=qubits))
                return
        where = f"on qubit {self.result.find_bit(qubits[0]).index}"
        self.leftovers.add(instruction.operation, qubits, "".join([where, *self._inside]))

    def _add_other(self, operation: Any, qubits: list[Qubit], clbits: list[Clbit]) -> None:
        if _is_no_gate(operation):
            self._add_no_gate(operation, qubits, clbits)
        elif isinstance(operation, BoxOp):
            self.add_circuit(operation.body, qubits, clbits)
        elif isinstance(operation, ForLoopOp) and _can_unroll(operation):
            self._add_unrolled(operation, qubits, clbits)
        elif isinstance(operation, ControlFlowOp):
            self.leftovers.settle(qubits)
            self.at_zero.difference_update(qubits)
            rewritten = operation.replace_blocks(list(map(_rewritten_block, operation.blocks)))
            append_unchecked(self.result, CircuitInstruction(rewritten, qubits, clbits))
        elif not self._add_preparation(operation, qubits):
            self._inside.insert(0, f", in gate {operation.name}")
            self.add_circuit(_definition(operation), qubits, clbits)
            del self._inside[0]

    def _add_no_gate(self, operation: Any, qubits: list[Qubit], clbits: list[Clbit]) -> None:
        if operation.name == "measure":
            self.leftovers.before_measuring(qubits[0])
        elif operation.name == "reset":
            self.leftovers.before_resetting(qubits[0])
            self.at_zero.add(qubits[0])
        elif operation.name.endswith("_loop"):
            self.leftovers.settle()
        append_unchecked(self.result, CircuitInstruction(operation, qubits, clbits))

    def _add_preparation(self, operation: Any, qubits: list[Qubit]) -> bool:
        """Add Clifford gates for a gate that makes a stabilizer state. Say whether it is one."""
        # The resets of an Initialize come first, and its StatePreparation then finds zeros.
        is_candidate = operation.name.startswith(_PREPARATIONS) and not operation.num_clbits
        if not is_candidate or len(qubits) > _MAX_PREPARED_QUBITS:
            return False
        if not isinstance(operation, Gate) or not self.at_zero.issuperset(qubits):
            return False
        gates = stabilizer_circuit(_prepared_state(operation))
        if gates is None:
            raise ValueError(
                f"The circuit is not Clifford, because {operation.name} makes no stabilizer state."
            )
        self.add_circuit(gates, qubits, [])
        return True

    def _add_unrolled(self, loop: ForLoopOp, qubits: list[Qubit], clbits: list[Clbit]) -> None:
        values, parameter, body = loop.params
        whole("The number of gates", len(values) * len(body), 0, MAX_GATES)
        for value in values:
            binding = {parameter: value} if parameter else {}
            self.add_circuit(body.assign_parameters(binding, strict=False), qubits, clbits)


def _prepared_state(operation: Any) -> np.ndarray:
    """Return what a gate makes of zeros. Amplitudes that it was given need no synthesis."""
    is_forward = isinstance(operation, StatePreparation) and not operation.name.endswith("_dg")
    if is_forward and len(operation.params) == 2**operation.num_qubits:
        return np.array(operation.params, complex)
    return Statevector(_definition(operation)).data


def _can_unroll(loop: ForLoopOp) -> bool:
    """Say whether a loop's body has no break_loop, continue_loop or loop of its own."""
    (body,) = loop.blocks
    return not any("_loop" in step.name for step, _, _ in walk(body, into_blocks=True))


def _definition(operation: Any) -> QuantumCircuit:
    """Return the gates of a custom gate, or of an abstract one such as a Clifford or a permutation."""
    definition = getattr(operation, "definition", None)
    if definition is not None:
        return definition
    if hasattr(operation, "__array__") and operation.num_qubits <= _MAX_MATRIX_QUBITS:
        return UnitaryGate(np.asarray(operation)).definition
    try:
        return synthesized(operation, [*sorted(GATES), "rz"])
    except QiskitError:
        raise ValueError(f"{operation.name} has no definition in terms of gates.") from None


def _rounded_rz(angle: float) -> CircuitInstruction | None:
    """Return the rotation by 0 to 3 quarter turns that equals one by `angle`, if there is one."""
    turns = angle / (math.pi / 2)
    if not (math.isfinite(turns) and abs(turns - round(turns)) < TOLERANCE):
        return None
    return _RZ_BY_TURNS[round(turns) % 4]
