"""Which states make the difference between two ensembles, whether from states or from shots."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, whole
from qswap._internal.notebook import html_table

# So many states are printed.
_SHOWN = 5


class Part(NamedTuple):
    """One state's part in a distance.

    Attributes:
        ensemble: "a" or "b".
        state: Its index there.
        value: Its part.
        stderr: That part's standard error; 0 if it is exact.
    """

    ensemble: str
    state: int
    value: float
    stderr: float


def balanced(
    a: FloatArray, b: FloatArray, a_weights: FloatArray, b_weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Shift the witness function so that both ensembles' parts have one sum. Their total stays."""
    # Without this, one stray state would raise the part of every state in the other ensemble.
    shift = (a.sum() - b.sum()) / 2
    return a - shift * a_weights, b + shift * b_weights


@dataclass(frozen=True, eq=False, repr=False)
class Witness:
    """Each state's part in MMD-k. The parts add up to it, and the result unpacks as `a, b`.

    A state's part is its weight, times its mean overlap^k with its own ensemble less that with the
    other, after a shift that gives each ensemble half of the distance. It is large where the other
    ensemble lacks such states, and negative where that has more of them.

    Attributes:
        k: The order.
        a: The part of each state of the first ensemble.
        b: Those of the second.
        a_stderr: The standard errors of `a`; zeros if it is exact.
        b_stderr: Those of `b`.
        estimate: MMD-k with its error, if the parts come from shots; else None.
    """

    k: int
    a: FloatArray
    b: FloatArray
    a_stderr: FloatArray
    b_stderr: FloatArray
    estimate: Any = None

    def __iter__(self) -> Iterator[FloatArray]:
        return iter((self.a, self.b))

    @property
    def total(self) -> float:
        """MMD-k."""
        return float(self.a.sum() + self.b.sum())

    @property
    def data(self) -> Any:
        """The tallies, if the parts come from shots; else None."""
        return getattr(self.estimate, "data", None)

    def largest(self, count: int = _SHOWN) -> list[Part]:
        """List the states with the largest parts.

        Args:
            count: How many, of both ensembles together.

        Returns:
            Each one's `.ensemble`, `.state`, `.value` and `.stderr`, the largest first.

        Raises:
            ValueError: If `count` is not a whole number from 1 up.
        """
        values = np.append(self.a, self.b)
        errors = np.append(self.a_stderr, self.b_stderr)
        parts = []
        for place in np.argsort(-values, kind="stable")[: whole("count", count, 1)].tolist():
            ensemble, state = ("a", place) if place < len(self.a) else ("b", place - len(self.a))
            parts.append(Part(ensemble, state, float(values[place]), float(errors[place])))
        return parts

    def to_dict(self) -> dict[str, Any]:
        """Return the parts as plain values, ready for JSON."""
        return {
            "k": self.k,
            "total": self.total,
            "a": self.a.tolist(),
            "b": self.b.tolist(),
            "a_stderr": self.a_stderr.tolist(),
            "b_stderr": self.b_stderr.tolist(),
            "estimate": None if self.estimate is None else self.estimate.to_dict(),
        }

    def _repr_html_(self) -> str:
        rows = []
        for part in self.largest():
            error = "" if self.estimate is None else f" ± {part.stderr:.2g}"
            rows.append((f"{part.ensemble}[{part.state}]", f"{part.value:.3g}{error}"))
        table = html_table(f"The largest parts of MMD-{self.k} = {self.total:.3g}", rows)
        return table if self.estimate is None else self.estimate._repr_html_() + table

    def __repr__(self) -> str:
        lines = [
            f"MMD-{self.k} = {self.total:.3g}" if self.estimate is None else str(self.estimate)
        ]
        lines.append("Its largest parts:")
        for part in self.largest():
            line = f"  {f'{part.ensemble}[{part.state}]':<10}{part.value:10.3g}"
            lines.append(line if self.estimate is None else f"{line} ± {part.stderr:.2g}")
        return "\n".join(lines)
