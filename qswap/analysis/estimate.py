"""The results that estimators return."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from qswap._internal.arguments import FloatArray, fraction
from qswap.analysis.noise import Response
from qswap.analysis.powers import exact_limits
from qswap.analysis.tallies import Tallies


class _Spent(Protocol):
    @property
    def shots(self) -> int: ...


Data = TypeVar("Data", bound=Tallies)
Spent = TypeVar("Spent", bound=_Spent)


def z_score(level: float) -> float:
    """Return the normal quantile of a two-sided interval."""
    return NormalDist().inv_cdf((1 + fraction("level", level)) / 2)


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Generic[Spent]):
    """A measured distance.

    Attributes:
        name: what was estimated, such as "MMD-2".
        value: the estimate. It is not clipped, so an unbiased MMD can be negative.
        stderr: its standard error.
        method: the estimator.
        data: the tallies that it came from.
        notes: what a reader of the number should know.
        raw: the value before noise correction; the same as `value` where there was none.
        plan: for the Wasserstein distance, the (Na, Nb) masses of the best plan found.
    """

    name: str
    value: float
    stderr: float
    method: str
    data: Spent
    _limits: Callable[[float], tuple[float, float]]
    notes: tuple[str, ...] = ()
    raw: float = math.nan
    plan: FloatArray | None = None

    @property
    def shots(self) -> int:
        """The number of shots spent."""
        return self.data.shots

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Return limits that hold the true distance with probability `level`, bias included."""
        low, high = self._limits(z_score(level))
        return float(low), float(high)

    def error(self, level: float = 0.95) -> float:
        """Return the distance from the value to the farther end of its interval."""
        low, high = self.interval(level)
        return max(high - self.value, self.value - low)

    def pvalue(self, null: float = 0.0) -> float:
        """Return the one-sided p-value for the truth being at most `null`."""
        low, high = 0.0, 10.0
        for _ in range(14):
            z = (low + high) / 2
            low, high = (z, high) if self._limits(z)[0] > null + 1e-12 else (low, z)
        return math.erfc(low / 2**0.5) / 2 if low else 1.0

    def __float__(self) -> float:
        return self.value

    def format(self, number: float) -> str:
        """Write a number to the precision that the standard error supports."""
        digits = 1 - math.floor(math.log10(self.stderr)) if self.stderr > 0 else 6
        return f"{number:.{min(max(digits, 1), 12)}f}"

    def __repr__(self) -> str:
        low, high = map(self.format, self.interval())
        head = (
            f"{self.name} = {self.format(self.value)} ± {self.format(self.stderr)}"
            f"  (95% interval {low} to {high}; {self.shots:,} shots, {self.method})"
        )
        raw = [f"Corrected for noise, from a raw {self.format(self.raw)}."] * (
            self.raw != self.value
        )
        return "\n  ".join([head, *raw, *self.notes])

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON."""
        return {
            "name": self.name,
            "value": self.value,
            "raw": self.raw,
            "stderr": self.stderr,
            "interval": list(self.interval()),
            "shots": self.shots,
            "method": self.method,
            "notes": list(self.notes),
        }


def with_raw(estimator: Callable[[Data], Estimate[Data]], data: Data) -> Estimate[Data]:
    """Apply an estimator, and add the uncorrected value and the run's notes to its result."""
    estimate = estimator(data)
    raw = estimate if data.structures is None else estimator(data.uncorrected())
    return replace(estimate, raw=raw.value, notes=estimate.notes + data.notes)


@dataclass(frozen=True, eq=False, repr=False)
class OverlapEstimate(Generic[Data]):
    """Measured overlaps Tr(rho_i sigma_j), with (Na, Nb) arrays for `value`, `stderr` and `raw`.

    `raw` is before noise correction. No value is clipped to [0, 1]: that would bias averages.
    """

    value: FloatArray
    stderr: FloatArray
    raw: FloatArray
    data: Data

    @property
    def shots(self) -> int:
        """The number of shots spent."""
        return self.data.shots

    def interval(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """Return each overlap's exact (Clopper-Pearson) limits, widened by the calibration's error."""
        block, response = self.data.block("ab"), Response.of(self.data, "ab")
        z, value = z_score(level), self.value.ravel()
        loose = (np.hypot(*response.errors) / response.gain)[response.circuits]
        drift = z * np.sqrt(response.overlap_variance(value)) * np.exp(z * loose)
        low, high = (
            np.hypot(response.overlaps(limit) - value, drift) + response.residual[response.circuits]
            for limit in exact_limits(block.shots, block.zeros, (1 - level) / 2)
        )
        return (value - low).reshape(self.value.shape), (value + high).reshape(self.value.shape)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON."""
        arrays = {name: getattr(self, name).tolist() for name in ("value", "raw", "stderr")}
        return {"name": "Overlaps", **arrays, "shots": self.shots, "notes": list(self.data.notes)}

    def __repr__(self) -> str:
        table = np.array2string(self.value, precision=3, suppress_small=True, threshold=100)
        head = (
            f"Overlaps of {' x '.join(map(str, self.value.shape))} states from {self.shots:,} "
            f"shots, with standard errors up to {self.stderr.max():.2g}"
        )
        return "\n".join([head, table, *self.data.notes])


def overlap_estimate(data: Data) -> OverlapEstimate[Data]:
    """Estimate the overlap of every pair of a state of `a` with one of `b`."""
    data.refuse_adaptive("single overlaps")
    block, shape = data.block("ab"), (len(data.a.weights), len(data.b.weights))
    if len(block) < shape[0] * shape[1]:
        raise ValueError(
            f"Only {len(block):,} of the {shape[0] * shape[1]:,} pairs were measured. "
            "estimate_overlaps measures them all."
        )
    value, stderr, raw = block.means, block.stderr, data.uncorrected().block("ab").means
    if data.structures is not None:
        response = Response.of(data, "ab")
        value, stderr = response.overlaps(value), stderr / response.gain[response.circuits]
        stderr = np.sqrt(stderr**2 + response.overlap_variance(value))
    return OverlapEstimate(value.reshape(shape), stderr.reshape(shape), raw.reshape(shape), data)
