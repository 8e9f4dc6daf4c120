"""How many states of the larger of two samples a test should measure. See docs/statistics.md."""

import math
from dataclasses import replace

import numpy as np

from qswap.planning.plans import Side
from qswap.verdicts import DEFAULT_PERMUTATIONS

# The variance of overlap^k between pairs, over that of one shot. For Haar states at k = 2 it is
# 0.17, 0.06 and 0.007 at 1, 2 and 4 qubits. The optimum is flat: a ratio that is 3 times off
# raises the statistic's standard deviation by about 5%.
_VARIANCE_RATIO = 0.05


def subsampled(a: Side, b: Side, k: int, shots: int, rng: np.random.Generator) -> tuple[Side, Side]:
    """Keep weight on as many states of the larger sample as give a test the most power."""
    smaller, larger = sorted((len(a.weights), len(b.weights)))
    size = max(_sharpest_size(smaller, larger, shots), _size_for_labellings(smaller, k, shots))
    return _at_most(size, a, rng), _at_most(size, b, rng)


def _sharpest_size(smaller: int, larger: int, shots: int) -> int:
    """Weigh the sampling error of fewer states against the shot noise of more pairs."""
    sizes = np.arange(smaller, larger + 1.0)
    shots_a_pair = 2 * shots / (smaller + sizes) ** 2
    variances = (1 / smaller + 1 / sizes) ** 2 * (_VARIANCE_RATIO + 1 / shots_a_pair)
    return int(sizes[variances.argmin()])


def _size_for_labellings(smaller: int, k: int, shots: int) -> int:
    """Return a size with enough labellings for a small p-value, while each pair gets 2k shots."""
    size = smaller
    while _has_few_labellings(smaller, size) and 2 * k * math.comb(smaller + size + 1, 2) <= shots:
        size += 1
    return size


def _has_few_labellings(smaller: int, size: int) -> bool:
    pooled = smaller + size
    return pooled <= DEFAULT_PERMUTATIONS and math.comb(pooled, smaller) <= DEFAULT_PERMUTATIONS


def _at_most(size: int, side: Side, rng: np.random.Generator) -> Side:
    """Pick states at random, since their order may mean something."""
    if len(side.weights) <= size:
        return side
    weights = np.zeros(len(side.weights))
    weights[rng.choice(len(weights), size, replace=False)] = 1 / size
    # This is another ensemble, whose tallies must not add to those of any other pick.
    return replace(side, weights=weights, fingerprint=f"{side.fingerprint} {rng.bytes(8).hex()}")
