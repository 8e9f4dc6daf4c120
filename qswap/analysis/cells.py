"""Tallies of one ensemble's states against the other's, as cells of the overlap matrix."""

from dataclasses import dataclass, replace

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.noise import Response
from qswap.analysis.powers import some_shots


@dataclass(frozen=True, eq=False)
class Cells:
    """Tallies of a's states against b's, with the mean outcome that an overlap X gives in each."""

    rows: IntArray
    columns: IntArray
    shots: IntArray
    zeros: IntArray
    response: Response

    def halves(self, rng: np.random.Generator) -> tuple["Cells", "Cells"]:
        """Deal the shots into two independent halves. An odd one goes to either."""
        first = (self.shots + rng.integers(2, size=len(self.shots))) // 2
        zeros = some_shots(self.shots, self.zeros, first, rng)
        return (
            replace(self, shots=first, zeros=zeros),
            replace(self, shots=self.shots - first, zeros=self.zeros - zeros),
        )

    @property
    def overlaps(self) -> FloatArray:
        """Each cell's measured overlap; meaningless where it has no shot."""
        return self.response.overlaps((2 * self.zeros - self.shots) / np.maximum(self.shots, 1))

    @property
    def worth(self) -> FloatArray:
        """Each cell's shots, counted as those of an ideal device."""
        return self.shots * self.response.gain[self.response.circuits] ** 2

    def misfit(self, fitted: FloatArray) -> tuple[float, float]:
        """Estimate the mean square error of overlaps fitted to other shots, and its own error."""
        enough = self.shots > 1
        shots, worth = self.shots[enough], self.worth[enough]
        if not len(shots):
            return 0.0, np.inf
        means = 2 * self.zeros[enough] / shots - 1
        noise = (1 - means**2) / (shots - 1) * shots / worth
        excess = (self.overlaps - fitted[self.rows, self.columns])[enough] ** 2 - noise
        weights = (shots - 1) / (shots - 1).sum()
        mean = float(weights @ excess)
        return mean, float(np.linalg.norm(weights * (excess - mean)))
