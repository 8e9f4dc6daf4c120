"""Blocks of array work on all cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from threadpoolctl import ThreadpoolController

# A rule of thumb, not a timing: fewer items than this are not worth starting threads for.
_LEAST_THREADED_ITEMS = 4


@cache
def _blas() -> ThreadpoolController:
    """Return the controller of the BLAS libraries, which are slow to find."""
    return ThreadpoolController().select(user_api="blas")


def threaded[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map over items on as many threads as BLAS would use, with BLAS on one thread in each.

    BLAS alone would share out the products, and leave the steps between them to one core.

    Args:
        work: What to do with one item. It must be safe to run on several at once.
        items: The items.

    Returns:
        The results, in the order of the items.
    """
    workers = 1
    if len(items) >= _LEAST_THREADED_ITEMS:
        workers = max((library["num_threads"] for library in _blas().info()), default=1)
    if workers == 1:
        return [work(item) for item in items]
    with _blas().limit(limits=1), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))
