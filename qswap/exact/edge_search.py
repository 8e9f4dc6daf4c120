"""Optimal transport in memory that grows linearly with the number of states.

Small problems go to the solver whole. For large ones it sees only some edges, and more are added
until none is cheaper than the dual prices allow, which proves the plan optimal (column generation).
Throughout, p and q are the weights of the rows and the columns, and u and v their prices.
"""

from dataclasses import replace

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap._internal.progress import progress
from qswap.exact.kernel import Kernel
from qswap.exact.solver import Transport, solve

# For accuracy: an edge that gains no more than this is passed over, so the value can exceed the
# optimum by as much. It lies well above the rounding of an overlap.
_NEGLIGIBLE_GAIN = 1e-11

# The rest are matters of speed, which `python -m tuning.exact_costs` times.
# Up to so many pairs, the solver gets them all.
DENSE_PAIRS = 500_000
# The edges that a row adds in a round. More make the rounds fewer, and each one slower.
_EDGES_PER_ROW = 32
# Those that are kept from round to round, for each state.
_KEPT_EDGES = 24
# The first prices come from the problem for one in so many of the states.
_COARSENING = 4
# Each stands for the states whose overlaps with so many of the other side are like its own.
_LANDMARKS = 16
# Of its own weight, such a state gets this much more, so that none is left without.
_LEAST_SHARE = 1e-6
# In so many first rounds every row adds edges, even where the rough prices show no gain.
_FULL_ROUNDS = 2

# The row and the column of each edge.
_Edges = tuple[IntArray, IntArray]


def most_product(a: FloatArray, b: FloatArray, p: FloatArray, q: FloatArray) -> Transport:
    """Return the best plan for the costs -a_i . b_j. States without weight get no move, and a price of 0."""
    rows, columns = np.flatnonzero(p), np.flatnonzero(q)
    plan = most_overlap(Kernel((np.vstack([a, b]),)), rows, len(p) + columns, np.append(p, q))
    return replace(
        plan,
        rows=rows[plan.rows],
        columns=columns[plan.columns],
        row_prices=np.bincount(rows, plan.row_prices, len(p)),
        column_prices=np.bincount(columns, plan.column_prices, len(q)),
    )


def most_overlap(
    kernel: Kernel, rows: IntArray, columns: IntArray, weights: FloatArray
) -> Transport:
    """Return the best plan for the costs -overlap."""
    p, q = weights[rows], weights[columns]
    # Against a side this small, a round would take half of all edges anyway.
    is_narrow = min(len(p), len(q)) <= 2 * _EDGES_PER_ROW
    if is_narrow or len(p) * len(q) <= DENSE_PAIRS:
        return solve(-kernel.block(rows, columns), p, q)
    rng = np.random.default_rng(0)
    coarse_rows = rng.permutation(rows)[::_COARSENING]
    coarse_columns = rng.permutation(columns)[::_COARSENING]
    coarse_weights = np.zeros(len(weights))
    coarse_weights[coarse_rows] = _gathered(kernel, rows, coarse_rows, coarse_columns, weights)
    coarse_weights[coarse_columns] = _gathered(
        kernel, columns, coarse_columns, coarse_rows, weights
    )
    coarse = most_overlap(kernel, coarse_rows, coarse_columns, coarse_weights)
    u = _best_prices(kernel, rows, coarse_columns, coarse.column_prices)
    v = _best_prices(kernel, columns, rows, u)
    return _search_edges(kernel, rows, columns, p, q, u, v, rng)


def _gathered(
    kernel: Kernel, states: IntArray, centres: IntArray, others: IntArray, weights: FloatArray
) -> FloatArray:
    """Give each state's weight to the centre that is most like it, as some of the other side see them."""
    # A mere sample's chance shares would skew the prices. A constant in a row's costs changes no plan.
    profiles = kernel.block(np.append(states, centres), others[:_LANDMARKS])
    profiles -= profiles.mean(1, keepdims=True)
    profiles -= profiles.mean(0)
    own, theirs = np.split(np.arange(len(profiles)), [len(states)])
    halves = np.square(profiles[theirs]).sum(1) / 2
    nearest = Kernel((profiles,)).strips(own, theirs, lambda _, block: (block - halves).argmax(1))
    gathered = np.bincount(np.concatenate(nearest), weights[states], len(centres))
    return gathered + _LEAST_SHARE * weights[centres]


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
    # ends, and by duality its plan is then within that rounding of the best. Edges are dropped only
    # after a round that gained, of which there are finitely many.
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
            earlier = np.inf if plan is None else plan.value
            plan = _solve_from_prices(-overlaps, (i, j), p, q, u, v)
            u, v = plan.row_prices, plan.column_prices
            gains = overlaps + u[i] + v[j]
            rounding = max(0.0, float(gains.max()))
            if plan.value < earlier - _NEGLIGIBLE_GAIN:
                i, j = _promising(plan, (i, j), gains)
            rounds_done += 1
            bar.update()


def _promising(plan: Transport, edges: _Edges, gains: FloatArray) -> _Edges:
    """Keep a plan's own edges and the next best, since the solver's time goes by their number."""
    count = _KEPT_EDGES * (len(plan.row_prices) + len(plan.column_prices))
    if len(gains) <= count:
        return edges
    kept = np.argpartition(gains, -count)[-count:]
    return np.append(edges[0][kept], plan.rows), np.append(edges[1][kept], plan.columns)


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
