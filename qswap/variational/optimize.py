"""The optimiser loop, and JAX as the models use it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import minimize

from qswap._internal.arguments import FloatArray, extra

with extra("train", "Trainable models"):
    import jax

Objective = Callable[[FloatArray], tuple[Any, Any]]


def double_precision() -> Any:
    """Return a context in which JAX has 64 bits; the user's own setting stays as it is."""
    return jax.enable_x64(True)


def descend(
    objective: Objective,
    start: FloatArray,
    iterations: int,
    optimizer: str = "lbfgs",
    learning_rate: float = 0.01,
) -> tuple[FloatArray, list[float]]:
    """Minimise a loss that comes with its gradient. Return the angles, and the losses on the way."""
    history: list[float] = []

    def evaluate(point: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = objective(point.reshape(start.shape))
        if not history:
            history.append(float(value))
        return float(value), np.asarray(gradient).ravel()

    def record(intermediate_result: Any) -> None:
        history.append(float(intermediate_result.fun))

    if optimizer == "lbfgs":
        options = {"maxiter": iterations, "ftol": 1e-14, "gtol": 1e-10, "maxcor": 20}
        found = minimize(
            evaluate, start.ravel(), jac=True, method="L-BFGS-B", callback=record, options=options
        )
        return found.x.reshape(start.shape), history
    begin, update = _adam(learning_rate)
    angles, state = start, begin(start)
    for _ in range(iterations):
        value, gradient = objective(angles)
        history.append(float(value))
        angles, state = update(angles, gradient, state)
    return np.asarray(angles), history


@cache
def _adam(learning_rate: float) -> tuple[Callable[..., Any], Callable[..., Any]]:
    with extra("train", "Trainable models"):
        import optax
    adam = optax.adam(learning_rate)

    def update(angles: Any, gradient: Any, state: Any) -> tuple[Any, Any]:
        change, state = adam.update(gradient, state)
        return angles + change, state

    return adam.init, jax.jit(update)
