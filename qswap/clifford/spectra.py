"""Biased parities as the peaks of a Walsh spectrum, of shots or of sums of two shots.

Each shot is given as an integer that holds some of its bits, and so is each parity of those bits.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap._internal.walsh import walsh_transform

# A cost limit on the bits of one transform: 2^24 sums take 0.1 s, and 200 MB with their counts.
MAX_TRANSFORM_BITS = 24
# A cost limit. A parity of more bits than that is matched in pieces of this many.
PIECE_BITS = 22
# A cost limit on the sums of two shots. A million show a bias of 0.09, under the least that counts.
MAX_PAIRS = 10**6
# A bound on the mean number of peaks that random bits give in one spectrum. A false peak costs
# only its test on all the shots. This is a trade-off, which tuning/clifford_search.py measures.
FALSE_PEAKS = 0.4
# Derived: in a spectrum of 23 bits a peak must pass 5.9 standard deviations, which one with this
# mean does 94 times in 100.
_VISIBLE_SIGMAS = 7.5


def spectrum(values: IntArray, num_bits: int, signs: FloatArray | None = None) -> FloatArray:
    """Return the sum of (-1)^parity over some values, each with its sign, for every parity."""
    # Single precision is exact for sums of up to 2^24 values.
    return walsh_transform(np.bincount(values, signs, 2**num_bits).astype(np.float32))


def peaks(values: IntArray, num_bits: int) -> Iterator[int]:
    """Yield independent parities that stand out of the values' spectrum, strongest first."""
    sums = spectrum(values, num_bits)
    # By Hoeffding's bound, a sum of N random signs passes t with chance 2 exp(-t^2 / 2N) at most.
    threshold = math.sqrt(2 * len(values) * math.log(2 / FALSE_PEAKS * len(sums)))
    parities: IntArray = np.flatnonzero(abs(sums) > threshold)
    heights = abs(sums[parities])
    # What is left of each parity after Gaussian elimination by those already yielded.
    remainders = parities
    while remainders.any():
        independent = remainders > 0
        parities = parities[independent]
        heights = heights[independent]
        remainders = remainders[independent]
        best = heights.argmax()
        yield int(parities[best])
        remainders = np.minimum(remainders, remainders ^ remainders[best])


class PairPeaks(NamedTuple):
    """What sums of two shots showed.

    Attributes:
        parities: Each as its part on the shared bits, and its part on the others.
        reach: About the least bias that so many pairs show.
    """

    parities: list[tuple[int, int]]
    reach: float


def pair_peaks(keys: IntArray, key_bits: int, values: IntArray, value_bits: int) -> PairPeaks:
    """Find biased parities of more bits than one transform holds.

    In the sum of two shots that agree on their keys, the keys drop out of every parity, and its
    bias is squared. So the sums show a parity's part on the values, and that shows the rest.

    Args:
        keys: Each shot's bits that a pair must share.
        key_bits: Their number.
        values: Each shot's other bits.
        value_bits: Their number.

    Returns:
        The parities that stand out, and the bias that one needs.
    """
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    values = values[order]
    sums = _pair_sums(keys, values)
    parities = [
        (_best_match(keys, key_bits, _signs(values, on_values)), on_values)
        for on_values in peaks(sums, value_bits)
    ]
    squared_bias = _VISIBLE_SIGMAS / math.sqrt(max(len(sums), 1))
    return PairPeaks(parities, float(min(1, squared_bias**0.5)))


def _pair_sums(keys: IntArray, values: IntArray) -> IntArray:
    """Return the sums of the values of two shots with the same key. The keys are sorted."""
    sums = []
    count = 0
    for gap in range(1, len(keys)):
        agree = np.flatnonzero(keys[gap:] == keys[:-gap])
        sums.append(values[agree] ^ values[agree + gap])
        count += len(agree)
        if not len(agree) or count > MAX_PAIRS:
            break
    return np.concatenate(sums)


def _signs(values: IntArray, parity: int) -> FloatArray:
    """Return (-1)^parity for each value."""
    return 1.0 - 2 * (np.bitwise_count(values & parity) % 2)


def _best_match(keys: IntArray, num_bits: int, signs: FloatArray) -> int:
    """Return the parity of some sorted keys that best matches their signs."""
    if num_bits <= MAX_TRANSFORM_BITS:
        return int(abs(spectrum(keys, num_bits, signs)).argmax())
    # Neighbours that share their high bits show the part on the low ones.
    high, low = np.divmod(keys, 2**PIECE_BITS)
    agree = np.flatnonzero(high[1:] == high[:-1])
    sums = low[agree] ^ low[agree + 1]
    on_low = int(spectrum(sums, PIECE_BITS, signs[agree] * signs[agree + 1]).argmax())
    on_high = _best_match(high, num_bits - PIECE_BITS, signs * _signs(low, on_low))
    return on_low | (on_high << PIECE_BITS)
