"""Pictures of ensembles and results. Each function takes `ax=`, and returns the Axes."""

from qswap.plot.canvas import save
from qswap.plot.chip import tiles
from qswap.plot.clifford import checks, suspects
from qswap.plot.results import convergence, hierarchy, scaling, training, witness
from qswap.plot.states import diffusion, ensembles, expressibility, overlaps, transport

__all__ = [
    "checks",
    "convergence",
    "diffusion",
    "ensembles",
    "expressibility",
    "hierarchy",
    "overlaps",
    "save",
    "scaling",
    "suspects",
    "tiles",
    "training",
    "transport",
    "witness",
]
