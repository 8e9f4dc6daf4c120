"""Dealing a batch's rows into jobs, and gathering the jobs' shots back into rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import IntArray, counted
from qswap._internal.errors import BackendError
from qswap.schemes.batch import Batch, JobTable

# Aer seeds shot j of row i in a call with seed + 2113 i + j, so with more shots than this,
# neighbouring rows replay each other's random numbers, even if no seed was given.
AER_SEED_STRIDE = 2113
MAX_JOB_VALUES = 2**27


@dataclass(frozen=True)
class JobLimits:
    """What one job of a device may hold. All its rows get the same number of shots.

    Attributes:
        rows: The most rows.
        shots: The most shots of one row.
        executions: The most shots of all its rows together.
        shared_shots: The most shots of a row that is not alone in its job; None for no limit.
        sizes: The most different numbers of shots to use, or None. Rows repeat to make up the
            rest, as coins make up a sum; this keeps jobs few where each one waits in a queue.
        binding: Whether the device refuses a job past these, so that a batch which must go as one
            job must keep to them.
    """

    rows: int = 2000
    shots: int = 10**6
    executions: int = 10**6
    shared_shots: int | None = None
    sizes: int | None = 3
    binding: bool = False

    def capacity(self, shots: int) -> int:
        """Return how many rows of this many shots a job holds."""
        if self.shared_shots is not None and shots > self.shared_shots:
            return 1
        return max(1, min(self.rows, self.executions // shots))


def dealt(batch: Batch, limits: JobLimits) -> Batch:
    """Deal a batch into jobs that give each row exactly its shots."""
    left = np.concatenate([sweep.rows.shots for sweep in batch.sweeps]).astype(int)
    job_shots, job_rows = [], []
    sizes_left = limits.sizes
    while left.any():
        size = _next_size(left, sizes_left, limits.shots)
        rows = np.repeat(np.arange(len(left)), left // size)
        left %= size
        if sizes_left is not None:
            sizes_left -= 1
        capacity = limits.capacity(size)
        for start in range(0, len(rows), capacity):
            job_shots.append(size)
            job_rows.append(rows[start : start + capacity])
    return _with_jobs(batch, job_shots, job_rows)


def shuffled(batch: Batch, rng: np.random.Generator) -> Batch:
    """Put each sweep's rows in a random order, so that drift within a job favours none."""
    orders = [rng.permutation(len(sweep.rows)) for sweep in batch.sweeps]
    sweeps = zip(batch.sweeps, orders, strict=True)
    return batch.with_sweeps([sweep.with_rows(sweep.rows.take(order)) for sweep, order in sweeps])


