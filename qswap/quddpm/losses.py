"""The distance from a step's output to its target, with its gradient in the step's angles."""

import math
from functools import partial
from typing import Any

import numpy as np

from qswap._internal.arguments import ComplexArray, FloatArray
from qswap.ensembles.ensemble import Ensemble
from qswap.exact.moments import frame_potential, moment_operator, symmetric_steps
from qswap.exact.overlaps import Kernel
from qswap.exact.transport import cheapest
from qswap.variational.ansatz import Ansatz
from qswap.variational.optimize import Objective, jax

jnp = jax.numpy
_SPREAD_STATES = 300


def _outputs(ansatz: Ansatz, angles: Any, states: Any, draws: Any) -> tuple[Any, Any]:
    """Return the output states, one a column, and their weights, for input states in columns.

    Every ancilla outcome is kept with its Born weight, unless uniform `draws` pick one for each.
    """
    d, count = states.shape
    isometry = ansatz.columns(angles, d, jnp, jax.lax.scan).reshape(-1, d, d)
    branches = isometry.swapaxes(0, 1) @ states
    chances = (branches.real**2 + branches.imag**2).sum(0) + 1e-30
    weights = chances
    if draws is not None:
        picks = (jnp.cumsum(chances, 0)[:-1] < draws).sum(0)
        branches, chances = branches[:, picks, jnp.arange(count)], chances[picks, jnp.arange(count)]
        weights = chances / jax.lax.stop_gradient(chances)  # 1, with its probability's gradient.
    return (branches * jax.lax.rsqrt(chances)).reshape(d, -1), (weights / weights.sum()).ravel()


def _square(x: Any) -> Any:
    return x.real**2 + x.imag**2


def _moment(outputs: Any, weights: Any, k: int) -> Any:
    vectors = outputs
    for parents, letters, scales in symmetric_steps(len(outputs), k)[1:]:
        vectors = vectors[parents] * outputs[letters] * scales[:, None]
    return (vectors * weights) @ vectors.conj().T


def _clumping(outputs: Any, weights: Any, k: int, count: int) -> Any:
    """Return how far some of the outputs are from Haar, at an order above k that is cheap."""
    d = len(outputs)
    orders = [order for order in range(k + 1, k + 5) if math.comb(d + order - 1, order) <= 20]
    if not orders:
        return 0.0
    some = outputs.reshape(d, -1, count)[..., :_SPREAD_STATES].reshape(d, -1)
    shares = weights.reshape(-1, count)[:, :_SPREAD_STATES].ravel()
    moment = _moment(some, shares / shares.sum(), orders[-1])
    return _square(moment).sum() - 1 / len(moment)


@partial(jax.jit, static_argnums=(1, 2))
@jax.value_and_grad
def _by_moments(
    angles: Any, ansatz: Ansatz, k: int, states: Any, draws: Any, target: Any, spread: Any
) -> Any:
    outputs, weights = _outputs(ansatz, angles, states, draws)
    distance = _square(_moment(outputs, weights, k) - target).sum()
    return distance + spread * _clumping(outputs, weights, k, states.shape[1])


@partial(jax.jit, static_argnums=(1, 2))
@jax.value_and_grad
def _by_overlaps(angles: Any, ansatz: Ansatz, k: int, states: Any, draws: Any, target: Any) -> Any:
    outputs, weights = _outputs(ansatz, angles, states, draws)
    others, other_weights, own = target
    within = weights @ _square(outputs.conj().T @ outputs) ** k @ weights
    return within - 2 * weights @ _square(outputs.conj().T @ others) ** k @ other_weights + own


@partial(jax.jit, static_argnums=1)
@jax.grad
def _along_plan(angles: Any, ansatz: Ansatz, states: Any, draws: Any, plan: Any) -> Any:
    """At the optimum, only the plan's own costs and the prices of the weights move the distance."""
    outputs, weights = _outputs(ansatz, angles, states, draws)
    rows, partners, mass, prices = plan
    return prices @ weights - mass @ _square((outputs[:, rows].conj() * partners).sum(0))


_forward = jax.jit(_outputs, static_argnums=0)


def objective(
    ansatz: Ansatz,
    inputs: ComplexArray,
    target: Ensemble,
    k: int | None,
    sampling: np.random.Generator | None = None,
    spread: float = 0.0,
) -> Objective:
    """Return MMD-k as a function of the angles; the Wasserstein distance if k is None.

    Args:
        sampling: draws one outcome for each state at each call, instead of keeping them all.
        spread: the weight of a penalty on outputs that clump, which MMD-k alone cannot see.
    """
    (count, d), states = inputs.shape, jax.device_put(inputs.T)

    def draws() -> Any:
        return sampling.random(count) if sampling else None

    def wasserstein(angles: FloatArray) -> tuple[float, Any]:
        drawn = draws()
        outputs, weights = map(np.asarray, _forward(ansatz, angles, states, drawn))
        size, kernel = len(weights), Kernel.of(Ensemble(outputs.T + 1e-20, normalize=True), target)
        columns = size + np.flatnonzero(target.weights)
        best = cheapest(
            kernel, np.arange(size), columns, np.append(weights + 1e-14, target.weights)
        )
        # One size of plan needs one compilation.
        pad = partial(np.pad, pad_width=(0, size + len(target) - len(best.mass)))
        partners = target.states[columns[pad(best.columns)] - size].T
        plan = pad(best.rows), partners, pad(best.mass), best.row_prices
        return best.value, _along_plan(angles, ansatz, states, drawn, plan)

    if k is None:
        return wasserstein
    outputs = count * (1 if sampling else 2**ansatz.num_qubits // d)
    side = math.comb(d + k - 1, k)
    if side <= 20 or (side**2 < (outputs + len(target)) * (d + 15) and side <= 2048):
        moment = jax.device_put(moment_operator(target, k, symmetric=True))
        return lambda angles: _by_moments(angles, ansatz, k, states, draws(), moment, float(spread))
    if outputs * (outputs + len(target)) > 2**26:
        raise ValueError(
            f"MMD-{k} of {outputs:,} branches of dimension {d} passes the limit of 2 GB. "
            'Use a lower k, a smaller size=, or loss="wasserstein".'
        )
    others = jax.device_put((target.states.T, target.weights, frame_potential(target, k)))
    return lambda angles: _by_overlaps(angles, ansatz, k, states, draws(), others)
