"""Users' circuits to `Preparation`s."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import CircuitInstruction, ControlFlowOp, Parameter, ParameterExpression
from qiskit.circuit.library import Initialize, PauliEvolutionGate, StatePreparation, UnitaryGate
from qiskit.quantum_info import SparsePauliOp
from qiskit.synthesis import LieTrotter

from qswap._internal.arguments import MAX_QUBITS, ComplexArray, FloatArray, whole
from qswap.ensembles.preparation import Builder, Preparation, matrix
from qswap.ensembles.synthesis import prepare

_HADAMARD = np.array([[1, 1], [1, -1]], complex) / np.sqrt(2)


def _u(theta: Any, phi: Any, lam: Any) -> ComplexArray:
    cos, sin = np.cos(theta / 2), np.sin(theta / 2)
    return matrix(
        cos, -np.exp(1j * lam) * sin, np.exp(1j * phi) * sin, np.exp(1j * (phi + lam)) * cos
    )


_ROTATIONS: dict[str, Callable[..., ComplexArray]] = {
    "u": _u,
    "p": lambda angle: matrix(1, 0, 0, np.exp(1j * angle)),
    "rx": lambda angle: _u(angle, -np.pi / 2, np.pi / 2),
    "ry": lambda angle: _u(angle, 0, 0),
    "rz": lambda angle: matrix(np.exp(-0.5j * angle), 0, 0, np.exp(0.5j * angle)),
}


def lower(circuit: QuantumCircuit, values: FloatArray) -> Preparation:
    """Reduce a circuit, with one row of `values` a state, to one-qubit gates and CZs.

    Final measurements, barriers, delays and resets of unused qubits are dropped. Anything else
    that is not unitary is an error, since the circuit would then prepare no single state.
    """
    num_qubits = whole("A circuit's number of qubits", circuit.num_qubits, 1, MAX_QUBITS)
    # A transpiled circuit leaves its qubits in other places, and may have idle ones beside them.
    places = circuit.layout.final_index_layout() if circuit.layout else range(num_qubits)
    virtual = {place: qubit for qubit, place in enumerate(places)}
    walk = _Walk(len(places), list(circuit.parameters), values)
    walk.circuit(circuit, [virtual.get(place, -1) for place in range(num_qubits)])
    preparation = walk.builder.finish()
    if not np.isfinite(preparation.gates).all():
        raise ValueError("A gate has an angle that is NaN or infinite.")
    return preparation


class _Walk:
    def __init__(self, num_qubits: int, parameters: list[Parameter], values: FloatArray) -> None:
        self.builder = Builder(num_qubits, len(values))
        self._known: dict[Any, Any] = dict(zip(parameters, values.T, strict=True))
        self._used: set[int] = set()
        self._measured: set[int] = set()

    def circuit(self, circuit: QuantumCircuit, qubits: Sequence[int]) -> None:
        place = dict(zip(circuit.qubits, qubits, strict=True))
        if circuit.global_phase != 0:
            phase = np.exp(1j * self._angle(circuit.global_phase))
            self.builder.rotate(0, matrix(phase, 0, 0, phase))
        for instruction in circuit.data:
            self._step(instruction, [place[qubit] for qubit in instruction.qubits])

    def _step(self, instruction: CircuitInstruction, qubits: list[int]) -> None:
        name = instruction.name
        # A custom gate may bear a standard gate's name, so a name alone is never trusted.
        standard = instruction.is_standard_gate()
        definition = None if standard else self._other(instruction.operation, qubits)
        if not standard:
            if definition is not None:
                self.circuit(definition, qubits)
            return
        self._use(name, qubits)
        if len(qubits) == 1 and not instruction.is_parameterized():
            self.builder.rotate(qubits[0], instruction.matrix)
        elif name in _ROTATIONS:
            self.builder.rotate(qubits[0], _ROTATIONS[name](*map(self._angle, instruction.params)))
        elif name == "cz":
            self.builder.cz(*qubits)
        elif name == "cx":
            self.builder.rotate(qubits[1], _HADAMARD)
            self.builder.cz(*qubits)
            self.builder.rotate(qubits[1], _HADAMARD)
        else:
            self.circuit(instruction.operation.definition, qubits)

    def _other(self, operation: Any, qubits: list[int]) -> QuantumCircuit | None:
        """Apply an operation that is no standard gate, or return the circuit that defines it."""
        fresh = self._used.isdisjoint(qubits)
        if isinstance(operation, ControlFlowOp):
            raise ValueError(
                f"A circuit with control flow ({operation.name}) prepares no single state. "
                "Unroll its loops, or give each branch as a circuit with its weight."
            )
        if isinstance(operation, PauliEvolutionGate):
            _check_evolution(operation)
        if isinstance(operation, Initialize | StatePreparation) and fresh:
            amplitudes = operation.params
            forward = operation.name != "state_preparation_dg"
            if forward and len(amplitudes) == 2 ** len(qubits):
                self._use(operation.name, qubits)
                state = np.array([amplitudes], complex)
                prepare(self.builder, state / np.linalg.norm(state), qubits)
                return None
        if isinstance(operation, UnitaryGate) and len(qubits) == 1:
            self._use(operation.name, qubits)
            self.builder.rotate(qubits[0], operation.to_matrix())
        elif operation.name == "hamiltonian" and operation.is_parameterized():
            raise ValueError("A HamiltonianGate has no gates until its time is bound. Bind it.")
        elif (definition := getattr(operation, "definition", None)) is not None:
            return definition
        elif operation.name == "measure":
            self._measured.update(qubits)
        elif operation.name == "reset":
            if not fresh:
                raise ValueError(
                    f"Qubit {qubits[0]} is reset after use, which can leave a mixed state. "
                    "Remove the reset, or use Ensemble.from_density_matrices."
                )
        elif operation.name not in ("barrier", "delay", "save_statevector"):
            return _synthesized(operation)
        return None

    def _use(self, name: str, qubits: list[int]) -> None:
        if -1 in qubits:
            raise ValueError(
                "The transpiler routed this circuit through spare qubits. "
                "Give it as it was before transpiling."
            )
        if early := self._measured.intersection(qubits):
            raise ValueError(
                f"Gate {name} acts on qubit {min(early)} after it is measured, so the circuit "
                "prepares no single state. Only final measurements are allowed."
            )
        self._used.update(qubits)

    def _angle(self, angle: Any) -> Any:
        """Return an angle's value: a number, or one for each state."""
        if not isinstance(angle, ParameterExpression) or not angle.parameters:
            return float(angle)
        if angle not in self._known:
            parameters = list(angle.parameters)
            rows = zip(*(self._known[p].tolist() for p in parameters), strict=True)
            bound = [angle.bind_all(dict(zip(parameters, row, strict=True))) for row in rows]
            if np.iscomplexobj(bound):
                raise ValueError(f"The angle {angle} is not real for some row of values.")
            self._known[angle] = np.array(bound, float)
        return self._known[angle]


