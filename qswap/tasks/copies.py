"""Tasks that measure single copies."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from qswap._internal.arguments import check_amplitudes, whole
from qswap._internal.simplex import nearest_distribution
from qswap.analysis import shadows
from qswap.analysis.classical import classical_estimate
from qswap.analysis.copies import Copies
from qswap.analysis.estimate import Estimate
from qswap.ensembles.ensemble import Ensemble, check_comparable, source_of
from qswap.planning.budget import Conditions
from qswap.planning.copies import computational_settings, pauli_settings
from qswap.planning.plans import CopyPlan, Settings, Side
from qswap.planning.units import Grain, power_of_two
from qswap.schemes.shadow import LEAST_KNOWN_SHOTS, Shadow
from qswap.tasks.correcting import CorrectingTask

MAX_TOMOGRAPHY_QUBITS = 6
# One shot in this many calibrates. A known bit varies far less than a snapshot does.
_CALIBRATION_PART = 10
# Each set of a state's shots goes through all its bases at least this many times.
_TWIRLS_A_BASIS = 2
# The sets have this many units on average, so that their first ones take little from heavy states.
_LEAST_UNITS_A_SET = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyTask[Result](CorrectingTask[Copies, Result]):
    """One round of single copies, in which each ensemble gets an equal share of the shots.

    Attributes:
        draws_states: Whether each shot draws its state by weight.
    """

    draws_states: ClassVar[bool] = False
    a: Ensemble
    shots: int

    def __post_init__(self) -> None:
        check_comparable(*self.inputs.values())
        if not all(source_of(ensemble).chosen for ensemble in self.inputs.values()):
            raise ValueError(
                "Single copies need states that can be chosen. "
                "Use Ensemble(ensemble.states, ensemble.weights)."
            )

    @property
    def parts(self) -> int:
        """The number of independent estimates of each state."""
        return 1

    @property
    def typical_weight(self) -> float:
        """The weight of the state that a shot meets on average, in the more even ensemble."""
        return min(float(each.weights @ each.weights) for each in self.inputs.values())

    def settings(
        self, ensemble: Ensemble, count: int, unit: int, rng: np.random.Generator
    ) -> Settings:
        """Say what each of `count` units measures. Those of a part of a state go through all bases."""
        what = "The qubits of a state for tomography"
        n = whole(what, ensemble.num_qubits, 1, MAX_TOMOGRAPHY_QUBITS)
        check_amplitudes(len(ensemble) * self.parts, 4**n // 2)
        return pauli_settings(ensemble.weights, n, self.parts, count, rng)

    def unit(self, shots: int, grain: Grain) -> int:
        """Return the shots of one twirl, given each ensemble's. They all belong to one part."""
        bases = 3 ** min(self.a.num_qubits, MAX_TOMOGRAPHY_QUBITS)
        unit = grain.unit(shots * self.typical_weight / self.parts / bases, _TWIRLS_A_BASIS)
        # Every part of even the lightest state takes a unit.
        sets = self.parts * max(len(each) for each in self.inputs.values())
        return min(unit, power_of_two(shots / sets / _LEAST_UNITS_A_SET))

    def scheme(self, conditions: Conditions) -> Shadow:
        """Return the scheme of single copies."""
        sources = [source_of(ensemble) for ensemble in self.inputs.values()]
        return Shadow(sources, self.corrects(conditions), self.twirls(conditions))

    def start(self, scheme: Shadow, conditions: Conditions) -> Copies:
        """Return no shots."""
        notes = self.noise_notes(conditions)
        return Copies(source=conditions.source, runs=(conditions.run,), notes=notes)

    def next_plan(
        self, data: Copies, conditions: Conditions, rng: np.random.Generator
    ) -> CopyPlan | None:
        """Return the one round, with the shots of each state and basis together."""
        if data.rounds:
            return None
        usable = conditions.usable(self.shots)
        circuits = sum(int(source_of(e).groups.max()) + 1 for e in self.inputs.values())
        wanted = max(usable // _CALIBRATION_PART, min(LEAST_KNOWN_SHOTS * circuits, usable // 2))
        calibration = wanted if self.corrects(conditions) else 0
        each = (usable - calibration) // len(self.inputs)
        unit = 1
        if conditions.noisy:
            grain = Grain.of(
                usable, wanted / circuits, self.twirls(conditions), conditions.side_by_side
            )
            unit = self.unit(each, grain)
        sides = []
        for ensemble in self.inputs.values():
            settings = self.settings(ensemble, each // unit, unit, rng)
            groups = source_of(ensemble).groups[settings.states]
            # Within a row, shots join their sets at random, since a sampler may return them sorted.
            ties = rng.random(len(settings))
            order = np.lexsort([ties, *settings.bases.T, settings.states, groups])
            sides.append(settings.take(np.repeat(order, unit)))
        return CopyPlan(tuple(sides), self.draws_states, calibration_shots=calibration, unit=unit)


@dataclass(frozen=True, eq=False, kw_only=True)
class ReconstructionTask(CopyTask[Ensemble]):
    """See `tomography.reconstruct`."""

    function = "tomography.reconstruct"

    def result(self, data: Copies) -> Ensemble:
        """Return the states that are nearest to the linear estimates."""
        shadows.check_usable(data)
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

    @property
    def parts(self) -> int:
        """The parts of k independent estimates."""
        return self.k * shadows.PARTS

    def result(self, data: Copies) -> Estimate[Copies]:
        """Return MMD-k."""
        a, b = (Side(ensemble.weights, ensemble.is_pure) for ensemble in (self.a, self.b))
        return shadows.shadow_mmd(data, a, b, self.k)


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassicalMmdTask(CopyTask[Estimate[Copies]]):
    """See `tomography.classical_mmd`."""

    function = "tomography.classical_mmd"
    draws_states = True
    b: Ensemble

    def settings(
        self, ensemble: Ensemble, count: int, unit: int, rng: np.random.Generator
    ) -> Settings:
        """Draw each shot's state by weight."""
        return computational_settings(ensemble.weights, ensemble.num_qubits, count, unit, rng)

    def unit(self, shots: int, grain: Grain) -> int:
        """Keep the variance from rounding a state's shots, unit^2 / 6, to 4% of that of its draws."""
        return min(grain.largest, power_of_two(math.sqrt(shots * self.typical_weight) / 2))

    def result(self, data: Copies) -> Estimate[Copies]:
        """Return the sum of (p - q)^2."""
        return classical_estimate(data)
