"""The public losses, against brute force and finite differences."""

import numpy as np
import pytest
from helpers import reference

import qswap as qs
from qswap.losses.arrays import double_precision, jax


@pytest.mark.parametrize(
    ("dimension", "rank", "k"), [(2, 1, [1, 3]), (8, 1, 4), (3, 2, 2), (4, 1, None), (2, 2, None)]
)
def test_values_and_gradients_in_states_and_weights(dimension, rank, k):
    data, rng = reference.random_ensemble(6, dimension, 0, rank=rank), np.random.default_rng(1)
    point, way = rng.uniform(0.2, 1, (2, 5, 2 * dimension + 1)) * [1, *[-1, 1] * dimension]

    def parts(x):
        return x[:, 1 : 1 + dimension] + 1j * x[:, 1 + dimension :], x[:, 0]

    def truth(x):
        own = qs.Ensemble(*parts(x), normalize=True)
        if k is None:
            return reference.wasserstein(own, data)
        return sum(reference.mmd(own, data, order) for order in np.atleast_1d(k))

    def loss(x):
        states, weights = parts(x)
        if k is None:
            return qs.losses.wasserstein(states, data, weights)
        return qs.losses.mmd(states, data, k, weights)

    slope = (truth(point + 1e-5 * way) - truth(point - 1e-5 * way)) / 2e-5
    with double_precision():
        value, gradient = jax.jit(jax.value_and_grad(loss))(point)
        assert float(value) == pytest.approx(truth(point), rel=1e-9)
        assert np.vdot(gradient, way) == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize(
    ("states", "keywords", "message"),
    [
        ([1, 0], {}, "a row of 2 amplitudes"),
        ([[1, 0, 0, 0]], {}, "a row of 2 amplitudes"),
        ([[1, 0]], {"weights": [1, 1]}, "weights needs 1"),
        ([[1, 0]], {"k": 0}, "k must"),
    ],
)
def test_bad_arguments_are_refused(states, keywords, message):
    with pytest.raises(ValueError, match=message):
        qs.losses.mmd(states, qs.ensembles.haar(3, rng=0), **keywords)


@pytest.mark.parametrize("name", ["mmd", "wasserstein"])
def test_a_zero_row_needs_zero_weight(name):
    data, rows = qs.ensembles.haar(3, rng=0), np.array([[0.0, 0], [1, 0]])
    loss = jax.jit(lambda states, weights: getattr(qs.losses, name)(states, data, weights=weights))
    truth = getattr(qs, name)(qs.Ensemble(rows[1:]), data)
    value, gradient = jax.value_and_grad(loss)(rows, np.array([0.0, 1]))
    assert float(value) == pytest.approx(truth, abs=1e-5) and np.isfinite(gradient).all()
    assert np.isnan(loss(rows, np.ones(2))) and np.isnan(loss(rows + 1, np.array([-1.0, 2])))
    with double_precision():
        assert float(loss(rows, np.array([0.0, 1]))) == pytest.approx(truth, abs=1e-9)


def test_the_module_is_public():
    assert "losses" in qs.__all__
