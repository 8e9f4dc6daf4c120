"""A Clifford circuit's Born distribution, from Qiskit's stabilizer tableau.

Measurements are deferred: a measured qubit that is used again is first copied to a new wire, a
reset takes a new wire, and a Pauli under a parity condition is a controlled Pauli.
"""

import math
from collections.abc import Sequence
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction

from qswap._internal.arguments import MAX_QUBITS
from qswap._internal.walk import walk
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace, NotAffine
from qswap.clifford.conditions import Condition
from qswap.clifford.gates import GATES, PAULIS, as_qiskit, plain
from qswap.clifford.merging import Gate
from qswap.clifford.tableau import Tableaux

__all__ = ["NotAffine", "born_distribution", "support"]

# This wire stays in |0>, and stands for qubits that are not used and bits that are not written.
_ZERO_WIRE = 0
# The gates that rz is, up to a phase, after 0 to 3 quarter turns.
_QUARTER_TURNS = ("id", "s", "z", "sdg")
_PAULIS_AND_BARRIER = PAULIS | {"barrier"}


def born_distribution(circuit: Any) -> AffineSubspace:
    """Return the exact distribution of a Clifford circuit's classical bits.

    It is uniform on an affine subspace (Hinsche et al., arXiv:2110.05517, Lemma 12), which comes
    from the stabilizer tableau without any sampling.

    Args:
        circuit: Clifford gates, measurements, resets, and conditions that are constant, or are
            parities and govern only Pauli gates. If it measures nothing, every qubit is measured.
            It may be Qiskit's, transpiled at any level, or Stim's.

    Returns:
        The subspace. Bits that are never written read 0.

    Raises:
        TypeError: If `circuit` is no circuit.
        ValueError: If a gate is not Clifford, or a parameter is unbound.
        NotAffine: If the circuit has any other control flow.

    Examples:
        >>> from qiskit import QuantumCircuit
        >>> bell = QuantumCircuit(2)
        >>> _ = bell.h(0)
        >>> _ = bell.cx(0, 1)
        >>> qs.clifford.born_distribution(bell).checks
        [((0, 1), 0)]
    """
    return support(plain(as_qiskit(circuit)))


def support(circuit: QuantumCircuit) -> AffineSubspace:
    """Return the distribution of a circuit that `plain` gave."""
    clbits = range(circuit.num_clbits)
    deferred = DeferredCircuit()
    deferred.run(circuit, range(circuit.num_qubits), clbits)
    return deferred.distribution(clbits)


