"""Models that denoise a subspace: wide data of low rank, and mixed states."""

from functools import partial

import numpy as np
import pytest
from helpers import reference
from helpers.targets import ghz_phases, xxz
from qiskit import qasm3
from qiskit.quantum_info import Statevector

import qswap as qs
from qswap.ensembles import cluster, haar, ising
from qswap.quddpm.embedding import Embedding


@pytest.mark.parametrize(
    ("data", "qubits"),
    [
        (ghz_phases(20, 5, 0), 1),
        (haar(1, 3, 0), 1),
        (haar(3, 4, 0), 2),
        (reference.random_ensemble(9, 2, 0, rank=2), 2),
        (reference.random_ensemble(5, 3, 0, rank=2), 3),
    ],
)
def test_the_embedding_and_its_gates_give_the_data_back(data, qubits):
    embedding = Embedding.principal(data)
    assert embedding.num_qubits == qubits
    inputs, size = embedding.coordinates(data), data.dimension
    found = embedding.ensemble(inputs).density_matrices
    np.testing.assert_allclose(found[:, :size, :size], data.density_matrices, atol=1e-9)
    start = np.pad(inputs[0], (0, 2**embedding.circuit.num_qubits - 2**qubits))
    made = Statevector(start).evolve(embedding.circuit).data.reshape(-1, len(found[0]))
    np.testing.assert_allclose(made.T @ made.conj(), found[0], atol=1e-7)


def test_data_of_full_rank_and_a_rare_mode_are_not_cut():
    assert Embedding.principal(cluster(50, 2, 0, scale=0.01)) is None
    rare = qs.Ensemble.concatenate([ghz_phases(999, 4, 0), qs.Ensemble(np.eye(16)[[5]])], [999, 1])
    assert Embedding.principal(rare).num_qubits == 2


@pytest.mark.acceptance
def test_mixed_states_are_learned_stored_and_run(tmp_path, cli):
    data = cluster(40, rng=0).depolarized(0.3)
    qs.quddpm.train(data, 6, 3, 1, rng=1, size=60, store=tmp_path).save(tmp_path / "model.npz")
    model = qs.quddpm.load(tmp_path / "model.npz")
    samples = model.sample(500, 2)
    assert not samples.is_pure and qs.mmd(samples, data) < 0.01
    cli("generate", tmp_path / "model.npz", "--size", 7, "--out", tmp_path / "samples.npy")
    assert np.load(tmp_path / "samples.npy").shape == (7, 2, 2)
    ones = model.measure(2000, rng=3).get_counts()["1"] / 2000
    assert ones == pytest.approx(samples.density_matrices[:, 1, 1].real.mean(), abs=0.035)
    assert qasm3.loads(qasm3.dumps(model.to_circuit())).num_qubits == 3
    with pytest.raises(ValueError, match="another subspace"):
        qs.quddpm.train(data, 6, 3, 1, rng=1, size=60, store=tmp_path, subspace=False)


@pytest.mark.acceptance
@pytest.mark.parametrize("qubits", [6, 8, 10])
@pytest.mark.parametrize("family", [partial(ising, fields=(0.2, 1.5)), xxz], ids=["Ising", "XXZ"])
def test_ground_states_of_wide_chains(family, qubits):
    rng = np.random.default_rng(100 + qubits)
    model = qs.quddpm.train(family(200, qubits, rng), rng=rng)
    distance = qs.wasserstein(model.sample(500, rng), family(300, qubits, rng))
    print(model, f"{distance:.4f}", model.embedding.circuit.count_ops()["cx"], "CX")
    assert distance <= 0.03
