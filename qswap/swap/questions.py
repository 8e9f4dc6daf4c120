"""Verdicts from SWAP tests, and the shots that an estimate will take."""

from functools import partial
from typing import Any, Unpack

from qswap._internal.arguments import Seed, fraction, generator, one_of
from qswap.analysis import designs
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.swap.api import estimate_mmd, estimate_wasserstein
from qswap.swap.data import SwapData, check_pure
from qswap.swap.experiment import SwapOptions
from qswap.swap.fast import Remembered
from qswap.swap.powers import measure_powers
from qswap.verdicts import DesignVerdict, Hierarchy, TestResult, check_samples, permutations_for


def estimate_design(
    a: Ensemble,
    t: int = 2,
    shots: int = 1_000_000,
    access: str = "chosen",
    *,
    tolerance: float | None = None,
    **run: Unpack[SwapOptions],
) -> DesignVerdict:
    """Say from SWAP tests whether an ensemble is a t-design.

    Args:
        tolerance: the excess over Haar's frame potential to allow; by default 5% of that. The
            verdict is yes if the 95% interval lies below it, and no if above a quarter of it.
    """
    check_comparable(a)
    check_pure(a.is_pure)
    arguments = {"t": t, "tolerance": tolerance and fraction("tolerance", tolerance)}
    estimator = partial(SwapData.design_test, t=t, tolerance=tolerance)
    return measure_powers("estimate_design", {"a": a}, arguments, shots, access, run, estimator)


def estimate_hierarchy(
    a: Ensemble,
    b: Ensemble,
    max_k: int = 4,
    shots: int = 1_000_000,
    access: str = "chosen",
    *,
    samples: bool,
    alpha: float = 0.05,
    **run: Unpack[SwapOptions],
) -> Hierarchy:
    """Find the lowest k that tells two ensembles apart, from one set of SWAP tests.

    The arguments are those of `hierarchy` and `estimate_mmd`.
    """
    check_comparable(a, b)
    permutations_for(max_k, alpha)
    if samples:
        check_samples(a.weights, b.weights)
    arguments = {"max_k": max_k, "samples": samples, "alpha": alpha}
    estimator = partial(SwapData.hierarchy, max_k=max_k, samples=samples, alpha=alpha)
    return measure_powers(
        "estimate_hierarchy", {"a": a, "b": b}, arguments, shots, access, run, estimator
    )


def estimate_two_sample(
    a: Ensemble,
    b: Ensemble,
    k: int = 2,
    shots: int = 100_000,
    access: str = "chosen",
    **run: Unpack[SwapOptions],
) -> TestResult:
    """Test from SWAP tests whether a and b are samples of one ensemble."""
    check_comparable(a, b)
    check_samples(a.weights, b.weights)
    estimator = partial(SwapData.two_sample_test, k=k)
    return measure_powers(
        "estimate_two_sample", {"a": a, "b": b}, {"k": k}, shots, access, run, estimator
    )


def shots_needed(
    a: Ensemble,
    b: Ensemble,
    error: float,
    confidence: float = 0.95,
    *,
    metric: str = "mmd",
    k: int = 2,
    access: str = "chosen",
    rng: Seed = 0,
) -> int:
    """Return the shots at which the `confidence` interval lies within `error` of the estimate.

    This rehearses the estimate on ideal Aer. A device's noise adds to it; see docs/hardware.md.
    """
    check_comparable(a, b)
    error, rng = fraction("error", error), generator(rng)
    backend = Remembered() if max(len(a), len(b)) <= 300 and a.num_qubits <= 4 else None
    function: Any = partial(estimate_mmd, k=k)
    if one_of("metric", metric, ("mmd", "wasserstein")) == "wasserstein":
        function = estimate_wasserstein

    def enough(shots: float) -> bool:
        try:
            estimate = function(a, b, shots=int(shots), access=access, backend=backend, rng=rng)
        except designs.TooFewRepeats:
            return False
        return bool(estimate.error(confidence) <= error)

    low, high = 16.0 * k, 64.0 * k
    while not enough(high):
        low, high = high, 4 * high
    for _ in range(4):
        middle = (low * high) ** 0.5
        low, high = (low, middle) if enough(middle) and enough(middle) else (middle, high)
    return designs.round_up(1.1 * high)
