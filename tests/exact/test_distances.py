import itertools
import math
from functools import reduce
from pathlib import Path

import numpy as np
import ot
import pytest
from helpers import reference
from hypothesis import given
from hypothesis import strategies as st

import qswap as qs
from qswap.exact import moments
from qswap.exact.solver import solve

small = {"seed": st.integers(0, 10**6), "dimension": st.integers(2, 6), "rank": st.integers(1, 3)}


@pytest.mark.parametrize("by_moments", [False, True])
@given(k=st.integers(1, 4), **small)
def test_both_routes_match_brute_force(by_moments, seed, dimension, rank, k):
    a = reference.random_ensemble(5, dimension, seed, 1 if by_moments else rank)
    b = reference.random_ensemble(300, dimension, seed + 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(moments, "_moments_are_cheaper", lambda *_: by_moments)
        assert qs.mmd(a, b, k) == pytest.approx(reference.mmd(a, b, k), abs=1e-12)
        assert qs.frame_potential(a, k) == pytest.approx(
            a.weights @ reference.overlaps(a, a) ** k @ a.weights
        )


@given(k=st.integers(1, 3), **small)
def test_moment_operators_and_distance_to_haar(seed, dimension, rank, k):
    a = reference.random_ensemble(4, dimension, seed, rank)
    moment = sum(
        w * reduce(np.kron, [rho] * k) for w, rho in zip(a.weights, a.density_matrices, strict=True)
    )
    np.testing.assert_allclose(qs.moment_operator(a, k), moment, atol=1e-12)
    identity = np.eye(dimension**k).reshape([dimension] * k + [-1])
    haar = sum(identity.transpose(*p, k) for p in itertools.permutations(range(k))).reshape(
        moment.shape
    )
    assert qs.haar_distance(a, k) == pytest.approx((abs(moment - haar / haar.trace()) ** 2).sum())
    if rank == 1:
        compact = qs.moment_operator(a, k, symmetric=True)
        assert len(compact) == math.comb(dimension + k - 1, k)
        assert np.linalg.eigvalsh(compact)[-1] == pytest.approx(np.linalg.eigvalsh(moment)[-1])


@given(**small)
def test_wasserstein_matches_a_linear_program(seed, dimension, rank):
    a, b = (
        reference.random_ensemble(6, dimension, seed, rank),
        reference.random_ensemble(4, dimension, seed + 1),
    )
    assert qs.wasserstein(a, b) == pytest.approx(reference.wasserstein(a, b), abs=1e-8)


@pytest.mark.parametrize("kind", ["skewed", "cluster", "repeated"])
def test_the_sparse_solver_finds_the_dense_optimum(kind):
    a, b = qs.ensembles.cluster(900, rng=0), qs.ensembles.circular(800, rng=1)
    if kind == "skewed":
        a, b = (
            reference.skewed(qs.ensembles.haar(900, 3, rng=0), 1, 4),
            qs.ensembles.haar(800, 3, rng=2),
        )
    if kind == "repeated":
        a = qs.Ensemble(np.tile(np.eye(2), (700, 1)), np.arange(1400) % 3)
    dense = ot.emd2(a.weights, b.weights, 1 - reference.overlaps(a, b), numItermax=10**9)
    assert qs.wasserstein(a, b) == pytest.approx(dense, abs=1e-10)


def test_the_solver_is_safe_where_pot_is_silent():
    costs, p = np.random.default_rng(0).random((30, 30)), np.full(30, 1 / 30)
    best = solve(costs, p, p).value
    assert solve(costs - 3, p, p).value == pytest.approx(best - 3)
    assert solve(costs * 1e-14, p, p).value * 1e14 == pytest.approx(best)
    costs[3, 4] = np.nan
    with pytest.raises(ValueError, match="finite"):
        solve(costs, p, p)


@pytest.mark.parametrize("size", [2, 3, 7, 25])
def test_the_hard_pair(size):
    a, b = qs.ensembles.hard_pair(size)
    assert qs.mmd(a, b, size - 1) < 1e-28
    assert qs.mmd(a, b, size) == pytest.approx(8 / 4**size, rel=1e-6, abs=0)


def test_bad_arguments():
    a = qs.ensembles.haar(3, rng=0)
    for k in (0, 1.5, 10**9):
        with pytest.raises(ValueError, match="k must be"):
            qs.mmd(a, a, k)
    with pytest.raises(ValueError, match="equal dimensions, not 2 and 4"):
        qs.wasserstein(a, qs.ensembles.basis(2))
    with pytest.raises(TypeError, match="Ensemble"):
        qs.mmd(a, np.eye(2))


def test_transport_between_near_duplicates_ends_at_the_optimum():
    with np.load(Path(__file__).with_name("near-duplicates.npz")) as arrays:
        a, b = qs.Ensemble(arrays["a"]), qs.Ensemble(arrays["b"], arrays["b_weights"])
    dense = ot.emd2(a.weights, b.weights, 1 - reference.overlaps(a, b), numItermax=10**8)
    assert qs.wasserstein(a, b) == pytest.approx(dense, abs=1e-8)
    assert dense == pytest.approx(0.009864, abs=1e-6)


def test_repeated_states_are_moved_as_one():
    rng = np.random.default_rng(0)
    a, b = qs.ensembles.haar(7, rng=rng), qs.ensembles.haar(40, rng=rng)
    rows, columns = rng.integers(7, size=900), rng.integers(40, size=700)
    many = qs.Ensemble(a.states[rows], rng.random(900)), qs.Ensemble(b.states[columns])
    few = (
        qs.Ensemble(a.states, np.bincount(rows, many[0].weights)),
        qs.Ensemble(b.states, np.bincount(columns)),
    )
    plan = qs.transport_plan(*many)
    np.testing.assert_allclose(plan.sum(1), many[0].weights, atol=1e-12)
    np.testing.assert_allclose(plan.sum(0), many[1].weights, atol=1e-12)
    assert np.vdot(plan, 1 - qs.overlaps(*many)) == pytest.approx(qs.wasserstein(*few))
    assert qs.wasserstein(*many) == pytest.approx(qs.wasserstein(*few))


def test_states_too_large_to_copy_give_the_same_values(monkeypatch):
    from qswap.exact import kernel, overlaps

    a, b = qs.ensembles.cluster(30, 5, 0), qs.ensembles.haar(21, 5, 1)
    values = [qs.mmd, qs.wasserstein, qs.overlaps]
    expected = [value(a, b) for value in values]
    monkeypatch.setattr(overlaps, "COPIED_AMPLITUDES", 100)
    monkeypatch.setattr(kernel, "_TILE_SIDE", 12)
    for value, known in zip(values, expected, strict=True):
        np.testing.assert_allclose(value(a, b), known, atol=1e-12)
