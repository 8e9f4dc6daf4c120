"""Shots drawn from exact overlaps, for rehearsals and wide states. No circuit runs."""

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.ensembles.ensemble import Ensemble
from qswap.ensembles.sources import Source
from qswap.exact.overlaps import kernel_of
from qswap.execution.fast import SPARSE_SHARE, FastPath
from qswap.hardware.machine import Machine
from qswap.planning.plans import Settings
from qswap.schemes.copy_outcomes import exact_outcomes

ANALYTIC = "analytic"


class Analytic(FastPath):
    """What `backend="analytic"` stands for. Its shots are distributed as an ideal device's are."""

    machine = Machine(ANALYTIC, paid=False, noisy=False)
    identity = ANALYTIC
    notes = ("No circuit ran: these shots were drawn from exact overlaps.",)

    def chances(self, a: Ensemble, b: Ensemble, rows: IntArray, columns: IntArray) -> FloatArray:
        """Return the chance that the ancilla would read 0, for each pair (rows[e], columns[e])."""
        kernel = kernel_of(a, b)
        if len(rows) < SPARSE_SHARE * len(a) * len(b):
            overlaps = kernel.pairs(rows, len(a) + columns)
        else:
            overlaps = kernel.block(slice(len(a)), slice(len(a), None))[rows, columns]
        return (1 + overlaps.clip(0, 1)) / 2

    def outcomes(self, source: Source, settings: Settings, rng: np.random.Generator) -> IntArray:
        """Draw single copies by Born's rule."""
        return exact_outcomes(source, settings, rng)

    def seconds(self, plan: object, a: Ensemble, b: Ensemble) -> float:
        """Return 0: nothing is quicker to advise."""
        return 0.0
