"""What callers ask to have run, and how it is cut into jobs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import FloatArray, IntArray

MPS = "matrix_product_state"
STABILIZER = "stabilizer"


@dataclass(frozen=True, eq=False)
class Request:
    """One circuit, to be run for `shots[r]` shots with each row `values[r]` of its parameters.

    Attributes:
        method: the Aer method that suits the circuit; other backends ignore it.
        level: the transpiler's optimisation level. At 0 the gates stay as they were written.
        calibration: whether the shots calibrate the device, rather than give data.
    """

    circuit: QuantumCircuit
    values: FloatArray
    shots: IntArray
    method: str = "automatic"
    level: int = 2
    calibration: bool = False


@dataclass(frozen=True, eq=False)
class Job:
    """One submission: `shots` shots of each row `rows[e]` of request `requests[e]`, in order."""

    shots: int
    requests: IntArray
    rows: IntArray

    @property
    def total(self) -> int:
        """The shots that the job takes in all."""
        return self.shots * len(self.rows)

    def parts(self) -> Iterator[tuple[int, IntArray]]:
        """Yield each request's index with the rows of it that this job runs."""
        starts = np.flatnonzero(np.diff(self.requests, prepend=-1))
        return zip(self.requests[starts].tolist(), np.split(self.rows, starts[1:]), strict=True)


def pack(
    requests: Sequence[Request],
    capacity: Callable[[int], int],
    max_shots: int,
    max_sizes: int | None = None,
) -> list[Job]:
    """Cut requests into jobs, each with one number of shots, that add up to exactly those asked.

    Args:
        capacity: the rows that a job may hold, given its shots.
        max_shots: the most shots that a job may give one row.
        max_sizes: the most different numbers of shots to use. Rows repeat to make up the rest,
            as coins make up a sum; this keeps jobs few where each one waits in a queue.
    """
    owners = np.repeat(np.arange(len(requests)), [len(r.shots) for r in requests])
    rows = np.concatenate([np.arange(len(r.shots)) for r in requests])
    left = np.concatenate([r.shots for r in requests]).astype(int)
    jobs, used = [], 0
    while left.any():
        sizes = np.unique(left[left > 0])
        if max_sizes is None or (used + len(sizes) <= max_sizes and sizes[-1] <= max_shots):
            size = min(int(sizes[-1]), max_shots)
        else:
            size = _coin(left, max_sizes - used, max_shots)
        entries = np.repeat(np.arange(len(left)), left // size)
        left, used, step = left % size, used + 1, max(1, capacity(size))
        for start in range(0, len(entries), step):
            chosen = entries[start : start + step]
            jobs.append(Job(size, owners[chosen], rows[chosen]))
    return jobs


def _coin(left: IntArray, coins: int, max_shots: int) -> int:
    """Return the largest of `coins` sizes that make up the shots `left` in few rows."""
    unit = int(np.gcd.reduce(left))
    if coins <= 1:
        return unit if unit <= max_shots else 1
    return min(max_shots, unit * max(1, round((left[left > 0].mean() / unit) ** (1 - 1 / coins))))


def gather(
    requests: Sequence[Request], jobs: Sequence[Job], results: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Sort the jobs' shots, one row of packed bytes each, by request and then by row."""
    firsts = np.cumsum([0, *(len(r.shots) for r in requests)])
    cursor = np.cumsum(np.concatenate([[0], *(r.shots for r in requests)]))
    bounds = cursor[firsts]
    shots = np.empty((cursor[-1], results[0].shape[1]), np.uint8)
    for job, result in zip(jobs, results, strict=True):
        entries = firsts[job.requests] + job.rows
        repeat = np.arange(len(entries)) - np.searchsorted(entries, entries)
        starts = cursor[entries] + repeat * job.shots
        shots[(starts[:, None] + np.arange(job.shots)).ravel()] = result
        np.add.at(cursor, entries, job.shots)
    return np.split(shots, bounds[1:-1])
