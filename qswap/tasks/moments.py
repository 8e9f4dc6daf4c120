"""Tasks that average a power of the overlap: MMD-k, frame potentials, and their verdicts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from qswap.analysis.estimate import Estimate
from qswap.analysis.grouping import UNLIKE_CIRCUITS
from qswap.analysis.pilot import Choice, Question
from qswap.analysis.tallies import Tallies
from qswap.ensembles.ensemble import Ensemble
from qswap.exact.balls import Balls, find_balls
from qswap.planning import designs
from qswap.planning.budget import Conditions
from qswap.planning.plans import PairPlan
from qswap.planning.references import Selection, shots_a_side
from qswap.planning.subsamples import subsampled
from qswap.schemes.pairs import PairScheme
from qswap.schemes.swap_data import SwapData
from qswap.tasks.powers import PowerTask
from qswap.verdicts import DesignVerdict, Hierarchy, TestResult, check_samples
from qswap.witnesses import Witness

# A test by references thins every state to the fewest shots. If one sample is more than this many
# times the other, a subsample of it does better.
_MOST_IMBALANCE = 2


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

    @property
    def order(self) -> int:
        """The order that is asked for."""
        return self.k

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
class WitnessTask(PowerTask[Witness]):
    """See `estimate_witness`."""

    function = "estimate_witness"
    b: Ensemble
    k: int

    @property
    def highest_order(self) -> int:
        """The order of the MMD."""
        return self.k

    def question(self, data: SwapData, shots: int) -> Question:
        """Allow only designs in which every state has its shots."""
        question = super().question(data, shots)
        may_use_references = question.may_use_references and not any(
            Selection.of(side, data.dimension, self.k, shots_a_side(shots, 2)).drawn
            for side in question.sides
        )
        return replace(question, may_use_references=may_use_references, may_vary_shots=False)

    def estimate(self, data: SwapData) -> Witness:
        """Return each state's part."""
        return data.witness(self.k)

    def estimates(self, data: SwapData) -> list[Estimate[SwapData]]:
        """List the MMD."""
        return [data.mmd(self.k)]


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

    @property
    def expects_closeness(self) -> bool:
        """True: that the distance to Haar is 0 is the very question."""
        return True

    def estimate(self, data: SwapData) -> DesignVerdict:
        """Return the verdict."""
        return data.design_test(self.t, self.tolerance, samples=self.samples)

    def estimates(self, data: SwapData) -> list[Estimate[SwapData]]:
        """List the distance that decides."""
        return [data.haar_distance(self.t, diagonal=not self.samples)]


@dataclass(frozen=True, eq=False, kw_only=True)
class RelabellingTask[Result](PowerTask[Result]):
    """Plans for a test that relabels two samples, so that it can use every shot."""

    b: Ensemble

    @property
    def relabels(self) -> bool:
        """Whether the states are samples, which the test pools and relabels."""
        return True

    @property
    def may_pilot(self) -> bool:
        """False for samples: a design that their labels chose would leave the test inexact."""
        return super().may_pilot and not self.relabels

    def choice(self, data: SwapData, conditions: Conditions, shots: int) -> Choice:
        """For samples, use references where they would be sharper if the samples were alike."""
        smaller, larger = sorted(map(len, self.pair))
        if self.relabels and self.method == "auto" and larger <= _MOST_IMBALANCE * smaller:
            question = replace(self.question(data, shots), may_vary_shots=False)
            return Choice(references=question.may_use_references and question.may_gain())
        return super().choice(data, conditions, shots)

    def among_states(
        self,
        data: SwapData,
        conditions: Conditions,
        shots: int,
        choice: Choice,
        rng: np.random.Generator,
    ) -> PairPlan:
        """Share the shots evenly among the pairs of those pooled states that are worth shots."""
        if not self.relabels:
            return super().among_states(data, conditions, shots, choice, rng)
        sides = subsampled(data.a, data.b, self.highest_order, shots, rng)
        a, b = (
            replace(own, weights=side.weights)
            for own, side in zip(self.circuit_sides, sides, strict=True)
        )
        grain = self.grain(data, conditions, shots)
        k = self.highest_order
        plan = designs.power_pairs(
            a, b, self.pairings, k, shots, self.access, grain, rng, {}, pooled=True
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
