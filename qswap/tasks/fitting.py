"""The task of training a circuit from shots: a round for each gradient, and one for the result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import FloatArray
from qswap.analysis.gradient import Leg, best_end, legs_of, next_step, slope_of
from qswap.analysis.mmd import block_terms
from qswap.ensembles.ensemble import Ensemble, ensemble_of
from qswap.ensembles.trainable import Shifted, Trainable
from qswap.planning.budget import Conditions
from qswap.planning.plans import FitPlan, Pairing, PairPlan
from qswap.planning.repeats import round_up
from qswap.planning.shifts import ShiftDesign
from qswap.schemes.descent import Descent, DescentScheme
from qswap.schemes.swap_data import SwapData
from qswap.tasks.correcting import CorrectingTask
from qswap.tasks.fit_result import Fit
from qswap.tasks.moments import MmdTask

# One shot in this many is kept for the final estimate.
_LAST_PART = 8
# Beside its own shots, a round needs at most this many times as many for calibration and a witness.
_OVERHEAD = 1.5


@dataclass(frozen=True, eq=False, kw_only=True)
class FitTask(CorrectingTask[Descent, Fit]):
    """See `qswap.fit`. `latent`, `values` and `weights` are those of a `Trainable`."""

    function = "fit"
    circuit: QuantumCircuit
    data: Ensemble
    latent: Sequence[str]
    values: Sequence[Sequence[float]]
    weights: Sequence[float]
    initial: Sequence[float] | None
    k: int
    shots: int
    iterations: int
    learning_rate: float
    test: str

    @cached_property
    def model(self) -> Trainable:
        """The states, as a function of the parameters."""
        return Trainable(self.circuit, self.latent, np.array(self.values), np.array(self.weights))

    @cached_property
    def _design(self) -> ShiftDesign:
        model = self.model
        return ShiftDesign(
            model.weights, self.data.weights, model.num_rotations, model.separating, self.k
        )

    @property
    def _shots_an_iteration(self) -> int:
        return (self.shots - self.shots // _LAST_PART) // self.iterations

    @cached_property
    def _example(self) -> MmdTask:
        """The final estimate at some parameters, for what does not depend on them."""
        start = self._next_parameters(Descent(), np.random.default_rng(0))
        return self._estimating(self.model.ensemble(start))

    @property
    def fast_path_pair(self) -> tuple[Ensemble, Ensemble]:
        """The model and the data. `drawn_pair` has the model of each round."""
        return self._example.pair

    def drawn_pair(self, plan: FitPlan) -> tuple[Ensemble, Ensemble]:
        """Return the states that a round tests, and the data."""
        if plan.is_last:
            return self.model.ensemble(plan.parameters), self.data
        return ensemble_of(Shifted(self.model, self.model.at(plan.parameters))), self.data

    def scheme(self, conditions: Conditions) -> DescentScheme:
        """Return what builds each round's tests."""
        empty = partial(self._empty_tallies, conditions=conditions)
        return DescentScheme(self._example.scheme(conditions), empty, self._advanced)

    def start(self, scheme: DescentScheme, conditions: Conditions) -> Descent:
        """Return a training without a shot, unless some round would have too few."""
        if conditions.one_round:
            raise ValueError(
                "Each iteration of fit depends on the last, so it cannot be prepared as one batch. "
                "Give your sampler as the backend."
            )
        example = self._example
        tallies = example.start(scheme.tests, conditions)
        least = max(self._design.least_shots, example.calibrating_budget(tallies))
        if conditions.noisy or conditions.witnessed:
            least = math.ceil(least * _OVERHEAD)
        last = max(example.least_stage(tallies), example.calibrating_budget(tallies))
        for_last = math.ceil(_OVERHEAD * last) * _LAST_PART
        needed = max(
            least * self.iterations * _LAST_PART // (_LAST_PART - 1) + _LAST_PART, for_last
        )
        if self.shots < needed:
            raise ValueError(
                f"{self.iterations:,} iterations of this circuit need at least {round_up(needed):,} "
                f"shots, not {self.shots:,}. Use more shots, or fewer iterations."
            )
        return Descent(source=tallies.source, runs=tallies.runs, notes=tallies.notes)

    def next_plan(
        self, data: Descent, conditions: Conditions, rng: np.random.Generator
    ) -> FitPlan | None:
        """Step along the gradients so far, and test the states there."""
        if data.last is not None:
            return None
        parameters = self._next_parameters(data, rng)
        left = self.shots - len(data.gradients) * self._shots_an_iteration
        iterations_left = self.iterations - len(data.gradients)
        if not iterations_left:
            return self._last_plan(parameters, left, conditions, rng)
        budget = self._shots_an_iteration
        example = self._example
        shots = example.for_data(budget, conditions)
        tallies = example.start(example.scheme(conditions), conditions)
        blocks, unit = self._design.blocks(shots, example.grain(tallies, conditions, shots), rng)
        return FitPlan(
            blocks,
            parameters=parameters,
            unit=unit,
            calibration_shots=conditions.usable(budget) - shots,
            later_shots=left - budget,
            later_rounds=iterations_left,
        )

    def half_width(self, data: Descent, level: float = 0.95) -> float | None:
        """Return the error of the final estimate."""
        return None if data.last is None else data.last.mmd(self.k).error(level)

    def result(self, data: Descent) -> Fit:
        """Return the parameters that the last round tested, and the distance that it found."""
        assert data.last is not None
        last = replace(
            data.last, notes=data.notes, runs=data.runs, tiles=data.tiles, folder=data.folder
        )
        estimate = last.mmd(self.k)
        (constant,) = (t.mean for t in block_terms(last, self.k) if t.pairing is Pairing.BB)
        return Fit(
            name=estimate.name,
            distance=estimate.value,
            ensemble=self.model.ensemble(data.points[-1]),
            parameters=self.model.named(data.points[-1]),
            history=np.append(np.add(data.losses, constant), estimate.value),
            shots=data.shots,
            estimate=estimate,
        )

    @cached_property
    def _legs(self) -> list[Leg]:
        return legs_of(self.iterations, len(self.model.parameters), may_scout=self.initial is None)

    def _leg_at(self, iteration: int) -> Leg:
        """Return the leg of an iteration; the last one also leads to the final estimate."""
        return next((leg for leg in self._legs if iteration in leg.iterations), self._legs[-1])

    def _next_parameters(self, data: Descent, rng: np.random.Generator) -> FloatArray:
        leg = self._leg_at(len(data.points))
        if len(data.points) > leg.iterations.start:
            leverage = self.model.leverage(self.model.at(data.points[-1]))
            step = self.learning_rate * next_step(leg, data.gradients)
            return self.model.moved(data.points[-1], step / leverage)
        if leg.follows_scouts:
            return data.points[best_end(self._legs[:-1], data.losses)]
        return self.model.random_parameters(rng) if self.initial is None else np.array(self.initial)

    def _advanced(self, data: Descent, plan: FitPlan, tallies: SwapData) -> Descent:
        model = self.model
        point = model.at(plan.parameters)
        iteration = len(data.gradients)
        slope = slope_of(tallies, self._design, self._leg_at(iteration).guidance(iteration))
        gradient = model.gradient(point, slope.by_angle) / model.leverage(point)
        return replace(
            data, gradients=(*data.gradients, gradient), losses=(*data.losses, slope.loss)
        )

    def _last_plan(
        self, parameters: FloatArray, shots: int, conditions: Conditions, rng: np.random.Generator
    ) -> FitPlan:
        task = replace(self._estimating(self.model.ensemble(parameters)), shots=shots)
        plan = task.next_plan(task.start(task.scheme(conditions), conditions), conditions, rng)
        assert isinstance(plan, PairPlan)
        as_planned = {each.name: getattr(plan, each.name) for each in fields(plan)}
        return FitPlan(**as_planned, parameters=parameters, is_last=True)

    def _empty_tallies(self, plan: FitPlan, conditions: Conditions) -> SwapData:
        task = self._estimating(self.drawn_pair(plan)[0])
        return task.start(task.scheme(conditions), conditions)

    def _estimating(self, states: Ensemble) -> MmdTask:
        """Return the task of estimating the distance from some states to the data, in one round."""
        return MmdTask(
            a=states,
            b=self.data,
            k=self.k,
            max_k=None,
            diagonal=True,
            groups=None,
            access="chosen",
            method="u-statistic",
            shots=self.shots // _LAST_PART,
            test=self.test,
            mitigate=self.mitigate,
            twirl=self.twirl,
        )
