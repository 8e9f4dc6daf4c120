"""Trace distances, the Scrooge ensemble, sectors, projected state vectors and expressibility."""

import itertools
import math
import pickle
from functools import reduce

import numpy as np
import pytest
from helpers import reference
from helpers.close_ensembles import STABILIZER_STATES
from helpers.inputs import scrambler
from qiskit.quantum_info import DensityMatrix, Statevector
from scipy import stats

import qswap as qs
from qswap.ensembles import basis, haar, scrooge, sector


def plain_moment(a, k):
    powers = (reduce(np.kron, [rho] * k) for rho in a.density_matrices)
    return sum(weight * power for weight, power in zip(a.weights, powers, strict=True))


def plain_haar_moment(dimension, k):
    identity = np.eye(dimension**k).reshape((dimension,) * k + (-1,))
    total = sum(identity.transpose(*order, k) for order in itertools.permutations(range(k)))
    total = total.reshape(dimension**k, -1)
    return total / total.trace()


@pytest.mark.parametrize("rank", [1, 2])
@pytest.mark.parametrize(("size", "dimension", "k"), [(20, 2, 3), (3, 3, 3), (30, 4, 2), (2, 5, 1)])
def test_the_trace_distance_is_that_of_the_plain_operators(size, dimension, k, rank):
    a = reference.random_ensemble(size, dimension, 0, rank)
    b = reference.random_ensemble(size, dimension, 1)
    for other, moment in (b, plain_moment(b, k)), (None, plain_haar_moment(dimension, k)):
        expected = np.linalg.norm(plain_moment(a, k) - moment, "nuc") / 2
        assert qs.trace_distance(a, other, k) == pytest.approx(expected, abs=1e-9)
    assert qs.trace_distance(a, a, k) < 1e-7


def test_the_trace_distance_has_its_closed_forms_and_its_limit():
    assert qs.trace_distance(STABILIZER_STATES, k=3) < 1e-12
    assert qs.trace_distance(haar(50, 10, 0), k=2) == pytest.approx(1 - 50 / math.comb(1025, 2))
    with pytest.raises(ValueError, match="4,096"):
        qs.trace_distance(haar(5000, 7, 0), k=2)


def test_scrooge_states_are_haar_states_distorted_and_reweighted():
    rho = reference.random_ensemble(1, 3, 0, rank=3).density_matrices[0]
    values, vectors = np.linalg.eigh(rho)
    distorted = reference.random_ensemble(100_000, 3, 1).states * np.sqrt(values) @ vectors.T
    weights = np.linalg.norm(distorted, axis=1) ** 2
    drawn = scrooge(DensityMatrix(rho), 100_000, rng=2)
    assert qs.mmd(drawn, qs.Ensemble(distorted, weights, normalize=True), k=3) < 5e-5
    assert qs.mmd(drawn, qs.Ensemble(distorted, normalize=True), k=3) > 1e-3
    np.testing.assert_allclose(qs.moment_operator(drawn, 1), rho, atol=0.01)


def test_haar_in_a_sector_is_a_design_only_there():
    indices = sector(4, ones=2)
    a = scrooge(np.diag(np.isin(np.arange(16), indices)) / 6, 20_000, rng=0)
    assert qs.trace_distance(a) > 0.8 and qs.trace_distance(a.in_sector(indices)) < 0.05
    turned = stats.unitary_group.rvs(6, random_state=0) @ np.eye(16)[indices]
    np.testing.assert_allclose(qs.overlaps(a[:9].in_sector(turned)), qs.overlaps(a[:9]), atol=1e-12)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([1, 2], "State 0 has 1 of its weight outside"),
        ([1], "at least two"),
        ([0, 0], "different whole numbers"),
        ([0, 4], "from 0 to 3"),
        (np.ones((2, 4)), "orthonormal"),
    ],
)
def test_a_wrong_sector_is_refused(given, message):
    with pytest.raises(ValueError, match=message):
        basis(2).in_sector(given)


def test_a_state_vector_projects_as_its_circuit_does(tmp_path):
    circuit = scrambler(4, 2, 0)
    of_circuit = qs.Ensemble.projected(circuit, [3, 0])
    qs.Ensemble.projected(Statevector(circuit), [3, 0]).save(tmp_path / "a.npz")
    of_vector = qs.load_ensemble(tmp_path / "a.npz")
    np.testing.assert_allclose(of_vector.weights, of_circuit.weights)
    np.testing.assert_allclose(qs.overlaps(of_vector, of_circuit).diagonal(), 1)
    estimate = qs.estimate_frame_potential(of_vector, shots=20_000, rng=0)
    assert abs(estimate.value - qs.frame_potential(of_circuit)) < 0.05


def test_a_wide_state_vector_has_exact_values_and_no_circuit():
    a = qs.Ensemble.projected(haar(1, 16, 0).states[0], range(2, 16))
    assert len(a) == 2**14 and qs.trace_distance(a) < 0.03
    with pytest.raises(ValueError, match="its circuit"):
        qs.estimate_frame_potential(a, k=1)


def test_the_advice_for_a_projected_ensemble_keeps_its_weights():
    a = qs.Ensemble.projected(scrambler(3, 2, 0), [1, 2])
    with pytest.raises(ValueError, match=r"Ensemble\(ensemble.states, ensemble.weights\)"):
        qs.estimate_overlaps(a, a)


def test_expressibility_is_the_divergence_of_the_pairs_histogram():
    a = reference.random_ensemble(700, 4, 0)
    pairs = np.triu_indices(len(a), 1)
    overlaps = (abs(a.states.conj() @ a.states.T) ** 2)[pairs]
    counts, edges = np.histogram(
        overlaps, 20, (0, 1), weights=np.outer(a.weights, a.weights)[pairs]
    )
    chances = np.diff(stats.beta.cdf(edges, 1, 3))
    result = pickle.loads(pickle.dumps(qs.expressibility(a, bins=20)))
    assert result == pytest.approx(stats.entropy(counts, chances))
    np.testing.assert_allclose(result.haar, chances)
    drawn = qs.plot.expressibility(result).patches[0].get_data()
    np.testing.assert_allclose(drawn.values, counts / counts.sum())


@pytest.mark.parametrize("qubits", [1, 10])
def test_an_idle_circuit_has_the_worst_expressibility(qubits):
    idle = qs.Ensemble(np.tile(np.eye(1, 2**qubits), (5, 1)))
    assert qs.expressibility(idle, 75) == pytest.approx((2**qubits - 1) * math.log(75))
    assert qs.expressibility(qs.Ensemble(np.eye(2, 2**qubits))) > 0.4
