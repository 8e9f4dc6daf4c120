"""Pricing a run, leaving it in a queue, looking at it, coming back to it, and cancelling it."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

import qswap
from qswap._internal.storage import PathLike
from qswap.ensembles.ensemble import Ensemble
from qswap.execution.devices import connect
from qswap.execution.folder import Attempt, Folder
from qswap.execution.local import Local
from qswap.execution.preview import Preview
from qswap.execution.remote import Pending
from qswap.execution.seam import Previewed, latest_folder, only_preview
from qswap.execution.single import Circuit
from qswap.swap.dynamic import Dynamic

# A run folder names its function, and can name no other than these.
_RESUMABLE = (
    "estimate_design",
    "measure_circuit",
    "tomography.classical_mmd",
    "tomography.estimate_mmd",
    "tomography.reconstruct",
    "estimate_two_sample",
    "estimate_frame_potential",
    "estimate_haar_distance",
    "estimate_hierarchy",
    "check_backend",
    "clifford.sample",
    "estimate_mmd",
    "estimate_overlaps",
    "estimate_wasserstein",
)
_LOADERS: dict[str, Callable[[Path], Any]] = {
    "Circuit": Circuit.load,
    "Ensemble": Ensemble.load,
    "Projected": Ensemble.load,
    "Dynamic": Dynamic.load,
}


@dataclass(frozen=True, repr=False)
class RunStatus:
    """Where a run stands.

    Attributes:
        jobs: how many jobs are in each state, such as "saved", "queued" or "not submitted".
        shots, planned_shots: the shots in the folder, and those of all the rounds planned so far.
        ids: the backend's ids of the jobs that are not saved yet.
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

    def to_dict(self) -> dict[str, Any]:
        """Return the status as plain values, ready for JSON."""
        return asdict(self) | {"folder": str(self.folder)}

    def __repr__(self) -> str:
        jobs = ", ".join(f"{count:,} {state}" for state, count in self.jobs.items()) or "none"
        lines = [
            f"{self.function} on {self.backend} is {'' if self.finished else 'not '}finished.",
            f"Jobs: {jobs}" + f" ({', '.join(self.ids[:5])})" * bool(self.ids),
            f"Shots saved: {self.shots:,} of {self.planned_shots:,}",
            *self.notes,
            f"For the result: qswap resume {self.folder}",
        ]
        return "\n".join(lines)


def plan(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Preview:
    """Return what a call such as `estimate_mmd(a, b, backend=...)` would cost. Nothing runs."""
    try:
        function(*arguments, **keywords | {"confirm": only_preview})
    except Previewed as stop:
        return stop.args[0]
    raise ValueError(f"This call of {function.__name__} runs no circuit.")


def submit(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> RunStatus:
    """Submit the jobs of a call without waiting for them. `resume` gives the result."""
    latest_folder.set(None)
    with suppress(Pending):
        function(*arguments, **keywords, wait=False)
    if (folder := latest_folder.get()) is None:
        raise ValueError("A simulator has no queue to leave jobs in. Call the function itself.")
    return status(folder, keywords.get("backend"))


def resume(folder: PathLike, backend: Any = None, **run: Any) -> Any:
    """Go on with a stored run, and return what its function returns.

    Args:
        backend: needed only for a backend that has no name, or not that of the saved account.
        run: `wait` and `confirm`, as for the function.
    """
    stored = Folder(Path(folder).expanduser())
    task = stored.task()
    if task["function"] not in _RESUMABLE:
        raise ValueError(f"{folder} holds a run of {task['function']!r}. Upgrade qswap to open it.")
    inputs = {
        name: _LOADERS[kind](stored.file("input", name))
        for name, (kind, _) in task["inputs"].items()
        if not name.startswith("_")
    }
    function = attrgetter(task["function"])(qswap)
    backend = _backend(task, backend)
    return function(**inputs, **task["arguments"], backend=backend, store=stored.path, **run)


def _backend(task: dict[str, Any], given: Any) -> Any:
    name = task["backend"]
    if given is None and name not in (None, "aer") and not name.startswith(("fake_", "ibm_")):
        raise ValueError(f"This run's backend, {name}, has no name to find it by. Pass backend=.")
    return name if given is None else given


def _jobs(folder: Folder) -> Iterator[tuple[int, bool, Attempt, list[str]]]:
    """Yield each job's shots, whether they are saved, its last attempt, and its incidents."""
    for number in folder.rounds():
        for index, job in enumerate(folder.round(number).jobs):
            attempt = (folder.attempts(number, index) or [{}])[-1]
            saved = folder.file("bits", number, index).exists()
            yield job.total, saved, attempt, folder.incidents(number, index)


def status(folder: PathLike, backend: Any = None) -> RunStatus:
    """Say where a stored run stands. This writes nothing, so it works beside a waiting process."""
    return _survey(folder, backend, cancel=False)


def cancel(folder: PathLike, backend: Any = None) -> RunStatus:
    """Cancel a run's jobs that have not ended. Finished shots stay, and `resume` can go on."""
    return _survey(folder, backend, cancel=True)


def _survey(path: PathLike, backend: Any, cancel: bool) -> RunStatus:
    folder = Folder(Path(path).expanduser())
    task, jobs = folder.task(), list(_jobs(folder))
    states: Counter[str] = Counter()
    device, ids = None, []
    for _, saved, attempt, _ in jobs:
        state = (
            "saved" if saved else attempt.get("end", "submitted" if attempt else "not submitted")
        )
        if state == "submitted" and "tag" in attempt:
            device = device or connect(_backend(task, backend))
            assert not isinstance(device, Local)
            known = [attempt["id"]] if "id" in attempt else []
            found = list(dict.fromkeys(known + device.find(attempt["tag"])))
            for job_id in found if cancel else ():
                device.cancel(job_id)
            state = device.state(found[0])[0] if found else "not submitted"
            ids += found
        elif state == "submitted":
            ids.append(attempt["id"])
        states[state] += 1
    return RunStatus(
        folder.path,
        task["function"],
        task["backend"] or "ideal Aer",
        folder.finished,
        dict(states),
        sum(shots for shots, saved, _, _ in jobs if saved),
        sum(job[0] for job in jobs),
        ids,
        [line for job in jobs for line in job[3]],
    )
