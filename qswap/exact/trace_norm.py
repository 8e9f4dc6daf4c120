"""The trace distance between k-th moments, which studies of deep thermalisation use."""

import math

import numpy as np

from qswap._internal.arguments import MAX_K, FloatArray, whole
from qswap._internal.operators import symmetric_projector
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.exact.moments import MAX_OPERATOR_SIDE, moment_operator
from qswap.formulas import haar_frame_potential


def trace_distance(a: Ensemble, b: Ensemble | None = None, k: int = 2) -> float:
    """Return half the trace norm of the difference between two k-th moment operators.

    It is the most that any measurement on k copies of one state can tell the ensembles apart by.
    MMD-k is the square of the same difference's Hilbert-Schmidt norm.

    Args:
        a: The first ensemble.
        b: The second, of the same dimension; None for the Haar ensemble of pure states.
        k: The order.

    Returns:
        The distance, from 0 to 1.

    Raises:
        ValueError: If the dimensions differ, or it would take a matrix of more than 4,096 rows.
            For pure states that has C(d + k - 1, k) rows, or one for each state if those are fewer;
            for mixed states, d^k.
        TypeError: If `a` or `b` is not an `Ensemble`.

    Examples:
        >>> basis = qs.ensembles.basis(1)
        >>> round(qs.trace_distance(basis, k=1), 4), round(qs.trace_distance(basis, k=2), 4)
        (0.0, 0.3333)
    """
    k = whole("k", k, 1, MAX_K)
    ensembles = [a] if b is None else [a, b]
    check_comparable(*ensembles)
    pure = all(each.is_pure for each in ensembles)
    dimension = min(
        a.dimension, MAX_OPERATOR_SIDE + 1
    )  # Any larger one is too large just the same.
    side = math.comb(dimension + k - 1, k) if pure else dimension**k
    states = sum(map(len, ensembles)) if pure else math.inf
    if min(side, states) > MAX_OPERATOR_SIDE:
        raise ValueError(
            f"The trace distance at k = {k} would take a matrix of more than {MAX_OPERATOR_SIDE:,} "
            "rows. Use a lower k or fewer states; mmd and haar_distance have no such limit."
        )
    eigenvalues = _in_span(a, b, k) if states < side else _of_operators(a, b, k, pure)
    # The difference has no trace, so its positive eigenvalues hold half of its norm.
    return min(float(eigenvalues.clip(0).sum()), 1.0)


def _of_operators(a: Ensemble, b: Ensemble | None, k: int, pure: bool) -> FloatArray:
    """Return the eigenvalues of the difference."""
    first = moment_operator(a, k, symmetric=pure)
    if b is not None:
        return np.linalg.eigvalsh(first - moment_operator(b, k, symmetric=pure))
    projector = np.eye(len(first)) if pure else symmetric_projector(a.dimension, k)
    return np.linalg.eigvalsh(first - haar_frame_potential(a.dimension, k) * projector)


def _in_span(a: Ensemble, b: Ensemble | None, k: int) -> FloatArray:
    """Return the difference's eigenvalues on the span of the states' powers. No others are positive."""
    states = a.states if b is None else np.vstack([a.states, b.states])
    gram = (states.conj() @ states.T) ** k
    if b is None:
        roots = np.sqrt(a.weights)
        return np.linalg.eigvalsh(roots[:, None] * gram * roots) - haar_frame_potential(
            a.dimension, k
        )
    values, axes = np.linalg.eigh(gram)
    coordinates = axes * np.sqrt(values.clip(0))
    signed_weights = np.append(a.weights, -b.weights)
    return np.linalg.eigvalsh(coordinates.conj().T * signed_weights @ coordinates)
