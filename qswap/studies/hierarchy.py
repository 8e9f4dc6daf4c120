"""What each order of MMD can see: the hard pairs, and the diffusing circle of Fig. 4a."""

import numpy as np

from qswap.ensembles import circular, hard_pair
from qswap.exact.moments import mmd
from qswap.exact.transport import wasserstein
from qswap.quddpm.diffusion import diffuse
from qswap.studies.workers import Record, Task
from qswap.swap.api import estimate_mmd


def _hard(size: int, shots: int, rng: np.random.Generator) -> list[Record]:
    a, b = hard_pair(size)
    data, rows = estimate_mmd(a, b, 6, shots, rng=rng).data, []
    for k in range(1, 7):
        measured, paper = data.mmd(k), 0.0 if k < size else 8 / 4**size if k == size else None
        rows.append(
            {
                "part": "hard pair",
                "size": size,
                "k": k,
                "exact": mmd(a, b, k),
                "paper": paper,
                "measured": measured.value,
                "stderr": measured.stderr,
            }
        )
    return rows


def _circle(size: int, rng: np.random.Generator) -> list[Record]:
    stages = diffuse(circular(size, rng), 60, rng, schedule=0.001 * np.arange(1, 61) ** 2)
    return [
        {"part": "diffusion", "step": step, "wasserstein": wasserstein(stages[0], stage)}
        | {f"mmd-{k}": mmd(stages[0], stage, k) for k in (1, 2)}
        for step, stage in enumerate(stages)
    ]


def tasks(quick: bool) -> list[Task]:
    """Hard pairs of 2 to 5 states, and 60 steps of diffusion."""
    return [
        Task.of(_circle, 300 if quick else 1000),
        *(Task.of(_hard, size, 10**6 if quick else 10**8) for size in range(2, 6)),
    ]


def summary(rows: list[Record]) -> Record:
    """Give each hard pair's first visible MMD, and the circle's distances to noise."""
    first = [row for row in rows if row["part"] == "hard pair" and row["k"] == row["size"]]
    last = next(row for row in rows if row.get("step") == 60)
    # A circle is 1/24 from Haar at k = 2, and each state lies (1 - pi/4) / 2 from the circle.
    theory = {"mmd-1": 0.0, "mmd-2": 1 / 24, "wasserstein": (1 - np.pi / 4) / 2}
    return {
        "hard_pairs": {
            str(row["size"]): {"ours": row["exact"], "paper": row["paper"]} for row in first
        },
        "circle_to_noise": {
            name: {"ours": last[name], "infinite_samples": value} for name, value in theory.items()
        },
    }
