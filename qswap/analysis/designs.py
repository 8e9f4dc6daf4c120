"""Which pairs to measure, and how many shots to give each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qswap._internal.arguments import MAX_PAIRS, FloatArray, IntArray
from qswap.analysis.tallies import Pairs, Side

ACCESS = ("chosen", "random", "unknown")
_MAX_DRAWS = 2**20
_MAX_CENSUS = 2**22


@dataclass(frozen=True, eq=False)
class Population:
    """The pairs of one block, with the chance that two independent draws give each.

    Within a pure ensemble, a state's overlap with itself is known, and those pairs are left out.
    """

    p: FloatArray
    q: FloatArray
    within: bool = False
    skip_diagonal: bool = False

    @classmethod
    def of(cls, name: str, a: Side, b: Side, diagonal: bool = True) -> "Population":
        """Return the population of block "ab", "aa" or "bb"."""
        first, second = ({"a": a, "b": b}[letter] for letter in name)
        return cls(
            first.weights,
            second.weights,
            name != "ab",
            name != "ab" and (first.pure or not diagonal),
        )

    @property
    def size(self) -> int:
        """The number of pairs that have weight."""
        n = int(np.count_nonzero(self.p))
        if not self.within:
            return n * int(np.count_nonzero(self.q))
        return n * (n - 1 if self.skip_diagonal else n + 1) // 2

    @property
    def mass(self) -> float:
        """The pairs' total weight."""
        return float(self.p @ _others(self.p)) if self.skip_diagonal else 1.0

    def weights(self, rows: IntArray, columns: IntArray) -> FloatArray:
        """Return the weights of some pairs; 0 for those left out."""
        weights = self.p[rows] * self.q[columns]
        if self.within:
            weights *= np.where(rows == columns, not self.skip_diagonal, 2)
        return weights

    def all(self) -> tuple[IntArray, IntArray]:
        """List the pairs that have weight."""
        check_pairs(self.size)
        rows, columns = np.flatnonzero(self.p), np.flatnonzero(self.q)
        if not self.within:
            return np.repeat(rows, len(columns)), np.tile(columns, len(rows))
        i, j = np.triu_indices(len(rows), int(self.skip_diagonal))
        return rows[i], rows[j]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[IntArray, IntArray, IntArray]:
        """Draw pairs by weight; return the distinct ones, and how often each came up."""
        if self.size <= min(count, MAX_PAIRS):
            rows, columns = self.all()
            weights = self.weights(rows, columns)
            counts = rng.multinomial(count, weights / weights.sum())
            return rows[counts > 0], columns[counts > 0], counts[counts > 0]
        check_pairs(count)
        first = self.p * _others(self.p) if self.skip_diagonal else self.p
        rows = np.repeat(np.arange(len(first)), rng.multinomial(count, first / first.sum()))
        if self.skip_diagonal:
            # Draw from the weights with the row's own stretch cut out.
            ends = np.cumsum(self.p)
            spots = rng.random(count) * _others(self.p)[rows]
            spots = np.where(spots < (ends - self.p)[rows], spots, spots + self.p[rows])
            columns = np.searchsorted(ends, spots, "right").clip(0, np.flatnonzero(self.p)[-1])
        else:
            columns = np.repeat(np.arange(len(self.q)), rng.multinomial(count, self.q))
            rng.shuffle(columns)
        if self.within:
            rows, columns = np.minimum(rows, columns), np.maximum(rows, columns)
        keys, counts = np.unique(rows * len(self.q) + columns, return_counts=True)
        return *np.divmod(keys, len(self.q)), counts

    def classes(self) -> tuple[FloatArray, FloatArray]:
        """Return the pairs' weights, rounded into a few classes, and how many pairs each has."""

        def binned(weights: FloatArray) -> tuple[FloatArray, FloatArray]:
            weights = weights[weights > 0]
            bins = np.round(4 * np.log2(weights.max() / weights).clip(0, 60)).astype(int)
            sizes = np.bincount(bins).astype(float)
            return np.bincount(bins, weights)[sizes > 0] / sizes[sizes > 0], sizes[sizes > 0]

        (p, m), (q, n) = binned(self.p), binned(self.q)
        weights, sizes = np.outer(p, q), np.outer(m, n)
        if not self.within:
            return weights.ravel(), sizes.ravel()
        own = np.zeros(len(m)) if self.skip_diagonal else m
        return np.append(2 * weights, p * p), np.append((sizes - np.diag(m)) / 2, own)


def _others(weights: FloatArray) -> FloatArray:
    """Return 1 - weights, keeping its digits where one weight is nearly 1."""
    rest, top = 1 - weights, weights.argmax()
    rest[top] = np.delete(weights, top).sum()
    return rest


def check_pairs(count: int) -> None:
    """Refuse a plan with more pairs than fit in memory."""
    if count > MAX_PAIRS:
        raise ValueError(
            f"This needs {count:,} different pairs of states, and the limit is {MAX_PAIRS:,}. "
            'Use fewer states, or estimate_mmd with access="chosen".'
        )


