"""What the `estimate_` functions ask with `test="shadow"`, one task for each."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.analysis.estimate import Estimate
from qswap.analysis.overlaps import OverlapEstimate
from qswap.analysis.snapshots.moments import check_entries
from qswap.ensembles.ensemble import Ensemble, source_of
from qswap.execution.fast_copies import CIRCUIT_QUBITS
from qswap.planning.budget import Conditions
from qswap.planning.plans import Side
from qswap.planning.population import check_pairs
from qswap.schemes.copy_data import CopyData
from qswap.tasks.copies import CopyTask
from qswap.verdicts import DesignVerdict, Hierarchy, TestResult, check_samples
from qswap.witnesses import Witness


@dataclass(frozen=True, eq=False, kw_only=True)
class Question[Result](CopyTask[Result]):
    """A task of single copies that SWAP tests can answer too.

    Attributes:
        test: The scheme's name. It has no default, so that every stored description holds it.
    """

    test: str = field()

    @cached_property
    def fast_path_pair(self) -> tuple[Ensemble, Ensemble] | None:
        """The two ensembles, unless only a real run of the circuit can say which state it made."""
        sources = map(source_of, self.ensembles)
        if all(source.chosen and source.width <= CIRCUIT_QUBITS for source in sources):
            return self.ensembles[0], self.ensembles[-1]
        return None

    def check_samples(self, equal: bool) -> None:
        """Refuse ensembles that cannot stand for samples; with `equal`, for those of a test."""
        sides = [self.side(ensemble) for ensemble in self.ensembles]
        if equal and any(side.counted or side.unlabelled for side in sides):
            raise ValueError(
                "A test of samples needs one known label for each state, and known weights."
            )
        check_samples(*(side.weights for side in sides), equal=equal)


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyFramePotential(Question[Estimate[CopyData]]):
    """See `estimate_frame_potential`."""

    function = "estimate_frame_potential"
    k: int
    max_k: int | None
    diagonal: bool

    @property
    def highest_order(self) -> int:
        """The highest power of a state that the shots must serve."""
        return self.max_k or self.k

    def check(self, conditions: Conditions) -> None:
        """Refuse also to leave out a diagonal that is all there is."""
        super().check(conditions)
        if not self.diagonal:
            self.check_samples(equal=False)

    def estimate(self, data: CopyData) -> Estimate[CopyData]:
        """Return the frame potential."""
        return data.frame_potential(self.k, diagonal=self.diagonal)


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyHaarDistance(CopyFramePotential):
    """See `estimate_haar_distance`."""

    function = "estimate_haar_distance"

    def check(self, conditions: Conditions) -> None:
        """Refuse also a moment that is too large."""
        super().check(conditions)
        check_entries(4**self.a.num_qubits, self.k)

    def estimate(self, data: CopyData) -> Estimate[CopyData]:
        """Return the distance to Haar."""
        return data.haar_distance(self.k, diagonal=self.diagonal)


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyMmd(CopyFramePotential):
    """See `estimate_mmd`."""

    function = "estimate_mmd"
    b: Ensemble

    def estimate(self, data: CopyData) -> Estimate[CopyData]:
        """Return MMD-k."""
        return data.mmd(self.k, diagonal=self.diagonal)


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyWasserstein(Question[Estimate[CopyData]]):
    """See `estimate_wasserstein`."""

    function = "estimate_wasserstein"
    every_state = True
    b: Ensemble

    def estimate(self, data: CopyData) -> Estimate[CopyData]:
        """Return the distance."""
        return data.wasserstein()


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyOverlaps(Question[OverlapEstimate[Any]]):
    """See `estimate_overlaps`. All states get the same shots, whatever their weights."""

    function = "estimate_overlaps"
    every_state = True
    b: Ensemble

    def weights(self, ensemble: Ensemble) -> FloatArray:
        """Return equal shares."""
        return np.full(len(ensemble), 1 / len(ensemble))

    def side(self, ensemble: Ensemble) -> Side:
        """Return the ensemble with equal weights."""
        return replace(super().side(ensemble), weights=self.weights(ensemble))

    def check(self, conditions: Conditions) -> None:
        """Refuse also a matrix that is too large."""
        super().check(conditions)
        check_pairs(len(self.a) * len(self.b))

    def estimate(self, data: CopyData) -> OverlapEstimate[Any]:
        """Return the matrix."""
        return data.overlaps()

    def half_width(self, data: CopyData, level: float = 0.95) -> float:
        """Return the mean half-width of the overlaps' intervals."""
        low, high = data.overlaps().interval(level)
        return float((high - low).mean() / 2)


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyWitness(Question[Witness]):
    """See `estimate_witness`."""

    function = "estimate_witness"
    every_state = True
    b: Ensemble
    k: int

    @property
    def highest_order(self) -> int:
        """The order of the MMD."""
        return self.k

    def estimate(self, data: CopyData) -> Witness:
        """Return each state's part."""
        return data.witness(self.k)

    def estimates(self, data: CopyData) -> list[Estimate[CopyData]]:
        """List the MMD."""
        return [data.mmd(self.k)]


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyDesign(Question[DesignVerdict]):
    """See `estimate_design`."""

    function = "estimate_design"
    t: int
    tolerance: float | None
    samples: bool

    @property
    def highest_order(self) -> int:
        """The order of the design."""
        return self.t

    def check(self, conditions: Conditions) -> None:
        """Refuse also a moment that is too large, and a sample that is none."""
        super().check(conditions)
        check_entries(4**self.a.num_qubits, self.t)
        if self.samples:
            self.check_samples(equal=False)

    def estimate(self, data: CopyData) -> DesignVerdict:
        """Return the verdict."""
        return data.design_test(self.t, self.tolerance, samples=self.samples)

    def estimates(self, data: CopyData) -> list[Estimate[CopyData]]:
        """List the distance that decides."""
        return [data.haar_distance(self.t, diagonal=not self.samples)]


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyHierarchy(Question[Hierarchy]):
    """See `estimate_hierarchy`."""

    function = "estimate_hierarchy"
    b: Ensemble
    max_k: int
    samples: bool
    alpha: float

    @property
    def highest_order(self) -> int:
        """The highest order to try."""
        return self.max_k

    @property
    def pools_states(self) -> bool:
        """Whether the states are samples."""
        return self.samples

    def check(self, conditions: Conditions) -> None:
        """Refuse also samples that cannot be relabelled."""
        if self.samples:
            self.check_samples(equal=True)
        super().check(conditions)

    def estimate(self, data: CopyData) -> Hierarchy:
        """Return the lowest order that tells the ensembles apart."""
        return data.hierarchy(self.max_k, samples=self.samples, alpha=self.alpha)

    def estimates(self, data: CopyData) -> list[Estimate[CopyData]]:
        """List MMD at each order."""
        return [data.mmd(k, diagonal=not self.samples) for k in range(1, self.max_k + 1)]


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyTwoSample(Question[TestResult]):
    """See `estimate_two_sample`."""

    function = "estimate_two_sample"
    b: Ensemble
    k: int

    @property
    def highest_order(self) -> int:
        """The order of the statistic."""
        return self.k

    @property
    def pools_states(self) -> bool:
        """True: the states are samples."""
        return True

    def check(self, conditions: Conditions) -> None:
        """Refuse also samples that cannot be relabelled."""
        self.check_samples(equal=True)
        super().check(conditions)

    def estimate(self, data: CopyData) -> TestResult:
        """Return the permutation test."""
        return data.two_sample_test(self.k)

    def estimates(self, data: CopyData) -> list[Estimate[CopyData]]:
        """List nothing: the answer is a p-value."""
        return []


_ALL: tuple[type[Question[Any]], ...] = (
    CopyDesign,
    CopyFramePotential,
    CopyHaarDistance,
    CopyHierarchy,
    CopyMmd,
    CopyOverlaps,
    CopyTwoSample,
    CopyWasserstein,
    CopyWitness,
)
BY_FUNCTION = {kind.function: kind for kind in _ALL}
