"""Repeated states as one: the first of each kind takes the weight of all, and is tested for all."""

from dataclasses import dataclass, replace

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap._internal.values import storable
from qswap.analysis.tallies import Tallies
from qswap.planning.plans import Pairing, Side


@storable
@dataclass(frozen=True, eq=False, kw_only=True)
class SideWithRepeats(Side):
    """An ensemble in which some states have identical preparations.

    Attributes:
        first_alike: For each state, the first that is prepared as it is.
    """

    first_alike: IntArray


def with_repeats(side: Side, first_alike: IntArray) -> Side:
    """Record which states of a side repeat others, if any do."""
    if (first_alike == np.arange(len(first_alike))).all():
        return side
    # Tallies that leave out the repeats would bias a sum with tallies that draw them by weight.
    fingerprint = f"{side.fingerprint} with repeats merged"
    return SideWithRepeats(side.weights, side.pure, fingerprint, first_alike=first_alike)


def merged[Data: Tallies](data: Data) -> Data:
    """Move the weight of each repeat to the first of its kind. No index changes."""
    # A stored run that began by testing its repeats goes on as it began.
    if _tests_a_repeat(data):
        return data
    return replace(data, a=_merged_side(data.a), b=_merged_side(data.b))


def spread[Data: Tallies](plan: FloatArray, data: Data) -> FloatArray:
    """Share out a plan of the merged states among the original ones, by their weights."""
    if _tests_a_repeat(data):
        return plan
    if isinstance(data.a, SideWithRepeats):
        plan = plan[data.a.first_alike] * _shares(data.a)[:, None]
    if isinstance(data.b, SideWithRepeats):
        plan = plan[:, data.b.first_alike] * _shares(data.b)
    return plan


def distinct_states(side: Side) -> int:
    """Count the states of a side of `merged` tallies, without the repeats that gave up their weight."""
    if isinstance(side, SideWithRepeats):
        return int(np.count_nonzero(side.weights))
    return len(side.weights)


def _tests_a_repeat[Data: Tallies](data: Data) -> bool:
    block = data.blocks.get(Pairing.AB)
    if block is None:
        return False
    return any(
        isinstance(side, SideWithRepeats) and (side.first_alike[tested] != tested).any()
        for side, tested in ((data.a, block.rows), (data.b, block.columns))
    )


def _merged_side(side: Side) -> Side:
    if not isinstance(side, SideWithRepeats):
        return side
    return replace(side, weights=np.bincount(side.first_alike, side.weights, len(side.weights)))


def _shares(side: SideWithRepeats) -> FloatArray:
    """Return each state's share in the weight of its kind."""
    totals = _merged_side(side).weights[side.first_alike]
    return np.divide(side.weights, totals, out=np.zeros(len(totals)), where=totals > 0)
