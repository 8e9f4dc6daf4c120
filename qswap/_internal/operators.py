"""Matrices that several layers need."""

import numpy as np

from qswap._internal.arguments import FloatArray

# I, X, Y and Z.
PAULIS = np.array([np.eye(2), [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
# The key is Qiskit's name for the gate exp(-i angle P / 2), and the value its Pauli matrix P.
PAULI_OF_ROTATION = dict(zip(["rx", "ry", "rz"], PAULIS[1:], strict=True))


def symmetric_projector(dimension: int, k: int) -> FloatArray:
    """Return the projector that averages over all the orders of a word of k letters."""
    words = np.sort(np.indices((dimension,) * k).reshape(k, -1), axis=0)
    _, kinds, orders = np.unique(words, axis=1, return_inverse=True, return_counts=True)
    kinds = kinds.ravel()
    return (kinds[:, None] == kinds) / orders[kinds]
