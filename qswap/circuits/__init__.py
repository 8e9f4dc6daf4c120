"""Builders of circuits. Nothing here runs one."""

from qswap.circuits.cliffords import haar_brickwork
from qswap.circuits.swap import state_circuit, swap_test

__all__ = ["haar_brickwork", "state_circuit", "swap_test"]
