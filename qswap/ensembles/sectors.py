"""Subspaces that a symmetry keeps states in."""

import numpy as np
from numpy.typing import ArrayLike

from qswap._internal.arguments import MAX_AMPLITUDES, ComplexArray, IntArray, whole
from qswap.ensembles import validation


def sector(num_qubits: int, ones: int) -> IntArray:
    """List the basis states with a fixed number of excitations, or a fixed magnetisation.

    Args:
        num_qubits: The number of qubits.
        ones: How many of them are 1.

    Returns:
        Their indices, in increasing order, for `Ensemble.in_sector`.

    Raises:
        ValueError: If an argument is out of range.

    Examples:
        >>> qs.ensembles.sector(3, ones=1).tolist()
        [1, 2, 4]
    """
    num_qubits = whole("num_qubits", num_qubits, 1, MAX_AMPLITUDES.bit_length() - 1)
    indices = np.arange(2**num_qubits, dtype=np.uint32)
    return np.flatnonzero(np.bitwise_count(indices) == whole("ones", ones, 0, num_qubits))


def coordinates(purifications: ComplexArray, sector: ArrayLike) -> ComplexArray:
    """Return states of shape (N, rank, d) in a sector's basis, unless one lies outside it."""
    dimension = purifications.shape[-1]
    basis = validation.numbers("sector", sector, complex)
    if basis.ndim not in (1, 2) or len(basis) < 2:
        raise ValueError("sector must list at least two indices, or two vectors in rows.")
    if basis.ndim == 1:
        inside = purifications[..., _checked_indices(basis, dimension)]
    else:
        inside = purifications @ _checked_vectors(basis, dimension).conj().T
    weights = (abs(inside) ** 2).sum((1, 2))
    worst = int(weights.argmin())
    if weights[worst] < 1 - validation.TOLERANCE:
        raise ValueError(
            f"State {worst} has {1 - weights[worst]:.3g} of its weight outside the sector. Pick "
            "the states of one sector first, as in a[mask]."
        )
    norms: np.ndarray = np.sqrt(weights)[:, None, None]
    normalised: ComplexArray = inside / norms
    return np.ascontiguousarray(normalised)


def _checked_indices(values: ComplexArray, dimension: int) -> IntArray:
    indices = values.real.astype(int)
    in_range = (indices == values) & (indices >= 0) & (indices < dimension)
    if not in_range.all() or len(np.unique(indices)) < len(indices):
        raise ValueError(f"sector must list different whole numbers from 0 to {dimension - 1}.")
    return indices


def _checked_vectors(vectors: ComplexArray, dimension: int) -> ComplexArray:
    if vectors.shape[1] != dimension:
        raise ValueError(f"sector's rows must have {dimension} amplitudes, not {vectors.shape[1]}.")
    if abs(vectors @ vectors.conj().T - np.eye(len(vectors))).max() > validation.TOLERANCE:
        raise ValueError("sector's rows must be orthonormal.")
    return vectors
