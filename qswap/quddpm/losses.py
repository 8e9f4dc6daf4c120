"""The distance from a step's output to its target, with its gradient in the step's angles.

States are columns here, and `Any` stands for a JAX array.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qswap._internal.arguments import ComplexArray, FloatArray
from qswap.ensembles.ensemble import Ensemble
from qswap.exact.moments import frame_potential, moment_operator, symmetric_steps
from qswap.exact.overlaps import Kernel
from qswap.exact.transport import cheapest
from qswap.variational.ansatz import Ansatz
from qswap.variational.optimize import Objective, jax

jnp = jax.numpy

# A moment operator with up to this many rows is cheap for any number of states.
_SMALL_MOMENT_ROWS = 20
# One with this many takes 64 MB, and its gradient several times that.
_MAX_MOMENT_ROWS = 2048
# An overlap costs d products, and about this many more to square it and raise it to the power k.
_OVERLAP_OVERHEAD = 15
# So many complex overlaps take 1 GB, and their gradient as much again.
_MAX_OVERLAPS = 2**26

# The penalty on clumping is a frame potential up to this many orders above k, of the outputs of at
# most this many inputs. Both are rules of thumb that keep its cost small beside that of the loss.
_SPREAD_EXTRA_ORDERS = 4
_SPREAD_STATES = 300

# A branch that never occurs must still be normalised, be a state, and have a price in the transport
# problem. These offsets see to that, and are too small to move a loss.
_PROBABILITY_OFFSET = 1e-30
_AMPLITUDE_OFFSET = 1e-20
_WEIGHT_OFFSET = 1e-14


class _Target(NamedTuple):
    """The ensemble that a step should make, as MMD-k from overlaps needs it."""

    states: Any
    weights: Any
    frame_potential: Any


class _TransportPlan(NamedTuple):
    """An optimal plan, whose edge e moves `mass[e]` from output `rows[e]` to `partners[:, e]`."""

    rows: Any
    partners: Any
    mass: Any
    prices: Any  # The dual variable of each output's weight.


def objective(
    ansatz: Ansatz,
    inputs: ComplexArray,
    target: Ensemble,
    k: int | None,
    sampling: np.random.Generator | None = None,
    spread: float = 0.0,
) -> Objective:
    """Return the distance from one step's outputs to its target, as a function of its angles.

    Args:
        ansatz: The step's circuit, on the states' qubits and then the ancillas.
        inputs: The states that enter the step, one a row, with equal weights.
        target: The ensemble that should leave it.
        k: The order of MMD-k, or None for the Wasserstein distance.
        sampling: If given, it draws one outcome of the ancillas for each state at each call.
            Otherwise every outcome is kept, with its Born weight.
        spread: The weight of a penalty on outputs that clump, which MMD-k alone cannot see. It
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

    if k is None:
        return lambda angles: _wasserstein(angles, ansatz, states, draws(), target)

    outcomes = 2**ansatz.num_qubits // dimension
    num_outputs = count * outcomes if sampling is None else count
    num_states = num_outputs + len(target)
    if _moments_are_cheaper(dimension, k, num_states):
        moment = jax.device_put(moment_operator(target, k, symmetric=True))
        weight = float(spread)
        return lambda angles: _mmd_by_moments(angles, ansatz, k, states, draws(), moment, weight)

    if num_outputs * num_states > _MAX_OVERLAPS:
        raise ValueError(
            f"MMD-{k} of {num_outputs:,} branches of dimension {dimension} passes the limit of "
            '2 GB. Use a lower k, a smaller size=, or loss="wasserstein".'
        )
    arrays = jax.device_put(_Target(target.states.T, target.weights, frame_potential(target, k)))
    return lambda angles: _mmd_by_overlaps(angles, ansatz, k, states, draws(), arrays)


def _moment_rows(dimension: int, k: int) -> int:
    """Return the dimension of the symmetric subspace of k copies."""
    return math.comb(dimension + k - 1, k)


def _moments_are_cheaper(dimension: int, k: int, num_states: int) -> bool:
    """Compare what one output costs: its share of the moment operator, or its overlaps."""
    rows = _moment_rows(dimension, k)
    if rows <= _SMALL_MOMENT_ROWS:
        return True
    return rows <= _MAX_MOMENT_ROWS and rows**2 < num_states * (dimension + _OVERLAP_OVERHEAD)


def _abs_squared(amplitudes: Any) -> Any:
    """Return |amplitudes|^2, in a form whose gradient is defined at 0."""
    return amplitudes.real**2 + amplitudes.imag**2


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
    probabilities = _abs_squared(branches).sum(0) + _PROBABILITY_OFFSET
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


