"""Bounds on what a correction for noise leaves, where real states fare otherwise than known ones."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.analysis.powers import TINY
from qswap.analysis.snapshots.errors import SplitMoments, inner
from qswap.analysis.snapshots.halves import HalfMoment
from qswap.analysis.snapshots.moments import Products

# Under depolarising gates, an entangled state loses up to a quarter more than a product state does.
_DEPOLARIZING_SHARE = 1 / 4
# Steered states feel half of all phase errors, and real ones may feel all. Each costs a Pauli twice
# its chance. Pure states show that as impurity; others must allow for it.
_UNCHECKED_SHARE = 2
# A convention: impurity is a mean over the Paulis, and those that matter may have lost more.
_IMPURITY_MARGIN = 1.5


class Reach(NamedTuple):
    """The most by which residual noise moves a moment, and changes that moment's own length."""

    distance: float = 0.0
    length: float = 0.0


def relative_error(side: SplitMoments) -> float:
    """Bound the relative error that is left in any Pauli of a state."""
    if side.correction is None:
        return 0.0
    chance, of_labels = side.correction.gate_error, side.correction.label_residual
    if not side.shots.side.pure:
        return _UNCHECKED_SHARE * chance + of_labels
    bound = _DEPOLARIZING_SHARE * chance + of_labels
    return max(bound, _IMPURITY_MARGIN * _impurity(side)) if bound else 0.0


def _impurity(side: SplitMoments) -> float:
    """Return the share by which corrected states that should be pure are too short, or too long."""
    if not len(side.twins.states):
        return 0.0

    def excess(halves: Sequence[HalfMoment]) -> FloatArray:
        """Return the mean of a square length's share above 1."""
        first, second = halves
        _, i, j = np.intersect1d(first.states, second.states, True, return_indices=True)
        x, y = first.moment.factors[:, i, 1:].mean(0), second.moment.factors[:, j, 1:].mean(0)
        weights = first.moment.coefficients[i]
        square = weights @ np.einsum("sp,sp->s", x, y) / max(weights.sum(), TINY)
        return square / (1 - 2.0**-side.shots.num_qubits) - 1

    return math.sqrt(max(float(excess(side.seen) ** 2 - side.variances(excess)), 0)) / 2


def reach(side: SplitMoments) -> Reach:
    """Carry the states' relative error into their moment, which is worst if all Paulis grow."""
    error = relative_error(side)
    if not error:
        return Reach()
    moments = [own.moment for own in side.seen]
    k, _, size = moments[0].factors.shape
    scales = np.append(1, np.full(size - 1, 1 + error))
    first, second = (
        Products.signed_sum([Products(each.coefficients, each.factors * scales), each])
        for each in moments
    )
    distance = math.sqrt(max(inner(first, second), 0))
    # The identity's part of a moment never moves, and has this square length.
    fixed = size ** (-k / 2)
    square = max(inner(moments[0], moments[1]), fixed)
    length = math.sqrt(fixed + (math.sqrt(square - fixed) + distance) ** 2) - math.sqrt(square)
    return Reach(distance, length)
