"""The Walsh-Hadamard transform, against its full matrix."""

import jax
import numpy as np
import pytest
from scipy.linalg import hadamard

from qswap._internal.walsh import walsh_transform


@pytest.mark.parametrize("factors", [None, 1, 2, 3])
@pytest.mark.parametrize("num_bits", [0, 1, 2, 5, 6, 11])
def test_every_grouping_gives_the_full_matrix(num_bits, factors):
    values = np.random.default_rng(0).normal(size=2**num_bits)
    expected = hadamard(2**num_bits) @ values
    np.testing.assert_allclose(walsh_transform(values, factors), expected, atol=1e-10)


def test_counts_stay_exact_in_single_precision():
    counts = np.zeros(2**17, np.float32)
    counts[[0, 0b10000000100000011]] = 2**22, 1
    odd = np.bitwise_count(np.arange(2**17) & 0b10000000100000011) % 2
    sums = walsh_transform(counts)
    assert sums.dtype == np.float32
    np.testing.assert_array_equal(sums, np.where(odd, 2**22 - 1, 2**22 + 1))


def test_jax_compiles_and_differentiates_it():
    values = np.arange(8, dtype=np.float32)
    gradient = jax.jit(jax.grad(lambda x: walsh_transform(x, 2)[5]))(values)
    np.testing.assert_array_equal(gradient, hadamard(8)[5])
