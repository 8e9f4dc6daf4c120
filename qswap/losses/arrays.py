"""JAX, which is loaded only when something needs it."""

from typing import Any

from qswap._internal.arguments import extra

with extra("train", "Losses and trainable models"):
    import jax

jnp = jax.numpy


def double_precision() -> Any:
    """Return a context in which JAX has 64 bits; the user's own setting stays as it is."""
    return jax.enable_x64(True)
