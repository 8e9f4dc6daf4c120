"""How single copies with random labels grow with the number of states, beside SWAP tests."""

from functools import partial

import numpy as np

from qswap.ensembles import circular, cluster
from qswap.studies.complexity import Search, least_shots
from qswap.studies.workers import Piece, Record
from qswap.tasks.distances import estimate_mmd, estimate_wasserstein

ESTIMATOR = "single copies"
ORDERS = (2, 3, 4)
# The largest size comes first, so that no core is left with a long piece at the end.
_SIZES = (100_000, 10_000, 1000, 100)
_QUICK_SIZES = (400, 100)
# A transport plan takes far longer than a moment, so it gets fewer states, repeats and trials.
_MOST_TRANSPORTED = 10_000
_REPEATS = 12
_TRANSPORT_REPEATS = 3
_TRIALS = 3


def pieces(quick: bool, error: float, delta: float) -> list[Piece]:
    """List the trials of Algorithm 1, for a cluster against a circle.

    Args:
        quick: Whether to take one small trial of each.
        error: The additive error that an estimate may have.
        delta: The share of estimates that may miss it.

    Returns:
        A piece for each size, distance and trial.
    """
    work = []
    for size in _QUICK_SIZES if quick else _SIZES:
        if size <= _MOST_TRANSPORTED:
            work.append(Piece.of(_copies, size, None, error, delta, _TRANSPORT_REPEATS, 0))
        repeats = _TRANSPORT_REPEATS if quick else _REPEATS
        for trial in range(1 if quick else _TRIALS):
            work += [Piece.of(_copies, size, k, error, delta, repeats, trial) for k in ORDERS]
    return work


def _copies(
    size: int,
    k: int | None,
    error: float,
    delta: float,
    repeats: int,
    trial: int,
    rng: np.random.Generator,
) -> Record:
    """Return the row of one trial, for MMD-k, or for the Wasserstein distance if k is None."""
    estimator = partial(estimate_wasserstein) if k is None else partial(estimate_mmd, k=k)
    by_copies = partial(estimator, test="shadow")
    search = Search(cluster, circular, size, k, by_copies, "random", error, delta, repeats)
    return {
        "distance": "wasserstein" if k is None else f"mmd-{k}",
        "estimator": ESTIMATOR,
        "access": "random",
        "size": size,
        "trial": trial,
        "shots": least_shots(search, rng),
    }
