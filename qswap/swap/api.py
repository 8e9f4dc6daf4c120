"""The functions that estimate overlaps and distances from SWAP tests."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from qswap._internal.arguments import MAX_SHOTS, one_of, whole
from qswap.analysis import designs
from qswap.analysis.designs import ACCESS, Population
from qswap.analysis.estimate import Estimate, OverlapEstimate
from qswap.analysis.rounds import transport_steps
from qswap.analysis.wasserstein import METHODS
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.swap import labels
from qswap.swap.data import SwapData, check_pure
from qswap.swap.experiment import Experiment, SwapOptions
from qswap.swap.powers import budget, measure_powers, noted


def estimate_overlaps(
    a: Ensemble, b: Ensemble, shots_per_pair: int = 1000, **run: Unpack[SwapOptions]
) -> OverlapEstimate[SwapData]:
    """Measure the overlap Tr(rho sigma) of each state of `a` with each state of `b`.

    On a noisy backend, calibration adds at most half as many shots again.
    """
    check_comparable(a, b)
    if labels.access_for([a, b], "chosen") != "chosen":
        raise ValueError(
            "A circuit cannot choose a measured label, so not every pair can be measured. To "
            "prepare the states directly, use Ensemble(ensemble.states)."
        )
    each = whole("shots_per_pair", shots_per_pair, 1, MAX_SHOTS // (len(a) * len(b)) or None)
    everyone = Population(np.ones(len(a)), np.ones(len(b)))
    total = each * everyone.size
    calibration = min(total // 2, max(total // 10, 30 * each, 20_000))
    arguments = {"shots_per_pair": each}
    with Experiment("estimate_overlaps", {"a": a, "b": b}, arguments, **run) as experiment:
        experiment.measure(lambda _: {"ab": designs.every_pair(everyone, total, each)}, calibration)
    return experiment.data.overlaps()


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
    **run: Unpack[SwapOptions],
) -> Estimate[SwapData]:
    """Estimate MMD-k without bias, from at most `shots` SWAP tests (by default 100,000).

    Args:
        error: stop once the 95% interval lies within this of the value.
        max_k: give each pair enough shots for later analysis up to this k.
        diagonal: False leaves out each state's overlap with itself, as suits samples.
        groups: for random pairs, treat close states as one: a radius of balls to find, or for
            each ensemble a list of its states' balls.
    """
    if groups is not None and not np.isscalar(groups):
        groups = [np.unique(each, return_inverse=True)[1].tolist() for each in groups]
    arguments = {"k": k, "max_k": max_k, "diagonal": diagonal, "error": error, "groups": groups}
    return measure_powers(
        "estimate_mmd",
        {"a": a, "b": b},
        arguments,
        shots,
        access,
        run,
        lambda data: data.mmd(k, diagonal=diagonal),
    )


def estimate_frame_potential(
    a: Ensemble,
    k: int = 2,
    shots: int | None = None,
    access: str = "chosen",
    *,
    error: float | None = None,
    max_k: int | None = None,
    diagonal: bool = True,
    **run: Unpack[SwapOptions],
) -> Estimate[SwapData]:
    """Estimate the k-th frame potential without bias. The arguments are `estimate_mmd`'s."""
    arguments = {"k": k, "max_k": max_k, "diagonal": diagonal, "error": error}
    estimator = partial(SwapData.frame_potential, k=k, diagonal=diagonal)
    return measure_powers(
        "estimate_frame_potential", {"a": a}, arguments, shots, access, run, estimator
    )


def estimate_haar_distance(
    a: Ensemble,
    k: int = 2,
    shots: int | None = None,
    access: str = "chosen",
    *,
    error: float | None = None,
    max_k: int | None = None,
    diagonal: bool = True,
    **run: Unpack[SwapOptions],
) -> Estimate[SwapData]:
    """Estimate MMD-k to the Haar ensemble without bias. The arguments are `estimate_mmd`'s."""
    check_comparable(a)
    check_pure(a.is_pure)
    arguments = {"k": k, "max_k": max_k, "diagonal": diagonal, "error": error}
    estimator = partial(SwapData.haar_distance, k=k, diagonal=diagonal)
    return measure_powers(
        "estimate_haar_distance", {"a": a}, arguments, shots, access, run, estimator
    )


def estimate_wasserstein(
    a: Ensemble,
    b: Ensemble,
    shots: int | None = None,
    access: str = "chosen",
    method: str = "auto",
    *,
    error: float | None = None,
    **run: Unpack[SwapOptions],
) -> Estimate[SwapData]:
    """Estimate the Wasserstein distance from at most `shots` SWAP tests (by default a million).

    Args:
        method: "auto" fits states to the tallies where the dimension is small, and otherwise
            brackets the value. "plugin" is the paper's estimator, which is biased low.
        error: stop once the 95% interval lies within this of the value.
    """
    shots, access = budget(shots, 1_000_000, error), one_of("access", access, ACCESS)
    arguments = {
        "shots": shots,
        "access": access,
        "method": one_of("method", method, METHODS),
        "error": error,
    }
    estimator = partial(SwapData.wasserstein, method=method)
    access = labels.access_for([a, b], access)
    counted = arguments["access"] == "unknown"
    with Experiment(
        "estimate_wasserstein", {"a": a, "b": b}, arguments, counted=counted, **run
    ) as experiment:
        data, own = experiment.data, experiment.for_data(shots)
        data.refuse_blurred("The Wasserstein distance")
        labels.check_repeatable([a, b], own, cover=method == "plugin")
        steps = transport_steps(data, experiment.plannable, own, access, method)
        first = 200 * (len(data.a.weights) + len(data.b.weights))
        if error and method == "plugin":
            first = 2 * designs.coverage_shots(Population(a.weights, b.weights))
        experiment.reach(steps, estimator, shots, error, first)
    return noted(estimator(experiment.data), error)
