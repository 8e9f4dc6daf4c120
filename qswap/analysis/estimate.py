"""A measured distance, with its error."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

from qswap._internal.arguments import FloatArray, z_score
from qswap._internal.notebook import html_table
from qswap.analysis.tallies import Tallies

# A p-value is found by bisection, up to this many standard deviations, to a thousandth of one.
_LARGEST_Z = 10.0
_BISECTIONS = 14


class HasShots(Protocol):
    """The data of any estimate."""

    @property
    def shots(self) -> int:
        """The number of shots in all."""
        ...


class Limits(Protocol):
    """A plain value that gives an estimate's interval at any level."""

    def at(self, z: float) -> tuple[float, float]:
        """Return the limits that lie `z` standard deviations out, bias included."""
        ...


@dataclass(frozen=True, eq=False, repr=False)
class Estimate[Spent: HasShots]:
    """A measured distance. It is plain data, and pickles.

    Attributes:
        name: What was estimated, such as "MMD-2".
        value: The estimate. It is not clipped, so an unbiased MMD can be negative.
        method: The estimator.
        data: The shots that it came from.
        notes: What a reader of the number should know.
        raw: The value before noise correction; the same as `value` where there was none.
        plan: For the Wasserstein distance, the (Na, Nb) masses of the best plan found; None for
            over 30 million pairs.
        noise_bound: The part of the error that bounds device noise, and that more shots hardly shrink.
        sampling_error: If the states are samples, the 95% half-width that is due to that alone.
        range_only: Whether the interval is too wide to favour any value in it. Then `value` is
            only a guess, and is not printed.
    """

    name: str
    value: float
    method: str
    data: Spent
    _limits: Limits
    notes: tuple[str, ...] = ()
    raw: float = math.nan
    plan: FloatArray | None = None
    noise_bound: float = 0.0
    sampling_error: float = 0.0
    range_only: bool = False

    @property
    def shots(self) -> int:
        """The number of shots spent."""
        return self.data.shots

    @cached_property
    def stderr(self) -> float:
        """The printed ±, with every part of the error: the 95% interval lies within 1.96 of it."""
        return self.error(0.95) / z_score(0.95)

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Give a confidence interval, bias included.

        Args:
            level: The probability with which it holds the true distance.

        Returns:
            The lower and the upper limit.

        Raises:
            ValueError: If `level` is not strictly between 0 and 1.
        """
        low, high = self._limits.at(z_score(level))
        return float(low), float(high)

    def error(self, level: float = 0.95) -> float:
        """Say how far off the value may be.

        Args:
            level: The level of the interval.

        Returns:
            The distance from the value to the interval's farther end.

        Raises:
            ValueError: If `level` is not strictly between 0 and 1.
        """
        low, high = self.interval(level)
        return max(high - self.value, self.value - low)

    def pvalue(self, null: float = 0.0) -> float:
        """Test whether the true distance exceeds a value.

        Args:
            null: That value.

        Returns:
            The one-sided p-value: the least tail at which the interval lies above `null`.
        """
        low, high = 0.0, _LARGEST_Z
        for _ in range(_BISECTIONS):
            z = (low + high) / 2
            if self._limits.at(z)[0] > null + 1e-12:
                low = z
            else:
                high = z
        return math.erfc(low / 2**0.5) / 2 if low else 1.0

    def __float__(self) -> float:
        return self.value

    def format(self, number: float) -> str:
        """Write a number to the precision that the standard error supports.

        Args:
            number: The value, a limit, or any other number on that scale.

        Returns:
            The text, with two digits of the standard error.
        """
        digits = 1 - math.floor(math.log10(self.stderr)) if self.stderr > 0 else 6
        return f"{number:.{min(max(digits, 1), 12)}f}"

    def __repr__(self) -> str:
        low, high = map(self.format, self.interval())
        if self.range_only:
            facts = f"95% interval; {self.shots:,} shots, {self.method}"
            return "\n  ".join([f"{self.name} is from {low} to {high}  ({facts})", *self.notes])
        lines = [
            f"{self.name} = {self.format(self.value)} ± {self.format(self.stderr)}"
            f"  (95% interval {low} to {high}; {self.shots:,} shots, {self.method})"
        ]
        if self.raw != self.value:
            lines.append(f"Corrected for noise, from a raw {self.format(self.raw)}.")
        return "\n  ".join([*lines, *self.notes])

    def _repr_html_(self) -> str:
        low, high = map(self.format, self.interval())
        rows = [("95% interval", f"{low} to {high}")]
        if self.range_only:
            title = f"{self.name} is from {low} to {high}"
        else:
            title = f"{self.name} = {self.format(self.value)} ± {self.format(self.stderr)}"
            if self.raw != self.value:
                rows.append(("Before noise was corrected", self.format(self.raw)))
        rows += [("Shots", f"{self.shots:,}"), ("Method", self.method)]
        return html_table(title, rows, notes=self.notes)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON."""
        return {
            "name": self.name,
            "value": self.value,
            "raw": self.raw,
            "stderr": self.stderr,
            "interval": list(self.interval()),
            "range_only": self.range_only,
            "shots": self.shots,
            "method": self.method,
            "notes": list(self.notes),
        }


def with_raw[Data: Tallies](
    estimator: Callable[[Data], Estimate[Data]], data: Data
) -> Estimate[Data]:
    """Apply an estimator, and add the uncorrected value and the run's notes to its result."""
    estimate = estimator(data)
    raw = estimate if data.calibration is None else estimator(data.uncorrected())
    return replace(estimate, raw=raw.value, notes=estimate.notes + data.notes)
