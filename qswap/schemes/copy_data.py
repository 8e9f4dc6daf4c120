"""The single copies of a run as users get them: open to other questions, and to another k."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from qswap._internal import storage, values
from qswap._internal.arguments import whole
from qswap.analysis.copies import Copies, shots_of
from qswap.analysis.estimate import Estimate
from qswap.analysis.overlaps import OverlapEstimate
from qswap.analysis.snapshots import by_state
from qswap.analysis.snapshots.distances import half_trace_norm, square_length
from qswap.analysis.snapshots.errors import SplitMoments
from qswap.analysis.snapshots.estimates import MAX_K, Estimator, as_range_if_wide, estimated
from qswap.analysis.snapshots.moments import haar_moment
from qswap.analysis.snapshots.samples import relabelled_mmd
from qswap.analysis.snapshots.transport import Located, transport
from qswap.analysis.tallies import refuse_unlabelled
from qswap.planning.plans import Side
from qswap.sampling_error import SAMPLES_NOTE
from qswap.schemes.snapshot_data import SnapshotData, most_overlap
from qswap.schemes.verdicts import design_verdict, hierarchy_of
from qswap.verdicts import DesignVerdict, Hierarchy, TestResult, check_samples
from qswap.witnesses import Witness

# A test by relabelling is exact if a state's shots do not depend on its sample. It is refused if the
# two samples' mean shots differ by more than this share, beyond what chance explains.
_SHOTS_TOLERANCE = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class CopyData(Copies):
    """The shots of a run with `test="shadow"`. They add with `+`, and give `SwapData`'s estimates.

    Attributes:
        sides: For each ensemble, the `.bits` of each shot, and its `.settings.states` and
            `.settings.bases`.
        dimension: The states' dimension.
        test: The scheme's name.
        source: What produced the shots.
        runs: Numbers that identify the shots.
        rounds: The shots that each round took.
        other_shots: Shots that were spent and that no estimate reads.
        notes: What a reader of any estimate from these shots should know.
        tiles: Where copies were measured side by side, with the gain that each tile measured.
        folder: The run folder, if there is one.

    Examples:
        >>> a, b = qs.ensembles.cluster(20, rng=1), qs.ensembles.circular(20, rng=2)
        >>> data = qs.estimate_mmd(a, b, k=1, test="shadow", rng=3).data
        >>> abs(data.mmd(k=3).value - qs.mmd(a, b, k=3)) < 0.05
        True
    """

    test: ClassVar[str] = "shadow"

    @property
    def a(self) -> Side:
        """What is known of the first ensemble: its `.weights`, and whether it is `.pure`."""
        return self.sides[0].counted_side

    @property
    def b(self) -> Side:
        """The same for the second; or for the first again, if there is only one."""
        return self.sides[-1].counted_side

    @property
    def labels(self) -> tuple[list[int | str], list[int | str]]:
        """The label of each state of `a` and of `b`. A measured one is its outcome."""
        return list(range(len(self.a.weights))), list(range(len(self.b.weights)))

    @property
    def snapshots(self) -> tuple[SnapshotData, ...]:
        """Each ensemble's shots alone, which can be compared with an ensemble that is known exactly."""
        sides = (shots_of(self, index) for index in range(len(self.sides)))
        return tuple(SnapshotData(shots, self.dimension, self.notes) for shots in sides)

    def mmd(self, k: int = 2, *, diagonal: bool = True) -> Estimate[Self]:
        """Estimate MMD-k from these shots.

        Args:
            k: The order.
            diagonal: False leaves out each state's overlap with itself, as suits samples.

        Returns:
            The estimate. It is unbiased, but for states that have too few shots; the interval
            allows for anything that those could be.

        Raises:
            ValueError: If there is only one ensemble, or too few states have 2k shots.
            NoiseError: If the device cannot tell 0 from 1.
        """
        return self._estimate(f"MMD-{k}", k, 2, partial(square_length, diagonal=diagonal), diagonal)

    def frame_potential(self, k: int = 2, *, diagonal: bool = True) -> Estimate[Self]:
        """Estimate the first ensemble's k-th frame potential from these shots.

        Args:
            k: The order.
            diagonal: False leaves out each state's overlap with itself, as suits samples.

        Returns:
            The estimate, as for `mmd`.

        Raises:
            ValueError: If too few states have 2k shots.
        """
        estimator = partial(square_length, diagonal=diagonal)
        return self._estimate(f"Frame potential {k}", k, 1, estimator, diagonal)

    def haar_distance(self, k: int = 2, *, diagonal: bool = True) -> Estimate[Self]:
        """Estimate the first ensemble's MMD-k to Haar's pure states. Its own may be mixed.

        Args:
            k: The order.
            diagonal: False leaves out each state's overlap with itself, as suits samples.

        Returns:
            The estimate, as for `mmd`.

        Raises:
            ValueError: If too few states have 2k shots, or the qubits times k pass 12.
        """
        haar = haar_moment(self.dimension, whole("k", k, 1, MAX_K))
        estimator = partial(square_length, known=haar, diagonal=diagonal)
        return self._estimate(f"MMD-{k} to Haar", k, 1, estimator, diagonal)

    def trace_distance(self, k: int = 2) -> Estimate[Self]:
        """Estimate half the trace norm between two k-th moments: the ensembles', or the one's and Haar's.

        Args:
            k: The order.

        Returns:
            An interval that includes the bias, and a value inside it. Near 0 that is too high.

        Raises:
            ValueError: As for `haar_distance`.
        """
        name, haar = f"Trace distance {k}", None
        if len(self.sides) == 1:
            name, haar = f"{name} to Haar", haar_moment(self.dimension, whole("k", k, 1, MAX_K))
        estimator = partial(half_trace_norm, known=haar)
        return as_range_if_wide(self._estimate(name, k, len(self.sides), estimator))

    def wasserstein(self) -> Estimate[Self]:
        """Estimate the Wasserstein distance from these shots, by finding each state.

        Returns:
            The estimate, with an interval that includes its bias.

        Raises:
            ValueError: If there is only one ensemble, or its labels never repeat.
        """
        refuse_unlabelled("The Wasserstein distance", self.a, self.b)
        estimate = estimated(
            "Wasserstein",
            1,
            [shots_of(self, index) for index in (0, 1)],
            lambda sides: transport(Located.of(sides[0]), Located.of(sides[1]), most_overlap),
            self,
        )
        return as_range_if_wide(replace(estimate, notes=estimate.notes + self.notes))

    def overlaps(self) -> OverlapEstimate[Any]:
        """Estimate the overlap of each state of `a` with each of `b`.

        Returns:
            The matrix, with its rows and columns in the order of `labels`.

        Raises:
            ValueError: If there is only one ensemble, or some state has too few shots.
        """
        a, b = self._split(1)
        value, stderr = by_state.overlaps(a, b)
        raw, _ = by_state.overlaps(replace(a, correction=None), replace(b, correction=None))
        if self.a.fingerprint == self.b.fingerprint:
            # The two halves of the matrix share their states, so their errors may be one.
            value, stderr, raw = ((each + each.T) / 2 for each in (value, stderr, raw))
        return OverlapEstimate(value, stderr, raw, self, normal_limits=True)

    def witness(self, k: int = 2) -> Witness:
        """Estimate from these shots each state's part in MMD-k.

        Args:
            k: The order.

        Returns:
            The parts in the order of `labels`, with their standard errors.

        Raises:
            ValueError: As for `mmd`.
        """
        estimate = self.mmd(k)
        a, b = by_state.parts_of_mmd(self._split(k))
        return Witness(k, a.values, b.values, a.stderr, b.stderr, estimate)

    def two_sample_test(self, k: int = 2, permutations: int = 999) -> TestResult:
        """Test from these shots whether the two ensembles are samples of one.

        Args:
            k: The order of the MMD that is the statistic.
            permutations: How many times the pooled states are relabelled at random.

        Returns:
            The statistic and its p-value.

        Raises:
            ValueError: If the weights are unequal or unknown, or one sample's states have more shots.
        """
        a, b = shots_of(self, 0), shots_of(self, 1)
        if any(side.counted or side.unlabelled for side in (self.a, self.b)):
            raise ValueError("A test of samples needs one known label for each state.")
        check_samples(self.a.weights, self.b.weights)
        rates = [len(each) / len(each.side.weights) for each in (a, b)]
        by_chance = 4 * np.sqrt(sum(1 / len(np.unique(each.states)) for each in (a, b)))
        is_drawn = any(own.draws or own.chances is not None for own in self.sides)
        if abs(np.log(rates[0] / rates[1])) > _SHOTS_TOLERANCE + is_drawn * by_chance:
            raise ValueError(
                "One sample's states have more shots than the other's, so relabelling them is no "
                "fair test. estimate_two_sample gives all the same."
            )
        rng = np.random.default_rng(self.runs)
        observed, *null = relabelled_mmd(a, b, whole("k", k, 1, MAX_K), permutations, rng)
        return TestResult(f"MMD-{k} without the diagonal", float(observed), np.array(null), self)

    def hierarchy(self, max_k: int = 4, *, samples: bool, alpha: float = 0.05) -> Hierarchy:
        """Find from these shots the lowest k that tells the ensembles apart.

        Args:
            max_k: The highest order to try.
            samples: True if the states are samples, and the question is about what they came
                from; False if they are the ensembles themselves.
            alpha: The chance allowed for a false difference at any order.

        Returns:
            That k, with each order's estimate and p-value.

        Raises:
            ValueError: As for `mmd` and `two_sample_test`.
        """
        orders = range(1, whole("max_k", max_k, 1, MAX_K) + 1)
        estimates = [self.mmd(k, diagonal=not samples) for k in orders]
        return hierarchy_of(
            estimates,
            samples,
            alpha,
            lambda count: [self.two_sample_test(k, count) for k in orders],
        )

    def design_test(
        self,
        t: int = 2,
        tolerance: float | None = None,
        alpha: float = 0.05,
        *,
        samples: bool = False,
    ) -> DesignVerdict:
        """Say from these shots whether the first ensemble is a t-design.

        Args:
            t: The order of the design.
            tolerance: The distance to Haar to allow; by default none.
            alpha: One less the level of the interval that decides.
            samples: Whether the states are a sample, and the question is about what they came from.

        Returns:
            Yes, no or neither, as for `estimate_design`.

        Raises:
            ValueError: As for `haar_distance`.
        """
        distance = self.haar_distance(t, diagonal=not samples)
        verdict = design_verdict(distance, self.a, self.dimension, t, tolerance, alpha, samples)
        if self.a.pure:
            return verdict
        return replace(verdict, frame_potential=self.frame_potential(t, diagonal=not samples).value)

    def save(self, path: storage.PathLike) -> None:
        """Write the shots, for `load_tallies`.

        Args:
            path: The .npz file. It names no run folder, since it may travel.

        Raises:
            OSError: If it cannot be written.
        """
        kept = {each.name: getattr(self, each.name) for each in fields(self)}
        tree, arrays, _ = values.encode(kept | {"folder": None})
        storage.save(path, "tallies", {"test": self.test, "fields": tree}, arrays)

    def _split(self, k: int) -> list[SplitMoments]:
        return [SplitMoments.of(shots_of(self, index), k) for index in (0, 1)]

    def _estimate(
        self, name: str, k: int, count: int, estimator: Estimator, diagonal: bool = True
    ) -> Estimate[Self]:
        """Apply an estimator to the first `count` ensembles."""
        shots = [shots_of(self, index, mean_state=diagonal and k == 1) for index in range(count)]
        sides = [each.side for each in shots]
        notes = self.notes
        if not diagonal:
            check_samples(*(side.weights for side in sides), equal=False)
            notes = (SAMPLES_NOTE, *notes)
        if k != 1:
            refuse_unlabelled(f"k = {k}", *sides)
        estimate = estimated(name, k, shots, estimator, self)
        return replace(estimate, notes=estimate.notes + notes)
