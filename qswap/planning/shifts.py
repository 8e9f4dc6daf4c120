"""The pairs whose tests give a gradient of MMD-k by parameter shifts.

Each draw is a state of the model and a partner, which is a datum or another of the model's states.
It has 1 + 2 R entries for the R rotations that can change such an overlap: the pair itself, and then
the pair with each rotation's angle raised and lowered by pi / 2.
The first ensemble is numbered as `Shifted` is.
"""

import math
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.planning.plans import Design, Pairing, Pairs
from qswap.planning.units import Grain

# With this many shots a test, their noise is a few times the spread between pairs. Fewer would
# gain little, for many more circuits.
_SHOTS_A_TEST = 4
# This bounds a round's circuits. Past it, each test gets more shots instead.
_MOST_TESTS = 2**14
# The fewest draws for each kind of partner.
_LEAST_DRAWS = 2


class ShiftDesign(NamedTuple):
    """What a gradient's pairs are drawn from.

    Attributes:
        weights: Those of the model's states.
        data_weights: Those of the data.
        rotations: The number of trained rotations.
        separating: Those of them that can change an overlap between two of the model's own states.
        k: The order of the MMD.
    """

    weights: FloatArray
    data_weights: FloatArray
    rotations: int
    separating: IntArray
    k: int

    @property
    def shifted(self) -> dict[Pairing, IntArray]:
        """The rotations that each block shifts. A single state's overlap with itself is known."""
        across = {Pairing.AB: np.arange(self.rotations)}
        return across | {Pairing.AA: self.separating} if len(self.weights) > 1 else across

    @property
    def least_shots(self) -> int:
        """The fewest shots of one gradient."""
        return _LEAST_DRAWS * sum(int(self._shares(each).sum()) for each in self.shifted.values())

    def _shares(self, rotations: IntArray) -> IntArray:
        """Weigh a draw's entries. All its shifts are multiplied by a power of its own overlap."""
        own = self.k + math.isqrt(2 * len(rotations))
        return np.append(own, np.ones(2 * len(rotations), int))

    def blocks(
        self, shots: int, grain: Grain, rng: np.random.Generator
    ) -> tuple[dict[Pairing, Pairs], int]:
        """Return the pairs of one gradient, and the unit of their shots."""
        each = min(shots // self.least_shots, max(_SHOTS_A_TEST, shots // _MOST_TESTS))
        unit = grain.unit(each, twirls=1)
        each -= each % unit
        draws = _LEAST_DRAWS * shots // (self.least_shots * each)
        blocks = {}
        for pairing, rotations in self.shifted.items():
            variants = np.append(0, 2 * rotations[:, None] + [1, 2])
            states = _evenly_drawn(self.weights, draws, rng)
            own = (states[:, None] + len(self.weights) * variants).ravel()
            others = self.weights if pairing.within else self.data_weights
            partners = np.repeat(_evenly_drawn(others, draws, rng), len(variants))
            tests = np.tile(each * self._shares(rotations), draws)
            blocks[pairing] = Pairs(Design.DRAWN, own, partners, tests, np.ones(len(own), int))
        return blocks, unit


def _evenly_drawn(weights: FloatArray, count: int, rng: np.random.Generator) -> IntArray:
    """Draw by weight, in a random order, each state within one of its expected number of times."""
    ends = np.cumsum(weights)
    points = (rng.random() + np.arange(count)) / count
    return rng.permutation(np.searchsorted(ends / ends[-1], points, "right"))
