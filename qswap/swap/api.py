"""The functions that estimate overlaps and distances from SWAP tests."""

from typing import Unpack

import numpy as np

from qswap.arguments import MAX_K, MAX_SHOTS, one_of, whole
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.estimators import designs
from qswap.estimators.designs import ACCESS, Population
from qswap.estimators.estimate import Estimate, OverlapEstimate
from qswap.estimators.tallies import Pairs
from qswap.estimators.wasserstein import METHODS, check_covered
from qswap.swap.data import SwapData
from qswap.swap.experiment import Experiment, SwapOptions


def estimate_overlaps(
    a: Ensemble, b: Ensemble, shots_per_pair: int = 1000, **run: Unpack[SwapOptions]
) -> OverlapEstimate[SwapData]:
    """Measure the overlap Tr(rho sigma) of each state of `a` with each state of `b`.

    On a noisy backend, calibration adds at most half as many shots again.
    """
    check_comparable(a, b)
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
    shots: int = 100_000,
    access: str = "chosen",
    *,
    max_k: int | None = None,
    **run: Unpack[SwapOptions],
) -> Estimate[SwapData]:
    """Estimate MMD-k without bias, from at most `shots` SWAP tests."""
    k = whole("k", k, 1, MAX_K)
    top = k if max_k is None else whole("max_k", max_k, k, MAX_K)
    shots, access = whole("shots", shots, 1, MAX_SHOTS), one_of("access", access, ACCESS)
    arguments = {"k": k, "shots": shots, "access": access, "max_k": top}
    with Experiment("estimate_mmd", {"a": a, "b": b}, arguments, **run) as experiment:
        own = experiment.for_data(shots)
        experiment.measure(
            lambda rng: designs.mmd_plan(experiment.a, experiment.b, top, own, access, rng),
            shots - own,
        )
    return experiment.data.mmd(k)


def estimate_wasserstein(
    a: Ensemble,
    b: Ensemble,
    shots: int = 1_000_000,
    access: str = "chosen",
    method: str = "auto",
    **run: Unpack[SwapOptions],
) -> Estimate[SwapData]:
    """Estimate the Wasserstein distance from at most `shots` SWAP tests."""
    shots, access = whole("shots", shots, 1, MAX_SHOTS), one_of("access", access, ACCESS)
    arguments = {"shots": shots, "access": access, "method": one_of("method", method, METHODS)}
    with Experiment("estimate_wasserstein", {"a": a, "b": b}, arguments, **run) as experiment:
        own = experiment.for_data(shots)
        experiment.measure(lambda rng: _transport_plan(a, b, own, access, rng), shots - own)
    return experiment.data.wasserstein()


def _transport_plan(
    a: Ensemble, b: Ensemble, shots: int, access: str, rng: np.random.Generator
) -> dict[str, Pairs]:
    plan = {}
    for name, side in (("aa", a), ("bb", b)):
        if not side.is_pure:
            members = np.flatnonzero(side.weights)
            counts = 1 + (side.weights[members] * (shots // 10)).astype(int)
            plan[name] = Pairs("all", members, members, counts, np.ones_like(counts))
    shots -= sum(int(pairs.shots.sum()) for pairs in plan.values())
    population = Population(a.weights, b.weights)
    if access == "random":
        plan["ab"] = designs.random_pairs(population, max(shots, 0), rng)
    elif shots < population.size:
        raise ValueError(
            f"The plug-in Wasserstein estimate needs a shot of each of the {population.size:,} "
            f"pairs, and has {shots:,} shots. Use at least {population.size:,}."
        )
    else:
        plan["ab"] = designs.every_pair(population, shots, max(1, shots // population.size // 2))
    check_covered(population, plan["ab"])
    return plan
