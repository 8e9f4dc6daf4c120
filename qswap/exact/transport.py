"""The exact Wasserstein distance, in memory that grows linearly with the number of states."""

from dataclasses import replace

import numpy as np

from qswap._internal.arguments import MAX_AMPLITUDES, FloatArray, IntArray, whole
from qswap._internal.progress import progress
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.exact.overlaps import Kernel
from qswap.exact.solver import Transport, solve

MAX_TRANSPORT_STATES = 200_000
_DENSE_PAIRS = 500_000
_EDGES_A_ROW = 32
_SLACK = 1e-11


def wasserstein(a: Ensemble, b: Ensemble) -> float:
    """Return the least mean cost of moving ensemble `a` onto `b`.

    Moving psi to phi costs 1 - |<psi|phi>|^2; for mixed states that generalises to
    (Tr rho^2 + Tr sigma^2) / 2 - Tr(rho sigma). The square root of the result is a metric.
    """
    return _solved(a, b).value


def transport_plan(a: Ensemble, b: Ensemble) -> FloatArray:
    """Return the (Na, Nb) masses that the cheapest plan moves from each state to each."""
    check_comparable(a, b)
    whole("The number of pairs in a transport plan", len(a) * len(b), 1, 2 * MAX_AMPLITUDES)
    plan = np.zeros((len(a), len(b)))
    plan[np.ix_(a.weights > 0, b.weights > 0)] = _solved(a, b).matrix()
    return plan


def _solved(a: Ensemble, b: Ensemble) -> Transport:
    rows, columns = np.flatnonzero(a.weights), len(a) + np.flatnonzero(b.weights)
    return cheapest(Kernel.of(a, b), rows, columns, np.concatenate([a.weights, b.weights]))


def cheapest(kernel: Kernel, rows: IntArray, columns: IntArray, weights: FloatArray) -> Transport:
    """Return the best plan between two sets of a kernel's states, with the distance as its value."""
    small, large = sorted((len(rows), len(columns)))
    if large > MAX_TRANSPORT_STATES and small > 10:
        raise ValueError(
            f"The exact Wasserstein distance takes up to {MAX_TRANSPORT_STATES:,} states a side, "
            f"not {large:,}. Use a sample of them, or mmd."
        )
    best = _most_overlap(kernel, rows, columns, weights)
    purities = weights * kernel.purities()
    purity = sum(purities[side].sum() / weights[side].sum() for side in (rows, columns)) / 2
    return replace(best, value=max(0.0, best.value + float(purity)))


def _most_overlap(
    kernel: Kernel, rows: IntArray, columns: IntArray, weights: FloatArray
) -> Transport:
    """Solve for the costs -overlap, without holding them all.

    The solver sees a sparse set of edges, which grows until no edge is cheaper than the dual
    prices allow; that proves the plan optimal. A quarter of the states gives the first prices.
    """
    p, q = weights[rows], weights[columns]
    if len(p) * len(q) <= _DENSE_PAIRS or min(len(p), len(q)) <= 2 * _EDGES_A_ROW:
        return solve(-kernel.block(rows, columns), p, q)
    rng = np.random.default_rng(0)
    some_rows, some_columns = (rng.permutation(side)[::4] for side in (rows, columns))
    coarse = _most_overlap(kernel, some_rows, some_columns, weights)
    u = _best_prices(kernel, rows, some_columns, coarse.column_prices)
    v = _best_prices(kernel, columns, rows, u)
    i, j = _staircase(p, q)
    plan, done = None, 0
    with progress(None, "rounds", "Optimal transport") as bar:
        while True:
            floor, done = -np.inf if done < 2 else _SLACK, done + 1
            new_i, new_j = _cheap_edges(kernel, rows, columns, u, v, floor, rng)
            if plan is not None and not len(new_i):
                return plan
            more_j, more_i = _cheap_edges(kernel, columns, rows, v, u, floor, rng)
            keys = np.concatenate([i, new_i, more_i]) * len(q) + np.concatenate([j, new_j, more_j])
            keys.sort()
            keys = keys[np.diff(keys, prepend=-1) > 0]
            if plan is not None and len(keys) == len(i):
                return plan  # What is left is the solver's own rounding.
            i, j = np.divmod(keys, len(q))
            # The solver takes no warm start for sparse costs, but subtracting prices acts as one.
            step = solve(-kernel.pairs(rows[i], columns[j]) - u[i] - v[j], p, q, (i, j))
            value = step.value + np.average(u, weights=p) + np.average(v, weights=q)
            u, v = u + step.row_prices, v + step.column_prices
            plan = replace(step, value=float(value), row_prices=u, column_prices=v)
            bar.update()


def _best_prices(
    kernel: Kernel, rows: IntArray, columns: IntArray, prices: FloatArray
) -> FloatArray:
    """Return the highest prices for the rows that the columns' prices allow."""
    return -np.concatenate(kernel.strips(rows, columns, lambda _, block: (block + prices).max(1)))


def _cheap_edges(
    kernel: Kernel,
    rows: IntArray,
    columns: IntArray,
    u: FloatArray,
    v: FloatArray,
    floor: float,
    rng: np.random.Generator,
) -> tuple[IntArray, IntArray]:
    """For each row with an edge that gains more than `floor`, return some of its best edges."""
    width = len(columns) // _EDGES_A_ROW
    order = rng.permutation(len(columns))
    prices = v[order]

    def pick(some: slice, block: FloatArray) -> tuple[IntArray, IntArray]:
        block += prices
        best = block.argmax(1)
        active = np.flatnonzero(block[np.arange(len(block)), best] + u[some] > floor)
        parts = block[active, : width * _EDGES_A_ROW].reshape(len(active), _EDGES_A_ROW, width)
        picks = parts.argmax(2) + width * np.arange(_EDGES_A_ROW)
        return some.start + active, np.column_stack([picks, best[active]])

    active, picks = map(
        np.concatenate, zip(*kernel.strips(rows, columns[order], pick), strict=True)
    )
    # Equal states would all pick the same edges; a random one lets them spread out.
    picks = np.column_stack([picks, rng.integers(len(columns), size=len(active))])
    return np.repeat(active, picks.shape[1]), order[picks.ravel()]


def _staircase(p: FloatArray, q: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the edges of some feasible plan: the north-west corner rule."""
    ends = np.concatenate([np.cumsum(p / p.sum())[:-1], np.cumsum(q / q.sum())[:-1]])
    down = np.argsort(ends, kind="stable") < len(p) - 1
    return np.append(0, np.cumsum(down)), np.append(0, np.cumsum(~down))