def _moment(states: Any, weights: Any, k: int) -> Any:
    """Return the k-th moment operator, on the symmetric subspace."""
    vectors = states
    for parents, letters, scales in symmetric_steps(len(states), k)[1:]:
        vectors = vectors[parents] * states[letters] * scales[:, None]
    return (vectors * weights) @ vectors.conj().T


def _clumping(outputs: Any, weights: Any, k: int, num_inputs: int) -> Any:
    """Return how far some of the outputs are from Haar, at an order above k that is cheap."""
    dimension = len(outputs)
    higher = range(k + 1, k + _SPREAD_EXTRA_ORDERS + 1)
    cheap = [order for order in higher if _moment_rows(dimension, order) <= _SMALL_MOMENT_ROWS]
    if not cheap:
        return 0.0
    some_outputs = outputs.reshape(dimension, -1, num_inputs)[..., :_SPREAD_STATES]
    some_outputs = some_outputs.reshape(dimension, -1)
    some_weights = weights.reshape(-1, num_inputs)[:, :_SPREAD_STATES].ravel()
    moment = _moment(some_outputs, some_weights / some_weights.sum(), max(cheap))
    haar_frame_potential = 1 / len(moment)
    return _abs_squared(moment).sum() - haar_frame_potential


@partial(jax.jit, static_argnums=(1, 2))
@jax.value_and_grad
def _mmd_by_moments(
    angles: Any, ansatz: Ansatz, k: int, states: Any, draws: Any, target_moment: Any, spread: Any
) -> Any:
    """Return MMD-k as the squared distance of the moment operators, with the penalty added."""
    outputs, weights = _outputs(ansatz, angles, states, draws)
    distance = _abs_squared(_moment(outputs, weights, k) - target_moment).sum()
    return distance + spread * _clumping(outputs, weights, k, states.shape[1])


@partial(jax.jit, static_argnums=(1, 2))
@jax.value_and_grad
def _mmd_by_overlaps(
    angles: Any, ansatz: Ansatz, k: int, states: Any, draws: Any, target: _Target
) -> Any:
    """Return MMD-k as F(outputs, outputs) - 2 F(outputs, target) + F(target, target)."""
    outputs, weights = _outputs(ansatz, angles, states, draws)
    within = weights @ _abs_squared(outputs.conj().T @ outputs) ** k @ weights
    between = weights @ _abs_squared(outputs.conj().T @ target.states) ** k @ target.weights
    return within - 2 * between + target.frame_potential


def _wasserstein(
    angles: FloatArray, ansatz: Ansatz, states: Any, draws: FloatArray | None, target: Ensemble
) -> tuple[float, Any]:
    """Return the Wasserstein distance, which is solved outside JAX, and its gradient."""
    outputs, weights = _compiled_outputs(ansatz, angles, states, draws)
    distance, plan = _optimal_transport(np.asarray(outputs), np.asarray(weights), target)
    return distance, _gradient_along_plan(angles, ansatz, states, draws, plan)


def _optimal_transport(
    outputs: ComplexArray, weights: FloatArray, target: Ensemble
) -> tuple[float, _TransportPlan]:
    """Return the cost of moving the outputs onto the target, and the plan that has it."""
    num_outputs = len(weights)
    # The kernel numbers the outputs first, and the target's states after them.
    kernel = Kernel.of(Ensemble(outputs.T + _AMPLITUDE_OFFSET, normalize=True), target)
    occupied = np.flatnonzero(target.weights)
    all_weights = np.append(weights + _WEIGHT_OFFSET, target.weights)
    best = cheapest(kernel, np.arange(num_outputs), num_outputs + occupied, all_weights)

    # JAX compiles again for each shape, so edges without mass fill every plan to one size.
    padding = (0, num_outputs + len(target) - len(best.mass))
    plan = _TransportPlan(
        rows=np.pad(best.rows, padding),
        partners=target.states[occupied[np.pad(best.columns, padding)]].T,
        mass=np.pad(best.mass, padding),
        prices=best.row_prices,
    )
    return best.value, plan


@partial(jax.jit, static_argnums=1)
@jax.grad
def _gradient_along_plan(
    angles: Any, ansatz: Ansatz, states: Any, draws: Any, plan: _TransportPlan
) -> Any:
    """At the optimum, only the plan's own costs and the prices of the weights move the distance."""
    outputs, weights = _outputs(ansatz, angles, states, draws)
    overlaps = _abs_squared((outputs[:, plan.rows].conj() * plan.partners).sum(0))
    return plan.prices @ weights - plan.mass @ overlaps
