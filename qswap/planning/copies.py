"""The states and bases of single copies.

Shots come in independent sets, each of which walks through the Pauli bases. Sets with even and odd
numbers make up two independent halves, and in each half a state needs k sets for its k-th power.
"""

from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.planning.plans import Settings
from qswap.planning.repeats import TooFewRepeats, chance_of_at_least, round_up
from qswap.planning.units import in_units

_Z_BASIS = 2
_ORDERS = 64
# A half has at least this many sets for its jackknife, and this many for each factor of a state.
_LEAST_SETS = 16
_SETS_A_FACTOR = 4
# From this many states on, their spread bounds the error, and half as many sets a factor will do.
_MANY_STATES = 30
# Where only some states are measured, a half draws this many if it can, and never under the next.
_STATES_DRAWN = 128
_FEWEST_DRAWN = 64
# This share of those draws ignores the weights, so that light states are sampled too.
_EVEN_SHARE = 1 / 4
# Random labels give an estimate if this many have k shots in a half, or this much of the weight.
_ENOUGH_LABELS = 30
_ENOUGH_WEIGHT = 1 / 2
# The search for enough shots grows them by this factor.
_SEARCH_GROWTH = 1.1


class Chosen(NamedTuple):
    """What each unit measures; and if states were drawn, each one's chance to be in one half."""

    settings: Settings
    chances: FloatArray | None = None


def least_units(size: int, k: int, every_state: bool) -> int:
    """Return the fewest units with which an ensemble's states can be chosen."""
    if not every_state and size > _STATES_DRAWN:
        size = _FEWEST_DRAWN + 1
    return 2 * k * max(size, _SETS_A_FACTOR)


