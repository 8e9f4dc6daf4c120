"""What jobs cost in QPU time, and the caps that bound their bill."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from qswap.hardware.dealing import JobLimits
from qswap.hardware.machine import Machine
from qswap.schemes.batch import Batch, Role

# IBM's own estimate of the overhead of each sub-job, which is a part that it cuts a job into.
SECONDS_A_SUB_JOB = 2.0
# IBM does not document a sub-job's size. This assumes that its largest job makes ten.
EXECUTIONS_A_SUB_JOB = 10**6
# A job that meets its cap is billed and gives no shot, so the cap leaves ample room: this many
# times the estimate, and this many seconds more.
_CAP_FACTOR = 3
_CAP_MARGIN = 60


@dataclass(frozen=True)
class Cost:
    """The price of some jobs. Costs add, and `Cost()` is that of no job.

    Attributes:
        shots: All their tests.
        calibration_shots: Those of them that calibrate or check the device.
        executions: The times that the device runs a circuit.
        jobs: The number of submissions.
        rows: The circuits in them with their angles bound, repeats included.
        seconds: Their estimated QPU time; None where the machine states no timing.
        max_seconds: The sum of their caps; None where the machine takes no cap.
    """

    shots: int = 0
    calibration_shots: int = 0
    executions: int = 0
    jobs: int = 0
    rows: int = 0
    seconds: float | None = 0.0
    max_seconds: float | None = 0.0

    def __add__(self, other: Cost) -> Cost:
        return Cost(
            shots=self.shots + other.shots,
            calibration_shots=self.calibration_shots + other.calibration_shots,
            executions=self.executions + other.executions,
            jobs=self.jobs + other.jobs,
            rows=self.rows + other.rows,
            seconds=_sum_if_known(self.seconds, other.seconds),
            max_seconds=_sum_if_known(self.max_seconds, other.max_seconds),
        )


def _sum_if_known(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first + second


def price(
    machine: Machine,
    batch: Batch,
    jobs: Iterable[int] | None = None,
    caps: Mapping[int, int | None] | None = None,
) -> Cost:
    """Price some jobs of one batch, and nothing of the rounds that may follow it.

    Args:
        machine: What they run on.
        batch: A batch that is compiled for it, and dealt.
        jobs: Their indices; by default, all.
        caps: By index, the cap of any job that is not to get its usual one.

    Returns:
        Their cost together.
    """
    times = _shot_seconds(machine, batch)
    total = Cost()
    for job in range(len(batch.jobs)) if jobs is None else jobs:
        size = int(batch.jobs.shots[job])
        roles = batch.roles_in(job)
        seconds = _job_seconds(batch, job, times)
        total += Cost(
            shots=size * len(roles),
            calibration_shots=size * int(np.count_nonzero(roles != Role.DATA)),
            executions=batch.jobs.total(job),
            jobs=1,
            rows=batch.jobs.total(job) // size,
            seconds=seconds,
            max_seconds=(caps or {}).get(job, _cap(machine, seconds)),
        )
    return total


def usual_caps(machine: Machine, batch: Batch) -> list[int | None]:
    """Return the cap that each job of a batch is first posted with."""
    times = _shot_seconds(machine, batch)
    return [_cap(machine, _job_seconds(batch, job, times)) for job in range(len(batch.jobs))]


def later_by_proportion(machine: Machine, batch: Batch) -> Cost:
    """Price later rounds that cannot be rehearsed: all the shots left, and a job for each round."""
    plan = batch.plan
    jobs = plan.later_rounds or 0
    executions = plan.later_shots * batch.executions // batch.shots
    seconds = _later_seconds(machine, batch, jobs, executions)
    return Cost(shots=plan.later_shots, executions=executions, jobs=jobs, seconds=seconds)


def most_billed_later(machine: Machine, batch: Batch, limits: JobLimits) -> float | None:
    """Bound the sum of the caps of all rounds after a batch, whatever their results."""
    plan = batch.plan
    if not plan.later_shots or plan.later_rounds == 0:
        return 0.0
    if plan.later_rounds is None:
        return None
    size = int(batch.jobs.shots.min())
    each_round = 1 if machine.noisy else limits.sizes or 1
    tilings = [sweep.unpacked.tiling for sweep in batch.sweeps if not sweep.is_witness]
    fewest_tiles = min(1 if tiling is None else tiling.fewest_in_use for tiling in tilings)
    executions = math.ceil(plan.later_shots / fewest_tiles)
    jobs = each_round * plan.later_rounds + executions // (size * limits.capacity(size))
    seconds = _later_seconds(machine, batch, jobs, executions)
    # A cap is linear in the seconds, so it does not matter how the jobs share them.
    cap = _cap(machine, None if seconds is None else seconds / jobs)
    return None if cap is None else float(jobs * (cap + 1))


def _later_seconds(machine: Machine, batch: Batch, jobs: int, executions: int) -> float | None:
    times = _shot_seconds(machine, batch)
    if times is None:
        return None
    sub_jobs = jobs + executions // EXECUTIONS_A_SUB_JOB
    return SECONDS_A_SUB_JOB * sub_jobs + executions * float(times.max())


def _shot_seconds(machine: Machine, batch: Batch) -> np.ndarray | None:
    """Return the time of one shot of each sweep."""
    times = [machine.shot_seconds(sweep.circuit) for sweep in batch.sweeps]
    return None if None in times else np.array(times)


def _job_seconds(batch: Batch, job: int, times: np.ndarray | None) -> float | None:
    if times is None:
        return None
    sub_jobs = math.ceil(batch.jobs.total(job) / EXECUTIONS_A_SUB_JOB)
    one_shot_of_each_row = times[batch.jobs.sweeps[batch.jobs.stretch(job)]].sum()
    return SECONDS_A_SUB_JOB * sub_jobs + float(batch.jobs.shots[job] * one_shot_of_each_row)


def _cap(machine: Machine, seconds: float | None) -> int | None:
    if machine.longest_cap is None:
        return None
    if machine.chosen_cap is not None:
        return machine.chosen_cap
    if seconds is None:
        return machine.longest_cap
    return min(math.ceil(_CAP_MARGIN + _CAP_FACTOR * seconds), machine.longest_cap)
