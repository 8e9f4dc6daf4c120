"""The pairs whose tests give a gradient of MMD-k by parameter shifts.

Each draw is a state of the model and a partner, which is a datum or another of the model's states.
It has 1 + 2 R entries for R trained rotations: the pair itself, and then the pair with each
rotation's angle raised and lowered by pi / 2. The first ensemble is numbered as `Shifted` is.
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
        k: The order of the MMD.
    """

    weights: FloatArray
    data_weights: FloatArray
    rotations: int
    k: int

    @property
    def pairings(self) -> list[Pairing]:
        """The blocks. A single state's overlap with itself has no gradient."""
        return [Pairing.AB, Pairing.AA] if len(self.weights) > 1 else [Pairing.AB]

    @property
    def least_shots(self) -> int:
        """The fewest shots of one gradient."""
        return _LEAST_DRAWS * len(self.pairings) * int(self._tests_a_draw.sum())

    @property
    def _tests_a_draw(self) -> IntArray:
        """Each entry's share. All shifts are multiplied by a power of the pair's own overlap."""
        own = self.k + math.isqrt(2 * self.rotations)
        return np.append(own, np.ones(2 * self.rotations, int))

    def blocks(
        self, shots: int, grain: Grain, rng: np.random.Generator
    ) -> tuple[dict[Pairing, Pairs], int]:
        """Return the pairs of one gradient, and the unit of their shots."""
        most = shots // self.least_shots
        each = min(most, max(_SHOTS_A_TEST, shots // _MOST_TESTS))
        unit = grain.unit(2 * each, twirls=2)
        a_draw = each // unit * unit * self._tests_a_draw
        draws = shots // (len(self.pairings) * int(a_draw.sum()))
        variants = len(self.weights) * np.arange(len(a_draw))
        blocks = {}
        for pairing in self.pairings:
            own = (_evenly_drawn(self.weights, draws, rng)[:, None] + variants).ravel()
            others = self.weights if pairing.within else self.data_weights
            partners = np.repeat(_evenly_drawn(others, draws, rng), len(a_draw))
            each_once = np.ones(len(own), int)
            blocks[pairing] = Pairs(Design.DRAWN, own, partners, np.tile(a_draw, draws), each_once)
        return blocks, unit


def _evenly_drawn(weights: FloatArray, count: int, rng: np.random.Generator) -> IntArray:
    """Draw by weight, in a random order, each state within one of its expected number of times."""
    ends = np.cumsum(weights)
    points = (rng.random() + np.arange(count)) / count
    return rng.permutation(np.searchsorted(ends / ends[-1], points, "right"))
