"""Uniformly random Clifford circuits. Qiskit's `random_clifford` has only 100,000 outcomes."""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import UnitaryGate, get_standard_gate_name_mapping
from qiskit.quantum_info import Clifford

from qswap._internal.arguments import MAX_QUBITS, Seed, generator, whole

MAX_BRICKS = 10**6
MAX_GLOBAL_QUBITS = 1000
Word = tuple[tuple[str, tuple[int, ...]], ...]


def brick_places(num_qubits: int, depth: int) -> Iterator[int]:
    """Yield each brick's lower qubit. Layers start at qubits 0 and 1 in turn."""
    whole("depth", depth, 0, 2 * MAX_BRICKS // whole("num_qubits", num_qubits, 2, MAX_QUBITS))
    return (q for layer in range(depth) for q in range(layer % 2, num_qubits - 1, 2))


@cache
def two_qubit_cliffords() -> list[Word]:
    """List the 11,520 two-qubit Cliffords, each with the fewest CX gates."""
    # The 24 one-qubit Cliffords are a Pauli and a permutation of the axes.
    axes = ((), ("h",), ("s",), ("sx",), ("h", "s"), ("s", "h"))
    singles = [pauli + turn for pauli in ((), ("x",), ("y",), ("z",)) for turn in axes]
    cx, xc = ("cx", (0, 1)), ("cx", (1, 0))
    ends = [
        tuple((name, (q,)) for q, name in enumerate(names) if name)
        for names in product(("", "h", "sx"), ("", "h", "s"))
    ]
    cores: list[Word] = [(), (cx, xc, cx)]
    cores += [core + end for core in ((cx,), (cx, xc)) for end in ends]
    return [
        (*((name, (0,)) for name in first), *((name, (1,)) for name in second), *core)
        for first, second, core in product(singles, singles, cores)
    ]


def brickwork(num_qubits: int, depth: int, rng: Seed = None) -> QuantumCircuit:
    """Return `depth` layers of uniformly random two-qubit Cliffords on neighbouring qubits."""
    places = list(brick_places(num_qubits, depth))
    circuit, words = QuantumCircuit(int(num_qubits)), two_qubit_cliffords()
    gates, qubits = get_standard_gate_name_mapping(), list(circuit.qubits)
    for low, index in zip(places, generator(rng).integers(11_520, size=len(places)), strict=True):
        for name, own in words[index]:
            circuit._append(CircuitInstruction(gates[name], [qubits[low + q] for q in own]))
    return circuit


def random_clifford(num_qubits: int, rng: Seed = None) -> QuantumCircuit:
    """Return a circuit for a uniformly random Clifford on all the qubits."""
    n, rng = whole("num_qubits", num_qubits, 1, MAX_GLOBAL_QUBITS), generator(rng)
    # The images of X_i and Z_i are drawn in turn, from the Paulis that commute with all before.
    images, duals = np.zeros((2, 2 * n, 2 * n), np.float32)

    def commuting(count: int) -> np.ndarray:
        pauli = rng.integers(2, size=2 * n).astype(np.float32)
        return (pauli + (duals[:count] @ pauli % 2) @ images[:count]) % 2

    for count in range(0, 2 * n, 2):
        while not (x := commuting(count)).any():
            pass
        while not np.roll(x, n) @ (z := commuting(count)) % 2:
            pass
        images[count : count + 2], duals[count : count + 2] = (x, z), np.roll([z, x], n, axis=1)
    table = np.column_stack([np.vstack([images[::2], images[1::2]]), rng.integers(2, size=2 * n)])
    return Clifford(table.astype(bool), validate=False).to_circuit()


def haar_brickwork(num_qubits: int, depth: int, rng: Seed = None) -> QuantumCircuit:
    """Return `brickwork`'s layout with Haar-random gates, for comparison."""
    places, rng = list(brick_places(num_qubits, depth)), generator(rng)
    q, r = np.linalg.qr(rng.normal(size=(len(places), 4, 8)).view(complex))
    circuit = QuantumCircuit(int(num_qubits))
    for low, gate in zip(places, q * np.sign(np.einsum("nii->ni", r))[:, None], strict=True):
        circuit.append(UnitaryGate(gate, check_input=False), [low, low + 1], copy=False)
    return circuit
