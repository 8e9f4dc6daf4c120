"""The layered circuit that models train, described once for Qiskit, NumPy and JAX."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import ComplexArray, FloatArray
from qswap._internal.operators import PAULI_OF_ROTATION

# Each layer turns every qubit by these in order, and then applies a CZ to each of `Ansatz.pairs`.
ROTATIONS = ("rx", "ry")

# These are named here, and not beside the optimiser loop, so that checking a name needs no JAX.
OPTIMIZERS = ("lbfgs", "adam")

# Up to this width a layer's rotations are one small matrix. Beyond it they are two, on the low and
# on the high qubits, which hold about 2^n entries each where one would hold 4^n.
_MAX_QUBITS_IN_ONE_MATRIX = 4


def _python_scan(step: Callable[..., Any], state: Any, layers: tuple[Any, ...]) -> tuple[Any, None]:
    """Do what `jax.lax.scan` does, with a plain loop."""
    for layer in zip(*layers, strict=True):
        state, _ = step(state, layer)
    return state, None


@dataclass(frozen=True)
class Ansatz:
    """Layers of rotations and CZs on a line of qubits.

    A layer applies RX and then RY to each qubit, and then CZ to each pair of neighbours. This is
    the denoising circuit of Zhang, Xu, Chen and Zhuang (arXiv:2310.05866).

    Attributes:
        num_qubits: The circuit's width, with any ancillas.
        layers: The number of layers.

    Examples:
        >>> from qiskit.quantum_info import Statevector
        >>> from qswap.variational.ansatz import Ansatz
        >>> ansatz = Ansatz(num_qubits=3, layers=2)
        >>> ansatz.shape, ansatz.pairs
        ((2, 3, 2), [(0, 1), (1, 2)])
        >>> angles = np.random.default_rng(0).normal(size=ansatz.shape)
        >>> state = ansatz.columns(angles, 1)[:, 0]
        >>> np.allclose(state, Statevector(ansatz.circuit(angles)).data)
        True
    """

    num_qubits: int
    layers: int

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of the angles: layer, qubit, rotation."""
        return self.layers, self.num_qubits, len(ROTATIONS)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The neighbours, in two rounds that each run at once."""
        even = [(qubit, qubit + 1) for qubit in range(0, self.num_qubits - 1, 2)]
        odd = [(qubit, qubit + 1) for qubit in range(1, self.num_qubits - 1, 2)]
        return even + odd

    def circuit(self, angles: FloatArray) -> QuantumCircuit:
        """Return the gates for Qiskit.

        Args:
            angles: The rotations' angles in radians, as an array of shape `shape`.

        Returns:
            A circuit on `num_qubits` qubits, without measurements.
        """
        circuit = QuantumCircuit(self.num_qubits)
        for layer in angles.tolist():
            for qubit, qubit_angles in enumerate(layer):
                for name, angle in zip(ROTATIONS, qubit_angles, strict=True):
                    getattr(circuit, name)(angle, qubit)
            for pair in self.pairs:
                circuit.cz(*pair)
        return circuit

    def columns(
        self, angles: Any, count: int, xp: Any = np, scan: Any = _python_scan
    ) -> ComplexArray:
        """Return the first columns of the unitary: what it makes of the lowest basis states.

        Qubit 0 is the lowest bit, as in Qiskit. So the first 2^m columns are the isometry on the
        lowest m qubits, with all others starting in |0>.

        Args:
            angles: The rotations' angles in radians, as an array of shape `shape`.
            count: The number of columns.
            xp: The array library: NumPy, or `jax.numpy` for gradients.
            scan: The loop over layers: a plain one by default, and `jax.lax.scan` with JAX.

        Returns:
            An array of shape (2^num_qubits, count).
        """
        n = self.num_qubits
        num_low = n if n <= _MAX_QUBITS_IN_ONE_MATRIX else n // 2
        gates = _one_qubit_gates(angles, xp)
        cz_diagonal = self._cz_diagonal()[:, None]

        def apply_layer(state: Any, layer: tuple[Any, Any]) -> tuple[Any, None]:
            on_low, on_high = layer
            state = on_low @ state.reshape(-1, 2**num_low, count)
            if num_low < n:
                state = on_high @ state.reshape(2 ** (n - num_low), -1)
            return cz_diagonal * state.reshape(-1, count), None

        basis_states = xp.asarray(np.eye(2**n, count, dtype=complex))
        low_matrices = _tensor_product(gates, range(num_low), xp)
        high_matrices = _tensor_product(gates, range(num_low, n), xp)
        columns, _ = scan(apply_layer, basis_states, (low_matrices, high_matrices))
        return columns

    def _cz_diagonal(self) -> FloatArray:
        """Return the sign that a layer's CZs give each basis state."""
        basis = np.arange(2**self.num_qubits)
        signs = np.ones(len(basis))
        for first, second in self.pairs:
            both_are_one = (basis >> first) & (basis >> second) & 1
            signs *= 1 - 2 * both_are_one
        return signs


def _one_qubit_gates(angles: Any, xp: Any) -> Any:
    """Return the product of each qubit's rotations, with shape (layer, qubit, 2, 2)."""
    cos = xp.cos(angles / 2)[..., None, None]
    sin = xp.sin(angles / 2)[..., None, None]
    paulis = np.array([PAULI_OF_ROTATION[name] for name in ROTATIONS])
    rotations = cos * np.eye(2) - 1j * sin * paulis
    gates = rotations[:, :, 0]
    for index in range(1, len(ROTATIONS)):
        # This is rotation @ gates, in elementwise operations that JAX can fuse.
        gates = (rotations[:, :, index][..., None] * gates[..., None, :, :]).sum(-2)
    return gates


def _tensor_product(gates: Any, qubits: range, xp: Any) -> Any:
    """Return, for each layer, the Kronecker product of some qubits' gates."""
    layers = len(gates)
    product = xp.ones((layers, 1, 1))
    for qubit in qubits:
        product = gates[:, qubit, :, None, :, None] * product[:, None, :, None, :]
        product = product.reshape(layers, 2 * product.shape[2], -1)
    return product
