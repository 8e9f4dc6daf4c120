"""The Walsh-Hadamard transform, for NumPy's arrays and for JAX's."""

import math
from functools import cache
from typing import Any

import numpy as np

from qswap._internal.arguments import FloatArray

# A factor on b bits costs 2^b multiplications an entry, and every factor one pass through memory.
_FACTOR_BITS = 5


def walsh_transform(values: Any, factors: int | None = None) -> Any:
    """Return F(s) = sum over x of (-1)^(s . x) f(x), for every string s of n bits.

    The matrix is a Kronecker product of smaller Hadamard matrices, each on its own group of bits.
    They are applied as matrix products, so nothing is written in place and JAX can trace it.

    Args:
        values: The 2^n floats f(x), as a NumPy or JAX vector.
        factors: The number of groups, which changes only the speed and the rounding. By default,
            the fewest that have at most five bits each.

    Returns:
        The 2^n sums F(s), with the type and precision of `values`.
    """
    num_bits = len(values).bit_length() - 1
    if factors is None:
        factors = max(1, math.ceil(num_bits / _FACTOR_BITS))
    for group in range(factors):
        size = 2 ** ((num_bits + group) // factors)
        # This transforms the highest bits and makes them the lowest, so all come full circle.
        values = (values.reshape(size, -1).T @ _hadamard(size, values.dtype)).ravel()
    return values


@cache
def _hadamard(size: int, dtype: Any) -> FloatArray:
    strings = np.arange(size)
    is_odd = np.bitwise_count(strings[:, None] & strings) % 2
    return np.where(is_odd, -1, 1).astype(dtype)
