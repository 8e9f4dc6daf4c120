"""The pairs for a mean of overlap^k: every pair, pairs drawn by weight, or random pairs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qswap.planning.plans import Design, Pairing, PairPlan, Pairs, Side
from qswap.planning.population import Population
from qswap.planning.repeats import repeat_shots
from qswap.planning.units import TWIRLS_A_PAIR, Grain, in_shots, in_units, power_of_two

ACCESS = ("chosen", "random", "unknown")
# These bound a plan's memory. Past them, each drawn pair gets more shots instead.
_MAX_DRAWS = 2**20
_MAX_EVERY_PAIR = 2**22
# Equal shots make the fewest jobs, which is worth leaving one shot in this many unspent.
_UNSPENT_PART = 50
# Two draws of 2k shots are the fewest that show a spread between pairs.
_LEAST_SHOTS_AN_ORDER = 4


class BlockShare(NamedTuple):
    """A block that needs shots, with its pairs and its share of the budget."""

    pairing: Pairing
    population: Population
    share: float


def every_pair(population: Population, shots: int, least: int) -> Pairs:
    """Give each pair `least` shots, and share out the rest by weight."""
    rows, columns = population.all()
    weights = population.weights(rows, columns)
    spare = shots - least * len(rows)
    if weights.min() == weights.max() and spare % len(rows) <= shots / _UNSPENT_PART:
        extra = np.full(len(rows), spare // len(rows))
    else:
        ends = np.cumsum(weights)
        extra = np.diff((ends / ends[-1] * spare).astype(int), prepend=0)
    return Pairs(Design.ALL, rows, columns, least + extra, np.ones(len(rows), np.int32))


def random_pairs(population: Population, shots: int, rng: np.random.Generator) -> Pairs:
    """Let each shot meet two states drawn by weight, even a state and itself."""
    everything = Population(population.p, population.q, population.within)
    rows, columns, counts = everything.draw(shots, rng)
    return Pairs(Design.RANDOM, rows, columns, counts, counts)


def chosen_pairs(
    population: Population, shots: int, k: int, a_pair: int, rng: np.random.Generator
) -> Pairs:
    """Give each pair `a_pair` shots, and at least 2k. If not all can have that, draw by weight."""
    draws = shots // max(min(a_pair, shots // 2), 2 * k)
    if draws_to_cover(population) <= draws:
        return every_pair(population, shots, 2 * k)
    if draws < 2:
        return every_pair(population, shots, k)
    draws = min(draws, _MAX_DRAWS)
    rows, columns, counts = population.draw(draws, rng)
    return Pairs(Design.DRAWN, rows, columns, counts * (shots // draws), counts)


def draws_to_cover(population: Population) -> float:
    """Return how many draws a budget must pay for, for every pair to be measured instead."""
    return _places(population) if population.size <= _MAX_EVERY_PAIR else math.inf


def _places(population: Population) -> int:
    """Return the draws that cover all pairs. Unequal weights need as many again to share out."""
    even = all(np.ptp(w[w > 0]) == 0 for w in (population.p, population.q))
    return population.size if even else 2 * population.size


def block_shares(
    a: Side, b: Side, pairings: Sequence[Pairing], pooled: bool = False
) -> list[BlockShare]:
    """List the blocks that need shots, with their shares. A cross term counts double."""
    populations = {pairing: Population.of(pairing, a, b) for pairing in pairings}
    parts = {p: 1.0 if p.within else 2.0 for p in pairings if populations[p].size}
    # A test that relabels the pooled states can use only shots that all their pairs expect alike.
    if pooled:
        parts = {p: part * _ordered_pairs(populations[p]) for p, part in parts.items()}
    return [BlockShare(p, populations[p], part / sum(parts.values())) for p, part in parts.items()]


def _ordered_pairs(population: Population) -> int:
    """Count a block's choices of a first and a second state."""
    first = int(np.count_nonzero(population.p))
    second = int(np.count_nonzero(population.q))
    return first * (second - 1 if population.skip_diagonal else second)


def least_budget(
    a: Side, b: Side, pairings: Sequence[Pairing], k: int, access: str, pooled: bool = False
) -> int:
    """Return about the smallest budget with which `power_pairs` gives a usable estimate."""
    budget = 1.0
    for _, population, share in block_shares(a, b, pairings, pooled):
        if access == "chosen":
            needed = min(_LEAST_SHOTS_AN_ORDER, population.size) * k
        else:
            needed = repeat_shots(population, k)
        budget = max(budget, needed / share)
    return math.ceil(budget)


def power_pairs(
    a: Side,
    b: Side,
    pairings: Sequence[Pairing],
    k: int,
    shots: int,
    access: str,
    grain: Grain,
    rng: np.random.Generator,
    shots_a_pair: Mapping[Pairing, int],
    pooled: bool = False,
) -> PairPlan:
    """Plan the blocks whose means of overlap^k make up MMD-k or a frame potential."""
    shares = block_shares(a, b, pairings, pooled)
    if access != "chosen":
        blocks = {s.pairing: random_pairs(s.population, int(shots * s.share), rng) for s in shares}
        return in_whole_units(blocks, k, grain)
    least = least_budget(a, b, pairings, k, access, pooled)
    if shots < least:
        raise ValueError(
            f"MMD-{k} of these ensembles needs at least {least:,} shots, not {shots:,}. "
            f"An error near 0.1 takes about {1000 * k:,}."
        )
    a_pair = min((shots * s.share / _places(s.population) for s in shares), default=shots)
    # A larger unit must leave as many units as the least budget has shots.
    sparse = min(grain.least_unit(k), power_of_two(shots / least))
    unit = max(grain.unit(a_pair, max(2 * k, TWIRLS_A_PAIR)), sparse)
    blocks = {}
    for pairing, population, share in shares:
        # The small addend keeps a third of 48 shots from rounding down to 15.
        units = int(shots // unit * share + 1e-6)
        k_units = grain.units_for(k, unit)
        a_pair = shots_a_pair.get(pairing, 2 * k)
        if a_pair < 2 * k and draws_to_cover(population) <= units // (2 * k_units - 1):
            pairs = every_pair(population, units, 2 * k_units - 1)
        else:
            pairs = chosen_pairs(population, units, k_units, a_pair // unit, rng)
        blocks[pairing] = in_shots(pairs, unit)
    return PairPlan(blocks, least_shots=2 * k, unit=unit)


def in_whole_units(blocks: dict[Pairing, Pairs], k: int, grain: Grain) -> PairPlan:
    """Round random pairs' shots to a unit that leaves each one many. Their draws stay."""
    fewest = min((pairs.shots.min() for pairs in blocks.values() if len(pairs)), default=1)
    unit = grain.unit(fewest, max(2 * k, TWIRLS_A_PAIR))
    if not grain.rows_vary:  # No pair may fall short of the shots that it drew towards a power.
        unit = min(unit, power_of_two(fewest - 2 * k))
    rounded = {
        p: replace(pairs, shots=unit * in_units(pairs.shots, unit)) for p, pairs in blocks.items()
    }
    return PairPlan(rounded, unit=unit)
