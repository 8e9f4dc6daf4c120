"""What each order of MMD can see: the hard pairs, and Fig. 4a of arXiv:2601.22005."""

import numpy as np

from qswap.ensembles import circular, hard_pair
from qswap.exact.moments import mmd
from qswap.exact.transport import wasserstein
from qswap.quddpm.diffusion import diffuse
from qswap.studies.workers import Piece, Record
from qswap.tasks.distances import estimate_mmd

# A hard pair of N states first differs at order N, so the orders go one past the largest pair.
_HARD_PAIR_SIZES = range(2, 6)
_MAX_ORDER = 6
# The smallest distance to be seen is 8 / 4^5 = 0.008, and errors fall as 1 / sqrt(shots).
_SHOTS = 10**8
_QUICK_SHOTS = 10**6

# The states and steps of Fig. 4a, and fewer states for a quick run.
_CIRCLE_SIZE = 1000
_QUICK_CIRCLE_SIZE = 300
_STEPS = 60
# Step t has this times t^2 as its strength, as for the circle in arXiv:2310.05866.
_STRENGTH_SCALE = 0.001

# A circle is 1/24 from Haar at k = 2, and a Haar state lies on average (1 - pi/4) / 2 from it.
_CIRCLE_TO_HAAR = {"mmd-1": 0.0, "mmd-2": 1 / 24, "wasserstein": (1 - np.pi / 4) / 2}


def pieces(quick: bool) -> list[Piece]:
    """List the diffusion of a circle, and the hard pairs of 2 to 5 states.

    Args:
        quick: Whether to take fewer states and shots.

    Returns:
        A piece for the circle, and one for each hard pair.
    """
    circle = Piece.of(_circle, _QUICK_CIRCLE_SIZE if quick else _CIRCLE_SIZE)
    shots = _QUICK_SHOTS if quick else _SHOTS
    hard_pairs = [Piece.of(_hard, size, shots) for size in _HARD_PAIR_SIZES]
    return [circle, *hard_pairs]


def _hard(size: int, shots: int, rng: np.random.Generator) -> list[Record]:
    """Return a row for each order of a hard pair's MMD. One set of shots serves them all."""
    a, b = hard_pair(size)
    data = estimate_mmd(a, b, _MAX_ORDER, shots, method="u-statistic", rng=rng).data
    rows = []
    for k in range(1, _MAX_ORDER + 1):
        measured = data.mmd(k)
        rows.append(
            {
                "part": "hard pair",
                "size": size,
                "k": k,
                "exact": mmd(a, b, k),
                "paper": _paper_value(size, k),
                "measured": measured.value,
                "stderr": measured.stderr,
            }
        )
    return rows


def _paper_value(size: int, k: int) -> float | None:
    """Return a hard pair's MMD-k by Lemma B.4, which gives none for k above the size."""
    if k < size:
        return 0.0
    if k == size:
        return 8 / 4**size
    return None


def _circle(size: int, rng: np.random.Generator) -> list[Record]:
    """Return a row for each step of a circle's diffusion, with its distances from the start."""
    schedule = _STRENGTH_SCALE * np.arange(1, _STEPS + 1) ** 2
    stages = diffuse(circular(size, rng), _STEPS, rng, schedule=schedule)
    circle = stages[0]
    return [
        {
            "part": "diffusion",
            "step": step,
            "wasserstein": wasserstein(circle, stage),
            "mmd-1": mmd(circle, stage, 1),
            "mmd-2": mmd(circle, stage, 2),
        }
        for step, stage in enumerate(stages)
    ]


def summary(rows: list[Record]) -> Record:
    """Set the distances beside their values in theory.

    Args:
        rows: The rows of all pieces.

    Returns:
        Each hard pair's MMD at the first order that sees it ("hard_pairs"), and the distances from
        the circle to its last, noisiest stage ("circle_to_noise").
    """
    first_seen = [row for row in rows if row["part"] == "hard pair" and row["k"] == row["size"]]
    noise = next(row for row in rows if row["part"] == "diffusion" and row["step"] == _STEPS)
    return {
        "hard_pairs": {
            str(row["size"]): {"ours": row["exact"], "paper": row["paper"]} for row in first_seen
        },
        "circle_to_noise": {
            name: {"ours": noise[name], "infinite_samples": value}
            for name, value in _CIRCLE_TO_HAAR.items()
        },
    }
