"""A plan's mean overlap by shots that did not choose it, though few of them fall on its cells.

Where plans tie, the solver picks the one that a fit's errors flatter, by as much as those errors.
Held-out shots measure that flattery. To first order, the error of a fit U S V^T is a matrix
E = u V^T + U v^T. So any weights w on the held-out cells with w V = plan V and w^T U = plan^T U
have sum(w E) = sum(plan E), and the held-out residuals, summed with those weights, take the error
out of the plan's price. This is the one-step estimator with cross-fitting. What is left is a
product of the two sides' errors.
"""

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.analysis import lowrank
from qswap.analysis.cells import Cells
from qswap.analysis.lowrank import Factors, Observations
from qswap.analysis.means import Mean
from qswap.analysis.tallies import Tallies
from qswap.exact.solver import Transport

# The weights meet the rows' conditions and the columns' in turn, this many times. What they still
# miss after that multiplies a fit's error, and so is of higher order.
_BALANCING_STEPS = 6


def correction(data: Tallies, plan: Transport, fitted: Factors, held_out: Cells) -> Mean:
    """Estimate a plan's true mean overlap, less the one that the fit which chose it gives."""
    observations = Observations.of(data, held_out)
    fitted_excess = observations.fitted_excess(fitted)
    precisions = held_out.shots / observations.shot_variance(fitted_excess)
    weights = _balancing_weights(plan, fitted, observations, precisions)
    residuals = observations.excess - fitted_excess
    return Mean(float(weights @ residuals), float(weights**2 @ (1 / precisions)))


def _balancing_weights(
    plan: Transport, fitted: Factors, observations: Observations, precisions: FloatArray
) -> FloatArray:
    """Return the weights of least variance that feel each first-order error as the plan does."""
    left = np.linalg.qr(fitted.a).Q
    right = np.linalg.qr(fitted.b).Q
    masses = plan.sparse_matrix()
    row_targets = masses @ right
    column_targets = masses.T @ left
    by_cell = observations.matrix(precisions)
    row_inverses = np.linalg.inv(lowrank.normal_matrices(right, by_cell))
    column_inverses = np.linalg.inv(lowrank.normal_matrices(left, by_cell.T))
    weights = np.zeros(len(precisions))
    for _ in range(_BALANCING_STEPS):
        missing = row_targets - observations.matrix(weights) @ right
        step = np.einsum("ijk,ik->ij", row_inverses, missing)
        weights += precisions * observations.fitted_excess(Factors(step, right))
        missing = column_targets - observations.matrix(weights).T @ left
        step = np.einsum("ijk,ik->ij", column_inverses, missing)
        weights += precisions * observations.fitted_excess(Factors(left, step))
    return weights
