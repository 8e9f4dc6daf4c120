"""Born machines, trained from samples and from queries."""

import pickle

import numpy as np
import pytest
from qiskit.quantum_info import Statevector

import qswap as qs
from qswap.queries import QueryOracle, SampleOracle


def test_a_machine_survives_pickling():
    machine = qs.born.BornMachine(np.random.default_rng(0).normal(size=(2, 3, 2)), [0.5, 0.25])
    copy = pickle.loads(pickle.dumps(machine))
    np.testing.assert_array_equal(copy.angles, machine.angles)
    assert copy.history == machine.history
    assert copy.sample(50, 0) == machine.sample(50, 0)


@pytest.mark.parametrize("by_queries", [False, True])
def test_a_born_machine_minimises_the_kernel_distance(by_queries, tmp_path):
    data = qs.born.bars_and_stripes(2, 2)
    source = QueryOracle(data, answers="exact", bounds=(2, 5)) if by_queries else data
    machine = qs.born.train(source, rng=0, iterations=200)
    assert machine.total_variation(data) < 0.02 and (not by_queries or source.queries == 16)
    machine.save(tmp_path / "m.npz")
    circuit = qs.born.load(tmp_path / "m.npz").to_circuit().remove_final_measurements(inplace=False)
    np.testing.assert_allclose(
        Statevector(circuit).probabilities(), machine.probabilities(), atol=1e-12
    )
    early = qs.born.train(data, rng=0, iterations=1, bandwidths=[1.0])
    gap = early.probabilities() - np.bincount([int(s, 2) for s in data], minlength=16) / 6
    kernel = np.exp(-0.5 * np.bitwise_count(np.arange(16)[:, None] ^ np.arange(16)))
    assert early.history[-1] == pytest.approx(gap @ kernel @ gap)


@pytest.mark.acceptance
@pytest.mark.parametrize("seed", range(3))
def test_bars_and_stripes(seed):
    data = qs.born.bars_and_stripes(3, 3)
    distance = qs.born.train(SampleOracle(data, seed), rng=seed).total_variation(data)
    print(f"bars and stripes: {distance:.3f}")
    assert len(data) == 14 and distance < 0.05
