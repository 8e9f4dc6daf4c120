"""Independent tasks on any executor, with each result kept as soon as it comes."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import loky
import numpy as np
from threadpoolctl import threadpool_limits

from qswap import __version__
from qswap._internal import storage
from qswap._internal.progress import progress

Record = dict[str, Any]


@dataclass(frozen=True)
class Task:
    """A call whose result is JSON. Its generator comes from the seed and its `name` alone."""

    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()

    @classmethod
    def of(cls, function: Callable[..., Any], *arguments: Any) -> "Task":
        """Name a task by its function and its plain arguments."""
        return cls(f"{function.__name__}{arguments}", function, arguments)

    def key(self, seed: int) -> str:
        """Return a hash of all that the result depends on."""
        return hashlib.sha256(f"{__version__} {seed} {self.name}".encode()).hexdigest()[:24]


def _perform(task: Task, seed: int) -> Any:
    rng = np.random.default_rng([seed, *hashlib.sha256(task.name.encode()).digest()])
    # With more threads, sums would round differently from one executor to the next.
    with threadpool_limits(1, "blas"):
        return task.function(*task.arguments, rng=rng)


def run_tasks(
    tasks: Sequence[Task], seed: int, executor: Executor | None = None, store: Path | None = None
) -> list[Any]:
    """Return the tasks' results, from `store` where they are there. By default all cores work."""
    results: dict[int, Any] = {}
    files = [store / f"{task.key(seed)}.npz" for task in tasks] if store else []
    if store:
        store.mkdir(parents=True, exist_ok=True)
    for index, file in enumerate(files):
        if file.exists():
            with storage.load(file, "task result") as (facts, _):
                results[index] = facts["result"]

    def attempt(pool: Executor) -> None:
        left = {pool.submit(_perform, t, seed): i for i, t in enumerate(tasks) if i not in results}
        try:
            for future in as_completed(left):
                results[index := left[future]] = future.result()
                if files:
                    storage.save(files[index], "task result", {"result": results[index]})
                bar.update()
        finally:
            for future in left:
                if not future.done():
                    future.cancel()

    with progress(len(tasks) - len(results), "tasks", "Study") as bar:
        try:
            attempt(executor or _own_pool())
        except BrokenExecutor:
            if executor:
                raise
            attempt(_own_pool())  # A worker was killed; a new pool does what is left.
    return [results[index] for index in range(len(tasks))]


def _own_pool() -> Executor:
    # Unlike the standard pool, loky's works in notebooks and in scripts without a main guard.
    return loky.get_reusable_executor(env={"OMP_NUM_THREADS": "1", "POT_BACKEND_DISABLE_JAX": "1"})
