"""Refit the allowances in MMD's interval: the narrowest mean interval that covers 95%.

    python -m tuning.mmd_interval [NAME ...] [--trials N] [--by-case]

A name, or a part of one, picks constants to refit. tuning/harness.py has the rule in full. The
allowances fade as shots grow, so the cases have few shots, and none has device noise.
"""

from dataclasses import dataclass

import qswap as qs
from qswap.analysis import mean_power, mmd
from tuning.harness import (
    BACKEND,
    Case,
    Goal,
    Sweep,
    basis_states,
    circle_haar,
    cluster_haar,
    haar_haar,
    identical,
    light_tail,
    main,
    mixed_haar,
    skewed,
    two_clusters,
)

TRIALS = 300


@dataclass(frozen=True)
class Mmd(Case):
    k: int

    def __str__(self) -> str:
        return f"{super().__str__()}, k = {self.k}"

    def exact(self, a: qs.Ensemble, b: qs.Ensemble) -> float:
        return qs.mmd(a, b, self.k)

    def estimate(self, a: qs.Ensemble, b: qs.Ensemble, seed: int) -> qs.Estimate:
        return qs.estimate_mmd(
            a, b, self.k, self.shots, self.access, method="u-statistic", backend=BACKEND, rng=seed
        )


# Each case gives a family, the states a side, the qubits, the shots, the access and k.
EVERY_PAIR = (
    Mmd(haar_haar, 1, 1, 10, "chosen", 2),
    Mmd(two_clusters, 1, 1, 50, "chosen", 10),
    Mmd(two_clusters, 2, 1, 100, "chosen", 5),
    Mmd(two_clusters, 4, 1, 200, "chosen", 2),
    Mmd(cluster_haar, 3, 1, 200, "chosen", 3),
    Mmd(haar_haar, 4, 2, 400, "chosen", 3),
    Mmd(skewed, 5, 1, 1000, "chosen", 2),
    Mmd(mixed_haar, 4, 1, 600, "chosen", 2),
)
DRAWN_PAIRS = (
    Mmd(cluster_haar, 30, 1, 100, "chosen", 2),
    Mmd(two_clusters, 30, 1, 300, "chosen", 3),
    Mmd(circle_haar, 30, 1, 300, "chosen", 5),
    Mmd(basis_states, 20, 3, 300, "chosen", 5),
    Mmd(light_tail, 40, 1, 200, "chosen", 5),
    Mmd(skewed, 30, 2, 1000, "chosen", 2),
)
RANDOM_PAIRS = (
    Mmd(haar_haar, 2, 1, 100, "random", 3),
    Mmd(cluster_haar, 8, 1, 500, "random", 3),
    Mmd(two_clusters, 20, 1, 250, "random", 2),
    Mmd(cluster_haar, 30, 1, 3000, "random", 3),
    Mmd(basis_states, 12, 2, 1200, "random", 5),
    Mmd(skewed, 20, 1, 1000, "random", 2),
    Mmd(skewed, 20, 1, 5000, "random", 5),
    Mmd(light_tail, 100, 1, 1000, "random", 3),
    Mmd(light_tail, 200, 1, 4000, "random", 3),
)
FEW_LABELS = (
    Mmd(two_clusters, 5, 1, 300, "unknown", 1),
    Mmd(basis_states, 3, 1, 100, "unknown", 2),
    Mmd(identical, 10, 4, 3000, "unknown", 2),
    Mmd(light_tail, 1, 1, 100, "unknown", 2),
    Mmd(light_tail, 3, 1, 100, "unknown", 1),
)
RARE_LABELS = (
    Mmd(cluster_haar, 100, 1, 2000, "unknown", 2),
    Mmd(skewed, 60, 1, 1000, "unknown", 2),
    Mmd(light_tail, 300, 1, 1000, "unknown", 2),
    Mmd(light_tail, 1000, 1, 3000, "unknown", 3),
)
SAMPLED_PAIRS = DRAWN_PAIRS + RANDOM_PAIRS

SWEEPS = [
    Sweep(
        mean_power, "_HIDDEN_VARIANCE_NORM", (1, 2, 4, 8), Goal.WIDTH, EVERY_PAIR + SAMPLED_PAIRS
    ),
    Sweep(
        mean_power,
        "MISSED_PAIRS_PER_Z_SQUARED",
        (0.15, 0.3, 0.5, 0.65, 1),
        Goal.WIDTH,
        SAMPLED_PAIRS,
    ),
    Sweep(mean_power, "_UNSEEN_PAIRS", (0, 0.25, 0.5, 1), Goal.WIDTH, RANDOM_PAIRS),
    Sweep(mean_power, "_SMALL_COEFFICIENT", (0.03, 0.1, 0.3, 1), Goal.WIDTH, RANDOM_PAIRS),
    Sweep(mmd, "_LEAST_STATE_VARIANCE", (0, 0.003, 0.01, 0.03), Goal.WIDTH, FEW_LABELS),
    Sweep(mmd, "_UNSEEN_LABEL_BIAS", (0, 0.125, 0.25, 0.5, 1), Goal.WIDTH, RARE_LABELS),
]

if __name__ == "__main__":
    main(__doc__, SWEEPS, TRIALS)
