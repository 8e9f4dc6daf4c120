"""A basis of checks in which likely errors break few, found from the shots.

Bits that copy each other did so along a tree of gates, and an error flips a whole branch. With the bits
in the order of that tree's leaves, a branch breaks only the two checks at its ends.
"""

import numpy as np

from qswap._internal.arguments import IntArray
from qswap.clifford import f2
from qswap.clifford.affine import AffineSubspace, Parity
from qswap.clifford.checks import Evidence
from qswap.clifford.cumulants import Failures

# So few copies have no branch that is worth an order.
_FEWEST_COPIES = 4


def fitting_checks(subspace: AffineSubspace, evidence: Evidence) -> list[Parity]:
    """Return light checks, with each family of copies as a chain. Constant bits are one family."""
    kinds = subspace._twins()
    offset = int(subspace.offset, 2)
    chains = []
    for kind in np.flatnonzero(np.bincount(kinds + 1) >= _FEWEST_COPIES) - 1:
        bits = np.flatnonzero(kinds == kind).tolist()
        root = 0 if kind < 0 else 1 << bits.pop(0)
        against_root = [_with_parity(root | 1 << bit, offset) for bit in bits]
        rows = evidence.failures(against_root)
        # Bits that never differ from the root keep their own checks, which show that they are exact.
        noisy = np.flatnonzero(rows.any(1))
        chains += [root | 1 << bits[place] for place in np.flatnonzero(~rows.any(1))]
        leaves = [
            1 << bits[place] for place in noisy[_leaf_order(Failures(rows[noisy], evidence.shots))]
        ]
        chains += [first | second for first, second in zip([root, *leaves], leaves, strict=False)]
    span = f2.Span(chains)
    others = [check for check in subspace.light_checks if span.add(f2.mask_of(check[0]))]
    return [*(_with_parity(mask, offset) for mask in chains), *others]


def _with_parity(mask: int, offset: int) -> Parity:
    return f2.indices(mask), (mask & offset).bit_count() % 2


def _leaf_order(failures: Failures) -> IntArray:
    """Cluster bits by the errors that they share, which are those on their common path from the root."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    count = len(failures.rows)
    if count < _FEWEST_COPIES - 1:
        return np.arange(count)
    shared = failures.cumulants(np.transpose(np.triu_indices(count, 1))).values
    return leaves_list(linkage(shared.max() - shared, "average"))
