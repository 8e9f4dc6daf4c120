"""What `qswap.fit` returns."""

from dataclasses import dataclass
from typing import Any

from qswap._internal.arguments import FloatArray, counted
from qswap.analysis.estimate import Estimate
from qswap.ensembles.ensemble import Ensemble


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A trained circuit.

    Attributes:
        name: The distance that was minimised, such as "MMD-2".
        distance: The one that was reached: exact, or else the value of `estimate`.
        ensemble: The trained states, one for each row of latent values, with their circuits.
        parameters: Each trained parameter's value by its name, for `circuit.assign_parameters`. The
            Parameter itself will do as a key.
        history: The distance at the start, and after each iteration. From shots all but the last
            are rough, since they come from the few pairs of one gradient.
        shots: All that were spent; 0 for an exact fit.
        estimate: From shots, the distance with its interval, measured afresh at the end.
    """

    name: str
    distance: float
    ensemble: Ensemble
    parameters: dict[str, float]
    history: FloatArray
    shots: int = 0
    estimate: Estimate[Any] | None = None

    def __repr__(self) -> str:
        parameters = counted(len(self.parameters), "parameter")
        iterations = counted(len(self.history) - 1, "iteration")
        if len(self.history) == 1 and self.distance > 0:
            return f"No step was taken: {self.name} is {self.distance:.3g} at the start, with no slope."
        if self.estimate is None:
            return (
                f"Fit of {parameters} in {iterations}: {self.name} fell from "
                f"{self.history[0]:.3g} to {self.distance:.3g}"
            )
        return f"Fit of {parameters} in {iterations}, from {self.shots:,} shots\n{self.estimate!r}"

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values, ready for JSON."""
        return {
            "name": self.name,
            "distance": self.distance,
            "parameters": dict(self.parameters),
            "history": self.history.tolist(),
            "shots": self.shots,
            "estimate": None if self.estimate is None else self.estimate.to_dict(),
        }
