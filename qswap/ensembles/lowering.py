"""Users' circuits to `Preparation`s."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ControlFlowOp, Parameter, ParameterExpression
from qiskit.circuit.library import Initialize, PauliEvolutionGate, StatePreparation, UnitaryGate
from qiskit.quantum_info import SparsePauliOp
from qiskit.synthesis import LieTrotter

from qswap._internal.arguments import MAX_QUBITS, ComplexArray, FloatArray, check_amplitudes, whole
from qswap._internal.walk import synthesized, walk
from qswap.ensembles.preparation import Builder, Preparation, matrix, u_gate
from qswap.ensembles.rotations import Rotations, RotationsBuilder
from qswap.ensembles.synthesis import prepare, synthesize

_HADAMARD = np.array([[1, 1], [1, -1]], complex) / np.sqrt(2)
_IGNORED = ("barrier", "delay", "save_statevector")
# Stands for a qubit of a transpiled circuit that holds none of the original's.
_SPARE = -1
# A routed state is simulated and synthesised again, in about 2^n gates.
_MOST_REBUILT_QUBITS = 12
# The transpiler drops rotations of up to about this infidelity.
_SPARE_TOLERANCE = 1e-6
_ROUTED = (
    "The transpiler routed this circuit through spare qubits. Give it as it was before transpiling."
)


_ROTATIONS: dict[str, Callable[..., ComplexArray]] = {
    "u": u_gate,
    "p": lambda angle: matrix(1, 0, 0, np.exp(1j * angle)),
    "rx": lambda angle: u_gate(angle, -np.pi / 2, np.pi / 2),
    "ry": lambda angle: u_gate(angle, 0, 0),
    "rz": lambda angle: matrix(np.exp(-0.5j * angle), 0, 0, np.exp(0.5j * angle)),
}


def lower(circuit: QuantumCircuit, values: FloatArray) -> Preparation:
    """Reduce a circuit to one-qubit gates and CZs.

    Final measurements, barriers, delays and resets of unused qubits are dropped.

    Args:
        circuit: A circuit that prepares a state from |0...0>. It may be transpiled.
        values: One row a state, with a value for each of the circuit's parameters.

    Returns:
        The gates of all the states.

    Raises:
        ValueError: If anything else in the circuit is not unitary, since it would then prepare no
            single state; or if an angle is not finite and real.
    """
    width, qubits = _virtual_qubits(circuit)
    spares = _used_spares(circuit, qubits)
    for place, wire in enumerate(spares, width):
        qubits[wire] = place
    builder = Builder(width + len(spares), len(values))
    angles = dict(zip(circuit.parameters, values.T, strict=True))
    _Lowering(builder, angles).add_circuit(circuit, qubits)
    preparation = builder.finish()
    if not np.isfinite(preparation.gates).all():
        raise ValueError("A gate has an angle that is NaN or infinite.")
    return _without_spares(preparation, width) if spares else preparation


def _used_spares(circuit: QuantumCircuit, qubits: list[int]) -> list[int]:
    """List the wires that gates act on, and that end with none of the state's qubits."""
    if _SPARE not in qubits:
        return []
    idle = (*_IGNORED, "measure", "reset")
    used = {wire for step, wires, _ in walk(circuit) if step.name not in idle for wire in wires}
    return sorted(wire for wire in used if qubits[wire] == _SPARE)


def _without_spares(routed: Preparation, width: int) -> Preparation:
    """Return new gates for the states that routed circuits leave on their lowest qubits."""
    if width > _MOST_REBUILT_QUBITS or routed.num_qubits > 2 * _MOST_REBUILT_QUBITS:
        raise ValueError(_ROUTED)
    check_amplitudes(len(routed.gates), 2**routed.num_qubits, _ROUTED)
    states = routed.states()[:, : 2**width]
    norms = np.linalg.norm(states, axis=1, keepdims=True)
    if norms.min() < 1 - _SPARE_TOLERANCE:
        raise ValueError("Its layout says that some qubits are spare, and they do not end in |0>.")
    return synthesize(states / norms)


def lower_rotations(circuit: QuantumCircuit) -> Rotations:
    """Do as `lower` does, but leave the parameters open, and drop the global phase."""
    width, qubits = _virtual_qubits(circuit)
    builder = RotationsBuilder(width)
    _OpenLowering(builder, {}).add_circuit(circuit, qubits)
    return builder.rotations()


