"""Twirled circuits, as rows of angles for one template.

Before each CZ and each measurement, a qubit has one free gate. That gate undoes the Pauli which the
qubit carries, does whatever the circuit does there, and adds a new random Pauli. A CZ turns Paulis
into Paulis, and a measurement turns one into a known flip of its bit. So every row means the same
circuit, and on average the errors of its CZs and its readout are Pauli errors.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ParameterVector

from qswap._internal.arguments import BoolArray, ComplexArray, FloatArray
from qswap._internal.walk import walk
from qswap.ensembles.preparation import euler_angles, u_gate

# Bit 0 of a Pauli's index says whether it has an X, and bit 1 whether it has a Z.
_PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[1, 0], [0, -1]], [[0, -1], [1, 0]]])
_X_BIT = 1


class _FreeGate(NamedTuple):
    """The one-qubit gates between two other operations of a qubit, run as RZ SX RZ SX RZ.

    Attributes:
        qubit: The qubit.
        gates: The U gates that it stands for.
        on_zero: Whether the qubit is still in |0>, which makes the first RZ needless.
        measured: Whether a measurement follows, which makes the last one needless.
    """

    qubit: int
    gates: list[CircuitInstruction]
    on_zero: bool
    measured: bool

    @property
    def rotations(self) -> range:
        """Which of the three RZs it has."""
        return range(1 if self.on_zero else 0, 2 if self.measured else 3)


class _Fixed(NamedTuple):
    """A CZ, a measurement or a reset."""

    instruction: CircuitInstruction
    qubits: list[int]
    clbits: list[int]


class Twirled(NamedTuple):
    """For each row, the template's angles, and which classical bits then read inverted."""

    values: FloatArray
    flips: BoolArray


class Frames:
    """The template that twirls a circuit, and its rows.

    Args:
        circuit: U gates, CZs, measurements and resets. A U gate's angles are all numbers, or are
            all elements of one ParameterVector.
    """

    def __init__(self, circuit: QuantumCircuit) -> None:
        self._circuit = circuit
        self._steps = list(_steps(circuit))
        free = (step for step in self._steps if isinstance(step, _FreeGate))
        self.num_parameters = sum(len(step.rotations) for step in free)

    def template(self) -> QuantumCircuit:
        """Return the circuit in RZ, SX and CZ gates, with the angle of each RZ as a parameter."""
        template = self._circuit.copy_empty_like()
        template.global_phase = 0
        angles = iter(ParameterVector("angle", self.num_parameters))
        for step in self._steps:
            if isinstance(step, _Fixed):
                template.append(step.instruction)
                continue
            for position in range(3):
                if position:
                    template.sx(step.qubit)
                if position in step.rotations:
                    template.rz(next(angles), step.qubit)
        return template

    def rows(self, values: FloatArray, rng: np.random.Generator | None) -> Twirled:
        """Twirl the circuit afresh for each row of its own parameters' values.

        Args:
            values: A column for each element of the circuit's ParameterVector.
            rng: What draws the Paulis; None for no twirl.

        Returns:
            The template's rows.
        """
        count = len(values)
        angles = np.empty((count, self.num_parameters), order="F")
        flips = np.zeros((count, self._circuit.num_clbits), bool)
        identity: np.ndarray = np.zeros(count, np.uint8)
        carried = [identity] * self._circuit.num_qubits
        column = 0
        for step in self._steps:
            if isinstance(step, _FreeGate):
                added = identity if rng is None else rng.integers(4, size=count, dtype=np.uint8)
                own = _angles(_product(step.gates, values), carried[step.qubit], added)
                angles[:, column : column + len(step.rotations)] = own[:, step.rotations]
                column += len(step.rotations)
                carried[step.qubit] = added
            elif step.instruction.name == "cz":
                first, second = (carried[qubit] for qubit in step.qubits)
                # An X on either qubit leaves a CZ with a Z on the other.
                carried[step.qubits[0]] = first ^ (second & _X_BIT) << 1
                carried[step.qubits[1]] = second ^ (first & _X_BIT) << 1
            elif step.instruction.name == "measure":
                flips[:, step.clbits[0]] = carried[step.qubits[0]] & _X_BIT
            else:
                carried[step.qubits[0]] = identity
        return Twirled(np.ascontiguousarray(angles), flips)


def _steps(circuit: QuantumCircuit) -> Iterator[_FreeGate | _Fixed]:
    """Gather each run of U gates. Those that no measurement can feel are left out."""
    pending: list[list[CircuitInstruction]] = [[] for _ in circuit.qubits]
    used: set[int] = set()
    for instruction, qubits, clbits in walk(circuit):
        name = instruction.name
        if name == "u":
            pending[qubits[0]].append(instruction)
        elif name in ("cz", "measure"):
            for qubit in qubits:
                yield _FreeGate(qubit, pending[qubit], qubit not in used, name == "measure")
                pending[qubit] = []
            used.update(qubits)
            yield _Fixed(instruction, qubits, clbits)
        elif name == "reset":
            pending[qubits[0]] = []
            used.discard(qubits[0])
            yield _Fixed(instruction, qubits, clbits)
        elif name != "barrier":
            raise ValueError(f"A circuit with {name} cannot be twirled. Pass twirl=False.")


def _product(gates: list[CircuitInstruction], values: FloatArray) -> ComplexArray:
    """Return what some U gates do in turn: one matrix, or one for each row."""
    product = np.eye(2, dtype=complex)
    for gate in gates:
        if gate.is_parameterized():
            product = _times(u_gate(*(values[:, angle.index] for angle in gate.params)), product)
        else:
            product = _times(gate.matrix, product)
    return product


def _times(left: ComplexArray, right: ComplexArray) -> ComplexArray:
    """Multiply stacks of 2 x 2 matrices, several times as fast as `@` does."""
    return left[..., :, :1] * right[..., :1, :] + left[..., :, 1:] * right[..., 1:, :]


def _angles(gate: ComplexArray, carried: np.ndarray, added: np.ndarray) -> FloatArray:
    """Return for each row the three RZ angles of a gate that lies between two Paulis."""
    if gate.ndim == 2:
        table = _rz_angles(_PAULIS[:, None] @ gate @ _PAULIS)
        return table[added, carried]
    return _rz_angles(_times(_PAULIS[added], _times(gate, _PAULIS[carried])))


def _rz_angles(gates: ComplexArray) -> FloatArray:
    """Up to a phase, U(theta, phi, lambda) is RZ(phi + pi) SX RZ(theta + pi) SX RZ(lambda)."""
    theta, phi, lam = np.moveaxis(euler_angles(gates), -1, 0)
    return np.stack([lam, theta + np.pi, phi + np.pi], -1)
