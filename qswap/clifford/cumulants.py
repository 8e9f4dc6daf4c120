"""How often checks fail together, in numbers that add up over independent causes.

A cause that strikes with chance p has the strength -log(1 - 2p) / 2. The cumulant of a set of checks
is the total strength of the causes that break all of them. It follows from the biases of their sums.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.clifford.f2 import Words, multiply

# The jackknife leaves out this many groups of shots in turn.
_GROUPS = 16
# A cost limit on the words that are compared at once: 2 MB.
_BLOCK_WORDS = 2**18


class Cumulants(NamedTuple):
    """For some sets of checks: their cumulants, those without each group of shots, and rough variances."""

    values: FloatArray
    replicas: FloatArray
    variances: FloatArray


def strength_of(rate: FloatArray) -> FloatArray:
    """Return the strength of a cause that strikes with some chance."""
    return -np.log1p(-2 * rate) / 2


def rate_of(strength: FloatArray) -> FloatArray:
    """Invert `strength_of`."""
    return -np.expm1(-2 * strength) / 2


class Failures:
    """Which shots fail each check.

    Args:
        rows: A row of bits for each check, with the shots in random order.
        shots: Their number.
    """

    def __init__(self, rows: Words, shots: int) -> None:
        self.rows = rows
        self.shots = shots
        width = rows.shape[1]
        self._starts = np.arange(min(_GROUPS, width)) * width // min(_GROUPS, width)
        sizes = np.diff(64 * self._starts, append=shots)
        self._kept = np.maximum(shots - np.append(0, sizes), 1)

    def cumulants(self, sets: IntArray) -> Cumulants:
        """Measure some sets of equally many checks, given as rows."""
        order = sets.shape[1]
        subsets = [some for size in range(order) for some in combinations(range(order), size + 1)]
        strengths = {some: self._strengths(sets[:, some]) for some in subsets}
        inflations = [np.exp(4 * strengths[(place,)][:, 0]) for place in range(order)]
        variances: dict[tuple[int, ...], FloatArray] = {
            (place,): (inflations[place] - 1) / 4 for place in range(order)
        }
        total = strengths[(0,)]
        for some in subsets[order:]:
            parts = (part for part in subsets if set(part) <= set(some))
            total = -sum((-1) ** len(part) * strengths[part] for part in parts) / 2 ** (
                len(some) - 1
            )
            # Chance alone lets any one check fail together with a cause of the others.
            by_chance = [
                variances[tuple(other for other in some if other != place)] * variances[(place,)]
                for place in some
            ]
            inflation = np.prod([inflations[place] for place in some], axis=0)
            variances[some] = total[:, 0].clip(0) * inflation + np.max(by_chance, axis=0)
        return Cumulants(
            total[:, 0], total[:, 1:], (variances[subsets[-1]] + 1 / self.shots) / self.shots
        )

    def shared(self) -> FloatArray:
        """Return the cumulant of each two checks as a matrix, with each one's own on the diagonal."""
        count = len(self.rows)
        first, second = np.triu_indices(count, 1)
        own = self._strengths(np.arange(count)[:, None], by_group=False)[:, 0]
        of_sums = self._strengths(np.column_stack([first, second]), by_group=False)[:, 0]
        matrix = np.diag(own)
        matrix[first, second] = matrix[second, first] = (own[first] + own[second] - of_sums) / 2
        return matrix

    def of_sums(self, sums: Words) -> Cumulants:
        """Measure the strength of all that flips each sum, which is a row with a bit for each check."""
        failures = Failures(multiply(sums, self.rows), self.shots)
        strengths = failures._strengths(np.arange(len(sums))[:, None])
        variances = (np.expm1(4 * strengths[:, 0]) / 4 + 1 / self.shots) / self.shots
        return Cumulants(strengths[:, 0], strengths[:, 1:], variances)

    def _strengths(self, sets: IntArray, by_group: bool = True) -> FloatArray:
        """Return the strength of all that flips each set's sum: from all shots, and without each group."""
        starts = self._starts if by_group else self._starts[:1]
        failed = np.zeros((len(sets), 1 + len(starts)))
        step = max(1, _BLOCK_WORDS // self.rows.shape[1])
        for start in range(0, len(sets), step):
            first, *others = sets[start : start + step].T
            sums = self.rows[first]
            for other in others:
                sums ^= self.rows[other]
            counts = np.add.reduceat(np.bitwise_count(sums), starts, axis=1, dtype=np.int32)
            failed[start : start + step, 1:] = counts
        failed = failed.sum(1, keepdims=True) - failed
        # A bias that is lost in the noise counts as that noise.
        return (
            -np.log(np.maximum(1 - 2 * failed / self._kept[: 1 + len(starts)], self.shots**-0.5))
            / 2
        )
