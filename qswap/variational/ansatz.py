"""The layered circuit that models train, described once for Qiskit, NumPy and JAX."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import ComplexArray, FloatArray

# Each layer turns every qubit by these in order, and then applies a CZ to each of `Ansatz.pairs`.
ROTATIONS = {"rx": np.array([[0, 1], [1, 0]]), "ry": np.array([[0, -1j], [1j, 0]])}

OPTIMIZERS = ("lbfgs", "adam")


def _loop(step: Callable[..., Any], state: Any, layers: tuple[Any, ...]) -> tuple[Any, None]:
    for layer in zip(*layers, strict=True):
        state, _ = step(state, layer)
    return state, None


@dataclass(frozen=True)
class Ansatz:
    """Layers of rotations and CZs on a line of qubits."""

    num_qubits: int
    layers: int

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of the angles: layer, qubit, rotation."""
        return self.layers, self.num_qubits, len(ROTATIONS)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The neighbours, in two rounds that each run at once."""
        return [(q, q + 1) for first in (0, 1) for q in range(first, self.num_qubits - 1, 2)]

    def circuit(self, angles: FloatArray) -> QuantumCircuit:
        """Return the gates for Qiskit."""
        circuit = QuantumCircuit(self.num_qubits)
        for layer in angles.tolist():
            for qubit, turns in enumerate(layer):
                for name, angle in zip(ROTATIONS, turns, strict=True):
                    getattr(circuit, name)(angle, qubit)
            for pair in self.pairs:
                circuit.cz(*pair)
        return circuit

    def columns(self, angles: Any, count: int, xp: Any = np, scan: Any = _loop) -> ComplexArray:
        """Return the first `count` columns of the unitary, by NumPy or by `jax.numpy` and `lax.scan`."""
        cos, sin = (f(angles / 2)[..., None, None] for f in (xp.cos, xp.sin))
        turns = cos * np.eye(2) - 1j * sin * np.array(list(ROTATIONS.values()))
        gates = reduce(
            lambda done, turn: (turn[..., None] * done[..., None, :, :]).sum(-2),
            (turns[:, :, index] for index in range(len(ROTATIONS))),
        )

        def product(qubits: range) -> Any:
            result = xp.ones((self.layers, 1, 1))
            for qubit in qubits:
                result = gates[:, qubit, :, None, :, None] * result[:, None, :, None, :]
                result = result.reshape(self.layers, 2 * result.shape[2], -1)
            return result

        # A layer is the product of a matrix on the low qubits and one on the high qubits.
        n, index = self.num_qubits, np.arange(2**self.num_qubits)
        low = n if n <= 4 else n // 2
        both = sum((index >> p & index >> q & 1 for p, q in self.pairs), 0 * index)
        signs = (1.0 - 2 * (both % 2))[:, None]

        def step(state: Any, layer: tuple[Any, Any]) -> tuple[Any, None]:
            state = layer[0] @ state.reshape(-1, 2**low, count)
            if low < n:
                state = layer[1] @ state.reshape(2 ** (n - low), -1)
            return signs * state.reshape(-1, count), None

        start = xp.asarray(np.eye(2**n, count, dtype=complex))
        return scan(step, start, (product(range(low)), product(range(low, n))))[0]
