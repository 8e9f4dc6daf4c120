"""Bases of parity checks that have few bits each, so that an error breaks few of them."""

from collections.abc import Sequence

import numpy as np

from qswap.clifford import f2

# A cost limit. Most bases stop changing after two or three.
_MOST_SWEEPS = 8


def lightest(masks: Sequence[int], num_bits: int) -> list[int]:
    """Return a basis of the same space in which adding one check to another helps none.

    A check is better if it has fewer bits, or as many that lie closer together. The very lightest
    basis is hard to find, and this need not be it.
    """
    basis = f2.shortest_spans(list(masks))
    words = f2.from_integers(basis, num_bits)
    weights = np.bitwise_count(words).sum(1)
    if weights.max(initial=0) <= 2 and len(set(weights.tolist())) <= 1:
        return sorted(basis)
    for _ in range(_MOST_SWEEPS):
        changed = False
        for place in np.argsort(weights)[::-1].tolist():
            sums = np.bitwise_count(words ^ words[place]).sum(1)
            others = np.flatnonzero((sums <= weights[place]) & (sums > 0)).tolist()
            best = min(
                [basis[place], *(basis[place] ^ basis[other] for other in others)], key=_cost
            )
            if best != basis[place]:
                basis[place] = best
                words[place] = f2.from_integers([best], num_bits)
                weights[place] = best.bit_count()
                changed = True
        if not changed:
            break
    return sorted(basis)


def _cost(mask: int) -> tuple[int, int]:
    return mask.bit_count(), mask.bit_length() - f2.lowest_bit(mask)