def dealt_evenly(batch: Batch, limits: JobLimits) -> Batch:
    """Deal a shuffled batch into few jobs, each with its share of every block and of the calibration."""
    shots = np.concatenate([sweep.rows.shots for sweep in batch.sweeps])
    most = min(limits.shots, limits.shared_shots or limits.shots)
    size = largest_divisor(int(np.gcd.reduce(shots)), most)
    if batch.executions // size > limits.capacity(size):
        size = largest_divisor(math.gcd(size, batch.plan.unit), most)
    kinds = np.concatenate(
        [
            [np.full(len(s.rows), index), s.rows.roles, batch.plan.blocks_of(s.rows.entries)]
            for index, s in enumerate(batch.sweeps)
        ],
        axis=1,
    )
    order = np.lexsort(kinds)
    rows = np.repeat(order, shots[order] // size)
    jobs = -(-len(rows) // limits.capacity(size))
    return _with_jobs(batch, [size] * jobs, [np.sort(rows[job::jobs]) for job in range(jobs)])


def largest_divisor(number: int, most: int) -> int:
    """Return the largest divisor of a number that is no more than `most`."""
    if number <= most:
        return number
    return next(each for each in range(most, 0, -1) if number % each == 0)


def in_one_job(batch: Batch, limits: JobLimits) -> Batch:
    """Deal a batch into one job, in which rows repeat to make up their shots."""
    shots = np.concatenate([sweep.rows.shots for sweep in batch.sweeps])
    unit = int(np.gcd.reduce(shots))
    rows = batch.executions // unit
    values = sum(int(s.rows.shots.sum()) // unit * s.circuit.num_parameters for s in batch.sweeps)
    refused = limits.binding and (rows > limits.rows or batch.executions > limits.executions)
    if refused or values > MAX_JOB_VALUES:
        raise ValueError(
            f"These circuits take {counted(rows, 'row')} of {counted(unit, 'shot')}, which passes "
            "the limits of one job. Use fewer shots, and add the tallies of several runs that each "
            "have their own rng."
        )
    return _with_jobs(batch, [unit], [np.repeat(np.arange(len(shots)), shots // unit)])


def _with_jobs(batch: Batch, shots: Sequence[int], rows: Sequence[IntArray]) -> Batch:
    """Give a batch its jobs, whose rows are numbered through all the sweeps."""
    firsts = _first_rows(batch)
    every = np.concatenate(rows)
    sweeps = np.searchsorted(firsts, every, "right") - 1
    ends = np.cumsum([len(each) for each in rows])
    return replace(batch, jobs=JobTable(np.array(shots), ends, sweeps, every - firsts[sweeps]))


def _first_rows(batch: Batch) -> IntArray:
    return np.cumsum([0, *(len(sweep.rows) for sweep in batch.sweeps)])


def _next_size(left: IntArray, sizes_left: int | None, most: int) -> int:
    """Return the largest of a few numbers of shots that make up those `left` in few rows."""
    wanted = left[left > 0]
    largest = int(wanted.max())
    if sizes_left is None or (largest <= most and len(np.unique(wanted)) <= sizes_left):
        return min(largest, most)
    unit = int(np.gcd.reduce(wanted))
    if sizes_left <= 1:
        return unit if unit <= most else 1
    # Sizes in a geometric series leave each the same number of repeats.
    return min(most, unit * max(1, round((wanted.mean() / unit) ** (1 - 1 / sizes_left))))


def stacked(parts: Sequence[BitArray], num_bits: int, expected: int) -> np.ndarray:
    """Return a job's shots as rows of bytes, all as wide as its widest circuit."""
    rows = [part.array.reshape(-1, part.array.shape[-1]) for part in parts]
    if (total := sum(map(len, rows))) != expected:
        raise BackendError(f"The backend returned {total:,} shots of {expected:,}.")
    shots = np.zeros((total, (num_bits + 7) // 8), np.uint8)
    start = 0
    for part in rows:
        shots[start : start + len(part), -part.shape[1] :] = part
        start += len(part)
    return shots


def gathered(batch: Batch, results: Sequence[np.ndarray]) -> list[BitArray]:
    """Sort each job's shots, one row of packed bytes each, by sweep and then by row."""
    if not batch.sweeps:
        return []
    jobs = batch.jobs
    firsts = _first_rows(batch)
    next_shot = np.cumsum(np.concatenate([[0], *(sweep.rows.shots for sweep in batch.sweeps)]))
    bounds = next_shot[firsts]
    shots = np.empty((bounds[-1], results[0].shape[1]), np.uint8)
    for job, result in enumerate(results):
        size = jobs.shots[job]
        rows = firsts[jobs.sweeps[jobs.stretch(job)]] + jobs.rows[jobs.stretch(job)]
        repeats_before = np.arange(len(rows)) - np.searchsorted(rows, rows)
        starts = next_shot[rows] + repeats_before * size
        shots[(starts[:, None] + np.arange(size)).ravel()] = result
        np.add.at(next_shot, rows, size)
    widths = [sweep.circuit.num_clbits for sweep in batch.sweeps]
    parts = zip(np.split(shots, bounds[1:-1]), widths, strict=True)
    return [BitArray(part[:, -((width + 7) // 8) :], width) for part, width in parts]
