"""The exact Wasserstein distance, in memory that grows linearly with the number of states.

Small problems go to the solver whole. For large ones it sees only some edges, and more are added
until none is cheaper than the dual prices allow, which proves the plan optimal (column generation).
Throughout, p and q are the weights of the rows and the columns, and u and v their prices.
"""

from dataclasses import replace

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray, whole
from qswap._internal.progress import progress
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.exact.overlaps import MAX_MATRIX_ENTRIES, Kernel
from qswap.exact.repeats import Repeats, for_each_state
from qswap.exact.solver import Transport, solve

# A limit on time: each round of the search computes the overlaps of all pairs.
MAX_TRANSPORT_STATES = 200_000
# Against so few states the pairs are linear in the other side's size, so that limit is lifted.
_FEW_STATES = 10
# For accuracy: an edge that gains no more than this is passed over, so the value can exceed the
# optimum by as much. It lies well above the rounding of an overlap.
_NEGLIGIBLE_GAIN = 1e-11

# The rest are matters of speed, which `python -m tuning.exact_costs` times.
# Up to so many pairs, the solver gets them all.
_DENSE_PAIRS = 500_000
# The edges that a row adds in a round. More make the rounds fewer, and each one slower.
_EDGES_PER_ROW = 32
# The first prices come from the problem for one in so many of the states.
_COARSENING = 4
# In so many first rounds every row adds edges, even where the rough prices show no gain.
_FULL_ROUNDS = 2

# The row and the column of each edge.
_Edges = tuple[IntArray, IntArray]


def wasserstein(a: Ensemble, b: Ensemble) -> float:
    """Return the Wasserstein distance: the least mean cost of moving ensemble `a` onto `b`.

    W is the least sum of P_ij C_ij over plans P >= 0 whose rows sum to the weights of `a`, and
    whose columns to those of `b` (Eq. 1 of arXiv:2601.22005). The cost C is 1 - |<psi|phi>|^2, which
    for mixed states generalises to (Tr rho^2 + Tr sigma^2) / 2 - Tr(rho sigma).

    Args:
        a: The first ensemble.
        b: The second ensemble, of the same dimension.

    Returns:
        W, from 0 to 1. Its square root is a metric.

    Raises:
        ValueError: If the dimensions differ, or one side has over 200,000 states and the other
            over 10.
        TypeError: If `a` or `b` is not an `Ensemble`.

    Examples:
        >>> z = qs.Ensemble([[1, 0], [0, 1]])
        >>> x = qs.Ensemble([[1, 1], [1, -1]], normalize=True)
        >>> round(qs.wasserstein(z, x), 6)
        0.5
    """
    return _between(a, b).value


def transport_plan(a: Ensemble, b: Ensemble) -> FloatArray:
    """Return the plan whose cost is the Wasserstein distance; where several tie, one of them.

    Args:
        a: The ensemble of the rows.
        b: The ensemble of the columns, of the same dimension.

    Returns:
        The mass moved from each state to each, of shape (len(a), len(b)). Its rows sum to
        `a.weights`, and its columns to `b.weights`.

    Raises:
        ValueError: If the dimensions differ, the matrix would pass 1 GB, or there are more states
            than `wasserstein` takes.
        TypeError: If `a` or `b` is not an `Ensemble`.

    Examples:
        >>> a = qs.ensembles.basis(1, weights=[3, 1])
        >>> qs.transport_plan(a, qs.ensembles.basis(1)).round(2).tolist()
        [[0.5, 0.25], [0.0, 0.25]]
    """
    check_comparable(a, b)
    whole("The number of pairs in a transport plan", len(a) * len(b), 1, MAX_MATRIX_ENTRIES)
    plan = np.zeros((len(a), len(b)))
    plan[np.ix_(a.weights > 0, b.weights > 0)] = _between(a, b).matrix()
    return plan


def _between(a: Ensemble, b: Ensemble) -> Transport:
    """Return the best plan between the states that have any weight."""
    check_comparable(a, b)
    rows = np.flatnonzero(a.weights)
    columns = len(a) + np.flatnonzero(b.weights)
    return cheapest(Kernel.of(a, b), rows, columns, np.concatenate([a.weights, b.weights]))


def cheapest(kernel: Kernel, rows: IntArray, columns: IntArray, weights: FloatArray) -> Transport:
    """Return the best plan between two sets of a kernel's states, with the distance as its value."""
    small, large = sorted((len(rows), len(columns)))
    if large > MAX_TRANSPORT_STATES and small > _FEW_STATES:
        raise ValueError(
            f"The exact Wasserstein distance takes up to {MAX_TRANSPORT_STATES:,} states a side, "
            f"not {large:,}. Use a sample of them, or mmd."
        )
    # The purities add the same to the cost of every plan, so the best has the most overlap.
    if len(rows) * len(columns) <= _DENSE_PAIRS:
        best = _most_overlap(kernel, rows, columns, weights)
    else:
        best = _with_repeats_merged(kernel, rows, columns, weights)
    weighted_purities = weights * kernel.purities()
    row_purity = weighted_purities[rows].sum() / weights[rows].sum()
    column_purity = weighted_purities[columns].sum() / weights[columns].sum()
    distance = best.value + float((row_purity + column_purity) / 2)
    return replace(best, value=max(0.0, distance))


def _with_repeats_merged(
    kernel: Kernel, rows: IntArray, columns: IntArray, weights: FloatArray
) -> Transport:
    """Return the best plan. Equal states would tie, which slows the search for edges."""
    a, b = Repeats.of(kernel, rows, weights), Repeats.of(kernel, columns, weights)
    if len(a.examples) + len(b.examples) == len(rows) + len(columns):
        return _most_overlap(kernel, rows, columns, weights)
    totals = np.zeros(len(weights))
    totals[a.examples] = a.totals
    totals[b.examples] = b.totals
    return for_each_state(_most_overlap(kernel, a.examples, b.examples, totals), a, b)


