"""Tasks that average a power of the overlap: MMD-k, frame potentials, and their verdicts."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from qswap.analysis.blocks import Block
from qswap.analysis.estimate import Estimate
from qswap.analysis.grouping import UNLIKE_CIRCUITS, grouped
from qswap.analysis.tallies import Tallies, refuse_unlabelled
from qswap.ensembles.ensemble import Ensemble
from qswap.exact.balls import Balls, find_balls
from qswap.execution.task import Result
from qswap.planning import designs
from qswap.planning.budget import Conditions
from qswap.planning.plans import Pairing, PairPlan, Pairs
from qswap.planning.population import Population
from qswap.planning.repeats import check_repeats
from qswap.planning.subsamples import subsampled
from qswap.schemes.pairs import PairScheme
from qswap.schemes.swap_data import SwapData
from qswap.tasks import measured_labels
from qswap.tasks.budgeted import BudgetedTask
from qswap.verdicts import DesignVerdict, Hierarchy, TestResult, check_samples


@dataclass(frozen=True, eq=False, kw_only=True)
class PowerTask(BudgetedTask[Result]):
    """Measures all three blocks of two ensembles, or the one block of one."""

    a: Ensemble

    @property
    @abstractmethod
    def highest_order(self) -> int:
        """The highest power of the overlap that the shots must serve."""

    @property
    def pairings(self) -> tuple[Pairing, ...]:
        """The blocks to measure."""
        return tuple(Pairing) if len(self.inputs) > 1 else (Pairing.AA,)

    @cached_property
    def balls(self) -> tuple[Balls, Balls] | None:
        """The balls of close states that each count as one label, if there are any."""
        return None

    def start(self, scheme: PairScheme, conditions: Conditions) -> SwapData:
        """Return empty tallies, unless the labels could never give the answer."""
        data = super().start(scheme, conditions)
        k = self.highest_order
        if k > 1:
            refuse_unlabelled(f"k = {k}", data.a, data.b)
        if k > 1 and self.has_measured_labels:
            shots = self.for_data(self.shots, conditions)
            measured_labels.check_powers(self.pair, self.pairings, k, shots)
        return data

    def least_stage(self, data: SwapData) -> int:
        """Return the fewest shots with which each block gives an estimate."""
        if self.balls:
            return 0
        k = self.highest_order
        return designs.least_budget(*self.circuit_sides, self.pairings, k, self.real_access)

    def pairs(
        self, data: SwapData, conditions: Conditions, shots: int, rng: np.random.Generator
    ) -> PairPlan:
        """Share the shots among the blocks."""
        a, b = self.circuit_sides
        if self.balls:  # Two states of one ball are no longer known to be the same.
            a, b = replace(a, pure=False), replace(b, pure=False)
        k = self.highest_order
        grain = self.grain(data, conditions, shots)
        plan = designs.power_pairs(a, b, self.pairings, k, shots, self.real_access, grain, rng)
        if self.real_access == "chosen":
            return plan
        if self.states_are_chosen and shots > self.shots // 2:
            self._check_repeats(Tallies(a, b, 0, {}), plan.blocks)
        return replace(plan, least_shots=self.least_random_shots)

    def _check_repeats(self, empty: Tallies, blocks: Mapping[Pairing, Pairs]) -> None:
        """Refuse random pairs that would spend most of the budget, and give no estimate."""
        counts = {pairing: Block.of(pairs, pairs.shots) for pairing, pairs in blocks.items()}
        ahead = replace(empty, blocks=counts)
        if self.balls:
            ahead = grouped(ahead, *self.balls)
        for pairing, block in ahead.blocks.items():
            population = Population.of(pairing, ahead.a, ahead.b)
            check_repeats(population, block, self.highest_order, self.shots)

    def check_known_labels(self) -> None:
        """Refuse to test samples whose states or weights a run would have to find out."""
        if self.counts_weights or not self.states_are_chosen:
            raise ValueError(
                "A test of samples needs one known label for each state, and known weights."
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class FramePotentialTask(PowerTask[Estimate[SwapData]]):
    """See `estimate_frame_potential`."""

    function = "estimate_frame_potential"
    k: int
    max_k: int | None
    diagonal: bool

    @property
    def highest_order(self) -> int:
        """The highest power of the overlap that the shots must serve."""
        return self.max_k or self.k

    def start(self, scheme: PairScheme, conditions: Conditions) -> SwapData:
        """Return empty tallies, unless leaving out the diagonal would leave nothing."""
        data = super().start(scheme, conditions)
        if not self.diagonal:
            check_samples(data.a.weights, data.b.weights, equal=False)
        return data

    def estimate(self, data: SwapData) -> Estimate[SwapData]:
        """Return the frame potential."""
        return data.frame_potential(self.k, diagonal=self.diagonal)


@dataclass(frozen=True, eq=False, kw_only=True)
class HaarDistanceTask(FramePotentialTask):
    """See `estimate_haar_distance`."""

    function = "estimate_haar_distance"

    def estimate(self, data: SwapData) -> Estimate[SwapData]:
        """Return the frame potential, less Haar's."""
        return data.haar_distance(self.k, diagonal=self.diagonal)


