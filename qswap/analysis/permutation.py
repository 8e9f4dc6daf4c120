"""A two-sample test from tallies, by relabelling the states of the pairs that were measured."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy  # Its subpackages load on first use, which keeps commands quick to start.

from qswap._internal.arguments import MAX_K, FloatArray, IntArray, whole
from qswap.analysis.mmd import MMD_FACTORS
from qswap.analysis.moment_norm import uses_references
from qswap.analysis.moment_space import moment_space
from qswap.analysis.noise import Response
from qswap.analysis.outcomes import Outcomes
from qswap.analysis.powers import overlap_power, some_shots
from qswap.analysis.referenced import check_order, estimated_moments
from qswap.analysis.tallies import Tallies, refuse_adaptive
from qswap.planning.plans import AGAINST_REFERENCES, AMONG_STATES, Pairing
from qswap.planning.population import Population
from qswap.verdicts import TestResult, check_samples, relabellings

# A matter of speed: a graph is held as a dense matrix if more than one entry in this many is an edge.
_DENSE_PART = 10


class _Ranking(NamedTuple):
    """A block's pairs of two different states, from the most shots to the fewest.

    Attributes:
        order: Their positions in the block.
        shots: Their shots.
        size: The number of such pairs, measured or not.
    """

    order: IntArray
    shots: IntArray
    size: int

    def shots_at(self, quantiles: FloatArray) -> IntArray:
        """Return the shots at some quantiles of all the pairs; 0 past those that were measured."""
        ranks = (quantiles * self.size).astype(int)
        return np.append(self.shots, 0).take(ranks, mode="clip")


class _Counts(NamedTuple):
    """Some shots of each pair of a block, and the zeros among them."""

    shots: IntArray
    zeros: IntArray


class _Graph(NamedTuple):
    """The pooled states, with each measured pair's U-statistic, less their mean, on an edge."""

    matrix: scipy.sparse.csr_array | FloatArray
    edges: int


def permutation_tests(data: Tallies, orders: Sequence[int], count: int) -> list[TestResult]:
    """Test at each order whether the two ensembles are samples of one."""
    # States without weight are no part of the samples.
    weights = np.append(data.a.weights, data.b.weights)
    members = np.flatnonzero(weights)
    size_a = int(np.count_nonzero(data.a.weights))
    check_samples(weights[members[:size_a]], weights[members[size_a:]])
    refuse_adaptive("a test", data)
    if data.a.counted or data.b.counted or data.a.radius or data.b.radius:
        raise ValueError("A test of samples needs one known label for each state.")
    rng = np.random.default_rng(data.runs)
    ks = [whole("k", order, 1, MAX_K) for order in orders]
    if uses_references(data, max(ks), "auto"):
        return [_of_references(data, k, count, rng) for k in ks]
    sizes = {
        pairing: Population.of(pairing, data.a, data.b, diagonal=False).size
        for pairing in AMONG_STATES
    }
    thinned = _thinned(data, sizes, rng)
    results = []
    for k in ks:
        graph = _graph(data, thinned, members, k)
        observed, *null = [
            _statistics(graph, sizes, in_a)
            for in_a in relabellings(size_a, len(members), count, rng)
        ]
        name = f"MMD-{k} without the diagonal"
        results.append(TestResult(name, observed.item(), np.concatenate(null), data))
    return results


def _of_references(data: Tallies, k: int, count: int, rng: np.random.Generator) -> TestResult:
    """Relabel the states' vectors, from equal numbers of shots so that the test is exact."""
    counts = [data.block(pairing).whole_effective_counts(rng) for pairing in AGAINST_REFERENCES]
    fewest = min(shots.min() for shots, _ in counts)
    check_order(data.dimension, k, fewest)
    space = moment_space(data.dimension, k)
    sides = []
    for pairing, (shots, zeros) in zip(AGAINST_REFERENCES, counts, strict=True):
        kept = np.full(len(shots), fewest)
        response = Response.of(data, pairing)
        pairs = Outcomes(kept, some_shots(shots, zeros, kept, rng), response, kept, None)
        sides.append(estimated_moments(space, pairs).vectors)
    size_a, size_b = map(len, sides)
    vectors = np.vstack(sides)
    squares = np.einsum("ij,ij->i", vectors, vectors)

    def statistics(in_a: FloatArray) -> FloatArray:
        sum_a = vectors.T @ in_a
        sum_b = vectors.sum(0)[:, None] - sum_a
        within_a = ((sum_a**2).sum(0) - squares @ in_a) / (size_a * (size_a - 1))
        within_b = ((sum_b**2).sum(0) - squares @ (1 - in_a)) / (size_b * (size_b - 1))
        return within_a + within_b - 2 * (sum_a * sum_b).sum(0) / (size_a * size_b)

    observed, *null = map(statistics, relabellings(size_a, len(vectors), count, rng))
    return TestResult(f"MMD-{k} without the diagonal", observed.item(), np.concatenate(null), data)