def _most_overlap(
    kernel: Kernel, rows: IntArray, columns: IntArray, weights: FloatArray
) -> Transport:
    """Return the best plan for the costs -overlap."""
    p, q = weights[rows], weights[columns]
    # Against a side this small, a round would take half of all edges anyway.
    is_narrow = min(len(p), len(q)) <= 2 * _EDGES_PER_ROW
    if is_narrow or len(p) * len(q) <= _DENSE_PAIRS:
        return solve(-kernel.block(rows, columns), p, q)
    rng = np.random.default_rng(0)
    coarse_rows = rng.permutation(rows)[::_COARSENING]
    coarse_columns = rng.permutation(columns)[::_COARSENING]
    coarse = _most_overlap(kernel, coarse_rows, coarse_columns, weights)
    u = _best_prices(kernel, rows, coarse_columns, coarse.column_prices)
    v = _best_prices(kernel, columns, rows, u)
    return _search_edges(kernel, rows, columns, p, q, u, v, rng)


def _search_edges(
    kernel: Kernel,
    rows: IntArray,
    columns: IntArray,
    p: FloatArray,
    q: FloatArray,
    u: FloatArray,
    v: FloatArray,
    rng: np.random.Generator,
) -> Transport:
    """From rough prices, add edges and solve on them in turn, until no edge can gain."""
    # The solver's rounding leaves some of the edges that it had with a gain. An edge counts only if
    # it gains more than all of those, so it is a new one. Hence every round adds an edge, the search
    # ends, and by duality its plan is then within that rounding of the best.
    i, j = _north_west_corner(p, q)
    plan = None
    rounds_done = 0
    rounding = 0.0
    with progress(None, "rounds", "Optimal transport") as bar:
        while True:
            least_gain = -np.inf if rounds_done < _FULL_ROUNDS else _NEGLIGIBLE_GAIN + rounding
            row_i, row_j = _cheap_edges(kernel, rows, columns, u, v, least_gain, rng)
            if plan is not None and len(row_i) == 0:
                return plan
            column_j, column_i = _cheap_edges(kernel, columns, rows, v, u, least_gain, rng)
            i, j = _union([(i, j), (row_i, row_j), (column_i, column_j)], len(q))
            overlaps = kernel.pairs(rows[i], columns[j])
            plan = _solve_from_prices(-overlaps, (i, j), p, q, u, v)
            u, v = plan.row_prices, plan.column_prices
            rounding = max(0.0, float((overlaps + u[i] + v[j]).max()))
            rounds_done += 1
            bar.update()


def _solve_from_prices(
    costs: FloatArray, edges: _Edges, p: FloatArray, q: FloatArray, u: FloatArray, v: FloatArray
) -> Transport:
    """Return the best plan on some edges, starting from the prices u and v. Overwrites `costs`."""
    i, j = edges
    # The solver takes no warm start for sparse costs, but subtracting prices acts as one.
    costs -= u[i]
    costs -= v[j]
    reduced = solve(costs, p, q, edges)
    return replace(
        reduced,
        value=float(reduced.value + np.average(u, weights=p) + np.average(v, weights=q)),
        row_prices=u + reduced.row_prices,
        column_prices=v + reduced.column_prices,
    )


def _union(edge_sets: list[_Edges], num_columns: int) -> _Edges:
    """Return each edge of several sets once, in the order of rows and then of columns."""
    keys = np.concatenate([i * num_columns + j for i, j in edge_sets])
    keys.sort()
    is_first = np.diff(keys, prepend=-1) > 0
    return np.divmod(keys[is_first], num_columns)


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
    least_gain: float,
    rng: np.random.Generator,
) -> _Edges:
    """For each row with an edge whose gain, overlap + u + v, passes `least_gain`, pick good edges."""
    # The best edge in each of several random groups of columns is quicker to find than the best few.
    group_size = len(columns) // _EDGES_PER_ROW
    order = rng.permutation(len(columns))
    prices = v[order]

    def pick(strip: slice, block: FloatArray) -> tuple[IntArray, IntArray]:
        block += prices
        best = block.argmax(1)
        gains = block[np.arange(len(block)), best] + u[strip]
        gaining = np.flatnonzero(gains > least_gain)
        groups = block[gaining, : group_size * _EDGES_PER_ROW]
        groups = groups.reshape(len(gaining), _EDGES_PER_ROW, group_size)
        best_in_group = groups.argmax(2) + group_size * np.arange(_EDGES_PER_ROW)
        return strip.start + gaining, np.column_stack([best_in_group, best[gaining]])

    by_strip = kernel.strips(rows, columns[order], pick)
    gaining_rows = np.concatenate([gaining for gaining, _ in by_strip])
    picks = np.concatenate([picks for _, picks in by_strip])
    # Equal states would all pick the same edges; a random one lets them spread out.
    picks = np.column_stack([picks, rng.integers(len(columns), size=len(gaining_rows))])
    return np.repeat(gaining_rows, picks.shape[1]), order[picks.ravel()]


def _north_west_corner(p: FloatArray, q: FloatArray) -> _Edges:
    """Return the edges of some feasible plan: a staircase from the first pair to the last."""
    row_ends = np.cumsum(p / p.sum())[:-1]
    column_ends = np.cumsum(q / q.sum())[:-1]
    # Step down where a row's mass runs out first, and right where a column's does.
    goes_down = np.argsort(np.concatenate([row_ends, column_ends]), kind="stable") < len(row_ends)
    return np.append(0, np.cumsum(goes_down)), np.append(0, np.cumsum(~goes_down))
