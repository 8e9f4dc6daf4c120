"""Tallies as users get them: open to inspection, and to analysis at another k."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qswap._internal.arguments import fraction, whole
from qswap._internal.bits import from_columns
from qswap._internal.storage import PathLike
from qswap.analysis.estimate import Estimate, OverlapEstimate, overlap_estimate, with_raw
from qswap.analysis.grouping import grouped
from qswap.analysis.mmd import mmd_estimate, power_estimate
from qswap.analysis.permutation import permutation_tests
from qswap.analysis.tallies import Tallies
from qswap.analysis.wasserstein import wasserstein_estimate
from qswap.circuits.swap import swap_test
from qswap.ensembles.ensemble import Ensemble
from qswap.exact.balls import Balls
from qswap.formulas import haar_frame_potential
from qswap.swap.requests import Templates
from qswap.verdicts import MAX_ORDERS, DesignVerdict, Hierarchy, TestResult, permutations_for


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

    def mmd(self, k: int = 2, *, diagonal: bool = True) -> Estimate[Self]:
        """Estimate MMD-k from these shots."""
        return with_raw(lambda data: mmd_estimate(data, k, diagonal), self)

    def frame_potential(self, k: int = 2, *, diagonal: bool = True) -> Estimate[Self]:
        """Estimate the first ensemble's k-th frame potential from these shots."""
        name = f"Frame potential {k}"
        return with_raw(lambda data: power_estimate(data, name, {"aa": 1}, k, diagonal), self)

    def haar_distance(self, k: int = 2, *, diagonal: bool = True) -> Estimate[Self]:
        """Estimate the first ensemble's MMD-k to the Haar ensemble from these shots."""
        check_pure(self.a.pure or k == 1)
        if not self.dimension:
            raise ValueError("The distance to Haar needs the states' dimension. Give dimension=.")
        name, shift = f"MMD-{k} to Haar", -haar_frame_potential(self.dimension, k)
        return with_raw(lambda x: power_estimate(x, name, {"aa": 1}, k, diagonal, shift), self)

    def two_sample_test(self, k: int = 2, permutations: int = 999) -> TestResult:
        """Test whether the two ensembles are samples of one, from these shots."""
        return permutation_tests(self, [k], permutations)[0]

    def hierarchy(self, max_k: int = 4, *, samples: bool, alpha: float = 0.05) -> Hierarchy:
        """Find the lowest k that tells the ensembles apart; see `qswap.hierarchy`."""
        orders = range(1, whole("max_k", max_k, 1, MAX_ORDERS) + 1)
        estimates = [self.mmd(k, diagonal=not samples) for k in orders]
        if samples:
            tests = permutation_tests(self, orders, permutations_for(max_k, alpha))
        pvalues = [t.pvalue for t in tests] if samples else [e.pvalue() for e in estimates]
        return Hierarchy.tested([e.value for e in estimates], pvalues, alpha, samples, estimates)

    def design_test(
        self, t: int = 2, tolerance: float | None = None, alpha: float = 0.05
    ) -> DesignVerdict:
        """Say whether the first ensemble is a t-design; see `qswap.estimate_design`."""
        distance, haar = self.haar_distance(t), haar_frame_potential(self.dimension, t)
        tolerance = haar / 20 if tolerance is None else fraction("tolerance", tolerance)
        low, high = distance.interval(1 - fraction("alpha", alpha))
        verdict = True if high <= tolerance else False if low > tolerance / 4 else None
        return DesignVerdict(
            t, verdict, distance.value, distance.value + haar, haar, tolerance, distance
        )

    def wasserstein(self, method: str = "auto") -> Estimate[Self]:
        """Estimate the Wasserstein distance from these shots."""
        return with_raw(lambda data: wasserstein_estimate(data, method), self)

    def grouped(self, first: Balls, second: Balls) -> Self:
        """Return the tallies of random pairs with each ball of states as one label."""
        return grouped(self, [(balls.labels, balls.radius) for balls in (first, second)])

    def overlaps(self) -> OverlapEstimate[Self]:
        """Estimate the overlap of each state of `a` with each of `b`."""
        return overlap_estimate(self)

    def bitstrings(self, i: int, j: int, block: str = "ab") -> BitArray:
        """Return the ancilla's bit in each shot of one pair; for the Bell test, the parity.

        The fast path draws only a pair's counts, and puts them in a seeded random order here.
        """
        tallies = self.uncorrected().block(block)
        pair = tallies.find(*((i, j) if block[:2] == "ab" else sorted((i, j))))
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
        i, j = (
            0 if self.ensembles[s].label_bits else m for s, m in zip(block[:2], (i, j), strict=True)
        )
        written = swap_test(self.ensembles[block[0]], self.ensembles[block[1]], i, j, self.test)
        if self.templates is None:
            return written
        first, second = (
            np.array([m + len(self.ensembles["a"]) * (s == "b")])
            for s, m in zip(block[:2], (i, j), strict=True)
        )
        _, key, request = next(self.templates.requests(first, second, np.ones(1, int)))
        template = self.compiled.get(key, request.circuit)
        return template.assign_parameters([request.values[0, p.index] for p in template.parameters])


def check_pure(pure: bool) -> None:
    """Refuse to compare mixed states with Haar's by SWAP tests."""
    if not pure:
        raise ValueError(
            "For mixed states, the distance to Haar does not follow from the frame potential, so "
            "SWAP tests cannot give it. Use haar_distance, or estimate_frame_potential."
        )


def load_tallies(path: PathLike) -> SwapData:
    """Read tallies that `estimate.data.save(path)` wrote."""
    return SwapData.load(path)
