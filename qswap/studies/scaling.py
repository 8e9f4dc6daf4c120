"""How the shots grow with the number of states: Figs. 1 and 3 of arXiv:2601.22005."""

from dataclasses import dataclass

import numpy as np

from qswap.ensembles import circular, cluster
from qswap.studies import copy_scaling
from qswap.studies.complexity import Search, least_shots
from qswap.studies.workers import Piece, Record

# The paper's error, chance of missing it, and orders of MMD-k.
_ERROR = 0.1
_DELTA = 1 / 3
_ORDERS = range(1, 8)
# Its slope in Fig. 3b, which is above 2 because the shots grow as N^2 log N.
_PAPER_WASSERSTEIN_SLOPE = 2.29
# Each of qswap's Wasserstein estimates also works out an interval, so it is repeated less often.
_QSWAP_WASSERSTEIN_REPEATS = 6


@dataclass(frozen=True)
class _Scale:
    """How much work the study does. qswap's estimators take longer, and get fewer trials."""

    sizes: tuple[int, ...]
    repeats: int
    paper_trials: int
    qswap_mmd_trials: int
    qswap_wasserstein_trials: int


# The paper's repeats, trials and range of sizes, with the range's geometric mean. The largest size
# comes first, so that no core is left with a long piece at the end.
_FULL = _Scale(
    sizes=(300, 173, 100),
    repeats=30,
    paper_trials=20,
    qswap_mmd_trials=4,
    qswap_wasserstein_trials=3,
)
_QUICK = _Scale(
    sizes=(20, 40),
    repeats=9,
    paper_trials=3,
    qswap_mmd_trials=1,
    qswap_wasserstein_trials=1,
)


def pieces(quick: bool) -> list[Piece]:
    """List the trials of Algorithm 1, for a cluster against a circle.

    Args:
        quick: Whether to take a few small trials in place of the paper's.

    Returns:
        A piece for each size, distance, estimator and trial.
    """
    scale = _QUICK if quick else _FULL
    work = copy_scaling.pieces(quick, _ERROR, _DELTA)
    for size in scale.sizes:
        for k in (None, *_ORDERS):
            work += _trials(size, k, "paper", scale.repeats, scale.paper_trials)
        work += _trials(
            size, None, "qswap", _QSWAP_WASSERSTEIN_REPEATS, scale.qswap_wasserstein_trials
        )
        for k in _ORDERS:
            work += _trials(size, k, "qswap", scale.repeats, scale.qswap_mmd_trials)
    return work


def _trials(size: int, k: int | None, estimator: str, repeats: int, count: int) -> list[Piece]:
    return [Piece.of(_point, size, k, estimator, repeats, trial) for trial in range(count)]


def _point(
    size: int, k: int | None, estimator: str, repeats: int, trial: int, rng: np.random.Generator
) -> Record:
    """Return the row of one trial, for MMD-k, or for the Wasserstein distance if k is None."""
    access = "chosen" if estimator == "qswap" and k is not None else "random"
    search = Search(cluster, circular, size, k, estimator, access, _ERROR, _DELTA, repeats)
    return {
        "distance": "wasserstein" if k is None else f"mmd-{k}",
        "estimator": estimator,
        "access": access,
        "size": size,
        "trial": trial,
        "shots": least_shots(search, rng),
    }


def summary(rows: list[Record]) -> Record:
    """Fit the slopes of log shots against log size.

    Args:
        rows: The rows of all pieces.

    Returns:
        For each distance, the slope that the paper's estimators show ("slopes"), the one that the
        paper gives ("paper_slopes"), and the one that qswap's estimators show ("qswap_slopes").
        Those of single copies with random labels are in "single_copy_slopes".
    """
    paper_slopes = {f"mmd-{k}": 2 - 2 / k for k in _ORDERS}
    paper_slopes["wasserstein"] = _PAPER_WASSERSTEIN_SLOPE
    return {
        "slopes": _slopes([row for row in rows if row["estimator"] == "paper"]),
        "paper_slopes": paper_slopes,
        "qswap_slopes": _slopes([row for row in rows if row["estimator"] == "qswap"]),
        "single_copy_slopes": _slopes(
            [r for r in rows if r["estimator"] == copy_scaling.ESTIMATOR]
        ),
    }


def _slopes(rows: list[Record]) -> dict[str, float]:
    """Return each distance's slope of log mean shots in log size."""
    slopes = {}
    for distance in sorted({row["distance"] for row in rows}):
        own = [row for row in rows if row["distance"] == distance]
        sizes = sorted({row["size"] for row in own})
        shots = [np.mean([row["shots"] for row in own if row["size"] == size]) for size in sizes]
        slope, _ = np.polyfit(np.log(sizes), np.log(shots), 1)
        slopes[distance] = float(slope)
    return slopes
