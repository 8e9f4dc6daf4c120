"""JAX, and what the losses share. In this package states are columns, and `Any` is a JAX array."""

from typing import Any

from qswap._internal.arguments import extra

with extra("train", "Losses and trainable models"):
    import jax

jnp = jax.numpy


def double_precision() -> Any:
    """Return a context in which JAX has 64 bits; the user's own setting stays as it is."""
    return jax.enable_x64(True)


def abs_squared(amplitudes: Any) -> Any:
    """Return |amplitudes|^2, in a form whose gradient is defined at 0."""
    return amplitudes.real**2 + amplitudes.imag**2
