"""Weighted ensembles of quantum states, and the standard families of them."""

from qswap.ensembles.ensemble import Ensemble
from qswap.ensembles.families import (
    basis,
    circular,
    cluster,
    haar,
    hard_pair,
    ising,
    scrooge,
    weyl_orbit,
)
from qswap.ensembles.sectors import sector

__all__ = [
    "Ensemble",
    "basis",
    "circular",
    "cluster",
    "haar",
    "hard_pair",
    "ising",
    "scrooge",
    "sector",
    "weyl_orbit",
]
