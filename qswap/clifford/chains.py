"""A basis of checks in which likely errors break few, found from the shots.

Bits that copy each other did so along a tree of gates, and an error flips a whole branch. With the bits
in the order of that tree's leaves, a branch breaks only the two checks at its ends.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace, Parity
from qswap.clifford.checks import Evidence
from qswap.clifford.cumulants import Failures
from qswap.clifford.quiet import quietest

# So few copies have no branch that is worth an order.
_FEWEST_COPIES = 4
# A cost limit: each bit is compared with this many that it differs from least.
_NEAREST = 4


class Basis(NamedTuple):
    """Checks, and what their order suggests.

    Attributes:
        checks: They define the subspace.
        branches: For each branch, the places of the checks that its flip breaks.
        sums: The masks of other checks that the model should match too, since small errors would add
            up in them: pairs of bits along a chain, and the lightest and quietest of the rest.
    """

    checks: list[Parity]
    branches: list[tuple[int, ...]]
    sums: list[int]


def fitting_basis(subspace: AffineSubspace, evidence: Evidence) -> Basis:
    """Return each family of copies as a chain, and then checks that fail seldom."""
    kinds = subspace._twins()
    offset = int(subspace.offset, 2)
    chains: list[int] = []
    branches = []
    sums: list[int] = []
    for kind in np.flatnonzero(np.bincount(kinds[kinds >= 0]) >= _FEWEST_COPIES):
        root, *masks = [1 << bit for bit in np.flatnonzero(kinds == kind).tolist()]
        rows = evidence.failures([_with_parity(root | mask, offset) for mask in masks])
        # Bits that never differ from the root keep their own checks, which show that they are exact.
        chains += [root | masks[place] for place in np.flatnonzero(~rows.any(1))]
        noisy = np.flatnonzero(rows.any(1))
        if not len(noisy):
            continue
        shared = Failures(rows[noisy], evidence.shots).shared()
        order, ranges = _leaf_order(shared)
        first = len(chains)
        branches += [tuple(first + end for end in ends if end < len(order)) for ends in ranges]
        chain = [root, *(masks[place] for place in noisy[order])]
        chains += [before | after for before, after in pairwise(chain)]
        sums += [chain[i] | chain[j] for i, j in _stretches(shared[np.ix_(order, order)]).tolist()]
    light = [f2.mask_of(bits) for bits, _ in subspace.light_checks]
    others = quietest(chains, light, offset, evidence)
    masks = [*chains, *others.chosen]
    checks = [_with_parity(mask, offset) for mask in masks]
    return Basis(checks, branches, sorted({*sums, *light, *others.spare} - {*masks}))


def _with_parity(mask: int, offset: int) -> Parity:
    return f2.indices(mask), (mask & offset).bit_count() % 2


def _leaf_order(shared: FloatArray) -> tuple[list[int], list[tuple[int, int]]]:
    """Cluster bits by the errors that they share on their way from the root. Also list each branch."""
    from scipy.cluster.hierarchy import linkage

    count = len(shared)
    clusters = [[leaf] for leaf in range(count)]
    if count > 1:
        pairs = shared[np.triu_indices(count, 1)]
        for merged in linkage(pairs.max() - pairs, "average")[:, :2].astype(int):
            # With the larger part last, a mere line of gates comes out in its own order.
            smaller, larger = sorted((clusters[each] for each in merged), key=len)
            clusters.append(smaller + larger)
    place = np.argsort(clusters[-1]).tolist()
    return clusters[-1], [(place[each[0]], place[each[-1]] + 1) for each in clusters[count:]]


def _stretches(shared: FloatArray) -> IntArray:
    """Pair each bit with the root, with its nearest, and with those 2, 4, 8, ... places on."""
    shared = np.pad(shared, (1, 0))
    own = np.diag(shared)
    nearest = np.argsort(own[:, None] + own - 2 * shared)[:, : _NEAREST + 1]
    places = np.arange(len(shared))[:, None]
    farther = np.minimum(places + 2 ** np.arange(1, len(shared).bit_length()), len(shared) - 1)
    partners = np.hstack([0 * places, nearest, farther])
    pairs = np.sort(np.stack(np.broadcast_arrays(places, partners), -1).reshape(-1, 2))
    return np.unique(pairs[pairs[:, 1] - pairs[:, 0] > 1], axis=0)
