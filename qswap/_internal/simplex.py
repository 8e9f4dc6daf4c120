"""The nearest probability distribution to some numbers."""

import numpy as np

from qswap._internal.arguments import FloatArray


def nearest_distribution(values: FloatArray) -> FloatArray:
    """Project onto the simplex along the last axis: lower all by one amount, and stop at 0."""
    falling = np.flip(np.sort(values, axis=-1), axis=-1)
    counts = np.arange(1, values.shape[-1] + 1)
    shift = ((np.cumsum(falling, axis=-1) - 1) / counts).max(axis=-1, keepdims=True)
    return (values - shift).clip(0)
