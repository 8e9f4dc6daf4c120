"""Oracles, and learning by queries."""

import pickle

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


def test_a_result_survives_pickling():
    result = qs.queries.learn(QueryOracle(brickwork(8, 2, 0)))
    assert pickle.loads(pickle.dumps(result)) == result
