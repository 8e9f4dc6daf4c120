"""Tallies as users get them: open to inspection, and to analysis at another k."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from qswap._internal.arguments import MAX_K, whole
from qswap._internal.storage import PathLike
from qswap.analysis.estimate import Estimate, with_raw
from qswap.analysis.grouping import grouped
from qswap.analysis.mmd import frame_potential_estimate, mmd_estimate
from qswap.analysis.overlaps import OverlapEstimate, overlap_estimate
from qswap.analysis.parts import witness_estimate
from qswap.analysis.permutation import permutation_tests
from qswap.analysis.tallies import Tallies, unread_references
from qswap.analysis.tally_files import save_tallies
from qswap.analysis.wasserstein import wasserstein_estimate
from qswap.exact.balls import Balls
from qswap.formulas import haar_frame_potential
from qswap.planning.plans import Pairing
from qswap.schemes.verdicts import design_verdict, hierarchy_of
from qswap.verdicts import (
    MAX_ORDERS,
    DesignVerdict,
    Hierarchy,
    TestResult,
)
from qswap.witnesses import Witness

if TYPE_CHECKING:  # Saved tallies are analysed without importing Qiskit.
    from qiskit import QuantumCircuit
    from qiskit.primitives import BitArray

    from qswap.schemes.pairs import PairScheme


@dataclass(frozen=True, eq=False, repr=False)
class SwapData(Tallies):
    """The outcomes of SWAP tests. They add with `+`, and refuse any use that would bias.

    Attributes:
        a: What is known of the first ensemble: `.weights`, `.labels`, and whether it is `.pure`.
        b: The same for the second.
        dimension: The states' dimension; 0 if it is not known.
        blocks: For some of "ab", "aa" and "bb", the arrays `.rows`, `.columns`, `.shots` and
            `.zeros` of the pairs that were measured, and the `.design` that chose them. Tests
            against references are in "ar" and "br".
        test: The scheme's name, such as "cswap".
        pricing: For each transport plan that was measured afresh, a block of its cells.
        calibration: The tests of known overlaps that correct noise; None if none do.
        scheme: What built the circuits; None once the tallies were saved.
        compiled: Each template as the backend got it.
        routed: For each that was twirled, the circuit that its twirls stand for.
        by_round: Where there are several rounds or runs, each one with its own calibration.
        mixes_tiles: Whether they are a sum of runs that had different tiles.
        piloted: Whether the first round was a pilot.
        source: What produced the shots.
        runs: Numbers that identify the shots, so that none is added twice.
        rounds: The shots that each round took.
        other_shots: Shots that were spent and that no estimate reads.
        notes: What a reader of any estimate from these shots should know.
        tiles: Where tests ran side by side, with the gain that each tile measured.
        folder: The run folder, if there is one.

    Examples:
        >>> a, b = qs.ensembles.cluster(20, rng=1), qs.ensembles.circular(20, rng=2)
        >>> data = qs.estimate_mmd(a, b, k=1, shots=50_000, max_k=3, rng=3).data
        >>> abs(data.mmd(k=3).value - qs.mmd(a, b, k=3)) < 0.05
        True
    """

    scheme: PairScheme | None = None
    compiled: Mapping[tuple[int, ...], QuantumCircuit] = field(default_factory=dict)
    routed: Mapping[tuple[int, ...], QuantumCircuit] = field(default_factory=dict)

    def mmd(self, k: int = 2, *, diagonal: bool = True, method: str = "auto") -> Estimate[Self]:
        """Estimate MMD-k from these shots.

        Args:
            k: The order.
            diagonal: False leaves out each state's overlap with itself, as suits samples.
            method: "u-statistic" reads the tests among the states, and "references" those against
                known states. "auto" reads the latter, if there are any that serve.

        Returns:
            The unbiased estimate.

        Raises:
            ValueError: If a block is missing, pairs have under k shots, or rounds chose them.
            NoiseError: If the device cannot tell identical from orthogonal states.
        """
        return with_raw(lambda data: mmd_estimate(data, k, diagonal, method), self)

    def frame_potential(
        self, k: int = 2, *, diagonal: bool = True, method: str = "auto"
    ) -> Estimate[Self]:
        """Estimate the first ensemble's k-th frame potential from these shots.

        Args:
            k: The order.
            diagonal: False leaves out each state's overlap with itself, as suits samples.
            method: "u-statistic" reads the tests among the states, and "references" those against
                known states. "auto" reads the latter, if there are any that serve.

        Returns:
            The unbiased estimate.

        Raises:
            ValueError: If block "aa" is missing, or its pairs have under k shots.
        """
        name = f"Frame potential {k}"
        return with_raw(
            lambda data: frame_potential_estimate(data, name, k, diagonal, method), self
        )

    def haar_distance(
        self, k: int = 2, *, diagonal: bool = True, method: str = "auto"
    ) -> Estimate[Self]:
        """Estimate the first ensemble's MMD-k to the Haar ensemble from these shots.

        Args:
            k: The order.
            diagonal: False leaves out each state's overlap with itself, as suits samples.
            method: "u-statistic" reads the tests among the states, and "references" those against
                known states. "auto" reads the latter, if there are any that serve.

        Returns:
            The unbiased estimate of its frame potential, less Haar's.

        Raises:
            ValueError: If the states are mixed, or their dimension is not known.
        """
        check_pure(self.a.pure or k == 1)
        if not self.dimension:
            raise ValueError("The distance to Haar needs the states' dimension. Give dimension=.")
        haar = haar_frame_potential(self.dimension, k)
        name = f"MMD-{k} to Haar"
        return with_raw(
            lambda data: frame_potential_estimate(data, name, k, diagonal, method, -haar), self
        )

    def witness(self, k: int = 2) -> Witness:
        """Estimate from these shots each state's part in MMD-k.

        Args:
            k: The order.

        Returns:
            The parts in the order of `labels`, with their standard errors.

        Raises:
            ValueError: If a block is missing, pairs have under k shots, or rounds chose them.
        """
        return witness_estimate(self, whole("k", k, 1, MAX_K))

    def two_sample_test(self, k: int = 2, permutations: int = 999) -> TestResult:
        """Test from these shots whether the two ensembles are samples of one.

        Args:
            k: The order of the MMD that is the statistic.
            permutations: How many times the pooled states are relabelled at random.

        Returns:
            The statistic and its p-value.

        Raises:
            ValueError: If the weights are unequal or unknown, or no pair has k shots.
        """
        return permutation_tests(self, [k], permutations)[0]

    def hierarchy(self, max_k: int = 4, *, samples: bool, alpha: float = 0.05) -> Hierarchy:
        """Find from these shots the lowest k that tells the ensembles apart.

        Args:
            max_k: The highest order to try.
            samples: True if the states are samples, and the question is about what they came
                from; False if they are the ensembles themselves.
            alpha: The chance allowed for a false difference at any order.

        Returns:
            That k, with each order's estimate and p-value.

        Raises:
            ValueError: If pairs have under `max_k` shots.
        """
        orders = range(1, whole("max_k", max_k, 1, MAX_ORDERS) + 1)
        estimates = [self.mmd(k, diagonal=not samples) for k in orders]
        return hierarchy_of(estimates, samples, alpha, partial(permutation_tests, self, orders))

    def design_test(
        self,
        t: int = 2,
        tolerance: float | None = None,
        alpha: float = 0.05,
        *,
        samples: bool = False,
    ) -> DesignVerdict:
        """Say from these shots whether the first ensemble is a t-design.

        Args:
            t: The order of the design.
            tolerance: The excess over Haar's frame potential to allow; by default none.
            alpha: One less the level of the interval that decides.
            samples: Whether the states are a sample, and the question is about what they came from.

        Returns:
            Yes, no or neither, as for `estimate_design`.

        Raises:
            ValueError: If the states are mixed, or their dimension is not known.
        """
        distance = self.haar_distance(t, diagonal=not samples)
        return design_verdict(distance, self.a, self.dimension, t, tolerance, alpha, samples)

    def wasserstein(self, method: str = "auto") -> Estimate[Self]:
        """Estimate the Wasserstein distance from these shots.

        Args:
            method: "auto", or "plugin" for the paper's estimator, which is biased low.

        Returns:
            The estimate, with an interval that includes its bias, and a transport plan.

        Raises:
            ValueError: If block "ab" is missing, or "plugin" lacks a shot of some pair.
        """
        estimate = with_raw(lambda data: wasserstein_estimate(data, method), self)
        return replace(estimate, notes=estimate.notes + unread_references(self))

    def grouped(self, first: Balls, second: Balls) -> Self:
        """Treat each ball of close states as one label.

        Args:
            first: The balls of the first ensemble, from `find_balls`.
            second: Those of the second.

        Returns:
            Tallies whose MMD-k has the balls' bias in its interval.

        Raises:
            ValueError: If the pairs were not met at random.
        """
        return grouped(self, first, second)

    def overlaps(self) -> OverlapEstimate[Self]:
        """Estimate the overlap of each state of `a` with each of `b`.

        Returns:
            The matrix, with its rows and columns in the order of `labels`.

        Raises:
            ValueError: If some pair was not measured.
        """
        return overlap_estimate(self)

    def bitstrings(self, i: int, j: int, block: str = "ab") -> BitArray:
        """Give the outcomes of one pair. The fast path draws only counts, which this shuffles.

        Args:
            i: The first state's index.
            j: The second state's.
            block: Whose states they are: "ab", "aa" or "bb"; or "ar" or "br" for references.

        Returns:
            The ancilla's bit in each shot; for the Bell test, the parity.

        Raises:
            ValueError: If the pair was not measured.
        """
        from qswap._internal.bits import from_columns

        block = self.across if block == Pairing.AB else block
        counts = self.block(block).raw
        if Pairing(block).within:
            i, j = sorted((i, j))
        pair = counts.find(i, j)
        start = counts.shots[:pair].sum()
        shots = counts.shots[pair]
        if counts.bits is not None:
            return from_columns(counts.bits[start : start + shots, None])
        bits = np.arange(shots) >= counts.zeros[pair]
        np.random.default_rng([*self.runs, *block.encode(), pair]).shuffle(bits)
        return from_columns(bits[:, None])

    def circuit(self, i: int, j: int, block: str = "ab") -> QuantumCircuit:
        """Give the SWAP test of one pair.

        Args:
            i: The first state's index.
            j: The second state's.
            block: Whose states they are: "ab", "aa" or "bb"; or "ar" or "br" for references.

        Returns:
            The circuit as it was compiled for the backend, alone and without a twirl.

        Raises:
            ValueError: If the tallies come from a file or from records, which hold no states.
        """
        if self.scheme is None:
            raise ValueError("Saved tallies hold no states. Use qswap.swap_test(a, b, i, j).")
        block = self.across if block == Pairing.AB else block
        self.block(block)
        return self.scheme.circuit(Pairing(block), i, j, self)

    def save(self, path: PathLike) -> None:
        """Write the tallies, for `load_tallies`.

        Args:
            path: The .npz file.

        Raises:
            OSError: If it cannot be written.
        """
        save_tallies(self, path)


def check_pure(pure: bool) -> None:
    """Refuse to compare mixed states with Haar's by SWAP tests."""
    if not pure:
        raise ValueError(
            "For mixed states, the distance to Haar does not follow from the frame potential, so "
            "SWAP tests cannot give it. Use "
            'haar_distance, estimate_frame_potential, or test="shadow".'
        )
