"""Estimates from single copies: n qubits a circuit."""

from qswap.tomography.classical import classical_mmd
from qswap.tomography.shadows import estimate_mmd, reconstruct

__all__ = ["classical_mmd", "estimate_mmd", "reconstruct"]
