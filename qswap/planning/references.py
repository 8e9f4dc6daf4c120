"""SWAP tests of each state against a few known ones, which fix all its other overlaps.

The overlap matrix has rank d^2, so a state's overlaps with states that span the space give the rest
of its row. The references are d + 1 mutually unbiased bases, which span it most evenly.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import ComplexArray
from qswap.planning.designs import covers, every_pair, places
from qswap.planning.plans import AGAINST_REFERENCES, Design, PairPlan, Pairs, Side
from qswap.planning.population import Population
from qswap.planning.units import TWIRLS_A_PAIR, Grain, in_shots

# The highest order in each dimension. The noise grows with it, and so does the analysis, whose
# moments here have 81 and 400 coordinates.
HIGHEST_ORDER = {2: 8, 4: 3}
# Drawn states show their own spread, and that takes at least this many of them.
_FEWEST_DRAWS = 30
# This bounds the memory of their vectors. Past it, each drawn state gets more shots instead.
_MOST_DRAWS = 2**17

_PAULIS = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}
# Each basis is that of the joint eigenvectors of some commuting Paulis.
_BASES = {
    2: [["Z"], ["X"], ["Y"]],
    4: [["ZI", "IZ"], ["XI", "IX"], ["YI", "IY"], ["XY", "YZ"], ["YX", "ZY"]],
}


@cache
def reference_states(dimension: int) -> ComplexArray:
    """Return the d (d + 1) references, one a row, basis after basis."""
    bases = []
    for labels in _BASES[dimension]:
        # Each joint eigenvector has its own eigenvalue of this sum.
        operator = sum(2**place * _pauli(label) for place, label in enumerate(labels))
        bases.append(np.linalg.eigh(operator).eigenvectors.T)
    states = np.vstack(bases).astype(complex)
    states.flags.writeable = False
    return states


def _pauli(label: str) -> np.ndarray:
    first = _PAULIS[label[0]]
    return first if len(label) == 1 else np.kron(first, _pauli(label[1:]))


def serve(dimension: int, k: int) -> bool:
    """Say whether references give the k-th moment in this dimension."""
    return k <= HIGHEST_ORDER.get(dimension, 0)


def fewest_outcomes(k: int) -> int:
    """Return the outcomes of each pair that an estimate multiplies. The purity takes two."""
    return max(k, 2)


class Coverage(NamedTuple):
    """Which states of one ensemble meet the references.

    Attributes:
        states: How many do, with repeats if they are drawn.
        drawn: Whether they are drawn by weight, since the shots are too few for all.
    """

    states: int
    drawn: bool

    @classmethod
    def of(cls, side: Side, dimension: int, k: int, shots: int) -> "Coverage":
        """Cover every state if each pair can have twice the fewest shots."""
        population = _population(side, dimension)
        least = 2 * fewest_outcomes(k)
        if covers(population, shots // least):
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


def least_reference_shots(side: Side, dimension: int, k: int) -> int:
    """Return the fewest shots with which one ensemble's coverage suffices."""
    population = _population(side, dimension)
    drawn_pairs = _FEWEST_DRAWS * (dimension - 1) * len(population.q)
    return 2 * fewest_outcomes(k) * min(places(population), drawn_pairs)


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
    a_side = shots // len(sides)
    coverages = [Coverage.of(side, dimension, k, a_side) for side in sides]
    if not all(coverage.suffices for coverage in coverages):
        needed = len(sides) * max(least_reference_shots(side, dimension, k) for side in sides)
        raise ValueError(
            f"References take at least {needed:,} shots of data for these ensembles, not "
            f'{shots:,}. Use more shots, or method="u-statistic".'
        )
    populations = [_population(side, dimension) for side in sides]
    unit = grain.unit(a_side / max(map(places, populations)), max(least, TWIRLS_A_PAIR))
    units = a_side // unit
    blocks = {}
    for pairing, population, coverage in zip(
        AGAINST_REFERENCES, populations, coverages, strict=False
    ):
        if coverage.drawn:
            pairs = _of_drawn_states(population, coverage.states, units, rng)
        else:
            pairs = every_pair(population, units, 2 * grain.units_for(fewest_outcomes(k), unit))
        blocks[pairing] = in_shots(pairs, unit)
    return PairPlan(blocks, least_shots=least, unit=unit)


def _of_drawn_states(
    population: Population, draws: int, shots: int, rng: np.random.Generator
) -> Pairs:
    """Draw states by weight, and let each meet every reference."""
    counts = rng.multinomial(draws, population.p)
    rows, columns = Population(counts.astype(float), population.q).all()
    a_pair = shots // (draws * len(population.q))
    return Pairs(Design.DRAWN, rows, columns, a_pair * counts[rows], counts[rows])
