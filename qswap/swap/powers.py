"""The run that MMD-k, frame potentials and their verdicts share."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from qswap.arguments import MAX_K, MAX_SHOTS, fraction, one_of, whole
from qswap.ensembles.ensemble import Ensemble
from qswap.estimators import designs
from qswap.estimators.designs import ACCESS, Population
from qswap.estimators.tallies import Pairs, Tallies
from qswap.swap.data import SwapData
from qswap.swap.experiment import Experiment, SwapOptions
from qswap.verdicts import check_samples


def budget(shots: int | None, default: int, error: float | None) -> int:
    """Check a call's shots and its target error."""
    if error is not None:
        fraction("error", error)
    return whole("shots", default if shots is None else shots, 1, MAX_SHOTS)


def noted(result: Any, error: float | None) -> Any:
    """Add a note to an estimate that missed its target error."""
    if error is None or result.error() <= error:
        return result
    note = f"The shots ran out at an error of {result.error():.2g}, short of {error:g}. Allow more."
    return replace(result, notes=(*result.notes, note))


def measure_powers(
    function: str,
    ensembles: dict[str, Ensemble],
    arguments: dict[str, Any],
    shots: int | None,
    access: str,
    run: SwapOptions,
    estimator: Callable[[SwapData], Any],
) -> Any:
    """Measure the blocks of one or two ensembles for powers of the overlap."""
    order = next(name for name in ("k", "t", "max_k") if name in arguments)
    top = arguments[order] = whole(order, arguments[order], 1, MAX_K)
    if arguments.get("max_k") is not None:
        top = arguments["max_k"] = whole("max_k", arguments["max_k"], top, MAX_K)
    error, names = arguments.get("error"), ("ab", "aa", "bb") if len(ensembles) > 1 else ("aa",)
    shots = budget(shots, 100_000, error)
    arguments |= {"shots": shots, "access": one_of("access", access, ACCESS)}

    def step(data: Tallies, own: int, rng: np.random.Generator) -> dict[str, Pairs]:
        plan = designs.power_plan(data.a, data.b, names, top, own, access, rng)
        for name, pairs in plan.items() if not data.blocks and own > shots // 2 else ():
            designs.check_repeats(Population.of(name, data.a, data.b), pairs, top, shots)
        return plan

    with Experiment(function, ensembles, arguments, **run) as experiment:
        if not arguments.get("diagonal", True):
            check_samples(*(e.weights for e in ensembles.values()), equal=False)
        first = designs.least_shots(experiment.a, experiment.b, names, top, access) if error else 0
        experiment.reach([(1.0, step)], estimator, shots, error, first)
    return noted(estimator(experiment.data), error)
