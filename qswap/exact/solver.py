"""Optimal transport by POT's network simplex: always the optimum, or an error."""

import warnings
from dataclasses import dataclass

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Transport:
    """An optimal plan, moving `mass[e]` from `rows[e]` to `columns[e]`, and its dual prices."""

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


def solve(
    costs: FloatArray, p: FloatArray, q: FloatArray, edges: tuple[IntArray, IntArray] | None = None
) -> Transport:
    """Return the cheapest plan that moves `p` to `q`, for a matrix of costs or a cost an edge."""
    import ot
    from scipy.sparse import coo_array

    # POT skips NaN, and misjudges costs that are negative or tiny, all without an error.
    if not np.isfinite(costs).all():
        raise ValueError("Every transport cost must be finite.")
    shift, scale = costs.min(), np.ptp(costs) or 1.0
    scaled = (costs - shift) / scale
    problem = scaled if edges is None else coo_array((scaled, edges), shape=(len(p), len(q)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # The result code says the same.
        options = {"numItermax": 2**62, "log": True, "check_marginals": False, "center_dual": False}
        plan, log = ot.emd(p / p.sum(), q / q.sum(), problem, **options)
    if log["result_code"] != 1:
        raise RuntimeError(f"The transport solver did not reach the optimum: {log['warning']}")
    if edges is None:
        rows, columns = np.divmod(np.flatnonzero(plan > 0), len(q))
        mass = plan[rows, columns]
    else:
        rows, columns, mass = plan.row.astype(int), plan.col.astype(int), plan.data
    value = float(log["cost"] * scale + shift)
    return Transport(value, rows, columns, mass, log["u"] * scale + shift, log["v"] * scale)
