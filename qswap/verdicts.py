"""Answers to yes-or-no questions about ensembles, whether from states or from shots."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from qswap._internal.arguments import FloatArray, fraction, whole

MAX_ORDERS = 100
MAX_PERMUTATIONS = 10**6


def check_samples(*weights: FloatArray, equal: bool = True) -> None:
    """Refuse ensembles that cannot stand for independent samples."""
    for each in weights:
        if np.count_nonzero(each) < 2:
            raise ValueError("As a sample, an ensemble needs at least two states.")
        if equal and np.ptp(each) > 1e-9 * each.max():
            raise ValueError(
                "A test of samples needs equal weights, one state for each draw. For weighted "
                "ensembles as they are, use hierarchy or estimate_hierarchy with samples=False."
            )


def permutations_for(max_k: int, alpha: float) -> int:
    """Return enough permutations to test several orders at level `alpha`."""
    count = 20 * whole("max_k", max_k, 1, MAX_ORDERS) / fraction("alpha", alpha)
    return min(MAX_PERMUTATIONS, max(999, math.ceil(count)))


def relabellings(first: int, total: int, count: int, rng: np.random.Generator) -> Any:
    """Yield blocks of columns that mark the first sample: the true one, then `count` at random."""
    labels = np.arange(total) < first
    yield labels[:, None] * 1.0
    step = max(1, 2**22 // total)
    for start in range(0, whole("permutations", count, 1, MAX_PERMUTATIONS), step):
        yield rng.permuted(np.tile(labels, (min(step, count - start), 1)), axis=1).T * 1.0


@dataclass(frozen=True, eq=False, repr=False)
class TestResult:
    """A permutation test of whether two samples come from one ensemble.

    Attributes:
        null: the statistic under each random relabelling of the pooled states.
        data: the tallies, if the test is from shots.
    """

    __test__: ClassVar[bool] = False
    name: str
    statistic: float
    null: FloatArray
    data: Any = None

    @property
    def pvalue(self) -> float:
        """The chance of so large a statistic, if the samples are of one ensemble."""
        return float((1 + (self.null >= self.statistic - 1e-12).sum()) / (1 + len(self.null)))

    @property
    def floor(self) -> float:
        """The statistic's mean, if the samples are of one ensemble."""
        return float(self.null.mean())

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON."""
        return {name: getattr(self, name) for name in ("name", "statistic", "pvalue", "floor")}

    def __repr__(self) -> str:
        return (
            f"{self.name} = {self.statistic:.3g}, p = {self.pvalue:.3g}. Samples of one ensemble "
            f"would give {self.floor:.2g} ± {self.null.std():.2g} ({len(self.null):,} permutations)."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Hierarchy:
    """MMD-k for k = 1, 2, ..., and the lowest k that tells two ensembles apart.

    Attributes:
        k: that order; None if none of those tried does.
        pvalues: multiplied by the number of orders. None for exact values of fixed ensembles.
        threshold: the level for `pvalues`, or else the tolerance for `values`.
        estimates: each order's `Estimate`, if the values come from shots.
    """

    k: int | None
    values: list[float]
    pvalues: list[float] | None
    threshold: float
    samples: bool
    estimates: Sequence[Any] = ()

    @classmethod
    def tested(
        cls,
        values: list[float],
        pvalues: list[float],
        alpha: float,
        samples: bool,
        estimates: Sequence[Any] = (),
    ) -> "Hierarchy":
        """Correct the p-values for the number of orders, and find the first below `alpha`."""
        pvalues, alpha = [min(1, p * len(values)) for p in pvalues], fraction("alpha", alpha)
        k = next((k for k, p in enumerate(pvalues, 1) if p <= alpha), None)
        return cls(k, values, pvalues, alpha, samples, estimates)

    @property
    def data(self) -> Any:
        """The tallies, if the values come from shots."""
        return self.estimates[0].data if self.estimates else None

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON."""
        facts = {n: getattr(self, n) for n in ("k", "values", "pvalues", "threshold", "samples")}
        return facts | {"estimates": [estimate.to_dict() for estimate in self.estimates]}

    def __repr__(self) -> str:
        verdict = (
            f"first differ at k = {self.k}"
            if self.k
            else f"show no difference up to k = {len(self.values)}"
        )
        rule = "corrected p at most" if self.pvalues else "MMD-k above"
        kind = "samples" if self.samples else "fixed ensembles"
        lines = [f"As {kind}, they {verdict} ({rule} {self.threshold:g})."]
        for index, value in enumerate(self.values):
            line = f"  MMD-{index + 1:<3}{value:11.4g}"
            line += f" ± {self.estimates[index].stderr:<8.2g}" if self.estimates else ""
            lines.append(line + (f"  p = {self.pvalues[index]:.2g}" if self.pvalues else ""))
        return "\n".join([*lines, *(self.estimates[-1].notes if self.estimates else ())])


@dataclass(frozen=True, eq=False, repr=False)
class DesignVerdict:
    """Whether an ensemble is a t-design. It is true in an `if` only for a yes.

    Attributes:
        is_design: None if the shots are too few to say.
        distance: MMD-t to Haar; for pure states, `frame_potential` less Haar's, which is `haar`.
        estimate: the distance's `Estimate`, if it comes from shots.
    """

    t: int
    is_design: bool | None
    distance: float
    frame_potential: float
    haar: float
    tolerance: float
    estimate: Any = None

    def __bool__(self) -> bool:
        return bool(self.is_design)

    @property
    def data(self) -> Any:
        """The tallies, if the verdict comes from shots."""
        return self.estimate.data if self.estimate else None

    def to_dict(self) -> dict[str, Any]:
        """Return the verdict as plain values, ready for JSON."""
        return vars(self) | {"estimate": self.estimate and self.estimate.to_dict()}

    def __repr__(self) -> str:
        verdicts = {True: "A", False: "Not a", None: "Too few shots to say whether this is a"}
        distance = self.estimate or f"MMD-{self.t} to Haar = {self.distance:.3g}"
        return (
            f"{verdicts[self.is_design]} {self.t}-design, at a tolerance of {self.tolerance:.2g}; "
            f"the frame potential is {self.frame_potential:.6g}, and Haar's {self.haar:.6g}.\n{distance}"
        )
