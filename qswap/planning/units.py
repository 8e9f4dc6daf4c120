"""The unit of a round on a noisy device: the number of shots that share one row, and one twirl.

All rows of a job have equal shots, so a job can hold its share of everything only if all is planned
in one unit. A large unit saves rows; a small one averages over more twirls.
"""

import math
from dataclasses import replace

from qswap.planning.plans import Pairs

# The unit grows as the root of the shots over this, so the twirls grow as fast: 8,000 or more at a
# million shots. Variance between twirls of 3% then costs a factor of 3 in shots, at worst.
_ROOT_DIVISOR = 8
# Aer repeats its random numbers from 2,113 shots a row.
_LARGEST_UNIT = 2048
# A pair that is measured at all gets this many twirls if it can, which serves orders up to that.
TWIRLS_A_PAIR = 8
# Where the pairs are too many for that, the unit is no less than this part of its largest, which
# keeps the rows to 256 times the root of the shots.
_SPARSE_PART = 16
# Each circuit's calibration has at least this many rows, so that each kind of pair has several.
_CALIBRATION_ROWS = 64


def largest_unit(shots: int, calibration_a_circuit: float = math.inf) -> int:
    """Return the most shots that a row of a round of this many may have."""
    limit = min(math.sqrt(shots) / _ROOT_DIVISOR, calibration_a_circuit / _CALIBRATION_ROWS)
    return _power_of_two(min(limit, _LARGEST_UNIT))


def unit_for(shots_a_pair: float, largest: int, twirls: int = TWIRLS_A_PAIR) -> int:
    """Return the largest unit that gives a pair of this many shots some number of twirls."""
    return min(largest, _power_of_two(shots_a_pair / twirls))


def sparse_unit(largest: int) -> int:
    """Return the least unit of pairs that are drawn by weight."""
    return max(1, largest // _SPARSE_PART)


def dividing_unit(shots_a_pair: int, largest: int) -> int:
    """Return a unit near the largest that suits, of which a pair's shots leave the least over."""
    most = max(1, min(largest, shots_a_pair // TWIRLS_A_PAIR))
    return min(range(most, most // 4, -1), key=lambda unit: shots_a_pair % unit)


def in_shots(pairs: Pairs, unit: int) -> Pairs:
    """Return pairs whose shots were planned as units."""
    return pairs if unit == 1 else replace(pairs, shots=pairs.shots * unit)


def _power_of_two(most: float) -> int:
    """Round down to a power of two, which any limit of a device then divides well."""
    return 1 << max(0, int(most).bit_length() - 1)
