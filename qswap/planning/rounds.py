"""The rounds of a Wasserstein estimate: a survey, some that focus, and one that prices a plan."""

from dataclasses import replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.exact.solver import Transport
from qswap.planning import designs
from qswap.planning.plans import Design, Pairing, Pairs, Side
from qswap.planning.population import Population
from qswap.planning.units import in_shots


class Purpose(Enum):
    """What a round's shots are for."""

    SURVEY = "spread over all pairs"
    FOCUS = "spent on the cells that may belong to the best plan"
    PRICE = "spent on the best plan alone"


class Round(NamedTuple):
    """A round's share of the shots, and what they are for."""

    share: float
    purpose: Purpose


# The next eight are empirical: `python -m tuning.wasserstein` refits them.
#
# The shares of the shots that the first and last of the adaptive rounds get.
SURVEY_SHARE = 0.3
PRICE_SHARE = 0.15
# The rounds between them share the rest.
FOCUS_SHARES = (0.2, 0.18, 0.17)
# With fewer states a side, or fewer shots in all or for each state, there is only a survey.
FEWEST_STATES = 5
FEWEST_SHOTS = 2000
FEWEST_SHOTS_A_STATE = 30
# The purities of a mixed ensemble get one shot in this many.
PURITY_PART = 10
# A survey of every pair spreads one shot in this many evenly, and the rest by weight.
_EVEN_PART = 2

# A plan's masses may sum to over 1 by rounding. Scaled down by this, they cannot pass a budget.
_MASS_ROUNDING = 1e-9

Rounds = list[Round]
ONE_ROUND: Rounds = [Round(1.0, Purpose.SURVEY)]


def adaptive_rounds(sizes: tuple[int, int], shots: int) -> Rounds:
    """Return the rounds that spend a budget on chosen pairs of this many states, with their shares."""
    if min(sizes) < FEWEST_STATES or shots < max(FEWEST_SHOTS, FEWEST_SHOTS_A_STATE * sum(sizes)):
        return ONE_ROUND
    focusing = [Round(share, Purpose.FOCUS) for share in FOCUS_SHARES]
    return [Round(SURVEY_SHARE, Purpose.SURVEY), *focusing, Round(PRICE_SHARE, Purpose.PRICE)]


def purities(a: Side, b: Side, shots: int) -> dict[Pairing, Pairs]:
    """Test each mixed state against itself, as the transport cost needs."""
    blocks = {}
    for pairing, side in ((Pairing.AA, a), (Pairing.BB, b)):
        if not side.pure:
            members = np.flatnonzero(side.weights)
            counts = 1 + (side.weights[members] * (shots // PURITY_PART)).astype(int)
            blocks[pairing] = Pairs(Design.ALL, members, members, counts, np.ones_like(counts))
    return blocks


def survey(
    population: Population, shots: int, access: str, unit: int, rng: np.random.Generator
) -> Pairs:
    """Spread shots over all pairs by weight, in whole units."""
    if access != "chosen":
        pairs = designs.random_pairs(population, shots, rng)
        return replace(pairs, shots=np.maximum(pairs.shots // unit, 1) * unit)
    count = shots // unit
    if count < population.size:
        pairs = replace(designs.random_pairs(population, count, rng), design=Design.DRAWN)
    else:
        least = max(1, count // population.size // _EVEN_PART)
        pairs = designs.every_pair(population, count, least)
    return in_shots(pairs, unit)


def focus(
    a: Side,
    b: Side,
    overlaps: FloatArray,
    stderr: FloatArray,
    plan: Transport,
    shots: int,
    rng: np.random.Generator,
) -> Pairs:
    """Spend shots on the cells whose reduced cost, under the best plan so far, may yet be 0."""
    reduced_costs = (-overlaps - plan.row_prices[:, None] - plan.column_prices).clip(0)
    mass = np.minimum(a.weights[:, None], b.weights)
    shares = (mass * np.sqrt(stderr) * np.exp(-reduced_costs / stderr)).ravel()
    counts = _systematic_sample(shares, shots, rng)
    chosen = np.flatnonzero(counts)
    rows, columns = np.divmod(chosen, overlaps.shape[1])
    return Pairs(Design.ADAPTIVE, rows, columns, counts[chosen], counts[chosen])


def _systematic_sample(shares: FloatArray, shots: int, rng: np.random.Generator) -> IntArray:
    """Round shares to whole shots, without bias. One is kept back, so rounding cannot overspend."""
    totals = np.cumsum(shares) * ((shots - 1) / shares.sum())
    return np.diff(np.floor(totals + rng.random()).astype(int), prepend=0)


def price(plan: Transport, shots: int) -> Pairs:
    """Measure a plan's own cells, each by the mass that it moves."""
    order = np.lexsort([plan.columns, plan.rows])
    spare = shots - len(order)
    counts = 1 + (plan.mass[order] * spare * (1 - _MASS_ROUNDING)).astype(int)
    return Pairs(Design.ADAPTIVE, plan.rows[order], plan.columns[order], counts, counts)
