"""Haar-random amplitudes."""

import numpy as np

from qswap._internal.arguments import ComplexArray


def random_states(shape: tuple[int, ...], dimension: int, rng: np.random.Generator) -> ComplexArray:
    """Draw Haar-random unit vectors."""
    states = rng.normal(size=(*shape, 2 * dimension)).view(complex)
    return states / np.linalg.norm(states, axis=-1, keepdims=True)
