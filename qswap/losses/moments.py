"""A sum of MMD-k over some orders, from moment operators or from overlaps, whichever is cheaper."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from qswap.ensembles.ensemble import Ensemble, source_of
from qswap.exact.moments import frame_potential, moment_operator, symmetric_steps
from qswap.losses.arrays import abs_squared

# A moment operator with up to this many rows is cheap for any number of states.
SMALL_MOMENT_ROWS = 20
# One with this many takes 64 MB, and its gradient several times that.
_MAX_MOMENT_ROWS = 2048
# An overlap costs d products, and about this many more to square it and raise it to the power k.
_OVERLAP_OVERHEAD = 15
# So many complex overlaps take 1 GB, and their gradient as much again.
_MAX_OVERLAPS = 2**26

type Orders = tuple[int, ...]


class ByMoments(NamedTuple):
    """An ensemble as its moment operator of each order."""

    moments: list[Any]

    def distance(self, states: Any, weights: Any, orders: Orders) -> Any:
        """Return the sum of the operators' squared distances from those of some states."""
        pairs = zip(moments_of(states, weights, orders), self.moments, strict=True)
        return sum(abs_squared(own - wanted).sum() for own, wanted in pairs)


class ByOverlaps(NamedTuple):
    """An ensemble as purifications of shape (states, rank, d), weights, and its summed frame potentials."""

    purifications: Any
    weights: Any
    potential: Any

    def distance(self, states: Any, weights: Any, orders: Orders) -> Any:
        """Return the sum of F(states, states) - 2 F(states, data) + F(data, data)."""
        within = abs_squared(states.conj().T @ states)
        between = abs_squared(self.purifications.conj() @ states).sum(1)
        own = weights @ sum(within**k for k in orders) @ weights
        shared = self.weights @ sum(between**k for k in orders) @ weights
        return own - 2 * shared + self.potential


type Target = ByMoments | ByOverlaps


def target_of(data: Ensemble, orders: Orders, count: int) -> Target:
    """Prepare an ensemble for comparison with `count` states, or refuse what would not fit in memory."""
    rows = moment_rows(data.dimension, max(orders))
    by_overlaps = (count + len(data)) * (data.dimension + _OVERLAP_OVERHEAD)
    is_cheaper = rows <= _MAX_MOMENT_ROWS and rows**2 < by_overlaps
    if data.is_pure and (rows <= SMALL_MOMENT_ROWS or is_cheaper):
        return ByMoments([moment_operator(data, k, symmetric=True) for k in orders])
    purifications = source_of(data).purifications
    if count * (count + len(data) * purifications.shape[1]) > _MAX_OVERLAPS:
        raise ValueError(
            f"MMD-{max(orders)} of {count:,} states of dimension {data.dimension} passes the limit "
            "of 2 GB. Use a lower k, fewer states, or the Wasserstein distance."
        )
    return ByOverlaps(purifications, data.weights, sum(frame_potential(data, k) for k in orders))


def moment_rows(dimension: int, k: int) -> int:
    """Return the dimension of the symmetric subspace of k copies."""
    return math.comb(dimension + k - 1, k)


def moments_of(states: Any, weights: Any, orders: Sequence[int]) -> list[Any]:
    """Return the moment operator of each order, on the symmetric subspace."""
    powers = [states]
    for parents, letters, scales in symmetric_steps(len(states), max(orders))[1:]:
        # JAX remembers how it converted an array, in whichever precision came first. So it gets copies.
        parents, letters, scales = parents.copy(), letters.copy(), scales.copy()
        powers.append(powers[-1][parents] * states[letters] * scales[:, None])
    return [(powers[k - 1] * weights) @ powers[k - 1].conj().T for k in orders]
