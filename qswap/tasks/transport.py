"""The task of the Wasserstein distance, whose rounds choose their pairs from the earlier ones."""

import math
from dataclasses import dataclass, replace

import numpy as np

from qswap.analysis import bracket, lowrank
from qswap.analysis.estimate import Estimate
from qswap.analysis.merging import distinct_states, merged, with_repeats
from qswap.analysis.tallies import refuse_unlabelled
from qswap.ensembles.alike import first_alike
from qswap.ensembles.ensemble import Ensemble, source_of
from qswap.planning import rounds
from qswap.planning.budget import Conditions
from qswap.planning.plans import Design, Pairing, PairPlan
from qswap.planning.population import Population, check_pairs
from qswap.planning.repeats import TooFewRepeats, check_covered, coverage_shots
from qswap.planning.rounds import Purpose
from qswap.planning.units import Grain, in_shots, power_of_two
from qswap.schemes.pairs import PairScheme
from qswap.schemes.swap_data import SwapData
from qswap.tasks import measured_labels
from qswap.tasks.budgeted import BudgetedTask

# With a target error, a stage has at least this many shots for each state.
_LEAST_SHOTS_A_STATE = 200
# The estimator deals each cell's shots into two halves.
_LEAST_SHOTS_A_CELL = 2
# On a noisy device a cell gets this many twirls on average. Half of them show how twirls vary, even
# in a cell of little weight. A cell that is met at random gets more, so that none comes up short.
_TWIRLS_A_CELL = 4
_UNITS_A_RANDOM_CELL = 32
# A focusing round spends most of its shots on about this many cells for each state.
_CANDIDATES_A_STATE = 4
# A fit's time goes by its cells. Past the larger of these two, each gets more shots instead.
_MOST_FITTED_CELLS = 10**6
_FITTED_CELLS_A_STATE = 50
# A limit on time: the search for each of a fit's seven plans goes over all pairs.
MAX_FITTED_STATES = 50_000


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
        sizes = len(data.a.weights), len(data.b.weights)
        if max(sizes) > MAX_FITTED_STATES or not self._fits(data, conditions):
            check_pairs(math.prod(sizes))
        if not self._chooses_pairs:
            return data
        a = with_repeats(data.a, first_alike(source_of(self.a)))
        b = with_repeats(data.b, first_alike(source_of(self.b)))
        return replace(data, a=a, b=b)

    @property
    def _chooses_pairs(self) -> bool:
        """Whether a plan may leave out any pair that it does not need."""
        return self.real_access == "chosen" and self.method != "plugin"

    def _fits(self, data: SwapData, conditions: Conditions) -> bool:
        """Whether one survey is enough for a fit of the states, which needs no matrix of all pairs."""
        shots = self.for_data(self.shots, conditions)
        return self._chooses_pairs and lowrank.will_fit(merged(data), shots)

    def _rounds(self, data: SwapData, conditions: Conditions) -> rounds.Rounds:
        if conditions.one_round or not self._chooses_pairs:
            return rounds.ONE_ROUND
        if self._fits(data, conditions):
            return rounds.ONE_ROUND
        return rounds.adaptive_rounds(_sizes(data), self.for_data(self.shots, conditions))

    def shares(self, data: SwapData, conditions: Conditions) -> list[float]:
        """Return the share of a stage's shots that each of its rounds gets."""
        return [share for share, _ in self._rounds(data, conditions)]

    def least_stage(self, data: SwapData) -> int:
        """Return some shots for each state; for the plug-in, twice enough to meet every pair."""
        if self.method == "plugin":
            return 2 * coverage_shots(Population(self.a.weights, self.b.weights))
        return _LEAST_SHOTS_A_STATE * sum(_sizes(data))

    def round_plan(
        self, data: SwapData, conditions: Conditions, shots: int, rng: np.random.Generator
    ) -> PairPlan:
        """Survey all pairs, focus on some, or price the best plan."""
        stage = self._rounds(data, conditions)
        _, purpose = stage[len(data.rounds) % len(stage)]
        grain = self.grain(data, conditions, shots)
        sizes = _sizes(data)
        data = merged(data)
        if purpose is Purpose.SURVEY:
            return self._survey(data, shots, grain, rng)
        overlaps, stderr, best = bracket.best_guess(data, rng)
        if purpose is Purpose.PRICE:
            unit = grain.unit(shots / len(best.mass))
            cells = rounds.price(best, shots // unit)
        else:
            candidates = min(math.prod(sizes), _CANDIDATES_A_STATE * sum(sizes))
            unit = grain.unit(shots / candidates, _TWIRLS_A_CELL)
            cells = rounds.focus(data.a, data.b, overlaps, stderr, best, shots // unit, rng)
        blocks = {Pairing.AB: in_shots(cells, unit)}
        return PairPlan(blocks, pricing=purpose is Purpose.PRICE, unit=unit)

    def _survey(
        self, data: SwapData, shots: int, grain: Grain, rng: np.random.Generator
    ) -> PairPlan:
        sides = (data.a, data.b) if self._chooses_pairs else self.circuit_sides
        population = Population.of(Pairing.AB, *sides)
        unit = grain.unit(shots / population.size, _TWIRLS_A_CELL)
        if self.real_access != "chosen" and population.size > 1:
            # Random pairs keep their draws, and take a unit that suits the rarest.
            rarest = shots * population.classes()[0].min()
            unit = min(grain.largest, power_of_two(rarest / _UNITS_A_RANDOM_CELL))
        purities = rounds.purities(data.a, data.b, shots // unit)
        blocks = {pairing: in_shots(pairs, unit) for pairing, pairs in purities.items()}
        spent = sum(int(pairs.shots.sum()) for pairs in blocks.values())
        if spent >= shots:
            raise TooFewRepeats(
                f"The purities of these mixed states alone take {spent:,} shots, of {shots:,}. "
                'Allow more: shots_needed(a, b, error, metric="wasserstein") says how many.'
            )
        most_cells = max(_MOST_FITTED_CELLS, _FITTED_CELLS_A_STATE * sum(_sizes(data)))
        if self._chooses_pairs and lowrank.will_fit(data, shots) and population.size > most_cells:
            repeats = -(-shots // (unit * most_cells))
        else:
            repeats = 1
        across = rounds.survey(population, shots - spent, self.real_access, unit * repeats, rng)
        if self.method == "plugin" and not data.rounds:
            check_covered(population, across)
        least = _LEAST_SHOTS_A_CELL if across.design is Design.ALL else self.least_random_shots
        return PairPlan(blocks | {Pairing.AB: across}, least_shots=least, unit=unit)

    def estimate(self, data: SwapData) -> Estimate[SwapData]:
        """Return the distance."""
        return data.wasserstein(self.method)


def _sizes(data: SwapData) -> tuple[int, int]:
    """Return the numbers of states that the rounds tell apart."""
    data = merged(data)
    return distinct_states(data.a), distinct_states(data.b)