@dataclass(frozen=True, eq=False, kw_only=True)
class MmdTask(FramePotentialTask):
    """See `estimate_mmd`. MMD is two frame potentials, less twice their cross term."""

    function = "estimate_mmd"
    b: Ensemble
    groups: Any

    @cached_property
    def balls(self) -> tuple[Balls, Balls] | None:
        """The balls that `groups` asks for."""
        if self.groups is None:
            return None
        if self.access == "chosen" or not self.states_are_chosen:
            raise ValueError(
                'groups is for access="random". Chosen pairs need no more shots as N grows.'
            )
        if not self.diagonal:
            raise ValueError(
                "Grouping loses the diagonal, so groups and diagonal=False do not combine."
            )
        if isinstance(self.groups, float):
            return find_balls(self.a, self.groups), find_balls(self.b, self.groups)
        first, second = self.groups
        return find_balls(self.a, labels=first), find_balls(self.b, labels=second)

    def start(self, scheme: PairScheme, conditions: Conditions) -> SwapData:
        """Return empty tallies, unless a ball would mix circuits of unlike noise."""
        unlike = any(len(source.preparations) > 1 for source in scheme.sources)
        if self.balls and scheme.correcting and unlike:
            raise ValueError(UNLIKE_CIRCUITS)
        return super().start(scheme, conditions)

    def estimate(self, data: SwapData) -> Estimate[SwapData]:
        """Return MMD-k."""
        if self.balls:
            data = data.grouped(*self.balls)
        return data.mmd(self.k, diagonal=self.diagonal)


@dataclass(frozen=True, eq=False, kw_only=True)
class DesignTask(PowerTask[DesignVerdict]):
    """See `estimate_design`."""

    function = "estimate_design"
    t: int
    tolerance: float | None
    samples: bool = False

    def __post_init__(self) -> None:
        if self.samples:
            check_samples(self.a.weights, equal=False)

    @property
    def highest_order(self) -> int:
        """The order of the design."""
        return self.t

    def estimate(self, data: SwapData) -> DesignVerdict:
        """Return the verdict."""
        return data.design_test(self.t, self.tolerance, samples=self.samples)

    def estimates(self, data: SwapData) -> list[Estimate[SwapData]]:
        """List the distance that decides."""
        return [data.haar_distance(self.t, diagonal=not self.samples)]


@dataclass(frozen=True, eq=False, kw_only=True)
class RelabellingTask(PowerTask[Result]):
    """Plans for a test that relabels two samples, so that it can use every shot."""

    b: Ensemble

    @property
    def relabels(self) -> bool:
        """Whether the states are samples, which the test pools and relabels."""
        return True

    def pairs(
        self, data: SwapData, conditions: Conditions, shots: int, rng: np.random.Generator
    ) -> PairPlan:
        """Share the shots evenly among the pairs of those pooled states that are worth shots."""
        if not self.relabels:
            return super().pairs(data, conditions, shots, rng)
        sides = subsampled(data.a, data.b, self.highest_order, shots, rng)
        a, b = (
            replace(own, weights=side.weights)
            for own, side in zip(self.circuit_sides, sides, strict=True)
        )
        grain = self.grain(data, conditions, shots)
        plan = designs.power_pairs(
            a, b, self.pairings, self.highest_order, shots, self.access, grain, rng, pooled=True
        )
        if self.access != "chosen":
            self._check_repeats(Tallies(a, b, 0, {}), plan.blocks)
        return replace(plan, sides=sides)

    def result(self, data: SwapData) -> Result:
        """Return the answer, with a note on any states that were left out."""
        notes = [
            f"Only {np.count_nonzero(side.weights):,} of the {len(side.weights):,} states of "
            f"{name}, picked at random, were measured. Estimates from these tallies are for those."
            for name, side in (("a", data.a), ("b", data.b))
            if self.relabels and not side.weights.all()
        ]
        return super().result(replace(data, notes=(*data.notes, *notes)))


@dataclass(frozen=True, eq=False, kw_only=True)
class HierarchyTask(RelabellingTask[Hierarchy]):
    """See `estimate_hierarchy`."""

    function = "estimate_hierarchy"
    max_k: int
    samples: bool
    alpha: float

    def __post_init__(self) -> None:
        if self.samples:
            self.check_known_labels()
            check_samples(self.a.weights, self.b.weights)

    @property
    def relabels(self) -> bool:
        """Whether the states are samples."""
        return self.samples

    @property
    def highest_order(self) -> int:
        """The highest order to try."""
        return self.max_k

    def estimate(self, data: SwapData) -> Hierarchy:
        """Return the lowest order that tells the ensembles apart."""
        return data.hierarchy(self.max_k, samples=self.samples, alpha=self.alpha)

    def estimates(self, data: SwapData) -> list[Estimate[SwapData]]:
        """List MMD at each order."""
        return [data.mmd(k, diagonal=not self.samples) for k in range(1, self.max_k + 1)]


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoSampleTask(RelabellingTask[TestResult]):
    """See `estimate_two_sample`."""

    function = "estimate_two_sample"
    k: int

    def __post_init__(self) -> None:
        self.check_known_labels()
        check_samples(self.a.weights, self.b.weights)

    @property
    def highest_order(self) -> int:
        """The order of the statistic."""
        return self.k

    def estimate(self, data: SwapData) -> TestResult:
        """Return the permutation test."""
        return data.two_sample_test(self.k)

    def estimates(self, data: SwapData) -> list[Estimate[SwapData]]:
        """List nothing: the answer is a p-value."""
        return []
