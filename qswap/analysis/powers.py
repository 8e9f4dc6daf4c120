"""Unbiased estimates of a power of one pair's overlap, and their variance."""

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray


def overlap_power(shots: IntArray, zeros: IntArray, k: int) -> FloatArray:
    """Estimate each pair's overlap to the power k, without bias. Pairs need k shots or more.

    This is the mean product of k distinct +-1 outcomes, found by a recurrence in O(k).
    """
    # Past half the shots the recurrence loses digits, but there a product of k outcomes is that
    # of all of them times that of the others.
    order = np.minimum(k, shots - k)
    total = 2.0 * zeros - shots
    previous, current, result = np.zeros(len(total)), np.ones(len(total)), np.ones(len(total))
    for j in range(order.max(initial=0)):
        step = (total * current - j * previous) / np.maximum(shots - j, 1)
        previous, current = current, np.where(j < order, step, 0)
        result = np.where(order == j + 1, current, result)
    return np.where((order < k) & ((shots - zeros) % 2 == 1), -result, result)


def power_variance(
    shots: IntArray, overlap: FloatArray, k: int, variance: FloatArray | None = None
) -> FloatArray:
    """Return the variance of `overlap_power` at a known overlap.

    It is the sum over j of C(k, j)^2 / C(T, j) X^(2k - 2j) V^j, for j from 1 to k. One shot's
    `variance` V is 1 - X^2 unless noise was corrected.
    """
    square = np.clip(overlap**2, 1e-300, 1)
    log_term, total = k * np.log(square), np.zeros(np.broadcast(shots, overlap).shape)
    log_odds = np.log(np.clip(1 - square if variance is None else variance, 1e-16, None)) - np.log(
        square
    )
    for j in range(1, k + 1):
        log_term = log_term + log_odds + np.log((k - j + 1) ** 2 / (j * (shots - j + 1.0)))
        total += np.exp(log_term)
    return total


def wilson(shots: IntArray, zeros: IntArray, z: float | FloatArray) -> FloatArray:
    """Return the mean outcome from which the observed one lies `z` standard deviations below."""
    spread = z * np.sqrt(zeros * (1 - zeros / shots) + z * z / 4)
    return 2 * (zeros + z * z / 2 + spread) / (shots + z * z) - 1


def exact_limits(shots: IntArray, zeros: IntArray, tail: float) -> tuple[FloatArray, FloatArray]:
    """Return the Clopper-Pearson limits of the mean outcome, each passed with chance `tail`."""
    from scipy.special import betaincinv

    ones = shots - zeros
    low = np.where(zeros, betaincinv(zeros, ones + 1, tail), 0)
    high = np.where(ones, betaincinv(zeros + 1, ones, 1 - tail), 1)
    return 2 * low - 1, 2 * high - 1


def noise_bound(shots: IntArray, zeros: IntArray) -> FloatArray:
    """Return the variance of each pair's mean outcome, at the least overlap that is plausible."""
    return (1 - wilson(shots, zeros, -2).clip(0) ** 2) / shots


def some_shots(
    shots: IntArray, zeros: IntArray, kept: IntArray, rng: np.random.Generator
) -> IntArray:
    """Return the zeros among `kept` of each pair's shots, taken at random."""
    scale = np.maximum(1, -(-shots // 10**8))  # NumPy's draw takes fewer than 10^9.
    drawn = rng.hypergeometric(zeros // scale, shots // scale - zeros // scale, kept // scale)
    mean = zeros * (kept / np.maximum(shots, 1))
    result = np.round(mean + (drawn - mean / scale) * np.sqrt(scale)).astype(int)
    return result.clip(np.maximum(0, kept - shots + zeros), np.minimum(kept, zeros))