class DeferredCircuit:
    """A unitary circuit on wires, and which of them holds each qubit and each classical bit.

    `Faults` overrides `add_gate`, `ready_wire`, `measure` and `reset`, to note where a device can err.

    Attributes:
        measured_into: For each wire that was measured after its last gate, the bits it was read to.
        state: What the gates that were applied so far make.
        pending: Later gates, each as its name and its wires.
    """

    def __init__(self, most_wires: float = MAX_QUBITS) -> None:
        self.most_wires = most_wires
        self.num_wires = 1
        self.wire_of_qubit: dict[int, int] = {}
        self.wire_of_clbit: dict[int, int] = {}
        self.measured_into: dict[int, list[int]] = {}
        self.state = Tableaux()
        self.pending: list[Gate] = []

    def run(self, circuit: QuantumCircuit, qubits: Sequence[int], clbits: Sequence[int]) -> None:
        """Add a circuit, or a block of one, on the given qubits and classical bits."""
        for instruction, own_qubits, own_clbits in walk(circuit, qubits, clbits):
            name = instruction.name
            if name in GATES:
                self.add_gate(name, list(map(self.ready_wire, own_qubits)), own_qubits)
            elif name == "rz":
                self.add_gate(_gate_name(instruction), [self.ready_wire(own_qubits[0])])
            elif name == "measure":
                self.measure(own_qubits[0], own_clbits[0])
            elif name == "reset":
                self.reset(own_qubits[0])
            elif name == "if_else":
                operation = instruction.operation
                condition = Condition(operation.condition)
                read = [clbits[circuit.find_bit(bit).index] for bit in condition.bits]
                self._branch(condition, read, operation.blocks, own_qubits, own_clbits)
            elif name not in ("barrier", "delay"):
                raise NotAffine(f"it uses {name}")

    def add_gate(self, name: str, wires: list[int], qubits: Sequence[int] = ()) -> None:
        """Add a gate. If it is one of the circuit's own, `qubits` are those that it acts on."""
        self.pending.append((name, wires))

    def new_wire(self) -> int:
        """Return a wire that is in |0>."""
        if self.num_wires > self.most_wires:
            raise NotAffine(f"its qubits and measurements number over {MAX_QUBITS:,}")
        self.num_wires += 1
        return self.num_wires - 1

    def ready_wire(self, qubit: int) -> int:
        """Return a qubit's wire, ready for a gate."""
        wire = self.wire_of_qubit.get(qubit)
        if wire is None:
            wire = self.new_wire()
            self.wire_of_qubit[qubit] = wire
        elif wire in self.measured_into:
            record = self.new_wire()
            self.add_gate("cx", [wire, record])
            for clbit in self.measured_into.pop(wire):
                if self.wire_of_clbit[clbit] == wire:
                    self.wire_of_clbit[clbit] = record
        return wire

    def measure(self, qubit: int, clbit: int) -> None:
        """Let a classical bit stand for a qubit's wire."""
        wire = self.wire_of_qubit.get(qubit, _ZERO_WIRE)
        self.wire_of_clbit[clbit] = wire
        self.measured_into.setdefault(wire, []).append(clbit)

    def reset(self, qubit: int) -> None:
        """Let a qubit take a new wire when it is next used."""
        self.wire_of_qubit.pop(qubit, None)

    def _branch(
        self,
        condition: Condition,
        read: list[int],
        blocks: Sequence[QuantumCircuit],
        qubits: list[int],
        clbits: list[int],
    ) -> None:
        """Add an if and its else, whose condition reads the classical bits `read`."""
        only_paulis = all(_has_only_paulis(block) for block in blocks)
        if only_paulis and len(read) == 1:
            # Any condition on one bit is a parity, so the bit's distribution is not needed.
            offset = 0
            directions = [1]
        else:
            possible = self.distribution(read)
            offset = int(possible.offset, 2)
            directions = [int(row, 2) for row in possible.basis]
        # The basis is reduced, so a direction's lowest bit alone says whether it was taken.
        flipping = condition.flipped_by(offset, directions)
        controls = [read[f2.lowest_bit(direction)] for direction in flipping]
        if controls and not only_paulis:
            raise NotAffine("a random condition governs more than Pauli gates")

        # One branch runs while every control is 0. Each control that is 1 then undoes it and runs
        # the other, which for Paulis is to run both.
        if condition.holds(offset):
            self.run(blocks[0], qubits, clbits)
        elif len(blocks) > 1:
            self.run(blocks[1], qubits, clbits)
        if controls:
            for block in blocks:
                self._control_paulis(block, qubits, clbits, controls)

    def _control_paulis(
        self, block: QuantumCircuit, qubits: list[int], clbits: list[int], controls: list[int]
    ) -> None:
        """Add a block of Paulis once under the control of each classical bit."""
        for instruction, own_qubits, _ in walk(block, qubits, clbits):
            pauli = _gate_name(instruction)
            if pauli in ("id", "barrier"):
                continue
            target = self.ready_wire(own_qubits[0])
            for clbit in controls:
                control = self.wire_of_clbit.get(clbit, _ZERO_WIRE)
                self.add_gate(f"c{pauli}", [control, target])

    def distribution(self, clbits: Sequence[int]) -> AffineSubspace:
        """Return the distribution that some classical bits have now. None give a single 0."""
        self.state.apply(self.pending, self.num_wires)
        self.pending = []
        wires = [self.wire_of_clbit.get(clbit, _ZERO_WIRE) for clbit in clbits]
        return self.state.distribution(wires or [_ZERO_WIRE])


def _gate_name(instruction: CircuitInstruction) -> str:
    """Return an instruction's name, with rz as the named gate that it equals."""
    if instruction.name != "rz":
        return str(instruction.name)
    return _QUARTER_TURNS[round(instruction.params[0] / (math.pi / 2)) % 4]


def _has_only_paulis(block: QuantumCircuit) -> bool:
    return _PAULIS_AND_BARRIER.issuperset(map(_gate_name, block.data))
