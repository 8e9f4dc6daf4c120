"""The task of the Wasserstein distance, whose rounds choose their pairs from the earlier ones."""

from dataclasses import dataclass

import numpy as np

from qswap.analysis import bracket, lowrank
from qswap.analysis.estimate import Estimate
from qswap.analysis.tallies import refuse_unlabelled
from qswap.ensembles.ensemble import Ensemble
from qswap.planning import rounds
from qswap.planning.budget import Conditions
from qswap.planning.plans import Design, Pairing, PairPlan
from qswap.planning.population import Population, check_pairs
from qswap.planning.repeats import check_covered, coverage_shots
from qswap.planning.rounds import Purpose
from qswap.schemes.pairs import PairScheme
from qswap.schemes.swap_data import SwapData
from qswap.tasks import measured_labels
from qswap.tasks.pair_tasks import BudgetedTask

# With a target error, a stage has at least this many shots for each state.
_LEAST_SHOTS_A_STATE = 200
# The estimator deals each cell's shots into two halves.
_LEAST_SHOTS_A_CELL = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class WassersteinTask(BudgetedTask[Estimate[SwapData]]):
    """See `estimate_wasserstein`."""

    function = "estimate_wasserstein"
    a: Ensemble
    b: Ensemble
    method: str

    def start(self, scheme: PairScheme, conditions: Conditions) -> SwapData:
        """Return empty tallies, unless the labels could never give the answer."""
        data = super().start(scheme, conditions)
        refuse_unlabelled("The Wasserstein distance", data.a, data.b)
        if self.has_measured_labels:
            shots = self.for_data(self.shots, conditions)
            measured_labels.check_transport(self.pair, self.method == "plugin", shots)
        check_pairs(len(data.a.weights) * len(data.b.weights))
        return data

    def _rounds(self, data: SwapData, conditions: Conditions) -> rounds.Rounds:
        if conditions.one_round or self.real_access != "chosen" or self.method == "plugin":
            return rounds.ONE_ROUND
        shots = self.for_data(self.shots, conditions)
        if lowrank.will_fit(data, shots):
            return rounds.ONE_ROUND
        return rounds.adaptive_rounds(data.a, data.b, shots)

    def shares(self, data: SwapData, conditions: Conditions) -> list[float]:
        """Return the share of a stage's shots that each of its rounds gets."""
        return [share for share, _ in self._rounds(data, conditions)]

    def least_stage(self, data: SwapData) -> int:
        """Return some shots for each state; for the plug-in, twice enough to meet every pair."""
        if self.method == "plugin":
            return 2 * coverage_shots(Population(self.a.weights, self.b.weights))
        return _LEAST_SHOTS_A_STATE * (len(data.a.weights) + len(data.b.weights))

    def pairs(
        self, data: SwapData, conditions: Conditions, shots: int, rng: np.random.Generator
    ) -> PairPlan:
        """Survey all pairs, focus on some, or price the best plan."""
        stage = self._rounds(data, conditions)
        _, purpose = stage[len(data.rounds) % len(stage)]
        if purpose is Purpose.SURVEY:
            return self._survey(data, shots, rng)
        overlaps, stderr, best = bracket.best_guess(data)
        if purpose is Purpose.FOCUS:
            cells = rounds.focus(data.a, data.b, overlaps, stderr, best, shots, rng)
            return PairPlan({Pairing.AB: cells})
        return PairPlan({Pairing.AB: rounds.price(best, shots)}, pricing=True)

    def _survey(self, data: SwapData, shots: int, rng: np.random.Generator) -> PairPlan:
        blocks = rounds.purities(data.a, data.b, shots)
        spent = sum(int(pairs.shots.sum()) for pairs in blocks.values())
        if spent >= shots:
            raise ValueError(
                f"The purities of these mixed states alone take {spent:,} shots, of {shots:,}."
            )
        population = Population.of(Pairing.AB, *self.circuit_sides)
        across = rounds.survey(population, shots - spent, self.real_access, rng)
        if self.method == "plugin" and not data.rounds:
            check_covered(population, across)
        least = _LEAST_SHOTS_A_CELL if across.design is Design.ALL else self.least_random_shots
        return PairPlan(blocks | {Pairing.AB: across}, least_shots=least)

    def estimate(self, data: SwapData) -> Estimate[SwapData]:
        """Return the distance."""
        return data.wasserstein(self.method)
