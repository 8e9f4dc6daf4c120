"""A sum of MMD-k over some orders, from moment operators or from overlaps, whichever is cheaper."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qswap._internal.arguments import ComplexArray, FloatArray
from qswap.ensembles.ensemble import Ensemble, source_of
from qswap.exact.moments import frame_potential, moment_operator, symmetric_steps

# A moment operator with up to this many rows is cheap for any number of states.
SMALL_MOMENT_ROWS = 20
# One with this many takes 64 MB, and its gradient several times that.
_MAX_MOMENT_ROWS = 2048
# An overlap costs d products, and about this many more to square it and raise it to the power k.
_OVERLAP_OVERHEAD = 15
# So many complex overlaps take 1 GB, and their gradient as much again.
_MAX_OVERLAPS = 2**26

type Orders = tuple[int, ...]


def abs_squared(amplitudes: Any) -> Any:
    """Return |amplitudes|^2, in a form whose gradient is defined at 0."""
    return amplitudes.real**2 + amplitudes.imag**2


class ByMoments(NamedTuple):
    """An ensemble as its moment operator of each order."""

    moments: list[Any]

    def distance(self, states: Any, weights: Any, orders: Orders) -> Any:
        """Return the sum of the operators' squared distances from those of some states."""
        pairs = zip(moments_of(states, weights, orders), self.moments, strict=True)
        return sum(abs_squared(own - wanted).sum() for own, wanted in pairs)

    def costates(self, states: ComplexArray, weights: FloatArray, k: int) -> ComplexArray:
        """Return c such that the distance of one order changes by Re <c | change of the states>."""
        (own,), (wanted,) = moments_of(states, weights, [k]), self.moments
        steps = symmetric_steps(len(states), k)
        powers = [np.ones((1, len(weights)))]
        for parents, letters, scales in steps:
            powers.append(powers[-1][parents] * states[letters] * scales[:, None])
        by_power = 4 * weights * ((own - wanted) @ powers.pop())
        by_state = np.zeros(states.shape, complex)
        for (parents, letters, scales), lower in zip(steps[::-1], powers[::-1], strict=True):
            scaled = by_power * scales[:, None]
            by_power = np.zeros(lower.shape, complex)
            np.add.at(by_power, parents, scaled * states[letters].conj())
            np.add.at(by_state, letters, scaled * lower[parents].conj())
        return by_state


class ByOverlaps(NamedTuple):
    """An ensemble as purifications of shape (states, rank, d), weights, and its summed frame potentials."""

    purifications: Any
    weights: Any
    potential: Any

    def distance(self, states: Any, weights: Any, orders: Orders) -> Any:
        """Return the sum of F(states, states) - 2 F(states, data) + F(data, data)."""
        rows = self.purifications.reshape(-1, len(states))
        within = abs_squared(states.conj().T @ states)
        between = (
            abs_squared(rows.conj() @ states).reshape(*self.purifications.shape[:2], -1).sum(1)
        )
        own = weights @ sum(within**k for k in orders) @ weights
        shared = self.weights @ sum(between**k for k in orders) @ weights
        return own - 2 * shared + self.potential

    def costates(self, states: ComplexArray, weights: FloatArray, k: int) -> ComplexArray:
        """Return c such that the distance of one order changes by Re <c | change of the states>."""

        def pull(others: ComplexArray, their_weights: FloatArray) -> ComplexArray:
            rows = others.reshape(-1, len(states))
            products = (rows.conj() @ states).reshape(*others.shape[:2], -1)
            factors = their_weights[:, None] * abs_squared(products).sum(1) ** (k - 1)
            return rows.T @ (factors[:, None] * products).reshape(len(rows), -1)

        towards_own = pull(states.T[:, None], weights)
        return 4 * k * weights * (towards_own - pull(self.purifications, self.weights))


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

    def stack(rows: Any) -> Any:
        return states.__array_namespace__().stack(rows) if isinstance(rows, list) else rows

    powers = [states]
    for parents, letters, scales in symmetric_steps(len(states), max(orders))[1:]:
        if len(parents) <= SMALL_MOMENT_ROWS:  # Row by row, JAX's gradient needs no slow scatter.
            words = zip(parents.tolist(), letters.tolist(), scales.tolist(), strict=True)
            powers.append(
                [powers[-1][word] * states[letter] * scale for word, letter, scale in words]
            )
        else:
            # JAX remembers how it converted an array, in whichever precision came first. So it gets copies.
            lower = stack(powers[-1])[parents.copy()]
            powers.append(lower * states[letters.copy()] * scales.copy()[:, None])
    vectors = [stack(powers[k - 1]) for k in orders]
    return [(each * weights) @ each.conj().T for each in vectors]
