"""From an estimator of some snapshots to a result that prints."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from qswap._internal.arguments import whole
from qswap.analysis.estimate import Estimate, HasShots
from qswap.analysis.snapshots.distances import ValueAndLimits
from qswap.analysis.snapshots.errors import SplitMoments
from qswap.analysis.snapshots.schedules import Schedule, check_unrelated
from qswap.analysis.snapshots.shots import Shots

MAX_K = 20
# Unseen states get a note above this weight. No number depends on it.
_NOTABLE_WEIGHT = 0.01
# A bracket that reaches farther than this from its value prints as a range.
_WIDEST_VALUE = 0.1
_RANDOM_PAULIS = (Schedule.RANDOM_SHOTS, Schedule.RANDOM_RUNS)

type Estimator = Callable[[list[SplitMoments]], ValueAndLimits]


def estimated[Data: HasShots](
    name: str, k: int, shots: Sequence[Shots], estimator: Estimator, data: Data
) -> Estimate[Data]:
    """Apply an estimator to the k-th moments of one or two ensembles, corrected and as they were read."""
    sides = [SplitMoments.of(each, whole("k", k, 1, MAX_K)) for each in shots]
    if len(sides) > 1 and all(side.schedule in _RANDOM_PAULIS for side in sides):
        check_unrelated(*shots)
    found = estimator(sides)
    raw = found
    if any(side.correction is not None for side in sides):
        raw = estimator([replace(side, correction=None) for side in sides])
    method = "single copies"
    if sides[0].schedule is not Schedule.PLANNED:
        method += f", {sides[0].schedule.value}"
    return Estimate(
        name,
        found.value,
        method,
        data,
        found.limits,
        notes=about_unseen(max(side.unseen_weight for side in sides)),
        raw=raw.value,
        noise_bound=found.noise_bound,
        sampling_error=found.sampling_error,
    )


def about_unseen(weight: float) -> tuple[str, ...]:
    """Return a note on the states that have too few shots, if they matter."""
    if weight <= _NOTABLE_WEIGHT:
        return ()
    return (
        f"States with {weight:.0%} of the weight have too few shots. The value is that of the "
        "others, and the interval allows for them.",
    )


def as_range_if_wide[Data: HasShots](estimate: Estimate[Data]) -> Estimate[Data]:
    """Keep a value that only lies somewhere in a wide bracket from being printed."""
    return replace(estimate, range_only=estimate.error() > _WIDEST_VALUE)
