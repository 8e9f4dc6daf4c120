"""Pricing a run, leaving it in a queue, and coming back to it."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

from qswap._internal.storage import PathLike
from qswap.execution.approval import outlook
from qswap.execution.connect import connect, set_up
from qswap.execution.device import Device
from qswap.execution.folder import Folder
from qswap.execution.queue import Ruling
from qswap.execution.rounds import Rounds, conditions_of
from qswap.execution.run import Run, draw_seed
from qswap.hardware.preview import Preview
from qswap.tasks.calls import Call, call_of
from qswap.tasks.kinds import stored_task
from qswap.tasks.status import RunStatus, named_backend, status


def plan(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Preview:
    """Say what a call would cost. Nothing runs, and nothing is written.

    Args:
        function: Any of qswap's functions that run circuits, such as `estimate_mmd`.
        *arguments: Its arguments.
        **keywords: Its keywords, with the `backend` to price it for.

    Returns:
        The shots, jobs, gates and QPU time of a whole new run, whatever is stored, and the error to
        expect. On IBM's devices also the most that can be billed, the allowance left, and
        whether the run `.fits` that.

    Raises:
        ValueError: If the function would refuse the call, or needs no circuit for it.
        BackendError: If the circuits do not fit the backend.

    Examples:
        >>> a, b = qs.ensembles.haar(4, rng=1), qs.ensembles.haar(5, rng=2)
        >>> cost = qs.plan(qs.estimate_overlaps, a, b, shots_per_pair=100)
        >>> cost.pairs, cost.shots
        (20, 2000)
    """
    call = call_of(function, arguments, keywords)
    backend = call.options.get("backend")
    device = connect("aer" if backend is None else backend)
    device, _ = set_up(device, *map(call.options.get, ("options", "qubits", "parallel")))
    seed = draw_seed(call.options.get("rng"))
    rounds = Rounds(call.task, conditions_of(device, seed))
    return outlook(rounds, device, rounds.first_batch(device, seed), seed).preview


def submit(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> RunStatus:
    """Submit the jobs of a call without waiting for them. `resume` gives the result.

    Args:
        function: Any of qswap's functions that run circuits, such as `estimate_mmd`.
        *arguments: Its arguments.
        **keywords: Its keywords, with the `backend`.

    Returns:
        Where the run stands, with its `.folder`.

    Raises:
        ValueError: If the backend is a simulator, and no `store` is given.
        BackendError: If a job could not be submitted, or the run does not fit the allowance.
    """
    call = call_of(function, arguments, keywords)
    run = Run(call.task, **{**call.options, "wait": False})
    if run.store.path is None:
        raise ValueError("A simulator has no queue to leave jobs in. Call the function itself.")
    run.drive()
    found = status(run.store.path, run.device)
    if found.ids and isinstance(run.device, Device) and not run.device.keeps_jobs:
        found.notes.append(
            "This backend can give no job back to another process. Keep this one and its backend "
            "object until qswap.resume(folder, backend) has fetched them."
        )
    return found


def resume(
    folder: PathLike,
    backend: Any = None,
    *,
    wait: bool = True,
    confirm: Callable[[Preview], bool] | None = None,
    executor: Executor | None = None,
    job_id: str | None = None,
    resubmit: bool = False,
) -> Any:
    """Go on with a stored run. No job that may be with the device is submitted again.

    The run keeps the `options`, `qubits` and `parallel` that it began with.

    Args:
        folder: The run folder.
        backend: Needed only if it has no name to find it by, or is not of the saved IBM account.
        wait: False leaves a real device's jobs in its queue, and raises `Pending`.
        confirm: A function that sees the `Preview` of what is left, and returns whether to go on.
            That includes any job that ran too long, at twice its cap.
        executor: Any concurrent.futures.Executor, to share out a simulator's jobs.
        job_id: If the run stopped at a job that may or may not have arrived: it did, under this id.
        resubmit: The same if it did not, or if it cannot be got back. It is then paid for again.
            If the run stopped at a job that ran too long: pay for that again, at twice its cap.

    Returns:
        What the run's function returns.

    Raises:
        FileNotFoundError: If the folder holds no run.
        ValueError: If a file is damaged or of another run. The message names the way on.
        BackendError: If a job is in doubt or ran too long, or the device cannot finish it.

    Examples:
        >>> a = qs.ensembles.haar(5, rng=1)
        >>> first = qs.estimate_frame_potential(a, shots=1000, backend="aer", store="run")
        >>> qs.resume("run").value == first.value
        True
    """
    stored = Folder(folder)
    task = stored_task(stored.record.task, stored.inputs())
    options = {
        "backend": named_backend(stored.record.backend) if backend is None else backend,
        "store": stored.path,
        "wait": wait,
        "confirm": confirm,
        "executor": executor,
        "options": stored.record.settings.options,
        "qubits": stored.record.settings.qubits,
        "parallel": stored.record.settings.parallel,
        "ruling": Ruling(None if job_id is None else str(job_id), resubmit, raise_cap=resubmit),
    }
    return Call(task, options).perform()
