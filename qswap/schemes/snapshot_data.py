"""Snapshots as users get them: open to every estimate that single copies allow."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qswap._internal.arguments import FloatArray, counted, whole
from qswap.analysis.estimate import Estimate
from qswap.analysis.snapshots.collisions import collision
from qswap.analysis.snapshots.distances import ValueAndLimits, half_trace_norm, square_length
from qswap.analysis.snapshots.errors import SplitMoments
from qswap.analysis.snapshots.moments import Moment, Products, coordinates, haar_moment
from qswap.analysis.snapshots.schedules import Schedule, check_unrelated
from qswap.analysis.snapshots.shots import Shots
from qswap.analysis.snapshots.transport import Located, transport
from qswap.ensembles.ensemble import Ensemble

MAX_K = 20
# Unseen states get a note above this weight. No number depends on it.
_NOTABLE_WEIGHT = 0.01
# A bracket that reaches farther than this from its value prints as a range.
_WIDEST_VALUE = 0.1
_RANDOM_PAULIS = (Schedule.RANDOM_SHOTS, Schedule.RANDOM_RUNS)

type Estimator = Callable[[list[SplitMoments]], ValueAndLimits]


@dataclass(frozen=True, eq=False, repr=False)
class SnapshotData:
    """Single copies of an ensemble's states, each measured once along known axes.

    The states may be mixed: no estimate takes them to be pure. `from_snapshots` and
    `load_snapshots` build these.
    """

    _shots: Shots

    @property
    def shots(self) -> int:
        """The number of snapshots."""
        return len(self._shots)

    @property
    def num_qubits(self) -> int:
        """The qubits of one state."""
        return self._shots.num_qubits

    @property
    def labels(self) -> list[int | str]:
        """The label of each state."""
        return list(self._shots.side.labels or ())

    @property
    def weights(self) -> FloatArray:
        """The weight of each state: as given, or its share of the shots."""
        return self._shots.side.weights

    def __repr__(self) -> str:
        states = counted(len(self.weights), "state")
        return (
            f"<{counted(self.shots, 'snapshot')} of {states} of {counted(self.num_qubits, 'qubit')}, "
            f"in {counted(len(self._shots.axes), 'setting')}>"
        )

    def frame_potential(self, k: int = 2) -> Estimate[Self]:
        """Estimate the mean of Tr(rho sigma)^k over pairs of states. For one state, k = 1 is its purity.

        Args:
            k: The order.

        Returns:
            The estimate. It is unbiased, but for states that have too few shots; the interval
            allows for anything that those could be.

        Raises:
            ValueError: If the bases are too few, or no state comes up often enough.
        """
        return self._estimate(f"Frame potential {k}", k, None, square_length)

    def haar_distance(self, k: int = 2) -> Estimate[Self]:
        """Estimate MMD-k to the Haar ensemble of pure states.

        Noise that lowers the frame potential to Haar's does not make this 0.

        Args:
            k: The order.

        Returns:
            The estimate, as for `frame_potential`.

        Raises:
            ValueError: As for `frame_potential`, or if the qubits times k pass 12.
        """
        return self._estimate(
            f"MMD-{k} to Haar",
            k,
            None,
            lambda sides: square_length(sides, self._exact_moment(None, k)),
        )

    def mmd(self, other: SnapshotData | Ensemble, k: int = 2) -> Estimate[Self]:
        """Estimate MMD-k to another ensemble.

        Args:
            other: Its snapshots, from other shots; or an ensemble that is known exactly.
            k: The order.

        Returns:
            The estimate, as for `frame_potential`.

        Raises:
            ValueError: As for `frame_potential`, or if the numbers of qubits differ.
            TypeError: If `other` is anything else.
        """
        self._check_comparable(other)
        return self._estimate(
            f"MMD-{k}", k, other, lambda sides: square_length(sides, self._exact_moment(other, k))
        )

    def trace_distance(
        self, other: SnapshotData | Ensemble | None = None, k: int = 2
    ) -> Estimate[Self]:
        """Estimate half the trace norm between the k-th moments of this ensemble and another.

        Args:
            other: Its snapshots; an ensemble that is known exactly; or None for Haar's.
            k: The order.

        Returns:
            An interval that includes the bias, and a value inside it. Near 0 that is too high.

        Raises:
            ValueError: As for `haar_distance`, or if the numbers of qubits differ.
            TypeError: If `other` is anything else.
        """
        if other is not None:
            self._check_comparable(other)
        name = f"Trace distance {k}" if other is not None else f"Trace distance {k} to Haar"
        estimate = self._estimate(
            name, k, other, lambda sides: half_trace_norm(sides, self._exact_moment(other, k))
        )
        return _as_range_if_wide(estimate)

    def wasserstein(self, other: SnapshotData | Ensemble) -> Estimate[Self]:
        """Estimate the Wasserstein distance to another ensemble, by finding each state.

        Args:
            other: Its snapshots; or an ensemble that is known exactly.

        Returns:
            The distance between the states as they were found, and a cautious interval.

        Raises:
            ValueError: If the bases are too few, or the numbers of qubits differ.
            TypeError: If `other` is anything else.
        """
        self._check_comparable(other)

        def estimator(sides: list[SplitMoments]) -> ValueAndLimits:
            located = [Located.of(side) for side in sides]
            if isinstance(other, Ensemble):
                located.append(Located(coordinates(other.density_matrices), other.weights))
            return transport(*located)

        return _as_range_if_wide(self._estimate("Wasserstein", 1, other, estimator))

    def collision(self, k: int = 2) -> Estimate[Self]:
        """Estimate the mean over states of the sum of p(bits | state)^k, from shots in the Z basis.

        Haar-random states give k! (d - 1)! d / (d + k - 1)!, which for k = 2 is 2 / (d + 1).

        Args:
            k: The order.

        Returns:
            The estimate, as for `frame_potential`. Any number of qubits will do.

        Raises:
            ValueError: If too few shots are in the Z basis, or the readout is corrected.
        """
        (value, limits), unseen = collision(self._shots, whole("k", k, 1, MAX_K))
        return Estimate(
            f"Collision {k}", value, "the Z basis", self, limits, _about_unseen(unseen), value
        )

    def _check_comparable(self, other: object) -> None:
        if not isinstance(other, SnapshotData | Ensemble):
            raise TypeError(f"Expected snapshots or an Ensemble, not a {type(other).__name__}.")
        if other is self:
            raise ValueError(
                "The other snapshots must be other shots. Split these, or use an Ensemble."
            )
        dimension = other.dimension if isinstance(other, Ensemble) else 2**other.num_qubits
        if dimension != 2**self.num_qubits:
            raise ValueError(
                f"The ensembles must have equal dimensions, not {2**self.num_qubits} and {dimension}."
            )

    def _exact_moment(self, other: SnapshotData | Ensemble | None, k: int) -> Moment | None:
        """Return the moment of an ensemble, or with None Haar's; None if it has to be measured."""
        if other is None:
            return haar_moment(self.num_qubits, k)
        if isinstance(other, SnapshotData):
            return None
        points = coordinates(other.density_matrices)
        return Products(other.weights, np.broadcast_to(points, (k, *points.shape)))

    def _estimate(
        self, name: str, k: int, other: SnapshotData | Ensemble | None, estimator: Estimator
    ) -> Estimate[Self]:
        k = whole("k", k, 1, MAX_K)
        shots = [each._shots for each in (self, other) if isinstance(each, SnapshotData)]
        sides = [SplitMoments.of(each, k) for each in shots]
        if len(sides) > 1 and all(side.schedule in _RANDOM_PAULIS for side in sides):
            check_unrelated(*shots)
        value, limits = estimator(sides)
        raw = value
        if any(each.readout.errors.any() for each in shots):
            raw = estimator([SplitMoments.of(each.uncorrected(), k) for each in shots]).value
        notes = _about_unseen(max(side.unseen_weight for side in sides))
        method = f"single copies, {sides[0].schedule.value}"
        return Estimate(name, value, method, self, limits, notes, raw)


def _about_unseen(weight: float) -> tuple[str, ...]:
    if weight <= _NOTABLE_WEIGHT:
        return ()
    return (
        f"States with {weight:.0%} of the weight have too few shots. The value is that of the "
        "others, and the interval allows for them.",
    )


def _as_range_if_wide[Data: SnapshotData](estimate: Estimate[Data]) -> Estimate[Data]:
    return replace(estimate, range_only=estimate.error() > _WIDEST_VALUE)