def evaluated(angle: Any, values: Mapping[Any, FloatArray]) -> Any:
    """Return an expression's value for each state, given one or many for each of its parameters."""
    if not _is_open(angle):
        return float(angle)
    if angle in values:
        return values[angle]
    parameters = list(angle.parameters)
    rows = np.column_stack(np.broadcast_arrays(*(values[each] for each in parameters))).tolist()
    bound = [angle.bind_all(dict(zip(parameters, row, strict=True))) for row in rows]
    if np.iscomplexobj(bound):
        raise ValueError(f"The angle {angle} is not real for some row of values.")
    return np.array(bound, float)


def _is_open(angle: Any) -> bool:
    return isinstance(angle, ParameterExpression) and bool(angle.parameters)


def _virtual_qubits(circuit: QuantumCircuit) -> tuple[int, list[int]]:
    """Return the width of a circuit's state, and which of its qubits each wire ends with."""
    num_qubits = whole("A circuit's number of qubits", circuit.num_qubits, 1, MAX_QUBITS)
    # A transpiled circuit leaves its qubits in other places, and may have idle ones beside them.
    places = circuit.layout.final_index_layout() if circuit.layout else range(num_qubits)
    virtual = {place: qubit for qubit, place in enumerate(places)}
    return len(places), [virtual.get(place, _SPARE) for place in range(num_qubits)]


def lower_dynamic(circuit: QuantumCircuit) -> Preparation:
    """Reduce a circuit that resets each qubit that it measures, and that reads no outcome."""
    lowering = _Lowering(Builder(circuit.num_qubits, 1), {})
    for instruction, qubits, _ in walk(circuit):
        if instruction.name == "reset":
            lowering.builder.reset(qubits[0])
        elif instruction.name != "measure":  # The reset that follows does all that it does.
            lowering.add(instruction, qubits)
    return lowering.builder.finish()


class _Lowering:
    """Hands each instruction to `builder`, as one-qubit gates and CZs."""

    def __init__(self, builder: Builder, values: Mapping[Parameter, FloatArray]) -> None:
        self.builder = builder
        # The value for each state of every parameter, and of every expression met so far.
        self._angles: dict[Any, Any] = dict(values)
        self._used: set[int] = set()
        self._measured: set[int] = set()

    def add_circuit(self, circuit: QuantumCircuit, qubits: Sequence[int]) -> None:
        if circuit.global_phase != 0:
            self._add_phase(circuit.global_phase)
        for instruction, own_qubits, _ in walk(circuit, qubits):
            self.add(instruction, own_qubits)

    def add(self, instruction: CircuitInstruction, qubits: list[int]) -> None:
        # A custom gate may bear a standard gate's name, so a name alone is never trusted.
        if instruction.is_standard_gate():
            self._add_standard(instruction, qubits)
        else:
            self._add_other(instruction.operation, qubits)

    def _add_phase(self, angle: Any) -> None:
        phase = np.exp(1j * self._angle(angle))
        self.builder.rotate(0, matrix(phase, 0, 0, phase))

    def _add_rotation(self, name: str, qubit: int, angles: Sequence[Any]) -> None:
        self.builder.rotate(qubit, _ROTATIONS[name](*map(self._angle, angles)))

    def _add_standard(self, instruction: CircuitInstruction, qubits: list[int]) -> None:
        name = instruction.name
        self._use(name, qubits)
        if len(qubits) == 1 and not instruction.is_parameterized():
            self.builder.rotate(qubits[0], instruction.matrix)
        elif name in _ROTATIONS:
            self._add_rotation(name, qubits[0], instruction.params)
        elif name == "cz":
            self.builder.cz(*qubits)
        elif name == "cx":
            self.builder.rotate(qubits[1], _HADAMARD)
            self.builder.cz(*qubits)
            self.builder.rotate(qubits[1], _HADAMARD)
        else:
            self.add_circuit(instruction.operation.definition, qubits)

    def _add_other(self, operation: Any, qubits: list[int]) -> None:
        _check_has_gates(operation)
        fresh = self._used.isdisjoint(qubits)
        if fresh and _gives_amplitudes(operation):
            self._use(operation.name, qubits)
            state = np.array([operation.params], complex)
            prepare(self.builder, state / np.linalg.norm(state), qubits)
        elif isinstance(operation, UnitaryGate) and len(qubits) == 1:
            self._use(operation.name, qubits)
            self.builder.rotate(qubits[0], operation.to_matrix())
        elif (definition := getattr(operation, "definition", None)) is not None:
            self.add_circuit(definition, qubits)
        elif operation.name == "measure":
            self._measured.update(qubits)
        elif operation.name == "reset":
            if not fresh:
                raise ValueError(
                    f"Qubit {qubits[0]} is reset after use, which can leave a mixed state. "
                    "Remove the reset, or use Ensemble.from_density_matrices."
                )
        elif operation.name not in _IGNORED:
            if _is_opaque(operation):
                raise ValueError(
                    f"The operation {operation.name} has no definition in terms of gates."
                )
            self.add_circuit(synthesized(operation, ["u", "cx"]), qubits)

    def _use(self, name: str, qubits: list[int]) -> None:
        """Note that a gate acts on some qubits, and refuse it if it must not."""
        if _SPARE in qubits:
            raise ValueError(_ROUTED)
        if not self._measured.isdisjoint(qubits):
            early = min(self._measured.intersection(qubits))
            raise ValueError(
                f"Gate {name} acts on qubit {early} after it is measured, so the circuit "
                "prepares no single state. Only final measurements are allowed."
            )
        self._used.update(qubits)

    def _angle(self, angle: Any) -> Any:
        """Return an angle's value: a number, or one for each state."""
        if not _is_open(angle):
            return float(angle)
        if angle not in self._angles:
            self._angles[angle] = evaluated(angle, self._angles)
        return self._angles[angle]


