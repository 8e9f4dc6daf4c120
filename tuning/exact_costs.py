"""Time the constants that steer the exact distances, each at several values around its own.

    python -m tuning.exact_costs [WORD ...]

Words pick the constants whose names contain them. Each value runs the same seeded cases, in turns,
on one thread, and each case keeps its least CPU time. A value's score is the geometric mean, over the
cases, of its time over that of the current value. The pick is the best value, or the current one if
nothing beats it by more than timing noise. No constant changes a result beyond rounding, or beyond
the choice among transport plans that tie.
"""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from unittest.mock import patch

import numpy as np
from qiskit.circuit.library import efficient_su2
from threadpoolctl import threadpool_limits

import qswap as qs
from qswap.ensembles.ensemble import source_of
from qswap.exact.overlaps import kernel_of

TURNS = 3
LEAST_SECONDS = 0.05  # A quicker case is repeated until it has taken this long.
NOISE = 0.05

Cases = dict[str, Callable[[], object]]


@dataclass(frozen=True)
class Sweep:
    """A constant of one of qswap's modules, the values to try, and the cases that it affects."""

    module: str
    constant: str
    values: tuple[int, ...]
    cases: Callable[[], Cases]


def haar_pair(size: int, qubits: int) -> tuple[qs.Ensemble, qs.Ensemble]:
    return qs.ensembles.haar(size, qubits, rng=1), qs.ensembles.haar(size, qubits, rng=2)


def mmds(*shapes: tuple[int, int, int]) -> Cases:
    """MMD-k of Haar samples, for each (states a side, qubits, k)."""
    return {
        f"MMD-{k}, {size} states of {qubits} q": partial(qs.mmd, *haar_pair(size, qubits), k)
        for size, qubits, k in shapes
    }


def near_the_change_of_route() -> Cases:
    """Sizes on both sides of where moment operators take over from overlaps."""
    return mmds(
        *[(size, 1, 30) for size in (400, 800, 1600)],
        *[(size, 2, 4) for size in (200, 400)],
        *[(size, 2, 6) for size in (400, 800, 1600)],
        *[(size, 3, 3) for size in (400, 800, 1600)],
        *[(size, 4, 2) for size in (400, 800, 1600)],
    )


def by_moments() -> Cases:
    return mmds((100_000, 1, 2), (20_000, 2, 3), (5000, 3, 3), (5000, 4, 2), (5000, 2, 8))


def by_overlaps() -> Cases:
    return mmds((1000, 1, 100), (1000, 2, 20), (1000, 3, 6), (1000, 4, 4), (1000, 6, 2))


def by_strips() -> Cases:
    shapes = (2000, 2000, 1), (2000, 2000, 5), (200, 30_000, 1), (200, 30_000, 5)
    return {
        f"Overlaps, {rows} x {columns} of {qubits} q": partial(
            qs.overlaps, qs.ensembles.haar(rows, qubits, 1), qs.ensembles.haar(columns, qubits, 2)
        )
        for rows, columns, qubits in shapes
    }


def single_pairs() -> Cases:
    rows, columns = np.random.default_rng(0).integers(4000, size=(2, 100_000))
    return {
        f"100000 pairs of {qubits} q": partial(
            kernel_of(*haar_pair(2000, qubits)).pairs, rows, columns
        )
        for qubits in (1, 3, 6)
    }


def transports(*sizes: int) -> Cases:
    """Wasserstein distances of ensembles that are alike, and of ones that are far apart."""
    cases: Cases = {}
    for size in sizes:
        far_apart = qs.ensembles.cluster(size, rng=1), qs.ensembles.circular(size, rng=2)
        cases[f"Haar, {size} states of 1 q"] = partial(qs.wasserstein, *haar_pair(size, 1))
        cases[f"Haar, {size} states of 4 q"] = partial(qs.wasserstein, *haar_pair(size, 4))
        cases[f"Cluster and circle, {size}"] = partial(qs.wasserstein, *far_apart)
    return cases


def two_sample_tests() -> Cases:
    """Sizes on both sides of where features take over, at 100 and at 400 features."""
    return {
        f"Test at k = {k}, {size} states of 2 q": partial(
            qs.two_sample_test, *haar_pair(size, 2), k, rng=0
        )
        for k, sizes in ((2, (40, 75, 150, 300)), (3, (150, 300, 600, 1200)))
        for size in sizes
    }


def simulations() -> Cases:
    cases: Cases = {}
    for size, qubits in ((20_000, 3), (2000, 6), (100, 10)):
        circuit = efficient_su2(qubits, reps=2)
        angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (size, circuit.num_parameters))
        preparation = source_of(qs.Ensemble.from_template(circuit, angles)).preparations[0]
        cases[f"{size} circuits of {qubits} q"] = preparation.states
    return cases


