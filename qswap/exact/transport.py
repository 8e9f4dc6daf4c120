"""The exact Wasserstein distance."""

from dataclasses import replace

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray, whole
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.exact.edge_search import DENSE_PAIRS, most_overlap
from qswap.exact.kernel import Kernel
from qswap.exact.overlaps import MAX_MATRIX_ENTRIES, kernel_of
from qswap.exact.repeats import Repeats, for_each_state
from qswap.exact.solver import Transport

# A limit on time: each round of the search computes the overlaps of all pairs.
MAX_TRANSPORT_STATES = 200_000
# Against so few states the pairs are linear in the other side's size, so that limit is lifted.
_FEW_STATES = 10


def wasserstein(a: Ensemble, b: Ensemble) -> float:
    """Return the Wasserstein distance: the least mean cost of moving ensemble `a` onto `b`.

    W is the least sum of P_ij C_ij over plans P >= 0 whose rows sum to the weights of `a`, and
    whose columns to those of `b` (Eq. 1 of arXiv:2601.22005). The cost C is 1 - |<psi|phi>|^2, which
    for mixed states generalises to (Tr rho^2 + Tr sigma^2) / 2 - Tr(rho sigma).

    Args:
        a: The first ensemble.
        b: The second ensemble, of the same dimension.

    Returns:
        W, from 0 to 1. Its square root is a metric.

    Raises:
        ValueError: If the dimensions differ, or one side has over 200,000 states and the other
            over 10.
        TypeError: If `a` or `b` is not an `Ensemble`.

    Examples:
        >>> z = qs.Ensemble([[1, 0], [0, 1]])
        >>> x = qs.Ensemble([[1, 1], [1, -1]], normalize=True)
        >>> round(qs.wasserstein(z, x), 6)
        0.5
    """
    return _between(a, b).value


def transport_plan(a: Ensemble, b: Ensemble) -> FloatArray:
    """Return the plan whose cost is the Wasserstein distance; where several tie, one of them.

    Args:
        a: The ensemble of the rows.
        b: The ensemble of the columns, of the same dimension.

    Returns:
        The mass moved from each state to each, of shape (len(a), len(b)). Its rows sum to
        `a.weights`, and its columns to `b.weights`.

    Raises:
        ValueError: If the dimensions differ, the matrix would pass 1 GB, or there are more states
            than `wasserstein` takes.
        TypeError: If `a` or `b` is not an `Ensemble`.

    Examples:
        >>> a = qs.ensembles.basis(1, weights=[3, 1])
        >>> qs.transport_plan(a, qs.ensembles.basis(1)).round(2).tolist()
        [[0.5, 0.25], [0.0, 0.25]]
    """
    check_comparable(a, b)
    whole("The number of pairs in a transport plan", len(a) * len(b), 1, MAX_MATRIX_ENTRIES)
    plan = np.zeros((len(a), len(b)))
    plan[np.ix_(a.weights > 0, b.weights > 0)] = _between(a, b).matrix()
    return plan


def _between(a: Ensemble, b: Ensemble) -> Transport:
    """Return the best plan between the states that have any weight."""
    check_comparable(a, b)
    rows = np.flatnonzero(a.weights)
    columns = len(a) + np.flatnonzero(b.weights)
    return cheapest(kernel_of(a, b), rows, columns, np.concatenate([a.weights, b.weights]))


def cheapest(kernel: Kernel, rows: IntArray, columns: IntArray, weights: FloatArray) -> Transport:
    """Return the best plan between two sets of a kernel's states, with the distance as its value."""
    small, large = sorted((len(rows), len(columns)))
    if large > MAX_TRANSPORT_STATES and small > _FEW_STATES:
        raise ValueError(
            f"The exact Wasserstein distance takes up to {MAX_TRANSPORT_STATES:,} states a side, "
            f"not {large:,}. Use a sample of them, or mmd."
        )
    # The purities add the same to the cost of every plan, so the best has the most overlap.
    if len(rows) * len(columns) <= DENSE_PAIRS:
        best = most_overlap(kernel, rows, columns, weights)
    else:
        best = _with_repeats_merged(kernel, rows, columns, weights)
    weighted_purities = weights * kernel.purities()
    row_purity = weighted_purities[rows].sum() / weights[rows].sum()
    column_purity = weighted_purities[columns].sum() / weights[columns].sum()
    distance = best.value + float((row_purity + column_purity) / 2)
    return replace(best, value=max(0.0, distance))


def _with_repeats_merged(
    kernel: Kernel, rows: IntArray, columns: IntArray, weights: FloatArray
) -> Transport:
    """Return the best plan. Equal states would tie, which slows the search for edges."""
    a, b = Repeats.of(kernel, rows, weights), Repeats.of(kernel, columns, weights)
    if len(a.examples) + len(b.examples) == len(rows) + len(columns):
        return most_overlap(kernel, rows, columns, weights)
    totals = np.zeros(len(weights))
    totals[a.examples] = a.totals
    totals[b.examples] = b.totals
    return for_each_state(most_overlap(kernel, a.examples, b.examples, totals), a, b)
