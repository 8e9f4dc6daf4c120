"""Balls of close states."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from qswap._internal.arguments import IntArray, fraction
from qswap.ensembles.ensemble import Ensemble
from qswap.exact.kernel import Kernel
from qswap.exact.overlaps import kernel_of

# A limit on time and memory: so many of a ball's states are tried as its centre, which keeps the
# work linear in its size. Any centre gives a true radius, though perhaps not the least.
_CENTRES_TRIED = 100
# An infidelity is known only to rounding, so no smaller radius is reported.
_LEAST_RADIUS = 1e-15


@dataclass(frozen=True, eq=False)
class Balls:
    """The states of an ensemble, grouped into balls of close ones.

    Attributes:
        labels: For each state, the number of its ball, counted from 0.
        radius: Every state lies within this infidelity of its own ball's centre.
    """

    labels: IntArray
    radius: float


def find_balls(
    a: Ensemble, radius: float | None = None, *, labels: ArrayLike | None = None
) -> Balls:
    """Cover pure states with few balls of some radius, or measure the radius of given balls.

    The ball of radius r around a centre c holds the states with 1 - |<psi|c>|^2 <= r (Definition
    VII.1 of arXiv:2601.22005). The cover is greedy, so it may not have the fewest balls possible.

    Args:
        a: An ensemble of pure states.
        radius: The greatest infidelity from a state to its centre, between 0 and 1.
        labels: Instead of `radius`, a name or number for each state's ball.

    Returns:
        Each state's ball, and a radius that holds for all balls.

    Raises:
        ValueError: If the states are mixed, if not exactly one of `radius` and `labels` is given,
            if `radius` is out of range, or if there is not one label for each state.
        TypeError: If `a` is not an `Ensemble`.

    Examples:
        >>> a = qs.Ensemble([[1, 0], [1, 0.1], [0, 1]], normalize=True)
        >>> balls = qs.find_balls(a, radius=0.05)
        >>> balls.labels.tolist(), round(balls.radius, 4)
        ([0, 0, 1], 0.0099)
    """
    kernel = kernel_of(a)
    if not a.is_pure or (radius is None) == (labels is None):
        raise ValueError("Balls need pure states, and either a radius or labels.")
    if radius is None:
        promised_radius = 1.0
    else:
        promised_radius = fraction("radius", radius)
        labels = _greedy_cover(kernel, len(a), promised_radius)
    _, numbers = np.unique(np.asarray(labels), return_inverse=True)
    if numbers.shape != (len(a),):
        raise ValueError(
            f"labels needs one ball for each of {len(a):,} states, not {numbers.shape}."
        )
    measured_radius = _measure_radius(kernel, numbers)
    return Balls(numbers, max(_LEAST_RADIUS, min(measured_radius, promised_radius)))


def _greedy_cover(kernel: Kernel, size: int, radius: float) -> IntArray:
    """Return each state's ball, taking the state farthest from all centres as the next one."""
    labels = np.zeros(size, int)
    to_nearest_centre = np.full(size, np.inf)
    for ball in range(size):
        centre = to_nearest_centre.argmax()
        if to_nearest_centre[centre] <= radius:
            break
        to_this_centre = 1 - kernel.block(np.array([centre]), slice(None))[0]
        labels = np.where(to_this_centre < to_nearest_centre, ball, labels)
        to_nearest_centre = np.minimum(to_this_centre, to_nearest_centre)
    return labels


def _measure_radius(kernel: Kernel, labels: IntArray) -> float:
    """Return the radius of the widest ball, each around the best of the centres tried."""
    by_ball = np.argsort(labels, kind="stable")
    ends = np.cumsum(np.bincount(labels))
    radii = []
    for members in np.split(by_ball, ends[:-1]):
        least_overlaps = kernel.block(members[:_CENTRES_TRIED], members).min(axis=1)
        radii.append(1 - least_overlaps.max())
    return float(max(radii))
