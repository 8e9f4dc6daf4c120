"""How a task that averages a power of the overlap plans its pilot and its rounds."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qswap.analysis.blocks import Block
from qswap.analysis.grouping import grouped
from qswap.analysis.noise import NoiseError
from qswap.analysis.pilot import Choice, Question
from qswap.analysis.tallies import Tallies, refuse_unlabelled
from qswap.ensembles.ensemble import Ensemble
from qswap.exact.balls import Balls
from qswap.planning import designs
from qswap.planning.budget import Conditions
from qswap.planning.plans import AMONG_STATES, Design, Pairing, PairPlan, Pairs, Plan, Side
from qswap.planning.population import Population
from qswap.planning.references import (
    HIGHEST_ORDER,
    least_reference_shots,
    reference_pairs,
    references_reach,
)
from qswap.planning.repeats import check_repeats
from qswap.schemes.pairs import PairScheme
from qswap.schemes.swap_data import SwapData
from qswap.tasks import measured_labels
from qswap.tasks.budgeted import BudgetedTask

# The next five balance what a pilot costs against how often it picks the second-best design. No
# value's mean depends on them.
#
# A pilot takes one shot in this many. Beyond one qubit the designs are closer, and it takes more.
_PILOT_PART = 20
_PILOT_PART_AT_TWO_QUBITS = 10
# With fewer shots it could not tell close ensembles from distant ones, and more would add nothing.
_FEWEST_PILOT_SHOTS = 1000
_MOST_PILOT_SHOTS = 50_000
# Ensembles with fewer states in all are seldom close, and cheap to measure pair by pair.
_FEWEST_STATES = 20
# With a target error, the design is chosen for this many shots over the square of the target.
_SHOTS_FOR_A_TARGET = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class PowerTask[Result](BudgetedTask[Result]):
    """Tests the states of one or two ensembles against each other, or against references.

    Attributes:
        a: The first ensemble.
        method: "u-statistic" or "references"; or "auto" to let a pilot choose.
    """

    a: Ensemble
    method: str = "auto"

    @property
    @abstractmethod
    def highest_order(self) -> int:
        """The highest power of the overlap that the shots must serve."""

    @property
    def order(self) -> int:
        """The power whose error decides the design."""
        return self.highest_order

    @property
    def expects_closeness(self) -> bool:
        """Whether the distance is likely enough to be small that a pilot should look."""
        return sum(len(side.weights) for side in self._sides) >= _FEWEST_STATES

    @property
    def _sides(self) -> tuple[Side, ...]:
        """The one ensemble, or the two."""
        return self.circuit_sides[: len(self.inputs)]

    @property
    def pairings(self) -> tuple[Pairing, ...]:
        """The blocks among the states."""
        return AMONG_STATES if len(self.inputs) > 1 else (Pairing.AA,)

    @cached_property
    def balls(self) -> tuple[Balls, Balls] | None:
        """The balls of close states that each count as one label, if there are any."""
        return None

    def start(self, scheme: PairScheme, conditions: Conditions) -> SwapData:
        """Return empty tallies, unless the labels could never give the answer."""
        data = super().start(scheme, conditions)
        k = self.highest_order
        if k > 1:
            refuse_unlabelled(f"k = {k}", data.a, data.b)
        if k > 1 and self.has_measured_labels:
            shots = self.for_data(self.shots, conditions)
            measured_labels.check_powers(self.pair, self.pairings, k, shots)
        if self.method == "references" and (obstacle := self._obstacle_to_references(data)):
            raise ValueError(f'method="references" {obstacle}.')
        return data

    def _obstacle_to_references(self, data: SwapData) -> str | None:
        """Say what keeps the states from being tested against references, if anything does."""
        if self.real_access != "chosen" or not (data.a.pure and data.b.pure):
            return 'needs pure states, and access="chosen"'
        if not references_reach(data.dimension, self.highest_order):
            return f"serves k up to {HIGHEST_ORDER[2]} for one qubit, and up to {HIGHEST_ORDER[4]} for two"
        if data.scheme is None or data.scheme.references is None:
            return (
                "needs twirls to correct noise, and two-qubit states as amplitudes: "
                "Ensemble(a.states, a.weights)"
            )
        return None

    def next_plan(
        self, data: SwapData, conditions: Conditions, rng: np.random.Generator
    ) -> Plan | None:
        """Return a pilot if one is due, or else the next stage."""
        budget = 0 if data.rounds else self._pilot_budget(data, conditions)
        if not budget:
            return super().next_plan(data, conditions, rng)
        shots = self.for_data(budget, conditions)
        choice = self.question(data, shots).pilot_choice()
        plan = self.among_states(data, conditions, shots, choice, rng)
        return self.paid_for(replace(plan, pilot=True), data, conditions, budget, rounds_left=1)

    @property
    def may_pilot(self) -> bool:
        """Whether outcomes may choose the design."""
        return self.method == "auto" and self.real_access == "chosen"

    def _pilot_budget(self, data: SwapData, conditions: Conditions) -> int:
        """Return the shots of a pilot; 0 if there is to be none."""
        if not self.may_pilot or conditions.one_round:
            return 0
        part = _PILOT_PART_AT_TWO_QUBITS if data.dimension == 4 else _PILOT_PART
        budget = min(self._horizon // part, _MOST_PILOT_SHOTS)
        if budget < max(_FEWEST_PILOT_SHOTS, self.calibrating_budget(data)):
            return 0
        if self.for_data(budget, conditions) < self.least_stage(data):
            return 0
        rest = self.for_data(self._horizon - budget, conditions)
        return budget if self.question(data, rest).may_gain() else 0

    @property
    def _horizon(self) -> int:
        """The shots that the design is chosen for."""
        if self.error is None:
            return self.shots
        return min(self.shots, int(_SHOTS_FOR_A_TARGET / self.error**2))

    def question(self, data: SwapData, shots: int) -> Question:
        """Return what a design is to be chosen for."""
        # What a device made has another value by references than by pairs of its states.
        is_raw = data.scheme is not None and data.scheme.noisy and not data.scheme.correcting
        suits_references = self.expects_closeness and not is_raw
        return Question(
            sides=self._sides,
            dimension=data.dimension,
            k=self.order,
            highest_order=self.highest_order,
            shots=shots,
            may_use_references=suits_references and not self._obstacle_to_references(data),
        )

    def choice(self, data: SwapData, conditions: Conditions, shots: int) -> Choice:
        """Return the design of the next stage: the one that is named, piloted, or under way."""
        if self._tests_references(data):
            return Choice(references=True)
        if not data.piloted:
            return Choice()
        if self.staged_rounds(data):
            drawn = {p: block for p, block in data.blocks.items() if block.design is Design.DRAWN}
            each = {p: int((block.shots // block.draws).max()) for p, block in drawn.items()}
            return Choice(shots_a_pair=each)
        rest = self.for_data(self._horizon - sum(data.rounds), conditions)
        try:
            return self.question(data, rest).choice(data)
        except NoiseError:  # The pilot's own calibration is too small to show the gain.
            return Choice()

    def _tests_references(self, data: SwapData) -> bool:
        return self.method == "references" or Pairing.AR in data.blocks

    def least_stage(self, data: SwapData) -> int:
        """Return the fewest shots with which each block gives an estimate."""
        if self.balls:
            return 0
        k = self.highest_order
        least = designs.least_budget(*self.circuit_sides, self.pairings, k, self.real_access)
        may_turn_to_them = data.piloted and not self._obstacle_to_references(data)
        if self._tests_references(data) or may_turn_to_them:
            return max(least, least_reference_shots(self._sides, data.dimension, k))
        return least

    def round_plan(
        self, data: SwapData, conditions: Conditions, shots: int, rng: np.random.Generator
    ) -> PairPlan:
        """Spend a stage's shots by the design that is chosen."""
        choice = self.choice(data, conditions, shots)
        if choice.references:
            grain = self.grain(data, conditions, shots)
            k = self.highest_order
            plan = reference_pairs(self._sides, data.dimension, k, shots, grain, rng)
        else:
            plan = self.among_states(data, conditions, shots, choice, rng)
        return replace(plan, replaces_pilot=data.piloted and not self.staged_rounds(data))

    def among_states(
        self,
        data: SwapData,
        conditions: Conditions,
        shots: int,
        choice: Choice,
        rng: np.random.Generator,
    ) -> PairPlan:
        """Share the shots among the blocks."""
        a, b = self.circuit_sides
        if self.balls:  # Two states of one ball are no longer known to be the same.
            a, b = replace(a, pure=False), replace(b, pure=False)
        k = self.highest_order
        grain = self.grain(data, conditions, shots)
        plan = designs.power_pairs(
            a, b, self.pairings, k, shots, self.real_access, grain, rng, choice.shots_a_pair
        )
        if self.real_access == "chosen":
            return plan
        if self.states_are_chosen and shots > self.shots // 2:
            self._check_repeats(Tallies(a, b, 0, {}), plan.blocks)
        return replace(plan, least_shots=self.least_random_shots)

    def _check_repeats(self, empty: Tallies, blocks: Mapping[Pairing, Pairs]) -> None:
        """Refuse random pairs that would spend most of the budget, and give no estimate."""
        counts = {pairing: Block.of(pairs, pairs.shots) for pairing, pairs in blocks.items()}
        ahead = replace(empty, blocks=counts)
        if self.balls:
            ahead = grouped(ahead, *self.balls)
        for pairing, block in ahead.blocks.items():
            population = Population.of(pairing, ahead.a, ahead.b)
            check_repeats(population, block, self.highest_order, self.shots)

    def check_known_labels(self) -> None:
        """Refuse to test samples whose states or weights a run would have to find out."""
        if self.counts_weights or not self.states_are_chosen:
            raise ValueError(
                "A test of samples needs one known label for each state, and known weights."
            )
