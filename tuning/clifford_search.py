"""Measure the trade-offs among the constants of the search for checks.

    python -m tuning.clifford_search [--repeats N] [CONSTANT ...]

Each constant is swept alone, on seeded noisy samples of the kind that its stage is for. The whole
of `learn` runs, so other stages may make up for what one misses. It takes about five minutes.

The criterion: the fastest value that finds a share of the true checks within 2 points of the best
in the sweep. CPU time is noisy, so values within 10% of that time are picked as well. One or two
checks can decide a pick, so confirm one that differs with --repeats 6.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from types import ModuleType
from unittest.mock import patch

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.bits import from_columns, to_columns
from qswap.clifford import born_distribution, brickwork, f2, learn, search, spectra

SHARE_TOLERANCE = 0.02
TIME_TOLERANCE = 0.10


@dataclass(frozen=True)
class Case:
    samples: BitArray
    true_checks: list[int]


def noisy_brickwork(
    num_bits: int, depth: int, shots: int, flip_rate: float, rng: np.random.Generator
) -> Case:
    truth = born_distribution(brickwork(num_bits, depth, rng))
    columns = to_columns(truth.sample(shots, rng))
    flips = rng.random(columns.shape) < flip_rate
    return Case(from_columns(columns ^ flips), [f2.mask_of(bits) for bits, _ in truth.checks])


def planted(
    num_bits: int, weight: int, biases: Sequence[float], shots: int, rng: np.random.Generator
) -> Case:
    """Return random bits, but for one check of each bias, on `weight` bits that lie anywhere."""
    columns = rng.random((shots, num_bits)) < 0.5
    own_bits, free_bits = np.split(rng.permutation(num_bits), [len(biases)])
    masks = []
    for own, bias in zip(own_bits.tolist(), biases, strict=True):
        others = rng.choice(free_bits, weight - 1, replace=False).tolist()
        fails = rng.random(shots) < (1 - bias) / 2
        columns[:, own] = np.logical_xor.reduce(columns[:, others], axis=1) ^ fails
        masks.append(f2.mask_of([own, *others]))
    return Case(from_columns(columns), masks)


def shallow(rng: np.random.Generator) -> Iterator[Case]:
    """Brickwork of 100 qubits and depth 4 to 8, with 1% or 4% of bits flipped."""
    for depth, (shots, flip_rate) in product((4, 6, 8), ((2000, 0.01), (20_000, 0.04))):
        yield noisy_brickwork(100, depth, shots, flip_rate, rng)


def wide(rng: np.random.Generator) -> Iterator[Case]:
    """Brickwork of 320 qubits and depth 3 to 5, with 4% of bits flipped in 5,000 shots."""
    for depth in (3, 4, 5):
        yield noisy_brickwork(320, depth, 5000, 0.04, rng)


def scattered(rng: np.random.Generator) -> Iterator[Case]:
    """Checks of 3 or 4 among 80 bits, with biases of 0.2 to 0.4 in 5,000 shots."""
    for weight in (3, 4, 3, 4):
        yield planted(80, weight, [0.2, 0.25, 0.3, 0.4] * 3, 5000, rng)


def dense(rng: np.random.Generator) -> Iterator[Case]:
    """Checks of 20 among 36 to 42 bits, with biases of 0.5 to 0.9 in 4,000 shots."""
    for num_bits, bias in product((36, 38, 39, 40, 42), (0.5, 0.7, 0.9)):
        yield planted(num_bits, 20, [bias], 4000, rng)


def nearly_clean(rng: np.random.Generator) -> Iterator[Case]:
    """Checks of 30 among 60 bits, with biases of 0.85 to 0.97 in 5,000 shots."""
    for _ in range(6):
        yield planted(60, 30, [0.85, 0.88, 0.91, 0.94, 0.97], 5000, rng)


@dataclass(frozen=True)
class Sweep:
    module: ModuleType
    constant: str
    values: tuple[float, ...]
    workload: Callable[[np.random.Generator], Iterator[Case]]


SWEEPS = [
    Sweep(search, "WINDOW_BITS", (16, 18, 20, 22), shallow),
    Sweep(search, "WINDOW_STRIDE", (2, 4, 6, 8), shallow),
    Sweep(search, "SMALL_WINDOW_BITS", (14, 16, 18), wide),
    Sweep(search, "SMALL_WINDOW_STRIDE", (2, 3, 5), wide),
    Sweep(search, "PAIRS_PER_WINDOW", (2000, 8000, 32_000), shallow),
    Sweep(search, "PAIR_WINDOW_BITS", (16, 18, 20), shallow),
    Sweep(search, "PAIR_WINDOW_STRIDE", (2, 4, 8), shallow),
    Sweep(search, "SCREEN_SHOTS", (256, 512, 1024, 2048), scattered),
    Sweep(search, "SCREEN_SIGMAS", (3.2, 3.7, 4.2, 4.7, 5.2), scattered),
    Sweep(search, "MIN_PAIRS", (30, 125, 500, 2000), dense),
    Sweep(search, "SPARE_SHOTS", (1, 2, 4, 8), nearly_clean),
    Sweep(search, "POOL_SETS", (3, 12, 50, 75), nearly_clean),
    Sweep(search, "MAX_ROUNDS", (100, 200, 400, 600), nearly_clean),
    Sweep(spectra, "FALSE_PEAKS", (0.004, 0.4, 40), shallow),
]


def checks_found(case: Case) -> int:
    span = f2.Span(check.mask for check in learn(case.samples).checks)
    return sum(mask in span for mask in case.true_checks)


def run(sweep: Sweep, repeats: int) -> None:
    cases = [
        case for seed in range(repeats) for case in sweep.workload(np.random.default_rng(seed))
    ]
    found = dict.fromkeys(sweep.values, 0)
    seconds = dict.fromkeys(sweep.values, 0.0)
    # The values take turns, so that a change in the machine's load falls on all alike.
    for case, value in product(cases, sweep.values):
        with patch.object(sweep.module, sweep.constant, value):
            start = time.process_time()
            found[value] += checks_found(case)
            seconds[value] += time.process_time() - start

    total = sum(len(case.true_checks) for case in cases)
    enough = max(found.values()) - SHARE_TOLERANCE * total
    good = [value for value in sweep.values if found[value] >= enough]
    fastest = min(seconds[value] for value in good)
    picked = [value for value in good if seconds[value] <= (1 + TIME_TOLERANCE) * fastest]

    print(f"\n{sweep.constant}. {sweep.workload.__doc__}")
    for value in sweep.values:
        milliseconds = 1000 * seconds[value] / len(cases)
        print(f"  {value:>7}  found {found[value]:>4} of {total}  {milliseconds:>6.0f} ms")
    current = getattr(sweep.module, sweep.constant)
    verdict = "agrees" if current in picked else "DIFFERS"
    print(f"  Picks {', '.join(map(str, picked))}. In use: {current}, which {verdict}.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("constants", nargs="*", help="those to sweep; by default, all")
    parser.add_argument("--repeats", type=int, default=2, help="seeds for each workload")
    options = parser.parse_args()
    by_name = {sweep.constant: sweep for sweep in SWEEPS}
    if unknown := set(options.constants) - by_name.keys():
        parser.error(f"{min(unknown)} is none of {', '.join(by_name)}.")
    for name in options.constants or by_name:
        run(by_name[name], options.repeats)


if __name__ == "__main__":
    main()
