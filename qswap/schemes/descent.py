"""The SWAP tests of a training, whose states change from round to round."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import BoolArray, FloatArray
from qswap.analysis.calibration import Calibration
from qswap.analysis.data import RunData
from qswap.planning.plans import FitPlan
from qswap.schemes.batch import Batch
from qswap.schemes.pairs import PairScheme
from qswap.schemes.scheme import Scheme, StatedNoise
from qswap.schemes.swap_data import SwapData


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Descent(RunData):
    """A training so far.

    Attributes:
        points: The parameters that each round tested.
        gradients: Each iteration's, in units of each parameter's leverage.
        losses: Each iteration's MMD-k, less the data's own frame potential.
        calibration: That of all iterations. One alone is too small to divide by.
        last: The tallies of the final estimate, which have their own calibration.
    """

    points: tuple[FloatArray, ...] = ()
    gradients: tuple[FloatArray, ...] = ()
    losses: tuple[float, ...] = ()
    calibration: Calibration | None = None
    last: SwapData | None = None

    @property
    def shots(self) -> int:
        """The number of shots in all."""
        return sum(self.rounds)


@dataclass(frozen=True)
class DescentScheme(Scheme[Descent]):
    """Hands each round to a scheme of SWAP tests for that round's states.

    Attributes:
        tests: A scheme of the same kind, for what does not depend on the states.
        empty: Returns a plan's tallies before any shot, with their scheme.
        advanced: Returns a training with the tallies of one more iteration.
    """

    tests: PairScheme
    empty: Callable[[FitPlan], SwapData]
    advanced: Callable[[Descent, FitPlan, SwapData], Descent]

    def batch(self, plan: FitPlan, data: Descent, rng: np.random.Generator) -> Batch:
        """Return the circuits that test a plan's pairs."""
        scheme, tallies = self._start(plan, data)
        return scheme.batch(plan, tallies, rng)

    def added(self, data: Descent, batch: Batch, bits: Sequence[BitArray]) -> Descent:
        """Return the training with a batch's outcomes."""
        assert isinstance(batch.plan, FitPlan)
        scheme, tallies = self._start(batch.plan, data)
        return self._with(data, batch.plan, scheme.added(tallies, batch, bits))

    def rehearsed(
        self, data: Descent, batch: Batch, noise: Sequence[StatedNoise], rng: np.random.Generator
    ) -> Descent | None:
        """Return the training with invented outcomes, where those can be had."""
        assert isinstance(batch.plan, FitPlan)
        scheme, tallies = self._start(batch.plan, data)
        rehearsed = scheme.rehearsed(tallies, batch, noise, rng)
        return None if rehearsed is None else self._with(data, batch.plan, rehearsed)

    def gain_scores(self, bits: BoolArray) -> FloatArray:
        """Return each shot's outcome."""
        return self.tests.gain_scores(bits)

    def can_spare(self, batch: Batch, kept: Sequence[BoolArray]) -> bool:
        """Say whether each pair keeps enough rows."""
        return self.tests.can_spare(batch, kept)

    def _start(self, plan: FitPlan, data: Descent) -> tuple[PairScheme, SwapData]:
        tallies = self.empty(plan)
        if not plan.is_last:
            tallies = replace(tallies, calibration=data.calibration)
        assert tallies.scheme is not None
        return tallies.scheme, tallies

    def _with(self, data: Descent, plan: FitPlan, tallies: SwapData) -> Descent:
        data = replace(data, points=(*data.points, plan.parameters))
        if plan.is_last:
            return replace(data, last=tallies)
        return self.advanced(replace(data, calibration=tallies.calibration), plan, tallies)
