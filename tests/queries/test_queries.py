"""Oracles, learning by queries, and Born machines."""

import numpy as np
import pytest
from qiskit.quantum_info import Statevector

import qswap as qs
from qswap.clifford import AffineSubspace, born_distribution, brickwork
from qswap.queries import QueryOracle, SampleOracle, bounds


@pytest.mark.parametrize("answers", ["exact", "empirical", "adversarial"])
def test_answers_keep_their_tolerance(answers):
    circuit = qs.circuits.haar_brickwork(4, 2, 0)
    chances = Statevector(circuit).probabilities()
    oracle = QueryOracle(circuit, 0.2, answers, bounds=(0, 15), rng=0)
    truth = chances @ np.arange(16)
    answer = oracle(lambda bits: bits @ [1, 2, 4, 8])
    assert abs(answer - truth) <= (0.2 + 1e-12 if answers != "exact" else 1e-12)
    assert answers != "adversarial" or answer == pytest.approx(
        np.clip(7.5, truth - 0.2, truth + 0.2)
    )
    assert abs(oracle.parities([1])[0] - chances @ (-1) ** np.arange(16)) <= 0.4 / 15 + 1e-12
    with pytest.raises(ValueError, match="one value in"):
        oracle(lambda bits: 100 * bits[:, 0])
    assert oracle.queries == 2


@pytest.mark.parametrize("answers", ["empirical", "adversarial"])
def test_queries_learn_shallow_circuits_and_not_deep_ones(answers):
    truth = born_distribution(brickwork(70, 2, 0))
    oracle = QueryOracle(truth, answers=answers, rng=0)
    result = qs.queries.learn(oracle, 50_000)
    assert (
        result.subspace == truth
        and result.queries == oracle.queries <= 50_000
        and not result.complete
    )
    deep = AffineSubspace.from_checks(70, [(range(0, 70, 2), 1)])
    assert qs.queries.decide(QueryOracle(deep), lambda o: qs.queries.learn(o, 50_000))
    with pytest.raises(ValueError, match="decides nothing"):
        qs.queries.decide(QueryOracle(deep))
    assert not qs.queries.decide(SampleOracle(deep, 0), lambda o: qs.clifford.learn(o, "exact"))


def test_the_bounds():
    assert bounds.stated_queries(10, 0.5, 0.25) == 128
    assert bounds.second_moment(1) == pytest.approx(4 * (1 / 6 + 4 / 6 / 4))
    assert bounds.queries_needed(41, 0.1) == pytest.approx(2 * bounds.queries_needed(40, 0.1))
    assert bounds.queries_needed(40, 0.2, bounds=(0, 4)) == bounds.queries_needed(40, 0.1)
    assert bounds.queries_needed(200, 0.1, 61) / bounds.queries_needed(
        200, 0.1, 60
    ) == pytest.approx(1.25)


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