def chance_of_at_least(k: int, shots: int, weights: FloatArray) -> FloatArray:
    """Return the chance that random shots meet a pair of each weight at least k times."""
    from scipy.special import betainc

    if shots < k:
        return np.zeros(len(weights))
    distinct, inverse = np.unique(weights, return_inverse=True)
    return betainc(k, shots - k + 1, distinct.clip(0, 1))[inverse]


def round_up(shots: float) -> int:
    """Round a suggested number of shots up to two figures."""
    unit = 10 ** max(0, int(math.log10(shots)) - 1)
    return math.ceil(shots / unit) * unit


def every_pair(population: Population, shots: int, least: int) -> Pairs:
    """Give each pair `least` shots, and share out the rest by weight."""
    rows, columns = population.all()
    weights = population.weights(rows, columns)
    spare = shots - least * len(rows)
    if weights.min() == weights.max() and spare % len(rows) <= shots / 50:
        extra = np.full(len(rows), spare // len(rows))  # Equal shots make the fewest jobs.
    else:
        ends = np.cumsum(weights)
        extra = np.diff((ends / ends[-1] * spare).astype(int), prepend=0)
    return Pairs("all", rows, columns, least + extra, np.ones(len(rows), np.int32))


def random_pairs(population: Population, shots: int, rng: np.random.Generator) -> Pairs:
    """Let each shot meet two states drawn by weight, even a state and itself."""
    everything = Population(population.p, population.q, population.within)
    rows, columns, counts = everything.draw(shots, rng)
    return Pairs("random", rows, columns, counts, counts)


def chosen_pairs(population: Population, shots: int, k: int, rng: np.random.Generator) -> Pairs:
    """Cover all pairs if the budget allows, else draw pairs by weight and give each 2k shots."""
    even = all(np.ptp(w[w > 0]) == 0 for w in (population.p, population.q))
    draws = shots // (2 * k)
    if population.size * (1 if even else 2) <= draws and population.size <= _MAX_CENSUS:
        return every_pair(population, shots, 2 * k)
    if draws < 2:
        return every_pair(population, shots, k)
    draws = min(draws, _MAX_DRAWS)
    rows, columns, counts = population.draw(draws, rng)
    return Pairs("drawn", rows, columns, counts * (shots // draws), counts)


def _populations(a: Side, b: Side, names: Sequence[str]) -> list[tuple[str, Population, float]]:
    """List the blocks that need shots, with their shares. A cross term counts double."""
    found = [(name, each) for name in names if (each := Population.of(name, a, b)).size]
    whole = sum(1 + (name == "ab") for name, _ in found)
    return [(name, each, (1 + (name == "ab")) / whole) for name, each in found]


def least_shots(a: Side, b: Side, names: Sequence[str], k: int, access: str) -> int:
    """Return about the smallest budget with which `power_plan` gives a usable estimate."""
    needs = (
        (min(4, each.size) * k if access == "chosen" else repeat_shots(each, k)) / share
        for _, each, share in _populations(a, b, names)
    )
    return math.ceil(max(needs, default=1))


def power_plan(
    a: Side,
    b: Side,
    names: Sequence[str],
    k: int,
    shots: int,
    access: str,
    rng: np.random.Generator,
) -> dict[str, Pairs]:
    """Plan the blocks whose means of overlap^k make up MMD-k or a frame potential."""
    blocks = _populations(a, b, names)
    if access != "chosen":
        return {n: random_pairs(each, int(shots * share), rng) for n, each, share in blocks}
    if shots < (least := least_shots(a, b, names, k, access)):
        raise ValueError(
            f"MMD-{k} of these ensembles needs at least {least:,} shots, not {shots:,}. "
            f"An error near 0.1 takes about {1000 * k:,}."
        )
    return {n: chosen_pairs(each, int(shots * share + 1e-6), k, rng) for n, each, share in blocks}


def repeat_shots(population: Population, k: int) -> int:
    """Return how many random shots give about 30 pairs k shots each, or all pairs if fewer."""
    weights, sizes = population.classes()
    shots, wanted = k, min(30, 0.999 * sizes.sum())
    while shots < 10**15 and sizes @ chance_of_at_least(k, shots, weights) < wanted:
        shots += 1 + shots // 20
    return shots


class TooFewRepeats(ValueError):
    """Random shots met no pair often enough."""


def check_repeats(population: Population, pairs: Pairs, k: int, total: int) -> bool:
    """Say whether some pair has k random shots. If none has, refuse, unless they hardly weigh.

    Args:
        total: the shots of the whole run.
    """
    best = pairs.shots[population.weights(pairs.rows, pairs.columns) > 0].max(initial=0)
    if pairs.design == "random" and best < k and population.mass > 0.02:
        shots = max(total * 1.5, repeat_shots(population, k) * total / max(pairs.shots.sum(), 1))
        raise TooFewRepeats(
            f"MMD-{k} needs a pair with {k} shot{'s' * (k > 1)}, and the best has {best}. "
            f'Use about {round_up(shots):,} shots, or access="chosen".'
        )
    return bool(pairs.design != "random" or best >= k)


def coverage_shots(population: Population) -> int:
    """Return how many random shots meet every pair at least 19 times in 20."""
    weights, sizes = population.classes()
    shots = float(population.size)
    while shots < 1e30 and sizes @ np.exp(-shots * weights) > 0.05:
        shots *= 1.05
    return round_up(shots)
