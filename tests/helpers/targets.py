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


def on_sphere(polar, azimuth):
    return np.column_stack([np.cos(polar / 2), np.sin(polar / 2) * np.exp(1j * azimuth)])


def around(centres, shares, width, size, rng):
    chosen = centres[rng.choice(len(centres), size, p=shares)]
    noise = rng.normal(size=(*chosen.shape, 2)) @ [1, 1j]
    return qs.Ensemble(chosen + width * noise, normalize=True)


def three_clusters(size, rng):
    return around(on_sphere(np.arange(3) * 2 * np.pi / 3, 0), [0.5, 0.3, 0.2], 0.05, size, rng)


def band(size, rng):
    polar = np.arccos(rng.uniform(0.1, 0.5, size))
    return qs.Ensemble(on_sphere(polar, rng.uniform(0, 2 * np.pi, size)))