def chosen_settings(
    weights: FloatArray,
    num_qubits: int,
    k: int,
    units: int,
    every_state: bool,
    rng: np.random.Generator,
) -> Chosen:
    """Share some units among the states by weight; or, if they are too many, among a sample of them."""
    has_weight = weights > 0
    size = int(has_weight.sum())
    if units < (needed := least_units(size, k, every_state)):
        raise TooFewRepeats(
            f"Single copies of {size:,} states need {needed:,} of the shots, and get {units:,}. "
            f"Use {round_up(needed / max(units, 1) * 10) / 10:g} times the shots."
        )
    half = units // 2
    cycle = 3**num_qubits
    # A factor's noise falls below its signal at about one shot a basis. The first power has no
    # product of noise to fear, and is best served by the most states.
    best = max(1, (k - 1) * cycle)
    each = k * int(np.clip(half // (k * _STATES_DRAWN), 1, best))
    are_many = size > _STATES_DRAWN and size * max(2 * k, each / 2) > half
    if every_state or not are_many:
        sets_a_factor = _SETS_A_FACTOR if size < _MANY_STATES else _SETS_A_FACTOR // 2
        step = cycle if half // cycle >= max(sets_a_factor * k * size, _LEAST_SETS) else 1
        # Counts differ only by weight, since equal states must be alike for a test by relabelling.
        counts = has_weight * (k + ((half // step - k * size) * weights + 1e-9).astype(int))
        return Chosen(_walks(np.array([counts, counts]), step, num_qubits, k, rng))

    step = cycle if each >= k * cycle else 1
    each = each // (k * step) * k
    shares = (1 - _EVEN_SHARE) * weights + _EVEN_SHARE * has_weight / size
    expected = (half // step - each) * shares  # One state's units are held back, for the rounding.
    chances = np.minimum(expected / each, 1)
    counts = np.maximum(expected.astype(int), each) * [_drawn(chances, rng) for _ in range(2)]
    return Chosen(_walks(counts, step, num_qubits, k, rng), chances)


def _drawn(chances: FloatArray, rng: np.random.Generator) -> np.ndarray:
    """Draw each state with its own chance, and nearly a fixed number in all."""
    drawn = chances == 1
    others = rng.permutation(np.flatnonzero(~drawn))
    drawn[others] = np.diff(np.floor(np.cumsum(chances[others]) + rng.random()), prepend=0) > 0
    return drawn


def random_settings(
    weights: FloatArray, num_qubits: int, k: int, units: int, rng: np.random.Generator
) -> Settings:
    """Let each unit draw its state by weight. Its basis does not depend on that."""
    cycle = 3**num_qubits
    step = cycle if units // 2 // cycle >= max(_SETS_A_FACTOR * k, _LEAST_SETS) else 1
    walks = _walks(np.full((2, 1), units // 2 // step), step, num_qubits, k, rng)
    states = np.repeat(np.arange(len(weights)), rng.multinomial(len(walks), weights))
    return Settings(rng.permutation(states), walks.bases, walks.parts)


def least_draws(weights: FloatArray, k: int, every_state: bool) -> int:
    """Return the fewest draws by weight in which enough labels come up k times in each half."""
    half = k * _LEAST_SETS
    distinct, counts = np.unique(weights, return_counts=True)
    while True:
        labels = counts * chance_of_at_least(k, half, distinct)
        is_a_sample = labels.sum() >= _ENOUGH_LABELS and not every_state
        if is_a_sample or labels @ distinct >= _ENOUGH_WEIGHT:
            return 2 * half
        half = int(half * _SEARCH_GROWTH)


def _walks(
    counts: IntArray, step: int, num_qubits: int, k: int, rng: np.random.Generator
) -> Settings:
    """Return sets of units, given how many steps each state gets in each half.

    A step is best one unit of every basis, which is then a set. Where the shots are too few for that,
    it is one unit, and a set has only some bases. Their uneven counts add to the noise.
    """
    num_bases = 3**num_qubits
    halves, states = np.nonzero(counts)
    sets = counts[halves, states]
    units = step * sets
    if step == 1:
        sets = np.minimum(units, k * max(_SETS_A_FACTOR, _LEAST_SETS // k))
    owners = np.repeat(np.arange(len(units)), units)
    positions = np.arange(len(owners)) - (np.cumsum(units) - units)[owners]
    own_sets = positions * sets[owners] // units[owners]
    # Each set takes the bases in one of some random orders, and shifts each qubit's by a random step.
    # So each of its shots is uniform, whatever the other sets do.
    digits = (np.arange(num_bases)[:, None] // 3 ** np.arange(num_qubits) % 3).astype(np.uint8)
    orders = rng.permuted(np.tile(np.arange(num_bases), (_ORDERS, 1)), axis=1)
    which: IntArray = (np.cumsum(sets) - sets)[owners] + own_sets
    order_of_set = rng.integers(_ORDERS, size=sets.sum())
    steps = rng.integers(3, size=(sets.sum(), num_qubits), dtype=np.uint8)
    bases = (digits[orders[order_of_set[which], positions % num_bases]] + steps[which]) % 3
    return Settings(states[owners], bases, 2 * own_sets + halves[owners])


def computational_settings(
    weights: FloatArray, num_qubits: int, count: int, unit: int, rng: np.random.Generator
) -> Settings:
    """Let each shot draw its state by weight, and return `count` units of those, in the Z basis."""
    drawn = in_units(rng.multinomial(count * unit, weights), unit)
    states = np.repeat(np.arange(len(weights)), drawn)
    return Settings(states, np.full((count, num_qubits), _Z_BASIS, np.uint8), np.zeros_like(states))


def in_rows(settings: Settings, unit: int, rng: np.random.Generator) -> Settings:
    """Give each unit its shots, and bring those of one state and basis together."""
    # Within a row, units come in random order, since a sampler may return its shots sorted.
    shuffled = settings.take(rng.permutation(len(settings)))
    states = shuffled.states.astype(np.min_scalar_type(shuffled.states.max(initial=0)))
    return shuffled.take(np.repeat(np.lexsort([*shuffled.bases.T, states]), unit))
