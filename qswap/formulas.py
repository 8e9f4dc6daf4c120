"""Closed forms, and the bounds on shots of Yao, Li, Chen and Zhuang (arXiv:2601.22005).

The bounds are for random pairs, an additive `error` and a chance `delta` of missing it. All but
`wasserstein_shots` hold only up to a constant, here 1. For a real budget, use `shots_needed`.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from qswap._internal.arguments import MAX_K, FloatArray, fraction, whole


def haar_frame_potential(dimension: int, k: int = 2) -> float:
    """Return Haar's frame potential, the least that an ensemble of pure states can have.

    Args:
        dimension: The dimension d of the states.
        k: The order, from 1 to 1,000.

    Returns:
        1 / C(d + k - 1, k), one over the dimension of the symmetric subspace.

    Raises:
        ValueError: If `k` is out of range.

    Examples:
        >>> round(qs.haar_frame_potential(4, k=2), 6)
        0.1
    """
    k = whole("k", k, 1, MAX_K)
    return math.prod(j / (dimension + j - 1) for j in range(1, k + 1))


def classical_shots(error: float, delta: float) -> float:
    """Return Theorem VIII.1's bound for MMD-k of computational basis states, at any k.

    Args:
        error: The additive error allowed, between 0 and 1.
        delta: The chance of missing it, between 0 and 1.

    Returns:
        log(1 / delta) / error^2 shots, up to a constant.

    Raises:
        ValueError: If an argument is out of range.
    """
    return -math.log(fraction("delta", delta)) / fraction("error", error) ** 2


def wasserstein_shots(size: int, error: float, delta: float) -> float:
    """Return Theorem V.2's bound, with its constants, for the plug-in Wasserstein estimate.

    Half of `delta` goes to Hoeffding's bound on every pair, which asks for
    t = 2 log(4 N^2 / delta) / error^2 shots of each. The other half goes to Chernoff's bound on
    every pair getting those (Eq. G6).

    Args:
        size: The number N of states in each ensemble, all of equal weight.
        error: The additive error allowed, between 0 and 1.
        delta: The chance of missing it, between 0 and 1.

    Returns:
        Shots that suffice: N^2 (t + L + sqrt(L^2 + 2 t L)), where L = log(2 N^2 / delta).

    Raises:
        ValueError: If an argument is out of range.

    Examples:
        >>> print(f"{qs.formulas.wasserstein_shots(100, error=0.1, delta=0.05):.1e}")
        3.0e+07
    """
    pairs = whole("size", size) ** 2
    per_pair = 2 * math.log(4 * pairs / fraction("delta", delta)) / fraction("error", error) ** 2
    log_term = math.log(2 * pairs / delta)
    return pairs * (per_pair + log_term + math.sqrt(log_term**2 + 2 * per_pair * log_term))


def mmd_shots(size: int, k: int, error: float, delta: float) -> float:
    """Return Theorem V.3's bound for MMD-k, which holds while most pairs get under k shots.

    Args:
        size: The number N of states in each ensemble, all of equal weight.
        k: The order of the MMD.
        error: The additive error allowed, between 0 and 1.
        delta: The chance of missing it, between 0 and 1.

    Returns:
        (k! log(1 / delta) / error^2)^(1/k) N^(2 - 2/k) shots, up to a constant.

    Raises:
        ValueError: If an argument is out of range.

    Examples:
        At k = 2, the shots grow in proportion to the states.

        >>> [round(qs.formulas.mmd_shots(size, 2, 0.1, 0.05)) for size in (100, 1000)]
        [2448, 24477]
    """
    log_factorial = math.lgamma(whole("k", k) + 1)
    prefactor = math.exp((log_factorial + math.log(classical_shots(error, delta))) / k)
    return float(prefactor * whole("size", size) ** (2 - 2 / k))


def mmd_shots_general(size: int, k: int, error: float, delta: float) -> float:
    """Return Theorem B.7's bound for MMD-k, which holds for ensembles of any size.

    Giving every pair k shots costs max(k log(1 / delta) / error^2, N^2 (log(N^2 / delta) + k)). The
    paper takes the lesser of that and `mmd_shots`. For k > 1 the latter holds only where
    N^2 >= k! log(1 / delta) / error^2, so here it counts only then.

    Args:
        size: The number N of states in each ensemble, all of equal weight.
        k: The order of the MMD.
        error: The additive error allowed, between 0 and 1.
        delta: The chance of missing it, between 0 and 1.

    Returns:
        The shots, up to a constant.

    Raises:
        ValueError: If an argument is out of range.
    """
    sparse = mmd_shots(size, k, error, delta)
    classical = classical_shots(error, delta)
    dense = max(k * classical, size**2 * (math.log(size**2 / delta) + k))
    sparse_holds = k == 1 or 2 * math.log(size) >= math.lgamma(k + 1) + math.log(classical)
    return min(sparse, dense) if sparse_holds else dense


def mmd_shots_high_order(size: int, k: int) -> float:
    """Return Theorem V.5's bound for MMD-k, where k grows like the number of states.

    Args:
        size: The number N of states in each ensemble, all of equal weight.
        k: The order of the MMD.

    Returns:
        N^2 k shots, up to a constant.

    Raises:
        ValueError: If an argument is not a positive whole number.
    """
    return float(whole("size", size) ** 2 * whole("k", k))


def ball_bias(k: int, radius: float) -> float:
    """Return Theorem VII.2's bound on the bias of MMD-k from treating each ball as one state.

    Args:
        k: The order of the MMD.
        radius: The greatest infidelity from a state to the centre of its ball.

    Returns:
        32 k sqrt(radius).

    Raises:
        ValueError: If `k` is not a positive whole number, or `radius` is negative.
    """
    return 32 * whole("k", k) * math.sqrt(radius)


def grouped_shots(balls: int, k: int, radius: float, error: float, delta: float) -> float:
    """Return Theorem VII.2's bound for MMD-k of states that lie in a few small balls.

    Args:
        balls: The number of balls in each ensemble.
        k: The order of the MMD.
        radius: The greatest infidelity from a state to the centre of its ball.
        error: The additive error allowed, bias included.
        delta: The chance of missing it, between 0 and 1.

    Returns:
        `mmd_shots` for that many states, at the error that `ball_bias` leaves.

    Raises:
        ValueError: If `error` is not above `ball_bias`, or an argument is out of range.
    """
    bias = ball_bias(k, radius)
    if bias >= error:
        raise ValueError(f"The bound needs an error above the bias bound, {bias:.3g}, not {error}.")
    return mmd_shots(balls, k, error - bias, delta)


def depolarized_shots(
    size: int, k: int, strength: float, dimension: int, error: float, delta: float
) -> float:
    """Return Theorem VII.3's bound for MMD-k of pure states after weak depolarising noise.

    Args:
        size: The number N of states in each ensemble, all of equal weight.
        k: The order of the MMD.
        strength: The chance that the noise replaces a state by I / d.
        dimension: The dimension d of the states.
        error: The additive error allowed, bias included.
        delta: The chance of missing it, between 0 and 1.

    Returns:
        `grouped_shots` for N balls, of radius (1 - 1/d) times the strength.

    Raises:
        ValueError: If `error` is not above `ball_bias` at that radius, or an argument is out of
            range.
    """
    radius = (1 - 1 / whole("dimension", dimension, 2)) * strength
    return grouped_shots(size, k, radius, error, delta)


def _positive_weights(weights: ArrayLike) -> FloatArray:
    """Return the weights that are not zero, rescaled to sum to 1."""
    array = np.asarray(weights, float)
    if array.ndim != 1 or not (array >= 0).all() or not array.any():
        raise ValueError("Weights must be a list of non-negative numbers, not all zero.")
    return array[array > 0] / array.sum()


def weighted_wasserstein_shots(p: ArrayLike, q: ArrayLike, error: float, delta: float) -> float:
    """Return Theorem E.1's bound for the Wasserstein distance of weighted ensembles.

    Eq. E1's second N1 N2 / delta lacks a logarithm, which is put back here.

    Args:
        p: The first ensemble's weights, at any scale. N1 counts those that are not zero.
        q: The second ensemble's, with N2 likewise.
        error: The additive error allowed, between 0 and 1.
        delta: The chance of missing it, between 0 and 1.

    Returns:
        (1 / error^2 + 1) log(N1 N2 / delta) / (min p min q) + (N1 + N2 + log(1 / delta)) / error^2
        shots, up to a constant.

    Raises:
        ValueError: If weights are negative or all zero, or another argument is out of range.
    """
    p, q = _positive_weights(p), _positive_weights(q)
    classical = classical_shots(error, delta)
    per_pair = math.log(len(p) * len(q) / delta) * (1 / error**2 + 1)
    lightest_pair = p.min() * q.min()
    return float(per_pair / lightest_pair + (len(p) + len(q)) / error**2 + classical)


def weighted_mmd_shots(p: ArrayLike, q: ArrayLike, k: int) -> float:
    """Return Theorem E.2's bound for MMD-k of weighted ensembles, at a constant error.

    Args:
        p: The first ensemble's weights, at any scale. Zeros are left out.
        q: The second ensemble's, likewise.
        k: The order of the MMD.

    Returns:
        (k! S)^(1/k) shots, up to a constant. S is the sum of w^(2 - k) over the weights w of the
        pairs within one ensemble, for the ensemble where that is greater.

    Raises:
        ValueError: If weights are negative or all zero, or `k` is not a positive whole number.
    """
    exponent = 2 - whole("k", k)
    # The sum over pairs is the square of that over states. In logarithms, it cannot overflow.
    log_sum = max(np.logaddexp.reduce(exponent * np.log(_positive_weights(w))) for w in (p, q))
    return math.exp((math.lgamma(k + 1) + 2 * log_sum) / k)


def weighted_mmd_shots_high_order(p: ArrayLike, q: ArrayLike, k: int) -> float:
    """Return Theorem E.3's bound for MMD-k of weighted ensembles, where k grows like their size.

    Args:
        p: The first ensemble's weights, at any scale. Zeros are left out.
        q: The second ensemble's, likewise.
        k: The order of the MMD.

    Returns:
        k / min(min p, min q)^2 shots, up to a constant: k over the lightest pair's weight.

    Raises:
        ValueError: If weights are negative or all zero, or `k` is not a positive whole number.
    """
    k = whole("k", k)
    lightest = min(_positive_weights(p).min(), _positive_weights(q).min())
    return float(k / lightest**2)


def tomography_copies(
    size: int, dimension: int, k: int, error: float, delta: float
) -> tuple[float, float]:
    """Return Theorem F.1's bounds for MMD-k by tomography of each state, from single copies.

    Args:
        size: The number N of states in each ensemble, all of equal weight.
        dimension: The dimension d of the states.
        k: The order of the MMD.
        error: The additive error allowed, between 0 and 1.
        delta: The chance of missing it, between 0 and 1.

    Returns:
        The copies that are needed, N c / log(k / error), and those that suffice,
        N (c log(d k^2 / error^2) + log(N / delta)), where c = d (k / error)^4. Each holds up to a
        constant.

    Raises:
        ValueError: If an argument is out of range.
    """
    per_state = whole("dimension", dimension, 2) * (whole("k", k) / fraction("error", error)) ** 4
    for_accuracy = per_state * math.log(dimension * k**2 / error**2)
    for_confidence = math.log(size / fraction("delta", delta))
    needed = whole("size", size) * per_state / math.log(k / error)
    return needed, size * (for_accuracy + for_confidence)
