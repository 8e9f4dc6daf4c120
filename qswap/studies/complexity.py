"""The shots that an error takes, found by bisection (Algorithm 1, and Figs. 1 and 3)."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from qswap import formulas
from qswap._internal.arguments import MAX_SHOTS, Seed, fraction, generator, one_of, whole
from qswap.analysis.designs import ACCESS
from qswap.analysis.powers import overlap_power
from qswap.ensembles import Ensemble, circular, cluster
from qswap.exact.moments import mmd
from qswap.exact.solver import solve
from qswap.exact.transport import wasserstein
from qswap.studies.workers import Record, Task, run_tasks
from qswap.swap.api import estimate_mmd, estimate_wasserstein
from qswap.swap.fast import Remembered

Family = Callable[..., Ensemble]
Estimator = Callable[..., Any]


@dataclass(frozen=True)
class Complexity:
    """The least shots of each trial; infinity where none were enough."""

    trials: list[float]

    @property
    def mean(self) -> float:
        """Their mean."""
        return float(np.mean(self.trials))

    @property
    def std(self) -> float:
        """Their standard deviation."""
        return float(np.std(self.trials))


def _random_shots(
    a: Ensemble, b: Ensemble, shots: int, backend: Remembered, rng: np.random.Generator
) -> tuple[Any, Any]:
    return rng.multinomial(shots, np.outer(a.weights, b.weights).ravel()), backend.table(
        a, b
    ).ravel()


def paper_mmd(a: Ensemble, b: Ensemble, k: int, *, shots: int, access: str, **run: Any) -> float:
    """Return Eq. 9 as the paper simulates it: ordered pairs, and a third of the shots a term."""
    one_of("access", access, ("random",))
    total = 0.0
    for x, y, sign in ((a, a, 1), (b, b, 1), (a, b, -2)):
        counts, chances = _random_shots(x, y, shots // 3, **run)
        if not len(used := np.flatnonzero(counts >= k)):
            return math.nan
        total += (
            sign
            * overlap_power(
                counts[used], run["rng"].binomial(counts[used], chances[used]), k
            ).mean()
        )
    return float(total)


def paper_wasserstein(a: Ensemble, b: Ensemble, *, shots: int, access: str, **run: Any) -> float:
    """Return the plug-in estimate alone, without the work of its interval."""
    one_of("access", access, ("random",))
    counts, chances = _random_shots(a, b, shots, **run)
    if not counts.all():
        return math.nan
    costs = 2 - 2 * run["rng"].binomial(counts, chances) / counts
    return solve(costs.reshape(len(a), len(b)), a.weights, b.weights).value


def _trial(
    families: tuple[Family, Family],
    size: int,
    k: int | None,
    estimator: str | Estimator,
    access: str,
    error: float,
    delta: float,
    repeats: int,
    rng: np.random.Generator,
) -> float:
    a, b = (family(size, rng=rng) for family in families)
    truth, backend = mmd(a, b, k) if k else wasserstein(a, b), Remembered()
    named: dict[Any, Estimator] = {
        "paper": partial(paper_mmd, k=k or 1) if k else paper_wasserstein,
        "qswap": partial(estimate_mmd, k=k) if k else estimate_wasserstein,
    }
    estimate = named[estimator] if isinstance(estimator, str) else estimator
    if estimator in (estimate_mmd, estimate_wasserstein):
        if (estimator is estimate_mmd) != bool(k):
            raise ValueError("The estimator is scored against `metric`, and they do not agree.")
        estimate = named["qswap"]
    wanted = math.ceil((1 - delta) * repeats - 1e-9)

    def passes(shots: int) -> bool:
        hits = misses = 0
        while hits < wanted and misses <= repeats - wanted:
            try:
                value = float(estimate(a, b, shots=shots, access=access, backend=backend, rng=rng))
            except ValueError as refusal:
                if "shots" not in str(refusal):
                    raise
                value = math.nan
            hit = abs(value - truth) <= error
            hits, misses = hits + hit, misses + (not hit)
        return hits == wanted

    low, high = 0, 4000
    if estimator == "paper":
        high = int(8 * formulas.mmd_shots(size, k, error, delta) if k else 10 * size**2 / error)
    while not passes(high):
        if (high := 2 * high) > MAX_SHOTS:
            return math.inf
    while high - low > max(100, high // 50):
        middle = (low + high) // 2
        low, high = (low, middle) if passes(middle) else (middle, high)
    return high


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
    """Find the shots at which an estimate is within `error`, but for a share `delta` of `repeats`.

    Each trial draws two ensembles, and Aer gives their ancilla probabilities once for all repeats.

    Args:
        first, second: families, called as `first(size, rng=rng)`.
        estimator: "qswap", "paper", or a function `(a, b, *, shots, access, backend, rng)`. It
            is scored against the exact value that `metric` and `k` name.
    """
    order = whole("k", k) if one_of("metric", metric, ("mmd", "wasserstein")) == "mmd" else None
    estimator = (
        estimator if callable(estimator) else one_of("estimator", estimator, ("qswap", "paper"))
    )
    settings = one_of("access", access, ACCESS), fraction("error", error), fraction("delta", delta)
    arguments = (first, second), size, order, estimator, *settings, whole("repeats", repeats)
    work = [Task(str(trial), _trial, arguments) for trial in range(whole("trials", trials))]
    return Complexity(run_tasks(work, int(generator(rng).integers(2**63)), executor))


def _point(
    size: int, k: int | None, estimator: str, repeats: int, trial: int, rng: np.random.Generator
) -> Record:
    access = "chosen" if k and estimator == "qswap" else "random"
    shots = _trial((cluster, circular), size, k, estimator, access, 0.1, 1 / 3, repeats, rng)
    distance = f"mmd-{k}" if k else "wasserstein"
    return {
        "distance": distance,
        "estimator": estimator,
        "access": access,
        "size": size,
        "trial": trial,
        "shots": shots,
    }


def tasks(quick: bool) -> list[Task]:
    """Cluster against circle, at error 0.1. Our own estimators get fewer trials."""
    sizes, repeats, trials = ((20, 40), 9, 3) if quick else ((300, 173, 100), 30, 20)
    plans = [(k, "paper", repeats, trials) for k in (None, *range(1, 8))]
    plans += [
        (None, "qswap", 6, 1 if quick else 3),
        *((k, "qswap", repeats, 1 if quick else 4) for k in range(1, 8)),
    ]
    return [
        Task.of(_point, size, k, name, count, t)
        for size in sizes
        for k, name, count, many in plans
        for t in range(many)
    ]


def summary(rows: list[Record]) -> Record:
    """Fit the slopes of log shots against log size."""

    def slopes(estimator: str) -> dict[str, float]:
        found = {}
        for distance in sorted({row["distance"] for row in rows}):
            own = [r for r in rows if (r["distance"], r["estimator"]) == (distance, estimator)]
            sizes = sorted({row["size"] for row in own})
            means = [
                np.mean([row["shots"] for row in own if row["size"] == size]) for size in sizes
            ]
            found[distance] = float(np.polyfit(np.log(sizes), np.log(means), 1)[0])
        return found

    paper = {f"mmd-{k}": 2 - 2 / k for k in range(1, 8)} | {"wasserstein": 2.29}
    return {"slopes": slopes("paper"), "paper_slopes": paper, "qswap_slopes": slopes("qswap")}
