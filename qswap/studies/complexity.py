"""The shots that an error takes, found by bisection: Algorithm 1 of arXiv:2601.22005."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from qswap import formulas
from qswap._internal.arguments import MAX_SHOTS, Seed, fraction, generator, one_of, whole
from qswap.ensembles import Ensemble
from qswap.exact.moments import mmd
from qswap.exact.transport import wasserstein
from qswap.execution.fast import Remembered
from qswap.planning.designs import ACCESS
from qswap.studies.paper_estimators import paper_mmd, paper_wasserstein
from qswap.studies.workers import Piece, run_pieces
from qswap.tasks.distances import estimate_mmd, estimate_wasserstein

Family = Callable[..., Ensemble]
Estimator = Callable[..., Any]

# Algorithm 1 stops when its bracket is within 100 shots, or within a 50th of its upper end.
_RESOLUTION_SHOTS = 100
_RESOLUTION_PARTS = 50

# The first guess is doubled until it suffices, so a poor one only costs time. The paper's estimators
# start from a multiple of their scaling: Theorem V.3 for MMD-k, and N^2 / error for the Wasserstein
# distance. Any other starts from a fixed number. All three are rules of thumb.
_MMD_GUESS_FACTOR = 8
_WASSERSTEIN_GUESS_FACTOR = 10
_FIXED_GUESS = 4000

# Rounding must not lift a whole number of repeats, such as (1 - 1/3) * 30, to the next.
_ROUNDING_SLACK = 1e-9


@dataclass(frozen=True)
class Complexity:
    """The shots that an estimator needs for an error, from `sample_complexity`.

    Attributes:
        trials: For each trial, the least shots that were found to suffice; infinity if doubling
            passed the limit of 10^12 first.

    Examples:
        >>> found = qs.studies.Complexity([900, 1100])
        >>> found.mean, found.std
        (1000.0, 100.0)
    """

    trials: list[float]

    @property
    def mean(self) -> float:
        """The mean of the trials' shots."""
        return float(np.mean(self.trials))

    @property
    def std(self) -> float:
        """The standard deviation of the trials' shots, which is not the error of their mean."""
        return float(np.std(self.trials))


@dataclass(frozen=True)
class Search:
    """What one trial of Algorithm 1 looks for.

    Attributes:
        first: The family of the first ensemble.
        second: The family of the second.
        size: The number of states in each.
        k: The order of MMD-k, or None for the Wasserstein distance.
        estimator: "qswap", "paper", or a function.
        access: How the estimator meets pairs.
        error: The additive error that an estimate may have.
        delta: The share of estimates that may miss it.
        repeats: The number of estimates at each budget.
    """

    first: Family
    second: Family
    size: int
    k: int | None
    estimator: str | Estimator
    access: str
    error: float
    delta: float
    repeats: int


def sample_complexity(
    first: Family,
    second: Family,
    size: int,
    *,
    metric: str = "mmd",
    k: int = 2,
    estimator: str | Estimator = "qswap",
    access: str = "random",
    error: float = 0.1,
    delta: float = 1 / 3,
    repeats: int = 30,
    trials: int = 20,
    rng: Seed = None,
    executor: Executor | None = None,
) -> Complexity:
    """Find by simulation the shots that an estimate of a distance needs.

    This is Algorithm 1 of Yao, Li, Chen and Zhuang (arXiv:2601.22005), with their `error`, `delta`,
    `repeats` and `trials` as the defaults. Each trial draws two ensembles, and looks for the least
    number of shots M at which

        P(|estimate from M shots - exact distance| <= error) >= 1 - delta,

    where P is the share of `repeats` estimates. It doubles M until that holds, and then bisects to
    within 100 shots or 2%, whichever is more. Aer gives each pair's ancilla probability once in a
    trial, and the shots of all repeats are drawn from those.

    Args:
        first: The family of the first ensemble, called as `first(size, rng=rng)`.
        second: The family of the second, called in the same way.
        size: The number of states in each ensemble.
        metric: The exact distance that estimates are scored against: "mmd" or "wasserstein".
        k: The order of MMD-k. The Wasserstein distance ignores it.
        estimator: "qswap" for this package's estimator, "paper" for the paper's, or a function
            `(a, b, *, shots, access, backend, rng)` that returns a number or an Estimate. NaN
            counts as a miss, and so does a ValueError whose message has the word "shots".
        access: How pairs are met: "random", "chosen" or "unknown". The paper's estimators take
            only "random".
        error: The additive error that an estimate may have, between 0 and 1.
        delta: The share of estimates that may miss it, between 0 and 1.
        repeats: The number of estimates at each number of shots.
        trials: The number of pairs of ensembles.
        rng: A seed or a NumPy Generator. A seed gives the same result on any executor.
        executor: Where the trials run; by default, in a process on each core.

    Returns:
        The shots of each trial, with their mean and standard deviation.

    Raises:
        ValueError: If an argument is out of range, or `estimator` does not suit `metric` or
            `access`.

    Examples:
        An estimator whose error is 1000 / shots needs 10,000 shots for an error of 0.1.

        >>> from concurrent.futures import ThreadPoolExecutor
        >>> def estimator(a, b, *, shots, **_):
        ...     return qs.mmd(a, b, k=2) + 1000 / shots
        >>> families = qs.ensembles.cluster, qs.ensembles.circular
        >>> with ThreadPoolExecutor(1) as serial:
        ...     found = qs.studies.sample_complexity(
        ...         *families, size=5, estimator=estimator, trials=2, rng=0, executor=serial
        ...     )
        >>> round(found.mean, -3)
        10000.0
    """
    one_of("metric", metric, ("mmd", "wasserstein"))
    order = whole("k", k) if metric == "mmd" else None
    if not callable(estimator):
        one_of("estimator", estimator, ("qswap", "paper"))
    search = Search(
        first=first,
        second=second,
        size=size,
        k=order,
        estimator=estimator,
        access=one_of("access", access, ACCESS),
        error=fraction("error", error),
        delta=fraction("delta", delta),
        repeats=whole("repeats", repeats),
    )
    pieces = [Piece(str(trial), least_shots, (search,)) for trial in range(whole("trials", trials))]
    seed = int(generator(rng).integers(2**63))
    return Complexity(run_pieces(pieces, seed, executor))


