"""The estimators of Yao, Li, Chen and Zhuang (arXiv:2601.22005), as that paper simulates them."""

import math

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray, one_of
from qswap.analysis.powers import overlap_power
from qswap.ensembles import Ensemble
from qswap.exact.solver import solve
from qswap.execution.fast import Remembered


def paper_mmd(
    a: Ensemble,
    b: Ensemble,
    k: int,
    *,
    shots: int,
    access: str,
    backend: Remembered,
    rng: np.random.Generator,
) -> float:
    """Estimate MMD-k = F(a, a) + F(b, b) - 2 F(a, b), with a third of the shots for each term.

    Each F is Eq. 9: the mean, over the ordered pairs that met k times or more, of the U-statistic
    for that pair's overlap to the power k.

    Args:
        a: The first ensemble.
        b: The second ensemble.
        k: The order.
        shots: The number of SWAP tests in all.
        access: It must be "random": each test draws its pair by the weights.
        backend: The source of each pair's chance that the ancilla reads 0.
        rng: The generator for pairs and outcomes.

    Returns:
        The estimate, or NaN if in some term no pair met k times.

    Raises:
        ValueError: If `access` is not "random".
    """
    one_of("access", access, ("random",))
    total = 0.0
    for first, second, coefficient in ((a, a, 1), (b, b, 1), (a, b, -2)):
        pair_shots, zero_chances = _random_pairs(first, second, shots // 3, backend, rng)
        usable = np.flatnonzero(pair_shots >= k)
        if len(usable) == 0:
            return math.nan
        zeros = rng.binomial(pair_shots[usable], zero_chances[usable])
        total += coefficient * overlap_power(pair_shots[usable], zeros, k).mean()
    return float(total)


def paper_wasserstein(
    a: Ensemble,
    b: Ensemble,
    *,
    shots: int,
    access: str,
    backend: Remembered,
    rng: np.random.Generator,
) -> float:
    """Estimate the Wasserstein distance by optimal transport on the measured costs, 1 - overlap.

    This is the plug-in estimate alone, without the work of an interval.

    Args:
        a: The first ensemble.
        b: The second ensemble.
        shots: The number of SWAP tests in all.
        access: It must be "random": each test draws its pair by the weights.
        backend: The source of each pair's chance that the ancilla reads 0.
        rng: The generator for pairs and outcomes.

    Returns:
        The estimate, or NaN if some pair never met.

    Raises:
        ValueError: If `access` is not "random".
    """
    one_of("access", access, ("random",))
    pair_shots, zero_chances = _random_pairs(a, b, shots, backend, rng)
    if not pair_shots.all():
        return math.nan
    zeros = rng.binomial(pair_shots, zero_chances)
    costs = 2 - 2 * zeros / pair_shots  # The overlap is 2 P(0) - 1.
    return solve(costs.reshape(len(a), len(b)), a.weights, b.weights).value


def _random_pairs(
    a: Ensemble, b: Ensemble, shots: int, backend: Remembered, rng: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """Return the shots that fall on each ordered pair, and its chance that the ancilla reads 0."""
    pair_shots = rng.multinomial(shots, np.outer(a.weights, b.weights).ravel())
    return pair_shots, backend.table(a, b).ravel()
