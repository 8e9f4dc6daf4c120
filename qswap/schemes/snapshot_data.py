"""Snapshots as users get them: open to every estimate that single copies allow."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qswap._internal.arguments import FloatArray, counted, whole
from qswap.analysis.estimate import Estimate
from qswap.analysis.snapshots.collisions import collision
from qswap.analysis.snapshots.distances import ValueAndLimits, half_trace_norm, square_length
from qswap.analysis.snapshots.errors import SplitMoments
from qswap.analysis.snapshots.estimates import (
    MAX_K,
    Estimator,
    about_unseen,
    as_range_if_wide,
    estimated,
)
from qswap.analysis.snapshots.moments import Moment, Products, coordinates, haar_moment, padded
from qswap.analysis.snapshots.shots import Shots
from qswap.analysis.snapshots.transport import Located, transport
from qswap.ensembles.ensemble import Ensemble
from qswap.exact.kernel import Kernel
from qswap.exact.solver import Transport
from qswap.exact.transport import cheapest

# States with few shots often have equal estimates. Rounded to this, they are moved as one.
_DIGITS = 10


@dataclass(frozen=True, eq=False, repr=False)
class SnapshotData:
    """Single copies of an ensemble's states, each measured once along known axes.

    The states may be mixed: no estimate takes them to be pure. `from_snapshots` and
    `load_snapshots` build these.
    """

    _shots: Shots
    _dimension: int | None = None
    _notes: tuple[str, ...] = ()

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
        return list(self._shots.side.labels or range(len(self.weights)))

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
        return as_range_if_wide(estimate)

    def wasserstein(self, other: SnapshotData | Ensemble) -> Estimate[Self]:
        """Estimate the Wasserstein distance to another ensemble, by finding each state.

        Args:
            other: Its snapshots; or an ensemble that is known exactly.

        Returns:
            The distance between the states as they were found, and an interval that includes its bias.

        Raises:
            ValueError: If the bases are too few, or the numbers of qubits differ.
            TypeError: If `other` is anything else.
        """
        self._check_comparable(other)

        def estimator(sides: list[SplitMoments]) -> ValueAndLimits:
            located = [Located.of(side) for side in sides]
            if isinstance(other, Ensemble):
                points = coordinates(padded(other.density_matrices))
                located.append(Located.exactly(points, other.weights))
            return transport(located[0], located[1], most_overlap)

        return as_range_if_wide(self._estimate("Wasserstein", 1, other, estimator))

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
        (value, limits, *_), unseen = collision(self._shots, whole("k", k, 1, MAX_K))
        return Estimate(
            f"Collision {k}", value, "the Z basis", self, limits, about_unseen(unseen), value
        )

    def _check_comparable(self, other: object) -> None:
        if not isinstance(other, SnapshotData | Ensemble):
            raise TypeError(f"Expected snapshots or an Ensemble, not a {type(other).__name__}.")
        if other is self:
            raise ValueError(
                "The other snapshots must be other shots. Split these, or use an Ensemble."
            )
        dimension = other.dimension if isinstance(other, Ensemble) else 2**other.num_qubits
        if other.num_qubits != self.num_qubits:
            raise ValueError(
                f"The ensembles must have equal dimensions, not {2**self.num_qubits} and {dimension}."
            )

    def _exact_moment(self, other: SnapshotData | Ensemble | None, k: int) -> Moment | None:
        """Return the moment of an ensemble, or with None Haar's; None if it has to be measured."""
        if other is None:
            return haar_moment(self._dimension or 2**self.num_qubits, k)
        if isinstance(other, SnapshotData):
            return None
        points = coordinates(padded(other.density_matrices))
        return Products(other.weights, np.broadcast_to(points, (k, *points.shape)))

    def _estimate(
        self, name: str, k: int, other: SnapshotData | Ensemble | None, estimator: Estimator
    ) -> Estimate[Self]:
        shots = [each._shots for each in (self, other) if isinstance(each, SnapshotData)]
        estimate = estimated(name, k, shots, estimator, self)
        return replace(estimate, notes=estimate.notes + self._notes)


def most_overlap(x: FloatArray, p: FloatArray, y: FloatArray, q: FloatArray) -> Transport:
    """Return the plan with the most inner product, between two sets of points with their weights."""
    rows, columns = np.split(np.arange(len(x) + len(y)), [len(x)])
    points = np.vstack([x, y]).round(_DIGITS)
    return cheapest(Kernel((points,)), rows, columns, np.append(p, q))