def least_shots(search: Search, rng: np.random.Generator) -> float:
    """Run one trial of Algorithm 1.

    Args:
        search: What to look for.
        rng: The generator for the two ensembles, and for all their shots.

    Returns:
        The least shots that were found to suffice, or infinity if none within the limit do.

    Raises:
        ValueError: If the estimator does not suit the distance or the access.
    """
    a = search.first(search.size, rng=rng)
    b = search.second(search.size, rng=rng)
    exact = wasserstein(a, b) if search.k is None else mmd(a, b, search.k)
    estimator = _estimator(search)
    backend = Remembered()

    def is_hit(shots: int) -> bool:
        try:
            estimate = estimator(a, b, shots=shots, access=search.access, backend=backend, rng=rng)
            return abs(float(estimate) - exact) <= search.error
        except ValueError as refusal:
            if "shots" in str(refusal):  # There are too few for any estimate.
                return False
            raise

    return _bisect(partial(_mostly_hits, is_hit, search), _first_guess(search))


def _estimator(search: Search) -> Estimator:
    """Return the function that the search names, with its order k filled in."""
    chosen = search.estimator
    if chosen == "paper":
        return paper_wasserstein if search.k is None else partial(paper_mmd, k=search.k)
    if callable(chosen) and chosen not in (estimate_mmd, estimate_wasserstein):
        return chosen
    if search.k is None and chosen is not estimate_mmd:
        return estimate_wasserstein
    if search.k is not None and chosen is not estimate_wasserstein:
        return partial(estimate_mmd, k=search.k)
    raise ValueError("The estimator is scored against `metric`, and they do not agree.")


def _first_guess(search: Search) -> int:
    """Return the shots that are tried first."""
    if search.estimator != "paper":
        return _FIXED_GUESS
    if search.k is None:
        return int(_WASSERSTEIN_GUESS_FACTOR * search.size**2 / search.error)
    bound = formulas.mmd_shots(search.size, search.k, search.error, search.delta)
    return int(_MMD_GUESS_FACTOR * bound)


def _mostly_hits(is_hit: Callable[[int], bool], search: Search, shots: int) -> bool:
    """Return whether a share 1 - delta of the repeats hit, and stop as soon as that is settled."""
    hits_needed = math.ceil((1 - search.delta) * search.repeats - _ROUNDING_SLACK)
    misses_allowed = search.repeats - hits_needed
    hits = 0
    misses = 0
    while hits < hits_needed and misses <= misses_allowed:
        if is_hit(shots):
            hits += 1
        else:
            misses += 1
    return hits == hits_needed


def _bisect(suffices: Callable[[int], bool], guess: int) -> float:
    """Double the guess until it suffices, and then close in on the least shots that do."""
    low = 0
    high = guess
    while not suffices(high):
        high *= 2
        if high > MAX_SHOTS:
            return math.inf
    while high - low > max(_RESOLUTION_SHOTS, high // _RESOLUTION_PARTS):
        middle = (low + high) // 2
        if suffices(middle):
            high = middle
        else:
            low = middle
    return high
