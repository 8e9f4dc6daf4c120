"""A Clifford circuit's Born distribution, from Qiskit's stabilizer tableau.

Measurements are deferred: a measured qubit that is used again is first copied to a new wire, a
reset takes a new wire, and a Pauli under a parity condition is a controlled Pauli.
"""

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Clbit
from qiskit.circuit.classical import expr
from qiskit.quantum_info import Clifford

# This applies a gate in place; `Clifford.compose` takes twice as long for each.
from qiskit.quantum_info.operators.symplectic.clifford_circuits import _append_operation

from qswap._internal.arguments import MAX_QUBITS
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace
from qswap.clifford.gates import GATES, PAULIS, plain

_CONDITION_BITS = 12


class NotAffine(ValueError):
    """The circuit's distribution cannot be shown to be uniform on an affine subspace."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The circuit's distribution cannot be shown to be affine: {cause}. "
            "qswap.clifford.sample measures such circuits shot by shot."
        )


def born_distribution(circuit: QuantumCircuit) -> AffineSubspace:
    """Return the distribution of a Clifford circuit's classical bits.

    Bits that are never written read 0. A circuit without measurements has all its qubits measured.
    """
    return support(plain(circuit))


def support(circuit: QuantumCircuit) -> AffineSubspace:
    """Return the distribution of a circuit that `plain` gave."""
    wires = _Wires()
    wires.run(circuit, range(circuit.num_qubits), range(circuit.num_clbits))
    return wires.distribution(range(circuit.num_clbits))


class _Wires:
    """A unitary circuit on wires, and which of them holds each qubit and each classical bit."""

    def __init__(self) -> None:
        self.count = 1  # Wire 0 stays in |0>, and stands for bits that are not written.
        self.of_qubit: dict[int, int] = {}
        self.of_clbit: dict[int, int] = {}
        self.measured: dict[int, list[int]] = {}
        self.pending: list[tuple[str, list[int]]] = []
        self.table = np.eye(2, 3, dtype=bool)

    def _new(self) -> int:
        self.count += 1
        if self.count > MAX_QUBITS + 1:
            raise NotAffine(f"its qubits and measurements number over {MAX_QUBITS:,}")
        return self.count - 1

    def _wire(self, qubit: int) -> int:
        """Return a qubit's wire, ready for a gate."""
        wire = self.of_qubit.get(qubit) or self.of_qubit.setdefault(qubit, self._new())
        if wire in self.measured:
            copy = self._new()
            self.pending.append(("cx", [wire, copy]))
            for clbit in self.measured.pop(wire):
                if self.of_clbit[clbit] == wire:
                    self.of_clbit[clbit] = copy
        return wire

    def run(self, circuit: QuantumCircuit, qubits: Sequence[int], clbits: Sequence[int]) -> None:
        place = dict(zip([*circuit.qubits, *circuit.clbits], [*qubits, *clbits], strict=True))
        for step in circuit.data:
            name, own = step.name, [place[qubit] for qubit in step.qubits]
            if name in GATES:
                self.pending.append((name, [self._wire(qubit) for qubit in own]))
            elif name == "rz":
                self.pending.append((_as_named(step), [self._wire(own[0])]))
            elif name == "measure":
                wire, clbit = self.of_qubit.get(own[0], 0), place[step.clbits[0]]
                self.of_clbit[clbit] = wire
                self.measured.setdefault(wire, []).append(clbit)
            elif name == "reset":
                self.of_qubit.pop(own[0], None)
            elif name == "if_else":
                self._branch(step.operation, own, [place[c] for c in step.clbits], place)
            elif name not in ("barrier", "delay"):
                raise NotAffine(f"it uses {name}")

    def _branch(
        self, operation: Any, qubits: list[int], clbits: list[int], place: Mapping[Any, int]
    ) -> None:
        condition = operation.condition
        if isinstance(condition, tuple):
            target, wanted = condition
            parts = [target] if isinstance(target, Clbit) else list(target)
        else:
            targets = [variable.var for variable in expr.iter_vars(condition)]
            if not all(isinstance(t, Clbit) or hasattr(t, "size") for t in targets):
                raise NotAffine("a condition uses a classical variable")
            parts = [*{b: 0 for t in targets for b in ([t] if isinstance(t, Clbit) else t)}]

        def holds(word: int) -> int:
            if isinstance(condition, tuple):
                return int(word == int(wanted))
            return int(bool(_value(condition, {b: word >> i & 1 for i, b in enumerate(parts)})))

        steps = [[s for s in block.data if s.name != "barrier"] for block in operation.blocks]
        paulis = all(_as_named(step) in PAULIS for some in steps for step in some)
        bits = [place[part] for part in parts]
        if paulis and len(bits) == 1:
            origin, directions = 0, [1]
        else:
            known = self.distribution(bits or [-1])
            origin, directions = int(known.offset, 2), [int(row, 2) for row in known.basis]
        if len(directions) > _CONDITION_BITS:
            raise NotAffine(f"a condition reads over {_CONDITION_BITS} random bits")
        # On the values that its bits can take, the condition must be a constant plus a parity.
        truths, controls = {origin: holds(origin)}, []
        for direction in directions:
            flips = holds(origin ^ direction) ^ truths[origin]
            truths |= {word ^ direction: truth ^ flips for word, truth in truths.items()}
            controls += [bits[(direction & -direction).bit_length() - 1]] * flips
        if any(holds(word) != truth for word, truth in truths.items()):
            raise NotAffine("a condition is no parity of its bits")
        if controls and not paulis:
            raise NotAffine("a random condition governs more than Pauli gates")
        for block in operation.blocks[1 - truths[origin] :][:1]:
            self.run(block, qubits, clbits)
        for block, some in zip(operation.blocks, steps, strict=True):
            inner = dict(zip(block.qubits, qubits, strict=True))
            for step in (step for step in some if controls and _as_named(step) != "id"):
                wire = self._wire(inner[step.qubits[0]])
                self.pending += [
                    ("c" + _as_named(step), [self.of_clbit.get(c, 0), wire]) for c in controls
                ]

    def _tableau(self) -> Clifford:
        """Apply the pending gates. Gates act on columns, so those are kept contiguous."""
        n, old = self.count, len(self.table) // 2
        if n > old:
            table, kept = np.eye(2 * n, 2 * n + 1, dtype=bool, order="F"), np.r_[:old, n : n + old]
            table[np.ix_(kept, np.append(kept, 2 * n))] = self.table
            self.table = table
        clifford = Clifford(self.table, validate=False, copy=False)
        for name, wires in self.pending:
            _append_operation(clifford, name, wires)
        self.pending, self.table = [], clifford.tableau
        return clifford

    def distribution(self, clbits: Sequence[int]) -> AffineSubspace:
        """Return the distribution that some classical bits have now."""
        state, n, size = self._tableau(), self.count, len(clbits)
        wires = [self.of_clbit.get(clbit, 0) for clbit in clbits]
        basis, pivots = f2.row_reduce(f2.pack(state.stab_x[:, wires]))
        checks, own = f2.null_space(basis, pivots, size)
        # Each check is a product of Zs, and so of the stabilizers whose destabilizers it flips.
        factors = f2.unpack(f2.multiply(checks, f2.pack(state.destab_x[:, wires].T)), n)
        used = np.flatnonzero(factors.any(0))
        x, z, factors = state.stab_x[used], state.stab_z[used], f2.pack(factors[:, used])
        swaps = f2.unpack(f2.multiply(f2.pack(z), f2.pack(x.T)), len(used))
        swaps = factors & f2.multiply(factors, f2.pack(np.triu(swaps, 1)))
        turns = (np.count_nonzero(x & z, axis=1) + 2 * state.stab_phase[used]) % 4
        low, high = (np.bitwise_count(factors & f2.pack(turns[None] & b)).sum(1) for b in (1, 2))
        offset = np.zeros((1, size), bool)
        offset[0, own] = (low // 2 + high + np.bitwise_count(swaps).sum(1)) % 2
        return AffineSubspace._of(size, f2.pack(offset)[0], basis)


def _as_named(step: Any) -> str:
    if step.name != "rz":
        return str(step.name)
    return ("id", "s", "z", "sdg")[round(step.params[0] / (math.pi / 2)) % 4]


_BINARY = {
    "BIT_AND": operator.and_,
    "BIT_OR": operator.or_,
    "BIT_XOR": operator.xor,
    "LOGIC_AND": operator.and_,
    "LOGIC_OR": operator.or_,
    "EQUAL": operator.eq,
    "NOT_EQUAL": operator.ne,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
}


def _value(node: Any, bits: Mapping[Any, int]) -> int:
    """Evaluate a classical expression."""
    width = getattr(node.type, "width", 1)
    if isinstance(node, expr.Var):
        parts = [node.var] if isinstance(node.var, Clbit) else node.var
        return sum(bits[part] << place for place, part in enumerate(parts))
    if isinstance(node, expr.Value):
        return int(node.value)
    if isinstance(node, expr.Index):
        return _value(node.target, bits) >> _value(node.index, bits) & 1
    if isinstance(node, expr.Cast):
        value = _value(node.operand, bits)
        return value % 2**width if hasattr(node.type, "width") else int(bool(value))
    if isinstance(node, expr.Unary) and node.op.name in ("BIT_NOT", "LOGIC_NOT"):
        return int(~_value(node.operand, bits) % 2**width)
    if isinstance(node, expr.Binary) and node.op.name in _BINARY:
        return int(_BINARY[node.op.name](_value(node.left, bits), _value(node.right, bits)))
    raise NotAffine("a condition uses arithmetic")
