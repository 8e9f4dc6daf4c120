"""The rounds of a Wasserstein estimate: a survey, some that focus, and one that prices a plan."""

from dataclasses import replace
from enum import Enum

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.exact.solver import Transport
from qswap.planning import designs
from qswap.planning.plans import Design, Pairing, Pairs, Side
from qswap.planning.population import Population


class Purpose(Enum):
    """What a round's shots are for."""

    SURVEY = "spread over all pairs"
    FOCUS = "spent on the cells that may belong to the best plan"
    PRICE = "spent on the best plan alone"


# The shares of the shots that the first and last of the adaptive rounds get.
SURVEY_SHARE = 0.3
PRICE_SHARE = 0.15
# The rounds between them share the rest.
FOCUS_SHARES = (0.2, 0.18, 0.17)
# With fewer states a side, or fewer shots in all or for each state, one survey does as well.
FEWEST_STATES = 5
FEWEST_SHOTS = 2000
FEWEST_SHOTS_A_STATE = 30
# The purities of a mixed ensemble get one shot in this many.
PURITY_PART = 10

Rounds = list[tuple[float, Purpose]]
ONE_ROUND: Rounds = [(1.0, Purpose.SURVEY)]


def adaptive_rounds(a: Side, b: Side, shots: int) -> Rounds:
    """Return the rounds that spend a budget on chosen pairs, each with its share."""
    sizes = len(a.weights), len(b.weights)
    if min(sizes) < FEWEST_STATES or shots < max(FEWEST_SHOTS, FEWEST_SHOTS_A_STATE * sum(sizes)):
        return ONE_ROUND
    focusing = [(share, Purpose.FOCUS) for share in FOCUS_SHARES]
    return [(SURVEY_SHARE, Purpose.SURVEY), *focusing, (PRICE_SHARE, Purpose.PRICE)]


def purities(a: Side, b: Side, shots: int) -> dict[Pairing, Pairs]:
    """Test each mixed state against itself, as the transport cost needs."""
    blocks = {}
    for pairing, side in ((Pairing.AA, a), (Pairing.BB, b)):
        if not side.pure:
            members = np.flatnonzero(side.weights)
            counts = 1 + (side.weights[members] * (shots // PURITY_PART)).astype(int)
            blocks[pairing] = Pairs(Design.ALL, members, members, counts, np.ones_like(counts))
    return blocks


def survey(population: Population, shots: int, access: str, rng: np.random.Generator) -> Pairs:
    """Spread shots over all pairs by weight."""
    if access != "chosen":
        return designs.random_pairs(population, shots, rng)
    if shots < population.size:
        return replace(designs.random_pairs(population, shots, rng), design=Design.DRAWN)
    half_evenly = max(1, shots // population.size // 2)
    return designs.every_pair(population, shots, half_evenly)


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
    # Systematic sampling rounds the shares to whole shots that add up.
    ends = np.floor(np.cumsum(shares) * ((shots - 1) / shares.sum()) + rng.random()).astype(int)
    counts = np.diff(ends, prepend=0)
    chosen = np.flatnonzero(counts)
    rows, columns = np.divmod(chosen, overlaps.shape[1])
    return Pairs(Design.ADAPTIVE, rows, columns, counts[chosen], counts[chosen])


def price(plan: Transport, shots: int) -> Pairs:
    """Measure a plan's own cells, each by the mass that it moves."""
    order = np.lexsort([plan.columns, plan.rows])
    # The masses may sum to a little over 1, which must not pass the budget.
    counts = 1 + (plan.mass[order] * (shots - len(order)) * (1 - 1e-9)).astype(int)
    return Pairs(Design.ADAPTIVE, plan.rows[order], plan.columns[order], counts, counts)
