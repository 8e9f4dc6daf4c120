"""A state's tensor power, from its tests against the references."""

import itertools

import numpy as np
import pytest
from scipy import stats

from qswap._internal.random_states import random_states
from qswap.analysis.moment_space import fidelities, moment_space
from qswap.analysis.powers import overlap_power
from qswap.analysis.scatter import LengthError
from qswap.formulas import haar_frame_potential
from qswap.planning.references import reference_states

ORDERS = [(2, 1), (2, 2), (2, 5), (2, 8), (4, 1), (4, 2), (4, 3)]


@pytest.mark.parametrize("dimension", [2, 4])
def test_the_references_are_mutually_unbiased_bases(dimension):
    states = reference_states(dimension)
    same_basis = np.kron(np.eye(dimension + 1), np.ones((dimension, dimension)))
    expected = np.where(same_basis, np.eye(len(states)), 1 / dimension)
    np.testing.assert_allclose(fidelities(states, states), expected, atol=1e-12)


@pytest.mark.parametrize(("dimension", "k"), ORDERS)
def test_exact_overlaps_with_the_references_give_every_other_overlap(dimension, k):
    space = moment_space(dimension, k)
    states = random_states((9,), dimension, np.random.default_rng(k))
    overlaps = fidelities(states, space.references)
    found = space.estimated([overlaps**j for j in range(space.highest_power + 1)], np.full(9, 0.7))
    expected = abs(states.conj() @ states.T) ** (2 * k) - haar_frame_potential(dimension, k)
    np.testing.assert_allclose(found.vectors @ found.vectors.T, expected, atol=1e-9)
    np.testing.assert_allclose(found.square_lengths, expected.diagonal(), atol=1e-9)


@pytest.mark.parametrize(("k", "shots"), [(1, 3), (2, 4)])
def test_the_mean_over_every_possible_tally_is_the_true_vector(k, shots):
    space = moment_space(2, k)
    state = random_states((1,), 2, np.random.default_rng(0))
    zeros = np.array(list(itertools.product(range(shots + 1), repeat=6)))
    chances = stats.binom.pmf(zeros, shots, (1 + fidelities(state, space.references)) / 2).prod(1)
    powers = [
        overlap_power(np.full(shots + 1, shots), np.arange(shots + 1), j)[zeros]
        for j in range(space.highest_power + 1)
    ]
    found = space.estimated(powers, np.full(len(zeros), 0.5))
    np.testing.assert_allclose(chances @ found.vectors, space.of_states(state)[0], atol=1e-10)
    assert chances @ found.square_lengths == pytest.approx(1 - 1 / (k + 1))


@pytest.mark.parametrize("freedom", [1, 3, 100])
@pytest.mark.parametrize("square_length", [0, 1, 10, 10_000])
def test_the_limits_of_a_square_length_cover(freedom, square_length):
    quantiles = (np.arange(2000) + 0.5) / 2000
    estimates = stats.ncx2.ppf(quantiles, freedom, square_length) - freedom
    below, above = np.transpose([LengthError(1, 2 * freedom).reach(x, 1.96) for x in estimates])
    assert np.mean(estimates - below > square_length) < 0.03
    covered = (estimates - below <= square_length) & (square_length <= estimates + above)
    assert 0.94 <= covered.mean() <= 0.99
