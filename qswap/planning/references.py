"""SWAP tests of each state against a few known ones, which fix all its other overlaps.

The overlap matrix has rank d^2, so a state's overlaps with states that span the space give the rest
of its row. The references are d + 1 mutually unbiased bases, which span it most evenly.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import ComplexArray
from qswap.planning.designs import (
    block_shares,
    chosen_pairs,
    draws_to_cover,
    every_pair,
    least_budget,
)
from qswap.planning.plans import (
    AGAINST_REFERENCES,
    AMONG_STATES,
    Design,
    Pairing,
    PairPlan,
    Pairs,
    Side,
)
from qswap.planning.population import Population
from qswap.planning.units import TWIRLS_A_PAIR, Grain, in_shots

# The highest order in each dimension. The noise grows with it, and so does the analysis, whose
# moments here have 81 and 400 coordinates.
HIGHEST_ORDER = {2: 8, 4: 3}
# Drawn states show their own spread, and that takes at least this many of them.
_FEWEST_DRAWS = 30
# This bounds the memory of their vectors. Past it, each drawn state gets more shots instead.
_MOST_DRAWS = 2**17

# The first basis is the computational one. Each other one is Hadamard's, times a row of these phases.
# Stored tallies name the references by their order.
_PHASES = {
    2: [[1, 1], [1, 1j]],
    4: [[1, 1, 1, 1], [1, 1j, 1j, -1], [1, 1j, -1, 1j], [1, -1, 1j, 1j]],
}
# One shot in this many still tests the states against each other. That checks the result by another
# route, and leaves the tallies a sample of every block.
_DIRECT_PART = 40


@cache
def reference_states(dimension: int) -> ComplexArray:
    """Return the d (d + 1) references, one a row, basis after basis."""
    indices = np.arange(dimension)
    hadamard = (-1.0) ** np.bitwise_count(indices[:, None] & indices) / math.sqrt(dimension)
    states = np.vstack(
        [np.eye(dimension), *(hadamard * np.array(row) for row in _PHASES[dimension])]
    )
    states.flags.writeable = False
    return states


def references_reach(dimension: int, k: int) -> bool:
    """Say whether references give the k-th moment in this dimension."""
    return k <= HIGHEST_ORDER.get(dimension, 0)


def fewest_outcomes(k: int) -> int:
    """Return the outcomes of each pair that an estimate multiplies. The purity takes two."""
    return max(k, 2)


class Selection(NamedTuple):
    """Which states of one ensemble meet the references.

    Attributes:
        states: How many do, with repeats if they are drawn.
        drawn: Whether they are drawn by weight, since the shots are too few for all.
    """

    states: int
    drawn: bool

    @classmethod
    def of(cls, side: Side, dimension: int, k: int, shots: int) -> Selection:
        """Take every state if each pair can have twice the fewest outcomes, from the side's shots."""
        population = _population(side, dimension)
        least = 2 * fewest_outcomes(k)
        if draws_to_cover(population) <= shots // least:
            return cls(int(np.count_nonzero(side.weights)), drawn=False)
        # A drawn state's shot noise should be no larger than the spread between states.
        a_state = least * (dimension - 1) * len(population.q)
        return cls(min(shots // a_state, _MOST_DRAWS), drawn=True)

    @property
    def suffices(self) -> bool:
        """Whether these states give an estimate with an error bar."""
        return not self.drawn or self.states >= _FEWEST_DRAWS


def _population(side: Side, dimension: int) -> Population:
    count = len(reference_states(dimension))
    return Population(side.weights, np.full(count, 1 / count))


def shots_a_side(shots: int, sides: int) -> int:
    """Return the shots of each ensemble against the references, in a round of this many."""
    return (shots - shots // _DIRECT_PART) // sides


def least_reference_shots(sides: Sequence[Side], dimension: int, k: int) -> int:
    """Return the fewest shots of a round in which enough states meet the references."""
    drawn_pairs = _FEWEST_DRAWS * (dimension - 1) * len(reference_states(dimension))
    pairs = max(min(draws_to_cover(_population(side, dimension)), drawn_pairs) for side in sides)
    against_references = 2 * fewest_outcomes(k) * pairs * len(sides)
    return math.ceil(against_references * _DIRECT_PART / (_DIRECT_PART - 1))


def reference_pairs(
    sides: Sequence[Side],
    dimension: int,
    k: int,
    shots: int,
    grain: Grain,
    rng: np.random.Generator,
) -> PairPlan:
    """Share the shots evenly between the ensembles' blocks against the references."""
    least = 2 * fewest_outcomes(k)
    a_side = shots_a_side(shots, len(sides))
    selections = [Selection.of(side, dimension, k, a_side) for side in sides]
    if not all(selection.suffices for selection in selections):
        needed = least_reference_shots(sides, dimension, k)
        raise ValueError(
            f"References take at least {needed:,} shots of data for these ensembles, not "
            f'{shots:,}. Use more shots, or method="u-statistic".'
        )
    populations = [_population(side, dimension) for side in sides]
    unit = grain.unit(a_side / max(map(draws_to_cover, populations)), max(least, TWIRLS_A_PAIR))
    units = a_side // unit
    blocks = _among_states(sides, grain.units_for(k, unit), shots // _DIRECT_PART // unit, rng)
    for pairing, population, selection in zip(
        AGAINST_REFERENCES, populations, selections, strict=False
    ):
        if selection.drawn:
            pairs = _of_drawn_states(population, selection.states, units, rng)
        else:
            pairs = every_pair(population, units, 2 * grain.units_for(fewest_outcomes(k), unit))
        blocks[pairing] = pairs
    blocks = {pairing: in_shots(pairs, unit) for pairing, pairs in blocks.items()}
    return PairPlan(blocks, least_shots=least, unit=unit)


def _among_states(
    sides: Sequence[Side], k: int, shots: int, rng: np.random.Generator
) -> dict[Pairing, Pairs]:
    """Plan the blocks among the states, unless the shots are too few for any estimate."""
    a, b = sides[0], sides[-1]
    pairings = AMONG_STATES if len(sides) > 1 else [Pairing.AA]
    if shots <= least_budget(a, b, pairings, k, "chosen"):
        return {}
    return {
        pairing: chosen_pairs(population, int(shots * share), k, 0, rng)
        for pairing, population, share in block_shares(a, b, pairings)
    }


def _of_drawn_states(
    population: Population, draws: int, shots: int, rng: np.random.Generator
) -> Pairs:
    """Draw states by weight, and let each meet every reference."""
    counts = rng.multinomial(draws, population.p)
    rows, columns = Population(counts.astype(float), population.q).all()
    a_pair = shots // (draws * len(population.q))
    return Pairs(Design.DRAWN, rows, columns, a_pair * counts[rows], counts[rows])
