"""A two-sample test from tallies, by relabelling the states of the pairs that were measured."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from qswap._internal.arguments import MAX_K, FloatArray, IntArray, whole
from qswap.analysis.noise import Response
from qswap.analysis.powers import some_shots
from qswap.analysis.tallies import Tallies, refuse_adaptive
from qswap.planning.plans import Pairing
from qswap.planning.population import Population
from qswap.verdicts import TestResult, check_samples, relabellings

_BLOCKS = tuple(Pairing)


def _alike(data: Tallies, rng: np.random.Generator) -> dict[Pairing, IntArray]:
    """Return shots to keep of each pair, such that their counts are spread alike in all blocks.

    Only then do the tallies look the same under any relabelling, which makes the test exact.
    """
    ranked, kept = {}, {}
    for name in _BLOCKS:
        block = data.block(name)
        shots = block.shots * ((block.rows != block.columns) | (not name.within))
        order = np.lexsort([rng.random(len(shots)), -shots])
        size = Population.of(name, data.a, data.b, diagonal=False).size
        ranked[name] = order, np.append(shots[order], 0), size
    for name, (order, own, size) in ranked.items():
        # The pairs' ranks, as independent uniform numbers would give them.
        places = np.cumsum(rng.exponential(size=len(order)))
        places /= places[min(size, len(order)) - 1] + rng.gamma(max(size - len(order), 0) + 1)
        others = (entry for other, entry in ranked.items() if other != name)
        quantiles = [s.take((places * n).astype(int), mode="clip") for _, s, n in others]
        kept[name] = np.min([own[:-1], *quantiles], axis=0)[np.argsort(order)]
    return kept


def permutation_tests(data: Tallies, orders: Sequence[int], count: int) -> list[TestResult]:
    """Test at each order whether the two ensembles are samples of one."""
    check_samples(data.a.weights, data.b.weights)
    refuse_adaptive("a test", data)
    if data.a.counted or data.b.counted or data.a.radius or data.b.radius:
        raise ValueError("A test of samples needs one known label for each state.")
    rng, start = np.random.default_rng(data.runs), {"a": 0, "b": len(data.a.weights)}
    kept, total = _alike(data, rng), len(data.a.weights) + len(data.b.weights)
    zeros = {n: some_shots(data.block(n).shots, data.block(n).zeros, kept[n], rng) for n in _BLOCKS}
    results, sizes = [], [Population.of(name, data.a, data.b, False).size for name in _BLOCKS]
    for k in (whole("k", k, 1, MAX_K) for k in orders):
        rows, columns, values = [], [], []
        for name in _BLOCKS:
            used = kept[name] >= k
            rows.append(start[name[0]] + data.block(name).rows[used])
            columns.append(start[name[1]] + data.block(name).columns[used])
            values.append(
                Response.of(data, name).take(used).power(kept[name][used], zeros[name][used], k)
            )
        edges, powers = (np.concatenate(rows), np.concatenate(columns)), np.concatenate(values)
        if not len(powers):
            raise ValueError(f"The test at k = {k} needs pairs with {k} shots. Use more shots.")
        # Each pair is measured with one chance, so a block's sum stands for all its pairs.
        graph = csr_array((powers - powers.mean(), edges), (total, total))
        graph = graph.toarray() if 10 * len(powers) > total**2 else graph
        scales = np.array([-2, 1, 1]) / sizes * sum(sizes) / len(powers)
        found = [scales @ _by_block(graph, x) for x in relabellings(start["b"], total, count, rng)]
        title = f"MMD-{k} without the diagonal"
        results.append(TestResult(title, float(found[0][0]), np.concatenate(found[1:]), data))
    return results


def _by_block(graph: csr_array | FloatArray, labels: FloatArray) -> FloatArray:
    """Sum the edges across, within the marked states, and within the others."""
    within = np.einsum("ij,ij->j", labels, graph @ labels)
    across = (graph.sum(0) + graph.sum(1)) @ labels - 2 * within
    return np.array([across, within, graph.sum() - across - within])
