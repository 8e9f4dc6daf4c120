"""The distances as losses that JAX can differentiate and compile."""

from qswap.losses.distances import mmd, wasserstein

__all__ = ["mmd", "wasserstein"]
