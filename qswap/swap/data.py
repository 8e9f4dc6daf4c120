"""Tallies as users get them: open to inspection, and to analysis at another k."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qswap.circuits.swap import swap_test
from qswap.ensembles.ensemble import Ensemble
from qswap.estimators.estimate import Estimate, OverlapEstimate, overlap_estimate, with_raw
from qswap.estimators.mmd import mmd_estimate
from qswap.estimators.tallies import Tallies
from qswap.estimators.wasserstein import plugin_estimate
from qswap.execution.bits import from_columns
from qswap.storage import PathLike
from qswap.swap.requests import Templates


@dataclass(frozen=True, eq=False, repr=False)
class SwapData(Tallies):
    """The tallies of a run. They add with `+`, and `save` and `load_tallies` store them.

    Attributes:
        compiled: each template as the backend got it, by its two skeletons.
        folder: the run folder, if there is one.
    """

    ensembles: Mapping[str, Ensemble] | None = None
    templates: Templates | None = None
    compiled: Mapping[tuple[int, int], QuantumCircuit] = field(default_factory=dict)
    folder: Path | None = None

    def mmd(self, k: int = 2) -> Estimate[Self]:
        """Estimate MMD-k from these shots."""
        return with_raw(lambda data: mmd_estimate(data, k), self)

    def wasserstein(self) -> Estimate[Self]:
        """Estimate the Wasserstein distance from these shots."""
        return with_raw(plugin_estimate, self)

    def overlaps(self) -> OverlapEstimate[Self]:
        """Estimate the overlap of each state of `a` with each of `b`."""
        return overlap_estimate(self)

    def bitstrings(self, i: int, j: int, block: str = "ab") -> BitArray:
        """Return the ancilla's bit in each shot of one pair; for the Bell test, the parity.

        The fast path draws only a pair's counts, and puts them in a seeded random order here.
        """
        tallies = self.block(block)
        pair = tallies.find(*((i, j) if block == "ab" else sorted((i, j))))
        start, shots = tallies.shots[:pair].sum(), tallies.shots[pair]
        if tallies.bits is not None:
            return from_columns(tallies.bits[start : start + shots, None])
        bits = np.arange(shots) >= tallies.zeros[pair]
        np.random.default_rng([*self.runs, *block.encode(), pair]).shuffle(bits)
        return from_columns(bits[:, None])

    def circuit(self, i: int, j: int, block: str = "ab") -> QuantumCircuit:
        """Return the SWAP test of one pair, as the backend got it."""
        if self.ensembles is None:
            raise ValueError("Saved tallies hold no states. Use qswap.swap_test(a, b, i, j).")
        self.block(block)
        written = swap_test(self.ensembles[block[0]], self.ensembles[block[1]], i, j, self.test)
        if self.templates is None:
            return written
        first, second = (
            np.array([m + len(self.a.weights) * (s == "b")])
            for s, m in zip(block, (i, j), strict=True)
        )
        _, key, request = next(self.templates.requests(first, second, np.ones(1, int)))
        template = self.compiled.get(key, request.circuit)
        return template.assign_parameters([request.values[0, p.index] for p in template.parameters])


def load_tallies(path: PathLike) -> SwapData:
    """Read tallies that `estimate.data.save(path)` wrote."""
    return SwapData.load(path)
