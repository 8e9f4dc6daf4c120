"""What a run's jobs were really billed. A failure to find that out never stops anything."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from qswap._internal.arguments import counted
from qswap._internal.errors import BackendError
from qswap.execution.device import Device, State
from qswap.execution.folder import Folder
from qswap.execution.run_records import Attempt


def with_usage(attempt: Attempt, device: Device) -> Attempt:
    """Return an ended attempt with its usage, and its copies', if the device has counted that."""
    if attempt.usage is not None or attempt.id is None:
        return attempt
    with suppress(BackendError):
        if (seconds := device.usage(attempt.id)) is not None:
            copies = sum(device.usage(job_id) or 0 for job_id in attempt.duplicates)
            return replace(attempt, usage=seconds + copies)
    return attempt


def record_late_usage(folder: Folder, device: Device) -> None:
    """Ask again about the jobs of a finished run, since accounting ends some time after a job."""
    if folder.record.version == 1:  # Such files are never rewritten.
        return
    for place in folder.attempted():
        attempts = folder.attempts(*place)
        counted_now = [with_usage(attempt, device) for attempt in attempts]
        if counted_now != attempts:
            with suppress(BackendError, OSError):  # The folder may be in use, or read-only.
                folder.save_attempts(*place, counted_now)


def most_billed(attempts: Sequence[Attempt]) -> float:
    """Return the seconds that attempts were billed, with the cap for one that is yet to be counted."""
    total = 0.0
    for attempt in attempts:
        if attempt.usage is not None:
            total += attempt.usage
        elif attempt.end in (None, State.OVERTIME):
            total += attempt.cap or 0
    return total


def total_usage(attempts: Sequence[Attempt]) -> float | None:
    """Return the seconds that have been counted; None if none have."""
    known = [attempt.usage for attempt in attempts if attempt.usage is not None]
    return sum(known) if known else None


def uncounted(attempts: Sequence[Attempt]) -> int:
    """Count the jobs that have run or will, and whose usage is not known."""
    billable = [each for each in attempts if each.id and each.end in (None, State.OVERTIME)]
    return sum(attempt.usage is None for attempt in billable)


def in_words(seconds: float, uncounted_jobs: int) -> str:
    """Write a run's usage."""
    text = f"{seconds:,.1f} s"
    if uncounted_jobs:
        text += f", with {counted(uncounted_jobs, 'job')} yet to be counted"
    return text
