"""The tallies of some pairs, as estimates of powers of their overlaps."""

from functools import partial
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.blocks import Block
from qswap.analysis.noise import Response
from qswap.analysis.powers import overlap_power, power_variance


class Outcomes(NamedTuple):
    """The tallies of some pairs.

    Attributes:
        shots: Each pair's effective shots.
        zeros: Its effective zeros.
        response: Its calibration.
        draws: How many of its outcomes can be multiplied: its twirls, or else its shots.
        across_twirls: Where shots share twirls, the raw Z_j in row j.
    """

    shots: np.ndarray
    zeros: np.ndarray
    response: Response
    draws: IntArray
    across_twirls: FloatArray | None

    @classmethod
    def of(cls, block: Block, response: Response, highest_order: int) -> Outcomes:
        """Return all the tallies of a block."""
        shots, zeros = block.effective_counts
        powers = None if block.twirls is None else block.twirls.powers(highest_order)
        return cls(shots, zeros, response, block.independent_draws, powers)

    def take(self, pairs: np.ndarray) -> Outcomes:
        """Return some of the tallies."""
        shots = self.shots[pairs]
        response = self.response.take(pairs)
        if self.across_twirls is None:
            return Outcomes(shots, self.zeros[pairs], response, shots, None)
        powers = self.across_twirls[:, pairs]
        return Outcomes(shots, self.zeros[pairs], response, self.draws[pairs], powers)

    def power(self, k: int) -> FloatArray:
        """Return each tally's U-statistic for overlap^k."""
        if self.across_twirls is None:
            return self.response.power(partial(overlap_power, self.shots, self.zeros), k)
        return self.response.power(self.across_twirls.__getitem__, k)

    def variance_at(self, means: FloatArray, k: int) -> FloatArray:
        """Return the variance of each U-statistic, were `means` the true mean outcomes."""
        overlaps = self.response.overlaps(means).clip(0, 1)
        return power_variance(self.shots, overlaps, k, self.response.shot_variance(overlaps))
