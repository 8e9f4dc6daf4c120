"""Counts by twirl. Shots that share a twirl are not independent, but different twirls are."""

from dataclasses import dataclass

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap._internal.values import storable
from qswap.analysis.powers import TINY

# A pair's own correlation counts as much as its block's once it has this many more twirls than one.
# Its estimate then has a relative error of about a third.
_POOLED_TWIRLS = 16


@storable
@dataclass(frozen=True, eq=False)
class Twirls:
    """One entry for each twirl of each pair of a block, pair after pair.

    Attributes:
        pairs: The position of its pair in the block. Every pair has a twirl.
        shots: Its number of shots.
        zeros: How many of them gave 0.
    """

    pairs: IntArray
    shots: IntArray
    zeros: IntArray

    @classmethod
    def of(cls, pairs: IntArray, shots: IntArray, zeros: IntArray) -> Twirls:
        """Sort twirls that come in any order."""
        order = np.argsort(pairs, kind="stable")
        return cls(pairs[order], shots[order], zeros[order])

    @classmethod
    def of_single_shots(cls, shots: IntArray, zeros: IntArray) -> Twirls:
        """Return the table of pairs whose every shot had a twirl of its own."""
        pairs = np.repeat(np.arange(len(shots)), shots)
        position = np.arange(len(pairs)) - (np.cumsum(shots) - shots)[pairs]
        return cls(pairs, np.ones_like(pairs), (position < zeros[pairs]).astype(int))

    @property
    def counts(self) -> IntArray:
        """Each pair's number of twirls."""
        return np.bincount(self.pairs)

    def powers(self, highest: int) -> FloatArray:
        """Estimate each power of each pair's mean outcome, without bias.

        Z_j is the mean product of j outcomes from j different twirls. That is the elementary
        symmetric polynomial of degree j in the twirls' sums, over the same in their shots.

        Args:
            highest: The highest power.

        Returns:
            Z_j in row j, with a column for each pair; 0 where a pair has under j twirls.
        """
        counts = self.counts
        starts = np.cumsum(counts) - counts
        table = np.array([2.0 * self.zeros - self.shots, self.shots])
        result = np.zeros((highest + 1, len(counts)))
        result[0] = 1
        for count in np.unique(counts):
            pairs = np.flatnonzero(counts == count)
            terms = table[:, starts[pairs, None] + np.arange(count)]
            # Entry t holds the polynomial of the degree so far, in the twirls up to t.
            polynomials = np.ones_like(terms)
            for degree in range(1, min(highest, count) + 1):
                later = terms[..., degree - 1 :]
                polynomials = np.cumsum(later * polynomials[..., : later.shape[-1]], axis=-1)
                polynomials /= polynomials[1, :, -1:].copy()
                result[degree, pairs] = polynomials[0, :, -1]
        return result

    def correlations(self) -> FloatArray:
        """Estimate for each pair the correlation of two shots of one twirl, by analysis of variance."""
        shots = self._summed(self.shots)
        means = 2 * self._summed(self.zeros) / shots - 1
        variance = (1 - means**2) * shots / np.maximum(shots - 1, 1)
        deviations = 2 * self.zeros / self.shots - 1 - means[self.pairs]
        freedom = self.counts - 1
        excess = self._summed(self.shots * deviations**2) - variance * freedom
        excess_at_one = variance * (shots - self._summed(self.shots**2.0) / shots - freedom)
        pooled = excess.sum() / max(excess_at_one.sum(), TINY)
        own = np.divide(excess, excess_at_one, np.zeros(len(shots)), where=excess_at_one > TINY)
        share = freedom / (freedom + _POOLED_TWIRLS)
        return (share * own + (1 - share) * pooled).clip(0, 1)

    def design_effects(self) -> FloatArray:
        """Return the factor by which shared twirls raise the variance of each pair's mean."""
        mean_size = self._summed(self.shots**2.0) / self._summed(self.shots)
        return 1 + self.correlations() * (mean_size - 1)

    def _summed(self, values: np.ndarray) -> FloatArray:
        return np.bincount(self.pairs, values)
