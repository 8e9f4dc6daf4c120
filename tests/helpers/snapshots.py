"""Snapshots of known states, drawn by Born's rule with no code of qswap's."""

import numpy as np

import qswap as qs

SIGMAS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def measure(ensemble, states, axes, rng):
    """Return a row of bits for each shot, given its state and a Bloch vector for each qubit."""
    rho = ensemble.density_matrices[states]
    bits = []
    for qubit in range(ensemble.num_qubits):  # Qubit 0 is the lowest bit of an index.
        rho = rho.reshape(len(rho), -1, 2, rho.shape[1] // 2, 2)
        spin = np.einsum("sp,pab->sab", axes[:, qubit], SIGMAS)
        up, down = (np.einsum("siajb,sba->sij", rho, (np.eye(2) + x * spin) / 2) for x in (1, -1))
        weights = [np.einsum("sii->s", each).real for each in (up, down)]
        bits.append(rng.random(len(rho)) * sum(weights) < weights[1])
        rho = np.where(bits[-1][:, None, None], down, up)
    return np.transpose(bits).astype(int)


def arrays(ensemble, shots, rng, design="random", run=50):
    """Return labels, bases and bits, under one of the ways in which laboratories choose bases."""
    rng, n = np.random.default_rng(rng), ensemble.num_qubits
    labels = rng.choice(len(ensemble), shots, p=ensemble.weights)
    if design == "haar runs":
        axes = np.repeat(rng.normal(size=(shots // run, n, 3)), run, axis=0)
        axes /= np.linalg.norm(axes, axis=-1, keepdims=True)
        return labels, axes, measure(ensemble, labels, axes, rng)
    numbers = {
        "random": lambda: rng.integers(3**n, size=shots),
        "pauli runs": lambda: np.repeat(rng.integers(3**n, size=shots // run), run),
        "in turn": lambda: np.arange(shots) * 3**n // shots,
        "lopsided": lambda: np.sort(rng.integers(3**n, size=(2, shots)).max(0)),
        "each state in turn": lambda: np.arange(shots) // len(ensemble) % 3**n,
        "z": lambda: np.full(shots, 3**n - 1),
    }[design]()
    if design == "each state in turn":
        labels = np.arange(shots) % len(ensemble)
    bases = numbers[:, None] // 3 ** np.arange(n) % 3
    return labels, bases, measure(ensemble, labels, np.eye(3)[bases], rng)


def snapshots(ensemble, shots, rng, design="random", weights=None):
    return qs.from_snapshots(*arrays(ensemble, shots, rng, design), weights)
