"""Blocks of array work on all cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def threaded(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map over items on as many threads as BLAS would use, with BLAS on one thread in each.

    BLAS alone would share out the products, and leave the steps between them to one core.
    """
    workers = (
        max((pool["num_threads"] for pool in _blas().info()), default=1) if len(items) > 3 else 1
    )
    if workers == 1:
        return [work(item) for item in items]
    with _blas().limit(limits=1), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))
