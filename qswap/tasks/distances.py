"""The public functions that estimate overlaps and distances from SWAP tests.

The paper is Yao, Li, Chen and Zhuang, arXiv:2601.22005.
"""

from typing import Any, Unpack

import numpy as np

from qswap._internal.arguments import MAX_K, MAX_SHOTS, fraction, one_of, whole
from qswap.analysis import moment_norm, wasserstein
from qswap.analysis.estimate import Estimate
from qswap.analysis.overlaps import OverlapEstimate
from qswap.ensembles.ensemble import Ensemble, check_comparable, source_of
from qswap.execution.options import SwapOptions
from qswap.planning.designs import ACCESS
from qswap.schemes.swap_data import check_pure
from qswap.tasks.calls import Call, runs_circuits
from qswap.tasks.kinds import estimate_call, takes_single_copies
from qswap.tasks.moments import FramePotentialTask, HaarDistanceTask, MmdTask, WitnessTask
from qswap.tasks.overlaps import OverlapsTask
from qswap.tasks.staged import checked_budget, checked_error
from qswap.tasks.transport import WassersteinTask
from qswap.witnesses import Witness

_MMD_SHOTS = 100_000
_WASSERSTEIN_SHOTS = 1_000_000
# Beyond 6,666 states a side, the default grows to give each this many, which a fit at one qubit needs.
_SHOTS_A_STATE = 150
_WITNESS_SHOTS = 1_000_000


@runs_circuits
def estimate_overlaps(
    a: Ensemble, b: Ensemble, shots_per_pair: int = 1000, **run: Unpack[SwapOptions]
) -> Call[OverlapEstimate[Any]]:
    """Measure the overlap Tr(rho sigma) of each state of `a` with each state of `b`.

    Args:
        a: The ensemble of the rows.
        b: The ensemble of the columns. If it is `a` again, each pair is measured once, and the
            matrix is symmetric.
        shots_per_pair: The SWAP tests of each pair. On a noisy backend, calibration adds at most
            half as many shots again. With test="shadow", the single copies of each state instead,
            calibration included.
        **run: The keywords below.

    Returns:
        The matrix of estimates, with their standard errors and intervals.

    Raises:
        ValueError: If the dimensions differ, or a measurement chooses the states.
        NoiseError: If the device cannot tell identical from orthogonal states.
        BackendError: If it cannot run the circuits.

    Examples:
        >>> basis = qs.ensembles.basis(1)
        >>> abs(qs.estimate_overlaps(basis, basis, 10_000, rng=1).value).round(1).tolist()
        [[1.0, 0.0], [0.0, 1.0]]
    """
    check_comparable(a, b)
    if not (source_of(a).chosen and source_of(b).chosen):
        raise ValueError(
            "A circuit cannot choose a measured label, so not every pair can be measured. To "
            "prepare the states directly, use Ensemble(ensemble.states, ensemble.weights)."
        )
    each = whole("shots_per_pair", shots_per_pair, 1, MAX_SHOTS // (len(a) * len(b)) or None)
    if takes_single_copies(run):
        return estimate_call(OverlapsTask, run, a=a, b=b, shots=each * (len(a) + len(b)))
    return estimate_call(OverlapsTask, run, a=a, b=b, shots_per_pair=each)


@runs_circuits
def estimate_mmd(
    a: Ensemble,
    b: Ensemble,
    k: int = 2,
    shots: int | None = None,
    access: str = "chosen",
    *,
    error: float | None = None,
    max_k: int | None = None,
    diagonal: bool = True,
    groups: Any = None,
    method: str = "auto",
    **run: Unpack[SwapOptions],
) -> Call[Estimate[Any]]:
    """Estimate MMD-k without bias, from SWAP tests.

    MMD-k = F(a, a) + F(b, b) - 2 F(a, b), where F is the weighted mean of Tr(rho sigma)^k over
    pairs of states. A pair's power is estimated by the mean product of k of its outcomes, which is
    a U-statistic (Eq. 8 of arXiv:2601.22005).

    Args:
        a: One ensemble.
        b: The other, of the same dimension.
        k: The order. MMD-k sees the first k moments.
        shots: The whole budget, calibration included, which is never exceeded. By default 100,000.
        access: How pairs are met. "chosen" if any pair can be prepared; "random" if each shot
            meets a pair drawn by the weights; "unknown" if the weights must be counted too.
        error: Stop early, once the 95% interval lies within this of the value.
        max_k: Give each pair enough shots for later analysis up to this k.
        diagonal: False leaves out each state's overlap with itself, as suits samples.
        groups: For random pairs, treat close states as one: a radius of balls to find, or for
            each ensemble a list of its states' balls.
        method: "u-statistic" is the paper's estimator, from tests among the states in one round.
            "references" tests states of one or two qubits against known ones, which is far sharper
            where the distance is small. "auto" lets a pilot choose, and choose the shots a pair.
        **run: The keywords below.

    Returns:
        The estimate, with its error, its interval and its tallies. It can be negative.

    Raises:
        ValueError: If the arguments do not fit each other, or the shots are too few.
        NoiseError: If the device cannot tell identical from orthogonal states.
        BackendError: If it cannot run the circuits.

    Examples:
        >>> z_basis = qs.ensembles.basis(1)
        >>> x_basis = qs.Ensemble([[1, 1], [1, -1]], normalize=True)
        >>> round(qs.estimate_mmd(z_basis, x_basis, k=2, shots=100_000, rng=1).value, 1)
        0.5
    """
    check_comparable(a, b)
    fields = _power_fields(k, shots, access, error, max_k, diagonal, method)
    return estimate_call(MmdTask, run, a=a, b=b, groups=_checked_groups(groups), **fields)


@runs_circuits
def estimate_witness(
    a: Ensemble,
    b: Ensemble,
    k: int = 2,
    shots: int = _WITNESS_SHOTS,
    access: str = "chosen",
    **run: Unpack[SwapOptions],
) -> Call[Witness]:
    """Estimate from SWAP tests which states make the difference, as `witness` gives it exactly.

    Args:
        a: One ensemble.
        b: The other, of the same dimension.
        k: The order of the MMD.
        shots: The whole budget, calibration included, which is never exceeded.
        access: How pairs are met: "chosen", "random" or "unknown", as for `estimate_mmd`.
        **run: The keywords below.

    Returns:
        Each state's part in MMD-k, with its standard error. `.estimate` is their sum.

    Raises:
        ValueError: If the dimensions differ, or the shots are too few.
        NoiseError: If the device cannot tell identical from orthogonal states.
        BackendError: If it cannot run the circuits.

    Examples:
        >>> data = qs.ensembles.cluster(20, rng=1)
        >>> model = qs.Ensemble([*data.states[:19], [0, 1]])
        >>> qs.estimate_witness(data, model, rng=2).largest(1)[0][:2]
        ('b', 19)
    """
    check_comparable(a, b)
    return estimate_call(
        WitnessTask,
        run,
        a=a,
        b=b,
        k=whole("k", k, 1, MAX_K),
        shots=checked_budget(shots, _WITNESS_SHOTS),
        access=one_of("access", access, ACCESS),
    )


@runs_circuits
def estimate_frame_potential(
    a: Ensemble,
    k: int = 2,
    shots: int | None = None,
    access: str = "chosen",
    *,
    error: float | None = None,
    max_k: int | None = None,
    diagonal: bool = True,
    method: str = "auto",
    **run: Unpack[SwapOptions],
) -> Call[Estimate[Any]]:
    """Estimate the k-th frame potential, the mean of Tr(rho sigma)^k within an ensemble.

    Args:
        a: The ensemble.
        k: The order.
        shots: The whole budget, calibration included, which is never exceeded. By default 100,000.
        access: How pairs are met: "chosen", "random" or "unknown", as for `estimate_mmd`.
        error: Stop early, once the 95% interval lies within this of the value.
        max_k: Give each pair enough shots for later analysis up to this k.
        diagonal: False leaves out each state's overlap with itself, as suits samples.
        method: "auto", "u-statistic" or "references", as for `estimate_mmd`.
        **run: The keywords below.

    Returns:
        The unbiased estimate, with its error, its interval and its tallies.

    Raises:
        ValueError: If the shots are too few, or measured labels would hardly repeat in them.
        NoiseError: If the device cannot tell identical from orthogonal states.
        BackendError: If it cannot run the circuits.

    Examples:
        >>> round(qs.estimate_frame_potential(qs.ensembles.basis(2), k=2, rng=1).value, 2)
        0.25
    """
    check_comparable(a)
    fields = _power_fields(k, shots, access, error, max_k, diagonal, method)
    return estimate_call(FramePotentialTask, run, a=a, **fields)


@runs_circuits
def estimate_haar_distance(
    a: Ensemble,
    k: int = 2,
    shots: int | None = None,
    access: str = "chosen",
    *,
    error: float | None = None,
    max_k: int | None = None,
    diagonal: bool = True,
    method: str = "auto",
    **run: Unpack[SwapOptions],
) -> Call[Estimate[Any]]:
    """Estimate MMD-k to the Haar ensemble: the frame potential, less 1 / C(d + k - 1, k).

    Args:
        a: An ensemble of pure states; with test="shadow", of any.
        k: The order.
        shots: The whole budget, calibration included, which is never exceeded. By default 100,000.
        access: How pairs are met: "chosen", "random" or "unknown", as for `estimate_mmd`.
        error: Stop early, once the 95% interval lies within this of the value.
        max_k: Give each pair enough shots for later analysis up to this k.
        diagonal: False leaves out each state's overlap with itself, as suits samples.
        method: "auto", "u-statistic" or "references", as for `estimate_mmd`.
        **run: The keywords below.

    Returns:
        The unbiased estimate, with its error, its interval and its tallies.

    Raises:
        ValueError: If SWAP tests are to measure mixed states, or the shots are too few.
        NoiseError: If the device cannot tell identical from orthogonal states.
        BackendError: If it cannot run the circuits.
    """
    check_comparable(a)
    if not takes_single_copies(run):
        check_pure(a.is_pure)
    fields = _power_fields(k, shots, access, error, max_k, diagonal, method)
    return estimate_call(HaarDistanceTask, run, a=a, **fields)


@runs_circuits
def estimate_wasserstein(
    a: Ensemble,
    b: Ensemble,
    shots: int | None = None,
    access: str = "chosen",
    method: str = "auto",
    *,
    error: float | None = None,
    **run: Unpack[SwapOptions],
) -> Call[Estimate[Any]]:
    """Estimate the Wasserstein distance from SWAP tests.

    It is the least mean cost of moving `a` onto `b`, where a pair of pure states costs one less
    their overlap (Eq. 1 of arXiv:2601.22005).

    Args:
        a: One ensemble.
        b: The other, of the same dimension.
        shots: The whole budget, calibration included, which is never exceeded. By default a million,
            or 150 for each state of the larger side if that is more.
        access: How pairs are met: "chosen", "random" or "unknown", as for `estimate_mmd`.
        method: "auto" fits states to the tallies where the dimension is small, and otherwise
            brackets the value. "plugin" is the paper's estimator, which is biased low.
        error: Stop early, once the 95% interval lies within this of the value.
        **run: The keywords below.

    Returns:
        The estimate, with an interval that includes its bias, a transport plan, and its tallies.

    Raises:
        ValueError: If the shots are too few, or the pairs too many.
        NoiseError: If the device cannot tell identical from orthogonal states.
        BackendError: If it cannot run the circuits.

    Examples:
        >>> z_basis = qs.ensembles.basis(1)
        >>> x_basis = qs.Ensemble([[1, 1], [1, -1]], normalize=True)
        >>> round(qs.estimate_wasserstein(z_basis, x_basis, rng=1).value, 1)
        0.5
    """
    check_comparable(a, b)
    return estimate_call(
        WassersteinTask,
        run,
        a=a,
        b=b,
        shots=checked_budget(shots, max(_WASSERSTEIN_SHOTS, _SHOTS_A_STATE * _most_circuits(a, b))),
        access=one_of("access", access, ACCESS),
        method=one_of("method", method, wasserstein.METHODS),
        error=checked_error(error),
    )


def _power_fields(
    k: int,
    shots: int | None,
    access: str,
    error: float | None,
    max_k: int | None,
    diagonal: bool,
    method: str,
) -> dict[str, Any]:
    k = whole("k", k, 1, MAX_K)
    return {
        "k": k,
        "shots": checked_budget(shots, _MMD_SHOTS),
        "access": one_of("access", access, ACCESS),
        "error": checked_error(error),
        "max_k": None if max_k is None else whole("max_k", max_k, k, MAX_K),
        "diagonal": bool(diagonal),
        "method": one_of("method", method, moment_norm.METHODS),
    }


def _most_circuits(a: Ensemble, b: Ensemble) -> int:
    return max(len(source_of(a)), len(source_of(b)))


def _checked_groups(groups: Any) -> float | tuple[tuple[int, ...], ...] | None:
    if groups is None:
        return None
    if np.isscalar(groups):
        return fraction("groups, as a radius,", groups)  # type: ignore[arg-type]
    if not hasattr(groups, "__iter__") or len(groups) != 2 or any(map(np.isscalar, groups)):
        raise ValueError("groups must be a radius, or two lists with a ball for each state.")
    return tuple(tuple(np.unique(each, return_inverse=True)[1].tolist()) for each in groups)
