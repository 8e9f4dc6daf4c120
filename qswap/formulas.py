"""Closed forms, and the bounds on shots of Yao, Li, Chen and Zhuang (arXiv:2601.22005).

The bounds are for random pairs, an additive `error` and a chance `delta` of missing it. All but
`wasserstein_shots` hold only up to a constant, here 1. For a real budget, use `shots_needed`.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from qswap._internal.arguments import MAX_K, FloatArray, fraction, whole


def haar_frame_potential(dimension: int, k: int = 2) -> float:
    """Return 1 / C(d + k - 1, k), the least frame potential that pure states can have."""
    k = whole("k", k, 1, MAX_K)
    return math.prod(j / (dimension + j - 1) for j in range(1, k + 1))


def classical_shots(error: float, delta: float) -> float:
    """Theorem VIII.1, up to a constant: log(1 / delta) / error^2 for basis states, at any k."""
    return -math.log(fraction("delta", delta)) / fraction("error", error) ** 2


def wasserstein_shots(size: int, error: float, delta: float) -> float:
    """Theorem V.2 with its constants: shots that suffice for the plug-in estimate.

    Half of `delta` goes to Hoeffding's bound on every pair, which asks for t shots of each, and
    half to Chernoff's bound on every pair getting those (Eq. G6).
    """
    pairs = whole("size", size) ** 2
    t = 2 * math.log(4 * pairs / fraction("delta", delta)) / fraction("error", error) ** 2
    log = math.log(2 * pairs / delta)
    return pairs * (t + log + math.sqrt(log**2 + 2 * t * log))


def mmd_shots(size: int, k: int, error: float, delta: float) -> float:
    """Theorem V.3, up to a constant: (k! log(1 / delta) / error^2)^(1/k) N^(2 - 2/k)."""
    root = (math.lgamma(whole("k", k) + 1) + math.log(classical_shots(error, delta))) / k
    return float(math.exp(root) * whole("size", size) ** (2 - 2 / k))


def mmd_shots_general(size: int, k: int, error: float, delta: float) -> float:
    """Theorem B.7, up to a constant: V.3 while most pairs get under k shots, else all pairs' cost.

    The paper writes the lesser of the two, but the first holds only under that condition.
    """
    sparse, classical = mmd_shots(size, k, error, delta), classical_shots(error, delta)
    dense = max(k * classical, size**2 * (math.log(size**2 / delta) + k))
    holds = k == 1 or 2 * math.log(size) >= math.lgamma(k + 1) + math.log(classical)
    return min(sparse, dense) if holds else dense


def mmd_shots_high_order(size: int, k: int) -> float:
    """Theorem V.5, up to a constant: N^2 k, for k that grows like N."""
    return float(whole("size", size) ** 2 * whole("k", k))


def ball_bias(k: int, radius: float) -> float:
    """Return Theorem VII.2's bound on the bias of MMD-k from grouping: 32 k sqrt(radius)."""
    return 32 * whole("k", k) * math.sqrt(radius)


def grouped_shots(balls: int, k: int, radius: float, error: float, delta: float) -> float:
    """Theorem VII.2, up to a constant: V.3 for the balls, at the error that their bias leaves."""
    if (bias := ball_bias(k, radius)) >= error:
        raise ValueError(f"The bound needs an error above the bias bound, {bias:.3g}, not {error}.")
    return mmd_shots(balls, k, error - bias, delta)


def depolarized_shots(
    size: int, k: int, strength: float, dimension: int, error: float, delta: float
) -> float:
    """Theorem VII.3, up to a constant: VII.2 with a radius of (1 - 1/d) times the strength."""
    return grouped_shots(
        size, k, (1 - 1 / whole("dimension", dimension, 2)) * strength, error, delta
    )


def _weights(weights: ArrayLike) -> FloatArray:
    array = np.asarray(weights, float)
    if array.ndim != 1 or not (array >= 0).all() or not array.any():
        raise ValueError("Weights must be a list of non-negative numbers, not all zero.")
    return array[array > 0] / array.sum()


def weighted_wasserstein_shots(p: ArrayLike, q: ArrayLike, error: float, delta: float) -> float:
    """Theorem E.1, up to a constant, with the logarithm that its second N1 N2 / delta lacks."""
    p, q, classical = _weights(p), _weights(q), classical_shots(error, delta)
    each = math.log(len(p) * len(q) / delta) * (1 / error**2 + 1)
    return float(each / (p.min() * q.min()) + (len(p) + len(q)) / error**2 + classical)


def weighted_mmd_shots(p: ArrayLike, q: ArrayLike, k: int) -> float:
    """Theorem E.2, up to a constant and at constant error: (k! max sum w^(2 - k))^(1/k)."""
    most = max(np.logaddexp.reduce((2 - whole("k", k)) * np.log(_weights(w))) for w in (p, q))
    return math.exp((math.lgamma(k + 1) + 2 * most) / k)


def weighted_mmd_shots_high_order(p: ArrayLike, q: ArrayLike, k: int) -> float:
    """Theorem E.3, up to a constant: k over the lightest pair's weight, for k that grows like N."""
    return float(whole("k", k) / min(_weights(p).min(), _weights(q).min()) ** 2)


def tomography_copies(
    size: int, dimension: int, k: int, error: float, delta: float
) -> tuple[float, float]:
    """Theorem F.1, each up to a constant: the copies that tomography needs, and that suffice."""
    main = whole("dimension", dimension, 2) * (whole("k", k) / fraction("error", error)) ** 4
    enough = main * math.log(dimension * k**2 / error**2) + math.log(
        size / fraction("delta", delta)
    )
    return whole("size", size) * main / math.log(k / error), size * enough
