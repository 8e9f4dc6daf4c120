"""Ensembles for generative models to learn."""

import numpy as np
from qiskit.quantum_info import SparsePauliOp
from scipy.sparse.linalg import eigsh

import qswap as qs


def ghz_phases(size, qubits, rng):
    states = np.zeros((size, 2**qubits), complex)
    states[:, 0] = 1
    states[:, -1] = np.exp(2j * np.pi * np.random.default_rng(rng).random(size))
    return qs.Ensemble(states, normalize=True)


def xxz(size, qubits, rng):
    """Ground states of the open chain, at anisotropies from -0.5 to 2."""
    hopping, ising = (
        SparsePauliOp.from_sparse_list(
            [(pair, [q, q + 1], 1) for q in range(qubits - 1) for pair in pairs], qubits
        ).to_matrix(sparse=True)
        for pairs in (["XX", "YY"], ["ZZ"])
    )
    anisotropies = np.random.default_rng(rng).uniform(-0.5, 2, size)
    return qs.Ensemble(
        [eigsh((hopping + each * ising).real, 1, which="SA")[1][:, 0] for each in anisotropies]
    )
