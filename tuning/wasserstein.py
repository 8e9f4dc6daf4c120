"""Refit the constants of the Wasserstein estimate: its bracket, its low-rank fit and its rounds.

    python -m tuning.wasserstein [NAME ...] [--trials N] [--by-case]

A name, or a part of one, picks constants to refit. Among the values that cover 95%, a constant that
moves only the interval takes the narrowest, and any other the least error; tuning/harness.py has the
rule in full. No case has device noise, and fits are of one and two qubits.
"""

from dataclasses import replace

import qswap as qs
from qswap.analysis import bracket, cells, lowrank, powers, wasserstein
from qswap.planning import rounds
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
    main,
    mixed_haar,
    skewed,
    two_clusters,
)

TRIALS = 30


class Wasserstein(Case):
    def exact(self, a: qs.Ensemble, b: qs.Ensemble) -> float:
        return qs.wasserstein(a, b)

    def estimate(self, a: qs.Ensemble, b: qs.Ensemble, seed: int) -> qs.Estimate:
        return qs.estimate_wasserstein(a, b, self.shots, self.access, backend=BACKEND, rng=seed)


class WrongDimension(Wasserstein):
    """Tallies that claim to be of one qubit, so that held-out shots should reject the fit."""

    def __str__(self) -> str:
        return f"{super().__str__()}, read as 1 q"

    def estimate(self, a: qs.Ensemble, b: qs.Ensemble, seed: int) -> qs.Estimate:
        return replace(super().estimate(a, b, seed).data, dimension=2).wasserstein()


# Each case gives a family, the states a side, the qubits, the shots and the access.
HALVES = (
    Wasserstein(haar_haar, 1, 1, 20, "random"),
    Wasserstein(haar_haar, 2, 2, 4000, "random"),
    Wasserstein(two_clusters, 3, 1, 100, "random"),
    Wasserstein(haar_haar, 8, 1, 100_000, "random"),
    Wasserstein(identical, 12, 3, 3000, "random"),
    Wasserstein(basis_states, 20, 2, 10_000, "random"),
    Wasserstein(skewed, 20, 3, 30_000, "random"),
    Wasserstein(two_clusters, 30, 2, 30_000, "random"),
    Wasserstein(haar_haar, 40, 2, 8000, "random"),
    Wasserstein(cluster_haar, 40, 4, 300_000, "random"),
)
ROUNDS = (
    Wasserstein(haar_haar, 6, 2, 5000, "chosen"),
    Wasserstein(haar_haar, 10, 1, 1_000_000, "chosen"),
    Wasserstein(identical, 20, 3, 20_000, "chosen"),
    Wasserstein(basis_states, 20, 2, 10_000, "chosen"),
    Wasserstein(skewed, 30, 2, 30_000, "chosen"),
    Wasserstein(skewed, 20, 3, 300_000, "chosen"),
    Wasserstein(two_clusters, 30, 2, 100_000, "chosen"),
    Wasserstein(cluster_haar, 50, 2, 50_000, "chosen"),
    Wasserstein(haar_haar, 60, 2, 100_000, "chosen"),
    Wasserstein(haar_haar, 60, 4, 1_000_000, "chosen"),
)
QUBIT_FITS = (
    Wasserstein(haar_haar, 20, 1, 20_000, "chosen"),
    Wasserstein(haar_haar, 50, 1, 8000, "random"),
    Wasserstein(identical, 40, 1, 40_000, "random"),
    Wasserstein(cluster_haar, 50, 1, 10_000, "random"),
    Wasserstein(circle_haar, 50, 1, 50_000, "random"),
    Wasserstein(two_clusters, 40, 1, 40_000, "random"),
    Wasserstein(basis_states, 30, 1, 10_000, "random"),
    Wasserstein(skewed, 40, 1, 40_000, "random"),
)
TWO_QUBIT_FITS = (
    Wasserstein(haar_haar, 64, 2, 50_000, "random"),
    Wasserstein(identical, 64, 2, 100_000, "random"),
    Wasserstein(cluster_haar, 64, 2, 100_000, "random"),
    Wasserstein(two_clusters, 64, 2, 300_000, "random"),
)
# Overlaps far from those of any qubits, with enough shots to show it.
WRONG_FITS = (
    WrongDimension(haar_haar, 30, 2, 30_000, "random"),
    WrongDimension(haar_haar, 30, 2, 100_000, "random"),
    WrongDimension(identical, 30, 2, 30_000, "random"),
    WrongDimension(identical, 30, 2, 100_000, "random"),
)
MIXED_STATES = (
    Wasserstein(mixed_haar, 3, 1, 3000, "chosen"),
    Wasserstein(mixed_haar, 10, 2, 30_000, "chosen"),
    Wasserstein(mixed_haar, 10, 2, 30_000, "random"),
    Wasserstein(mixed_haar, 30, 2, 300_000, "chosen"),
)
UNEQUAL_WEIGHTS = (
    Wasserstein(skewed, 4, 2, 3000, "chosen"),
    Wasserstein(skewed, 10, 2, 10_000, "chosen"),
    Wasserstein(skewed, 30, 2, 30_000, "chosen"),
    Wasserstein(skewed, 20, 3, 300_000, "chosen"),
)
BRACKETS = HALVES + ROUNDS
FITS = QUBIT_FITS + TWO_QUBIT_FITS


