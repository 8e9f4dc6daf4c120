"""Answers to yes-or-no questions about ensembles, whether from states or from shots."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from qswap._internal.arguments import FloatArray, fraction, whole
from qswap._internal.notebook import html_table

# Limits on time.
MAX_ORDERS = 100
MAX_PERMUTATIONS = 10**6
# The least p-value is 1 / (1 + permutations), here 0.001.
DEFAULT_PERMUTATIONS = 999

# For power: a test at level alpha / max_k gets enough permutations that so many of them are
# expected beyond its threshold.
_TAIL_PERMUTATIONS = 20
# A memory limit: relabellings come 32 MB at a time.
_LABELS_PER_BLOCK = 2**22
# For rounding: weights within this share of each other are equal.
_WEIGHT_TOLERANCE = 1e-9
# For rounding: a relabelling whose statistic is within this of the observed one ties with it.
_TIE_TOLERANCE = 1e-12
# By default, an interval must lie below this share of Haar's frame potential for a yes.
_DESIGN_RESOLUTION = 1 / 20
# A distance above 0 is a no at this share of the level, so that true designs seldom get one.
_SURE_SHARE = 1 / 50


def check_samples(*weights: FloatArray, equal: bool = True) -> None:
    """Refuse ensembles that cannot stand for independent samples."""
    for each in weights:
        if np.count_nonzero(each) < 2:
            raise ValueError("As a sample, an ensemble needs at least two states.")
        if equal and np.ptp(each) > _WEIGHT_TOLERANCE * each.max():
            raise ValueError(
                "A test of samples needs equal weights, one state for each draw. For weighted "
                "ensembles as they are, use hierarchy or estimate_hierarchy with samples=False."
            )


def least_design_size(dimension: int, t: int) -> int:
    """Return the fewest states that a t-design can have, weighted or not (Levenshtein's bound)."""
    return math.prod(math.comb(dimension + half - 1, half) for half in (t // 2, t - t // 2))


def permutations_for(max_k: int, alpha: float) -> int:
    """Return enough permutations to test several orders at level `alpha`."""
    count = _TAIL_PERMUTATIONS * whole("max_k", max_k, 1, MAX_ORDERS) / fraction("alpha", alpha)
    return min(MAX_PERMUTATIONS, max(DEFAULT_PERMUTATIONS, math.ceil(count)))


def relabellings(
    first: int, total: int, count: int, rng: np.random.Generator
) -> Iterator[FloatArray]:
    """Yield blocks of columns that mark the first sample: the true one, then `count` at random."""
    in_first = np.arange(total) < first
    yield in_first[:, None].astype(float)
    step = max(1, _LABELS_PER_BLOCK // total)
    for start in range(0, whole("permutations", count, 1, MAX_PERMUTATIONS), step):
        copies = np.tile(in_first, (min(step, count - start), 1))
        yield rng.permuted(copies, axis=1).T.astype(float)


@dataclass(frozen=True, eq=False, repr=False)
class TestResult:
    """A permutation test of whether two samples come from one ensemble.

    Attributes:
        name: What the statistic is, such as "Wasserstein".
        statistic: Its value for the two samples as they are.
        null: Its value under each random relabelling of the pooled states.
        data: The tallies, if the test is from shots; else None.
    """

    __test__: ClassVar[bool] = False  # Or pytest would collect it, for its name.
    name: str
    statistic: float
    null: FloatArray
    data: Any = None

    @property
    def pvalue(self) -> float:
        """The chance of so large a statistic, if the samples are of one ensemble."""
        as_large = np.count_nonzero(self.null >= self.statistic - _TIE_TOLERANCE)
        # The true labelling counts as one more, which makes the test exact.
        return float((1 + as_large) / (1 + len(self.null)))

    @property
    def floor(self) -> float:
        """The statistic's mean, if the samples are of one ensemble."""
        return float(self.null.mean())

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON.

        Returns:
            The "name", "statistic", "pvalue" and "floor".
        """
        return {
            "name": self.name,
            "statistic": self.statistic,
            "pvalue": self.pvalue,
            "floor": self.floor,
        }

    def __repr__(self) -> str:
        return (
            f"{self.name} = {self.statistic:.3g}, p = {self.pvalue:.3g}. "
            f"Samples of one ensemble would give {self.floor:.2g} ± {self.null.std():.2g} "
            f"({len(self.null):,} permutations)."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Hierarchy:
    """MMD-k for k = 1, 2, ..., and the lowest k that tells two ensembles apart.

    Attributes:
        k: That order; None if none of those tried does.
        values: MMD-k for each order, from k = 1.
        pvalues: Each order's p-value, multiplied by the number of orders. None for exact values of
            fixed ensembles.
        threshold: The level for `pvalues`, or else the tolerance for `values`.
        samples: Whether the states were taken as samples, rather than as the ensembles themselves.
        estimates: Each order's `Estimate`, if the values come from shots; else empty.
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
    ) -> Hierarchy:
        """Build the verdict from a test at each order, with Bonferroni's correction.

        Args:
            values: MMD-k for each order, from k = 1.
            pvalues: Each order's own p-value, uncorrected.
            alpha: The chance allowed for a false difference at any order.
            samples: Whether the states were taken as samples.
            estimates: Each order's `Estimate`, if the values come from shots.

        Returns:
            The hierarchy, whose `k` is the first order with a corrected p-value up to `alpha`.

        Raises:
            ValueError: If `alpha` is not between 0 and 1.
        """
        alpha = fraction("alpha", alpha)
        corrected = [min(1, pvalue * len(values)) for pvalue in pvalues]
        lowest = next((k for k, pvalue in enumerate(corrected, 1) if pvalue <= alpha), None)
        return cls(lowest, values, corrected, alpha, samples, estimates)

    @property
    def data(self) -> Any:
        """The tallies, if the values come from shots; else None."""
        return self.estimates[0].data if self.estimates else None

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON.

        Returns:
            Each attribute by its name, with each of the estimates as a dict.
        """
        return {
            "k": self.k,
            "values": self.values,
            "pvalues": self.pvalues,
            "threshold": self.threshold,
            "samples": self.samples,
            "estimates": [estimate.to_dict() for estimate in self.estimates],
        }

    def _verdict(self) -> str:
        if self.k:
            verdict = f"first differ at k = {self.k}"
            if self.pvalues:
                verdict = f"first differ detectably at k = {self.k}"
        else:
            verdict = f"show no difference up to k = {len(self.values)}"
        rule = "corrected p at most" if self.pvalues else "MMD-k above"
        kind = "samples" if self.samples else "fixed ensembles"
        return f"As {kind}, they {verdict} ({rule} {self.threshold:g})."

    def _repr_html_(self) -> str:
        columns = {
            "k": list(map(str, range(1, len(self.values) + 1))),
            "MMD-k": [f"{value:.4g}" for value in self.values],
        }
        if self.estimates:
            columns["Standard error"] = [f"{each.stderr:.2g}" for each in self.estimates]
        if self.pvalues:
            columns["p"] = [f"{pvalue:.2g}" for pvalue in self.pvalues]
        notes = self.estimates[-1].notes if self.estimates else ()
        rows = zip(*columns.values(), strict=True)
        return html_table(self._verdict(), rows, list(columns), notes)

    def __repr__(self) -> str:
        lines = [self._verdict()]
        for index, value in enumerate(self.values):
            line = f"  MMD-{index + 1:<3}{value:11.4g}"
            if self.estimates:
                line += f" ± {self.estimates[index].stderr:<8.2g}"
            if self.pvalues:
                line += f"  p = {self.pvalues[index]:.2g}"
            lines.append(line)
        if self.estimates:
            lines.extend(self.estimates[-1].notes)
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class DesignVerdict:
    """Whether an ensemble is a t-design. It is true in an `if` only for a yes.

    Attributes:
        t: The order that was tested.
        is_design: The verdict; None if the shots or the samples are too few to say.
        distance: MMD-t to Haar. For pure states, this is `frame_potential` less `haar`.
        frame_potential: The ensemble's t-th frame potential.
        haar: Haar's t-th frame potential, in the same dimension.
        tolerance: The greatest distance that counts as 0.
        estimate: The distance with its error, if it comes from shots or samples; else None.
    """

    t: int
    is_design: bool | None
    distance: float
    frame_potential: float
    haar: float
    tolerance: float
    estimate: Any = None

    @classmethod
    def of_interval(
        cls,
        t: int,
        distance: Any,
        haar: float,
        tolerance: float | None,
        alpha: float,
        sample_size: int | None = None,
    ) -> DesignVerdict:
        """Build the verdict from a distance to Haar that has an error.

        Args:
            t: The order of the design.
            distance: Anything that gives its value to `float`, and has `.interval(level)`.
            haar: Haar's frame potential.
            tolerance: The greatest distance that is to pass; None to ask for an exact design.
            alpha: One less the level of the interval that decides.
            sample_size: The number of states, if they are a sample. A yes then also allows for
                close pairs that are too rare to have been drawn.

        Returns:
            With a tolerance: yes or no if the interval lies below or above it. Without: yes if the
            interval holds 0 and lies below 5% of `haar`, and no if the distance is surely above 0.

        Raises:
            ValueError: If `tolerance` or `alpha` is not between 0 and 1.
        """
        low, high = distance.interval(1 - fraction("alpha", alpha))
        if sample_size is not None:
            # Equal states with a higher chance than this would have shown up among so many pairs.
            high = max(high, 0) - math.log(alpha) / max(1, math.comb(sample_size, 2))
        if tolerance is None:
            tolerance = _DESIGN_RESOLUTION * haar
            passes = low <= 0 and high <= tolerance
            fails = low > tolerance or distance.interval(1 - _SURE_SHARE * alpha)[0] > 0
        else:
            passes = high <= fraction("tolerance", tolerance)
            fails = low > tolerance
        verdict = passes if passes or fails else None
        value = float(distance)
        return cls(t, verdict, value, value + haar, haar, tolerance, distance)

    def __bool__(self) -> bool:
        return bool(self.is_design)

    @property
    def data(self) -> Any:
        """The tallies, if the verdict comes from shots; else None."""
        return getattr(self.estimate, "data", None)

    def to_dict(self) -> dict[str, Any]:
        """Return the verdict as plain values, ready for JSON.

        Returns:
            Each attribute by its name, with the estimate as a dict or None.
        """
        estimate = None if self.estimate is None else self.estimate.to_dict()
        return vars(self) | {"estimate": estimate}

    def __repr__(self) -> str:
        openings = {True: "A", False: "Not a", None: "Too few data to say whether this is a"}
        opening = openings[self.is_design]
        distance = f"MMD-{self.t} to Haar = {self.distance:.3g}"
        if self.data is not None:
            distance = str(self.estimate)
        elif self.estimate is not None:
            distance += f" ± {self.estimate.stderr:.2g}, as a sample"
        if self.is_design and self.estimate is not None and self.estimate.interval()[0] > 0:
            opening = "No exact design, but an approximate"
        return (
            f"{opening} {self.t}-design, at a tolerance of {self.tolerance:.2g}; "
            f"the frame potential is {self.frame_potential:.6g}, and Haar's {self.haar:.6g}.\n"
            f"{distance}"
        )
