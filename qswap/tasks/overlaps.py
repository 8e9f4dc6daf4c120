"""The task of measuring every overlap."""

from dataclasses import dataclass

import numpy as np

from qswap.analysis.overlaps import OverlapEstimate
from qswap.ensembles.ensemble import Ensemble
from qswap.planning import designs, units
from qswap.planning.budget import Conditions
from qswap.planning.plans import Pairing, PairPlan
from qswap.planning.population import Population
from qswap.schemes.swap_data import SwapData
from qswap.tasks.pair_tasks import PairTask

# All overlaps share the calibration's error. To keep that well below each one's own, it gets this
# many times a pair's shots, or one in this many of all shots, or this many, whichever is most.
_CALIBRATION_PAIRS = 30
_CALIBRATION_PART = 10
_CALIBRATION_SHOTS = 20_000


@dataclass(frozen=True, eq=False, kw_only=True)
class OverlapsTask(PairTask[OverlapEstimate[SwapData]]):
    """See `estimate_overlaps`."""

    function = "estimate_overlaps"
    a: Ensemble
    b: Ensemble
    shots_per_pair: int

    def next_plan(
        self, data: SwapData, conditions: Conditions, rng: np.random.Generator
    ) -> PairPlan | None:
        """Return the one round, in which calibration adds at most half as many shots again."""
        if data.rounds:
            return None
        each = self.shots_per_pair
        # An overlap is symmetric, so within one ensemble each pair is measured once.
        pairing = Pairing.AA if self.a.fingerprint == self.b.fingerprint else Pairing.AB
        everyone = Population(np.ones(len(self.a)), np.ones(len(self.b)), pairing.within)
        total = each * everyone.size
        wanted = max(total // _CALIBRATION_PART, _CALIBRATION_PAIRS * each, _CALIBRATION_SHOTS)
        calibration = min(total // 2, wanted)
        unit = self.grain(data, conditions, total, calibration).dividing_unit(each)
        pairs = designs.every_pair(everyone, each // unit * everyone.size, each // unit)
        blocks = {pairing: units.in_shots(pairs, unit)}
        return PairPlan(blocks, calibration_shots=calibration, least_shots=each, unit=unit)

    def half_width(self, data: SwapData, level: float = 0.95) -> float:
        """Return the mean half-width of the overlaps' intervals."""
        low, high = data.overlaps().interval(level)
        return float((high - low).mean() / 2)

    def result(self, data: SwapData) -> OverlapEstimate[SwapData]:
        """Return the matrix."""
        return data.overlaps()
