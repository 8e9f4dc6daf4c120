"""How a task of single copies plans its rounds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from qswap._internal.arguments import FloatArray, whole
from qswap.analysis.copies import Snapshots, may_become_usable
from qswap.analysis.snapshots.estimates import MAX_K
from qswap.analysis.snapshots.halves import MAX_QUBITS, check_members
from qswap.analysis.tallies import refuse_unlabelled
from qswap.ensembles.ensemble import Ensemble, check_comparable, circuit_weights, source_of
from qswap.planning import copies
from qswap.planning.budget import Conditions, witness_shots
from qswap.planning.copies import Chosen
from qswap.planning.plans import CopyPlan, Settings, Side
from qswap.planning.repeats import TooFewRepeats, round_up
from qswap.planning.units import Grain, power_of_two
from qswap.schemes.copy_data import CopyData
from qswap.schemes.labels import labels_a_circuit
from qswap.schemes.shadow import LEAST_KNOWN_SHOTS, Shadow
from qswap.tasks.measured_labels import expected_weights
from qswap.tasks.pair_tasks import side_of
from qswap.tasks.staged import StagedTask

MAX_COPIES = 10**7
# One shot in this many calibrates. A known bit varies far less than a snapshot does.
_CALIBRATION_PART = 10
# Each factor of a state has this many twirls of each basis, if it can.
_TWIRLS_A_BASIS = 16
# Units are small enough for this many times the fewest that would do.
_SPARE_UNITS = 4
# All shots of a unit meet one state. Where that is drawn, a unit grows only past this many rows.
_RANDOM_ROWS = 2**17


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyTask[Result](StagedTask[CopyData, Result]):
    """Single copies in random Pauli bases, of which each ensemble gets an equal share.

    Attributes:
        every_state: Whether the answer needs shots of each state, so that no sample of them will do.
        a: The first ensemble.
        access: How states are met: "chosen", "random", or "unknown", which also counts the weights.
    """

    every_state: ClassVar[bool] = False
    a: Ensemble
    access: str = "chosen"

    def __post_init__(self) -> None:
        check_comparable(*self.ensembles)
        whole("The number of single copies", self.shots, 1, MAX_COPIES)
        whole("The order, for single copies,", self.highest_order, 1, MAX_K)

    @cached_property
    def ensembles(self) -> list[Ensemble]:
        """The one ensemble, or the two."""
        return list(self.inputs.values())

    @property
    def highest_order(self) -> int:
        """The highest power of a state that the shots must serve."""
        return 1

    @property
    def needs_labels(self) -> bool:
        """Whether the answer takes several shots of one state."""
        return self.highest_order > 1 or self.every_state

    @property
    def pools_states(self) -> bool:
        """Whether the states of two samples are planned as one, so that a test may relabel them."""
        return False

    def chooses(self, ensemble: Ensemble) -> bool:
        """Say whether a plan chooses which of an ensemble's states each shot meets."""
        return self.access == "chosen" and source_of(ensemble).chosen

    def side(self, ensemble: Ensemble) -> Side:
        """Return what estimators may know of an ensemble before any shot."""
        return side_of(ensemble, self.access == "unknown")

    def weights(self, ensemble: Ensemble) -> FloatArray:
        """Return the share of an ensemble's shots that each of its circuits should get."""
        return circuit_weights(ensemble)

    def scheme(self, conditions: Conditions) -> Shadow:
        """Return the scheme of single copies."""
        sources = [source_of(ensemble) for ensemble in self.ensembles]
        return Shadow(sources, self.corrects(conditions), self.twirls(conditions))

    def check(self, conditions: Conditions) -> None:
        """Refuse, before any shot, what single copies could never answer on this budget."""
        whole("The qubits of a state, for single copies,", self.a.num_qubits, 1, MAX_QUBITS)
        if self.needs_labels:
            refuse_unlabelled("This", *map(self.side, self.ensembles))
        needed = self._least_shots
        if self.corrects(conditions):
            needed = max(needed + self._least_known_shots, 2 * self._least_known_shots)
            needed = max(
                needed, self._least_shots * _CALIBRATION_PART // (_CALIBRATION_PART - 1) + 1
            )
        if conditions.witnessed:
            needed += witness_shots(2 * needed)
        if self.shots < needed:
            raise TooFewRepeats(
                f"A budget of {self.shots:,} single copies is too small for these states, so none was "
                f"spent. Use at least {round_up(needed):,} shots in all."
            )

    def start(self, scheme: Shadow, conditions: Conditions) -> CopyData:
        """Return no shots."""
        self.check(conditions)
        sides = []
        for ensemble, source in zip(self.ensembles, scheme.sources, strict=True):
            side = self.side(ensemble)
            if conditions.noisy and not self.mitigate:  # What such a device makes is mixed.
                side = replace(side, pure=False)
            sides.append(Snapshots.none(side, source.num_qubits, np.array(source.groups)))
        return CopyData(
            tuple(sides),
            self.a.dimension,
            source=conditions.described,
            runs=(conditions.run,),
            notes=self.noise_notes(conditions),
        )

    @cached_property
    def _circuits(self) -> int:
        return sum(int(source_of(each).groups.max()) + 1 for each in self.ensembles)

    @cached_property
    def _least_known_shots(self) -> int:
        """The calibration of all circuits. Each qubit of a label lowers the gains, and needs more."""
        label_bits = max(labels_a_circuit(source_of(e)) for e in self.ensembles).bit_length() - 1
        return LEAST_KNOWN_SHOTS * self._circuits * (1 + 2 * label_bits)

    def for_data(self, budget: int, conditions: Conditions) -> int:
        """Return the part of a budget that a witness and the calibration leave."""
        usable = conditions.usable(budget)
        if not self.corrects(conditions):
            return usable
        least = min(self._least_known_shots, usable // 2)
        return usable - max(usable // _CALIBRATION_PART, least)

    def calibrating_budget(self, data: CopyData) -> int:
        """Return a budget whose calibration suffices for all circuits."""
        return self._least_known_shots * _CALIBRATION_PART

    def may_become_usable(self, data: CopyData) -> bool:
        """Say whether more shots could still show every gain to be enough."""
        return may_become_usable(data)

    def least_stage(self, data: CopyData) -> int:
        """Return the fewest shots of data with which a stage gives a usable estimate."""
        return self._least_shots

    @cached_property
    def _least_shots(self) -> int:
        k = self.highest_order
        needs = []
        for ensemble in self.ensembles:
            if self.chooses(ensemble):
                size = int(np.count_nonzero(self.weights(ensemble)))
                needs.append(copies.least_units(size, k, self.every_state))
            else:
                weights = expected_weights(ensemble) if self.needs_labels else np.ones(1)
                needs.append(copies.least_draws(weights, k, self.every_state))
        if self.pools_states:  # The smaller sample gets only its share of the shots.
            sizes = [len(ensemble) for ensemble in self.ensembles]
            return -(-needs[np.argmin(sizes)] * sum(sizes) // min(sizes))
        return len(needs) * max(needs)

    def round_plan(
        self, data: CopyData, conditions: Conditions, shots: int, rng: np.random.Generator
    ) -> CopyPlan:
        """Say which state and basis each shot gets."""
        unit = self.unit(shots, self.grain(conditions, shots)) if conditions.noisy else 1
        if self.pools_states:
            sides = self._pooled(shots // unit, rng)
        else:
            units = shots // len(self.ensembles) // unit
            sides = [self.settings(each, units, unit, rng) for each in self.ensembles]
        for ensemble, (settings, _) in zip(self.ensembles, sides, strict=True):
            self.check_memory(ensemble, settings)
        return CopyPlan(
            tuple(copies.in_rows(each.settings, unit, rng) for each in sides),
            random_labels=self.access != "chosen",
            chances=tuple(each.chances for each in sides),
            unit=unit,
        )

    def check_memory(self, ensemble: Ensemble, settings: Settings) -> None:
        """Refuse a round whose states would be too many to estimate."""
        k = self.highest_order
        if source_of(ensemble).chosen:
            members = int(np.count_nonzero(np.bincount(settings.states) >= k))
        else:
            members = min(len(self.side(ensemble).weights), len(settings) // k)
        if self.needs_labels or not self.side(ensemble).counted:
            check_members(members, k, ensemble.num_qubits)

    def grain(self, conditions: Conditions, shots: int) -> Grain:
        """Say how finely to cut a round with this many shots of data."""
        a_circuit = shots / (_CALIBRATION_PART - 1) / self._circuits
        return Grain.of(shots, a_circuit, self.twirls(conditions), conditions.side_by_side)

    @property
    def typical_weight(self) -> float:
        """The weight of the circuit that a shot meets on average, in the more even ensemble."""
        return min(float(self.weights(each) @ self.weights(each)) for each in self.ensembles)

    def unit(self, shots: int, grain: Grain) -> int:
        """Return the shots of one twirl, which share their state, their basis and their set."""
        cells = 2 * len(self.ensembles) * self.highest_order * 3**self.a.num_qubits
        unit = max(
            grain.unit(shots * self.typical_weight / cells, _TWIRLS_A_BASIS), grain.least_unit(1)
        )
        if self.access != "chosen":
            unit = min(unit, power_of_two(shots / _RANDOM_ROWS))
        return min(unit, power_of_two(shots / self._least_shots / _SPARE_UNITS))

    def settings(
        self, ensemble: Ensemble, units: int, unit: int, rng: np.random.Generator
    ) -> Chosen:
        """Say what each of an ensemble's units measures."""
        return self._spread(self.weights(ensemble), self.chooses(ensemble), units, rng)

    def _spread(
        self, weights: FloatArray, is_chosen: bool, units: int, rng: np.random.Generator
    ) -> Chosen:
        n, k = self.a.num_qubits, self.highest_order
        if is_chosen:
            return copies.chosen_settings(weights, n, k, units, self.every_state, rng)
        return Chosen(copies.random_settings(weights, n, k, units, rng))

    def _pooled(self, units: int, rng: np.random.Generator) -> list[Chosen]:
        size_a, size_b = map(len, self.ensembles)
        weights = np.full(size_a + size_b, 1 / (size_a + size_b))
        settings, chances = self._spread(weights, self.access == "chosen", units, rng)
        a = settings.take(np.flatnonzero(settings.states < size_a))
        b = settings.take(np.flatnonzero(settings.states >= size_a))
        b = replace(b, states=b.states - size_a)
        if chances is None:
            return [Chosen(a), Chosen(b)]
        return [Chosen(a, chances[:size_a]), Chosen(b, chances[size_a:])]
