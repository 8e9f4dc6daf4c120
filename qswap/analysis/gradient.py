"""The gradient of MMD-k from tests of shifted states, and the step that is taken along it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.analysis.mmd import MMD_FACTORS
from qswap.analysis.noise import Response
from qswap.analysis.outcomes import Outcomes
from qswap.analysis.tallies import Tallies
from qswap.planning.plans import Pairing
from qswap.planning.shifts import ShiftDesign

# These were chosen on random circuits of one to three qubits: `python -m tuning.fit_steps`.
# What a gradient's weight is multiplied by at each later step: in the direction, and in the scale.
MOMENTUM = 0.4
SCALE_MEMORY = 0.8
# Far from the data, overlaps are small and the gradient of their powers is lost in shot noise. So
# MMD-1, whose gradient the same shots give, is added at first. It fades over this share of a descent.
GUIDED_SHARE = 0.6
# A small circuit finds its valley within a few steps, and often a wrong one. So it first makes this
# many short descents, each of this share of the iterations, and goes on from the best with shorter steps.
SCOUTS = 4
SCOUT_SHARE = 0.15
FINAL_STEP = 0.6
_LEAST_SCOUTING_STEPS = 8
_MOST_SCOUTED_PARAMETERS = 12
# A scout's steps end at an eighth of their first length, and it is judged by its last two losses.
_SCOUT_STRETCH = 1.3
_JUDGED_LOSSES = 2


class Slope(NamedTuple):
    """What one round says of MMD-k.

    Attributes:
        loss: Its estimate, less the data's own frame potential.
        by_angle: That of its derivative in each state's angle of each trained rotation. Early in a
            descent, part of MMD-1's is added.
    """

    loss: float
    by_angle: FloatArray


class Leg(NamedTuple):
    """One descent of a training.

    Attributes:
        iterations: Those that it takes.
        horizon: After how many its steps would have shrunk to 0.
        follows_scouts: Whether it goes on from the best of some earlier ones.
    """

    iterations: range
    horizon: float
    follows_scouts: bool = False

    def guidance(self, iteration: int) -> float:
        """Return the weight of MMD-1's gradient."""
        share_done = self.iterations.index(iteration) / len(self.iterations)
        return 0.0 if self.follows_scouts else max(0.0, 1 - share_done / GUIDED_SHARE)


def legs_of(iterations: int, parameters: int, may_scout: bool) -> list[Leg]:
    """Share out a training's iterations."""
    steps = int(SCOUT_SHARE * iterations)
    if not may_scout or steps < _LEAST_SCOUTING_STEPS or parameters > _MOST_SCOUTED_PARAMETERS:
        return [Leg(range(iterations), iterations)]
    scouts = [Leg(range(i * steps, (i + 1) * steps), _SCOUT_STRETCH * steps) for i in range(SCOUTS)]
    rest = range(SCOUTS * steps, iterations)
    return [*scouts, Leg(rest, len(rest), follows_scouts=True)]


def best_end(scouts: Sequence[Leg], losses: Sequence[float]) -> int:
    """Return the last iteration of the scout that ended lowest."""
    ends = [leg.iterations.stop for leg in scouts]
    return min(ends, key=lambda end: sum(losses[end - _JUDGED_LOSSES : end])) - 1


def slope_of(tallies: Tallies, design: ShiftDesign, guidance: float) -> Slope:
    """Estimate from pairs that a design drew."""
    # The derivative of X^k is k X^(k - 1) (X_raised - X_lowered) / 2. Each factor comes from its own
    # shots, so their product is unbiased.
    loss = 0.0 if Pairing.AA in tallies.blocks else 1.0
    k = design.k
    by_angle = np.zeros((len(design.weights), design.rotations))
    for pairing, block in tallies.blocks.items():
        rotations = design.shifted[pairing]
        outcomes = Outcomes.of(block, Response.of(tallies, pairing), k)
        shifted = outcomes.power(1).reshape(-1, 1 + 2 * len(rotations))[:, 1:]
        unshifted = np.arange(0, len(block), 1 + 2 * len(rotations))
        own = outcomes.take(unshifted)
        factor = MMD_FACTORS[pairing] / len(unshifted)
        loss += factor * own.power(k).sum()
        if pairing.within:  # Both states move, and by symmetry one stands for both.
            factor *= 2
        by_overlap = k * own.power(k - 1) + guidance
        derivatives = by_overlap[:, None] * (shifted[:, ::2] - shifted[:, 1::2]) / 2
        np.add.at(by_angle, (block.rows[unshifted, None], rotations), factor * derivatives)
    return Slope(float(loss), by_angle)


def next_step(leg: Leg, all_gradients: Sequence[FloatArray]) -> FloatArray:
    """Return the step that follows a leg's noisy gradients so far.

    It moves a parameter by about 1 at first, which falls to 0 as a cosine.
    It is Adam's but for one scale, which all parameters share. With a scale of its own, a parameter
    whose gradient is only noise would wander as fast as the others descend.
    """
    gradients = all_gradients[leg.iterations.start :]
    ages = np.arange(len(gradients))[::-1]
    direction = np.average(gradients, axis=0, weights=MOMENTUM**ages)
    scale = np.sqrt(np.average(np.square(gradients).mean(1), weights=SCALE_MEMORY**ages))
    length = (1 + np.cos(np.pi * ages[0] / leg.horizon)) / 2
    if leg.follows_scouts:
        length *= FINAL_STEP
    return -length * direction / (scale or 1)
