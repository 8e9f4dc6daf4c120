"""Snapshots in independent sets.

A product of 2k estimates is unbiased only if they share no randomness. So the shots are dealt into two
halves, and each state's shots in a half into k factors. Groups of shots are left out for the error.
"""

from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.snapshots.schedules import Schedule
from qswap.analysis.snapshots.shots import Shots, numbered

GROUPS_A_HALF = 16
# Axes are known to a millionth, so a sum of them times numbers of this size has a random remainder.
_SCRAMBLING = 10**8


class Dealt(NamedTuple):
    """Each shot's place.

    Attributes:
        halves: Its half, 0 or 1.
        factors: Its factor there, from 0 to k - 1.
        groups: Its group there.
        shares: What it counts for, so that each of a state's random settings counts once.
    """

    halves: IntArray
    factors: IntArray
    groups: IntArray
    shares: FloatArray


def dealt(shots: Shots, schedule: Schedule, k: int) -> Dealt:
    """Deal the shots. Settings that two ensembles share go to the same half and group."""
    rng = np.random.default_rng(0)
    if schedule is Schedule.TOMOGRAPHY:
        cells = shots.states * len(shots.axes) + shots.settings
        starts = rng.integers(2 * k * GROUPS_A_HALF, size=cells.max() + 1)
        turns = starts[cells] + _ranks(cells, rng)
        groups = turns // (2 * k) % GROUPS_A_HALF
        return Dealt(turns % 2, turns // 2 % k, groups, np.ones(len(shots)))

    if schedule is Schedule.RANDOM_AXES:
        draws = shots.settings
        flat = shots.axes.reshape(len(shots.axes), -1)
        turns = (flat @ (_SCRAMBLING * rng.random(flat.shape[1]))).astype(int)[draws]
    else:
        draws = shots.runs if schedule is Schedule.RANDOM_RUNS else np.arange(len(shots))
        turns = rng.permutation(draws.max() + 1)[draws]
    halves = turns % 2
    # All the shots that a state has under one draw of a setting go to one factor.
    examples, visits = numbered(shots.states * (draws.max() + 1) + draws)
    factors = _ranks(2 * shots.states[examples] + halves[examples], rng)[visits] % k
    return Dealt(halves, factors, turns // 2 % GROUPS_A_HALF, 1 / np.bincount(visits)[visits])


def _ranks(keys: IntArray, rng: np.random.Generator) -> IntArray:
    """Number the entries that share a key from 0 on, in random order."""
    shuffled = rng.permutation(len(keys))
    narrow_keys = keys.astype(np.min_scalar_type(keys.max()))  # These sort in linear time.
    order = shuffled[np.argsort(narrow_keys[shuffled], kind="stable")]
    sizes = np.bincount(keys)
    ranks = np.empty(len(keys), int)
    ranks[order] = np.arange(len(keys)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks
