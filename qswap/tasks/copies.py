"""Tasks that measure single copies."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from qswap._internal.arguments import check_amplitudes, whole
from qswap._internal.simplex import nearest_distribution
from qswap.analysis import shadows
from qswap.analysis.classical import classical_estimate
from qswap.analysis.copies import Copies
from qswap.analysis.estimate import Estimate
from qswap.ensembles.ensemble import Ensemble, check_comparable, source_of
from qswap.execution.task import Result, Task
from qswap.planning.budget import Conditions
from qswap.planning.copies import computational_settings, pauli_settings
from qswap.planning.plans import CopyPlan, Settings, Side
from qswap.schemes.shadow import Shadow
from qswap.tasks.pair_tasks import UNCORRECTED

MAX_TOMOGRAPHY_QUBITS = 6


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyTask(Task[Copies, Result]):
    """One round of single copies, in which each ensemble gets an equal share of the shots."""

    a: Ensemble
    shots: int

    def __post_init__(self) -> None:
        check_comparable(*self.inputs.values())
        if not all(source_of(ensemble).chosen for ensemble in self.inputs.values()):
            raise ValueError(
                "Single copies need states that can be chosen. "
                "Use Ensemble(ensemble.states, ensemble.weights)."
            )

    @abstractmethod
    def settings(self, ensemble: Ensemble, shots: int, rng: np.random.Generator) -> Settings:
        """Say what each of one ensemble's shots measures."""

    def scheme(self, conditions: Conditions) -> Shadow:
        """Return the scheme of single copies."""
        return Shadow([source_of(ensemble) for ensemble in self.inputs.values()])

    def start(self, scheme: Shadow, conditions: Conditions) -> Copies:
        """Return no shots."""
        notes = (UNCORRECTED,) if conditions.noisy else ()
        return Copies(source=conditions.source, runs=(conditions.run,), notes=notes)

    def next_plan(
        self, data: Copies, conditions: Conditions, rng: np.random.Generator
    ) -> CopyPlan | None:
        """Return the one round, with the shots of each state and basis together."""
        if data.rounds:
            return None
        each = conditions.usable(self.shots) // len(self.inputs)
        sides = []
        for ensemble in self.inputs.values():
            settings = self.settings(ensemble, each, rng)
            groups = source_of(ensemble).groups[settings.states]
            # Within a row, shots join their sets at random, since a sampler may return them sorted.
            ties = rng.random(len(settings))
            order = np.lexsort([ties, *settings.bases.T, settings.states, groups])
            sides.append(settings.take(order))
        return CopyPlan(tuple(sides))


def _in_pauli_bases(
    ensemble: Ensemble, parts: int, shots: int, rng: np.random.Generator
) -> Settings:
    n = whole("The qubits of a state for tomography", ensemble.num_qubits, 1, MAX_TOMOGRAPHY_QUBITS)
    check_amplitudes(len(ensemble) * parts, 4**n // 2)
    return pauli_settings(ensemble.weights, n, parts, shots, rng)


@dataclass(frozen=True, eq=False, kw_only=True)
class ReconstructionTask(CopyTask[Ensemble]):
    """See `tomography.reconstruct`."""

    function = "tomography.reconstruct"

    def settings(self, ensemble: Ensemble, shots: int, rng: np.random.Generator) -> Settings:
        """Spread each state's shots evenly over the bases."""
        return _in_pauli_bases(ensemble, 1, shots, rng)

    def result(self, data: Copies) -> Ensemble:
        """Return the states that are nearest to the linear estimates."""
        d = self.a.dimension
        used = self.a.weights > 0
        linear = shadows.linear_inversion(data.sides[0], len(self.a))[used, :d, :d]
        values, vectors = np.linalg.eigh(linear)
        if self.a.is_pure:
            return Ensemble(vectors[..., -1], self.a.weights[used])
        matrices = (vectors * nearest_distribution(values)[:, None]) @ vectors.conj().swapaxes(1, 2)
        return Ensemble.from_density_matrices(matrices, self.a.weights[used])


@dataclass(frozen=True, eq=False, kw_only=True)
class ShadowMmdTask(CopyTask[Estimate[Copies]]):
    """See `tomography.estimate_mmd`."""

    function = "tomography.estimate_mmd"
    b: Ensemble
    k: int

    def settings(self, ensemble: Ensemble, shots: int, rng: np.random.Generator) -> Settings:
        """Give each state the parts of k independent estimates."""
        return _in_pauli_bases(ensemble, self.k * shadows.PARTS, shots, rng)

    def result(self, data: Copies) -> Estimate[Copies]:
        """Return MMD-k."""
        a, b = (Side(ensemble.weights, ensemble.is_pure) for ensemble in (self.a, self.b))
        return shadows.shadow_mmd(data, a, b, self.k)


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassicalMmdTask(CopyTask[Estimate[Copies]]):
    """See `tomography.classical_mmd`."""

    function = "tomography.classical_mmd"
    b: Ensemble

    def settings(self, ensemble: Ensemble, shots: int, rng: np.random.Generator) -> Settings:
        """Draw each shot's state by weight."""
        return computational_settings(ensemble.weights, ensemble.num_qubits, shots, rng)

    def result(self, data: Copies) -> Estimate[Copies]:
        """Return the sum of (p - q)^2."""
        return classical_estimate(data)
