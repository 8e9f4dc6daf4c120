"""Independent pieces of work on any executor, with each result kept as soon as it comes."""

import hashlib
import os
import threading
import time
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

# A row of results.csv, or a study's summary. Its values are JSON.
Record = dict[str, Any]

# The hexadecimal digits in a stored result's name: 96 bits, so that no two collide.
_KEY_DIGITS = 24
_WATCH_SECONDS = 0.2
_RESULT_KIND = "task result"
_RESULT_REMEDY = (
    "Delete it and run the study again: this piece is then computed anew, and the others are kept."
)


@dataclass(frozen=True)
class Piece:
    """One independent call in a study: `function(*arguments, rng=rng)`, whose result is JSON.

    Attributes:
        name: What tells it from the study's other pieces. Its generator comes from this and the
            study's seed alone, and so does not depend on where or when it runs.
        function: The work. An executor with several processes must be able to pickle it.
        arguments: The function's positional arguments.
    """

    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()

    @classmethod
    def of(cls, function: Callable[..., Any], *arguments: Any) -> Piece:
        """Name a piece by its function and its arguments.

        Renaming the function, or changing an argument's place or type, therefore changes the
        piece's random numbers, and its stored result is no longer found.

        Args:
            function: The work.
            *arguments: Plain values, whose `repr` is the same in every process.

        Returns:
            The piece, with a name such as "_hard(2, 1000000)".
        """
        return cls(f"{function.__name__}{arguments}", function, arguments)

    def key(self, seed: int) -> str:
        """Return the name under which the result is stored.

        Args:
            seed: The study's seed.

        Returns:
            A hash of all that the result depends on: qswap's version, the seed and `name`.
        """
        identity = f"{__version__} {seed} {self.name}"
        return hashlib.sha256(identity.encode()).hexdigest()[:_KEY_DIGITS]


def run_pieces(
    pieces: Sequence[Piece], seed: int, executor: Executor | None = None, store: Path | None = None
) -> list[Any]:
    """Run each piece that has no stored result.

    Args:
        pieces: The work.
        seed: With a piece's name, it gives that piece's generator.
        executor: Where the pieces run; by default, in a process on each core.
        store: A folder that keeps each result as soon as it comes.

    Returns:
        The results, in the order of `pieces`.

    Raises:
        ValueError: If a stored result is damaged.
        BrokenExecutor: If `executor` breaks, or the default pool breaks twice.
    """
    files: list[Path] = []
    if store is not None:
        store.mkdir(parents=True, exist_ok=True)
        files = [store / f"{piece.key(seed)}.npz" for piece in pieces]
    results = {index: _load_result(file) for index, file in enumerate(files) if file.exists()}

    def run_missing(pool: Executor) -> None:
        futures = {
            pool.submit(_perform, piece, seed): index
            for index, piece in enumerate(pieces)
            if index not in results
        }
        try:
            for future in as_completed(futures):
                index = futures[future]
                results[index] = future.result()
                if store is not None:
                    storage.save(files[index], _RESULT_KIND, {"result": results[index]})
                bar.update()
        finally:
            for future in futures:
                if not future.done():
                    future.cancel()

    with progress(len(pieces) - len(results), "pieces", "Study") as bar:
        if executor is not None:
            run_missing(executor)
        else:
            try:
                run_missing(_own_pool())
            except BrokenExecutor:
                run_missing(_own_pool())  # A worker was killed; a new pool does what is left.
    return [results[index] for index in range(len(pieces))]


def _load_result(file: Path) -> Any:
    with storage.load(file, _RESULT_KIND, remedy=_RESULT_REMEDY) as (facts, _):
        return facts["result"]


def _perform(piece: Piece, seed: int) -> Any:
    """Call a piece's function with its own generator. This is what a worker runs."""
    name_bytes = hashlib.sha256(piece.name.encode()).digest()
    rng = np.random.default_rng([seed, *name_bytes])
    # With more threads, sums would round differently from one executor to the next.
    with threadpool_limits(1, "blas"):
        return piece.function(*piece.arguments, rng=rng)


def _own_pool() -> Executor:
    # Unlike the standard pool, loky's works in notebooks and in scripts without a main guard.
    return loky.get_reusable_executor(
        env={"OMP_NUM_THREADS": "1", "POT_BACKEND_DISABLE_JAX": "1"},
        initializer=_end_with,
        initargs=(os.getpid(),),
    )


def _end_with(parent: int) -> None:
    """Make this worker stop once the process that started it is gone, even if that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
