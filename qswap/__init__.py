"""Distances between ensembles of quantum states, from SWAP-test circuits on Qiskit."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so `import qswap` and `qswap --help` are instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
