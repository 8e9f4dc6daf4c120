"""A QuDDPM of the circle: Figs. 4b to 4e, 7 and 8."""

import numpy as np

from qswap import quddpm
from qswap.ensembles import circular
from qswap.exact.moments import mmd
from qswap.exact.transport import wasserstein
from qswap.studies.workers import Record, Task


def _train(size: int, steps: int, rng: np.random.Generator) -> list[Record]:
    data = circular(size, rng)
    model = quddpm.train(data, steps, rng=rng)
    paths = {
        "forward": quddpm.diffuse(data, steps, rng),
        "train": model.trajectory()[::-1],
        "test": model.trajectory(size, rng)[::-1],
    }
    rows = []
    for part, stages in paths.items():
        for step, stage in enumerate(stages):
            y2 = stage.bloch_vectors[:, 1] ** 2
            row = {
                "part": part,
                "step": step,
                "y2": y2.mean(),
                "y2_std": y2.std(),
                "mmd-2": mmd(stage, data),
                "wasserstein": wasserstein(stage, data),
            }
            if step in (0, steps * 6 // 10, steps):
                row["bloch"] = stage.bloch_vectors[:400].round(3).tolist()
            if part == "train" and step < steps:
                row["history"] = model.history[steps - 1 - step]
            rows.append(row)
    return rows


def tasks(quick: bool) -> list[Task]:
    """One training, with the default recipe."""
    return [Task.of(_train, *((300, 30) if quick else (1000, 60)))]


def summary(rows: list[Record]) -> Record:
    """Give the mean of <Y>^2 after the last step."""
    ends, paper = (
        {row["part"]: row for row in rows if row["step"] == 0},
        {"train": 0.00807, "test": 0.01104},
    )
    return {
        "y2": {part: {"ours": ends[part]["y2"], "paper": value} for part, value in paper.items()},
        "wasserstein": {part: ends[part]["wasserstein"] for part in paper},
    }
