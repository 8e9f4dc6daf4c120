"""The projection onto the simplex."""

import numpy as np
import pytest
from qiskit.result import QuasiDistribution

from qswap._internal.simplex import nearest_distribution


def test_known_projections():
    np.testing.assert_allclose(nearest_distribution(np.array([0.2, 0.8])), [0.2, 0.8])
    np.testing.assert_allclose(nearest_distribution(np.array([0.6, -0.1, 0.5])), [0.55, 0, 0.45])
    np.testing.assert_allclose(nearest_distribution(np.array([-3.0, -3.0])), [0.5, 0.5])


@pytest.mark.parametrize("seed", range(5))
def test_it_agrees_with_qiskit(seed):
    values = np.random.default_rng(seed).normal(size=16) / 8
    values += (1 - values.sum()) / 16
    theirs = QuasiDistribution(dict(enumerate(values))).nearest_probability_distribution()
    expected = [theirs.get(outcome, 0) for outcome in range(16)]
    np.testing.assert_allclose(nearest_distribution(values), expected, atol=1e-12)


def test_each_row_is_projected_alone():
    rows = np.random.default_rng(0).normal(size=(3, 5))
    expected = [nearest_distribution(row) for row in rows]
    np.testing.assert_array_equal(nearest_distribution(rows), expected)