def ising_chains() -> Cases:
    return {f"10 chains of {n} q": partial(qs.ensembles.ising, 10, n, 0) for n in (6, 7, 8, 9)}


def powers_of_two(*exponents: int) -> tuple[int, ...]:
    return tuple(2**exponent for exponent in exponents)


SWEEPS = [
    Sweep("exact.moments", "_COORDINATE_COST", (6, 12, 25, 50, 100), near_the_change_of_route),
    Sweep("exact.moments", "_OVERLAP_COST", (4, 8, 15, 30, 60), near_the_change_of_route),
    Sweep("exact.moments", "_CHUNK_COORDINATES", powers_of_two(11, 13, 15, 17, 19), by_moments),
    Sweep("exact.moments", "_CHUNK_STATES", (64, 128, 256, 512, 1024), by_moments),
    Sweep("exact.overlaps", "_SMALL_DIMENSION", (2, 4, 8, 16), by_overlaps),
    Sweep("exact.kernel", "_BLOCK_SIDE", (64, 128, 256, 512, 1024), by_overlaps),
    Sweep("exact.kernel", "_STRIP_OVERLAPS", powers_of_two(13, 15, 17, 19, 21), by_strips),
    Sweep("exact.kernel", "_STRIP_ROWS", (4, 8, 16, 32, 64), by_strips),
    Sweep("exact.kernel", "_GATHERED_ENTRIES", powers_of_two(12, 14, 16, 18, 20), single_pairs),
    Sweep(
        "exact.edge_search",
        "DENSE_PAIRS",
        (125_000, 250_000, 500_000, 1_000_000, 2_000_000),
        partial(transports, 450, 650, 900, 1300),
    ),
    Sweep("exact.edge_search", "_EDGES_PER_ROW", (8, 16, 32, 64), partial(transports, 1200, 3000)),
    Sweep("exact.edge_search", "_KEPT_EDGES", (6, 12, 24, 48), partial(transports, 1200, 3000)),
    Sweep("exact.edge_search", "_LANDMARKS", (4, 8, 16, 32), partial(transports, 1200, 3000)),
    Sweep("exact.edge_search", "_COARSENING", (2, 3, 4, 8), partial(transports, 1200, 3000)),
    Sweep("exact.edge_search", "_FULL_ROUNDS", (1, 2, 3, 4), partial(transports, 1200, 3000)),
    Sweep("exact.hypotheses", "_PRODUCTS_PER_FEATURE", (1, 2, 4, 8), two_sample_tests),
    Sweep(
        "ensembles.preparation", "_CHUNK_AMPLITUDES", powers_of_two(11, 13, 15, 17, 19), simulations
    ),
    Sweep("ensembles.families", "_LANCZOS_QUBITS", (6, 7, 8, 9, 10), ising_chains),
]


def cpu_seconds(case: Callable[[], object]) -> float:
    """Return the CPU time of one call."""
    start = time.process_time()
    calls = 0
    while time.process_time() - start < LEAST_SECONDS:
        case()
        calls += 1
    return (time.process_time() - start) / calls


def run(sweep: Sweep) -> None:
    """Print a sweep's times, and the value that it picks."""
    module = import_module(f"qswap.{sweep.module}")
    current = getattr(module, sweep.constant)
    values = sorted({*sweep.values, current})
    cases = sweep.cases()
    seconds = np.full((len(cases), len(values)), math.inf)
    for _ in range(TURNS):
        for row, case in enumerate(cases.values()):
            for column, value in enumerate(values):
                with patch.object(module, sweep.constant, value):
                    seconds[row, column] = min(seconds[row, column], cpu_seconds(case))

    ratios = seconds / seconds[:, [values.index(current)]]
    scores = np.exp(np.log(ratios).mean(axis=0))
    pick = values[scores.argmin()] if scores.min() < 1 - NOISE else current
    print(f"\n{sweep.module}.{sweep.constant}")
    print(f"  {'CPU ms at':<36}" + "".join(f"{value:>10}" for value in values))
    for name, times in zip(cases, seconds, strict=True):
        print(f"  {name:<36}" + "".join(f"{1000 * each:>10.2f}" for each in times))
    print(f"  {'Score':<36}" + "".join(f"{score:>10.2f}" for score in scores))
    print(f"  Picks {pick}; the current value is {current}.", flush=True)


def main(words: list[str]) -> None:
    # SciPy and POT load first, so that the limit on threads reaches their libraries too.
    qs.ensembles.ising(1, rng=0)
    qs.wasserstein(*haar_pair(2, 1))
    with threadpool_limits(1):
        for sweep in SWEEPS:
            if not words or any(word.upper() in sweep.constant for word in words):
                run(sweep)


if __name__ == "__main__":
    main(sys.argv[1:])
