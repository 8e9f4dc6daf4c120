"""Tasks of SWAP tests on a budget, which they spend at once or in stages up to a target error."""

from dataclasses import dataclass

from qswap.analysis.noise import may_be_usable
from qswap.ensembles.ensemble import source_of
from qswap.planning.budget import CALIBRATION_PART, Conditions, calibration_share
from qswap.schemes import calibration
from qswap.schemes.swap_data import SwapData
from qswap.tasks.pair_tasks import PairTask, calibrated_circuits
from qswap.tasks.staged import StagedTask


@dataclass(frozen=True, eq=False, kw_only=True)
class BudgetedTask[Result](PairTask[Result], StagedTask[SwapData, Result]):
    """SWAP tests in stages.

    Attributes:
        access: How pairs are met: "chosen", "random", or "unknown", which also counts the weights.
    """

    access: str

    @property
    def counts_weights(self) -> bool:
        """Whether all weights are treated as unknown."""
        return self.access == "unknown"

    @property
    def has_measured_labels(self) -> bool:
        """Whether a measurement picks the state, so that pairs are met at random."""
        return any(source_of(ensemble).label_bits for ensemble in self.pair)

    @property
    def real_access(self) -> str:
        """How pairs will in fact be met."""
        return "random" if self.has_measured_labels else self.access

    @property
    def least_random_shots(self) -> int | None:
        """A plan's `least_shots` for random pairs, whose numbers are free only if none was drawn."""
        return 1 if all(len(side.weights) == 1 for side in self.circuit_sides) else None

    def for_data(self, budget: int, conditions: Conditions) -> int:
        """Return the part of a budget that a witness and the calibration leave."""
        usable = conditions.usable(budget)
        return usable - calibration_share(usable) if self.corrects(conditions) else usable

    def staged_rounds(self, data: SwapData) -> tuple[int, ...]:
        """Return the shots of each round so far but a pilot."""
        return data.rounds[1:] if data.piloted else data.rounds

    def calibrating_budget(self, data: SwapData) -> int:
        """Return a budget whose calibration suffices for all circuits."""
        one_to_spare = calibration.LEAST_SHOTS + 1
        return one_to_spare * calibrated_circuits(data) * CALIBRATION_PART

    def may_become_usable(self, data: SwapData) -> bool:
        """Say whether more shots could still show every circuit's gain to be enough."""
        return data.calibration is not None and may_be_usable(data.calibration)
