"""The chance that k shots of one state read the same bits, from the Z basis alone."""

from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.snapshots.distances import Bracket, ValueAndLimits
from qswap.analysis.snapshots.shots import Shots, Z, distinct_rows, numbered
from qswap.sampling_error import SamplingError

# The jackknife leaves out this many groups of shots in turn.
_JACKKNIFE_GROUPS = 32
# Collisions of which n are expected all fail to happen with chance exp(-n). For 95%, n is this.
_MISSED_COLLISIONS = 3


class _Mean(NamedTuple):
    """A mean over the states that have k shots.

    Attributes:
        value: The mean.
        weight: Those states' weight.
        a_collision: What one collision adds to the mean, in a typical state.
        spread: The variance of the states' own values.
    """

    value: float
    weight: float
    a_collision: float
    spread: float


def collision(shots: Shots, k: int) -> tuple[ValueAndLimits, float]:
    """Estimate the mean over states of the sum of p(bits | state)^k; also return the weight left out."""
    if shots.correction is not None:
        raise ValueError(
            "collision(k) is that of the bits as they were read. Build the data without readout=."
        )
    in_z = np.flatnonzero((shots.axes[..., Z] == 1).all(1)[shots.settings])
    if len(in_z) < _JACKKNIFE_GROUPS:
        raise ValueError(
            f"collision(k) needs {_JACKKNIFE_GROUPS} shots with every qubit in the Z basis, not {len(in_z)}."
        )
    states = shots.states[in_z]
    outcomes, kinds = distinct_rows(shots.bits[in_z], 2)
    examples, cells = numbered(states * len(outcomes) + kinds)
    groups = np.random.default_rng(0).permutation(len(cells)) % _JACKKNIFE_GROUPS

    def mean(kept: IntArray) -> _Mean:
        weights = shots.side.weights
        if shots.side.counted:
            weights = np.bincount(states[kept], minlength=len(weights)) / len(kept)
        counts = np.bincount(cells[kept], minlength=len(examples))
        return _mean(counts, states[examples], weights, k)

    whole = mean(np.arange(len(cells)))
    replicas = [mean(np.flatnonzero(groups != group)).value for group in range(_JACKKNIFE_GROUPS)]
    variance = (_JACKKNIFE_GROUPS - 1) * float(np.var(replicas))
    if shots.side.counted:  # The jackknife takes each shot for a fresh draw of its state.
        variance += whole.spread * (1 / shots.label_draws - 1 / len(shots))
    error = SamplingError(variance, _JACKKNIFE_GROUPS - 1)
    unseen = max(0.0, 1 - whole.weight)
    low = (1 - unseen) * whole.value
    high = low + unseen + _MISSED_COLLISIONS * whole.a_collision
    return ValueAndLimits(whole.value, Bracket(low, high, error, error)), unseen


def _mean(counts: IntArray, states: IntArray, weights: FloatArray, k: int) -> _Mean:
    """Average the share of each state's sets of k shots that agree, given each outcome's count."""
    totals = np.bincount(states, counts, len(weights))
    seen = weights * (totals >= k)
    if not seen.any():
        raise ValueError(
            f"Too few states have {k} shots in the Z basis. Use a lower k, or more shots."
        )
    shares = np.ones(len(counts))
    of_one_set = np.ones(len(weights))
    for drawn in range(k):
        left = np.maximum(totals - drawn, 1)
        shares *= np.maximum(counts - drawn, 0) / left[states]
        of_one_set *= (drawn + 1) / left
    coefficients = seen / seen.sum()
    a_collision = coefficients**2 @ of_one_set
    values = np.bincount(states, shares, len(weights))
    mean = float(coefficients @ values)
    spread = float(coefficients @ (values - mean) ** 2)
    return _Mean(mean, float(seen.sum()), float(a_collision), spread)
