"""The purity of one state from a million snapshots, against PennyLane's and Qurrium's shadows."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import pennylane
from qurry.process.classical_shadow import mean_rho

import qswap as qs
from benchmarks.harness import Row, timed

SHOTS = 10**6


def snapshots(qubits: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the bases and the bits of a random state."""
    run = qs.estimate_frame_potential(qs.ensembles.haar(1, qubits), 1, 2 * SHOTS, test="shadow")
    (side,) = run.data.sides
    some = np.random.default_rng().permutation(len(side.bits))[:SHOTS]
    return side.settings.bases[some].astype(np.int8), side.bits[some].astype(np.int8)


def ours(bases: np.ndarray, bits: np.ndarray) -> float:
    return qs.from_snapshots(None, bases, bits).frame_potential(k=1).value


def by_pennylane(bases: np.ndarray, bits: np.ndarray) -> float:
    shadow = pennylane.ClassicalShadow(bits, bases)
    return float(np.exp(-shadow.entropy(wires=list(range(bits.shape[1])), alpha=2)))


def as_counts(bases: np.ndarray, bits: np.ndarray, run: int) -> tuple[list, list]:
    """Return Qurrium's input, which is not timed: the counts and the bases of each run of shots."""
    strings = ["".join(map(str, row[::-1])) for row in bits]
    counts = [dict(Counter(strings[at : at + run])) for at in range(0, len(strings), run)]
    return counts, bases[::run].tolist()


def by_qurrium(run: int, counts: list, bases: list) -> float:
    """Square the mean state. Its own purity goes by pairs of settings, which is slower."""
    state = mean_rho(run, counts, bases, list(range(len(bases[0]))))["mean_of_rho"]
    return float(np.trace(state @ state).real)


def in_runs(bases: np.ndarray, bits: np.ndarray, run: int) -> tuple[np.ndarray, np.ndarray]:
    """Arrange snapshots into runs that each have one setting."""
    keys = bases @ 3 ** np.arange(bases.shape[1])
    own = (np.flatnonzero(keys == key) for key in np.unique(keys))
    runs = np.concatenate([each[: len(each) // run * run] for each in own]).reshape(-1, run)
    order = np.random.default_rng().permutation(runs).ravel()
    return bases[order], bits[order]


def rows() -> Iterator[Row]:
    for qubits in (1, 2, 4, 6):
        bases, bits = snapshots(qubits)
        task = f"Purity of {qubits} q, {ours(bases, bits):.3f}"
        # A peer gets a part of the shots where all would take minutes or fill the memory.
        part = max(1, 4 ** (qubits - 3))
        some = slice(SHOTS // part)
        seconds, value = timed(partial(by_pennylane, bases[some], bits[some]))
        peer = f"PennyLane, {value:.3f}" if part == 1 else "PennyLane"
        yield Row.of(task, partial(ours, bases, bits), peer, seconds, part)
        some = slice(SHOTS // 100)
        theirs = partial(by_qurrium, 1, *as_counts(bases[some], bits[some], 1))
        yield Row.of(task, partial(ours, bases, bits), "Qurrium", theirs, 100)
        bases, bits = in_runs(bases, bits, 100)
        seconds, value = timed(partial(by_qurrium, 100, *as_counts(bases, bits, 100)))
        task = f"The same in runs of 100 shots, {ours(bases, bits):.3f}"
        yield Row.of(task, partial(ours, bases, bits), f"Qurrium, {value:.3f}", seconds)
