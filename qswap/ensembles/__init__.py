"""Weighted ensembles of quantum states, and the standard families of them."""

from qswap.ensembles.ensemble import Ensemble
from qswap.ensembles.families import basis, circular, cluster, haar, hard_pair, ising, weyl_orbit

__all__ = ["Ensemble", "basis", "circular", "cluster", "haar", "hard_pair", "ising", "weyl_orbit"]
