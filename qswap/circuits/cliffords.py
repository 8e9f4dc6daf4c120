"""Uniformly random Clifford circuits. Qiskit's `random_clifford` has only 100,000 outcomes."""

from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import UnitaryGate, get_standard_gate_name_mapping
from qiskit.quantum_info import Clifford

from qswap._internal.arguments import MAX_QUBITS, FloatArray, Seed, generator, whole
from qswap._internal.private_api import append_unchecked

# Cost limits. A brick has about seven gates, and a Clifford on n qubits about n^2.
MAX_BRICKS = 10**6
MAX_GLOBAL_QUBITS = 1000

# Gates in order, each as its name and its qubits.
Word = tuple[tuple[str, tuple[int, ...]], ...]


def brick_places(num_qubits: int, depth: int) -> Iterator[int]:
    """Yield each brick's lower qubit. Layers start at qubits 0 and 1 in turn."""
    n = whole("num_qubits", num_qubits, 2, MAX_QUBITS)
    layers = whole("depth", depth, 0, 2 * MAX_BRICKS // n)
    return (low for layer in range(layers) for low in range(layer % 2, n - 1, 2))


def _on_each(first: tuple[str, ...], second: tuple[str, ...]) -> Word:
    """Return one-qubit gates on qubit 0, and others on qubit 1."""
    return (*((name, (0,)) for name in first), *((name, (1,)) for name in second))


@cache
def two_qubit_cliffords() -> list[Word]:
    """List the 11,520 two-qubit Cliffords, each with the fewest CX gates."""
    # The 24 one-qubit Cliffords are a Pauli and a permutation of the axes.
    paulis = [(), ("x",), ("y",), ("z",)]
    permutations = [(), ("h",), ("s",), ("sx",), ("h", "s"), ("s", "h")]
    singles = [pauli + permutation for pauli, permutation in product(paulis, permutations)]
    # After one on each qubit comes one of 20 words: none, a SWAP, nine like CX, nine like iSWAP.
    cx = ("cx", (0, 1))
    xc = ("cx", (1, 0))
    ends = [_on_each(*pair) for pair in product([(), ("h",), ("sx",)], [(), ("h",), ("s",)])]
    entanglers: list[Word] = [(), (cx, xc, cx)]
    entanglers += [(cx, *end) for end in ends]
    entanglers += [(cx, xc, *end) for end in ends]
    starts = [_on_each(first, second) for first, second in product(singles, singles)]
    return [start + entangler for start, entangler in product(starts, entanglers)]


def brickwork(num_qubits: int, depth: int, rng: Seed = None) -> QuantumCircuit:
    """Return layers of uniformly random two-qubit Cliffords on neighbouring qubits.

    These are the local random Clifford circuits of Hinsche et al., arXiv:2110.05517.

    Args:
        num_qubits: The length of the line, at least 2.
        depth: The number of layers, which start at qubits 0 and 1 in turn.
        rng: A seed or a NumPy Generator.

    Returns:
        A circuit of one-qubit Clifford gates and CX, without measurements.

    Raises:
        ValueError: If the size is out of range, as it is beyond a million bricks.

    Examples:
        >>> circuit = qs.clifford.brickwork(6, depth=3, rng=0)
        >>> circuit.num_qubits, circuit == qs.clifford.brickwork(6, depth=3, rng=0)
        (6, True)
    """
    places = list(brick_places(num_qubits, depth))
    words = two_qubit_cliffords()
    choices = generator(rng).integers(len(words), size=len(places))
    gates = get_standard_gate_name_mapping()
    circuit = QuantumCircuit(int(num_qubits))
    qubits = list(circuit.qubits)
    for place, choice in zip(places, choices.tolist(), strict=True):
        low, high = qubits[place : place + 2]
        wires = {(0,): (low,), (1,): (high,), (0, 1): (low, high), (1, 0): (high, low)}
        for name, own in words[choice]:
            append_unchecked(circuit, CircuitInstruction(gates[name], wires[own]))
    return circuit


def random_clifford(num_qubits: int, rng: Seed = None) -> QuantumCircuit:
    """Return a circuit for a uniformly random Clifford on all the qubits.

    Args:
        num_qubits: From 1 to 1,000.
        rng: A seed or a NumPy Generator.

    Returns:
        A circuit of Clifford gates, without measurements.

    Raises:
        ValueError: If `num_qubits` is out of range.

    Examples:
        >>> circuit = qs.clifford.random_clifford(5, rng=0)
        >>> qs.clifford.born_distribution(circuit).num_bits
        5
    """
    n = whole("num_qubits", num_qubits, 1, MAX_GLOBAL_QUBITS)
    rng = generator(rng)
    images = _random_symplectic(n, rng)
    signs = rng.integers(2, size=2 * n)
    tableau = np.column_stack([np.vstack([images[::2], images[1::2]]), signs])
    return Clifford(tableau.astype(bool), validate=False).to_circuit()


def _random_symplectic(n: int, rng: np.random.Generator) -> FloatArray:
    """Return the images of X_0, Z_0, X_1, Z_1 and so on, each as its X bits and then its Z bits."""
    # Floats, so that BLAS does the products.
    images = np.zeros((2 * n, 2 * n), np.float32)
    # Row i gives a Pauli's symplectic product with the partner of image i, and so its part along i.
    duals = np.zeros_like(images)

    def commuting_pauli(count: int) -> FloatArray:
        """Draw uniformly from the Paulis that commute with the first `count` images."""
        pauli = rng.integers(2, size=2 * n).astype(np.float32)
        parts = duals[:count] @ pauli % 2
        return (pauli + parts @ images[:count]) % 2

    for count in range(0, 2 * n, 2):
        # X goes to any of them but the identity, and Z to any that anticommutes with that.
        x = commuting_pauli(count)
        while not x.any():
            x = commuting_pauli(count)
        z = commuting_pauli(count)
        while np.roll(x, n) @ z % 2 == 0:
            z = commuting_pauli(count)
        images[count : count + 2] = x, z
        duals[count : count + 2] = np.roll([z, x], n, axis=1)
    return images


def haar_brickwork(num_qubits: int, depth: int, rng: Seed = None) -> QuantumCircuit:
    """Return the layout of `qswap.clifford.brickwork` with Haar-random gates, for comparison.

    Args:
        num_qubits: The length of the line, at least 2.
        depth: The number of layers, which start at qubits 0 and 1 in turn.
        rng: A seed or a NumPy Generator.

    Returns:
        A circuit of two-qubit unitaries, without measurements.

    Raises:
        ValueError: If the size is out of range, as it is beyond a million bricks.

    Examples:
        >>> dict(qs.circuits.haar_brickwork(4, depth=2, rng=0).count_ops())
        {'unitary': 3}
    """
    places = list(brick_places(num_qubits, depth))
    ginibre = generator(rng).normal(size=(len(places), 4, 8)).view(complex)
    # Q is Haar-random once the phases of R's diagonal are moved into it.
    q, r = np.linalg.qr(ginibre)
    unitaries = q * np.sign(np.einsum("nii->ni", r))[:, None]
    circuit = QuantumCircuit(int(num_qubits))
    for low, unitary in zip(places, unitaries, strict=True):
        circuit.append(UnitaryGate(unitary, check_input=False), [low, low + 1], copy=False)
    return circuit
