"""Quantum circuit Born machines, trained with a Gaussian kernel's MMD."""

from qswap.born.model import BornMachine, bars_and_stripes, load
from qswap.born.training import train

__all__ = ["BornMachine", "bars_and_stripes", "load", "train"]
