"""Balls of close states."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from qswap._internal.arguments import IntArray, fraction
from qswap.ensembles.ensemble import Ensemble
from qswap.exact.overlaps import Kernel


@dataclass(frozen=True, eq=False)
class Balls:
    """Each state's ball, and the most infidelity from a state to the centre of its own."""

    labels: IntArray
    radius: float


def find_balls(
    a: Ensemble, radius: float | None = None, *, labels: ArrayLike | None = None
) -> Balls:
    """Cover pure states with few balls of some radius; or measure the radius of given `labels`."""
    kernel, everyone = Kernel.of(a), np.arange(len(a))
    if not a.is_pure or (radius is None) == (labels is None):
        raise ValueError("Balls need pure states, and either a radius or labels.")
    if radius is not None:
        # The state farthest from all centres becomes the next one.
        radius, found, gaps = (
            fraction("radius", radius),
            np.zeros(len(a), int),
            np.full(len(a), 2.0),
        )
        for ball in everyone:
            if gaps[centre := gaps.argmax()] <= radius:
                break
            new = 1 - kernel.block(everyone[[centre]], slice(None))[0]
            found, gaps = np.where(new < gaps, ball, found), np.minimum(new, gaps)
        labels = found
    found = np.unique(np.asarray(labels), return_inverse=True)[1]
    if found.shape != (len(a),):
        raise ValueError(f"labels needs one ball for each of {len(a):,} states, not {found.shape}.")
    members = np.split(np.argsort(found, kind="stable"), np.cumsum(np.bincount(found))[:-1])
    reach = max(1 - kernel.block(some[:100], some).min(1).max() for some in members)
    return Balls(found, max(1e-15, min(float(reach), radius or 1)))
