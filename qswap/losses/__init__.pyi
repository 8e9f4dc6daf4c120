from .distances import mmd, wasserstein

__all__ = ["mmd", "wasserstein"]
