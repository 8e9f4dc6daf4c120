"""Whether counts of pairs can have come from independent draws.

A table of counts is taken apart into a sequence of binomial or hypergeometric counts. Given those
before it, each is then a sum of independent bits, with a known mean and variance. All that follows
is a bound for such sums, with no normal approximation. So each function returns the logarithm of a
valid p-value, at any number of shots and for any weights.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.blocks import Block
from qswap.analysis.powers import TINY
from qswap.planning.population import Population

# States are put in this many groups in turn: few where counts are sparse, and many where not.
_GROUPS = (2, 4, 8, 16, 32, 64, 128)
# A wager on each count stakes one of these shares of its capital.
_STAKES = (0.2, 0.5, 0.9)
# A wager on evenness wins if a count lies within one of these many standard deviations of its mean.
_WINDOWS = (0.0, 0.25, 0.5)
# No value of a sum of independent bits is more likely than this over its standard deviation
# (Baillon, Cominetti and Vaisman's bound, rounded up).
_LIKELIEST_VALUE = 0.47
# A smaller variance is that of a count that is certain, but for rounding.
_LEAST_VARIANCE = 1e-12


class _Counts(NamedTuple):
    """Counts, each with its mean and variance given those before it."""

    values: FloatArray
    means: FloatArray
    variances: FloatArray

    @classmethod
    def uncertain(cls, values: FloatArray, means: FloatArray, variances: FloatArray) -> _Counts:
        """Keep the counts that those before them do not fix."""
        free = variances > _LEAST_VARIANCE
        return cls(values[free], means[free], variances[free])


def uneven_pairs(block: Block, within: bool) -> float:
    """Test for draws that vary more from pair to pair than any weights of the states explain."""
    return _least(_too_uneven(_given_margins(table)) for table in _tables(block, within))


def even_pairs(block: Block, within: bool) -> float:
    """Test for draws that vary less than chance would make them, as planned shots do."""
    return _least(_too_even(_given_margins(table)) for table in _tables(block, within))


def unlike_shares(first: FloatArray, second: FloatArray) -> float:
    """Test whether two counts of the same states follow different weights."""
    groups = (_groups(np.arange(len(first)), count) for count in _GROUPS)
    tables = (np.array([np.bincount(g, first), np.bincount(g, second)]) for g in groups)
    return _least(_too_uneven(_given_margins(table)) for table in tables)


def unlike_weights(block: Block, population: Population) -> float:
    """Test whether the draws of the pairs that have weight depart from those weights."""
    used = population.weights(block.rows, block.columns) > 0
    rows = block.rows[used]
    columns = block.columns[used]
    draws = block.draws[used]
    sequences = [_by_weight(rows, columns, draws, population, count) for count in _GROUPS]
    too_even = 0.0
    no_state_met_itself = 0.0
    # Pairs that were picked without repeats are a fair sample only if their weights are equal.
    if not has_equal_weights(population):
        too_even = _least(map(_too_even, sequences))
    if population.within and not population.skip_diagonal and (rows != columns).all():
        chance_of_two_states = max(1 - population.p @ population.p, TINY)
        no_state_met_itself = draws.sum() * math.log(chance_of_two_states)
    return _least([_least(map(_too_uneven, sequences)), too_even, no_state_met_itself])


def has_equal_weights(population: Population) -> bool:
    """Say whether all states of one ensemble that have weight have the same."""
    return all(np.ptp(each[each > 0]) == 0 for each in (population.p, population.q))


def _by_weight(
    rows: IntArray, columns: IntArray, draws: IntArray, population: Population, count: int
) -> _Counts:
    """Count the draws between groups of states of like weight."""
    p, q = population.p, population.q
    first, second = (_groups(np.argsort(np.argsort(w, kind="stable")), count) for w in (p, q))
    chances = np.outer(np.bincount(first, p), np.bincount(second, q))
    table = _table(first[rows], second[columns], draws, chances.shape)
    if population.skip_diagonal:
        chances = (chances - np.diag(np.bincount(first, p * p))).clip(0)
    if population.within:
        table, chances = (np.triu(each) + np.tril(each, -1).T for each in (table, chances))
    return _given_chances(table.ravel(), chances.ravel())


def _tables(block: Block, within: bool) -> Iterator[FloatArray]:
    """Yield tables of groups of states, whose rows and columns would be independent."""
    rows = block.rows
    columns = block.columns
    draws = block.draws
    if within:
        # A triangle has no independent margins, but its even states against its odd ones have.
        across = (rows + columns) % 2 == 1
        is_even = rows % 2 == 0
        rows, columns = np.where(is_even, [rows, columns], [columns, rows])[:, across]
        draws = draws[across]
    if not len(draws):
        return
    _, rows = np.unique(rows, return_inverse=True)
    _, columns = np.unique(columns, return_inverse=True)
    for count in _GROUPS:
        first = _groups(rows, count)
        second = _groups(columns, count)
        yield _table(first, second, draws, (first.max() + 1, second.max() + 1))
        if count > max(rows.max(), columns.max()):
            return


def _groups(positions: IntArray, count: int) -> IntArray:
    """Cut the positions from 0 on into at most `count` stretches of like length."""
    size = positions.max() + 1
    return positions * min(count, size) // size


def _table(
    rows: IntArray, columns: IntArray, draws: IntArray, shape: tuple[int, ...]
) -> FloatArray:
    return np.bincount(rows * shape[1] + columns, draws, math.prod(shape)).reshape(shape)


def _given_margins(table: FloatArray) -> _Counts:
    """Split a table into hypergeometric counts: each cell against all above it and to its left."""
    in_row = table.cumsum(1)[1:, 1:]
    in_column = table.cumsum(0)[1:, 1:]
    total = table.cumsum(0).cumsum(1)[1:, 1:].clip(1)
    means = in_row * in_column / total
    variances = means * (total - in_row) * (total - in_column) / (total * (total - 1).clip(1))
    return _Counts.uncertain(table[1:, 1:], means, variances)


def _given_chances(counts: FloatArray, chances: FloatArray) -> _Counts:
    """Split multinomial counts into binomial ones: each against all before it."""
    possible = chances > 0
    counts = counts[possible]
    shares = chances[possible] / chances[possible].cumsum()
    means = counts.cumsum() * shares
    return _Counts.uncertain(counts, means, means * (1 - shares))


def _too_uneven(counts: _Counts) -> float:
    """Look for many counts that lie far from their means, and for one that lies very far."""
    gaps = abs(counts.values - counts.means)
    bernstein = (gaps**2 / (2 * counts.variances + 2 * gaps / 3)).max(initial=0)
    # Any count could have been the farthest, on either side, and a table has at most so many.
    farthest = math.log(2 * _GROUPS[-1] ** 2) - bernstein
    return _least([farthest, _wager(gaps**2 / counts.variances)])


def _too_even(counts: _Counts) -> float:
    """Look for many counts that lie closer to their means than is likely."""
    deviations = np.sqrt(counts.variances)
    wagers = []
    for window in _WINDOWS:
        reach = np.maximum(window * deviations, 1 / 2)
        lowest = np.ceil(counts.means - reach)
        highest = np.floor(counts.means + reach)
        most_chance = (highest - lowest + 1) * _LIKELIEST_VALUE / deviations
        is_inside = (lowest <= counts.values) & (counts.values <= highest)
        payouts = np.where(most_chance < 1, is_inside / most_chance, 1)
        wagers.append(_wager(payouts))
    return _least(wagers)


def _wager(payouts: FloatArray) -> float:
    """Bet on payouts of mean at most 1. By Markov's inequality, 1 / capital is a p-value."""
    return _least(-np.log(1 - stake + stake * payouts).sum() for stake in _STAKES)


def _least(log_pvalues: Iterable[float]) -> float:
    """Take the least of several p-values, times their number (Bonferroni)."""
    found = list(log_pvalues)
    return float(min(found) + math.log(len(found))) if found else 0.0
