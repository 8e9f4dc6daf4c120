"""Tasks on a budget, which they spend at once or in stages up to a target error."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qswap._internal.arguments import MAX_SHOTS, fraction, whole
from qswap.analysis.data import RunData
from qswap.analysis.estimate import Estimate
from qswap.analysis.noise import NoiseError
from qswap.planning.budget import Conditions, with_calibration, witness_shots
from qswap.planning.plans import Plan
from qswap.planning.repeats import TooFewRepeats, round_up
from qswap.tasks.correcting import CorrectingTask

# With a target error, no stage has fewer shots than this: its error bar would be too unsure.
_LEAST_STAGE = 2000
# The first stage has this many shots over the square of the target, about a quarter of the need.
_FIRST_STAGE = 0.5
# Each later stage aims this far past the need that the error so far implies, and adds at most
# this many times the shots so far. It adds at least as many again if it has several rounds to
# pay for, and else this share.
_MARGIN = 1.1
_MOST_GROWTH = 3
_LEAST_GROWTH = 0.3
# A refusal advises this many times the need, so that the next forecast is clear of the target.
_ADVICE_MARGIN = 2
# Where there is no estimate yet, the need is taken as this many times the shots so far.
_GROWTH_WITHOUT_ESTIMATE = 2
_MORE_STATES = "The error of sampling the states is above the target, so it takes more states."


def checked_budget(shots: int | None, default: int) -> int:
    """Check a call's shots."""
    return whole("shots", default if shots is None else shots, 1, MAX_SHOTS)


def checked_error(error: float | None) -> float | None:
    """Check a call's target error."""
    if error is not None and fraction("error", error) < MAX_SHOTS**-0.5:
        raise ValueError(
            f"error must be at least {MAX_SHOTS**-0.5:g}, not {error:g}: less would pass the limit on shots."
        )
    return None if error is None else float(error)


