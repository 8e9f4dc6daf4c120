"""A QuDDPM of the circle: Figs. 4b to 4e, 7 and 8 of arXiv:2601.22005."""

import numpy as np

from qswap import quddpm
from qswap.ensembles import Ensemble, circular
from qswap.exact.moments import mmd
from qswap.exact.transport import wasserstein
from qswap.studies.workers import Piece, Record

# The paper's states and steps (Appendix D), and fewer for a quick run.
_SIZE = 1000
_STEPS = 60
_QUICK_SIZE = 300
_QUICK_STEPS = 30

# The paper's mean of <Y>^2 after the last step, on its training noise and on fresh noise.
_PAPER_Y2 = {"train": 0.00807, "test": 0.01104}

# Bloch spheres are drawn at both ends and this many tenths of the way to noise, where the circle is
# partly blurred. A picture shows no more states, and no more digits, than these.
_MIDDLE_PICTURE_TENTHS = 6
_PICTURED_STATES = 400
_PICTURED_DIGITS = 3


def pieces(quick: bool) -> list[Piece]:
    """List the one training, which follows the default recipe.

    Args:
        quick: Whether to take fewer states and steps than the paper.

    Returns:
        A single piece.
    """
    if quick:
        return [Piece.of(_train, _QUICK_SIZE, _QUICK_STEPS)]
    return [Piece.of(_train, _SIZE, _STEPS)]


def _train(size: int, steps: int, rng: np.random.Generator) -> list[Record]:
    """Return a row for each step of the diffusion, and of denoising the training and test noise."""
    data = circular(size, rng)
    model = quddpm.train(data, steps, k=2, rng=rng)
    # On every path, step 0 is the data's end and the last step is noise.
    paths = {
        "forward": quddpm.diffuse(data, steps, rng),
        "train": model.trajectory()[::-1],
        "test": model.trajectory(size, rng)[::-1],
    }
    pictured_steps = (0, steps * _MIDDLE_PICTURE_TENTHS // 10, steps)
    rows = []
    for part, stages in paths.items():
        for step, stage in enumerate(stages):
            row = {"part": part, "step": step, **_distances(stage, data)}
            if step in pictured_steps:
                vectors = stage.bloch_vectors[:_PICTURED_STATES]
                row["bloch"] = vectors.round(_PICTURED_DIGITS).tolist()
            if part == "train" and step < steps:
                row["history"] = model.history[steps - 1 - step]
            rows.append(row)
    return rows


def _distances(stage: Ensemble, data: Ensemble) -> Record:
    """Return how far a stage is from the circle, on which <Y> is 0."""
    y_squared = stage.bloch_vectors[:, 1] ** 2
    return {
        "y2": y_squared.mean(),
        "y2_std": y_squared.std(),
        "mmd-2": mmd(stage, data),
        "wasserstein": wasserstein(stage, data),
    }


def summary(rows: list[Record]) -> Record:
    """Say how close the model's samples come to the circle.

    Args:
        rows: The rows of the training.

    Returns:
        For the training noise and for fresh noise, the mean of <Y>^2 beside the paper's ("y2"),
        and the distance to the data ("wasserstein").
    """
    ends = {row["part"]: row for row in rows if row["step"] == 0}
    return {
        "y2": {part: {"ours": ends[part]["y2"], "paper": y2} for part, y2 in _PAPER_Y2.items()},
        "wasserstein": {part: ends[part]["wasserstein"] for part in _PAPER_Y2},
    }
