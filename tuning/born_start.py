"""Measure the settings with which a Born machine starts to train.

    python -m tuning.born_start

Each setting is swept alone, on three targets with three seeds each. It takes about two minutes.

The criterion: every value whose mean total variation from the targets is within 0.01 of the best
in the sweep. Layers cost time, so of those only the fewest are picked.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np

from qswap.born import BornMachine, bars_and_stripes, train, training
from qswap.circuits import haar_brickwork
from qswap.clifford import AffineSubspace

TOLERANCE = 0.01
SEEDS = range(3)
TARGETS = {
    "bars 3 x 3": bars_and_stripes(3, 3),
    "two checks": AffineSubspace.from_checks(6, [((0, 1, 2), 1), ((2, 3, 4, 5), 0)]),
    "Haar bricks": haar_brickwork(6, 4, rng=0),
}


def with_spread(target: Any, seed: int, spread: float) -> BornMachine:
    with patch.object(training, "START_SPREAD", spread):
        return train(target, rng=seed)


def with_layers(target: Any, seed: int, layers_per_qubit: int) -> BornMachine:
    with patch.object(training, "LAYERS_PER_QUBIT", layers_per_qubit):
        return train(target, rng=seed)


def with_bandwidths(target: Any, seed: int, bandwidths: tuple[float, ...]) -> BornMachine:
    return train(target, rng=seed, bandwidths=bandwidths)


def with_learning_rate(target: Any, seed: int, learning_rate: float) -> BornMachine:
    return train(target, rng=seed, optimizer="adam", learning_rate=learning_rate)


@dataclass(frozen=True)
class Sweep:
    constant: str
    values: tuple[Any, ...]
    trained: Callable[[Any, int, Any], BornMachine]
    smaller_is_cheaper: bool = False


SWEEPS = [
    Sweep("START_SPREAD", (0.05, 0.1, 0.2, 0.4, 0.8, 3.0), with_spread),
    Sweep("LAYERS_PER_QUBIT", (1, 2, 3, 4), with_layers, smaller_is_cheaper=True),
    Sweep(
        "BANDWIDTHS",
        ((0.0625, 0.125, 0.25, 0.5, 1), (0.25, 0.5, 1, 2, 4), (1, 2, 4, 8, 16)),
        with_bandwidths,
    ),
    Sweep("LEARNING_RATE", (0.01, 0.02, 0.05, 0.1, 0.2), with_learning_rate),
]


def mean_distance(sweep: Sweep, value: Any, target: Any) -> float:
    machines = [sweep.trained(target, seed, value) for seed in SEEDS]
    return float(np.mean([machine.total_variation(target) for machine in machines]))


def run(sweep: Sweep) -> None:
    headings = "".join(f"{name:>13}" for name in [*TARGETS, "mean"])
    print(f"\n{sweep.constant:<32}{headings}   CPU time")
    means = {}
    for value in sweep.values:
        start = time.process_time()
        distances = [mean_distance(sweep, value, target) for target in TARGETS.values()]
        seconds = time.process_time() - start
        means[value] = np.mean(distances)
        cells = "".join(f"{distance:>13.4f}" for distance in [*distances, means[value]])
        print(f"  {value!s:<30}{cells}{seconds:>9.0f} s", flush=True)
    picked = [value for value in sweep.values if means[value] <= min(means.values()) + TOLERANCE]
    if sweep.smaller_is_cheaper:
        picked = [min(picked)]
    current = getattr(training, sweep.constant)
    verdict = "agrees" if current in picked else "DIFFERS"
    print(f"  Picks {', '.join(map(str, picked))}. In use: {current}, which {verdict}.")


if __name__ == "__main__":
    for sweep in SWEEPS:
        run(sweep)