@dataclass(frozen=True, eq=False, kw_only=True)
class StagedTask[Data: RunData, Result](CorrectingTask[Data, Result]):
    """A task on a budget. It goes in one stage, or in growing ones until a target error is met.

    A stage is one round, or for the Wasserstein distance several that adapt to each other.

    Attributes:
        shots: The whole budget.
        error: The half-width of the 95% interval at which to stop.
    """

    shots: int
    error: float | None = None

    @abstractmethod
    def estimate(self, data: Data) -> Result:
        """Return the answer from the data so far."""

    @abstractmethod
    def round_plan(
        self, data: Data, conditions: Conditions, shots: int, rng: np.random.Generator
    ) -> Plan:
        """Spend shots on the round that follows the data."""

    @abstractmethod
    def least_stage(self, data: Data) -> int:
        """Return the fewest shots of data with which a stage gives a usable estimate."""

    def shares(self, data: Data, conditions: Conditions) -> list[float]:
        """Return the share of a stage's shots that each of its rounds gets."""
        return [1.0]

    @abstractmethod
    def for_data(self, budget: int, conditions: Conditions) -> int:
        """Return the part of a budget that a witness and the calibration leave."""

    @abstractmethod
    def calibrating_budget(self, data: Data) -> int:
        """Return a budget whose calibration suffices for all circuits."""

    @abstractmethod
    def may_become_usable(self, data: Data) -> bool:
        """Say whether more shots could still show every circuit's gain to be enough."""

    def staged_rounds(self, data: Data) -> tuple[int, ...]:
        """Return the shots of each round so far that is part of a stage."""
        return data.rounds

    def next_plan(
        self, data: Data, conditions: Conditions, rng: np.random.Generator
    ) -> Plan | None:
        """Return the next round of this stage, or the first of another."""
        shares = self.shares(data, conditions)
        staged = self.staged_rounds(data)
        position = len(staged) % len(shares)
        left = self.shots - sum(data.rounds)
        if self.error is None or conditions.one_round:
            stage = self.shots if len(staged) < len(shares) else 0
        elif position:  # The stage's first round shows how large the stage is.
            stage = round(data.rounds[-position] / shares[0])
        else:
            stage = self._next_stage(data, conditions, self.error, shares)
        if not stage:
            return None
        budget = min(int(shares[position] * stage), left)
        plan = self.round_plan(data, conditions, self.for_data(budget, conditions), rng)
        return self.paid_for(plan, data, conditions, budget, len(shares) - position - 1)

    def paid_for(
        self, plan: Plan, data: Data, conditions: Conditions, budget: int, rounds_left: int
    ) -> Plan:
        """Give a plan the rest of its round's budget, and say what its stage and others may add."""
        shares = self.shares(data, conditions)
        later = 0 if conditions.one_round else self.shots - sum(data.rounds) - budget
        stages = 0
        if self.error is not None:
            growth = 1 + _least_growth(adapts=len(shares) > 1)
            stages = math.ceil(math.log(self.shots / (sum(data.rounds) + budget), growth))
        return replace(
            plan,
            calibration_shots=conditions.usable(budget) - self.for_data(budget, conditions),
            later_shots=later,
            later_rounds=len(shares) * stages + rounds_left if later else 0,
        )

    def half_width(self, data: Data, level: float = 0.95) -> float | None:
        """Return the error of the answer, or the largest of those of the estimates behind it."""
        return max((each.error(level) for each in self.estimates(data)), default=None)

    def estimates(self, data: Data) -> list[Estimate[Data]]:
        """List the estimates that the answer rests on."""
        result = self.estimate(data)
        return [result] if isinstance(result, Estimate) else []

    @property
    def has_target(self) -> bool:
        """Whether the task is to stop at some error."""
        return self.error is not None

    def shortfall(self, data: Data) -> str | None:
        """Say why the target error is out of reach, if it is."""
        if self.error is None:
            return None
        (estimate,) = self.estimates(data)
        if estimate.error() <= self.error:
            return None
        reached = f"{self.shots:,} shots would give about {estimate.error():.3g}"
        if _needs_more_states(estimate, self.error):
            return f"{reached}. {_MORE_STATES}"
        if estimate.noise_bound >= self.error:
            return (
                f"{reached}, and device noise keeps the error above {self.error:g} at any budget. "
                'Ask for a larger error, or use test="bell" or shallower states.'
            )
        bound = estimate.noise_bound
        excess = (estimate.error() - bound) / (self.error - bound)
        needed = round_up(_ADVICE_MARGIN * self.shots * excess**2)
        return (
            f"{reached}, and not {self.error:g}. Allow about {needed:,} shots, or a larger error."
        )

    def result(self, data: Data) -> Result:
        """Return the answer, with a note if it misses its target error."""
        result = self.estimate(data)
        if self.error is None or not isinstance(result, Estimate) or result.error() <= self.error:
            return result
        if _needs_more_states(result, self.error):
            note = _MORE_STATES
        elif result.noise_bound >= self.error:
            note = "Device noise keeps the error above its target at any budget."
        else:
            note = (
                f"The shots ran out at an error of {result.error():.2g}, short of {self.error:g}. "
                "Allow more."
            )
        return replace(result, notes=(*result.notes, note))

    def _next_stage(
        self, data: Data, conditions: Conditions, target: float, shares: list[float]
    ) -> int:
        """Return the shots of the next stage; 0 if there is to be none."""
        adapts = len(shares) > 1
        calibrating = math.ceil(self.calibrating_budget(data) / shares[0])
        least = max(_LEAST_STAGE, with_calibration(self.least_stage(data)), calibrating)
        if conditions.witnessed:
            least += witness_shots(2 * least)
        spent = sum(data.rounds)
        left = self.shots - spent
        if not self.staged_rounds(data):
            stage = int(_FIRST_STAGE / target**2)
        elif left < least or (need := self._need(data, target)) <= 1:
            return 0
        else:
            growth = np.clip(_MARGIN * need - 1, _least_growth(adapts), _MOST_GROWTH)
            stage = int(spent * growth)
        stage = max(least, stage)
        return left if left < stage + least else stage

    def _need(self, data: Data, target: float) -> float:
        """Return the shots that the target takes, as a multiple of those so far; 0 if none will do."""
        try:
            estimate = self.estimate(data)
        except NoiseError:
            if not self.may_become_usable(data):
                raise
            return _GROWTH_WITHOUT_ESTIMATE
        except TooFewRepeats:
            return _GROWTH_WITHOUT_ESTIMATE
        assert isinstance(estimate, Estimate)
        if estimate.noise_bound >= target or _needs_more_states(estimate, target):
            return 0
        return (estimate.error() / target) ** 2


def _needs_more_states(estimate: Estimate[Any], target: float) -> bool:
    """Say whether samples are too small for a target, once the shots are enough to show that."""
    of_shots_squared = estimate.error() ** 2 - estimate.sampling_error**2
    return estimate.sampling_error >= target and of_shots_squared <= target**2


def _least_growth(adapts: bool) -> float:
    return 1 if adapts else _LEAST_GROWTH
