"""Looking at a stored run, and cancelling it. Neither writes to its folder."""

from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from qswap._internal.errors import BackendError
from qswap._internal.storage import PathLike
from qswap.execution import usage
from qswap.execution.analytic import ANALYTIC
from qswap.execution.connect import connect, is_device_name
from qswap.execution.device import Device, State
from qswap.execution.folder import Folder
from qswap.execution.run_records import Attempt

_IDS_SHOWN = 5


@dataclass(frozen=True, repr=False)
class RunStatus:
    """Where a run stands.

    Attributes:
        folder: The run folder.
        function: The function that it answers.
        backend: What it runs on.
        finished: Whether it has all its shots.
        jobs: How many jobs are in each state, such as "saved", "queued" or "not submitted".
        shots: The shots in the folder.
        planned_shots: Those of all the rounds planned so far.
        ids: The backend's ids of the jobs that are not saved yet.
        notes: What went wrong, and how to go on.
        usage: The QPU seconds that its jobs were billed; None where the device has not said.
        uncounted_jobs: The submitted jobs whose time is not in `usage` yet.
    """

    folder: Path
    function: str
    backend: str
    finished: bool
    jobs: dict[str, int]
    shots: int
    planned_shots: int
    ids: list[str]
    notes: list[str]
    usage: float | None = None
    uncounted_jobs: int = 0

    def to_dict(self) -> dict[str, Any]:
        """Return the status as plain values, ready for JSON."""
        return asdict(self) | {"folder": str(self.folder)}

    def __repr__(self) -> str:
        jobs = ", ".join(f"{count:,} {state}" for state, count in self.jobs.items()) or "none"
        if self.ids:
            jobs += f" ({', '.join(self.ids[:_IDS_SHOWN])})"
        progress = "finished" if self.finished else "not finished"
        lines = [
            f"{self.function} on {self.backend} is {progress}.",
            f"Jobs: {jobs}",
            f"Shots saved: {self.shots:,} of {self.planned_shots:,}",
        ]
        if self.usage is not None:
            lines.append(f"QPU time billed: {usage.in_words(self.usage, self.uncounted_jobs)}")
        lines += [*self.notes, f"For the result: qswap resume {self.folder}"]
        return "\n".join(lines)


def status(folder: PathLike, backend: Any = None) -> RunStatus:
    """Say where a stored run stands. This works beside a process that is waiting for it.

    Args:
        folder: The run folder.
        backend: The run's backend, to ask about its jobs, if it has no name to find it by.

    Returns:
        The state of its jobs, the QPU time that they were billed, and any damage to their shots.

    Raises:
        FileNotFoundError: If the folder holds no run.
        ValueError: If its task or a plan is damaged.
        BackendError: If the device cannot be found.
    """
    stored = Folder(folder)
    if backend is None and is_device_name(_device_name(stored)):
        backend = _device_name(stored)
    return _Survey(stored, backend, cancel=False).status()


def cancel(folder: PathLike, backend: Any = None) -> RunStatus:
    """Cancel a run's jobs that have not ended. Finished shots stay, and `resume` can go on.

    Args:
        folder: The run folder.
        backend: The run's backend, if it has no name to find it by.

    Returns:
        Where the run then stands.

    Raises:
        FileNotFoundError: If the folder holds no run.
        ValueError: If there are jobs to cancel, and the backend must be given.
        BackendError: If the device cannot be found.
    """
    stored = Folder(folder)
    return _Survey(stored, _device_name(stored) if backend is None else backend, True).status()


def named_backend(identity: str | None) -> str | None:
    """Return the `backend` that a stored run's identity stands for."""
    if identity is not None and identity != ANALYTIC and not is_device_name(identity):
        raise ValueError(
            f"This run's backend, {identity}, has no name to find it by. In Python, pass it as "
            "backend=."
        )
    return identity


def _device_name(folder: Folder) -> str:
    """A sampler's options change a run's results, but not where its jobs are."""
    return (folder.record.backend or "").partition(" with options ")[0]


class _Survey:
    """One pass over a run's jobs. The device is reached only for what the folder cannot tell."""

    def __init__(self, folder: Folder, backend: Any, cancel: bool) -> None:
        self._folder = folder
        self._backend = backend
        self._cancel = cancel
        self._ids: list[str] = []
        self._notes: list[str] = []
        self._attempts: list[Attempt] = []

    def status(self) -> RunStatus:
        folder = self._folder
        states: Counter[str] = Counter()
        saved = planned = 0
        for number in range(folder.count_rounds()):
            batch = folder.batch(number)
            assert batch is not None
            for index in range(len(batch.jobs)):
                state = self._state(number, index, batch.jobs.total(index))
                self._count_usage(number, index, state)
                states[state] += 1
                planned += batch.shots_in(index)
                if state == "saved":
                    saved += batch.shots_in(index)
        return RunStatus(
            folder=folder.path,
            function=folder.record.task.function,
            backend=folder.record.backend or "ideal Aer",
            finished=folder.finished and saved == planned,
            jobs=dict(states),
            shots=saved,
            planned_shots=planned,
            ids=self._ids,
            notes=self._notes,
            usage=usage.total_usage(self._attempts),
            uncounted_jobs=usage.uncounted(self._attempts),
        )

    def _count_usage(self, number: int, index: int, state: str) -> None:
        """Take in a job's attempts, with the usage of any that was counted since it was recorded."""
        for attempt in self._folder.attempts(number, index):
            has_run = (
                state in ("saved", State.DONE, State.OVERTIME) or attempt.end == State.OVERTIME
            )
            if has_run and attempt.usage is None and self._can_ask_for_usage:
                attempt = usage.with_usage(attempt, self._device())
            self._attempts.append(attempt)

    @cached_property
    def _can_ask_for_usage(self) -> bool:
        """A finished run can be looked at without an account, a network or IBM's client."""
        if self._backend is not None:
            with suppress(BackendError, ImportError, ValueError):
                self._device()
                return True
        return False

    def _state(self, number: int, index: int, shots: int) -> str:
        attempts = self._folder.attempts(number, index)
        self._notes += [line for attempt in attempts for line in attempt.incidents]
        try:
            if self._folder.bits(number, index, shots) is not None:
                return "saved"
        except ValueError as error:
            self._notes.append(str(error))
            return "damaged"
        if not attempts:
            return "not submitted"
        if attempts[-1].end:
            return attempts[-1].end
        attempt = attempts[-1]
        if self._backend is None:
            if attempt.id is None:
                return "in doubt"
            self._ids.append(attempt.id)
            return "submitted"
        device = self._device()
        try:
            return self._ask(device, attempt)
        except BackendError as error:  # The other jobs are still to be seen, or cancelled.
            self._notes.append(str(error))
            return "out of reach"

    def _ask(self, device: Device, attempt: Attempt) -> str:
        known = [] if attempt.id is None else [attempt.id]
        try:
            found = device.find(attempt.tag)
        except BackendError as error:
            if not known:
                raise
            found = []
            self._notes.append(
                f"Any copies of job {attempt.id} are not shown or cancelled. {error}"
            )
        ids = list(dict.fromkeys(known + (found or [])))
        self._ids += ids
        if not ids:
            return "in doubt" if found is None else "not submitted"
        if self._cancel:
            for job_id in ids:
                device.cancel(job_id)
        return device.state(ids[0])[0].value

    def _device(self) -> Device:
        if isinstance(self._backend, str):
            self._backend = named_backend(self._backend)
        self._backend = connect(self._backend)
        return self._backend
