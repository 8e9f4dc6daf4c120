"""The optimiser loop."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from qswap._internal.arguments import FloatArray, extra

# From angles to the loss and its gradient, which has the angles' shape.
Objective = Callable[[FloatArray], tuple[Any, Any]]

# SciPy's tolerances are absolute for a loss below 1, and distances near their minimum are far below
# that. These are close to rounding error, so that L-BFGS stops early only when it has converged.
_LOSS_TOLERANCE = 1e-14
_GRADIENT_TOLERANCE = 1e-10
# The past steps from which L-BFGS estimates curvature. Twice SciPy's default costs little beside
# one evaluation of a circuit.
_LBFGS_MEMORY = 20


def descend(
    objective: Objective,
    start: FloatArray,
    iterations: int,
    optimizer: str = "lbfgs",
    learning_rate: float = 0.01,
    enough: float = -np.inf,
) -> tuple[FloatArray, list[float]]:
    """Minimise a loss that comes with its gradient.

    Args:
        objective: A function from angles to the loss and its gradient.
        start: The first angles, of any shape.
        iterations: The most iterations. Adam takes them all.
        optimizer: "lbfgs", or "adam", which also suits an objective that is random.
        learning_rate: Adam's step size. L-BFGS has none.
        enough: A loss at which L-BFGS stops.

    Returns:
        The last angles, and the losses on the way, which begin with the loss at `start`.

    Raises:
        ImportError: If Adam is asked for, and Optax from the `train` extra is missing.
    """
    if optimizer == "lbfgs":
        return _descend_by_lbfgs(objective, start, iterations, enough)
    return _descend_by_adam(objective, start, iterations, learning_rate)


def _descend_by_lbfgs(
    objective: Objective, start: FloatArray, iterations: int, enough: float
) -> tuple[FloatArray, list[float]]:
    history: list[float] = []

    def evaluate(point: FloatArray) -> tuple[float, FloatArray]:
        loss, gradient = objective(point.reshape(start.shape))
        if not history:  # SciPy does not call back at the starting point.
            history.append(float(loss))
        return float(loss), np.asarray(gradient).ravel()

    def record(intermediate_result: OptimizeResult) -> None:
        history.append(float(intermediate_result.fun))
        if intermediate_result.fun <= enough:
            raise StopIteration

    options = {
        "maxiter": iterations,
        "ftol": _LOSS_TOLERANCE,
        "gtol": _GRADIENT_TOLERANCE,
        "maxcor": _LBFGS_MEMORY,
    }
    found = minimize(
        evaluate, start.ravel(), jac=True, method="L-BFGS-B", callback=record, options=options
    )
    return found.x.reshape(start.shape), history


def _descend_by_adam(
    objective: Objective, start: FloatArray, iterations: int, learning_rate: float
) -> tuple[FloatArray, list[float]]:
    initial_state, update = _adam(learning_rate)
    angles = start
    state = initial_state(start)
    history = []
    for _ in range(iterations):
        loss, gradient = objective(angles)
        history.append(float(loss))
        angles, state = update(angles, gradient, state)
    return np.asarray(angles), history


@cache
def _adam(learning_rate: float) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return the functions that start and advance Adam, compiled once for each learning rate."""
    with extra("train", "Trainable models"):
        import jax
        import optax
    adam = optax.adam(learning_rate)

    def update(angles: Any, gradient: Any, state: Any) -> tuple[Any, Any]:
        change, state = adam.update(gradient, state)
        return angles + change, state

    return adam.init, jax.jit(update)
