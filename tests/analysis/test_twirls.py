"""Statistics of shots that share their twirls."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qswap.analysis.blocks import Block
from qswap.analysis.powers import overlap_power
from qswap.analysis.twirls import Twirls
from qswap.planning.plans import Design


@given(st.integers(0, 10**6))
def test_powers_are_mean_products_across_twirls(seed):
    rng = np.random.default_rng(seed)
    pairs = np.repeat([0, 1, 2], rng.integers(1, 7, 3))
    shots = rng.integers(1, 9, len(pairs))
    zeros = rng.binomial(shots, 0.7)
    powers = Twirls(pairs, shots, zeros).powers(4)
    for pair, k in itertools.product(range(3), range(5)):
        choices = list(itertools.combinations(np.flatnonzero(pairs == pair), k))
        products = sum(math.prod(2 * zeros[t] - shots[t] for t in each) for each in choices)
        count = sum(math.prod(shots[t] for t in each) for each in choices)
        assert powers[k, pair] == pytest.approx(products / max(count, 1))


def scattered(pairs, twirls, shots, rng):
    """Twirls whose mean outcomes are 0.5 plus or minus 0.4."""
    of_pair = np.repeat(np.arange(pairs), twirls)
    zeros = rng.binomial(shots, (1.5 + rng.choice([-0.4, 0.4], len(of_pair))) / 2)
    table = Twirls(of_pair, np.full(len(of_pair), shots), zeros)
    index, totals = np.arange(pairs), np.bincount(of_pair, zeros).astype(int)
    each = np.full(pairs, twirls * shots)
    return Block(Design.ALL, index, index, each, np.ones(pairs, int), totals, twirls=table)


def test_scatter_between_twirls_neither_biases_a_square_nor_hides_in_the_error():
    block = scattered(20_000, 4, 32, np.random.default_rng(0))
    assert block.twirls.powers(2)[2].mean() == pytest.approx(0.25, abs=0.005)
    assert overlap_power(block.shots, block.zeros, 2).mean() > 0.28
    block = scattered(5000, 16, 32, np.random.default_rng(1))
    assert np.sqrt((block.stderr**2).mean()) == pytest.approx(block.means.std(), rel=0.1)
    shots, zeros = block.whole_effective_counts(np.random.default_rng(2))
    assert (2 * zeros / shots - 1).mean() == pytest.approx(0.5, abs=0.006)


def test_blocks_with_and_without_shared_twirls_add():
    first = scattered(3, 4, 8, np.random.default_rng(0))
    rows = np.array([1, 5])
    second = Block(Design.ALL, rows, rows, np.array([3, 2]), np.ones(2, int), np.array([2, 0]))
    total = first + second
    assert total.twirls.counts.tolist() == [4, 7, 4, 2]
    assert np.bincount(total.twirls.pairs, total.twirls.zeros).tolist() == total.zeros.tolist()
