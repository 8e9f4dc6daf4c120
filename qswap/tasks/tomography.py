"""The tasks of `qswap.tomography`, which run every shot as a circuit."""

import math
from dataclasses import dataclass, replace

import numpy as np

from qswap.analysis.classical import classical_estimate
from qswap.analysis.copies import shots_of
from qswap.analysis.estimate import Estimate
from qswap.analysis.snapshots.by_state import nearest_states
from qswap.analysis.snapshots.halves import Half
from qswap.ensembles.ensemble import Ensemble, source_of
from qswap.planning.budget import Conditions
from qswap.planning.copies import Chosen, computational_settings
from qswap.planning.plans import CopyPlan, Settings
from qswap.planning.units import Grain, power_of_two
from qswap.schemes.copy_data import CopyData
from qswap.tasks.copies import CopyTask


@dataclass(frozen=True, eq=False, kw_only=True)
class ReconstructionTask(CopyTask[Ensemble]):
    """See `tomography.reconstruct`."""

    function = "tomography.reconstruct"
    every_state = True

    def estimate(self, data: CopyData) -> Ensemble:
        """Return the states that are nearest to the linear estimates."""
        shots = shots_of(data, 0)
        (whole,) = Half.all_of(shots, 1, count=1)
        moment = whole.seen(shots.correction).moment
        vectors = nearest_states(moment.factors[0], self.a.dimension, self.a.is_pure)
        if self.a.is_pure:
            return Ensemble(vectors[:, 0], moment.coefficients)
        matrices = vectors.swapaxes(1, 2) @ vectors.conj()
        return Ensemble.from_density_matrices(matrices, moment.coefficients)


@dataclass(frozen=True, eq=False, kw_only=True)
class ShadowMmdTask(CopyTask[Estimate[CopyData]]):
    """See `tomography.estimate_mmd`."""

    function = "tomography.estimate_mmd"
    b: Ensemble
    k: int

    @property
    def highest_order(self) -> int:
        """The order of the MMD."""
        return self.k

    def estimate(self, data: CopyData) -> Estimate[CopyData]:
        """Return MMD-k."""
        return data.mmd(self.k)


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassicalMmdTask(CopyTask[Estimate[CopyData]]):
    """See `tomography.classical_mmd`. Each shot draws its state by weight, and is in the Z basis."""

    function = "tomography.classical_mmd"
    b: Ensemble

    def check(self, conditions: Conditions) -> None:
        """Refuse states that a measurement chooses. Any width will do."""
        if not all(source_of(ensemble).chosen for ensemble in self.ensembles):
            raise ValueError(
                "The classical limit needs states that can be chosen. "
                "Use Ensemble(ensemble.states, ensemble.weights)."
            )

    def check_memory(self, ensemble: Ensemble, settings: Settings) -> None:
        """Refuse nothing: only outcomes are counted."""

    def round_plan(
        self, data: CopyData, conditions: Conditions, shots: int, rng: np.random.Generator
    ) -> CopyPlan:
        """Return a plan of which no shot may be left out."""
        return replace(super().round_plan(data, conditions, shots, rng), drawn=True)

    def settings(
        self, ensemble: Ensemble, units: int, unit: int, rng: np.random.Generator
    ) -> Chosen:
        """Draw each shot's state by weight."""
        n = ensemble.num_qubits
        return Chosen(computational_settings(ensemble.weights, n, units, unit, rng))

    def unit(self, shots: int, grain: Grain) -> int:
        """Keep the variance from rounding a state's shots, unit^2 / 6, to 4% of that of its draws."""
        a_state = shots / len(self.ensembles) * self.typical_weight
        return min(grain.largest, power_of_two(math.sqrt(a_state) / 2))

    def estimate(self, data: CopyData) -> Estimate[CopyData]:
        """Return the sum of (p - q)^2."""
        return classical_estimate(data)