def _thinned(
    data: Tallies, sizes: Mapping[Pairing, int], rng: np.random.Generator
) -> dict[Pairing, _Counts]:
    """Drop shots until their counts are spread alike in all blocks, which makes the test exact."""
    counts = {p: _Counts(*data.block(p).whole_effective_counts(rng)) for p in AMONG_STATES}
    rankings = {p: _ranking(data, p, counts[p].shots, sizes[p], rng) for p in AMONG_STATES}
    kept = {}
    for pairing, own in rankings.items():
        quantiles = _random_quantiles(own, rng)
        others = [other.shots_at(quantiles) for other in rankings.values() if other is not own]
        fewest = np.min([own.shots, *others], axis=0)
        kept[pairing] = fewest[np.argsort(own.order)]
    thinned = {}
    for pairing, shots in kept.items():
        thinned[pairing] = _Counts(shots, some_shots(*counts[pairing], shots, rng))
    return thinned


def _ranking(
    data: Tallies, pairing: Pairing, shots: IntArray, size: int, rng: np.random.Generator
) -> _Ranking:
    """Rank a block's pairs by their shots, with ties in random order. The diagonal counts as 0."""
    block = data.block(pairing)
    population = Population.of(pairing, data.a, data.b, diagonal=False)
    shots = np.where(population.weights(block.rows, block.columns) > 0, shots, 0)
    order = np.lexsort([rng.random(len(shots)), -shots])
    return _Ranking(order, shots[order], size)


def _random_quantiles(ranking: _Ranking, rng: np.random.Generator) -> FloatArray:
    """Draw the least of `size` uniform numbers, in order, as partial sums of exponential gaps."""
    measured = len(ranking.order)
    sums = np.cumsum(rng.exponential(size=measured))
    remaining_gaps = rng.gamma(max(ranking.size - measured, 0) + 1)
    return sums / (sums[min(ranking.size, measured) - 1] + remaining_gaps)


def _graph(data: Tallies, thinned: Mapping[Pairing, _Counts], members: IntArray, k: int) -> _Graph:
    """Join the pairs that kept k shots. `members` numbers the states of a first, then those of b."""
    size_a = len(data.a.weights)
    pooled = len(members)
    rows = []
    columns = []
    by_block = []
    for pairing, kept in thinned.items():
        block = data.block(pairing)
        used = kept.shots >= k
        first_row, first_column = pairing.pick(0, size_a)
        rows.append(np.searchsorted(members, first_row + block.rows[used]))
        columns.append(np.searchsorted(members, first_column + block.columns[used]))
        response = Response.of(data, pairing).take(used)
        by_block.append(
            response.power(partial(overlap_power, kept.shots[used], kept.zeros[used]), k)
        )
    powers = np.concatenate(by_block)
    if not len(powers):
        raise ValueError(f"The test at k = {k} needs pairs with {k} shots. Use more shots.")
    edges = np.concatenate(rows), np.concatenate(columns)
    matrix = scipy.sparse.csr_array((powers - powers.mean(), edges), (pooled, pooled))
    if _DENSE_PART * len(powers) > pooled**2:
        matrix = matrix.toarray()
    return _Graph(matrix, len(powers))


def _statistics(graph: _Graph, sizes: Mapping[Pairing, int], in_a: FloatArray) -> FloatArray:
    """Return MMD-k for each column of `in_a`, which marks with 1 the states that count as a's."""
    matrix = graph.matrix
    within_a = np.einsum("ij,ij->j", in_a, matrix @ in_a)
    across = (matrix.sum(0) + matrix.sum(1)) @ in_a - 2 * within_a
    within_b = matrix.sum() - across - within_a
    sums = {Pairing.AB: across, Pairing.AA: within_a, Pairing.BB: within_b}
    # After thinning all pairs have one chance to be an edge, so these are Horvitz-Thompson sums.
    factors = np.array([MMD_FACTORS[pairing] for pairing in sums])
    scales = factors / [sizes[pairing] for pairing in sums] * sum(sizes.values()) / graph.edges
    return scales @ np.array(list(sums.values()))
