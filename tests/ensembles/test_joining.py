"""Slices of ensembles, and joining them."""

import numpy as np
import pytest
from helpers import reference
from helpers.inputs import of_mixed_depth, scrambler

import qswap as qs
from qswap.ensembles import haar

KINDS = {
    "weighted": lambda: reference.random_ensemble(6, 4, 0),
    "mixed": lambda: reference.random_ensemble(6, 4, 0, rank=3),
    "circuits": lambda: of_mixed_depth(6, [1, 3], 0),
    "projected": lambda: qs.Ensemble.projected(scrambler(5, 2, 0), [0, 1, 2]),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("index", [slice(1, 4), slice(None, None, -2), [5, 0, 0], [-1]])
def test_a_slice_keeps_states_and_relative_weights(kind, index):
    whole = KINDS[kind]()
    part = whole[index]
    assert np.allclose(part.density_matrices, whole.density_matrices[index])
    assert np.allclose(part.weights, whole.weights[index] / whole.weights[index].sum())
    assert ("from circuits" in repr(part)) == (kind == "circuits")


@pytest.mark.parametrize("kind", KINDS)
def test_parts_join_into_the_whole(kind):
    whole = KINDS[kind]()
    shares = whole.weights[:2].sum(), whole.weights[2:].sum()
    again = qs.Ensemble.concatenate([whole[:2], whole[2:]], shares)
    assert np.allclose(qs.overlaps(again), reference.overlaps(whole, whole))
    assert np.allclose(again.weights, whole.weights)
    assert ("from circuits" in repr(again)) == (kind == "circuits")


def test_unlike_kinds_join_and_can_be_measured():
    parts = [KINDS[kind]() for kind in KINDS]
    both = qs.Ensemble.concatenate(parts)
    assert np.allclose(both.density_matrices, np.concatenate([p.density_matrices for p in parts]))
    other = haar(3, 2, rng=0)
    assert reference.agrees(qs.estimate_mmd(both, other, rng=0), reference.mmd(both, other, 2))


def test_mistakes_are_named():
    a = haar(4, rng=0)
    assert len(a[1]) == 1 and len(a[np.array([True, False, True, False])]) == 2
    for index in slice(0, 0), 4, [[0, 1]]:
        with pytest.raises(IndexError):
            a[index]
    with pytest.raises(ValueError, match="equal dimensions"):
        qs.Ensemble.concatenate([a, haar(4, 2, rng=0)])
    with pytest.raises(ValueError, match="must be numbers"):
        qs.Ensemble(a)