def across(qubits: int, access: str, *shapes: tuple[int, int]) -> tuple[Case, ...]:
    """Return alike and distant ensembles at each (states a side, shots), to straddle a threshold."""
    return tuple(
        Wasserstein(family, size, qubits, shots, access)
        for family in (haar_haar, cluster_haar)
        for size, shots in shapes
    )


FEW_STATES = across(2, "chosen", *[(size, 20_000) for size in (2, 3, 4, 6, 10)])
FEW_SHOTS = across(2, "chosen", *[(6, shots) for shots in (700, 1400, 2800, 5600)])
FEW_SHOTS_A_STATE = across(2, "chosen", *[(100, 200 * each) for each in (11, 20, 42, 85)])
FEW_STATES_TO_FIT = across(1, "random", *[(size, 500 * size) for size in (6, 12, 24)])
FEW_SHOTS_TO_FIT = across(1, "random", *[(50, 50 * each) for each in (35, 70, 140)])
FEW_SHOTS_TO_PLAN_A_FIT = across(1, "chosen", *[(50, 50 * each) for each in (110, 145, 200)])


def focus_with_the_rest(survey: float, price: float) -> dict[str, tuple[float, ...]]:
    """Scale the focusing rounds so that all shares add up to 1."""
    scale = (1 - survey - price) / sum(rounds.FOCUS_SHARES)
    return {"FOCUS_SHARES": tuple(scale * share for share in rounds.FOCUS_SHARES)}


def focus_shares(*proportions: float) -> tuple[float, ...]:
    """Divide what the survey and the pricing round leave."""
    rest = 1 - rounds.SURVEY_SHARE - rounds.PRICE_SHARE
    return tuple(round(rest * each / sum(proportions), 4) for each in proportions)


