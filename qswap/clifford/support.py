"""A Clifford circuit's Born distribution, from Qiskit's stabilizer tableau.

Measurements are deferred: a measured qubit that is used again is first copied to a new wire, a
reset takes a new wire, and a Pauli under a parity condition is a controlled Pauli.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.quantum_info import Clifford

from qswap._internal.arguments import MAX_QUBITS, BoolArray, IntArray
from qswap._internal.private_api import apply_gates
from qswap._internal.walk import walk
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace, NotAffine
from qswap.clifford.conditions import Condition
from qswap.clifford.gates import GATES, PAULIS, as_qiskit, plain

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

    Attributes:
        measured_into: For each wire that was measured after its last gate, the bits it was read to.
        tableau: The gates applied so far.
        pending: Later gates, each as its name and its wires.
    """

    def __init__(self, most_wires: float = MAX_QUBITS) -> None:
        self.most_wires = most_wires
        self.num_wires = 1
        self.wire_of_qubit: dict[int, int] = {}
        self.wire_of_clbit: dict[int, int] = {}
        self.measured_into: dict[int, list[int]] = {}
        self.tableau = _identity(self.num_wires)
        self.pending: list[tuple[str, list[int]]] = []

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
                self.wire_of_qubit.pop(own_qubits[0], None)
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

    def _clifford(self) -> Clifford:
        """Apply the pending gates, and return the whole circuit's tableau."""
        n = self.num_wires
        old = len(self.tableau) // 2
        if n > old:
            rows = np.r_[:old, n : n + old]
            wider = _identity(n)
            wider[np.ix_(rows, np.append(rows, 2 * n))] = self.tableau
            self.tableau = wider
        clifford = Clifford(self.tableau, validate=False, copy=False)
        apply_gates(clifford, self.pending)
        self.tableau = clifford.tableau
        self.pending = []
        return clifford

    def distribution(self, clbits: Sequence[int]) -> AffineSubspace:
        """Return the distribution that some classical bits have now. None give a single 0."""
        clifford = self._clifford()
        wires = [self.wire_of_clbit.get(clbit, _ZERO_WIRE) for clbit in clbits] or [_ZERO_WIRE]
        # The stabilizers' X parts lead from one outcome to all the others.
        basis, pivots = f2.row_reduce(f2.pack(clifford.stab_x[:, wires]))
        checks, own_bits = f2.null_space(basis, pivots, len(wires))
        # Each check is a product of Zs, and so of the stabilizers whose destabilizers it flips.
        factors = f2.multiply(checks, f2.pack(clifford.destab_x[:, wires].T))
        outcome = np.zeros((1, len(wires)), bool)
        outcome[0, own_bits] = _sign_bits(clifford, f2.unpack(factors, self.num_wires))
        return AffineSubspace._spanned(len(wires), f2.pack(outcome)[0], basis)


def _identity(num_wires: int) -> BoolArray:
    """Return the empty circuit's tableau. Gates act on columns, so those are kept contiguous."""
    return np.eye(2 * num_wires, 2 * num_wires + 1, dtype=bool, order="F")


def _sign_bits(clifford: Clifford, factors: BoolArray) -> IntArray:
    """Return the signs of products of stabilizers that have no X part.

    Each stabilizer is i^k X^x Z^z. A product gathers those powers of i, and a factor -1 each time
    that an X is moved past a Z on the same wire.

    Args:
        clifford: The tableau.
        factors: For each product, a row that says which stabilizers it has.

    Returns:
        For each product, 1 if it is minus a string of Zs, and 0 if it is plus.
    """
    used = np.flatnonzero(factors.any(0))
    x = clifford.stab_x[used]
    z = clifford.stab_z[used]
    chosen = f2.pack(factors[:, used])

    def count_chosen(among: f2.Words) -> IntArray:
        return np.bitwise_count(chosen & among).sum(1)

    # Y is i X Z, and the tableau's own sign is i^2.
    powers = (np.count_nonzero(x & z, axis=1) + 2 * clifford.stab_phase[used]) % 4
    factors_of_i = count_chosen(f2.pack(powers[None] & 1))
    factors_of_minus_one = count_chosen(f2.pack(powers[None] & 2))
    z_meets_x = f2.unpack(f2.multiply(f2.pack(z), f2.pack(x.T)), len(used))
    exchanges = count_chosen(f2.multiply(chosen, f2.pack(np.triu(z_meets_x, 1))))
    return (factors_of_i // 2 + factors_of_minus_one + exchanges) % 2


def _gate_name(instruction: CircuitInstruction) -> str:
    """Return an instruction's name, with rz as the named gate that it equals."""
    if instruction.name != "rz":
        return str(instruction.name)
    return _QUARTER_TURNS[round(instruction.params[0] / (math.pi / 2)) % 4]


def _has_only_paulis(block: QuantumCircuit) -> bool:
    return _PAULIS_AND_BARRIER.issuperset(map(_gate_name, block.data))
