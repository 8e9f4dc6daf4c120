"""How the bases were chosen, and how that lets snapshots be dealt into independent sets.

A product of 2k estimates is unbiased only if they share no randomness. So the shots are dealt into two
halves, and each state's shots in a half into k factors. Groups of shots are left out for the error.
"""

import math
from enum import Enum
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import IntArray
from qswap.analysis.snapshots.shots import Shots, numbered

# Each half has this many groups, or as few as the next if settings are scarce.
_GROUPS = 16
_FEWEST_GROUPS = 8
# A design is refused if its counts lie this many standard deviations from what it implies.
_REFUTING_Z = 5
# The bases' shares are known well enough to divide by, once each basis has this many shots.
_SHOTS_A_BASIS = 100
_WAY_OUT = "collision(k) needs only the Z basis."


class Schedule(Enum):
    """How the settings came about, which decides what each Pauli's sum is divided by."""

    TOMOGRAPHY = "every state in every basis"
    EVERY_BASIS = "every basis, whatever the state"
    RANDOM_SHOTS = "random bases"
    RANDOM_RUNS = "runs in random bases"


class Dealt(NamedTuple):
    """Snapshots in independent sets.

    Attributes:
        schedule: How their settings came about.
        halves: Each shot's half, 0 or 1.
        factors: Its factor there, from 0 to k - 1.
        groups: Its group there.
    """

    schedule: Schedule
    halves: IntArray
    factors: IntArray
    groups: IntArray


def schedule_of(shots: Shots, k: int) -> Schedule:
    """Find a schedule that the settings agree with, or refuse them."""
    bases = 3**shots.num_qubits
    if shots.are_paulis and len(shots.axes) == bases:
        examples, cells = numbered(shots.states * bases + shots.settings)
        counts = np.bincount(cells)
        # Each factor of each half must keep a shot of each basis while a group is left out.
        if len(counts) == bases * np.count_nonzero(np.bincount(shots.states)) and (
            counts.min() >= 4 * k and len(shots) >= 2 * k * _GROUPS
        ):
            return Schedule.TOMOGRAPHY
        if np.bincount(shots.settings).min() >= _SHOTS_A_BASIS:
            _check_independent(shots, examples, counts, k)
            return Schedule.EVERY_BASIS
    if shots.are_paulis and _look_random(shots, shots.settings):
        return Schedule.RANDOM_SHOTS
    run_starts, _ = numbered(shots.runs)
    if _look_random(shots, shots.settings[run_starts]):
        return Schedule.RANDOM_RUNS
    raise ValueError(
        f"These shots are in too few bases: their {len(shots.axes):,} setting(s) are neither drawn "
        f"at random, nor all {bases:,} Pauli bases with {_SHOTS_A_BASIS} shots each. {_WAY_OUT}"
    )


def _check_independent(shots: Shots, examples: IntArray, counts: IntArray, k: int) -> None:
    """Refuse bases that depend on the state, by Pearson's test with its exact variance."""
    of_states, of_settings = np.bincount(shots.states), np.bincount(shots.settings)
    expected = (
        of_states[shots.states[examples]] * of_settings[shots.settings[examples]] / len(shots)
    )
    statistic = counts @ (counts / expected) - len(shots)
    sizes = of_states[of_states > 0]
    freedom = len(of_settings) - 1
    skew = (len(shots) / of_settings).sum() - len(of_settings) ** 2 - 2 * freedom
    variance = (2 * freedom + skew / sizes).sum()
    if abs(statistic - freedom * (len(sizes) - 1)) > _REFUTING_Z * math.sqrt(variance) + freedom:
        raise ValueError(
            "The bases depend on the state, and some states are in too few bases. Give each state "
            f"{4 * k} shots of every basis, or draw the bases regardless of the state. {_WAY_OUT}"
        )


def _look_random(shots: Shots, draws: IntArray) -> bool:
    """Say whether some settings could be independent, with each qubit's axis favouring no direction."""
    counts = np.bincount(draws, minlength=len(shots.axes))
    # The axes' second moments are those of the sphere, and each has a variance below 1/4.
    moments = np.einsum("s,sqa,sqb->qab", counts, shots.axes, shots.axes) / len(draws)
    if abs(moments - np.eye(3) / 3).max() > _REFUTING_Z / 2 / math.sqrt(len(draws)):
        return False
    coincidences = counts @ (counts - 1) / 2
    if not shots.are_paulis:  # Such axes come from a continuum, or from a set that is not known.
        return not coincidences
    expected = len(draws) * (len(draws) - 1) / 2 / 3**shots.num_qubits
    return bool(abs(coincidences - expected) <= _REFUTING_Z * math.sqrt(expected) + _REFUTING_Z)


def dealt(shots: Shots, k: int) -> Dealt:
    """Deal the shots. Two ensembles that had the same runs are dealt alike."""
    schedule = schedule_of(shots, k)
    rng = np.random.default_rng(0)
    if schedule is Schedule.TOMOGRAPHY:
        cells = shots.states * len(shots.axes) + shots.settings
        turns = _ranks(cells, rng) + rng.integers(2 * k * _GROUPS, size=cells.max() + 1)[cells]
        return Dealt(schedule, turns % 2, turns // 2 % k, turns // (2 * k) % _GROUPS)

    units = shots.runs if schedule is Schedule.RANDOM_RUNS else np.arange(len(shots))
    count = units.max() + 1
    if count < 2 * _FEWEST_GROUPS:
        raise ValueError(
            f"These shots are in too few bases: an error bar takes {2 * _FEWEST_GROUPS} random "
            f"settings, and they have {count}. {_WAY_OUT}"
        )
    turns = rng.permutation(count)[units]
    halves = turns % 2
    # All the shots that a state has in one unit go to one factor.
    examples, visits = numbered(shots.states * count + units)
    factors = _ranks(2 * shots.states[examples] + halves[examples], rng)[visits] % k
    return Dealt(schedule, halves, factors, turns // 2 % min(_GROUPS, count // 2))


def _ranks(keys: IntArray, rng: np.random.Generator) -> IntArray:
    """Number the entries that share a key from 0 on, in random order."""
    shuffled = rng.permutation(len(keys))
    order = shuffled[
        np.argsort(keys.astype(np.min_scalar_type(keys.max()))[shuffled], kind="stable")
    ]
    sizes = np.bincount(keys)
    ranks = np.empty(len(keys), int)
    ranks[order] = np.arange(len(keys)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks
