"""Each state's part in MMD-k, exactly and from shots."""

import json
import pickle

import numpy as np
import pytest
from helpers import reference
from helpers.close_ensembles import mixed, porter_thomas, rare_mode

import qswap as qs


@pytest.mark.parametrize(("dimension", "rank", "k"), [(2, 1, 3), (2, 2, 2), (64, 1, 2)])
def test_the_parts_are_the_weighted_witness_function(dimension, rank, k):
    a, b = (reference.random_ensemble(size, dimension, size, rank) for size in (7, 5))
    at_a, at_b = (
        reference.overlaps(x, a) ** k @ a.weights - reference.overlaps(x, b) ** k @ b.weights
        for x in (a, b)
    )
    mean = (a.weights @ at_a + b.weights @ at_b) / 2
    of_a, of_b = result = qs.witness(a, b, k)
    np.testing.assert_allclose(of_a, a.weights * (at_a - mean), atol=1e-12)
    np.testing.assert_allclose(of_b, b.weights * (mean - at_b), atol=1e-12)
    assert result.total == pytest.approx(reference.mmd(a, b, k))


@pytest.mark.parametrize("qubits", [1, 3])
def test_stray_states_have_the_largest_parts(qubits):
    a, b = rare_mode(qubits, np.random.default_rng(1))
    for result in qs.witness(a, b), qs.estimate_witness(a, b, shots=10**7, rng=0):
        assert {part[:2] for part in result.largest(3)} == {("b", 97), ("b", 98), ("b", 99)}
        assert "b[98]" in repr(pickle.loads(pickle.dumps(result)))
        assert json.loads(json.dumps(result.to_dict()))["b"] == result.b.tolist()


@pytest.mark.parametrize(
    ("family", "qubits", "keywords"),
    [
        (porter_thomas, 1, {}),
        (porter_thomas, 3, {"shots": 30_000}),
        (mixed, 1, {}),
        (mixed, 1, {"access": "unknown"}),
    ],
)
def test_parts_from_shots_have_true_errors_and_add_up_to_the_estimate(family, qubits, keywords):
    a, b = family(qubits, np.random.default_rng(2))
    exact = np.append(*qs.witness(a, b))
    deviations = []
    for seed in range(3):
        found = qs.estimate_witness(a, b, rng=seed, **keywords)
        assert found.total == pytest.approx(found.data.mmd(2).value)
        deviations += list((np.append(*found) - exact) / np.append(found.a_stderr, found.b_stderr))
    assert 0.6 < np.std(deviations) < 1.25


def test_the_plot_shows_every_part_and_names_the_largest():
    result = qs.witness(*rare_mode(1, np.random.default_rng(1)))
    ax = qs.plot.witness(result, labels=["data", "$model"])
    assert [list(line.get_ydata()) for line in ax.lines[1:]] == [list(each) for each in result]
    assert "$model[97]" in ax.get_xlabel()
    with pytest.raises(TypeError, match="result of witness"):
        qs.plot.witness(0.1)