WIDTH = Goal.WIDTH
ERROR = Goal.ERROR
SWEEPS = [
    # The bracket.
    Sweep(wasserstein, "_SELECTION_FACTOR", (1, 1.1, 1.2), WIDTH, BRACKETS + QUBIT_FITS),
    Sweep(powers, "_VARIANCE_BOUND_STDERRS", (0, 1, 2, 3), WIDTH, BRACKETS),
    Sweep(cells, "_SATURATING_SHOTS", (1, 3, 10, 30, 100), ERROR, BRACKETS),
    Sweep(cells, "_PRIOR_SHOTS", (3, 10, 30, 100, 300), ERROR, BRACKETS),
    Sweep(cells, "_ADDED_SHOT_VARIANCE", (0.01, 0.05, 0.2), ERROR, BRACKETS),
    Sweep(cells, "_LEAST_PRIOR_VARIANCE", (0.001, 0.002, 0.004, 0.008, 0.016), ERROR, BRACKETS),
    Sweep(bracket, "_STARVED_CELL_BONUS", (0, 0.15, 0.3, 0.6), WIDTH, ROUNDS),
    Sweep(bracket, "_PRICED_POSITION", (0.15, 0.25, 0.35, 0.45, 0.55), ERROR, ROUNDS),
    Sweep(bracket, "_CROSSED_POSITION", (0.25, 0.35, 0.45, 0.55, 0.65), ERROR, HALVES),
    Sweep(bracket, "_CROSSED_VARIANCE_DIVISOR", (2, 3, 4), WIDTH, HALVES),
    # The ends and the value of a fit.
    Sweep(bracket, "_MISFIT_RATIO", (1, 3, 9), ERROR, QUBIT_FITS + WRONG_FITS),
    Sweep(bracket, "_MISFIT_STDERRS", (1, 3, 9), ERROR, QUBIT_FITS + WRONG_FITS),
    Sweep(bracket, "_ATTENUATION", (0.5, 1.5, 3), WIDTH, FITS),
    Sweep(bracket, "_QUBIT_DISCOUNT", (0.2, 0.4, 0.6, 0.8), WIDTH, QUBIT_FITS),
    Sweep(bracket, "_LEAST_SQUARES_SHARE", (0, 0.25, 0.5), ERROR, TWO_QUBIT_FITS),
    Sweep(bracket, "_HIGH_END_SQUARE_ERRORS", (0, 1.5, 3, 4.5), WIDTH, TWO_QUBIT_FITS),
    Sweep(bracket, "_LOW_END_SQUARE_ERRORS", (0, 0.5, 1), WIDTH, FITS),
    # The fit itself, and when it is tried.
    Sweep(lowrank, "MOST_SQUARE_ERROR", (0.03, 0.06, 0.12, 0.24), ERROR, FEW_SHOTS_TO_FIT),
    Sweep(lowrank, "_PLANNING_MARGIN", (0.4, 0.6, 0.8, 1), ERROR, FEW_SHOTS_TO_PLAN_A_FIT),
    Sweep(lowrank, "_STATES_PER_UNKNOWN", (1, 2, 4, 8), ERROR, FEW_STATES_TO_FIT),
    Sweep(lowrank, "_HYPERPRIOR_SHARE", (0.05, 0.15, 0.45), ERROR, FITS),
    Sweep(lowrank, "_ADDED_SHOT_VARIANCE", (0.03, 0.1, 0.3), ERROR, FITS),
    Sweep(lowrank, "_START_ITERATIONS", (2, 5, 10), ERROR, FITS),
    Sweep(lowrank, "_SWEEPS_PER_REWEIGHTING", (2, 4, 8), ERROR, FITS),
    Sweep(lowrank, "_SWEEPS_PER_LEAST_SQUARES", (15, 30, 60), ERROR, FITS),
    Sweep(lowrank, "_DRAWS", (2, 4, 8), ERROR, FITS),
    Sweep(lowrank, "_SWEEPS", (60, 120, 240), ERROR, FITS),
    # The rounds.
    Sweep(
        rounds,
        "SURVEY_SHARE",
        (0.1, 0.2, 0.3, 0.4, 0.5),
        ERROR,
        ROUNDS,
        tied=lambda share: focus_with_the_rest(share, rounds.PRICE_SHARE),
    ),
    Sweep(
        rounds,
        "PRICE_SHARE",
        (0.05, 0.1, 0.15, 0.2, 0.3),
        ERROR,
        ROUNDS,
        tied=lambda share: focus_with_the_rest(rounds.SURVEY_SHARE, share),
    ),
    Sweep(
        rounds,
        "FOCUS_SHARES",
        tuple(focus_shares(*each) for each in [(1,), (1, 1), (1, 2, 3), (3, 2, 1), (1, 1, 1, 1)]),
        ERROR,
        ROUNDS,
    ),
    Sweep(rounds, "FEWEST_STATES", (2, 3, 5, 8, 12), ERROR, FEW_STATES),
    Sweep(rounds, "FEWEST_SHOTS", (500, 1000, 2000, 4000, 8000), ERROR, FEW_SHOTS),
    Sweep(rounds, "FEWEST_SHOTS_A_STATE", (10, 15, 30, 60, 120), ERROR, FEW_SHOTS_A_STATE),
    Sweep(rounds, "PURITY_PART", (3, 5, 10, 20), ERROR, MIXED_STATES),
    Sweep(rounds, "_EVEN_PART", (1, 2, 4, 8), ERROR, UNEQUAL_WEIGHTS),
]

if __name__ == "__main__":
    main(__doc__, SWEEPS, TRIALS)