def _check_evolution(gate: PauliEvolutionGate) -> None:
    """Refuse an evolution that Qiskit simulates exactly, but runs as one Trotter step."""
    if type(gate.synthesis) is not LieTrotter or gate.synthesis.reps > 1:
        return
    parts = gate.operator if isinstance(gate.operator, list) else [gate.operator]
    terms = sum(
        p if isinstance(p, SparsePauliOp) else SparsePauliOp.from_sparse_observable(p)
        for p in parts
    )
    if len(SparsePauliOp(terms).group_commuting()) > 1:
        raise ValueError(
            "A PauliEvolutionGate whose terms do not commute has two meanings. For the exact "
            "evolution, use UnitaryGate(gate.to_matrix()); for Trotter steps, circuit.decompose()."
        )


def _synthesized(operation: Any) -> QuantumCircuit:
    """Return gates for an abstract operation, such as a Clifford or an annotated gate."""
    refusal = f"The operation {operation.name} has no definition in terms of gates."
    if hasattr(operation, "definition") and operation.name != "permutation":
        raise ValueError(refusal)
    circuit = QuantumCircuit(operation.num_qubits)
    circuit.append(operation, circuit.qubits)
    return transpile(
        circuit, basis_gates=["u", "cx"], optimization_level=0, qubits_initially_zero=False
    )
