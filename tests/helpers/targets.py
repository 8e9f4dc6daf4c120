"""Ensembles for generative models to learn."""

import numpy as np
from qiskit.circuit import Parameter, ParameterVector, QuantumCircuit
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


def two_rings(size, rng):
    return qs.Ensemble(on_sphere(rng.choice([0.8, 2.2], size), rng.uniform(0, 2 * np.pi, size)))


def band(size, rng):
    polar = np.arccos(rng.uniform(0.1, 0.5, size))
    return qs.Ensemble(on_sphere(polar, rng.uniform(0, 2 * np.pi, size)))


def random_model(rng, qubits=2, layers=2, size=20):
    """A circuit with a latent angle, and data that it makes at random parameters."""
    z = Parameter("z")
    angles = iter(ParameterVector("theta", 2 * qubits * layers))
    circuit = QuantumCircuit(qubits)
    circuit.ry(z, 0)
    for _ in range(layers):
        for qubit in range(qubits - 1):
            circuit.cx(qubit, qubit + 1)
        for qubit in range(qubits):
            for name in rng.choice(["rx", "ry", "rz"], 2, replace=False):
                getattr(circuit, name)(next(angles), qubit)
    values = rng.uniform(0, np.pi, size)
    truth = rng.uniform(-np.pi, np.pi, circuit.num_parameters - 1)
    data = qs.Ensemble.from_template(circuit, [[*truth, each] for each in values])
    return circuit, qs.Ensemble(data.states), {z: values}
