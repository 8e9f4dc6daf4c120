"""Builders of circuits. Nothing here runs one."""

from qswap.circuits.swap import state_circuit, swap_test

__all__ = ["state_circuit", "swap_test"]
