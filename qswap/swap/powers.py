"""The run that MMD-k, frame potentials and their verdicts share."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from qswap._internal.arguments import MAX_K, MAX_SHOTS, fraction, one_of, whole
from qswap.analysis import designs
from qswap.analysis.designs import ACCESS, Population
from qswap.analysis.grouping import grouped
from qswap.analysis.tallies import Pairs, Tallies
from qswap.ensembles.ensemble import Ensemble
from qswap.exact.balls import Balls, find_balls
from qswap.swap import labels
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
    if error is None or result.error() <= error or "at any budget" in "".join(result.notes):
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

    sides, counted = list(ensembles.values()), access == "unknown"
    access, balls = labels.access_for(sides, access), _balls(sides, arguments.get("groups"), access)

    if balls and not arguments["diagonal"]:
        raise ValueError(
            "Grouping loses the diagonal, so groups and diagonal=False do not combine."
        )
    tests_samples = function == "estimate_two_sample" or arguments.get("samples")
    if tests_samples and (counted or any(side.carrier is not side for side in sides)):
        raise ValueError(
            "A test of samples needs one known label for each state, and known weights."
        )

    def step(data: Tallies, own: int, rng: np.random.Generator) -> dict[str, Pairs]:
        a, b = (replace(side, pure=side.pure and not balls) for side in experiment.plannable)
        plan = designs.power_plan(a, b, names, top, own, access, rng)
        if own > shots // 2 and all(side.carrier is side for side in sides):
            ahead = Tallies(
                a, b, 0, {name: pairs.measured(pairs.shots) for name, pairs in plan.items()}
            )
            ahead = grouped(ahead, [(x.labels, x.radius) for x in balls]) if balls else ahead
            for name, pairs in ahead.blocks.items():
                designs.check_repeats(Population.of(name, ahead.a, ahead.b), pairs, top, shots)
        return plan

    def estimate(data: SwapData) -> Any:
        return estimator(data.grouped(*balls) if balls else data)

    with Experiment(function, ensembles, arguments, counted=counted, **run) as experiment:
        if balls and experiment.correcting and any(len(side.preparations) > 1 for side in sides):
            raise ValueError(
                "States on unlike circuits have unlike noise, so they cannot be grouped."
            )
        if top > 1:
            experiment.data.refuse_blurred(f"k = {top}")
        if not arguments.get("diagonal", True):
            check_samples(experiment.a.weights, experiment.b.weights, equal=False)
        labels.check_repeatable(sides, experiment.for_data(shots), top)
        first = (
            designs.least_shots(*experiment.plannable, names, top, access)
            if error and not balls
            else 0
        )
        experiment.reach([(1.0, step)], estimate, shots, error, first)
    return noted(estimate(experiment.data), error)


def _balls(sides: list[Ensemble], groups: Any, access: str) -> tuple[Balls, ...]:
    if groups is None:
        return ()
    if access == "chosen" or any(side.carrier is not side for side in sides):
        raise ValueError(
            'groups is for access="random". Chosen pairs need no more shots as N grows.'
        )
    if isinstance(groups, float | int):
        return tuple(find_balls(side, radius=groups) for side in sides)
    if len(groups) != 2:
        raise ValueError("groups must be a radius, or two lists with a ball for each state.")
    return tuple(find_balls(side, labels=each) for side, each in zip(sides, groups, strict=True))
