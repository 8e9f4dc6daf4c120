"""The rounds of a Wasserstein estimate: which pairs to measure next, given the tallies so far."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.analysis import bracket, designs, lowrank
from qswap.analysis.designs import Population
from qswap.analysis.tallies import Pairs, Side, Tallies
from qswap.analysis.wasserstein import check_covered

# A round turns the tallies so far and its shots into each block's pairs.
Step = Callable[[Tallies, int, np.random.Generator], dict[str, Pairs]]


def transport_steps(
    data: Tallies, sides: tuple[Side, Side], shots: int, access: str, method: str
) -> list[tuple[float, Step]]:
    """Return the rounds that spend a budget, each with its share of it.

    Args:
        sides: what the plan of pairs draws from.
    """
    sizes = len(data.a.weights), len(data.b.weights)
    designs.check_pairs(sizes[0] * sizes[1])
    loose = lowrank.looseness(data, shots * data.a.weights, shots * data.b.weights)
    fits = data.dimension == 2 and lowrank.is_low_rank(data) and loose < 0.8 * lowrank.LOOSEST
    survey = partial(_survey, sides, access, method == "plugin")
    if (
        access != "chosen"
        or method == "plugin"
        or fits
        or min(sizes) <= 4
        or shots < max(2000, 30 * sum(sizes))
    ):
        return [(1.0, survey)]
    return [(0.3, survey), (0.2, _focus), (0.18, _focus), (0.17, _focus), (0.15, _price)]


def _survey(
    sides: tuple[Side, Side],
    access: str,
    cover: bool,
    data: Tallies,
    shots: int,
    rng: np.random.Generator,
) -> dict[str, Pairs]:
    """Spread shots over all pairs by weight, after those for the purities of mixed states."""
    plan = {}
    for name, side in (("aa", data.a), ("bb", data.b)):
        if not side.pure:
            members = np.flatnonzero(side.weights)
            counts = 1 + (side.weights[members] * (shots // 10)).astype(int)
            plan[name] = Pairs("all", members, members, counts, np.ones_like(counts))
    spent = sum(int(pairs.shots.sum()) for pairs in plan.values())
    if spent >= shots:
        raise ValueError(
            f"The purities of these mixed states alone take {spent:,} shots, of {shots:,}."
        )
    shots, population = shots - spent, Population(sides[0].weights, sides[1].weights)
    if access != "chosen":
        plan["ab"] = designs.random_pairs(population, shots, rng)
    elif shots >= population.size:
        plan["ab"] = designs.every_pair(population, shots, max(1, shots // population.size // 2))
    else:
        plan["ab"] = replace(designs.random_pairs(population, shots, rng), design="drawn")
    if cover and "ab" not in data.blocks:
        check_covered(population, plan["ab"])
    return plan


def _guess(data: Tallies) -> tuple[FloatArray, FloatArray]:
    parts = [bracket.cells(data, name) for name in data.blocks if name.startswith("ab")]
    return bracket.shrunk(*bracket.grids(data, parts))


def _focus(data: Tallies, shots: int, rng: np.random.Generator) -> dict[str, Pairs]:
    """Spend shots on the cells that may yet belong to the best plan."""
    guess, doubt = _guess(data)
    plan = bracket.best_plan(data, guess)
    reduced = (-guess - plan.row_prices[:, None] - plan.column_prices).clip(0)
    mass = np.minimum(data.a.weights[:, None], data.b.weights)
    shares = (mass * np.sqrt(doubt) * np.exp(-reduced / doubt)).ravel()
    # Systematic sampling rounds the shares to whole shots that add up.
    ends = np.floor(np.cumsum(shares) * ((shots - 1) / shares.sum()) + rng.random()).astype(int)
    counts = np.diff(ends, prepend=0)
    (chosen,) = np.nonzero(counts)
    rows, columns = np.divmod(chosen, guess.shape[1])
    return {"ab": Pairs("adaptive", rows, columns, counts[chosen], counts[chosen])}


def _price(data: Tallies, shots: int, rng: np.random.Generator) -> dict[str, Pairs]:
    """Measure the best plan afresh, in a block of its own."""
    plan = bracket.best_plan(data, _guess(data)[0])
    order = np.lexsort([plan.columns, plan.rows])
    counts = 1 + (plan.mass[order] * (shots - len(order)) * (1 - 1e-9)).astype(int)
    name = f"ab{sum(name.startswith('ab') for name in data.blocks)}"
    return {name: Pairs("adaptive", plan.rows[order], plan.columns[order], counts, counts)}