class _OpenLowering(_Lowering):
    """The same for a circuit whose parameters have no values."""

    builder: RotationsBuilder

    def _add_phase(self, angle: Any) -> None:
        """Drop it. Controlled gates are taken apart first, so it is never a relative one."""

    def _add_rotation(self, name: str, qubit: int, angles: Sequence[Any]) -> None:
        if name == "u":
            theta, phi, lam = angles
            parts = [("rz", lam), ("ry", theta), ("rz", phi)]
        else:
            parts = [("rz" if name == "p" else name, angles[0])]
        for part, angle in parts:
            if _is_open(angle):
                self.builder.rotate_by(qubit, part, angle)
            else:
                super()._add_rotation(part, qubit, [angle])


def _gives_amplitudes(operation: Any) -> bool:
    """Say whether an operation prepares a state that it lists, and not one given by a label."""
    return (
        isinstance(operation, Initialize | StatePreparation)
        and operation.name != "state_preparation_dg"
        and len(operation.params) == 2**operation.num_qubits
    )


def _is_opaque(operation: Any) -> bool:
    """Say whether an operation without a definition is a mere name, and not one like a Clifford."""
    return hasattr(operation, "definition") and operation.name != "permutation"


def _check_has_gates(operation: Any) -> None:
    """Refuse an operation that stands for no one sequence of gates."""
    if isinstance(operation, ControlFlowOp):
        raise ValueError(
            f"A circuit with control flow ({operation.name}) prepares no single state. "
            "Unroll its loops, or give each branch as a circuit with its weight."
        )
    if isinstance(operation, PauliEvolutionGate):
        _check_evolution(operation)
    if operation.name == "hamiltonian" and operation.is_parameterized():
        raise ValueError("A HamiltonianGate has no gates until its time is bound. Bind it.")


def _check_evolution(gate: PauliEvolutionGate) -> None:
    """Refuse an evolution that Qiskit simulates exactly, but runs as one Trotter step."""
    if type(gate.synthesis) is not LieTrotter or gate.synthesis.reps > 1:
        return
    parts = gate.operator if isinstance(gate.operator, list) else [gate.operator]
    terms = sum(
        part if isinstance(part, SparsePauliOp) else SparsePauliOp.from_sparse_observable(part)
        for part in parts
    )
    if len(SparsePauliOp(terms).group_commuting()) > 1:
        raise ValueError(
            "A PauliEvolutionGate whose terms do not commute has two meanings. For the exact "
            "evolution, use UnitaryGate(gate.to_matrix()); for Trotter steps, circuit.decompose()."
        )
