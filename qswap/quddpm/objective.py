"""The distance from a step's output to its target, with its gradient in the step's angles.

States are columns here, and `Any` stands for a JAX array.
"""

from functools import partial
from typing import Any

import numpy as np

from qswap._internal.arguments import ComplexArray, FloatArray
from qswap.ensembles.ensemble import Ensemble
from qswap.losses.arrays import jax, jnp
from qswap.losses.moments import (
    SMALL_MOMENT_ROWS,
    Orders,
    Target,
    abs_squared,
    moment_rows,
    moments_of,
    target_of,
)
from qswap.losses.transport import Plan, optimal_plan
from qswap.variational.ansatz import Ansatz
from qswap.variational.optimize import Objective

# The penalty on clumping is a frame potential up to this many orders above k, of the outputs of at
# most this many inputs. Both are rules of thumb that keep its cost small beside that of the loss.
_SPREAD_EXTRA_ORDERS = 4
_SPREAD_STATES = 300
# A branch that never occurs must still be normalised. This is too small to move a loss.
_PROBABILITY_OFFSET = 1e-30


def objective(
    ansatz: Ansatz,
    inputs: ComplexArray,
    target: Ensemble,
    orders: Orders,
    sampling: np.random.Generator | None = None,
    spread: float | None = None,
) -> Objective:
    """Return the distance from one step's outputs to its target, as a function of its angles.

    Args:
        ansatz: The step's circuit, on the states' qubits and then the ancillas.
        inputs: The states that enter the step, one a row, with equal weights.
        target: The ensemble that should leave it.
        orders: Those whose MMD-k are added; none for the Wasserstein distance.
        sampling: If given, it draws one outcome of the ancillas for each state at each call.
            Otherwise every outcome is kept, with its Born weight.
        spread: If given, the weight of a penalty on outputs that clump, which MMD-k alone cannot see. It
            applies only where a moment operator above order k is small.

    Returns:
        A function from angles to the loss and its gradient, to be called in `double_precision`.

    Raises:
        ValueError: If neither the moment operator nor the overlaps fit in memory.
    """
    count, dimension = inputs.shape
    states = jax.device_put(inputs.T)

    def draws() -> Any:
        return None if sampling is None else sampling.random(count)

    if not orders:
        return lambda angles: _wasserstein(angles, ansatz, states, draws(), target)
    outcomes = 2**ansatz.num_qubits // dimension
    arrays = jax.device_put(
        target_of(target, orders, count * outcomes if sampling is None else count)
    )
    return lambda angles: _mmd(angles, ansatz, orders, states, draws(), arrays, spread)


def _outputs(ansatz: Ansatz, angles: Any, states: Any, draws: Any) -> tuple[Any, Any]:
    """Return the states that leave a step, and their weights.

    Args:
        ansatz: The step's circuit.
        angles: Its angles.
        states: The inputs.
        draws: A uniform number for each input, which picks its ancillas' outcome; or None, to keep
            every outcome with its Born weight.

    Returns:
        The normalised states, by outcome and then by input, and weights that sum to 1.
    """
    dimension, count = states.shape
    kraus = ansatz.columns(angles, dimension, jnp, jax.lax.scan).reshape(-1, dimension, dimension)
    branches = kraus.swapaxes(0, 1) @ states  # The axes are amplitude, outcome and input.
    probabilities = abs_squared(branches).sum(0) + _PROBABILITY_OFFSET
    if draws is None:
        weights = probabilities
    else:
        outcomes = jnp.count_nonzero(jnp.cumsum(probabilities, 0)[:-1] < draws, axis=0)
        branches = branches[:, outcomes, jnp.arange(count)]
        probabilities = probabilities[outcomes, jnp.arange(count)]
        # Each weight is 1, and has the gradient of its outcome's log probability.
        weights = probabilities / jax.lax.stop_gradient(probabilities)
    outputs = branches * jax.lax.rsqrt(probabilities)
    return outputs.reshape(dimension, -1), (weights / weights.sum()).ravel()


_compiled_outputs = jax.jit(_outputs, static_argnums=0)


def _clumping(outputs: Any, weights: Any, k: int, num_inputs: int) -> Any:
    """Return how far some of the outputs are from Haar, at an order above k that is cheap."""
    dimension = len(outputs)
    higher = range(k + 1, k + _SPREAD_EXTRA_ORDERS + 1)
    cheap = [order for order in higher if moment_rows(dimension, order) <= SMALL_MOMENT_ROWS]
    if not cheap:
        return 0.0
    some_outputs = outputs.reshape(dimension, -1, num_inputs)[..., :_SPREAD_STATES]
    some_outputs = some_outputs.reshape(dimension, -1)
    some_weights = weights.reshape(-1, num_inputs)[:, :_SPREAD_STATES].ravel()
    (moment,) = moments_of(some_outputs, some_weights / some_weights.sum(), cheap[-1:])
    haar_frame_potential = 1 / len(moment)
    return abs_squared(moment).sum() - haar_frame_potential


@partial(jax.jit, static_argnums=(1, 2))
@jax.value_and_grad
def _mmd(
    angles: Any,
    ansatz: Ansatz,
    orders: Orders,
    states: Any,
    draws: Any,
    target: Target,
    spread: Any,
) -> Any:
    """Return the sum of MMD-k over the orders, with the penalty if it has a weight."""
    outputs, weights = _outputs(ansatz, angles, states, draws)
    distance = target.distance(outputs, weights, orders)
    if spread is None:
        return distance
    return distance + spread * _clumping(outputs, weights, max(orders), states.shape[1])


def _wasserstein(
    angles: FloatArray, ansatz: Ansatz, states: Any, draws: FloatArray | None, target: Ensemble
) -> Any:
    """Return the Wasserstein distance, whose plan is solved outside JAX, and its gradient."""
    outputs, weights = _compiled_outputs(ansatz, angles, states, draws)
    plan = optimal_plan(np.asarray(outputs), np.asarray(weights), target)
    return _along_plan(angles, ansatz, states, draws, plan)


@partial(jax.jit, static_argnums=1)
@jax.value_and_grad
def _along_plan(angles: Any, ansatz: Ansatz, states: Any, draws: Any, plan: Plan) -> Any:
    outputs, weights = _outputs(ansatz, angles, states, draws)
    return plan.cost(outputs, weights - jax.lax.stop_gradient(weights))
