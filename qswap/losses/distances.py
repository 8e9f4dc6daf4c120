"""The public losses: their arguments, checked and put in columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qswap._internal.arguments import MAX_K, whole
from qswap.ensembles.ensemble import Ensemble, check_comparable, source_of
from qswap.losses.arrays import jax, jnp
from qswap.losses.moments import abs_squared, target_of
from qswap.losses.transport import Plan, num_edges, optimal_plan


def mmd(states: Any, data: Ensemble, k: int | Sequence[int] = 2, weights: Any = None) -> Any:
    """Return MMD-k from some states to an ensemble, with gradients in the states and their weights.

    It has JAX's own precision, which is 32 bits unless you enable 64.

    Args:
        states: State vectors, one a row, in Qiskit's order of qubits. Each is normalised.
        data: The ensemble to compare with, pure or mixed.
        k: The order; or several, whose distances are added.
        weights: One for each state, which are normalised. By default they are equal.

    Returns:
        A JAX scalar, equal to `qswap.mmd`. It is NaN if a weight is negative, or a zero row has any.

    Raises:
        TypeError: If `data` is no Ensemble, or `states` is one.
        ValueError: If the shapes do not fit, or the overlaps would take over 2 GB.

    Examples:
        >>> import jax
        >>> import jax.numpy as jnp
        >>> data = qs.Ensemble([[1, 0]])
        >>> def loss(angle):
        ...     return qs.losses.mmd(jnp.array([[jnp.cos(angle), jnp.sin(angle)]]), data, k=1)
        >>> print(f"{loss(jnp.pi / 4):.3f}, {jax.grad(loss)(jnp.pi / 4):.3f}")
        1.000, 2.000
    """
    columns, weights = _normalized(states, weights, data)
    orders = tuple(whole("k", each, 1, MAX_K) for each in np.atleast_1d(k))
    whole("The number of orders", len(orders))
    return target_of(data, orders, len(weights)).distance(columns, weights, orders)


def wasserstein(states: Any, data: Ensemble, weights: Any = None) -> Any:
    """Return the Wasserstein distance from some states to an ensemble, with its gradients.

    Each call solves a transport problem on the host, also under `jax.jit`. Where two plans tie, the
    gradient is that of one.

    Args:
        states: State vectors, one a row, in Qiskit's order of qubits. Each is normalised.
        data: The ensemble to compare with, pure or mixed.
        weights: One for each state, which are normalised. By default they are equal.

    Returns:
        A JAX scalar, equal to `qswap.wasserstein`. It is NaN where `mmd` is.

    Raises:
        TypeError: If `data` is no Ensemble, or `states` is one.
        ValueError: If the shapes do not fit.

    Examples:
        >>> print(f"{qs.losses.wasserstein([[1, 0], [1, 1]], qs.Ensemble([[1, 0]])):.2f}")
        0.25
    """
    columns, weights = _normalized(states, weights, data)
    edges = num_edges(len(weights), data)
    shapes = Plan(
        rows=jax.ShapeDtypeStruct((edges,), np.int32),
        partners=jax.ShapeDtypeStruct(
            (edges, *source_of(data).purifications.shape[1:]), columns.dtype
        ),
        mass=jax.ShapeDtypeStruct((edges,), weights.dtype),
        prices=jax.ShapeDtypeStruct(weights.shape, weights.dtype),
    )

    def solve(own_columns: Any, own_weights: Any) -> Plan:
        if not (np.isfinite(own_columns).all() and np.isfinite(own_weights).all()):
            return Plan(
                *(np.zeros(shape.shape, shape.dtype) for shape in shapes)
            )  # The cost is NaN.
        plan = optimal_plan(np.asarray(own_columns), np.asarray(own_weights), data)
        return Plan(*(x.astype(shape.dtype) for x, shape in zip(plan, shapes, strict=True)))

    fixed = jax.lax.stop_gradient((columns, weights))
    plan = jax.pure_callback(solve, shapes, *fixed, vmap_method="sequential")
    return plan.cost(columns, weights - fixed[1])


def _normalized(states: Any, weights: Any, data: Ensemble) -> tuple[Any, Any]:
    check_comparable(data)
    if isinstance(states, Ensemble):
        raise TypeError("states must be an array. For an Ensemble, give its .states and .weights.")
    rows = jnp.asarray(states, complex)
    if rows.ndim != 2 or rows.shape[1] != data.dimension or not len(rows):
        raise ValueError(
            f"states needs a row of {data.dimension} amplitudes for each state, and has shape "
            f"{rows.shape}."
        )
    weights = jnp.ones(len(rows)) if weights is None else jnp.asarray(weights, float)
    if weights.shape != (len(rows),):
        raise ValueError(f"weights needs {len(rows):,} numbers, and has shape {weights.shape}.")
    # Values cannot be refused while JAX compiles, so bad ones give NaN.
    squares = abs_squared(rows).sum(1)
    is_valid = (weights >= 0) & jnp.isfinite(squares) & ((squares > 0) | (weights == 0))
    weights = jnp.where(is_valid, weights, jnp.nan)
    return rows.T * jax.lax.rsqrt(jnp.where(squares > 0, squares, 1)), weights / weights.sum()
