"""Optimal transport by POT's network simplex: always the optimum, or an error."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray

# At its own limit on iterations, POT stops short of the optimum for a few thousand states.
_NO_ITERATION_LIMIT = 2**62
# POT's result code for a plan that it has proved optimal.
_OPTIMAL = 1


@dataclass(frozen=True, eq=False)
class Transport:
    """An optimal plan, as a list of moves, and its dual prices.

    Attributes:
        value: The plan's cost, for a total mass of 1.
        rows: Where each move starts.
        columns: Where each move ends.
        mass: How much each move carries.
        row_prices: The dual variables u. No edge costs less than u[i] + v[j], and the edges of
            the plan cost just that.
        column_prices: The dual variables v.
    """

    value: float
    rows: IntArray
    columns: IntArray
    mass: FloatArray
    row_prices: FloatArray
    column_prices: FloatArray

    def matrix(self) -> FloatArray:
        """Return the mass moved from each row to each column."""
        plan = np.zeros((len(self.row_prices), len(self.column_prices)))
        plan[self.rows, self.columns] = self.mass
        return plan

    def sparse_matrix(self) -> Any:
        """Return the same as one of SciPy's sparse arrays."""
        from scipy.sparse import csr_array

        shape = len(self.row_prices), len(self.column_prices)
        return csr_array((self.mass, (self.rows, self.columns)), shape=shape)


def solve(
    costs: FloatArray, p: FloatArray, q: FloatArray, edges: tuple[IntArray, IntArray] | None = None
) -> Transport:
    """Return the cheapest plan that moves `p` to `q`, for a matrix of costs or a cost an edge."""
    import ot
    from scipy.sparse import coo_array

    # POT skips NaN, and misjudges costs that are negative or tiny, all without an error.
    if not np.isfinite(costs).all():
        raise ValueError("Every transport cost must be finite.")
    shift = costs.min()
    scale = np.ptp(costs) or 1.0
    scaled = (costs - shift) / scale
    problem = scaled if edges is None else coo_array((scaled, edges), shape=(len(p), len(q)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # The result code says the same.
        plan, log = ot.emd(
            p / p.sum(),
            q / q.sum(),
            problem,
            numItermax=_NO_ITERATION_LIMIT,
            log=True,
            check_marginals=False,
            center_dual=False,
        )
    if log["result_code"] != _OPTIMAL:
        raise RuntimeError(f"The transport solver did not reach the optimum: {log['warning']}")
    if edges is None:
        rows, columns = np.divmod(np.flatnonzero(plan > 0), len(q))
        mass = plan[rows, columns]
    else:
        rows, columns = plan.row.astype(int), plan.col.astype(int)
        mass = plan.data
    return Transport(
        value=float(log["cost"] * scale + shift),
        rows=rows,
        columns=columns,
        mass=mass,
        row_prices=log["u"] * scale + shift,
        column_prices=log["v"] * scale,
    )
