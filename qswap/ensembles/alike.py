"""Which of an ensemble's circuits are the same, number for number."""

import numpy as np

from qswap._internal.arguments import ComplexArray, IntArray
from qswap.ensembles.sources import Source


def first_alike(source: Source) -> IntArray:
    """Return for each circuit the first one that is identical to it, which may be itself.

    No state is simulated and no overlap computed, so two different circuits of one state differ.
    """
    if not source.preparations:
        return _first_equal_rows(source.purifications)
    first = np.empty(len(source), int)
    for group, preparation in enumerate(source.preparations):
        members = np.flatnonzero(source.groups == group)
        first[members] = members[_first_equal_rows(preparation.gates)]
    return first


def _first_equal_rows(array: ComplexArray) -> IntArray:
    seen: dict[bytes, int] = {}
    # Adding 0 turns -0.0 into 0.0, whose bytes differ.
    return np.array([seen.setdefault((row + 0).tobytes(), i) for i, row in enumerate(array)])
