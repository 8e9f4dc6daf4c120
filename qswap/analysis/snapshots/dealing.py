"""Snapshots in independent sets.

A product of 2k estimates is unbiased only if they share no randomness. So the shots are dealt into two
halves, and each state's shots in a half into k factors. Groups of shots are left out for the error.
"""

import zlib
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.snapshots.schedules import Schedule
from qswap.analysis.snapshots.shots import Planned, Shots, numbered

GROUPS_A_HALF = 16
# With this many shots of a basis for each factor, chance leaves no factor without one.
_AMPLE_SHOTS = 128
# Axes are known to a millionth, so a sum of them times numbers of this size has a random remainder.
_SCRAMBLING = 10**8


class Cells(NamedTuple):
    """One half's shots, gathered where they are alike in all that matters.

    Attributes:
        states: Each cell's state.
        factors: Its factor, from 0 to k - 1.
        groups: Its group.
        settings: Its setting.
        outcomes: Its bits as a number, with qubit 0 lowest.
        counts: What its shots count for together.
    """

    states: IntArray
    factors: IntArray
    groups: IntArray
    settings: IntArray
    outcomes: IntArray
    counts: FloatArray

    def take(self, some: np.ndarray | slice) -> Cells:
        """Return some of the cells."""
        return Cells(*(each[some] for each in self))


class _Places(NamedTuple):
    """Each shot's half, factor and group; and what it counts for, unless that is 1."""

    halves: IntArray
    factors: IntArray
    groups: IntArray
    shares: FloatArray | None = None


def dealt(shots: Shots, schedule: Schedule, k: int, count: int) -> list[Cells]:
    """Deal the shots into `count` halves. Settings that two ensembles share go to the same group."""
    if schedule is Schedule.TOMOGRAPHY and shots.visits.counts.min() >= _AMPLE_SHOTS * k:
        return _by_counts(shots, k, count)
    rng = _seeded_by(shots.outcomes)
    if shots.planned is not None:
        places = _as_planned(shots, shots.planned, k, count, rng)
    elif schedule is Schedule.TOMOGRAPHY:
        places = _basis_by_basis(shots, k, count, rng)
    else:
        places = _by_draws(shots, schedule, k, count, rng)
    keys = shots.states * count + places.halves
    for digits, base in (
        (places.factors, k),
        (places.groups, GROUPS_A_HALF),
        (shots.settings, len(shots.axes)),
        (shots.outcomes, 2**shots.num_qubits),
    ):
        keys *= base
        keys += digits
    examples, kinds = numbered(keys)
    columns = shots.states, places.factors, places.groups, shots.settings, shots.outcomes
    states, factors, groups, settings, outcomes = (each[examples] for each in columns)
    counts = np.bincount(kinds, places.shares).astype(float)
    cells = Cells(states, factors, groups, settings, outcomes, counts)
    return [cells.take(places.halves[examples] == half) for half in range(count)]


def _seeded_by(data: IntArray) -> np.random.Generator:
    """Return a generator that is the same for the same data, and unrelated for any other.

    One seed for all would deal like counts alike, and two ensembles' noise would seem to cancel.
    """
    return np.random.default_rng(zlib.crc32(data.tobytes()))


def _by_counts(shots: Shots, k: int, count: int) -> list[Cells]:
    """Deal the counts of each outcome at random, with no further pass over the shots."""
    size = 2**shots.num_qubits
    keys = shots.visits.of_shots * size
    keys += shots.outcomes
    tallies = np.bincount(keys)
    (kinds,) = np.nonzero(tallies)
    places = count * k * GROUPS_A_HALF
    table = _seeded_by(tallies).multinomial(tallies[kinds], np.full(places, 1 / places))
    halves = []
    for counts in table.reshape(len(kinds), count, k, GROUPS_A_HALF).swapaxes(0, 1):
        rows, factors, groups = np.nonzero(counts)
        visits, outcomes = np.divmod(kinds[rows], size)
        states, settings = shots.visits.states[visits], shots.visits.settings[visits]
        found = counts[rows, factors, groups].astype(float)
        halves.append(Cells(states, factors, groups, settings, outcomes, found))
    return halves


def _as_planned(
    shots: Shots, planned: Planned, k: int, count: int, rng: np.random.Generator
) -> _Places:
    """Keep each of a plan's sets together, in the half that its number gives."""
    examples, visits = numbered(shots.states * (shots.runs.max() + 1) + shots.runs)
    states, sets = shots.states[examples], shots.runs[examples]
    halves = sets % count
    turns = sets // count
    if not planned.draws:
        # A state is left out whole if it might have been missed, so that the error includes that
        # chance; and if it has no set to spare.
        keys = count * states + halves
        is_divisible = np.bincount(keys)[keys] >= 2 * k
        if planned.chances is not None:
            is_divisible &= planned.chances[states] == 1
        for half in range(count):
            own = np.flatnonzero(halves == half)
            turns[own] = np.cumsum(is_divisible[own] | (np.diff(states[own], prepend=-1) > 0))
    factors = _ranks(count * states + halves, rng) % k
    return _Places(halves[visits], factors[visits], (turns % GROUPS_A_HALF)[visits])


def _basis_by_basis(shots: Shots, k: int, count: int, rng: np.random.Generator) -> _Places:
    """Deal each state's shots of each basis evenly."""
    cells = shots.visits.of_shots
    starts = rng.integers(count * k * GROUPS_A_HALF, size=cells.max() + 1)
    rest, halves = np.divmod(starts[cells] + _ranks(cells, rng), count)
    rest, factors = np.divmod(rest, k)
    return _Places(halves, factors, rest % GROUPS_A_HALF)


def _by_draws(
    shots: Shots, schedule: Schedule, k: int, count: int, rng: np.random.Generator
) -> _Places:
    """Keep together the shots for which a setting was drawn once. A state counts each draw once."""
    # Two ensembles may share random settings, which must then be dealt alike.
    common = rng if schedule is Schedule.EVERY_BASIS else np.random.default_rng(0)
    if schedule is Schedule.RANDOM_AXES:
        draws = shots.settings
        flat = shots.axes.reshape(len(shots.axes), -1)
        turns = (flat @ (_SCRAMBLING * common.random(flat.shape[1]))).astype(int)[draws]
    else:
        draws = shots.runs if schedule is Schedule.RANDOM_RUNS else np.arange(len(shots))
        turns = common.permutation(draws.max() + 1)[draws]
    halves = turns % count
    examples, visits = numbered(shots.states * (draws.max() + 1) + draws)
    factors = _ranks(count * shots.states[examples] + halves[examples], rng)[visits] % k
    return _Places(halves, factors, turns // count % GROUPS_A_HALF, 1 / np.bincount(visits)[visits])


def _ranks(keys: IntArray, rng: np.random.Generator) -> IntArray:
    """Number the entries that share a key from 0 on, in random order."""
    shuffled = rng.permutation(len(keys))
    narrow_keys = keys.astype(np.min_scalar_type(keys.max()))  # These sort in linear time.
    order = shuffled[np.argsort(narrow_keys[shuffled], kind="stable")]
    sizes = np.bincount(keys)
    ranks = np.empty(len(keys), int)
    ranks[order] = np.arange(len(keys)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks
