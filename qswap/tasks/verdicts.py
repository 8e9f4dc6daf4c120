"""The public functions that give verdicts from SWAP tests."""

from typing import Unpack

from qswap._internal.arguments import MAX_K, fraction, one_of, whole
from qswap.analysis.moment_norm import METHODS
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.execution.options import SwapOptions
from qswap.planning.designs import ACCESS
from qswap.schemes.swap_data import check_pure
from qswap.tasks.calls import Call, runs_circuits
from qswap.tasks.kinds import estimate_call, takes_single_copies
from qswap.tasks.moments import DesignTask, HierarchyTask, TwoSampleTask
from qswap.tasks.staged import checked_budget
from qswap.verdicts import MAX_ORDERS, DesignVerdict, Hierarchy, TestResult

_SHOTS = 100_000


@runs_circuits
def estimate_design(
    a: Ensemble,
    t: int = 2,
    shots: int = 1_000_000,
    access: str = "chosen",
    *,
    tolerance: float | None = None,
    samples: bool = False,
    method: str = "auto",
    **run: Unpack[SwapOptions],
) -> Call[DesignVerdict]:
    """Say from SWAP tests whether an ensemble is a t-design: whether its frame potential is Haar's.

    Args:
        a: An ensemble of pure states; with test="shadow", of any.
        t: The order of the design.
        shots: The whole budget, calibration included, which is never exceeded.
        access: How pairs are met: "chosen", "random" or "unknown", as for `estimate_mmd`.
        tolerance: The excess over Haar's frame potential to allow; by default none.
        samples: Whether the states are a sample, and the question is about what they came from.
        method: "auto", "u-statistic" or "references", as for `estimate_mmd`.
        **run: The keywords below.

    Returns:
        The verdict: yes if the 95% interval holds 0 and lies below 5% of Haar's frame potential,
        no if the distance is surely above 0 or the states are too few for any design, and else
        neither. With a tolerance, it is yes or no if the interval lies below or above that.

    Raises:
        ValueError: If SWAP tests are to measure mixed states, or the shots are too few.
        NoiseError: If the device cannot tell identical from orthogonal states.
        BackendError: If it cannot run the circuits.

    Examples:
        >>> basis = qs.ensembles.basis(1)
        >>> [qs.estimate_design(basis, t, rng=1).is_design for t in (1, 2)]
        [True, False]
    """
    check_comparable(a)
    if not takes_single_copies(run):
        check_pure(a.is_pure)
    return estimate_call(
        DesignTask,
        run,
        a=a,
        t=whole("t", t, 1, MAX_K),
        shots=checked_budget(shots, _SHOTS),
        access=one_of("access", access, ACCESS),
        method=one_of("method", method, METHODS),
        tolerance=None if tolerance is None else fraction("tolerance", tolerance),
        samples=bool(samples),
    )


@runs_circuits
def estimate_hierarchy(
    a: Ensemble,
    b: Ensemble,
    max_k: int = 4,
    shots: int = 1_000_000,
    access: str = "chosen",
    *,
    samples: bool,
    alpha: float = 0.05,
    method: str = "auto",
    **run: Unpack[SwapOptions],
) -> Call[Hierarchy]:
    """Find the lowest k at which MMD-k tells two ensembles apart, from one set of SWAP tests.

    Args:
        a: One ensemble.
        b: The other, of the same dimension.
        max_k: The highest order to try.
        shots: The whole budget, calibration included, which is never exceeded.
        access: How pairs are met: "chosen", "random" or "unknown", as for `estimate_mmd`.
        samples: True if the states are samples, and the question is about what they came from;
            False if they are the ensembles themselves.
        alpha: The chance allowed for a false difference at any order.
        method: "auto", "u-statistic" or "references", as for `estimate_mmd`.
        **run: The keywords below.

    Returns:
        That k, with each order's estimate and p-value.

    Raises:
        ValueError: If samples have unequal or unknown weights, or the shots are too few.
        NoiseError: If the device cannot tell identical from orthogonal states.
        BackendError: If it cannot run the circuits.

    Examples:
        >>> qs.estimate_hierarchy(*qs.ensembles.hard_pair(3), samples=False, rng=3).k
        3
    """
    check_comparable(a, b)
    return estimate_call(
        HierarchyTask,
        run,
        a=a,
        b=b,
        max_k=whole("max_k", max_k, 1, MAX_ORDERS),
        shots=checked_budget(shots, _SHOTS),
        access=one_of("access", access, ACCESS),
        method=one_of("method", method, METHODS),
        samples=bool(samples),
        alpha=fraction("alpha", alpha),
    )


@runs_circuits
def estimate_two_sample(
    a: Ensemble,
    b: Ensemble,
    k: int = 2,
    shots: int = 100_000,
    access: str = "chosen",
    *,
    method: str = "auto",
    **run: Unpack[SwapOptions],
) -> Call[TestResult]:
    """Test from SWAP tests whether two sets of states are samples of one ensemble.

    Args:
        a: One sample, with equal weights.
        b: The other.
        k: The order of the statistic, which is MMD-k without the diagonal.
        shots: The whole budget, calibration included, which is never exceeded.
        access: How pairs are met: "chosen" or "random", as for `estimate_mmd`.
        method: "auto", "u-statistic" or "references", as for `estimate_mmd`.
        **run: The keywords below.

    Returns:
        The statistic, and its p-value from relabelling the pooled states at random.

    Raises:
        ValueError: If the weights are unequal or unknown, or the shots are too few.
        NoiseError: If the device cannot tell identical from orthogonal states.
        BackendError: If it cannot run the circuits.

    Examples:
        >>> a, b = qs.ensembles.cluster(30, rng=1), qs.ensembles.haar(30, rng=2)
        >>> qs.estimate_two_sample(a, b, rng=3).pvalue < 0.01
        True
    """
    check_comparable(a, b)
    return estimate_call(
        TwoSampleTask,
        run,
        a=a,
        b=b,
        k=whole("k", k, 1, MAX_K),
        shots=checked_budget(shots, _SHOTS),
        access=one_of("access", access, ACCESS),
        method=one_of("method", method, METHODS),
    )
