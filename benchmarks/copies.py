"""Copies of states for a root mean square error of 0.05 in MMD-2: a cluster against Haar states."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import qswap as qs
from qswap.execution.fast import Remembered
from qswap.planning.repeats import round_up

HEADER = (
    "| Qubits | States a side | SWAP, chosen pairs | SWAP, random pairs | Single copies, chosen | Random |\n"
    + "| --- " * 6
    + "|"
)


def needed(estimate: Callable[..., qs.Estimate], truth: float, least: int) -> int:
    shots = float(least)
    while (
        error := np.sqrt(
            np.mean([(estimate(shots=int(shots)).value - truth) ** 2 for _ in range(24)])
        )
    ) > 0.05:
        shots *= min(3, max(1.25, error / 0.05))
    return round_up(shots)


def rows() -> Iterator[str]:
    for size, widest in ((10, 5), (100, 3), (3000, 2)):
        for qubits in range(1, widest + 1):
            a, b = qs.ensembles.cluster(size, qubits), qs.ensembles.haar(size, qubits)
            truth = qs.mmd(a, b)
            swap = partial(qs.estimate_mmd, a, b, backend=Remembered())
            copy = partial(qs.estimate_mmd, a, b, test="shadow")
            copies = [
                2 * needed(swap, truth, 300),
                2 * needed(partial(swap, access="random"), truth, 30 * size),
                needed(partial(copy, access="chosen"), truth, 300 + 8 * size),
                needed(partial(copy, access="random"), truth, 300 + 8 * size),
            ]
            yield f"| {qubits} | {size} | " + " | ".join(f"{count:,}" for count in copies) + " |"
