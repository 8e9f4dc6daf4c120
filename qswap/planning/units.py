"""The unit of a round on a noisy device: the number of shots that share one row, and one twirl.

All rows of a job have equal shots, so a job can hold its share of everything only if all is planned
in one unit. A large unit saves rows; a small one averages over more twirls.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from qswap._internal.arguments import IntArray
from qswap.planning.plans import Pairs

# A twirled unit grows as the root of the shots over this, so the twirls grow as fast: 8,000 or more
# at a million shots. Variance between twirls of 3% then costs a factor of 3 in shots, at worst.
_ROOT_DIVISOR = 8
# Aer repeats its random numbers from 2,113 shots a row.
_LARGEST_UNIT = 2048
# A pair that is measured at all gets this many twirls if it can, which serves orders up to that.
TWIRLS_A_PAIR = 8
# Without twirls, a pair is cut into this many rows or more only so that little is lost by rounding.
_PLAIN_ROWS_A_PAIR = 2
# Where the pairs are too many for that, a twirled unit is no less than this part of its largest,
# which keeps the rows to 256 times the root of the shots.
_SPARSE_PART = 16
# Each circuit's calibration has at least this many rows, so that each kind of pair has several.
_CALIBRATION_ROWS = 64
# A row stays on one tile, and tiles' gains scatter by about 2%. With this many shots a row, that adds
# about 3% to a variance. The unit doubles once a round would have twice this many rows.
_TILED_UNIT = 64
_TILED_ROWS = 2**19


@dataclass(frozen=True)
class Grain:
    """How finely a round may be cut. The default is that of an ideal device, which needs no unit.

    Attributes:
        largest: The most shots of one row.
        rows_vary: Whether the noise differs from row to row, by twirl or by tile, so that a pair
            needs several.
    """

    largest: int = 1
    rows_vary: bool = False

    @classmethod
    def of(cls, shots: int, calibration_a_circuit: float, twirled: bool, tiled: bool) -> Grain:
        """Return the grain of a round with some shots of data, and of calibration for each circuit."""
        limit = min(calibration_a_circuit / _CALIBRATION_ROWS, _LARGEST_UNIT)
        if twirled:
            limit = min(limit, math.sqrt(shots) / _ROOT_DIVISOR)
        if tiled:
            limit = min(limit, max(_TILED_UNIT, shots / _TILED_ROWS))
        return cls(power_of_two(limit), twirled or tiled)

    def unit(self, shots_a_pair: float, twirls: int = TWIRLS_A_PAIR) -> int:
        """Return the largest unit that gives a pair of this many shots some number of twirls."""
        rows = twirls if self.rows_vary else _PLAIN_ROWS_A_PAIR
        return min(self.largest, power_of_two(shots_a_pair / rows))

    def least_unit(self, k: int) -> int:
        """Return the unit of pairs that are too many to cover, and are drawn for a power k."""
        if self.rows_vary:
            return max(1, self.largest // _SPARSE_PART)
        return min(self.largest, power_of_two(k))

    def units_for(self, k: int, unit: int) -> int:
        """Return how many units hold k outcomes that may be multiplied."""
        return k if self.rows_vary else -(-k // unit)

    def dividing_unit(self, shots_a_pair: int) -> int:
        """Return a unit near the largest that suits, of which a pair's shots leave the least over."""
        rows = TWIRLS_A_PAIR if self.rows_vary else 1
        most = max(1, min(self.largest, shots_a_pair // rows))
        return min(range(most, most // 4, -1), key=lambda unit: shots_a_pair % unit)


def in_shots(pairs: Pairs, unit: int) -> Pairs:
    """Return pairs whose shots were planned as units."""
    return pairs if unit == 1 else replace(pairs, shots=pairs.shots * unit)


def in_units(shots: IntArray, unit: int) -> IntArray:
    """Round numbers of shots to units. What one loses goes to the next."""
    return np.diff(np.cumsum(shots) // unit, prepend=0)


def power_of_two(most: float) -> int:
    """Round down to a power of two, and to no less than 1. Any limit of a device divides it well."""
    return 1 << max(0, int(most).bit_length() - 1)
